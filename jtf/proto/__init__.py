"""TensorFlow's protobuf messages, in a private descriptor pool."""
