"""Writing SavedModels that TensorFlow can load."""
