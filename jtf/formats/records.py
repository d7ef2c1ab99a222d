"""TFRecord files. A record is a uint64 length, its checksum, the data, and the data's checksum."""

import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import google_crc32c
import numpy as np

from jtf.core.errors import DataLossError
from jtf.formats.compression import apparent_compression, chunks, wrong_compression
from jtf.formats.files import refuse_lfs_pointer

MAX_RECORD_BYTES = 2 << 30
"""No protobuf message is larger."""

_HEADER, _FOOTER = 12, 4
_LENGTH, _CHECKSUM = struct.Struct("<Q"), struct.Struct("<I")


def _masked(crc: Any) -> Any:
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF


def _checksum(data: bytes) -> bytes:
    return _CHECKSUM.pack(_masked(google_crc32c.value(data)))


def _header(length: int) -> bytes:
    packed = _LENGTH.pack(length)
    return packed + _checksum(packed)


def framed(record: bytes) -> bytes:
    return b"".join([_header(len(record)), record, _checksum(record)])


def _split(data: bytes) -> tuple[list[bytes], int, int | None]:
    """The sound records that `data` starts with, and where they end.

    The last result is how many bytes the next record needs, or None if it is damaged.
    """
    lengths: dict[bytes, int] = {}  # Records of one length share a header, which is checked once.
    records, ends = [], []
    at, size = 0, len(data)
    needed: int | None
    while True:
        start = at + _HEADER
        header = data[at:start]
        if (length := lengths.get(header)) is None:
            if start > size:
                needed = _HEADER
                break
            (length,) = _LENGTH.unpack_from(header)
            if header != _header(length):
                needed = None
                break
            lengths[header] = length
        end = start + length
        if end + _FOOTER > size:
            needed = _HEADER + length + _FOOTER
            break
        records.append(data[start:end])
        ends.append(end)
        at = end + _FOOTER
    if records:
        found = np.fromiter(map(google_crc32c.value, records), np.uint32, len(records))
        words = np.ndarray(size - 3, "<u4", data, strides=(1,))
        if not (is_sound := _masked(found) == words[ends]).all():
            first = int(is_sound.argmin())
            return records[:first], ends[first] - len(records[first]) - _HEADER, None
    return records, at, needed


def read_records(path: Path, compression: str = "") -> Iterator[list[bytes]]:
    """The records, some at a time. Damage raises DataLossError after the records before it."""
    parts: list[bytes] = []
    held, offset = 0, 0
    needed: int | None = _HEADER
    for chunk in chunks(path, compression):
        parts.append(chunk)
        held += len(chunk)
        if needed and held < needed:
            continue
        data = b"".join(parts)
        records, used, needed = _split(data)
        parts, held, offset = [data[used:]], held - used, offset + used
        if records:
            yield records
        if needed is None:
            raise _damage(path, compression, "corrupted", offset, parts[0])
        if needed > _HEADER + MAX_RECORD_BYTES + _FOOTER:
            raise DataLossError.because(
                f"{path}: the record at offset {offset} is over the limit of "
                f"{MAX_RECORD_BYTES >> 30} GiB",
                "if the file is not damaged, write smaller records",
            )
    if held:
        raise _damage(path, compression, "truncated", offset, b"".join(parts))


def _damage(path: Path, compression: str, kind: str, offset: int, rest: bytes) -> DataLossError:
    is_framed = len(rest) >= _HEADER and rest.startswith(_header(*_LENGTH.unpack_from(rest)))
    remedy = "copy or write the file again; ignore_errors() goes on with the next file"
    if not (offset or is_framed):
        refuse_lfs_pointer(path, rest)
        if not compression and (found := apparent_compression(rest)):
            return wrong_compression(path, compression, found)
        remedy = "check that it is a TFRecord file"
    place = f"offset {offset}" + (" of its contents" if compression else "")
    return DataLossError.because(f"{path}: {kind} record at {place}", remedy)
