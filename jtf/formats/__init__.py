"""TensorFlow's file formats, to and from the IR."""
