"""Unpacks a downloaded .zip or .tar.gz: only plain files, inside one folder, and not too much."""

import bz2
import gzip
import lzma
import shutil
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Generator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from jtf.core.errors import (
    DataLossError,
    PermissionDeniedError,
    ResourceExhaustedError,
    UnimplementedError,
)
from jtf.formats.files import file_errors
from jtf.formats.wire import MISREADINGS, damaged

MAX_MEMBERS = 20_000
MAX_RATIO = 100
ALWAYS_ALLOWED_BYTES = 256 << 20
"""An archive may unpack to this much, or to MAX_RATIO times its own size if that is more."""

_ZIP = b"PK\x03\x04"
_COMPRESSED: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7zXZ": lzma.open}
_MAX_TAR_HEADER_BYTES = 1 << 20
_UNREADABLE = (
    tarfile.TarError,
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
    EOFError,
    OSError,
    *MISREADINGS,
    RuntimeError,
)


class _Member(NamedTuple):
    name: str
    size: int
    is_folder: bool
    is_file: bool
    open: Callable[[], Any]


def is_archive(head: bytes) -> bool:
    return head.startswith((_ZIP, *_COMPRESSED)) or head[257:263] in (b"ustar\0", b"ustar ")


def unpack(archive: Path, head: bytes, folder: Path) -> None:
    members = _zip_members(archive) if head.startswith(_ZIP) else _tar_members(archive, head)
    limit, total = max(ALWAYS_ALLOWED_BYTES, MAX_RATIO * archive.stat().st_size), 0
    try:
        with closing(members):
            for count, member in enumerate(members, start=1):
                total += member.size
                if total > limit or count > MAX_MEMBERS:
                    raise _too_much(f"{limit >> 20} MiB or {MAX_MEMBERS} files")
                _extract(member, folder)
    except _UNREADABLE as error:
        # The decompressors report damage as an OSError without a number.
        if getattr(error, "errno", None):
            with file_errors(archive):
                raise
        reason = str(error).partition("\n")[0]
        raise DataLossError.because(
            f"cannot unpack {archive}: {reason}",
            "download it again; or if it is a single compressed file, decompress it",
        ) from None


def _too_much(limit: str) -> ResourceExhaustedError:
    return ResourceExhaustedError.because(
        f"the archive unpacks to more than the limit of {limit}",
        "if you trust it, unpack it yourself and load the folder",
    )


def _extract(member: _Member, folder: Path) -> None:
    target = (folder / member.name).resolve()
    if not target.is_relative_to(folder.resolve()) or not (member.is_folder or member.is_file):
        raise PermissionDeniedError.because(
            f"the archive's member {member.name!r} is a link or a device, or leads outside it",
            "if you trust the archive, unpack it yourself and load the folder",
        )
    if member.is_file:
        target.parent.mkdir(parents=True, exist_ok=True)
        with member.open() as source, target.open("wb") as sink:
            shutil.copyfileobj(source, sink)


def _zip_members(path: Path) -> Generator[_Member, None, None]:
    with zipfile.ZipFile(path) as archive:
        for info in archive.infolist():
            # For the other methods, `zipfile` puts no bound on what one read unpacks to.
            if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise UnimplementedError.because(
                    f"{path} is compressed by another method than deflate",
                    "unpack it yourself and load the folder",
                )
            name = info.filename.replace("\\", "/")  # As Windows PowerShell writes them.
            is_folder = name.endswith("/")
            is_file = not is_folder and not stat.S_ISLNK(info.external_attr >> 16)
            yield _Member(name, info.file_size, is_folder, is_file, partial(archive.open, info))


class _Metered:
    """A stream of which only `room` more bytes may be read."""

    def __init__(self, stream: Any) -> None:
        self._stream, self.seek, self.tell = stream, stream.seek, stream.tell
        self.room = _MAX_TAR_HEADER_BYTES

    def read(self, size: int) -> bytes:
        if not 0 <= size <= self.room:
            raise _too_much(f"{_MAX_TAR_HEADER_BYTES >> 20} MiB for a header")
        self.room -= size
        return self._stream.read(size)


def _tar_members(path: Path, head: bytes) -> Generator[_Member, None, None]:
    """`tarfile` reads a member's headers whole, whatever their size, and keeps them."""
    opener = next((each for magic, each in _COMPRESSED.items() if head.startswith(magic)), open)
    with opener(path, "rb") as stream:
        metered: Any = _Metered(stream)
        with tarfile.open(fileobj=metered, mode="r:") as archive:
            for info in archive:
                if info.size < 0:
                    raise damaged(f"a member of {path} has a negative size")
                headers = _MAX_TAR_HEADER_BYTES - metered.room + len(str(info.pax_headers))
                metered.room = info.size
                content = partial(archive.extractfile, info)
                yield _Member(info.name, info.size + headers, info.isdir(), info.isfile(), content)
                metered.room = _MAX_TAR_HEADER_BYTES
