"""Ops that create tensors and move their elements."""
