"""Finding checkpoints, and reading their tensors by name."""

import os
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from jtf.core.dtypes import DType
from jtf.formats.checkpoints.reader import open_checkpoint
from jtf.formats.checkpoints.state import STATE_FILE, is_checkpoint, read_state
from jtf.runtime.loading.source import PathLike


class CheckpointReader:
    def __init__(self, prefix: PathLike) -> None:
        self._checkpoint = open_checkpoint(os.fsdecode(prefix))

    def has_tensor(self, name: str | bytes) -> bool:
        return os.fsdecode(name) in self._checkpoint.tensors

    def get_tensor(self, name: str | bytes) -> Any:
        return self._checkpoint.read(os.fsdecode(name))[()]

    def get_variable_to_shape_map(self) -> dict[str, list[int]]:
        return {name: list(each.shape) for name, each in self._checkpoint.tensors.items()}

    def get_variable_to_dtype_map(self) -> dict[str, DType]:
        return {name: each.dtype for name, each in self._checkpoint.tensors.items()}


def get_checkpoint_state(checkpoint_dir: PathLike, latest_filename: str | None = None) -> Any:
    """The folder's CheckpointState, with paths that start at the folder, or None."""
    folder = os.fsdecode(checkpoint_dir)
    if state := read_state(Path(folder), latest_filename or STATE_FILE):
        paths = state.all_model_checkpoint_paths
        paths[:] = [os.path.join(folder, path) for path in paths]
        state.model_checkpoint_path = os.path.join(folder, state.model_checkpoint_path)
    return state


def latest_checkpoint(checkpoint_dir: PathLike, latest_filename: str | None = None) -> str | None:
    state = get_checkpoint_state(checkpoint_dir, latest_filename)
    exists = state and is_checkpoint(Path(state.model_checkpoint_path))
    return state.model_checkpoint_path if exists else None


def load_checkpoint(ckpt_dir_or_file: PathLike) -> CheckpointReader:
    is_folder = os.path.isdir(ckpt_dir_or_file)
    if (prefix := latest_checkpoint(ckpt_dir_or_file) if is_folder else ckpt_dir_or_file) is None:
        raise ValueError(f"Couldn't find 'checkpoint' file or checkpoints in {ckpt_dir_or_file}")
    return CheckpointReader(prefix)


def load_variable(ckpt_dir_or_file: PathLike, name: str) -> Any:
    return load_checkpoint(ckpt_dir_or_file).get_tensor(name.removesuffix(":0"))


def list_variables(ckpt_dir_or_file: PathLike) -> list[tuple[str, list[int]]]:
    return sorted(load_checkpoint(ckpt_dir_or_file).get_variable_to_shape_map().items())


def checkpoints_iterator(
    checkpoint_dir: PathLike,
    min_interval_secs: float = 0,
    timeout: float | None = None,
    timeout_fn: Callable[[], bool] | None = None,
) -> Iterator[str]:
    """Yields the latest checkpoint whenever it changes, until none has come for `timeout`."""
    last, since = None, time.monotonic()
    while True:
        if (latest := latest_checkpoint(checkpoint_dir)) and latest != last:
            last, due = latest, time.monotonic() + min_interval_secs
            yield latest
            time.sleep(max(0, due - time.monotonic()))
            since = time.monotonic()
        elif timeout is not None and time.monotonic() - since >= timeout:
            if not timeout_fn or timeout_fn():
                return
            since = time.monotonic()
        else:
            time.sleep(1 if timeout is None else min(1, timeout))
