"""`tf.train.Checkpoint`."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jtf import proto
from jtf.api.saved_model import contains_saved_model
from jtf.core import dtypes as dt
from jtf.formats.checkpoints.reader import open_checkpoint
from jtf.formats.checkpoints.state import write_state
from jtf.formats.models.metagraph import VARIABLES_PREFIX
from jtf.runtime.loading.source import PathLike
from jtf.runtime.objects import late
from jtf.runtime.objects.restoration import NothingRestored, Restoration
from jtf.runtime.objects.trackable import Trackable
from jtf.runtime.objects.tracking import CONTAINERS, ObjectGraph, is_trackable, members
from jtf.runtime.objects.values import write_values
from jtf.runtime.state import changed, state
from jtf.runtime.variables import Variable


@dataclass
class CheckpointOptions:
    """These say where and when files are written, not what. jtf writes them here, at once."""

    experimental_io_device: str | None = None
    experimental_enable_async_checkpoint: bool = False
    enable_async: bool = False


class Checkpoint(Trackable):
    """Saves and restores the variables that its keyword arguments, or `root`, reach."""

    def __init__(self, root: Any = None, **kwargs: Any) -> None:
        for value in (*([] if root is None else [root]), *kwargs.values()):
            if not (is_trackable(value) or isinstance(value, CONTAINERS)):
                raise ValueError(
                    f"`Checkpoint` was expecting a trackable object (a Variable, a Module, a "
                    f"table, or a list or dict of them), got {value!r}."
                )
        for name, value in kwargs.items():
            if members(root).get(name, value) is not value:
                raise ValueError(
                    f"Cannot use the keyword {name}, since root.{name} already exists."
                )
        vars(self).update(kwargs if root is None else {**kwargs, "root": root})
        self._has_root = root is not None

    def _trackable_children(self) -> dict[str, Any]:
        return (members(vars(self)["root"]) if self._has_root else {}) | vars(self)

    @property
    def save_counter(self) -> Variable:
        if "save_counter" not in (present := members(self)):
            with changed(name_scope="", graph=None):
                counter = Variable(0, trainable=False, name="save_counter", dtype=dt.int64)
            present = vars(self)
            present["save_counter"] = late.attached(self, "save_counter", counter)
        return present["save_counter"]

    def write(self, file_prefix: PathLike, options: CheckpointOptions | None = None) -> str:
        """Writes the values under exactly this prefix."""
        if state.graph is not None:
            raise NotImplementedError("jtf writes checkpoints only outside traced functions.")
        write_values(ObjectGraph(self), prefix := os.fsdecode(file_prefix))
        return prefix

    def save(self, file_prefix: PathLike, options: CheckpointOptions | None = None) -> str:
        """Writes the next numbered checkpoint, and records it as the folder's latest."""
        number = int(self.save_counter.assign_add(1))
        prefix = self.write(f"{os.fsdecode(file_prefix)}-{number}")
        name = Path(prefix).name
        latest = proto.CheckpointState(
            model_checkpoint_path=name, all_model_checkpoint_paths=[name]
        )
        write_state(Path(prefix).parent, latest)
        return prefix

    def read(self, save_path: PathLike | None, options: CheckpointOptions | None = None) -> Any:
        if save_path is None:
            return NothingRestored()
        root = vars(self)["root"] if self._has_root else None
        return Restoration(open_checkpoint(os.fsdecode(save_path)), self, stands_for=root)

    def restore(self, save_path: PathLike | None, options: CheckpointOptions | None = None) -> Any:
        """As `read`, with the save counter. The path may also be a SavedModel's folder."""
        if save_path is not None and contains_saved_model(save_path):
            save_path = Path(save_path, VARIABLES_PREFIX)
        if save_path is not None:
            _ = self.save_counter
        return self.read(save_path)

    def sync(self) -> None:
        """Waits for writes in the background, of which jtf has none."""
