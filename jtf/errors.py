"""TensorFlow's error classes, under TensorFlow's names."""

from jtf.core.errors import *  # noqa: F403
