"""Bringing ragged and dense tensors to the same rows, for elementwise ops."""

from collections.abc import Sequence

from jtf.core.emit import Operand, raw
from jtf.runtime.ragged.rows import Parts, Rows, cast, counting, ensure, gather, splits_dtype
from jtf.runtime.ragged.structure import expand_dims

_MISMATCH = "The shapes of the ragged operands cannot be broadcast together."


def broadcast(tensors: Sequence[Parts]) -> tuple[tuple[Rows, ...], list[Operand]]:
    """The result's partitions, and flat values that dense broadcasting can combine."""
    leader = max(tensors, key=lambda parts: len(parts.partitions))
    inner_rank = (leader.flat.shape.rank or 1) - 1

    def lines_up(parts: Parts) -> bool:
        rank = parts.flat.shape.rank
        if parts.partitions:
            return parts.partitions == leader.partitions and rank == leader.flat.shape.rank
        return rank is not None and rank <= inner_rank

    if all(map(lines_up, tensors)):
        return leader.partitions, [parts.flat for parts in tensors]

    dtype, rank = splits_dtype(tensors), max(parts.rank for parts in tensors)
    depth = max(len(p.partitions) + rank - p.rank for p in tensors if p.partitions)
    aligned = []
    for parts in tensors:
        while parts.rank < rank:
            parts = expand_dims(parts, 0)
        # One more partition, of a single row, lets the first axis be treated like the others.
        parts = parts.deepened(depth, dtype)
        aligned.append(parts.within(Rows.uniform(cast(1, dtype), parts.height())))

    positions = [counting(cast(1, dtype))] * len(aligned)
    partitions = []
    for level in zip(*(parts.partitions for parts in aligned)):
        rows, positions = _broadcast_level(level, positions)
        partitions.append(rows)
    return tuple(partitions[1:]), [gather(p.flat, chosen) for p, chosen in zip(aligned, positions)]


def _broadcast_level(
    level: Sequence[Rows], chosen: Sequence[Operand]
) -> tuple[Rows, list[Operand]]:
    """Given each operand's row for every row of the result, does the same for their values."""
    lengths = [gather(rows.lengths(), which) for rows, which in zip(level, chosen)]
    stretches = [rows.uniform_length is not None and rows.uniform_length == 1 for rows in level]
    common, uniform = lengths[0], level[0].uniform_length
    for rows, own, is_stretched in zip(level, lengths, stretches):
        common = raw.SelectV2(is_stretched, common, own)
        if uniform is None or rows.uniform_length is None:
            uniform = None
        else:
            uniform = raw.SelectV2(is_stretched, uniform, rows.uniform_length)

    result = Rows.of_lengths(common, uniform)
    ids = result.ids()
    columns = counting(result.splits[-1]) - gather(result.splits, ids)
    positions = []
    for rows, which, own, is_stretched in zip(level, chosen, lengths, stretches):
        ensure(raw.Equal(own, common) | is_stretched, _MISMATCH)
        starts = gather(gather(rows.splits, which), ids)
        positions.append(raw.SelectV2(is_stretched, starts, starts + columns))
    return result, positions
