"""Reads the features of many serialised Examples at once, a column at a time.

Parsing concatenated protobuf messages merges them, which appends their repeated fields. So a view
of the wire format without maps or oneofs turns a whole batch into flat lists in one call to the
protobuf library, with no Python work for each record. A marker between the parts shows where each
one ends.
"""

import os
from collections.abc import Mapping, Sequence
from functools import cache
from itertools import compress, repeat
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError
from google.protobuf.unknown_fields import UnknownFieldSet

from jtf.core.errors import InvalidArgumentError
from jtf.core.packed import PackedStrings, unpacked
from jtf.ops.declare import Array, DType, dt
from jtf.ops.parsing import wire
from jtf.ops.strings.common import items, lengths_of, strings

# The fields of each message, numbered from 1: a message merges, and anything else repeats.
_VIEWS = {
    "Record": {"features": "Map", "feature_lists": "Map"},
    "Map": {"entries": "Entries"},
    "Entries": {"keys": "BYTES", "values": "BYTES"},
    "Feature": {"string": "Strings", "float32": "Floats", "int64": "Integers"},
    "Strings": {"values": "BYTES"},
    "Floats": {"values": "FIXED32"},
    "Integers": {"values": "INT64"},
}
_END_KEY = os.urandom(16)
_END_VALUES = {
    dt.string: np.array(_END_KEY, object),
    dt.float32: np.array(0x7FA5C3E1, np.uint32),
    dt.int64: np.array(0x7A5C3E1B9D2F4861, np.int64),
}


Serialised: TypeAlias = list[Any] | wire.Messages
"""A message for each row. In a list, one that is absent is None."""


class Column(NamedTuple):
    """The values of one feature in every row."""

    values: Array
    lengths: np.ndarray


@cache
def _view(name: str) -> Any:
    field = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="views.proto", syntax="proto3")
    for view, fields in _VIEWS.items():
        message = file.message_type.add(name=view)
        for number, (label, kind) in enumerate(fields.items(), 1):
            added = message.field.add(name=label, number=number)
            if kind in _VIEWS:
                added.type, added.type_name = field.TYPE_MESSAGE, f".{kind}"
            else:
                added.type, added.label = getattr(field, f"TYPE_{kind}"), field.LABEL_REPEATED
    described = descriptor_pool.DescriptorPool().AddSerializedFile(file.SerializeToString())
    return message_factory.GetMessageClass(described.message_types_by_name[name])


def _malformed() -> InvalidArgumentError:
    return InvalidArgumentError.because(
        "could not parse a record as an Example",
        "pass the result of SerializeToString() on an Example or SequenceExample",
    )


def _parse(view: str, data: bytes) -> Any:
    try:
        return _view(view).FromString(data)
    except DecodeError:
        raise _malformed() from None


def _require_known(*messages: Any) -> None:
    """A field that Example lacks is a sign of damage, and would hide what it holds."""
    if any(map(len, map(UnknownFieldSet, messages))):
        raise _malformed()


@cache
def _end_of_record(section: str) -> bytes:
    entries = {"keys": [_END_KEY], "values": [_END_KEY]}
    return _view("Record")(**{section: {"entries": entries}}).SerializeToString()


@cache
def _end_of_feature(dtype: DType) -> bytes:
    values = {"values": [_END_VALUES[dtype].item()]}
    return _view("Feature")(**{dtype.name: values}).SerializeToString()


def select(
    batch: Array, keys: Sequence[bytes], section: str, skipping_empty: Sequence[bytes]
) -> Mapping[bytes, Serialised]:
    """For each key, its serialised value in each record, or None. The last of a key counts.

    For the keys in `skipping_empty`, a Feature of no kind is as good as absent.
    """
    if isinstance(batch, PackedStrings) and batch.size >= wire.FEWEST_RECORDS:
        return wire.select(batch, keys, section, skipping_empty)
    records = items(unpacked(batch))
    record = _parse("Record", _end_of_record(section).join(records))
    entries = getattr(record, section).entries
    _require_known(getattr(record, section), entries)
    names, values = entries.keys[:], entries.values[:]
    if len(names) != len(values):
        raise _malformed()
    if skipping_empty and not all(values):
        kept = [bool(value) or name not in skipping_empty for name, value in zip(names, values)]
        names, values = list(compress(names, kept)), list(compress(values, kept))
    if len(records) == 1:
        found = dict(zip(names, values))
        return {key: [found.get(key)] for key in keys}
    numbers = {key: number for number, key in enumerate([_END_KEY, *keys], 1)}
    columns = np.fromiter(map(numbers.get, names, repeat(0)), np.intp, len(names))
    rows = np.cumsum(columns == numbers[_END_KEY])
    if records and rows[-1] != len(records) - 1:
        raise _malformed()
    table = np.empty((len(keys) + 2, len(records)), object)
    table[columns, rows] = strings(values)
    return {key: table[numbers[key]].tolist() for key in keys}


def _values(data: bytes, key: bytes, dtype: DType) -> np.ndarray:
    """The values of one or more concatenated Features. Floats come as their bits."""
    feature = _parse("Feature", data)
    for field, _ in feature.ListFields():
        if field.name != dtype.name:
            raise InvalidArgumentError.because(
                f"feature {key!r} holds {field.name} values, but {dtype.name} was asked for",
                "give the feature the dtype that it was written with",
            )
    listed = getattr(feature, dtype.name)
    _require_known(feature, listed)
    values = listed.values
    return strings(values[:]) if dtype is dt.string else np.array(values, _END_VALUES[dtype].dtype)


def presence(found: Serialised) -> np.ndarray | None:
    """Which rows have the message, or None if they all do."""
    if isinstance(found, wire.Messages):
        return found.is_present
    return np.array([x is not None for x in found]) if None in found else None


def column(features: Serialised, key: bytes, dtype: DType) -> Column:
    """Decodes serialised Features. A missing one has no values."""
    if isinstance(features, wire.Messages):
        return Column(*wire.column(features, dtype))
    present = features if all(features) else [x or b"" for x in features]
    if len(present) == 1:
        values = _values(present[0], key, dtype)
        return Column(values.view(dtype.numpy), np.array([len(values)], np.int64))
    marked = _values(_end_of_feature(dtype).join([*present, b""]), key, dtype)
    is_end = marked == _END_VALUES[dtype]
    ends = is_end.nonzero()[0]
    if len(ends) == len(present):
        lengths = ends.copy()
        lengths[1:] -= ends[:-1] + 1
        return Column(marked[~is_end].view(dtype.numpy), lengths)
    # The data holds the marker itself, or is cut short.
    rows = [_values(feature, key, dtype) for feature in present]
    return Column(np.concatenate(rows).view(dtype.numpy), lengths_of(rows))


def steps(feature_lists: Serialised) -> tuple[Serialised, np.ndarray]:
    """The serialised Features of all the FeatureLists, and how many each list has."""
    if isinstance(feature_lists, wire.Messages):
        return wire.steps(feature_lists)
    rows = [_parse("Strings", listed or b"").values[:] for listed in feature_lists]
    return [step for row in rows for step in row], lengths_of(rows)
