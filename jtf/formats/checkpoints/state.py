"""The file named `checkpoint`, which says which checkpoint in a folder is the latest."""

import os
import re
from pathlib import Path, PureWindowsPath
from typing import Any

from google.protobuf import text_format

from jtf import proto
from jtf.core.errors import NotFoundError
from jtf.core.resources import FileAccess
from jtf.formats.checkpoints.layout import index_path, slice_file_paths
from jtf.formats.files import read_model_file, replacing
from jtf.formats.wire import parse_text

STATE_FILE = "checkpoint"
_FILE_SUFFIX = re.compile(r"\.(index|meta|data-\d+-of-\d+)$")


def read_state(folder: Path, name: str = STATE_FILE) -> Any:
    """The folder's CheckpointState, or None."""
    path = FileAccess(folder.absolute()).readable(name)
    if not path.is_file():
        return None
    return parse_text(proto.CheckpointState, read_model_file(path), str(path))


def write_state(folder: Path, state: Any) -> None:
    with replacing(folder / STATE_FILE) as file:
        file.write(text_format.MessageToString(state).encode())


def is_checkpoint(prefix: Path) -> bool:
    return os.path.isfile(index_path(prefix)) or bool(slice_file_paths(prefix))


def checkpoint_prefix(path: Path) -> Path:
    """The path without the ending that marks one of a checkpoint's files."""
    return Path(_FILE_SUFFIX.sub("", str(path)))


def find_checkpoint(path: Path) -> Path:
    """The prefix that a caller means by a prefix, by one of its files, or by its folder."""
    if path.is_dir() and not Path(index_path(path)).is_file():
        return _latest_in(path)
    for prefix in (checkpoint_prefix(path), path):
        if is_checkpoint(prefix):
            return prefix
    raise NotFoundError.because(
        f"there is no checkpoint at {path}",
        "name the prefix that the .index and .data files share, or their folder",
    )


def _latest_in(folder: Path) -> Path:
    if state := read_state(folder):
        # The recorded path is often from another machine, and must not lead out of the folder.
        prefix = folder / PureWindowsPath(state.model_checkpoint_path).name
        if is_checkpoint(prefix):
            return prefix
    prefixes = sorted(path.with_suffix("") for path in folder.glob("*.index"))
    if len(prefixes) == 1 and not state:
        return prefixes[0]
    found = ", ".join(prefix.name for prefix in prefixes) or "none"
    raise NotFoundError.because(
        f"{folder} has no `checkpoint` file that names one of its checkpoints (found: {found})",
        "name one checkpoint by the prefix that its .index and .data files share",
    )
