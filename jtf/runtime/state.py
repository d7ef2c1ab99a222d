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
    is_async = False
    """Whether remote ops return before they have run."""
    replica_context: Any = None
    """Set while `strategy.run` traces its function."""
    name_scope = ""
    """Empty, or ending in a slash."""


state = _State()


@contextmanager
def changed(**fields: Any) -> Iterator[None]:
    """Sets fields of this thread's state for the length of a block."""
    before = {name: getattr(state, name) for name in fields}
    was_default = "graph" in fields and "graph" not in vars(state)
    vars(state).update(fields)
    try:
        yield
    finally:
        vars(state).update(before)
        if was_default:  # It may be replaced while this thread lives.
            vars(state).pop("graph")


def lasting_graph() -> Any:
    """Where variables and tables are made: the graph being built for sessions, or else None."""
    return state.graph and state.graph.session_graph
