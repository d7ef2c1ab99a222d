"""Ops on whole files. Each reaches them only as its model's FileAccess allows."""

import glob
import os

from jtf.core.errors import UnimplementedError
from jtf.core.graph import Attrs
from jtf.core.resources import FileAccess, ResourceStore
from jtf.formats.files import file_errors, opened, refuse_lfs_pointer
from jtf.ops.declare import HOST, Array, Effect, no_gradient, op, require
from jtf.ops.facts import VECTOR, scalar_shape
from jtf.ops.strings.common import items, scalar, strings


def file_access(store: ResourceStore, node_name: str, attrs: Attrs) -> FileAccess:
    return store.files


def local_path(name: str | bytes | os.PathLike[str]) -> str:
    path = os.fsdecode(name).removeprefix("file://")
    scheme, has_scheme, _ = path.partition("://")
    if has_scheme and scheme.isalnum():
        raise UnimplementedError.because(
            f"jtf lacks the file system '{scheme}', which {path!r} needs", "use a local copy"
        )
    return path


def read_bytes(access: FileAccess, name: bytes) -> bytes:
    path = access.readable(local_path(name))
    with opened(path) as file:
        content = file.read()
    if access.folder is not None:
        # It would pass for a model's vocabulary of three words.
        refuse_lfs_pointer(path, content)
    return content


def matches(access: FileAccess, pattern: str | bytes | os.PathLike[str]) -> list[str]:
    """The paths that fit a pattern, which like each of them must be one that may be read."""
    wanted = local_path(pattern)
    allowed = access.readable(wanted)
    if access.folder is not None:
        # The name of the folder is not part of the pattern.
        root = access.folder if allowed.is_relative_to(access.folder) else access.folder.resolve()
        wanted = glob.escape(str(root)) + str(allowed).removeprefix(str(root))
    elif wanted and not os.path.dirname(wanted):
        wanted = os.path.join(os.curdir, wanted)
    found = glob.glob(wanted.replace("[^", "[!"), include_hidden=True)
    for path in found:
        access.readable(path)
    return sorted(found, key=os.fsencode)


@op("ReadFile(filename: string) -> contents: string", runs=HOST, effects=Effect.IO,
    owns=file_access, infer_shapes=scalar_shape)  # fmt: skip
def read_file(filename: Array, *, own: FileAccess) -> Array:
    return strings([read_bytes(own, scalar(filename, "filename"))], ())


@op("WriteFile(filename: string, contents: string)", runs=HOST, effects=Effect.IO, owns=file_access)
def write_file(filename: Array, contents: Array, *, own: FileAccess) -> None:
    """Creates the folders that are missing."""
    path = own.writable(local_path(scalar(filename, "filename")))
    data = scalar(contents, "contents")
    with file_errors(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)


@op("MatchingFiles(pattern: string) -> filenames: string", runs=HOST, effects=Effect.IO,
    owns=file_access, infer_shapes=lambda pattern: VECTOR)  # fmt: skip
def matching_files(patterns: Array, *, own: FileAccess) -> Array:
    require(patterns.ndim <= 1, "pattern must be a scalar or a vector")
    found = [os.fsencode(path) for pattern in items(patterns) for path in matches(own, pattern)]
    return strings(sorted(found))


no_gradient("ReadFile")
