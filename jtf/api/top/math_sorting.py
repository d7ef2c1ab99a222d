"""Sorting, searching and histograms."""

from typing import Any

from jtf.api._shared.operands import operand, operands
from jtf.api._shared.sizes import size_of, swapped_with_last
from jtf.api._shared.wrapping import Name
from jtf.api.math.ordering import approx_max_k, approx_min_k
from jtf.api.top.math_casts import cast
from jtf.core import dtypes as dt
from jtf.core.emit import Operand, raw
from jtf.runtime.conversion import static_value
from jtf.runtime.tensor import TensorLike

__all__ = [
    "approx_top_k", "argsort", "histogram_fixed_width", "histogram_fixed_width_bins",
    "searchsorted", "sort",
]  # fmt: skip


def _sorted(values: TensorLike, axis: TensorLike, direction: str, indices: bool) -> Operand:
    if direction not in ("ASCENDING", "DESCENDING"):
        raise ValueError(f"`direction` must be ASCENDING or DESCENDING, not {direction!r}.")
    if (known := static_value(axis)) is None or known.ndim:
        raise ValueError(f"`axis` must be a constant scalar, not {axis}.")
    x = swapped_with_last(operand(values), int(known))
    flip = raw.Invert if x.dtype.is_integer else raw.Neg
    ordered, positions = raw.TopKV2(flip(x) if direction == "ASCENDING" else x, size_of(x, -1))
    result = positions if indices else flip(ordered) if direction == "ASCENDING" else ordered
    return swapped_with_last(result, int(known))


def sort(
    values: TensorLike, axis: TensorLike = -1, direction: str = "ASCENDING", name: Name = None
) -> Operand:
    return raw.Identity(_sorted(values, axis, direction, indices=False), name=name)


def argsort(
    values: TensorLike,
    axis: TensorLike = -1,
    direction: str = "ASCENDING",
    stable: bool = False,
    name: Name = None,
) -> Operand:
    """The int32 positions that sort the values. Ties always keep their order."""
    return raw.Identity(_sorted(values, axis, direction, indices=True), name=name)


def searchsorted(
    sorted_sequence: TensorLike,
    values: TensorLike,
    side: str = "left",
    out_type: Any = dt.int32,
    name: Name = None,
) -> Operand:
    """Where each value would go in the matching row of a sorted tensor."""
    if side not in ("left", "right"):
        raise ValueError(f"`side` must be 'left' or 'right', not {side!r}.")
    edges, values = operands(sorted_sequence, values)
    rows = [
        raw.Reshape(x, [raw.Prod(raw.Shape(x)[:-1], 0), size_of(x, -1)]) for x in (edges, values)
    ]
    search = raw.LowerBound if side == "left" else raw.UpperBound
    return raw.Reshape(search(*rows, out_type=out_type), raw.Shape(values), name=name)


def histogram_fixed_width(
    values: TensorLike,
    value_range: TensorLike,
    nbins: TensorLike = 100,
    dtype: Any = dt.int32,
    name: Name = None,
) -> Operand:
    """Counts values in equal bins. Those outside the range count in the first or last."""
    return raw.HistogramFixedWidth(values, value_range, nbins, dtype=dtype, name=name)


def histogram_fixed_width_bins(
    values: TensorLike,
    value_range: TensorLike,
    nbins: TensorLike = 100,
    dtype: Any = dt.int32,
    name: Name = None,
) -> Operand:
    """The bin of each value. As in TensorFlow the result is int32, whatever `dtype` says."""
    values, limits = operands(values, value_range)
    limits.shape.assert_is_compatible_with([2])
    if (count := static_value(nbins)) is not None and count <= 0:
        raise ValueError(f"`nbins` must be positive, not {count}.")
    if (known := static_value(limits)) is not None and known[0] >= known[1]:
        raise ValueError(f"`value_range` must be increasing, not {known}.")
    scaled = (values - limits[0]) / (limits[1] - limits[0])
    bins = cast(nbins, scaled.dtype)
    positions = raw.Maximum(raw.Minimum(raw.Floor(bins * scaled), bins - 1), 0)
    return cast(positions, dt.int32, name)


def approx_top_k(
    input: TensorLike,
    k: int,
    reduction_dimension: int = -1,
    recall_target: float = 0.95,
    is_max_k: bool = True,
    reduction_input_size_override: int = -1,
    aggregate_to_topk: bool = True,
    name: Name = None,
) -> Any:
    search = approx_max_k if is_max_k else approx_min_k
    options = reduction_dimension, recall_target, reduction_input_size_override, aggregate_to_topk
    return search(input, k, *options, name=name)
