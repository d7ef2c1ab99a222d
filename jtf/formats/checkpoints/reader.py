"""Reads tensors from a checkpoint, verifying their checksums."""

import itertools
import math
import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from jtf import proto
from jtf.core import dtypes as dt
from jtf.core.dtypes import DType
from jtf.core.errors import DataLossError, InvalidArgumentError, NotFoundError, UnimplementedError
from jtf.core.progress import count_bytes
from jtf.core.resources import FileAccess
from jtf.formats.checkpoints.layout import (
    HEADER_KEY,
    index_path,
    shard_path,
    slice_file_paths,
    string_crcs,
)
from jtf.formats.checkpoints.slices import Part
from jtf.formats.checkpoints.table import read_table
from jtf.formats.files import file_errors, opened, read_model_file, refuse_lfs_pointer
from jtf.formats.foreign import refuse_foreign
from jtf.formats.tensors import (
    allocated,
    decode_dtype,
    listed_values,
    require_storable,
    split_strings,
    stored_shape,
)
from jtf.formats.wire import damaged, masked_crc, parse_binary, read_varints


class StoredTensor(NamedTuple):
    dtype: DType
    shape: tuple[int, ...]
    parts: list[Part]


class Checkpoint(ABC):
    """The tensors of one checkpoint, by name."""

    def __init__(self, prefix: str, tensors: dict[str, StoredTensor]) -> None:
        self.prefix = prefix
        self.tensors = tensors

    @abstractmethod
    def _read_part(self, name: str, part: Part) -> np.ndarray:
        """One of the parts in which a tensor was saved."""

    @abstractmethod
    def _require_part(self, name: str, part: Part) -> Any:
        """What the file holds for a part, if that could be enough for the part's shape."""

    def describe(self, name: str) -> StoredTensor:
        if name not in self.tensors:
            raise NotFoundError.because(
                f"Key {name} not found in checkpoint {self.prefix}",
                "use a checkpoint that was saved from this graph",
            )
        return self.tensors[name]

    def read_as(self, name: str, dtype: DType, wanted: Part | None = None) -> np.ndarray:
        if (stored := self.describe(name).dtype) is not dtype:
            raise InvalidArgumentError.because(
                f"'{name}' is {stored.name} in the checkpoint, but {dtype.name} in the graph",
                "use a checkpoint that was saved from this graph",
            )
        return self.read(name, wanted)

    def read(self, name: str, wanted: Part | None = None) -> np.ndarray:
        """A tensor or a part of it, however it was partitioned when it was saved."""
        stored = self.describe(name)
        require_storable(stored.dtype)
        wanted = wanted or Part.whole(stored.shape)
        if wanted.full_shape != stored.shape:
            raise InvalidArgumentError.because(
                f"'{name}' has shape {list(stored.shape)} in the checkpoint, but "
                f"{list(wanted.full_shape)} in the graph",
                "use a checkpoint that was saved from this graph",
            )
        for part in stored.parts:
            if part.spans == wanted.spans:
                return self._read_part(name, part)
        parts = [part for part in dict.fromkeys(stored.parts) if part.meets(wanted)]
        # The index alone must not be enough to make this allocate.
        for part in parts:
            self._require_part(name, part)
        if not wanted.is_covered_by(parts):
            raise InvalidArgumentError.because(
                f"checkpoint {self.prefix} has only some parts of '{name}'",
                "use a checkpoint with all its shards",
            )
        result = allocated(wanted.shape, stored.dtype.numpy)
        for part in parts:
            result[wanted.overlap(part)] = self._read_part(name, part)[part.overlap(wanted)]
        return result


def _table_at(path: Path) -> dict[bytes, bytes]:
    data = read_model_file(path)
    try:
        return read_table(data)
    except DataLossError as error:
        refuse_foreign(path, data)
        raise damaged(f"cannot read {path}: {error.cause}") from None


class Bundle(Checkpoint):
    """Today's format: `prefix.index`, and shards named `prefix.data-00000-of-00002`."""

    def __init__(self, prefix: str, files: FileAccess) -> None:
        self.files = files
        path = files.readable(index_path(prefix))
        table = _table_at(path)
        if HEADER_KEY not in table:
            raise damaged(f"{path} has no header")
        self.header = parse_binary(proto.BundleHeaderProto, table.pop(HEADER_KEY), str(path))
        if self.header.endianness != proto.BundleHeaderProto.LITTLE:
            raise UnimplementedError.because(
                f"{path} was written on a big-endian machine", "save it again on this one"
            )
        self.entries = {
            key: parse_binary(proto.BundleEntryProto, value, f"an entry of {path}")
            for key, value in table.items()
        }
        _require_apart(self.entries.values(), path)
        tensors = {
            key.decode(errors="surrogateescape"): _describe(entry.dtype, entry.shape, entry.slices)
            for key, entry in self.entries.items()
            if not key.startswith(b"\0")
        }
        super().__init__(prefix, tensors)
        self._shards: dict[int, Path] = {}

    def shard(self, number: int) -> Path:
        if number not in self._shards:
            name = shard_path(self.prefix, number, self.header.num_shards)
            with opened(path := self.files.readable(name)) as file:
                refuse_lfs_pointer(path, file.peek())
            self._shards[number] = path
        return self._shards[number]

    def _require_part(self, name: str, part: Part) -> Any:
        key = name.encode(errors="surrogateescape")
        entry = self.entries.get(part.key(key)) if self.entries[key].slices else self.entries[key]
        if entry is None:
            raise damaged(f"the index of {self.prefix} lacks a part of '{name}'")
        dtype, count = self.tensors[name].dtype, math.prod(part.shape)
        if entry.size < count if dtype is dt.string else entry.size != count * dtype.size:
            raise damaged(f"'{name}' in {self.prefix} has {entry.size} bytes for {count} values")
        path = self.shard(entry.shard_id)
        with file_errors(path):
            is_whole = 0 <= entry.offset <= path.stat().st_size - entry.size
        if not is_whole:
            raise damaged(f"{path} is cut short: it does not reach '{name}'")
        return entry

    def _read_part(self, name: str, part: Part) -> np.ndarray:
        entry, dtype = self._require_part(name, part), self.tensors[name].dtype
        data = self._read_bytes(entry)
        if dtype is dt.string:
            values, crc = _strings(data.tobytes(), math.prod(part.shape))
        else:
            values, crc = data.view(dtype.numpy), masked_crc(data)
        if crc != entry.crc32c:
            raise damaged(f"'{name}' in {self.shard(entry.shard_id)} fails its checksum")
        return values.reshape(part.shape)

    def _read_bytes(self, entry: Any) -> np.ndarray:
        with opened(self.shard(entry.shard_id)) as file:
            data = allocated((entry.size,), np.dtype(np.uint8))
            file.seek(entry.offset)
            count_bytes(file.readinto(data.data))
        return data


def _require_apart(entries: Iterable[Any], path: Path) -> None:
    """So that all the tensors together are no larger than the shards."""
    spans = sorted((entry.shard_id, entry.offset, entry.size) for entry in entries if entry.size)
    for (shard, start, size), (next_shard, next_start, _) in itertools.pairwise(spans):
        if shard == next_shard and start + size > next_start:
            raise damaged(f"{path} gives the same bytes to several tensors")


def _describe(dtype_number: int, shape_message: Any, slices: Sequence[Any]) -> StoredTensor:
    dtype = decode_dtype(dtype_number)
    shape = stored_shape(shape_message, dtype)
    parts = [Part.decode(shape, each) for each in slices]
    return StoredTensor(dtype, shape, parts or [Part.whole(shape)])


def _strings(data: bytes, count: int) -> tuple[np.ndarray, int]:
    """The strings and their checksum. They are stored as lengths, a checksum, and bytes."""
    lengths, start = read_varints(data, 0, count)
    joined = data[start + 4 :]
    return split_strings(joined, lengths), string_crcs(lengths, joined)[1]


class SliceFiles(Checkpoint):
    """The format before TensorFlow 1.0: each file is one table, with the values inside it."""

    def __init__(self, pattern: str, paths: Sequence[Path]) -> None:
        self._table: dict[bytes, bytes] = {}
        tensors: dict[str, StoredTensor] = {}
        for path in paths:
            self._table |= _table_at(path)
            header = self._table.pop(HEADER_KEY, b"")
            for meta in parse_binary(proto.SavedTensorSlices, header, str(path)).meta.tensor:
                stored = _describe(meta.type, meta.shape, meta.slice)
                first = tensors.setdefault(meta.name, stored._replace(parts=[]))
                if (first.dtype, first.shape) != (stored.dtype, stored.shape):
                    raise damaged(f"the files of {pattern} disagree about '{meta.name}'")
                first.parts.extend(stored.parts)
        super().__init__(pattern, tensors)

    def _require_part(self, name: str, part: Part) -> Any:
        data = self._table.get(part.key(name.encode()), b"")
        if len(data) < math.prod(part.shape):
            raise damaged(f"'{name}' in {self.prefix} has too few values")
        return data

    def _read_part(self, name: str, part: Part) -> np.ndarray:
        dtype, data = self.tensors[name].dtype, self._require_part(name, part)
        saved = parse_binary(proto.SavedTensorSlices, data, f"'{name}' in {self.prefix}")
        values = listed_values(saved.data.data, dtype)
        if values.size != math.prod(part.shape):
            raise damaged(f"'{name}' in {self.prefix} has the wrong number of values")
        return values.reshape(part.shape)


def open_checkpoint(prefix: str | Path, files: FileAccess | None = None) -> Checkpoint:
    """The checkpoint with this prefix; in the old format, with this file name or pattern."""
    prefix, files = str(prefix), files or FileAccess()
    if os.path.isfile(files.readable(index_path(prefix))):
        return Bundle(prefix, files)
    if paths := slice_file_paths(files.readable(prefix)):
        return SliceFiles(prefix, [files.readable(path) for path in paths])
    raise NotFoundError.because(
        f"there is no checkpoint at {prefix}: {index_path(prefix)} does not exist",
        "name the prefix that the .index and .data files share, or their folder",
    )
