"""The arithmetic in a config: parsed into trees, and computed as TensorFlow would."""
