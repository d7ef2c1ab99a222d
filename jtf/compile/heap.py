"""Keeps the memory that compiled code needs on every call from going back to the system between.

XLA takes its scratch space and results from `malloc`. glibc returns a large block as soon as it is
freed, and touching new pages can take as long as the arithmetic. No setting is changed here: free
space simply stays in the heap if something lies above it.
"""

import contextlib
import threading
import weakref

import numpy as np

_LARGEST_BLOCK_REUSED = 31 << 20


def reuse_small_blocks() -> None:
    """Once glibc has freed a block of some size, it keeps smaller ones, up to a limit."""
    np.empty(_LARGEST_BLOCK_REUSED, np.uint8)


class _Room:
    """Free space in one thread's heap. Its pages cost nothing until they are used."""

    def __init__(self) -> None:
        self._size = 0
        self._lid: np.ndarray | None = None

    def widen(self, size: int) -> None:
        if size > self._size:
            self._size, self._lid = size, None
            # Twice the need, since other allocations cut into it.
            count = 2 * size // _LARGEST_BLOCK_REUSED + 2
            with contextlib.suppress(MemoryError):
                blocks = [
                    np.empty(_LARGEST_BLOCK_REUSED - (1 << 20), np.uint8) for _ in range(count)
                ]
                self._lid = blocks[-1]


_thread = threading.local()


class Reserve:
    """Room for `size` bytes in each thread that claims it, for as long as this object lives."""

    def __init__(self, size: int) -> None:
        self._size, self._claimed = size, threading.local()

    def claim(self) -> None:
        if self._size > _LARGEST_BLOCK_REUSED and not hasattr(self._claimed, "room"):
            room = self._claimed.room = getattr(_thread, "room", lambda: None)() or _Room()
            _thread.room = weakref.ref(room)
            room.widen(self._size)
