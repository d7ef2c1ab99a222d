"""The files that an imported graph may touch: only the checkpoint that a Saver names."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from jtf.core.errors import PermissionDeniedError
from jtf.core.resources import FileAccess

_granted: ContextVar[tuple[str, bool] | None] = ContextVar("granted", default=None)


@contextmanager
def granting(prefix: str, *, write: bool) -> Iterator[None]:
    token = _granted.set((os.path.abspath(prefix), write))
    try:
        yield
    finally:
        _granted.reset(token)


class ImportedFiles(FileAccess):
    def readable(self, name: str | bytes | Path) -> Path:
        return self._allowed(name, write=False)

    def writable(self, name: str | bytes | Path) -> Path:
        return self._allowed(name, write=True)

    def _allowed(self, name: str | bytes | Path, write: bool) -> Path:
        path, granted = os.fsdecode(name), _granted.get()
        if not granted or write > granted[1] or not os.path.abspath(path).startswith(granted[0]):
            raise PermissionDeniedError.because(
                f"an imported graph may not {'write' if write else 'read'} {path!r}",
                "if you trust the graph, import it with trusted=True",
            )
        return Path(path)
