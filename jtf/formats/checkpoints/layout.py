"""What the reader and the writer of checkpoints agree on: file names and checksums."""

import os
import struct
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from jtf.formats.wire import masked_crc

HEADER_KEY = b""


def index_path(prefix: str | Path) -> str:
    return f"{prefix}.index"


def sharded_name(base: str, shard: int, count: int) -> str:
    return f"{base}-{shard:05d}-of-{count:05d}"


def shard_path(prefix: str | Path, shard: int, count: int) -> str:
    return sharded_name(f"{prefix}.data", shard, count)


def slice_file_paths(pattern: Path) -> list[Path]:
    """The files of a checkpoint in the old format, whose name may be a pattern for its shards."""
    if os.path.isfile(pattern):
        return [pattern]
    if not os.path.isdir(pattern.parent):
        return []
    shards = f"{pattern.name}-?????-of-?????"
    return sorted(
        path
        for path in pattern.parent.iterdir()
        if (fnmatchcase(path.name, pattern.name) or fnmatchcase(path.name, shards))
        and path.is_file()
    )


def string_crcs(lengths: Sequence[int], joined: bytes) -> tuple[bytes, int]:
    """The checksum that is stored after a string tensor's lengths, and that of the whole."""
    packed = b"".join(struct.pack("<I" if size < 1 << 32 else "<Q", size) for size in lengths)
    of_lengths = struct.pack("<I", masked_crc(packed))
    return of_lengths, masked_crc(packed, of_lengths, joined)
