"""What belongs to the running process: its logger and its clock."""

import logging

from jtf.core.emit import Operand, raw


def get_logger() -> logging.Logger:
    """As TensorFlow's does, it writes to stderr unless the program has set up logging."""
    if not (logger := logging.getLogger("jtf")).hasHandlers():
        logger.addHandler(logging.StreamHandler())
    return logger


def timestamp(name: str | None = None) -> Operand:
    """Seconds since the Unix epoch when the op runs, as float64."""
    return raw.Timestamp(name=name)


__all__ = ["get_logger", "timestamp"]
