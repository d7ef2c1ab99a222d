"""Ops that join strings."""

import math
from collections.abc import Sequence
from itertools import dropwhile, islice, pairwise
from operator import not_
from typing import Any

import numpy as np

from jtf.core.errors import OutOfRangeError
from jtf.ops.common import check_indices, require_rank
from jtf.ops.declare import (
    HOST,
    INDEX,
    UNKNOWN_SHAPE,
    Array,
    TensorShape,
    dt,
    no_gradient,
    op,
    require,
)
from jtf.ops.facts import SCALAR, VECTOR, Fact, expect_rank
from jtf.ops.ragged.partitions import checked_lengths, splits_of
from jtf.ops.strings.common import items, rows_of, scalar, strings


def _join_shape(inputs: Sequence[Fact]) -> TensorShape:
    shapes = [fact.shape for fact in inputs if fact.shape.rank != 0]
    joined = UNKNOWN_SHAPE if shapes else SCALAR
    for shape in shapes:
        require(joined.is_compatible_with(shape), f"shapes {joined} and {shape} do not match")
        joined = joined.merge_with(shape)
    return joined


@op("StringJoin(inputs: N*string) -> output: string", runs=HOST, infer_shapes=_join_shape)
def join(inputs: Sequence[Array], *, separator: bytes = b"") -> Array:
    """Joins tensors of one shape element by element. Scalars go with every element."""
    shapes = {part.shape for part in inputs if part.ndim} or {()}
    require(len(shapes) == 1, f"the inputs have different shapes: {sorted(shapes)}")
    (shape,) = shapes
    columns: list[Any] = [items(x) if x.ndim else [x.item()] * math.prod(shape) for x in inputs]
    return strings(map(separator.join, zip(*columns or [[b""]])), shape)


def _join_rows(matrix: np.ndarray, separator: bytes) -> np.ndarray:
    rows, columns = matrix.shape
    # Tuples that zip reuses cost far less than a list for each of many short rows.
    parts = zip(*[column.flat for column in matrix.T]) if 0 < columns < rows else matrix.tolist()
    return strings(map(separator.join, parts))


def _reduced_axes(axes: np.ndarray, rank: int) -> list[int]:
    listed = items(axes)
    for axis in listed:
        if not -rank <= axis < rank:
            raise OutOfRangeError.because(f"axis {axis} is outside [{-rank}, {rank})")
    reduced = [axis % rank for axis in listed]
    require(len(set(reduced)) == len(reduced), f"the axes {listed} name a dimension twice")
    return reduced


def _reduced_dims(dims: Sequence[int | None], axes: list[int], keep_dims: bool) -> list[Array]:
    return [1 if at in axes else n for at, n in enumerate(dims) if keep_dims or at not in axes]


def _reduce_join_shape(texts: Fact, axes: Fact, *, keep_dims: bool) -> TensorShape:
    rank = texts.shape.rank
    if rank is None or axes.value is None:
        return TensorShape([None] * rank if keep_dims and rank is not None else None)
    require(all(-rank <= axis < rank for axis in items(axes.value)), "an axis is out of range")
    return TensorShape(_reduced_dims(texts.shape.dims, _reduced_axes(axes.value, rank), keep_dims))


def reduced_layout(
    dims: tuple[int, ...], axes: Array, keep_dims: bool
) -> tuple[list[int], int, list[int]]:
    """The axis order that puts each result's parts side by side, their number, and its shape."""
    reduced = _reduced_axes(axes, len(dims))
    kept = [axis for axis in range(len(dims)) if axis not in reduced]
    width = math.prod(dims[axis] for axis in reduced)
    return kept + reduced[::-1], width, _reduced_dims(dims, reduced, keep_dims)


@op("ReduceJoin(inputs: string, reduction_indices: int32) -> output: string", runs=HOST,
    infer_shapes=_reduce_join_shape)  # fmt: skip
def reduce_join(
    texts: Array, axes: Array, *, keep_dims: bool = False, separator: bytes = b""
) -> Array:
    """Joins along each axis in the order given, so the first axis varies fastest."""
    order, width, shape = reduced_layout(texts.shape, axes, keep_dims)
    rows = texts.transpose(order).reshape(math.prod(shape), width)
    return _join_rows(rows, separator).reshape(shape)


def _segment_join_shape(texts: Fact, ids: Fact, count: Fact) -> TensorShape:
    expect_rank(count, 0, "num_segments")
    if texts.shape.rank is None or ids.shape.rank is None:
        return UNKNOWN_SHAPE
    rank = ids.shape.rank
    require(texts.shape[:rank].is_compatible_with(ids.shape), "segment_ids do not fit the inputs")
    require(count.value is None or count.value >= 0, "num_segments must not be negative")
    return TensorShape([count.value, *texts.shape[rank:]])


def segment_targets(
    dims: tuple[int, ...], ids: Array, num_segments: Array
) -> tuple[Array, tuple[int, ...]]:
    """The flat position in the result of each string, and the result's shape."""
    count = scalar(num_segments, "num_segments")
    require(count >= 0, f"num_segments must not be negative, but is {count}")
    require(ids.ndim, "segment_ids must not be a scalar")
    require(dims[: ids.ndim] == ids.shape, "the shape of segment_ids must begin the inputs'")
    check_indices(ids, count, "segment id")
    inner = dims[ids.ndim :]
    targets, width = ids.ravel().astype(np.int64), math.prod(inner)
    if width != 1:
        targets = (targets[:, None] * width + np.arange(width)).ravel()
    return targets, (count, *inner)


@op("UnsortedSegmentJoin(inputs: string, segment_ids: Tindices, num_segments: Tnumsegments)"
    " -> output: string", runs=HOST, Tindices=INDEX, Tnumsegments=INDEX.default(dt.int32),
    infer_shapes=_segment_join_shape)  # fmt: skip
def unsorted_segment_join(
    texts: Array, ids: Array, num_segments: Array, *, separator: bytes = b""
) -> Array:
    """Empty strings at the start of a segment bring no separator. A separator ends at NUL."""
    separator = separator.partition(b"\0")[0]
    targets, shape = segment_targets(texts.shape, ids, num_segments)
    ordered = texts.ravel()[targets.argsort(kind="stable")].tolist()
    splits = splits_of(np.bincount(targets, minlength=math.prod(shape))).tolist()
    segments = (dropwhile(not_, ordered[start:stop]) for start, stop in pairwise(splits))
    return strings(map(separator.join, segments), shape)


def padding_for(width: int, pad_width: int) -> int:
    return width - 1 if pad_width < 0 else min(pad_width, width - 1)


def _ngrams_shapes(data: Fact, splits: Fact) -> tuple[TensorShape, TensorShape]:
    expect_rank(data, 1, "data")
    expect_rank(splits, 1, "data_splits")
    return VECTOR, TensorShape([splits.shape[0]])


@op("StringNGrams(data: string, data_splits: Tsplits) -> ngrams: string, ngrams_splits: Tsplits",
    runs=HOST, Tsplits=INDEX.default(dt.int64), infer_shapes=_ngrams_shapes)  # fmt: skip
def ngrams(
    data: Array,
    splits: Array,
    *,
    separator: bytes,
    ngram_widths: Sequence[int],
    left_pad: bytes,
    right_pad: bytes,
    pad_width: int,
    preserve_short_sequences: bool,
) -> tuple[Array, Array]:
    """Each row's n-grams, width by width. Padding never fills a whole n-gram."""
    require(all(width > 0 for width in ngram_widths), "ngram_widths must be positive")
    require_rank(data, 1, "data")
    require_rank(splits, 1, "data_splits")
    if splits.size:
        checked_lengths(splits, data.size)
    if not data.size or not splits.size:
        return np.full(data.shape, b"", object), np.zeros_like(splits)
    found: list[bytes] = []
    ends = [0]
    for row in rows_of(items(data), splits):
        for width in ngram_widths:
            pad = padding_for(width, pad_width)
            padded = [left_pad] * pad + row + [right_pad] * pad
            if width <= len(padded):
                found += map(
                    separator.join, zip(*[islice(padded, at, None) for at in range(width)])
                )
        if preserve_short_sequences and row and len(found) == ends[-1]:
            require(pad_width >= 0, "a short row needs ngram_widths or a pad_width")
            found.append(separator.join([left_pad] * pad_width + row + [right_pad] * pad_width))
        ends.append(len(found))
    return strings(found), np.array(ends, splits.dtype)


no_gradient("StringJoin", "ReduceJoin")
