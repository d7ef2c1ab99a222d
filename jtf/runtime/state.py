"""What each thread is in the middle of: tracing a graph, recording on tapes, a device scope."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


class _State(threading.local):
    graph: Any = None
    """The Graph that ops are added to, or None while they run at once."""
    tapes: tuple[Any, ...] = ()
    """The tapes that are recording, outermost first."""
    device = ""
    name_scope = ""
    """Empty, or ending in a slash."""


state = _State()


@contextmanager
def changed(**fields: Any) -> Iterator[None]:
    """Sets fields of this thread's state for the length of a block."""
    before = {name: getattr(state, name) for name in fields}
    vars(state).update(fields)
    try:
        yield
    finally:
        vars(state).update(before)
