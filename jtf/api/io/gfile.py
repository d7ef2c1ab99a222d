"""Local files, with TensorFlow's names and errors."""

import os
import pathlib
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from stat import S_ISDIR
from typing import IO, Any, NamedTuple, Self

from jtf.core.errors import (
    AlreadyExistsError,
    InvalidArgumentError,
    NotFoundError,
    OpError,
    PermissionDeniedError,
)
from jtf.core.resources import FileAccess
from jtf.formats.files import file_errors
from jtf.ops.io.files import local_path, matches

__all__ = [
    "GFile", "copy", "exists", "get_registered_schemes", "glob", "isdir", "join", "listdir",
    "makedirs", "mkdir", "remove", "rename", "rmtree", "stat", "walk",
]  # fmt: skip

Path = str | bytes | os.PathLike[str]


@contextmanager
def _local(path: Path) -> Iterator[str]:
    name = local_path(path)
    with file_errors(pathlib.Path(name)):
        yield name


class FileStatistics(NamedTuple):
    length: int
    mtime_nsec: int
    is_directory: bool


class GFile:
    """A file that is opened on first use. Text is UTF-8, and positions count bytes."""

    def __init__(self, name: Path, mode: str = "r") -> None:
        if mode.replace("b", "") not in ("r", "w", "a", "r+", "w+", "a+"):
            raise InvalidArgumentError.because(f"mode {mode!r} is not one of r, w, a, r+, w+, a+")
        self.name, self.mode = name, mode
        self._file: IO[bytes] | None = None

    def _opened(self, allowed: str = "rwa", action: str = "") -> IO[bytes]:
        if "+" not in self.mode and not set(allowed) & set(self.mode):
            raise PermissionDeniedError.because(f"{self.name!r} is not open for {action}")
        if self._file is None:
            with _local(self.name) as name:
                self._file = open(name, self.mode.replace("b", "") + "b")  # noqa: SIM115
        return self._file

    def _as_read(self, data: bytes) -> Any:
        return data if "b" in self.mode else data.decode()

    def read(self, n: int = -1) -> Any:
        return self._as_read(self._opened("r", "reading").read(n))

    def readline(self) -> Any:
        """The next line with its newline, and without carriage returns."""
        return self._as_read(self._opened("r", "reading").readline().replace(b"\r", b""))

    def readlines(self) -> list[Any]:
        return list(self)

    def write(self, file_content: str | bytes) -> None:
        data = file_content.encode() if isinstance(file_content, str) else file_content
        with _local(self.name):
            self._opened("wa", "writing").write(data)

    def seek(self, offset: int, whence: int = 0) -> None:
        with _local(self.name):
            self._opened("r", "reading").seek(offset, whence)

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._opened().tell()

    def size(self) -> int:
        return stat(self.name).length

    def flush(self) -> None:
        if self._file is not None:
            with _local(self.name):
                self._file.flush()

    def close(self) -> None:
        file, self._file = self._file, None
        if file is not None:
            with _local(self.name):
                file.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        if line := self.readline():
            return line
        raise StopIteration


def exists(path: Path) -> bool:
    return os.path.exists(local_path(path))


def isdir(path: Path) -> bool:
    return os.path.isdir(local_path(path))


def join(path: Path, *paths: Path) -> str:
    return os.path.join(*map(os.fsdecode, (path, *paths)))


def get_registered_schemes() -> list[str]:
    return ["", "file"]


def glob(pattern: Path | Sequence[Path]) -> list[str]:
    patterns = [pattern] if isinstance(pattern, str | bytes | os.PathLike) else pattern
    return [path for each in patterns for path in matches(FileAccess(), each)]


def listdir(path: Path) -> list[str]:
    if not isdir(path):
        raise NotFoundError.because(f"there is no directory {path!r}", "check the path")
    with _local(path) as folder:
        return os.listdir(folder)


def stat(path: Path) -> FileStatistics:
    with _local(path) as name:
        found = os.stat(name)
    return FileStatistics(found.st_size, found.st_mtime_ns, S_ISDIR(found.st_mode))


def mkdir(path: Path) -> None:
    if not exists(path):
        with _local(path) as folder:
            os.mkdir(folder)


def makedirs(path: Path) -> None:
    with _local(path) as folder:
        os.makedirs(folder or os.curdir, exist_ok=True)


def remove(path: Path) -> None:
    with _local(path) as name:
        os.remove(name)


def rmtree(path: Path) -> None:
    with _local(path) as name:
        (shutil.rmtree if isdir(name) else os.remove)(name)


def _target(path: Path, overwrite: bool) -> str:
    if not overwrite and exists(path):
        raise AlreadyExistsError.because(f"{path!r} exists", "pass overwrite=True")
    return local_path(path)


def copy(src: Path, dst: Path, overwrite: bool = False) -> None:
    with _local(src) as source:
        shutil.copy(source, _target(dst, overwrite))


def rename(src: Path, dst: Path, overwrite: bool = False) -> None:
    with _local(src) as source:
        os.replace(source, _target(dst, overwrite))


def walk(
    top: Path, topdown: bool = True, onerror: Callable[[OpError], None] | None = None
) -> Iterator[tuple[str, list[str], list[str]]]:
    def report(problem: OSError) -> None:
        if onerror:
            onerror(NotFoundError.because(str(problem), "check the path"))

    return os.walk(local_path(top), topdown, report, followlinks=True)
