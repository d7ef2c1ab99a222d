"""The base of objects that are saved with their attributes, even those that they gain later."""

import weakref
from collections.abc import Callable
from typing import Any

_awaited: dict[int, dict[str, Callable[[Any], Any]]] = {}


class Trackable:
    """An object whose attributes are saved with it."""

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, attached(self, name, value))


def awaited_by(holder: Any) -> dict[str, Callable[[Any], Any]]:
    """For each member that a checkpoint has and the holder lacks, what to do when it is set."""
    if id(holder) not in _awaited:
        weakref.finalize(holder, _awaited.pop, id(holder))
    return _awaited.setdefault(id(holder), {})


def attached(holder: Any, name: str, value: Any) -> Any:
    """What to store as a member that is being set."""
    waiting = _awaited.get(id(holder))
    return waiting[name](value) if waiting and name in waiting else value
