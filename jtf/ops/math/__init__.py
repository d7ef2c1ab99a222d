"""Elementwise arithmetic, reductions, searching and products."""
