"""Image files to arrays and back, with the pixel values that TensorFlow gives."""
