"""Kernels tuned for XLA on a CPU. The registry picks them over the plain ones there only."""
