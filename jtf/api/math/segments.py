"""Reductions over segments, and counts."""

from collections.abc import Callable
from typing import Any

import numpy as np

from jtf.api.math.elementwise import truediv
from jtf.api.math.reductions import reduce_max
from jtf.api.math.wrapping import Name, operand, rank_of
from jtf.core import dtypes as dt
from jtf.core.emit import Operand, raw
from jtf.runtime.composite import CompositeTensor
from jtf.runtime.conversion import convert_to_tensor, static_value
from jtf.runtime.tensor import TensorLike


def _sorted(reduction: str) -> Callable[..., Operand]:
    def reduce(data: TensorLike, segment_ids: TensorLike, name: Name = None) -> Operand:
        """Reduces the rows that share an id. The ids must be sorted."""
        return getattr(raw, f"Segment{reduction}")(data, segment_ids, name=name)

    reduce.__name__ = reduce.__qualname__ = f"segment_{reduction.lower()}"
    return reduce


def _unsorted(reduction: str) -> Callable[..., Operand]:
    def reduce(
        data: TensorLike, segment_ids: TensorLike, num_segments: TensorLike, name: Name = None
    ) -> Operand:
        """Reduces the slices that share an id. Those with a negative id are dropped."""
        op = getattr(raw, f"UnsortedSegment{reduction}")
        return op(data, segment_ids, num_segments, name=name)

    reduce.__name__ = reduce.__qualname__ = f"unsorted_segment_{reduction.lower()}"
    return reduce


segment_sum = _sorted("Sum")
segment_prod = _sorted("Prod")
segment_mean = _sorted("Mean")
segment_max = _sorted("Max")
segment_min = _sorted("Min")
unsorted_segment_sum = _unsorted("Sum")
unsorted_segment_prod = _unsorted("Prod")
unsorted_segment_max = _unsorted("Max")
unsorted_segment_min = _unsorted("Min")


def _sums_and_sizes(
    data: TensorLike, ids: TensorLike, count: TensorLike
) -> tuple[Operand, Operand]:
    data, ids = operand(data), operand(ids)
    sums = raw.UnsortedSegmentSum(data, ids, count)
    sizes = raw.UnsortedSegmentSum(raw.Cast(raw.OnesLike(ids), DstT=data.dtype), ids, count)
    shape = raw.ConcatV2([raw.Shape(sizes), raw.Fill([rank_of(sums) - 1], 1)], 0)
    return sums, raw.Maximum(raw.Reshape(sizes, shape), 1)


def unsorted_segment_mean(
    data: TensorLike, segment_ids: TensorLike, num_segments: TensorLike, name: Name = None
) -> Operand:
    sums, sizes = _sums_and_sizes(data, segment_ids, num_segments)
    return truediv(sums, sizes, name)


def unsorted_segment_sqrt_n(
    data: TensorLike, segment_ids: TensorLike, num_segments: TensorLike, name: Name = None
) -> Operand:
    """Each segment's sum, divided by the square root of its size."""
    sums, sizes = _sums_and_sizes(data, segment_ids, num_segments)
    return truediv(sums, raw.Sqrt(sizes), name)


def _bins_for(values: Operand, minlength: TensorLike, maxlength: TensorLike) -> Operand:
    limits = static_value(minlength), static_value(maxlength)
    if limits[0] is not None and limits[1] is not None and limits[1] < limits[0]:
        raise ValueError(f"`maxlength` {maxlength} must be at least `minlength` {minlength}.")
    size = raw.Maximum(reduce_max(values), -1) + 1
    if minlength is not None:
        size = raw.Maximum(size, minlength)
    return size if maxlength is None else raw.Minimum(size, maxlength)


def bincount(
    arr: TensorLike,
    weights: TensorLike = None,
    minlength: TensorLike = None,
    maxlength: TensorLike = None,
    dtype: Any = dt.int32,
    name: Name = None,
    axis: int | None = None,
    binary_output: bool = False,
) -> Operand:
    """Counts each non-negative integer, in the whole tensor or with `axis=-1` in each row."""
    if weights is not None and binary_output:
        raise ValueError("`binary_output` and `weights` are mutually exclusive.")
    if axis not in (None, 0, -1):
        raise ValueError(f"`axis` must be 0 or -1, not {axis}.")
    whole: Any = operand(arr)
    values = _stored_values(whole)
    if not values.dtype.is_integer:
        values = raw.Cast(values, DstT=dt.int32)
    size = _bins_for(values, minlength, maxlength)
    counted = np.zeros(0, dt.as_dtype(dtype).numpy) if weights is None else _stored_values(weights)
    options = {"binary_output": binary_output, "name": name}
    if axis != -1:
        flat = raw.Reshape(values, [-1]), raw.Reshape(counted, [-1])
        return raw.DenseBincount(flat[0], size, flat[1], **options)
    if hasattr(whole, "row_splits"):
        splits = raw.Cast(whole.row_splits, DstT=dt.int64)
        return raw.RaggedBincount(splits, values, size, counted, **options)
    if hasattr(whole, "dense_shape"):
        return raw.SparseBincount(
            whole.indices, values, whole.dense_shape, size, counted, **options
        )
    return raw.DenseBincount(values, size, counted, **options)


def _stored_values(x: Any) -> Operand:
    while isinstance(x, CompositeTensor):
        x = x.values  # type: ignore[attr-defined]
    return convert_to_tensor(x)


def confusion_matrix(
    labels: TensorLike,
    predictions: TensorLike,
    num_classes: TensorLike = None,
    weights: TensorLike = None,
    dtype: Any = dt.int32,
    name: Name = None,
) -> Operand:
    """Counts the pairs, with a row for each label and a column for each prediction."""
    pair = [raw.Cast(x, DstT=dt.int64) for x in (labels, predictions)]
    ranks = [x.shape.rank for x in pair]
    if None not in ranks:
        pair = [raw.Squeeze(x, [-1]) if x.shape.rank == min(ranks) + 1 else x for x in pair]
    cells = raw.Pack(pair, axis=1)
    size = reduce_max(cells) + 1 if num_classes is None else raw.Cast(num_classes, DstT=dt.int64)
    counts = raw.Cast(raw.OnesLike(pair[0]) if weights is None else weights, DstT=dtype)
    pair[0].shape.assert_is_compatible_with(counts.shape)
    return raw.ScatterNd(cells, counts, raw.Pack([size, size]), name=name)
