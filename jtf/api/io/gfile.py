"""Local files, with TensorFlow's names and errors."""

import errno
import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from stat import S_ISDIR
from typing import IO, Any, NamedTuple, Self

from jtf.core.errors import InvalidArgumentError, OpError, PermissionDeniedError
from jtf.core.resources import FileAccess
from jtf.ops.io.files import file_errors, local_path, matches

__all__ = [
    "GFile", "copy", "exists", "get_registered_schemes", "glob", "isdir", "join", "listdir",
    "makedirs", "mkdir", "remove", "rename", "rmtree", "stat", "walk",
]  # fmt: skip

Path = str | bytes | os.PathLike[str]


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
            with file_errors():
                mode = self.mode.replace("b", "") + "b"
                self._file = open(local_path(self.name), mode)  # noqa: SIM115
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
        with file_errors():
            self._opened("wa", "writing").write(data)

    def seek(self, offset: int, whence: int = 0) -> None:
        with file_errors():
            self._opened("r", "reading").seek(offset, whence)

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._opened().tell()

    def size(self) -> int:
        return stat(self.name).length

    def flush(self) -> None:
        if self._file is not None:
            with file_errors():
                self._file.flush()

    def close(self) -> None:
        file, self._file = self._file, None
        if file is not None:
            with file_errors():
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


@file_errors()
def listdir(path: Path) -> list[str]:
    if not isdir(path):
        raise FileNotFoundError(errno.ENOENT, "No such directory", path)
    return os.listdir(local_path(path))


@file_errors()
def stat(path: Path) -> FileStatistics:
    found = os.stat(local_path(path))
    return FileStatistics(found.st_size, found.st_mtime_ns, S_ISDIR(found.st_mode))


@file_errors()
def mkdir(path: Path) -> None:
    if not isdir(path):
        os.mkdir(local_path(path))


@file_errors()
def makedirs(path: Path) -> None:
    os.makedirs(local_path(path) or os.curdir, exist_ok=True)


@file_errors()
def remove(path: Path) -> None:
    os.remove(local_path(path))


@file_errors()
def rmtree(path: Path) -> None:
    (shutil.rmtree if isdir(path) else os.remove)(local_path(path))


def _target(path: Path, overwrite: bool) -> str:
    if not overwrite and exists(path):
        raise FileExistsError(errno.EEXIST, "File exists", path)
    return local_path(path)


@file_errors()
def copy(src: Path, dst: Path, overwrite: bool = False) -> None:
    shutil.copy(local_path(src), _target(dst, overwrite))


@file_errors()
def rename(src: Path, dst: Path, overwrite: bool = False) -> None:
    os.replace(local_path(src), _target(dst, overwrite))


def walk(
    top: Path, topdown: bool = True, onerror: Callable[[OpError], None] | None = None
) -> Iterator[tuple[str, list[str], list[str]]]:
    def report(problem: OSError) -> None:
        try:
            with file_errors():
                raise problem
        except OpError as error:
            if onerror:
                onerror(error)

    return os.walk(local_path(top), topdown, report, followlinks=True)
