"""Rearranging ragged tensors: adding and merging axes, joining, gathering and masking."""

from collections.abc import Sequence

from jtf.core import dtypes as dt
from jtf.core.emit import Operand, raw
from jtf.runtime.ragged.rows import (
    Parts,
    Rows,
    cast,
    counting,
    ensure,
    ensure_same_rows,
    gather,
    joined,
    merged_axes,
    splits_dtype,
)


def expand_dims(parts: Parts, axis: int) -> Parts:
    if not parts.partitions:
        return Parts((), raw.ExpandDims(parts.flat, axis))
    if axis == 0:
        return parts.within(Rows.uniform(cast(1, parts.dtype), parts.height()))
    if axis == 1:
        return parts.within(Rows.uniform(parts.height(), 1))
    return expand_dims(parts.values, axis - 1).within(parts.partitions[0])


def merge_dims(parts: Parts, outer: int, inner: int) -> Parts:
    if outer == inner:
        return parts
    if not parts.partitions:
        return Parts((), merged_axes(parts.flat, outer, inner))
    if outer == 0:
        return merge_dims(parts.values, 0, inner - 1)
    if outer > 1:
        return merge_dims(parts.values, outer - 1, inner - 1).within(parts.partitions[0])
    deep = parts.deepened(inner, parts.dtype)
    splits = deep.partitions[0].splits
    for rows in deep.partitions[1:inner]:
        splits = gather(rows.splits, splits)
    return Parts((Rows(splits), *deep.partitions[inner:]), deep.flat)


def _all_ragged(parts: Parts) -> Parts:
    """Forgets which dimensions are uniform, where TensorFlow's result does."""
    return Parts(tuple(Rows(rows.splits) for rows in parts.partitions), parts.flat)


def concat(tensors: Sequence[Parts], axis: int, stacking: bool = False) -> Parts:
    """Joins along an axis, or when `stacking` along a new one. The sizes may differ."""
    if len({parts.rank for parts in tensors}) > 1:
        raise ValueError("All the tensors must have the same rank.")
    dtype, depth = splits_dtype(tensors), max(len(parts.partitions) for parts in tensors)
    flats, rank = [parts.flat for parts in tensors], tensors[0].rank
    if stacking and rank == 1 and axis == 0:
        lengths = raw.Pack([parts.height(dt.int32) for parts in tensors])
        return Parts((Rows.of_lengths(lengths),), joined(*flats))
    if not depth and axis >= rank - 1:
        if stacking:
            return Parts((), raw.Pack(flats, axis=axis))
        return Parts((), raw.ConcatV2(flats, axis))
    if not all(parts.partitions for parts in tensors):
        depth = max(depth, 1)
    tensors = [parts.deepened(depth, dtype) for parts in tensors]
    if axis > 1:
        outer = [parts.partitions[0] for parts in tensors]
        ensure_same_rows(outer)
        inner = concat([parts.values for parts in tensors], axis - 1, stacking)
        return inner.within(Rows(outer[0].splits))

    levels = zip(*(parts.partitions for parts in tensors))
    whole = Parts(tuple(map(_end_to_end, levels)), joined(*(parts.flat for parts in tensors)))
    heights, count = raw.Pack([parts.height() for parts in tensors]), len(tensors)
    if axis == 0:
        return whole.within(Rows.of_lengths(heights)) if stacking else whole
    ensure(heights == heights[0], "The tensors must have the same number of rows.")
    by_tensor = raw.Reshape(counting(whole.height()), [count, heights[0]])
    woven = whole.rows_at(raw.Reshape(raw.Transpose(by_tensor, [1, 0]), [-1]))
    if stacking:
        return woven.within(Rows(Rows.uniform(heights[0], count).splits))
    return woven.values.within(Rows(woven.partitions[0].splits[::count]))


def _end_to_end(level: Sequence[Rows]) -> Rows:
    return Rows.of_lengths(joined(*(rows.lengths() for rows in level)))


def gather_rows(params: Parts, indices: Parts) -> Parts:
    """The rows of `params` that `indices` name, arranged as the indices are."""
    if not params.partitions:
        return Parts(indices.partitions, gather(params.flat, indices.flat))
    if indices.rank == 0:
        return _all_ragged(params.rows_at(indices.flat[None]).values)
    deep = indices.deepened(indices.rank - 1, splits_dtype([params, indices]))
    inner = params.rows_at(deep.flat).within(*deep.partitions[len(indices.partitions) :])
    return _all_ragged(inner).within(*indices.partitions)


def boolean_mask(data: Parts, mask: Parts) -> Parts:
    """Drops what is not marked along the mask's last axis, and keeps the axes before it."""
    if mask.rank == 0:
        raise ValueError("mask cannot be scalar.")
    depth, dtype = mask.rank - 1, splits_dtype([data, mask])
    data, mask = data.deepened(depth, dtype), mask.deepened(depth, dtype)
    for level in zip(data.partitions, mask.partitions):
        ensure_same_rows(level)
    items = Parts(data.partitions[depth:], data.flat)
    ensure(items.height(dt.int64) == Parts((), mask.flat).height(), "The mask has another shape.")
    kept = items.rows_at(raw.Where(mask.flat)[:, 0])
    if not depth:
        return _all_ragged(kept)
    *outer, last = mask.partitions
    kept_before = Rows.of_lengths(cast(mask.flat, dtype)).splits
    return _all_ragged(kept.within(*outer, Rows(gather(kept_before, last.splits))))


def tile(parts: Parts, multiples: Operand) -> Parts:
    """Repeats each axis, and so the values within each row."""
    if not parts.partitions:
        return Parts((), raw.Tile(parts.flat, multiples))
    rows, times = parts.partitions[0], cast(multiples, parts.dtype)
    values = tile(parts.values, joined([1], times[2:]))
    repeated = values.within(rows).rows_at(Rows.uniform(rows.count(), times[1]).ids())
    widened = repeated.values.within(Rows(rows.splits * times[1]))
    return widened.rows_at(raw.Tile(counting(rows.count()), times[:1]))
