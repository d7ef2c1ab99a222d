"""Reading ahead in a thread."""

import threading
from collections import deque
from typing import Any, ClassVar

import jax

from jtf.compile.settings import exact_jax
from jtf.data.blocks import Block, rows
from jtf.data.stages import AUTOTUNE, Relay, State

_AUTOTUNED_BLOCKS = 4
_SECONDS_TO_STOP = 5


class Prefetch(Relay):
    """The thread starts at the first request, and ends with the source or when it is closed."""

    least: ClassVar = {"buffer_size": AUTOTUNE}
    buffer_size: int
    device: Any = None
    """Where the elements go. An iterator sets it if this is its last stage."""

    def start(self) -> None:
        self._queue: deque[Block | BaseException | None] = deque()
        self._changed = threading.Condition()
        self._thread: threading.Thread | None = None
        self._is_stopping = False

    def _has_room(self) -> bool:
        if self.buffer_size == AUTOTUNE:
            return len(self._queue) < _AUTOTUNED_BLOCKS
        return sum(getattr(item, "size", 1) for item in self._queue) < self.buffer_size

    def _work(self) -> None:
        item: Block | BaseException | None = Block(0, ())
        while item is not None:
            with self._changed:
                self._changed.wait_for(lambda: self._is_stopping or self._has_room())
                if self._is_stopping:
                    return
            try:
                item = self.source.some(self._wanted)
                item = _on_device(item, self.device) if item and self.device else item
            except BaseException as error:
                item = error
            with self._changed:
                self._queue.append(item)
                self._changed.notify_all()

    def produce(self, wanted: int) -> Block | None:
        if not self.buffer_size:
            return self.source.some(wanted)
        self._wanted = wanted
        if self._thread is None:
            self._is_stopping = False
            self._thread = threading.Thread(target=self._work, name="jtf.data", daemon=True)
            self._thread.start()
        with self._changed:
            self._changed.wait_for(lambda: self._queue or self._is_stopping)
            item = self._queue.popleft() if self._queue else None
            self._changed.notify_all()
        if isinstance(item, BaseException):
            raise item
        return item

    def _stop(self, timeout: float | None) -> None:
        with self._changed:
            self._is_stopping = True
            self._changed.notify_all()
        if self._thread and self._thread is not threading.current_thread():
            self._thread.join(timeout)

    def close(self) -> None:
        # A generator that is blocked must not hang the program.
        self._stop(_SECONDS_TO_STOP)
        super().close()

    def save(self) -> State:
        self._stop(None)
        self._thread = None
        return super().save() | {"queue": list(self._queue)}

    def load(self, state: State) -> None:
        super().load(state)
        self._queue = deque(state["queue"])


def _on_device(block: Block, device: Any) -> Block:
    def moved(row: Any) -> Any:
        is_numeric = hasattr(row, "dtype") and not row.dtype.hasobject
        return jax.device_put(row, device) if is_numeric else row

    with exact_jax():
        return Block(block.size, [[*map(moved, rows(column))] for column in block.columns])
