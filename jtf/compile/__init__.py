"""Passes, clustering, lowering and execution."""
