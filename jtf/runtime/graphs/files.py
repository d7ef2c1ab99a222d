"""The files that an imported graph may touch: only the checkpoint that a Saver names."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from jtf.core.errors import PermissionDeniedError
from jtf.core.resources import FileAccess

_SHARD = r"-[\d?]+-of-\d+"
# A sharded Saver writes its parts into a folder of their own, and then merges them.
_PART = r"_temp(_[0-9a-f]+)?[/\\]part"
_ENDING = re.compile(rf"({_PART})?({_SHARD})?(\.index|\.data{_SHARD})?")

_granted: ContextVar[tuple[str, bool] | None] = ContextVar("granted", default=None)


@contextmanager
def granting(prefix: str, *, write: bool) -> Iterator[None]:
    token = _granted.set((prefix, write))
    try:
        yield
    finally:
        _granted.reset(token)


class ImportedFiles(FileAccess):
    def readable(self, name: str | bytes | Path) -> Path:
        return self._allowed(os.fsdecode(name), write=False)

    def writable(self, name: str | bytes | Path) -> Path:
        return self._allowed(os.fsdecode(name), write=True)

    def _allowed(self, path: str, write: bool) -> Path:
        granted = _granted.get()
        if not granted or write > granted[1] or not _belongs(path, granted[0]):
            raise PermissionDeniedError.because(
                f"an imported graph may not {'write' if write else 'read'} {path!r}",
                "if you trust the graph, import it with trusted=True",
            )
        return Path(path)


def _belongs(path: str, prefix: str) -> bool:
    """Whether this is one of the checkpoint's own files, and not a link to another folder."""
    # With a letter added, a prefix that names a folder keeps its last slash.
    whole, start = str(Path(path + "x"))[:-1], str(Path(prefix + "x"))[:-1]
    if not (whole.startswith(start) and _ENDING.fullmatch(whole, len(start))):
        return False
    try:
        FileAccess(Path(prefix + "x").absolute().parent).readable(Path(path).absolute())
    except PermissionDeniedError:
        return False
    return True
