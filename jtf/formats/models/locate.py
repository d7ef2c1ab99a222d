"""From the path that a caller gives to the one file that holds the graph."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from jtf.core.errors import (
    InvalidArgumentError,
    NotFoundError,
    PermissionDeniedError,
    UnimplementedError,
)
from jtf.core.resources import FileAccess
from jtf.formats.checkpoints.state import STATE_FILE, checkpoint_prefix, find_checkpoint
from jtf.formats.files import file_errors, opened
from jtf.formats.foreign import FOREIGN, refuse_foreign
from jtf.formats.models.archives import is_archive, unpack

SAVED_MODEL_FILES = ("saved_model.pb", "saved_model.pbtxt")
NOTE_FILES = ("fingerprint.pb", "keras_metadata.pb")
"""Files of a SavedModel that hold no graph."""
_MAX_DEPTH = 8


@dataclass(frozen=True)
class Location:
    file: Path
    """A SavedModel, MetaGraphDef or GraphDef message."""
    unpacked: TemporaryDirectory[str] | None = None
    """The folder that an archive was unpacked into. It is removed once nothing refers to it."""

    @property
    def folder(self) -> Path:
        return self.file.parent


class ModelFiles(FileAccess):
    """What a model that is not trusted may read."""

    folder: Path

    def __init__(self, folder: Path, location: Location | None = None) -> None:
        super().__init__(folder)
        # Every op that reads files holds this object, and so keeps an unpacked archive on the disk.
        self._location = location

    def __reduce__(self) -> tuple[Any, ...]:
        return ModelFiles, (self.folder,)

    def readable(self, name: str | bytes | Path) -> Path:
        try:
            return self._visible(super().readable(name))
        except PermissionDeniedError as error:
            remedy = f"{error.remedy}; or if you trust the model, load it with trusted=True"
            raise error.because(error.cause, remedy) from None

    def _visible(self, path: Path) -> Path:
        """The folder may be a home, a project or a clone, with keys in `.ssh`, `.env` or `.git`."""
        within = os.path.relpath(os.path.realpath(path), os.path.realpath(self.folder))
        if within != os.curdir and within.startswith("."):
            raise PermissionDeniedError.because(
                f"a loaded model may not read {str(path)!r}, which is hidden",
                "give the file a name without a leading dot",
            )
        return path


def locate(path: str | bytes | os.PathLike[str], trusted: bool = False) -> Location:
    text = os.fsdecode(path).removeprefix("file://")
    if "://" in text:
        raise UnimplementedError.because(
            f"{text} is not a local path, and jtf downloads nothing", "download the model first"
        )
    start = Path(os.path.expanduser(text)).absolute()
    start = start.parent if start.name in NOTE_FILES else start
    with file_errors(start):
        return _locate(start, ModelFiles(start) if start.is_dir() and not trusted else FileAccess())


def _locate(path: Path, files: FileAccess, may_unpack: bool = True) -> Location:
    for _ in range(_MAX_DEPTH):
        if not path.is_dir():
            break
        path = _best_entry(path)
        files.readable(path)
    meta = Path(f"{checkpoint_prefix(path)}.meta")
    if meta.is_file() and (not path.exists() or checkpoint_prefix(path) != path):
        files.readable(meta)
        return Location(meta)
    if not path.is_file() or path.suffix == ".index":
        raise _nothing_at(path)
    with opened(path) as file:
        head = file.read(512)
    refuse_foreign(path, head)
    if not (may_unpack and is_archive(head)):
        return Location(path)
    unpacked = TemporaryDirectory(prefix="jtf-")
    try:
        folder = Path(unpacked.name)
        unpack(path, head, folder)
        return replace(_locate(folder, FileAccess(folder), may_unpack=False), unpacked=unpacked)
    except BaseException:
        unpacked.cleanup()
        raise


def _nothing_at(path: Path) -> NotFoundError:
    if Path(f"{checkpoint_prefix(path)}.index").is_file():
        return NotFoundError.because(
            f"{path} is a checkpoint, which holds values but no graph, and has no .meta file",
            "load the graph and pass this as `checkpoint`, or read it with train.load_checkpoint",
        )
    return NotFoundError.because(f"there is no model at {path}", "check the path")


def _best_entry(folder: Path) -> Path:
    """The file or folder in which to go on looking."""
    entries = {p.name: p for p in sorted(folder.iterdir()) if not p.name.startswith((".", "__"))}
    for name in SAVED_MODEL_FILES:
        if name in entries:
            return entries[name]
    folders = [path for path in entries.values() if path.is_dir()]
    if versions := [path for path in folders if path.name.isdecimal()]:
        return max(versions, key=lambda path: int(path.name))

    def having(*suffixes: str) -> list[Path]:
        return [
            path
            for path in entries.values()
            if path.suffix in suffixes and path.name not in NOTE_FILES
        ]

    if STATE_FILE in entries and len(having(".meta")) > 1:
        return Path(f"{find_checkpoint(folder)}.meta")
    saved_models = [f for f in folders if any((f / name).exists() for name in SAVED_MODEL_FILES)]
    groups = (saved_models, having(".meta"), having(".pb"), having(".pbtxt"), having(*FOREIGN))
    for candidates in (*groups, having(".index"), folders):
        if len(candidates) == 1:
            return candidates[0]
        if candidates and candidates is not folders:
            raise InvalidArgumentError.because(
                f"{folder} holds several models: {', '.join(path.name for path in candidates)}",
                "give the path of one",
            )
    raise NotFoundError.because(
        f"{folder} holds no saved_model.pb, .pb, .pbtxt or .meta file",
        "give the folder that holds saved_model.pb, or the graph's file",
    )
