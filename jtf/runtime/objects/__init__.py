"""Trees of Python objects that hold variables, and the checkpoints of their values."""
