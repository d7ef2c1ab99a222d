"""Reading and replacing files, with the operating system's errors turned into jtf's."""

import errno
import io
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from jtf.core import errors

_ERRORS: dict[int | None, tuple[type[errors.OpError], str]] = {
    errno.ENOENT: (errors.NotFoundError, "check the path, and that all the files were copied"),
    errno.EACCES: (errors.PermissionDeniedError, "check the file's permissions"),
    errno.EPERM: (errors.PermissionDeniedError, "check who owns the file and its folder"),
    errno.EROFS: (errors.PermissionDeniedError, "choose a place that can be written to"),
    errno.EEXIST: (errors.AlreadyExistsError, "remove what is there, or choose another path"),
    errno.ENAMETOOLONG: (errors.InvalidArgumentError, "use a shorter path"),
    errno.EISDIR: (errors.FailedPreconditionError, "name a file"),
    errno.ENOTDIR: (errors.FailedPreconditionError, "check the path"),
    errno.ENOSPC: (errors.ResourceExhaustedError, "free some space on the disk"),
}
_LFS_POINTER = b"version https://git-lfs"


@contextmanager
def file_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        kind, remedy = _ERRORS.get(error.errno, (errors.UnknownError, "check the path"))
        raise kind.because(f"{path}: {error.strerror or error}", remedy) from None


@contextmanager
def opened(path: Path) -> Iterator[io.BufferedReader]:
    with file_errors(path), path.open("rb") as file:
        yield file


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file to write, which takes the place of `path` only once it is complete."""
    draft = path.with_name(f"{path.name}.{uuid.uuid4().hex}.tmp")
    with file_errors(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


def duplicate(source: str | Path, target: str | Path) -> None:
    """Gives a file that will not change a second name, or where that is impossible a copy."""
    try:
        os.link(source, target)
    except OSError:
        shutil.copyfile(source, target)


def copy_file(source: Path, target: Path) -> None:
    with replacing(target) as copy, opened(source) as original:
        shutil.copyfileobj(original, copy)


def refuse_lfs_pointer(path: Path, head: bytes) -> None:
    if head.startswith(_LFS_POINTER):
        raise errors.DataLossError.because(
            f"{path} is a Git LFS pointer, not the file that it stands for",
            "run `git lfs pull` in its repository, or download the raw file",
        )


def read_model_file(path: Path) -> bytes:
    with opened(path) as file:
        data = file.read()
    refuse_lfs_pointer(path, data)
    return data
