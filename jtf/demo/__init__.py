"""A small trained SavedModel that reads digits, and the drawings that it learnt from."""

from pathlib import Path

MODEL = Path(__file__).parent / "digit_reader"
"""Signature: `images`, float32 [n, 16, 16], to `digit` and `probabilities`."""
