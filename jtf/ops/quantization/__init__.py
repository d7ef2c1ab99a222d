"""Quantisation, and its simulation in floats."""
