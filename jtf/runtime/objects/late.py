"""Notices members that an object gains after a checkpoint was restored into it."""

import weakref
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from jtf.runtime.objects.trackable import Trackable, attached, awaited_by
from jtf.runtime.objects.tracking import CONTAINERS, is_trackable, members

Adopt = Callable[[Any], Any]
"""Restores into a new member, and returns what should be stored in its place."""


def await_member(holder: Any, name: str, present: Any, adopt: Adopt) -> Any:
    """Has `adopt` called when the member is set. Returns the member that the holder now has."""
    if present is not None:
        if isinstance(holder, tuple):
            return present
        _store(holder, name, present := watched(present))
    if isinstance(holder, Trackable | _List | _Dict):
        awaited_by(holder)[name] = partial(_offer, weakref.ref(holder), name, adopt)
    return present


def _offer(reference: weakref.ref[Any], name: str, adopt: Adopt, value: Any) -> Any:
    """The member is awaited until it gets a new value that can hold state."""
    holder = reference()
    if not (is_trackable(value) or isinstance(value, CONTAINERS)):
        return value
    if members(holder).get(name) is value:
        return value
    del awaited_by(holder)[name]
    return adopt(value)


def _store(holder: Any, name: str, value: Any) -> None:
    if isinstance(holder, list):
        list.__setitem__(holder, int(name), value)
    else:
        dict.__setitem__(holder if isinstance(holder, dict) else vars(holder), name, value)


def watched(container: list[Any] | dict[str, Any]) -> Any:
    """A copy of a list or dict that reports what is added to it."""
    return _List(container) if isinstance(container, list) else _Dict(container)


class _List(list[Any]):
    def append(self, item: Any) -> None:
        super().append(attached(self, str(len(self)), item))

    def extend(self, items: Iterable[Any]) -> None:
        for item in list(items):
            self.append(item)

    def __iadd__(self, items: Iterable[Any]) -> Any:  # type: ignore[misc]
        self.extend(items)
        return self

    def __setitem__(self, index: Any, item: Any) -> None:
        name = "" if isinstance(index, slice) else str(range(len(self))[index])
        super().__setitem__(index, attached(self, name, item))


class _Dict(dict[str, Any]):
    def __setitem__(self, key: str, item: Any) -> None:
        super().__setitem__(key, attached(self, key, item))

    def setdefault(self, key: str, default: Any = None) -> Any:
        if key not in self:
            self[key] = default
        return self[key]

    def update(self, *args: Any, **kwargs: Any) -> None:
        for key, item in dict(*args, **kwargs).items():
            self[key] = item
