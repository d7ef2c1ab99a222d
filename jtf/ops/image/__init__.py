"""Resizing, sampling, colour, detection, and image files."""
