"""Checks that run while a graph is built if they can, and otherwise when it runs."""

from typing import Any

from jtf.core.emit import Operand, raw
from jtf.runtime.conversion import static_value
from jtf.runtime.operators import Operators
from jtf.runtime.ragged.rows import every


def insist(condition: Any, message: str) -> None:
    """Raises ValueError for a Python condition, and adds an Assert for a tensor."""
    if isinstance(condition, Operators):
        raw.Assert(condition, [message])
    elif not condition:
        raise ValueError(message)


def insist_all(flags: Operand, message: str) -> None:
    """`insist` on every flag of a tensor, with a ValueError if they are known already."""
    known = static_value(flags)
    insist(every(flags) if known is None else known.all(), message)
