"""Joining packed strings."""

from collections.abc import Sequence

import numpy as np

from jtf.core.packed import PackedStrings, shortcut, suits
from jtf.ops.declare import Array
from jtf.ops.ragged.partitions import splits_of
from jtf.ops.strings.joining import reduced_layout, segment_targets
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
