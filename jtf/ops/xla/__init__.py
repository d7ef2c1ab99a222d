"""Ops that hold code for XLA."""
