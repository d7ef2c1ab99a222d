"""Norms of vectors, matrices and lists of tensors."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from jtf.api._shared.operands import operand, values_of
from jtf.api._shared.sizes import rank_of
from jtf.api._shared.wrapping import Name
from jtf.api.math import elementwise
from jtf.api.math.reductions import reduce_max, reduce_sum, squared_size
from jtf.core.emit import Operand, raw
from jtf.runtime.tensor import TensorLike


def _euclidean(x: Operand, axes: Any) -> Operand:
    """Its gradient at zero is zero."""
    squares = reduce_sum(squared_size(x), axes, True)
    is_zero = raw.Equal(squares, 0)
    size = raw.SelectV2(is_zero, 0, raw.Sqrt(raw.SelectV2(is_zero, 1, squares)))
    return raw.Cast(size, DstT=x.dtype) if x.dtype.is_complex else size


def _spectral(x: Operand, axes: list[int]) -> Operand:
    pair = raw.FloorMod(axes, rank_of(x))
    order = raw.ConcatV2([raw.ListDiff(raw.Range(0, rank_of(x), 1), pair)[0], pair], 0)
    if (rank := x.shape.rank) is not None:
        last = [axis % rank for axis in axes]
        order = [axis for axis in range(rank) if axis not in last] + last
    largest = elementwise.abs(raw.Svd(raw.Transpose(x, order), compute_uv=False)[0][..., :1, None])
    return raw.Transpose(largest, raw.InvertPermutation(order))


def _matrix_norm(x: Operand, order: Any, axes: list[int]) -> Operand:
    if not all(isinstance(axis, int) for axis in axes) or axes[0] == axes[1]:
        raise ValueError(f"`axis` must be two different integers, not {axes}.")
    if order in ("euclidean", "fro"):
        return _euclidean(x, axes)
    if order == 2:
        return _spectral(x, axes)
    if order not in (1, np.inf):
        raise ValueError(
            f"`ord` must be 'euclidean', 'fro', 1, 2 or inf for a matrix, not {order}."
        )
    summed, compared = axes if order == 1 else axes[::-1]
    return reduce_max(reduce_sum(elementwise.abs(x), summed, True), compared, True)


def _vector_norm(x: Operand, order: Any, axis: Any) -> Operand:
    if not isinstance(axis, int | None):
        raise ValueError(f"`axis` must be None, an integer or two integers, not {axis}.")
    if order in ("euclidean", 2):
        return _euclidean(x, axis)
    if isinstance(order, str) or order <= 0:
        raise ValueError(f"`ord` must be 'euclidean' or positive for a vector, not {order}.")
    if order in (1, np.inf):
        return (reduce_sum if order == 1 else reduce_max)(elementwise.abs(x), axis, True)
    return reduce_sum(elementwise.abs(x) ** order, axis, True) ** (1 / order)


def norm(
    tensor: TensorLike,
    ord: Any = "euclidean",
    axis: Any = None,
    keepdims: Any = None,
    name: Name = None,
) -> Operand:
    """A vector norm over one axis or all elements, or a matrix norm over two axes."""
    if isinstance(axis, list | tuple) and len(axis) == 2:
        axes = list(axis)
        size = _matrix_norm(operand(tensor), ord, axes)
    else:
        axes = [] if axis is None else [axis]
        size = _vector_norm(operand(tensor), ord, axis)
    return raw.Identity(size, name=name) if keepdims else raw.Squeeze(size, axes, name=name)


def normalize(
    tensor: TensorLike, ord: Any = "euclidean", axis: Any = None, name: Name = None
) -> tuple[Operand, Operand]:
    """The tensor divided by its norm, and that norm."""
    x = operand(tensor)
    size = raw.Cast(norm(x, ord, axis, keepdims=True), DstT=x.dtype)
    return raw.RealDiv(x, size, name=name), size


def require_sequence(t_list: Any) -> None:
    if not isinstance(t_list, Sequence) or isinstance(t_list, str):
        raise TypeError(f"`t_list` should be a sequence of tensors. Received {type(t_list)}.")


def global_norm(t_list: Sequence[TensorLike], name: Name = None) -> Operand:
    """The Euclidean norm of all the elements of several tensors. Any None is skipped."""
    require_sequence(t_list)
    squares = [reduce_sum(raw.Square(values_of(t))) for t in t_list if t is not None]
    return raw.Sqrt(raw.AddN(squares) if squares else 0.0, name=name)
