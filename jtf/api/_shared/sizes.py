"""Ranks, sizes and axes: Python ints where they are known, and otherwise int32 tensors."""

from collections.abc import Callable
from typing import Any

from jtf.core import dtypes as dt
from jtf.core.emit import Operand, raw
from jtf.core.errors import InvalidArgumentError
from jtf.core.shapes import TensorShape
from jtf.ops.backprop import shape_of
from jtf.runtime.conversion import static_value
from jtf.runtime.operators import Operators


def rank_of(x: Operand) -> Operand:
    return raw.Rank(x) if x.shape.rank is None else x.shape.rank


def known_ints(value: Any, name: str) -> Any:
    """An int or a list of them, from Python values or a constant tensor."""
    if (known := static_value(value)) is None:
        raise ValueError(f"{name} must be a constant.")
    return known.astype(int).tolist() if hasattr(known, "astype") else known


def known_rank(x: Operand, name: str = "the input") -> int:
    if x.shape.rank is None:
        raise ValueError(f"The rank of {name} must be known.")
    return x.shape.rank


def check_axis(axis: int, rank: int | None) -> None:
    if rank is not None and not -rank <= axis < rank:
        raise ValueError(f"Argument `axis` = {axis} not in range [{-rank}, {rank})")


def size_of(x: Operand, axis: Any) -> Any:
    if not isinstance(axis, Operators):
        if x.shape.rank is not None and not -x.shape.rank <= axis < x.shape.rank:
            raise ValueError(f"A tensor of shape {x.shape} has no axis {axis}.")
        if x.shape[axis] is not None:
            return x.shape[axis]
    return raw.Shape(x)[axis]


def swapped_with_last(x: Operand, axis: int) -> Operand:
    if axis == -1 or axis + 1 == x.shape.rank:
        return x
    if (rank := x.shape.rank) is None:
        ends = raw.Pack([axis % raw.Rank(x), raw.Rank(x) - 1])
        axes = raw.Range(0, raw.Rank(x), 1)
        return raw.Transpose(x, raw.TensorScatterUpdate(axes, ends[:, None], ends[::-1]))
    if not -rank <= axis < rank:
        raise InvalidArgumentError.because(f"axis {axis} is outside [{-rank}, {rank})")
    order = list(range(rank))
    order[axis], order[-1] = order[-1], order[axis]
    return raw.Transpose(x, order)


def larger(a: Any, b: Any) -> Any:
    return raw.Maximum(a, b) if isinstance(a, Operators) or isinstance(b, Operators) else max(a, b)


def smaller(a: Any, b: Any) -> Any:
    return raw.Minimum(a, b) if isinstance(a, Operators) or isinstance(b, Operators) else min(a, b)


def sizes_of(x: Operand) -> list[Any]:
    """Each dimension: an int where it is known, and otherwise a scalar tensor."""
    known_rank(x, "the input")
    shape = shape_of(x)
    return [shape[axis] if size is None else size for axis, size in enumerate(x.shape.as_list())]


def with_one_batch(apply: Callable[[Operand], Operand], x: Operand, inner: int) -> Operand:
    """Merges all but the `inner` last dimensions into one for `apply`, and splits them again."""
    if x.shape.rank is None or x.shape.rank <= inner + 1:
        return apply(x)
    sizes = sizes_of(x)
    y = apply(raw.Reshape(x, [-1, *sizes[-inner:]]))
    return raw.Reshape(y, sizes[:-inner] + sizes_of(y)[1:])


def broadcast_shape(*shapes: TensorShape) -> TensorShape:
    if not all(shapes):
        return TensorShape(None)
    rank = max(map(len, shapes))
    sizes = []
    for column in zip(*([1] * (rank - len(shape)) + list(shape) for shape in shapes)):
        known = set(column) - {1, None}
        if len(known) > 1:
            raise ValueError(f"Incompatible shapes for broadcasting: {shapes}")
        sizes.append(known.pop() if known else None if None in column else 1)
    return TensorShape(sizes)


def as_ragged_rows(x: Operand) -> tuple[Operand, Operand, Operand]:
    """The flat values, the splits of the last axis's rows among them, and the other sizes."""
    shape = raw.Shape(x, out_type=dt.int64)
    splits = raw.Range(0, raw.Prod(shape[:-1], 0) + 1, 1) * shape[-1]
    return raw.Reshape(x, [-1]), splits, shape[:-1]
