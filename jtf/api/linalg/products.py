"""Products of matrices and tensors."""

import collections
import math
import numbers
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from jtf.api._shared.operands import operand, operands
from jtf.api._shared.sizes import check_axis, rank_of
from jtf.api._shared.wrapping import Name
from jtf.api.math.elementwise import conj
from jtf.core import dtypes as dt
from jtf.core.emit import Operand, raw
from jtf.runtime.conversion import static_value
from jtf.runtime.tensor import TensorLike

_ELLIPSIS = "..."
_EQUATION = re.compile(r"[a-zA-Z,.]*(->[a-zA-Z.]*)?")


def matmul(
    a: TensorLike,
    b: TensorLike,
    transpose_a: bool = False,
    transpose_b: bool = False,
    adjoint_a: bool = False,
    adjoint_b: bool = False,
    a_is_sparse: bool = False,
    b_is_sparse: bool = False,
    output_type: Any = None,
    grad_a: bool = False,
    grad_b: bool = False,
    name: Name = None,
) -> Operand:
    """The product of matrices, or of batches of them that broadcast.

    The `_is_sparse` and `grad_` arguments are hints, which do not change the result.
    """
    if (transpose_a and adjoint_a) or (transpose_b and adjoint_b):
        raise ValueError("Only one of transpose and adjoint can be set for each factor.")
    a, b = operands(a, b)
    ranks = a.shape.rank, b.shape.rank
    if 0 in ranks or 1 in ranks:
        raise ValueError(f"Both factors must have rank 2 or more, not {a.shape} and {b.shape}.")
    flip_a, flip_b = bool(transpose_a or adjoint_a), bool(transpose_b or adjoint_b)
    converts = output_type is not None and not a.dtype == b.dtype == output_type
    if ranks == (2, 2) and not converts:
        mixed = a.dtype is not b.dtype and {a.dtype, b.dtype} == {dt.bfloat16, dt.float32}
        a, b = conj(a) if adjoint_a else a, conj(b) if adjoint_b else b
        multiply = raw.SparseMatMul if mixed else raw.MatMul
        return multiply(a, b, transpose_a=flip_a, transpose_b=flip_b, name=name)
    a, b = conj(a) if transpose_a else a, conj(b) if transpose_b else b
    if converts:
        return raw.BatchMatMulV3(a, b, Tout=output_type, adj_x=flip_a, adj_y=flip_b, name=name)
    return raw.BatchMatMulV2(a, b, adj_x=flip_a, adj_y=flip_b, name=name)


def matvec(
    a: TensorLike,
    b: TensorLike,
    transpose_a: bool = False,
    adjoint_a: bool = False,
    a_is_sparse: bool = False,
    b_is_sparse: bool = False,
    name: Name = None,
) -> Operand:
    a, b = operands(a, b)
    column = matmul(a, raw.ExpandDims(b, -1), transpose_a=transpose_a, adjoint_a=adjoint_a)
    return raw.Squeeze(column, [-1], name=name)


def cross(a: TensorLike, b: TensorLike, name: Name = None) -> Operand:
    return raw.Cross(a, b, name=name)


def _contracted_axes(a: Operand, axes: Any) -> Sequence[Any]:
    if isinstance(axes, numbers.Integral):
        if axes < 0 or (a.shape.rank is not None and axes > a.shape.rank):
            raise ValueError(f"`axes` must be between 0 and the rank of `a`, not {axes}.")
        return np.arange(-int(axes), 0, dtype=np.int32), np.arange(int(axes), dtype=np.int32)
    if isinstance(axes, list | tuple) and len(axes) != 2:
        raise ValueError(f"`axes` must be an integer or have length 2, not {axes}.")
    sides = [raw.Cast(raw.Reshape(axes[side], [-1]), DstT=dt.int32) for side in (0, 1)]
    if not sides[0].shape.is_compatible_with(sides[1].shape):
        raise ValueError(f"`a` and `b` must contract equally many axes, not {axes}.")
    return sides


def _as_matrix(x: Operand, axes: Any, contracted_first: bool) -> tuple[Operand, Any]:
    """The tensor with its free and contracted axes each merged, and the sizes of the free ones."""
    known, rank = static_value(axes), rank_of(x)
    for axis in () if known is None else known.tolist():
        check_axis(axis, x.shape.rank)
    if known is not None and x.shape.is_fully_defined():
        contracted = [axis + rank if axis < 0 else axis for axis in known.tolist()]
        free: Any = [axis for axis in range(rank) if axis not in contracted]
        groups = (contracted, free) if contracted_first else (free, contracted)
        order = np.array(groups[0] + groups[1], np.int32)
        sizes = [math.prod(x.shape[axis] for axis in group) for group in groups]
        free_sizes = np.array([x.shape[axis] for axis in free], np.int32)
    else:
        contracted, shape = raw.FloorMod(axes, rank), raw.Shape(x)
        if known is not None and isinstance(rank, int):
            free = np.setdiff1d(np.arange(rank), known % max(rank, 1)).astype(np.int32)
        else:
            free, _ = raw.ListDiff(raw.Range(0, rank, 1), contracted)
        groups = (contracted, free) if contracted_first else (free, contracted)
        order = raw.ConcatV2(groups, 0)
        sizes = [raw.Prod(raw.GatherV2(shape, group, 0), 0) for group in groups]
        free_sizes = raw.GatherV2(shape, free, 0)
    return raw.Reshape(raw.Transpose(x, order), sizes), free_sizes


def tensordot(a: TensorLike, b: TensorLike, axes: Any, name: Name = None) -> Operand:
    """Sums products over paired axes: two lists, or a count of `a`'s last and `b`'s first."""
    a, b = operands(a, b)
    a_axes, b_axes = _contracted_axes(a, axes)
    left, heights = _as_matrix(a, a_axes, contracted_first=False)
    right, widths = _as_matrix(b, b_axes, contracted_first=True)
    return raw.Reshape(matmul(left, right), raw.ConcatV2([heights, widths], 0), name=name)


def _parse(equation: str, count: int) -> tuple[list[str], str]:
    equation = equation.replace(" ", "")
    left, arrow, output = equation.partition("->")
    terms = left.split(",")
    stray = any("." in term.replace(_ELLIPSIS, "", 1) for term in (*terms, output))
    if stray or not _EQUATION.fullmatch(equation):
        raise ValueError(f"Cannot parse the einsum equation {equation!r}.")
    if len(terms) != count:
        raise ValueError(f"The equation {equation!r} has {len(terms)} inputs, but got {count}.")
    if not arrow:
        uses = collections.Counter(left)
        once = sorted(label for label in uses if label.isalpha() and uses[label] == 1)
        output = _ELLIPSIS * (_ELLIPSIS in left) + "".join(once)
    labels = output.replace(_ELLIPSIS, "")
    if len(set(labels) & set(left)) != len(labels):
        raise ValueError(f"Each output label of {equation!r} must be an input's, and appear once.")
    return terms, output


def _cheapest_pair(terms: list[str], tensors: list[Operand], output: str) -> tuple[int, int, str]:
    """The two terms whose product is smallest, and that product's subscripts."""
    sizes: dict[str, int] = {}
    for term, tensor in zip(terms, tensors):
        front, _, back = term.partition(_ELLIPSIS)
        dims = tensor.shape.dims or ()
        labelled = [*zip(front, dims), *zip(back[::-1], dims[::-1])]
        sizes |= {label: size for label, size in labelled if size is not None}
    options = []
    for second in range(len(terms)):
        for first in range(second):
            both = terms[first] + terms[second]
            later = output + "".join(t for i, t in enumerate(terms) if i not in (first, second))
            kept = "".join(a for a in dict.fromkeys(both) if a.isalpha() and a in later)
            cost = math.prod(sizes.get(label, 2) for label in kept)
            options.append((cost, first, second, _ELLIPSIS * (_ELLIPSIS in both) + kept))
    return min(options)[1:]


def einsum(equation: str, *inputs: TensorLike, optimize: str = "greedy", name: Name = None) -> Any:
    """Einstein summation. Three or more inputs are multiplied in pairs, smallest result first."""
    terms, output = _parse(equation, len(inputs))
    tensors = list(inputs)
    while len(tensors) > 2:
        tensors = [operand(tensor) for tensor in tensors]
        first, second, kept = _cheapest_pair(terms, tensors, output)
        pair = f"{terms.pop(second)},{terms.pop(first)}->{kept}"
        tensors.append(raw.Einsum([tensors.pop(second), tensors.pop(first)], equation=pair))
        terms.append(kept)
    return raw.Einsum(tensors, equation=f"{','.join(terms)}->{output}", name=name)
