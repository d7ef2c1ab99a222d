"""Tensors, variables, eager dispatch, tracing, gradients and loaded models."""
