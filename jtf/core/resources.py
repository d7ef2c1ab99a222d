"""State that outlives a call: variables, tables, random streams, and access to files."""

import os
import threading
from collections.abc import Callable, Hashable
from pathlib import Path
from typing import Any, ClassVar, Self, TypeVar

from jtf.core.dtypes import DType
from jtf.core.errors import PermissionDeniedError
from jtf.core.shapes import UNKNOWN_SHAPE, TensorShape

STATE_LOCK = threading.RLock()
"""Held from reading cells to writing them, so that concurrent updates are not lost."""


class Resource:
    """What a tensor of dtype `resource` holds."""

    shape: tuple[int, ...] = ()

    def for_call_site(self) -> Self:
        """The resource for one inlined copy of the node that owns this one."""
        return self


class Cell(Resource):
    """A value that ops replace. Compiled code takes it as an argument and returns its successor."""

    epoch: ClassVar[list[object]] = [object()]
    """Its item changes whenever any cell does, so that a warm call need not look at each."""

    def __init__(self, name: str, value: Any = None) -> None:
        self.name = name
        self.value = value

    def assign(self, value: Any) -> None:
        self.value = value
        Cell.epoch[0] = object()


class VariableCell(Cell):
    """The storage of a resource or ref variable. Its value is None until it is initialised."""

    def __init__(
        self,
        name: str,
        dtype: DType,
        declared_shape: TensorShape = UNKNOWN_SHAPE,
        value: Any = None,
    ) -> None:
        super().__init__(name, value)
        self.dtype = dtype
        self.declared_shape = declared_shape


def _inside(folder: Path, path: Path) -> Path:
    """Where a path that starts at the folder leads. Refuses one that leaves it."""
    joined = folder / path
    try:
        try:
            found = resolved = Path(os.path.realpath(joined, strict=True))
        except (FileNotFoundError, NotADirectoryError):
            # Past a missing file, `..` is cancelled as text, which may uncover a link. So the
            # path is kept as it was given, and fails when it is opened.
            found, resolved = joined, Path(os.path.realpath(joined))
    except (OSError, ValueError, RecursionError) as error:
        reason = getattr(error, "strerror", error)
        raise PermissionDeniedError.because(
            f"a loaded model may not read {str(path)!r}, which cannot be followed: {reason}",
            "check the name, and the links on its way",
        ) from None
    if not resolved.is_relative_to(os.path.realpath(folder)):
        raise PermissionDeniedError.because(
            f"a loaded model may not read {str(path)!r}, which is outside its folder",
            f"copy the file into {folder}, or read it yourself and feed its contents",
        )
    if os.path.exists(found) and not (found.is_file() or found.is_dir()):
        raise PermissionDeniedError.because(
            f"a loaded model may not read {str(path)!r}, which is a pipe or a device",
            "put a plain file in its place",
        )
    return found


class FileAccess(Resource):
    """Which files ops may touch: any, or with a `folder` only those inside it, and only to read."""

    def __init__(self, folder: Path | None = None) -> None:
        self.folder = folder

    def readable(self, name: str | bytes | Path) -> Path:
        path = Path(os.fsdecode(name))
        return path if self.folder is None else _inside(self.folder, path)

    def writable(self, name: str | bytes | Path) -> Path:
        path = Path(os.fsdecode(name))
        if self.folder is not None:
            raise PermissionDeniedError.because(
                f"a loaded model may not write files, and this one tried {str(path)!r}",
                "fetch the tensor and write it yourself",
            )
        return path


R = TypeVar("R", bound=Resource)


class ResourceStore:
    """The resources of one loaded model or session, which its nodes find by name."""

    def __init__(self, files: FileAccess | None = None) -> None:
        self.files = files or FileAccess()
        self.resources: dict[Hashable, Any] = {}

    def get(self, key: Hashable, create: Callable[[], R]) -> R:
        with STATE_LOCK:
            if key not in self.resources:
                self.resources[key] = create()
            return self.resources[key]
