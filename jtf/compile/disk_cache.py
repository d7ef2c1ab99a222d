"""Compiled CPU code, kept between processes. A damaged or read-only cache is only slower."""

import contextlib
import hashlib
import os
import platform
import tempfile
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import jax
import jaxlib
import numpy as np

from jtf.compile.settings import CORES

MOST_BYTES = 1 << 30
_SUFFIX = ".xla"


def folder() -> Path | None:
    """JTF_CACHE_DIR, which if empty turns the cache off, or else `jtf` in the user's cache."""
    usual = os.path.join(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "jtf")
    chosen = os.environ.get("JTF_CACHE_DIR", usual)
    return Path(os.path.expanduser(chosen)) if chosen else None


@cache
def _machine() -> str:
    """All that decides the code besides the program and its options."""
    features = np.show_config("dicts")["SIMD Extensions"]
    versions = jax.__version__, jaxlib.__version__, os.environ.get("XLA_FLAGS")
    return repr((versions, platform.node(), platform.machine(), features, CORES))


class Entry:
    """A file that holds a checksum of its name and its code, and then the code."""

    def __init__(self, program: str, options: Mapping[str, Any]) -> None:
        self._key = hashlib.sha256(f"{_machine()}{options}{program}".encode()).hexdigest()
        self._folder = folder()

    def _checksum(self, code: bytes) -> bytes:
        return hashlib.sha256(self._key.encode() + code).digest()

    def _path(self) -> Path | None:
        """Loading code runs it, so a folder that others can write to is never used."""
        if self._folder is None:
            return None
        status = self._folder.stat()
        is_shared = hasattr(os, "getuid") and (
            status.st_uid != os.getuid() or status.st_mode & 0o22
        )
        return None if is_shared else self._folder / f"{self._key}{_SUFFIX}"

    def read(self) -> bytes | None:
        with contextlib.suppress(OSError):
            if path := self._path():
                content = path.read_bytes()
                checksum, code = content[:32], content[32:]
                with contextlib.suppress(OSError):
                    path.touch()
                return code if checksum == self._checksum(code) else None
        return None

    def write(self, make: Callable[[], bytes]) -> None:
        with contextlib.suppress(OSError, jax.errors.JaxRuntimeError):
            if self._folder:
                self._folder.mkdir(0o700, parents=True, exist_ok=True)
            if path := self._path():
                code = make()
                with tempfile.NamedTemporaryFile(
                    suffix=_SUFFIX, dir=path.parent, delete=False
                ) as file:
                    file.write(self._checksum(code) + code)
                os.replace(file.name, path)
                _trim(path.parent)


def _trim(folder: Path) -> None:
    """Removes the entries that were used longest ago."""
    files = [(path.stat(), path) for path in folder.glob(f"*{_SUFFIX}")]
    total = 0
    for status, path in sorted(files, key=lambda file: -file[0].st_mtime):
        total += status.st_size
        if total > MOST_BYTES:
            path.unlink(missing_ok=True)
