"""Reads the wire format of many Examples in step, an array of positions at a time.

It takes only what the usual writers produce. Anything else, valid or not, is `Unsuited`, and goes
to the protobuf library.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jtf.core.packed import PackedStrings, suits
from jtf.ops.declare import Array, DType, dt
from jtf.ops.lookup.index import ABSENT, StringIndex
from jtf.ops.ragged.partitions import splits_of
from jtf.ops.strings.common import strings
from jtf.ops.strings.packed.common import spans

FEWEST_RECORDS = 1000

# The tags of length-delimited fields 1, 2 and 3.
_FIRST, _SECOND, _THIRD = 0x0A, 0x12, 0x1A
_SECTIONS = {"features": _FIRST, "feature_lists": _SECOND}
_KINDS = {dt.string: _FIRST, dt.float32: _SECOND, dt.int64: _THIRD}
# A step through a few long messages costs as much as the protobuf library spends on many fields.
_FREE_STEPS, _FIELDS_WORTH_A_STEP = 64, 200


class Messages(NamedTuple):
    """Serialised messages, as spans of one buffer in order. One that is absent is empty."""

    data: np.ndarray
    starts: np.ndarray
    stops: np.ndarray
    is_present: np.ndarray | None = None

    def texts(self) -> PackedStrings:
        return spans(self.data, self.starts, self.stops)


def _field(data: Array, at: Array) -> tuple[Array, Array, Array]:
    """The tag of the field at each position, and where its content starts and stops."""
    tags, sizes = data.take(at, mode="clip"), data[1:].take(at, mode="clip")
    starts = at + 2
    if sizes.max(initial=0) < 0x80:
        return tags, starts, starts + sizes
    rows, sizes = np.flatnonzero(sizes >= 0x80), (sizes & 0x7F).astype(np.int64)
    for shift in 7, 14, 21:
        more = data.take(starts[rows], mode="clip").astype(np.int64)
        sizes[rows] |= (more & 0x7F) << shift
        starts[rows] += 1
        if not len(rows := rows[more >= 0x80]):
            break
    suits(not len(rows))
    return tags, starts, starts + sizes


def _only_field(messages: Messages, tag: int) -> Messages:
    """The content of the one field in each message. An empty message stays as it is."""
    tags, starts, stops = _field(messages.data, messages.starts)
    suits((((tags == tag) & (stops == messages.stops)) | (messages.starts == messages.stops)).all())
    return Messages(messages.data, np.minimum(starts, messages.stops), messages.stops)


def _repeated(messages: Messages, other_tag: int = _FIRST) -> tuple[Messages, Array, Array]:
    """The contents of all the fields in order, their tags, and how many each message has."""
    data, at, limits, _ = messages
    rows, counts = np.arange(len(at)), np.zeros(len(at), np.int64)
    found: list[tuple[Array, ...]] = []
    total = 0
    while True:
        if not (goes_on := at < limits).all():
            suits((at <= limits).all())
            counts[rows] = len(found)
            kept = np.flatnonzero(goes_on)
            rows, at, limits = rows[kept], at[kept], limits[kept]
        if not len(rows):
            break
        tags, starts, at = _field(data, at)
        found.append((rows, tags, starts, at))
        total += len(rows)
        suits(len(found) <= _FREE_STEPS + total // _FIELDS_WORTH_A_STEP)
    if len(found) == 1:
        _, tags, starts, stops = found[0]
    else:
        firsts, tags = splits_of(counts), np.empty(total, np.uint8)
        starts, stops = np.empty((2, total), np.int64)
        for step, (rows, *parts) in enumerate(found):
            places = firsts[rows] + step
            tags[places], starts[places], stops[places] = parts
    suits(((tags == _FIRST) | (tags == other_tag)).all())
    return Messages(data, starts, stops), tags, counts


def select(
    records: PackedStrings, keys: Sequence[bytes], section: str, skipping_empty: Sequence[bytes]
) -> dict[bytes, Messages]:
    """As `features.select`."""
    data, splits = records.data, records.splits
    suits(len(data) > 1)
    maps, sections, map_counts = _repeated(Messages(data, splits[:-1], splits[1:]), _SECOND)
    entries, _, counts = _repeated(maps)
    rows = np.arange(records.size).repeat(map_counts).repeat(counts)
    key_tags, key_starts, key_stops = _field(data, entries.starts)
    value_tags, starts, stops = _field(data, key_stops)
    suits(((key_tags == _FIRST) & (value_tags == _SECOND) & (stops == entries.stops)).all())
    columns = StringIndex(strings(keys), np.arange(len(keys))).find(
        spans(data, key_starts, key_stops)
    )
    if (is_other := sections != _SECTIONS[section]).any():
        columns[is_other.repeat(counts)] = ABSENT
    if skipping_empty and len(empty := np.flatnonzero(starts == stops)):
        skips = np.array([*(key in skipping_empty for key in keys), False])
        columns[empty[skips[columns[empty]]]] = ABSENT
    table = np.full((len(keys) + 1, records.size), ABSENT)
    table[columns, rows] = np.arange(len(rows))

    def gathered(chosen: np.ndarray) -> Messages:
        is_present = chosen != ABSENT
        if is_present.all():
            return Messages(data, starts[chosen], stops[chosen])
        first, last, picked = splits[:-1].copy(), splits[:-1].copy(), chosen[is_present]
        first[is_present], last[is_present] = starts[picked], stops[picked]
        return Messages(data, first, last, is_present)

    return dict(zip(keys, map(gathered, table)))


def _varints(packed: PackedStrings) -> tuple[Array, Array]:
    data, lengths = packed.data, packed.lengths()
    if data.max(initial=0) < 0x80:
        return data.astype(np.int64), lengths
    is_last = data < 0x80
    suits((is_last[packed.splits[1:] - 1] | (lengths == 0)).all())
    lasts = np.flatnonzero(is_last)
    # From the most significant byte back. Before the first number comes the end of the last.
    values = data[lasts].astype(np.int64)
    rows = np.flatnonzero(~is_last[lasts - 1])
    for back in range(1, 10):
        at = lasts[rows] - back
        values[rows] = values[rows] << 7 | data[at] & 0x7F
        if not len(rows := rows[~is_last[at - 1]]):
            break
    suits(not len(rows))
    return values, np.diff(splits_of(is_last)[packed.splits])


def column(features: Messages, dtype: DType) -> tuple[Array, Array]:
    """The values of serialised Features, and how many each has."""
    listed = _only_field(features, _KINDS[dtype])
    if dtype is dt.string:
        values, counts = steps(listed)
        return values.texts(), counts
    packed = _only_field(listed, _FIRST).texts()
    if dtype is dt.int64:
        return _varints(packed)
    lengths = packed.lengths()
    suits(not (lengths & 3).any())
    return packed.data.view(np.float32), lengths >> 2


def steps(lists: Messages) -> tuple[Messages, Array]:
    """The items of all the lists, and how many each list has."""
    found, _, counts = _repeated(lists)
    return found, counts
