"""Elementwise ops on two sparse tensors, and gradients that match one's indices to another's."""

from collections.abc import Callable
from typing import Any

import numpy as np

from jtf.ops.common import require_rank, shape_from
from jtf.ops.declare import (
    HOST,
    NUMERIC,
    PORTABLE,
    QUANTIZED,
    REAL,
    Applied,
    Array,
    Gradients,
    Operand,
    TensorShape,
    gradient,
    op,
    raw,
    require,
    xp,
)
from jtf.ops.portable import scatter
from jtf.ops.sparse import coordinates as coo

_PAIR = (
    "a_indices: int64, a_values: T, a_shape: int64, b_indices: int64, b_values: T, b_shape: int64"
)
_UNQUANTIZED = {"T": NUMERIC - QUANTIZED}


def _merged_places(keys: Array, a_count: int) -> Array:
    """Where each key lands when the first `a_count` are merged with the rest, and ties meet."""
    places = np.empty(len(keys), np.int64)
    a, b = keys[:a_count], keys[a_count:]
    if (a[1:] > a[:-1]).all() and (b[1:] > b[:-1]).all():
        order = np.argsort(keys, stable=True)
        places[order] = coo.run_starts(keys[order]).cumsum() - 1
        return places
    # Indices that are unordered or repeated are still merged head to head.
    listed, i, j, place = keys.tolist(), 0, a_count, 0
    while i < a_count or j < len(listed):
        takes_a = i < a_count and (j == len(listed) or listed[i] <= listed[j])
        takes_b = j < len(listed) and (i == a_count or listed[j] <= listed[i])
        if takes_a:
            places[i] = place
        if takes_b:
            places[j] = place
        i, j, place = i + takes_a, j + takes_b, place + 1
    return places


def _aligned(a: coo.Sparse, b: coo.Sparse) -> tuple[Array, Array, Array, Array]:
    """The union of the indices, each side's values there (or zero), and where both have one."""
    coo.require_sparse(*a)
    coo.require_sparse(*b)
    require(
        a[2].size and a[2].tolist() == b[2].tolist(),
        f"the dense shapes must be equal and not empty: {a[2].tolist()} and {b[2].tolist()}",
    )
    indices, count = np.concatenate([a[0], b[0]]), len(a[0])
    places = _merged_places(coo.order_keys(indices), count)
    shares = np.bincount(places)
    sources = scatter(np.empty(len(shares), np.int64), places, np.arange(len(places)))
    left, right = np.zeros((2, len(shares)), a[1].dtype)
    left[places[:count]], right[places[count:]] = a[1], b[1]
    return indices.take(sources, axis=0), left, right, shares == 2


@op(
    f"SparseAdd({_PAIR}, thresh: Treal) -> sum_indices: int64, sum_values: T, sum_shape: int64",
    runs=HOST,
    infer_shapes=coo.shapes_of_first_rank,
    kernel_types=_UNQUANTIZED,
    T=NUMERIC,
    Treal=REAL,
)
def sparse_add(*inputs: Array) -> coo.Sparse:
    """Drops a sum of two values whose magnitude is below the threshold."""
    threshold = inputs[6]
    require_rank(threshold, 0, "thresh")
    indices, left, right, in_both = _aligned(inputs[:3], inputs[3:6])
    sums = left + right
    kept = np.flatnonzero(~in_both | (threshold <= np.abs(sums)))
    return indices.take(kept, axis=0), sums.take(kept), inputs[2]


@gradient("SparseAdd")
def sparse_add_gradient(applied: Applied, _: Operand, grad: Operand, __: Operand) -> Gradients:
    of_a, of_b = raw.SparseAddGrad(grad, applied.inputs[0], applied.inputs[3], applied.outputs[0])
    return None, of_a, None, None, of_b, None, None


def _union_shapes(*facts: Any) -> tuple[TensorShape, ...]:
    return coo.shapes_of_first_rank(*facts)[:2]


_EXTREMUM = f"({_PAIR}) -> output_indices: int64, output_values: T"


@op(
    "SparseSparseMaximum" + _EXTREMUM,
    runs=HOST,
    infer_shapes=_union_shapes,
    fixed={"prefers": np.greater},
    T=REAL,
)
@op(
    "SparseSparseMinimum" + _EXTREMUM,
    runs=HOST,
    infer_shapes=_union_shapes,
    fixed={"prefers": np.less},
    kernel_types={"T": REAL},
    T=NUMERIC,
)
def sparse_extremum(*inputs: Array, prefers: Callable[..., Array]) -> tuple[Array, Array]:
    indices, left, right, _ = _aligned(inputs[:3], inputs[3:6])
    coo.check_bounds(indices, shape_from(inputs[2]))
    return indices, np.where(prefers(right, left) | (right != right), right, left)


def _values_at(wanted: Array, indices: Array, values: Array) -> Array:
    """The value at each wanted index, or zero. Repeats of an index pair off in order."""
    require_rank(wanted, 2, "the input's indices")
    require(
        values.ndim == 1 and indices.shape == (len(values), wanted.shape[1]),
        f"a gradient of shape {list(values.shape)} does not fit indices {list(indices.shape)}",
    )
    if not len(values):
        return xp.zeros(len(wanted), values.dtype)
    keys = coo.order_keys(xp.concatenate([wanted, indices]))
    asked, held = keys[: len(wanted)], keys[len(wanted) :]
    asked_order, held_order = xp.argsort(asked, stable=True), xp.argsort(held, stable=True)
    asked, held = asked[asked_order], held[held_order]
    found = xp.searchsorted(held, asked) + xp.arange(len(asked)) - xp.searchsorted(asked, asked)
    nearest = xp.minimum(found, len(held) - 1)
    is_held = (found == nearest) & (held[nearest] == asked)
    picked = xp.where(is_held, values[held_order[nearest]], xp.zeros((), values.dtype))
    return scatter(xp.zeros_like(picked), asked_order, picked)


@op(
    "SparseAddGrad(backprop_val_grad: T, a_indices: int64, b_indices: int64, sum_indices: int64)"
    " -> a_val_grad: T, b_val_grad: T",
    runs=PORTABLE,
    T=NUMERIC,
)
def sparse_add_grad(grad: Array, a: Array, b: Array, summed: Array) -> tuple[Array, Array]:
    return _values_at(a, summed, grad), _values_at(b, summed, grad)


@op(
    "SparseSliceGrad(backprop_val_grad: T, input_indices: int64, input_start: int64,"
    " output_indices: int64) -> val_grad: T",
    runs=PORTABLE,
    T=NUMERIC,
)
def sparse_slice_grad(grad: Array, indices: Array, start: Array, sliced: Array) -> Array:
    require(start.shape == indices.shape[1:], "input_start needs an item for each axis")
    return _values_at(indices - start, sliced, grad)
