"""Lists of tensors, and the older TensorArray."""
