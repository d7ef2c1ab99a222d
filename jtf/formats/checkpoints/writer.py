"""Writes tensor bundles. Each file appears whole or not at all, and the index comes last."""

import contextlib
import glob
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from jtf import proto
from jtf.core import dtypes as dt
from jtf.core.dtypes import DType
from jtf.core.errors import InvalidArgumentError, OpError
from jtf.core.resources import FileAccess
from jtf.formats.checkpoints.layout import HEADER_KEY, index_path, shard_path, string_crcs
from jtf.formats.checkpoints.reader import Bundle
from jtf.formats.checkpoints.slices import Part
from jtf.formats.checkpoints.table import write_table
from jtf.formats.files import duplicate, file_errors, replacing
from jtf.formats.tensors import encode_shape, list_values, require_storable
from jtf.formats.wire import masked_crc, varint

_BUNDLE_VERSION = 1


class Saved(NamedTuple):
    """A tensor to save; with a `part`, one part of a larger tensor."""

    name: str
    value: Any
    dtype: DType | None = None
    part: Part | None = None


def write_checkpoint(prefix: str | Path, tensors: Iterable[Saved]) -> None:
    entries: dict[bytes, Any] = {}
    count = _free_count(prefix, 1)
    with replacing(Path(shard_path(prefix, 0, count))) as file:
        for saved in tensors:
            _write_tensor(file, saved, entries)
    _commit(prefix, entries, 1, count)


def _free_count(prefix: str | Path, count: int) -> int:
    """The number of shards is part of their names. This one gives names that are not in use."""
    try:
        return count + (Bundle(str(prefix), FileAccess()).header.num_shards == count)
    except OpError:
        return count


def _commit(prefix: str | Path, entries: dict[bytes, Any], count: int, written_as: int) -> None:
    """At every moment the index names whole shards: the old ones, or else the new."""
    index = Path(index_path(prefix))
    shards = [Path(shard_path(prefix, number, count)) for number in range(count)]
    if written_as != count:
        _write_index(index, entries, written_as)
        for number, shard in enumerate(shards):
            with file_errors(shard):
                shard.unlink(missing_ok=True)
                duplicate(shard_path(prefix, number, written_as), shard)
    _write_index(index, entries, count)
    _delete_shards(prefix, keep=shards)


def _write_index(path: Path, entries: dict[bytes, Any], shard_count: int) -> None:
    with replacing(path) as file:
        file.write(_index(entries, shard_count))


def _delete_shards(prefix: str | Path, keep: Sequence[Path] = ()) -> None:
    pattern = Path(f"{prefix}.data")
    with file_errors(pattern):
        for path in pattern.parent.glob(f"{glob.escape(pattern.name)}-?????-of-?????"):
            if path not in keep:
                path.unlink()


def delete_checkpoint(prefix: str | Path) -> None:
    with file_errors(Path(prefix)):
        Path(index_path(prefix)).unlink(missing_ok=True)
    _delete_shards(prefix)


def _require_fit(name: str, value: np.ndarray, dtype: DType, part: Part | None) -> None:
    require_storable(dtype)
    if part and part.shape != value.shape:
        raise InvalidArgumentError.because(
            f"'{name}' has shape {list(value.shape)}, but its slice has {list(part.shape)}"
        )


def _write_tensor(shard: BinaryIO, saved: Saved, entries: dict[bytes, Any]) -> None:
    value, part = np.asarray(saved.value), saved.part
    dtype = saved.dtype or dt.as_dtype(value.dtype)
    _require_fit(saved.name, value, dtype, part)
    key, number = saved.name.encode(errors="surrogateescape"), dtype.as_datatype_enum
    if part and part.shape != part.full_shape:
        full_shape = encode_shape(part.full_shape)
        whole = proto.BundleEntryProto(dtype=number, shape=full_shape, slices=[part.encode()])
        _add_entry(entries, key, whole)
        key = part.key(key)
    entry = proto.BundleEntryProto(dtype=number, shape=encode_shape(value.shape))
    entry.offset = shard.tell()
    entry.crc32c = _write_strings(shard, value) if dtype is dt.string else _write_raw(shard, value)
    entry.size = shard.tell() - entry.offset
    _add_entry(entries, key, entry)


def _write_raw(shard: BinaryIO, value: np.ndarray) -> int:
    data = np.ascontiguousarray(value).reshape(-1).view(np.uint8)
    shard.write(data.data)
    return masked_crc(data)


def _write_strings(shard: BinaryIO, value: np.ndarray) -> int:
    lengths, joined = [len(item) for item in value.flat], b"".join(value.flat)
    of_lengths, crc = string_crcs(lengths, joined)
    shard.writelines([*map(varint, lengths), of_lengths, joined])
    return crc


def _add_entry(entries: dict[bytes, Any], key: bytes, entry: Any) -> None:
    earlier = entries.setdefault(key, entry)
    if earlier is entry and key != HEADER_KEY:
        return
    is_same_tensor = (earlier.dtype, earlier.shape) == (entry.dtype, entry.shape)
    if not (is_same_tensor and earlier.slices and entry.slices):
        raise InvalidArgumentError.because(
            f"the name {key!r} is empty or is used twice", "give each tensor a name of its own"
        )
    earlier.slices.extend(entry.slices)


def _index(entries: dict[bytes, Any], shard_count: int) -> bytes:
    header = proto.BundleHeaderProto(num_shards=shard_count, version={"producer": _BUNDLE_VERSION})
    messages = {HEADER_KEY: header, **entries}
    return write_table({key: message.SerializeToString() for key, message in messages.items()})


def write_slice_file(path: Path, tensors: Iterable[Saved]) -> None:
    """Writes one file in the format that TensorFlow used before 1.0."""
    header = proto.SavedTensorSlices(meta={"versions": {"producer": _BUNDLE_VERSION}})
    table, described = {}, {}
    for name, value, dtype, part in tensors:
        dtype, part = dtype or dt.as_dtype(value.dtype), part or Part.whole(value.shape)
        _require_fit(name, value, dtype, part)
        if name not in described:
            fields = {"shape": encode_shape(part.full_shape), "type": dtype.as_datatype_enum}
            described[name] = header.meta.tensor.add(name=name, **fields)
        described[name].slice.append(part.encode())
        saved = proto.SavedTensorSlices(data={"name": name, "slice": part.encode()})
        list_values(saved.data.data, value, dtype)
        table[part.key(name.encode())] = saved.SerializeToString()
    with replacing(path) as file:
        file.write(write_table({HEADER_KEY: header.SerializeToString(), **table}))


def merge_checkpoints(sources: Sequence[str], prefix: str, delete_folders: bool = False) -> None:
    """Moves the shards of several bundles under one prefix, and gives them one index."""
    entries: dict[bytes, Any] = {}
    shards: list[Path] = []
    for source in sources:
        bundle = Bundle(source, FileAccess())
        for key, entry in bundle.entries.items():
            entry.shard_id += len(shards)
            _add_entry(entries, key, entry)
        shards += map(bundle.shard, range(bundle.header.num_shards))
    count = _free_count(prefix, len(shards))
    with file_errors(Path(prefix)):
        Path(index_path(prefix)).parent.mkdir(parents=True, exist_ok=True)
        for number, shard in enumerate(shards):
            shard.replace(shard_path(prefix, number, count))
    _commit(prefix, entries, len(shards), count)
    for merged in map(Path, set(sources) - {prefix}):
        with file_errors(merged):
            Path(index_path(merged)).unlink()
        if delete_folders:
            # A folder that still holds other files stays.
            with contextlib.suppress(OSError):
                merged.parent.rmdir()
