"""Counting integers, alone and in pairs."""

from typing import Any

import numpy as np

from jtf.api._shared.operands import operand
from jtf.api._shared.wrapping import Name
from jtf.api.math.reductions import reduce_max
from jtf.core import dtypes as dt
from jtf.core.emit import Operand, raw
from jtf.runtime.composite import CompositeTensor
from jtf.runtime.conversion import convert_to_tensor, static_value
from jtf.runtime.tensor import TensorLike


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
