"""`tf.train.CheckpointManager`."""

import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from jtf import proto
from jtf.api.train.checkpoint import Checkpoint, CheckpointOptions
from jtf.api.train.reading import get_checkpoint_state
from jtf.formats.checkpoints.state import write_state
from jtf.formats.checkpoints.writer import delete_checkpoint
from jtf.runtime.loading.source import PathLike

_SECONDS_PER_HOUR = 3600


class CheckpointManager:
    """Saves numbered checkpoints in a folder, and deletes the older ones."""

    def __init__(
        self,
        checkpoint: Checkpoint,
        directory: PathLike,
        max_to_keep: int | None,
        keep_checkpoint_every_n_hours: float | None = None,
        checkpoint_name: str = "ckpt",
        step_counter: Any = None,
        checkpoint_interval: int | None = None,
        init_fn: Callable[[], Any] | None = None,
        last_checkpoint_step: int | None = None,
    ) -> None:
        if max_to_keep is not None and max_to_keep <= 0:
            raise ValueError(f"Expected a positive integer or None for max_to_keep: {max_to_keep}")
        if checkpoint_interval is not None and step_counter is None:
            raise ValueError(
                "`step_counter` should be passed if `checkpoint_interval` is not None."
            )
        self.checkpoint, self.directory = checkpoint, os.fsdecode(directory)
        self.checkpoint_interval = checkpoint_interval
        self._max_to_keep, self._hours = max_to_keep, keep_checkpoint_every_n_hours
        self._prefix = os.path.join(self.directory, checkpoint_name)
        self._step_counter, self._last_step = step_counter, last_checkpoint_step
        self._init_fn = init_fn
        self.latest_checkpoint: str | None = None
        self._saved_at: dict[str, float] = {}
        self._preserved_at = now = time.time() - 1
        if state := get_checkpoint_state(self.directory):
            self.latest_checkpoint = state.model_checkpoint_path
            self._preserved_at = min(state.last_preserved_timestamp, now)
            # Checkpoints without a time were not saved by a manager, so it never deletes them.
            times = zip(state.all_model_checkpoint_paths, state.all_model_checkpoint_timestamps)
            self._saved_at = {path: at for path, at in times if at > self._preserved_at}

    @property
    def checkpoints(self) -> list[str]:
        """Those that may still be deleted, oldest first."""
        return list(self._saved_at)

    def save(
        self,
        checkpoint_number: Any = None,
        check_interval: bool = True,
        options: CheckpointOptions | None = None,
    ) -> str | None:
        """Returns the new checkpoint's prefix, or None if its interval has not passed."""
        if self.checkpoint_interval is not None:
            step = int(self._step_counter)
            if self._last_step is not None:
                is_early = check_interval and step < self._last_step + self.checkpoint_interval
                if is_early or step == self._last_step:
                    return None
            self._last_step = step
        counter = self.checkpoint.save_counter.assign_add(1)
        number = int(counter if checkpoint_number is None else checkpoint_number)
        self.latest_checkpoint = prefix = self.checkpoint.write(f"{self._prefix}-{number}")
        self._saved_at.pop(prefix, None)
        self._saved_at[prefix] = time.time()
        expired = self._expire()
        # The record changes first, so that it never names a checkpoint that has gone.
        self._record()
        # A record that was copied or downloaded may name the checkpoints of another folder.
        for path in expired:
            if Path(path).parent.resolve() == Path(prefix).parent.resolve():
                delete_checkpoint(path)
        return prefix

    def _expire(self) -> list[str]:
        expired = []
        for path in self.checkpoints[: -self._max_to_keep] if self._max_to_keep else ():
            saved_at = self._saved_at.pop(path)
            if self._hours and saved_at - self._preserved_at >= self._hours * _SECONDS_PER_HOUR:
                self._preserved_at = saved_at
            else:
                expired.append(path)
        return expired

    def _record(self) -> None:
        names = [os.path.relpath(path, self.directory) for path in self._saved_at]
        state = proto.CheckpointState(
            model_checkpoint_path=names[-1],
            all_model_checkpoint_paths=names,
            all_model_checkpoint_timestamps=self._saved_at.values(),
            last_preserved_timestamp=self._preserved_at,
        )
        write_state(Path(self.directory), state)

    def restore_or_initialize(self) -> str | None:
        """Restores the latest checkpoint and returns its prefix, or else calls `init_fn`."""
        if self.latest_checkpoint is not None:
            self.checkpoint.restore(self.latest_checkpoint)
            if self.checkpoint_interval is not None:
                self._last_step = int(self._step_counter)
        elif self._init_fn is not None:
            self._init_fn()
        return self.latest_checkpoint

    def sync(self) -> None:
        self.checkpoint.sync()
