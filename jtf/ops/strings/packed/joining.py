"""Joining packed strings."""

from collections.abc import Sequence

import numpy as np

from jtf.core.packed import PackedStrings, shortcut, suits
from jtf.ops.declare import Array
from jtf.ops.ragged.partitions import checked_lengths, ranges, splits_of
from jtf.ops.strings.common import strings
from jtf.ops.strings.joining import padding_for, reduced_layout, segment_targets
from jtf.ops.strings.packed.common import compute, concatenated, take, to_arrow


def _joined_rows(texts: PackedStrings, splits: np.ndarray, separator: bytes) -> PackedStrings:
    import pyarrow as pa

    rows = pa.LargeListArray.from_arrays(to_arrow(splits), texts.arrow)
    return PackedStrings(compute("binary_join", rows, separator))


@shortcut("StringJoin")
def join(inputs: Sequence[PackedStrings], *, separator: bytes) -> PackedStrings:
    shapes = {part.shape for part in inputs if part.ndim}
    suits(len(shapes) == 1)
    parts = [part if part.ndim else part.objects.item() for part in inputs]
    return concatenated(*parts, separator=separator).reshape(*shapes)


@shortcut("ReduceJoin")
def reduce_join(
    texts: PackedStrings, axes: Array, *, keep_dims: bool, separator: bytes
) -> PackedStrings:
    order, width, shape = reduced_layout(texts.shape, axes, keep_dims)
    if order != sorted(order):
        texts = take(texts, np.arange(texts.size).reshape(texts.shape).transpose(order))
    return _joined_rows(texts, np.arange(0, texts.size + 1, width), separator).reshape(shape)


@shortcut("UnsortedSegmentJoin")
def unsorted_segment_join(
    texts: PackedStrings, ids: Array, num_segments: Array, *, separator: bytes
) -> PackedStrings:
    suits(b"\0" not in separator)
    targets, shape = segment_targets(texts.shape, ids, num_segments)
    counts = np.bincount(targets, minlength=np.prod(shape))
    if (targets[1:] < targets[:-1]).any():
        texts = take(texts, targets.argsort(kind="stable"))
    if separator and not texts.lengths().all():
        # A string that ends where its segment starts is empty, and so are all those before it.
        is_kept = texts.splits[1:] > texts.splits[splits_of(counts)[:-1]].repeat(counts)
        counts = np.diff(splits_of(is_kept)[splits_of(counts)])
        texts = take(texts, np.flatnonzero(is_kept))
    return _joined_rows(texts, splits_of(counts), separator).reshape(shape)


@shortcut("StringNGrams")
def ngrams(
    data: PackedStrings,
    splits: Array,
    *,
    separator: bytes,
    ngram_widths: Sequence[int],
    left_pad: bytes,
    right_pad: bytes,
    pad_width: int,
    preserve_short_sequences: bool,
) -> tuple[PackedStrings, Array]:
    """Each n-gram is a run of tokens in a copy of the rows that has the most padding of any."""
    import pyarrow as pa

    suits(data.ndim == splits.ndim == 1 and splits.size and min(ngram_widths, default=0) > 0)
    lengths = checked_lengths(splits, data.size).astype(np.int64)[:, None]
    pads = np.array([padding_for(width, pad_width) for width in ngram_widths])
    counts = np.maximum(lengths + (2 * pads + 1 - ngram_widths), 0)
    widths = np.tile(ngram_widths, (len(lengths), 1))
    if preserve_short_sequences and (is_short := (lengths[:, 0] > 0) & ~counts.any(axis=1)).any():
        suits(pad_width >= 0)
        pads, counts = np.append(pads, pad_width), np.column_stack([counts, is_short])
        widths = np.column_stack([widths, lengths + 2 * pad_width])
    most = pads.max()
    firsts = (splits[:-1] + most * (2 * np.arange(len(lengths)) + 1))[:, None]
    tokens = np.full(data.size + 2 * most * len(lengths), data.size)
    tokens[ranges(firsts[:, 0], lengths[:, 0])] = np.arange(data.size)
    tokens[firsts + lengths + np.arange(most)] = data.size + 1
    fillers = PackedStrings(strings([left_pad, right_pad]))
    pool = PackedStrings(pa.concat_arrays([data.arrow, fillers.arrow]))
    starts, sizes = ranges((firsts - pads).ravel(), counts.ravel()), widths.repeat(counts.ravel())
    found = _joined_rows(take(pool, tokens[ranges(starts, sizes)]), splits_of(sizes), separator)
    return found, splits_of(counts.sum(axis=1), splits.dtype)
