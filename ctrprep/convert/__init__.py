"""TensorFlow graph to Paddle code. The only part of the library that imports TensorFlow."""
