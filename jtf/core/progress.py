"""Tells someone at a terminal or a notebook what is taking long. Pipes and logs get nothing."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TextIO

PATIENCE_SECONDS = 1.5
"""Work that ends sooner shows nothing."""
_REFRESH_SECONDS = 0.2

_showing = threading.Lock()
_lines: dict[int, "_Line"] = {}
"""The one line there may be, by the thread whose work it describes."""


def watched_stream() -> TextIO | None:
    """Where progress goes, if anyone is looking. A notebook would paint stderr as an error."""
    if type(sys.stdout).__module__.startswith("ipykernel"):
        return sys.stdout
    is_terminal = sys.stderr is not None and not sys.stderr.closed and sys.stderr.isatty()
    return sys.stderr if is_terminal else None


class _Line(threading.Thread):
    """Draws from a thread of its own, as XLA compiles in one long call."""

    def __init__(self, stream: TextIO, label: str) -> None:
        super().__init__(name="jtf progress", daemon=True)
        self.label, self.bytes_read, self.ended = label, 0, threading.Event()
        self._stream, self._began = stream, time.monotonic()

    def run(self) -> None:
        if self.ended.wait(PATIENCE_SECONDS):
            return
        from tqdm import tqdm

        with tqdm(file=self._stream, bar_format="{desc}", leave=False, dynamic_ncols=True) as bar:
            while not self.ended.is_set():
                label = "".join(c if c.isprintable() else "?" for c in self.label)
                read = f", {tqdm.format_sizeof(self.bytes_read)}B read" if self.bytes_read else ""
                bar.set_description_str(f"{label}: {time.monotonic() - self._began:.1f} s{read}")
                self.ended.wait(_REFRESH_SECONDS)


@contextmanager
def working_on(label: str) -> Iterator[None]:
    """Shows the label and the time so far, and erases them afterwards. An inner label wins."""
    thread = threading.get_ident()
    if line := _lines.get(thread):
        outer, line.label = line.label, label
        try:
            yield
        finally:
            line.label = outer
    elif (stream := watched_stream()) and _showing.acquire(blocking=False):
        line = _lines[thread] = _Line(stream, label)
        line.start()
        try:
            yield
        finally:
            line.ended.set()
            del _lines[thread]
            _showing.release()
            line.join()
    else:
        yield


def count_bytes(count: int) -> None:
    for line in list(_lines.values()):
        line.bytes_read += count
