"""Checking a converted model against TensorFlow."""
