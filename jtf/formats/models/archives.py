"""Unpacks a downloaded .zip or .tar.gz: only plain files, inside one folder, and not too much."""

import lzma
import shutil
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from jtf.core.errors import PermissionDeniedError, ResourceExhaustedError
from jtf.formats.files import file_errors
from jtf.formats.wire import damaged

MAX_MEMBERS = 20_000
MAX_RATIO = 100
ALWAYS_ALLOWED_BYTES = 256 << 20
"""An archive may unpack to this much, or to MAX_RATIO times its own size if that is more."""

_ZIP = b"PK\x03\x04"
_COMPRESSED = (b"\x1f\x8b", b"BZh", b"\xfd7zXZ")
_MAX_TAR_HEADER_BYTES = 1 << 20
_UNREADABLE = (
    tarfile.TarError,
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
    EOFError,
    ValueError,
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
    members = _zip_members if head.startswith(_ZIP) else _tar_members
    limit, total = max(ALWAYS_ALLOWED_BYTES, MAX_RATIO * archive.stat().st_size), 0
    try:
        with file_errors(archive):
            for count, member in enumerate(members(archive), start=1):
                total += member.size
                if total > limit or count > MAX_MEMBERS:
                    raise _too_much(f"{limit >> 20} MiB or {MAX_MEMBERS} files")
                _extract(member, folder)
    except _UNREADABLE as error:
        raise damaged(f"cannot unpack {archive}: {str(error).splitlines()[0]}") from None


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


def _zip_members(path: Path) -> Iterator[_Member]:
    with zipfile.ZipFile(path) as archive:
        for info in archive.infolist():
            is_file = not info.is_dir() and not stat.S_ISLNK(info.external_attr >> 16)
            opener = partial(archive.open, info)
            yield _Member(info.filename, info.file_size, info.is_dir(), is_file, opener)


class _BoundedTarInfo(tarfile.TarInfo):
    """`tarfile` reads an extended header into memory whole, before it yields the member."""

    @classmethod
    def frombuf(cls, buf: Any, encoding: str, errors: str) -> Any:
        info = super().frombuf(buf, encoding, errors)
        if not info.isfile() and info.size > _MAX_TAR_HEADER_BYTES:
            raise _too_much(f"{_MAX_TAR_HEADER_BYTES >> 20} MiB for a header")
        return info


def _tar_members(path: Path) -> Iterator[_Member]:
    with tarfile.open(path, tarinfo=_BoundedTarInfo) as archive:
        for info in archive:
            opener = partial(archive.extractfile, info)
            yield _Member(info.name, info.size, info.isdir(), info.isfile(), opener)
