"""Reading a TensorFlow model of any kind into one form, and running it as the reference."""
