"""Which objects are saved with an object: those that its attributes, lists and dicts reach."""

import os
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from jtf import proto
from jtf.core import dtypes as dt
from jtf.ops.lookup.tables import Table
from jtf.runtime.concrete import ConcreteFunction
from jtf.runtime.conversion import convert_to_tensor
from jtf.runtime.function import BOUND_FUNCTIONS, PolymorphicFunction
from jtf.runtime.objects.trackable import Trackable
from jtf.runtime.tensor import EagerTensor
from jtf.runtime.variables import Variable

CONTAINERS = list | tuple | Mapping
FUNCTIONS = PolymorphicFunction | ConcreteFunction
SLOTS = "_jtf_slots"
"""The attribute in which a loaded optimiser lists its Slots."""


class Slot(NamedTuple):
    """A variable that an optimiser keeps for another, such as its momentum."""

    original: Variable
    name: str
    variable: Variable


class Asset:
    """A file that is copied into a SavedModel. As a tensor, it is the file's current path."""

    dtype = dt.string

    def __init__(self, path: Any) -> None:
        name = os.fsencode(path if isinstance(path, os.PathLike) else np.asarray(path).item())
        self.asset_path = EagerTensor(np.array(name, object), dt.string)

    def __tf_tensor__(self, dtype: Any = None, name: str | None = None) -> Any:
        return convert_to_tensor(self.asset_path.numpy(), dtype, name=name)

    def __repr__(self) -> str:
        return f"<Asset {os.fsdecode(self.asset_path.numpy())!r}>"


def table_of(value: Any) -> Table | None:
    """The resource behind a lookup table."""
    handle: Any = getattr(value, "__dict__", {}).get("resource_handle")
    is_table = isinstance(handle, EagerTensor) and isinstance(handle.array, Table)
    return handle.array if is_table else None


def is_trackable(value: Any) -> bool:
    return (
        isinstance(value, Variable | Trackable | Asset | FUNCTIONS)
        or hasattr(type(value), "_trackable_children")
        or table_of(value) is not None
    )


def _holds_trackable(container: Any) -> bool:
    seen, pending = {id(container)}, [container]
    while pending:
        items = pending.pop()
        for item in items.values() if isinstance(items, Mapping) else items:
            if is_trackable(item):
                return True
            if isinstance(item, CONTAINERS) and id(item) not in seen:
                seen.add(id(item))
                pending.append(item)
    return False


def members(value: Any) -> dict[Any, Any]:
    """All that an object or container holds directly, by the names that a checkpoint uses.

    A class can choose its own by having the method `_trackable_children()`.
    """
    if hasattr(type(value), "_trackable_children"):
        return dict(value._trackable_children())
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, list | tuple):
        named = dict(zip(getattr(value, "_fields", ()), value))
        return named | {str(index): item for index, item in enumerate(value)}
    if isinstance(value, Trackable):
        return {k: v for k, v in vars(value).items() if k not in (BOUND_FUNCTIONS, SLOTS)}
    return {}


def slots_of(value: Any) -> list[Slot]:
    return getattr(value, "__dict__", {}).get(SLOTS, [])


def _methods(value: Any) -> dict[str, Any]:
    """The traced functions that an object has from its class."""
    found = {name: each for kind in type(value).__mro__[::-1] for name, each in vars(kind).items()}
    return {
        n: getattr(value, n) for n, each in found.items() if isinstance(each, PolymorphicFunction)
    }


def _children(value: Any, with_functions: bool) -> Iterator[tuple[str, Any]]:
    found = members(value)
    if with_functions:
        # In a SavedModel, TensorFlow takes slots only from optimisers of classes that it knows.
        slots = {f"_slot_{index}": slot.variable for index, slot in enumerate(slots_of(value))}
        found |= _methods(value) | slots
    for name, child in found.items():
        if isinstance(child, FUNCTIONS) and not with_functions:
            continue
        if is_trackable(child) or (isinstance(child, CONTAINERS) and _holds_trackable(child)):
            if not isinstance(name, str):
                raise ValueError(
                    f"Unable to save a dictionary whose key {name!r} is not a string but leads "
                    "to variables. Use strings as keys."
                )
            yield name, child


def escaped(name: str) -> str:
    return name.replace(".", "..").replace("/", ".S")


class ObjectGraph:
    """The objects that a root reaches, numbered breadth first. Each has a path from the root."""

    def __init__(self, root: Any, with_functions: bool = False) -> None:
        self.objects: list[Any] = []
        self.paths: list[str] = []
        self.edges: list[dict[str, int]] = []
        self._numbers: dict[int, int] = {}
        self._with_functions = with_functions
        self._add(root, "")
        self._expand(0)
        holders = () if with_functions else range(len(self.objects))
        self.slots = {number: list(self._slots_of(number)) for number in holders}

    def _add(self, value: Any, path: str) -> int:
        if id(value) not in self._numbers:
            self._numbers[id(value)] = len(self.objects)
            self.objects.append(value)
            self.paths.append(path)
            self.edges.append({})
        return self._numbers[id(value)]

    def _expand(self, number: int) -> None:
        while number < len(self.objects):
            for name, child in _children(self.objects[number], self._with_functions):
                self._link(number, name, child)
            number += 1

    def _link(self, parent: int, name: str, child: Any) -> int:
        path = f"{self.paths[parent]}/{escaped(name)}" if parent else escaped(name)
        self.edges[parent][name] = self._add(child, path)
        return self.edges[parent][name]

    def attach(self, parent: int, name: str, child: Any) -> int:
        """Adds an object that no attribute refers to, with all that it reaches."""
        first_new = len(self.objects)
        number = self._link(parent, name, child)
        self._expand(first_new)
        return number

    def _slots_of(self, number: int) -> Iterator[dict[str, Any]]:
        for slot in slots_of(self.objects[number]):
            if (original := self._numbers.get(id(slot.original))) is not None:
                place = f".OPTIMIZER_SLOT/{self.paths[number]}/{escaped(slot.name)}"
                added = self._add(slot.variable, f"{self.paths[original]}/{place}")
                yield {
                    "original_variable_node_id": original,
                    "slot_name": slot.name,
                    "slot_variable_node_id": added,
                }

    def message(self, number: int) -> Any:
        """A TrackableObject with the object's children and slots."""
        children = [{"node_id": n, "local_name": name} for name, n in self.edges[number].items()]
        return proto.TrackableObjectGraph.TrackableObject(
            children=children, slot_variables=self.slots.get(number, [])
        )
