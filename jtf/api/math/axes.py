"""Ranks and axes that must be known while a graph is built."""

from typing import Any

from jtf.core.emit import Operand, raw
from jtf.core.errors import InvalidArgumentError
from jtf.runtime.conversion import static_value


def rank_of(x: Operand, name: str) -> int:
    if x.shape.rank is None:
        raise ValueError(f"The rank of {name} must be known.")
    return x.shape.rank


def known_ints(value: Any, name: str) -> Any:
    """An int or a list of them, from Python values or a constant tensor."""
    if (known := static_value(value)) is None:
        raise ValueError(f"{name} must be a constant.")
    return known.astype(int).tolist() if hasattr(known, "astype") else known


def swapped_with_last(x: Operand, axis: Any) -> Operand:
    order = list(range(rank_of(x, "the input")))
    if not -len(order) <= axis < len(order):
        raise InvalidArgumentError.because(f"axis {axis} is outside [{-len(order)}, {len(order)})")
    order[axis], order[-1] = order[-1], order[axis]
    return raw.Transpose(x, order)
