"""Puts a new SavedModel in the place of an old one, so that a crash leaves one of them whole."""

import ctypes
import os
import shutil
import sys
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from jtf.formats.files import duplicate, file_errors
from jtf.formats.models.locate import NOTE_FILES, SAVED_MODEL_FILES

_OWN_ENTRIES = (*SAVED_MODEL_FILES, *NOTE_FILES, "variables", "assets")
_CURRENT_FOLDER, _EXCHANGE = -100, 2


@contextmanager
def replacing_model(folder: Path) -> Iterator[Path]:
    """A folder to write the model into, saved_model.pb last. Other files in `folder` stay."""
    folder = folder.resolve()
    with file_errors(folder):
        folder.mkdir(parents=True, exist_ok=True)
        if folder.is_mount() or not any((folder / name).exists() for name in SAVED_MODEL_FILES):
            yield folder
            return
        draft = folder.with_name(f".{folder.name}.{uuid.uuid4().hex}.tmp")
        working = Path.cwd()
        try:
            shutil.copytree(
                folder,
                draft,
                symlinks=True,
                ignore=lambda parent, names: _OWN_ENTRIES if Path(parent) == folder else (),
                copy_function=duplicate,
            )
            yield draft
            _exchange(draft, folder)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
        if working.is_relative_to(folder):
            os.chdir(working)


def _exchange(first: Path, second: Path) -> None:
    """Swaps two folders: in one step if the system and its file system can, else in three."""
    names = os.fsencode(first), os.fsencode(second)
    library = None if sys.platform == "win32" else ctypes.CDLL(None)
    if on_linux := getattr(library, "renameat2", None):
        if not on_linux(_CURRENT_FOLDER, names[0], _CURRENT_FOLDER, names[1], _EXCHANGE):
            return
    elif (on_macos := getattr(library, "renamex_np", None)) and not on_macos(*names, _EXCHANGE):
        return
    previous = second.rename(first.with_suffix(".previous"))
    first.rename(second)
    previous.rename(first)
