"""EasyRec pipeline configs, read without EasyRec, TensorFlow or protobuf."""
