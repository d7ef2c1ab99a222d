"""What belongs to the running process: its logger and its clock."""

import logging

from jtf.core.emit import Operand, raw


def get_logger() -> logging.Logger:
    return logging.getLogger("jtf")


def timestamp(name: str | None = None) -> Operand:
    """Seconds since the Unix epoch when the op runs, as float64."""
    return raw.Timestamp(name=name)


__all__ = ["get_logger", "timestamp"]
