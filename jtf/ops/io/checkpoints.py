"""Saving and restoring tensors. A loaded model's nodes reach only the files that it may."""

import os
from collections.abc import Sequence

import numpy as np

from jtf.core.resources import FileAccess
from jtf.formats.checkpoints import layout
from jtf.formats.checkpoints.reader import open_checkpoint
from jtf.formats.checkpoints.slices import Part
from jtf.formats.checkpoints.writer import (
    Saved,
    merge_checkpoints,
    write_checkpoint,
    write_slice_file,
)
from jtf.ops.declare import ANY, HOST, DType, Effect, no_gradient, op, require
from jtf.ops.io.files import file_access


def _texts(strings: np.ndarray) -> list[str]:
    return [os.fsdecode(item) for item in strings.flat]


def _text(string: np.ndarray, name: str) -> str:
    require(string.size == 1, f"{name} must be one string, but has shape {list(string.shape)}")
    return _texts(string)[0]


def _names_and_parts(
    names: np.ndarray, slices: np.ndarray, count: int
) -> list[tuple[str, Part | None]]:
    require(
        names.ndim == slices.ndim == 1 and names.size == slices.size == count,
        f"{count} tensors need as many names and slices, but these have shapes "
        f"{list(names.shape)} and {list(slices.shape)}",
    )
    return list(zip(_texts(names), (Part.parse(text) if text else None for text in _texts(slices))))


def _saved(
    names: np.ndarray, slices: np.ndarray, tensors: Sequence[np.ndarray], dtypes: Sequence[DType]
) -> list[Saved]:
    wanted = zip(_names_and_parts(names, slices, len(tensors)), tensors, dtypes)
    return [Saved(name, np.asarray(value), dtype, part) for (name, part), value, dtype in wanted]


@op(
    "RestoreV2(prefix: string, tensor_names: string, shape_and_slices: string) -> tensors: dtypes",
    runs=HOST,
    effects=Effect.IO,
    owns=file_access,
    dtypes=ANY.listed(),
)
def restore(
    prefix: np.ndarray,
    names: np.ndarray,
    slices: np.ndarray,
    *,
    dtypes: Sequence[DType],
    own: FileAccess,
) -> list[np.ndarray]:
    wanted = _names_and_parts(names, slices, len(dtypes))
    checkpoint = open_checkpoint(_text(prefix, "prefix"), own)
    return [checkpoint.read_as(name, dtype, part) for (name, part), dtype in zip(wanted, dtypes)]


@op(
    "Restore(file_pattern: string, tensor_name: string) -> tensor: dt",
    runs=HOST,
    effects=Effect.IO,
    owns=file_access,
    dt=ANY,
)
@op(
    "RestoreSlice(file_pattern: string, tensor_name: string, shape_and_slice: string)"
    " -> tensor: dt",
    runs=HOST,
    effects=Effect.IO,
    owns=file_access,
    dt=ANY,
)
def restore_one(
    pattern: np.ndarray,
    name: np.ndarray,
    shape_and_slice: np.ndarray | None = None,
    *,
    dt: DType,
    preferred_shard: int = -1,
    own: FileAccess,
) -> np.ndarray:
    """Restores one tensor. `preferred_shard` is only a hint about where to look first."""
    text = "" if shape_and_slice is None else _text(shape_and_slice, "shape_and_slice")
    checkpoint = open_checkpoint(_text(pattern, "file_pattern"), own)
    return checkpoint.read_as(_text(name, "tensor_name"), dt, Part.parse(text) if text else None)


@op(
    "SaveV2(prefix: string, tensor_names: string, shape_and_slices: string, tensors: dtypes)",
    runs=HOST,
    effects=Effect.IO,
    owns=file_access,
    dtypes=ANY.listed(),
)
def save(
    prefix: np.ndarray,
    names: np.ndarray,
    slices: np.ndarray,
    tensors: list[np.ndarray],
    *,
    dtypes: Sequence[DType],
    own: FileAccess,
) -> None:
    path = _text(prefix, "prefix")
    own.writable(path)
    write_checkpoint(path, _saved(names, slices, tensors, dtypes))


@op(
    "SaveSlices(filename: string, tensor_names: string, shapes_and_slices: string, data: T)",
    runs=HOST,
    effects=Effect.IO,
    owns=file_access,
    T=ANY.listed(),
)
def save_slices(
    filename: np.ndarray,
    names: np.ndarray,
    slices: np.ndarray,
    data: list[np.ndarray],
    *,
    T: Sequence[DType],
    own: FileAccess,
) -> None:
    write_slice_file(own.writable(_text(filename, "filename")), _saved(names, slices, data, T))


@op(
    "Save(filename: string, tensor_names: string, data: T)",
    runs=HOST,
    effects=Effect.IO,
    owns=file_access,
    T=ANY.listed(),
)
def save_whole(
    filename: np.ndarray,
    names: np.ndarray,
    data: list[np.ndarray],
    *,
    T: Sequence[DType],
    own: FileAccess,
) -> None:
    save_slices(filename, names, np.full(names.shape, b"", object), data, T=T, own=own)


@op(
    "MergeV2Checkpoints(checkpoint_prefixes: string, destination_prefix: string)",
    runs=HOST,
    effects=Effect.IO,
    owns=file_access,
)
def merge(
    sources: np.ndarray,
    destination: np.ndarray,
    *,
    delete_old_dirs: bool = True,
    allow_missing_files: bool = False,
    own: FileAccess,
) -> None:
    path, prefixes = _text(destination, "destination_prefix"), _texts(sources)
    for prefix in (path, *prefixes):
        own.writable(prefix)
    if allow_missing_files:
        prefixes = [prefix for prefix in prefixes if os.path.exists(layout.index_path(prefix))]
    require(prefixes, "at least one checkpoint is needed to merge")
    merge_checkpoints(prefixes, path, delete_old_dirs)


@op(
    "ShardedFilename(basename: string, shard: int32, num_shards: int32) -> filename: string",
    runs=HOST,
)
def sharded_filename(basename: np.ndarray, shard: np.ndarray, count: np.ndarray) -> np.ndarray:
    require(basename.ndim == shard.ndim == count.ndim == 0, "every input must be a scalar")
    name = layout.sharded_name(_text(basename, "basename"), int(shard), int(count))
    return np.array(os.fsencode(name), object)


@op("ShardedFilespec(basename: string, num_shards: int32) -> filename: string", runs=HOST)
def sharded_filespec(basename: np.ndarray, count: np.ndarray) -> np.ndarray:
    require(basename.ndim == count.ndim == 0, "every input must be a scalar")
    return np.array(basename.item() + b"-?????-of-%05d" % int(count), object)


no_gradient("Restore", "RestoreSlice", "RestoreV2", "ShardedFilename", "ShardedFilespec")
