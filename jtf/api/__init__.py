"""TensorFlow's Python surface, thin over the ops."""
