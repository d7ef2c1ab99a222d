"""Reducing ragged tensors along an axis."""

from collections.abc import Callable, Sequence

from jtf.core import dtypes as dt
from jtf.core.emit import Operand, raw
from jtf.runtime.ragged.rows import Parts, Rows, cast, gather
from jtf.runtime.ragged.structure import expand_dims

REDUCTIONS = ("Sum", "Prod", "Max", "Min", "Mean", "All", "Any")

Reducer = Callable[..., Operand]


def _by_segment(of_segments: Reducer, parts: Parts, ids: Operand, count: Operand) -> Parts:
    """Combines the rows that share an id, element by element, into rows as long as the longest."""
    if not parts.partitions:
        return Parts((), of_segments(parts.flat, ids, count))
    lengths = parts.partitions[0].lengths()
    rows = Rows.of_lengths(raw.Maximum(raw.UnsortedSegmentMax(lengths, ids, count), 0))
    starts = gather(rows.splits, ids)
    _, targets = raw.RaggedRange(starts, starts + lengths, 1, Tsplits=rows.dtype)
    return _by_segment(of_segments, parts.values, targets, rows.splits[-1]).within(rows)


def along(parts: Parts, axis: int, of_dense: Reducer, of_segments: Reducer) -> Parts:
    """Reduces one axis, with ops that take the arguments of Sum and UnsortedSegmentSum."""
    if not parts.partitions:
        return Parts((), of_dense(parts.flat, axis))
    rows = parts.partitions[0]
    if axis > 1:
        return along(parts.values, axis - 1, of_dense, of_segments).within(rows)
    if axis == 1:
        return _by_segment(of_segments, parts.values, rows.ids(), rows.count())
    _, columns = raw.RaggedRange(0, rows.lengths(), 1, Tsplits=rows.dtype)
    return _by_segment(of_segments, parts.values, columns, rows.longest())


def reduce(op: str, parts: Parts, axes: Sequence[int], keep_dims: bool) -> Parts:
    """Applies one of `REDUCTIONS` along axes that are counted from the front."""

    def of(other_op: str, flat: Operand) -> Parts:
        return reduce(other_op, Parts(parts.partitions, flat), axes, keep_dims)

    if op == "Mean":
        totals, counts = of("Sum", parts.flat), of("Sum", raw.OnesLike(parts.flat))
        return Parts(totals.partitions, totals.flat / counts.flat)
    if op in ("All", "Any"):
        found = of("Prod" if op == "All" else "Sum", cast(parts.flat, dt.int32))
        return Parts(found.partitions, cast(found.flat, dt.bool_))
    if len(set(axes)) == parts.rank:
        parts = Parts((), getattr(raw, op)(raw.Reshape(parts.flat, [-1]), 0))
    else:
        for axis in sorted(set(axes), reverse=True):
            parts = along(parts, axis, getattr(raw, op), getattr(raw, f"UnsortedSegment{op}"))
    for axis in sorted(set(axes)) if keep_dims else ():
        parts = expand_dims(parts, axis)
    return parts


def softmax(parts: Parts) -> Parts:
    """Along the last axis."""
    if parts.rank > len(parts.partitions) + 1:
        return Parts(parts.partitions, raw.Softmax(parts.flat))
    ids, count = parts.partitions[-1].ids(), parts.partitions[-1].count()
    weights = raw.Exp(parts.flat - gather(raw.UnsortedSegmentMax(parts.flat, ids, count), ids))
    totals = raw.UnsortedSegmentSum(weights, ids, count)
    return Parts(parts.partitions, weights / gather(totals, ids))
