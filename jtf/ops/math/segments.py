"""Reductions over the rows that share a segment id."""

from typing import Any

import numpy as np

from jtf.ops.backprop import for_first, shape_of, where_else_zero
from jtf.ops.common import finite_limits, require_rank, size_from, widened
from jtf.ops.declare import (
    HOST,
    INDEX,
    NUMERIC,
    PORTABLE,
    QUANTIZED,
    REAL,
    Applied,
    Array,
    Gradients,
    Operand,
    TensorShape,
    check,
    context,
    dt,
    gradient,
    op,
    raw,
    require,
    types,
    xp,
)
from jtf.ops.derivatives import with_tangents
from jtf.ops.math.division import truncating_divide
from jtf.ops.math.grouping import Combiner, combine_rows, combine_runs

_COMBINERS: dict[str, Combiner] = {"Sum": "add", "Prod": "multiply", "Max": "max", "Min": "min"}


def _identity(how: Combiner, dtype: np.dtype) -> Array:
    if how in ("add", "multiply"):
        return int(how == "multiply")
    return finite_limits(dtype)[how == "min"]


def _product_tangent(t: Array, rows: Array, ids: Array, count: int) -> Array:
    """JAX cannot differentiate a scattered product whose ids repeat."""
    is_zero = rows == 0
    factors = xp.where(is_zero, 1, rows)
    zeros = combine_rows("add", is_zero.astype(np.int32), ids, count, 0)
    others_nonzero = zeros.at[ids].get(mode="clip") == is_zero
    shares = combine_rows("add", xp.where(others_nonzero, t / factors, 0), ids, count, 0)
    return _scattered_product(factors, ids, count) * shares


def _scattered_product(rows: Array, ids: Array, count: int) -> Array:
    return with_tangents(
        lambda rows, ids: combine_rows("multiply", rows, ids, count, 1),
        lambda t, rows, ids, _: _product_tangent(t, rows, ids, count),
    )(rows, ids)


def _reduce(how: Combiner, rows: Array, ids: Array, count: int) -> Array:
    if how == "multiply" and context().tracing and rows.size and count:
        return _scattered_product(widened(rows), ids, count).astype(rows.dtype)
    totals = combine_rows(how, widened(rows), ids, count, _identity(how, rows.dtype))
    return totals.astype(rows.dtype, copy=False)


def unsorted_segments(data: Array, ids: Array, num_segments: Array, *, how: Combiner) -> Array:
    """Negative ids are dropped. An empty segment holds the reduction's finite identity."""
    count = size_from(num_segments, "num_segments")
    require(
        data.shape[: ids.ndim] == ids.shape,
        f"data's shape {list(data.shape)} does not start with segment_ids' {list(ids.shape)}",
    )
    rows, ids = data.reshape(ids.size, *data.shape[ids.ndim :]), ids.reshape(-1).astype(np.int64)
    if rows.size:
        check(
            ids < count,
            f"segment id {{}} is out of range [0, {count})",
            ids,
            remedy="raise num_segments, or use id -1 to drop a slice",
        )
    return _reduce(how, rows, ids, count)


def check_sorted(ids: Array) -> None:
    if not context().tracing and ids.size and ids[0] >= 0 and (ids[1:] >= ids[:-1]).all():
        return
    check(ids[:1] >= 0, "segment ids must be >= 0")
    check(ids[1:] >= ids[:-1], "segment ids are not increasing")


def count_segments(ids: np.ndarray) -> int:
    return int(ids.flat[-1]) + 1 if ids.size else 0


def per_row(vector: Array, rows: Array) -> Array:
    return vector.reshape(len(vector), *[1] * (rows.ndim - 1))


def _require_sorted_rows(data: Array, ids: Array) -> None:
    require_rank(ids, 1, "segment_ids")
    require(data.shape[:1] == ids.shape, "segment_ids must have one id for each row of data")
    check_sorted(ids)


def sorted_segments(data: np.ndarray, ids: np.ndarray, *, reduction: str) -> np.ndarray:
    """An empty segment holds 0, or 1 in a product."""
    _require_sorted_rows(data, ids)
    if not ids.size:
        return data
    sizes = np.bincount(ids)
    totals = combine_runs(_COMBINERS.get(reduction, "add"), widened(data), sizes)
    if reduction == "Mean":
        divide = truncating_divide if data.dtype.kind in "iu" else np.divide
        totals = divide(totals, per_row(np.maximum(sizes, 1), data).astype(totals.dtype))
    totals[sizes == 0] = reduction == "Prod"
    return totals.astype(data.dtype, copy=False)


def counted_segments(data: Array, ids: Array, num_segments: Array, *, how: Combiner) -> Array:
    """As the unsorted reduction, except that ids beyond `num_segments` are dropped."""
    _require_sorted_rows(data, ids)
    return _reduce(how, data, ids, size_from(num_segments, "num_segments"))


def segmented_shape(data: Any, *indices: Any) -> TensorShape:
    ids = indices[-1].value
    return TensorShape([None if ids is None else max(count_segments(ids), 0)]) + data.shape[1:]


for _name in (*_COMBINERS, "Mean"):
    _types = REAL if _name in ("Max", "Min") else NUMERIC
    op(
        f"Segment{_name}(data: T, segment_ids: Tindices) -> output: T",
        runs=HOST,
        fixed={"reduction": _name},
        infer_shapes=segmented_shape,
        kernel_types={"T": _types - QUANTIZED},
        T=_types,
        Tindices=INDEX,
    )(sorted_segments)
    if _name == "Mean":
        continue
    _signature = "(data: T, segment_ids: Tindices, num_segments: static Tnumsegments) -> output: T"
    _options: dict[str, Any] = {
        "runs": PORTABLE,
        "fixed": {"how": _COMBINERS[_name]},
        "T": _types,
        "Tnumsegments": INDEX.default(dt.int32),
    }
    _ids = INDEX | types(dt.int16) if _name == "Sum" else INDEX
    op(f"UnsortedSegment{_name}{_signature}", Tindices=_ids, **_options)(unsorted_segments)
    op(f"Segment{_name}V2{_signature}", Tindices=INDEX, **_options)(counted_segments)


def _spread(applied: Applied, per_segment: Operand) -> Operand:
    """Gives each row its segment's value, and zeros to the rows that were dropped."""
    ids = raw.Cast(applied.inputs[1], DstT=dt.int64)
    if len(applied.inputs) == 2:
        return raw.GatherV2(per_segment, ids, 0)
    count = raw.Cast(applied.inputs[2], DstT=dt.int64)
    row_shape = raw.ConcatV2([np.array([1], np.int32), shape_of(per_segment)[1:]], 0)
    padding = raw.Fill(row_shape, np.zeros((), per_segment.dtype.numpy))
    rows = raw.SelectV2((ids >= 0) & (ids < count), ids, count)
    return raw.GatherV2(raw.ConcatV2([per_segment, padding], 0), rows, 0)


def _totals(applied: Applied, values: Operand) -> Operand:
    """Sums over the same segments as the op reduced."""
    name = applied.op.replace("Mean", "Sum")
    for reduction in _COMBINERS:
        name = name.replace(reduction, "Sum")
    return getattr(raw, name)(values, *applied.inputs[1:])


def _versions(*reductions: str) -> list[str]:
    patterns = "Segment{}", "Segment{}V2", "UnsortedSegment{}"
    return [pattern.format(name) for name in reductions for pattern in patterns]


@gradient(*_versions("Sum"))
def segment_sum_gradient(applied: Applied, grad: Operand) -> Gradients:
    return for_first(applied, _spread(applied, grad))


@gradient("SegmentMean")
def segment_mean_gradient(applied: Applied, grad: Operand) -> Gradients:
    return segment_sum_gradient(applied, grad / _totals(applied, raw.OnesLike(applied.inputs[0])))


@gradient(*_versions("Max", "Min"))
def segment_extreme_gradient(applied: Applied, grad: Operand) -> Gradients:
    chosen = raw.Equal(applied.inputs[0], _spread(applied, applied.outputs[0]))
    shares = grad / _totals(applied, raw.Cast(chosen, DstT=grad.dtype))
    return for_first(applied, where_else_zero(chosen, _spread(applied, shares)))


@gradient(*_versions("Prod"))
def segment_product_gradient(applied: Applied, grad: Operand) -> Gradients:
    data, *segments = applied.inputs
    is_zero = raw.Equal(data, raw.ZerosLike(data))
    zeros = raw.Cast(is_zero, DstT=dt.int32)
    others_nonzero = raw.Equal(_spread(applied, _totals(applied, zeros)), zeros)
    factors = raw.SelectV2(is_zero, raw.OnesLike(data), data)
    products = getattr(raw, applied.op)(factors, *segments)
    shares = _spread(applied, grad * products) / factors
    return for_first(applied, where_else_zero(others_nonzero, shares))
