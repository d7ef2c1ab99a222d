"""Matches a checkpoint's objects with the program's, including those that are made later."""

import weakref
from collections import defaultdict, deque
from collections.abc import Iterator
from functools import partial
from typing import Any, Self

from jtf import proto
from jtf.core import dtypes as dt
from jtf.core.errors import UnimplementedError
from jtf.formats.checkpoints.reader import Checkpoint
from jtf.formats.wire import damaged, parse_binary
from jtf.ops.lookup.tables import Table
from jtf.runtime.objects import late
from jtf.runtime.objects.tracking import ObjectGraph, members, slots_of
from jtf.runtime.objects.values import OBJECT_GRAPH_KEY, TABLE_SUFFIXES, keyed_state, state_of

_MOST_LISTED = 10
_COUNTER = "save_counter/.ATTRIBUTES/VARIABLE_VALUE"


class Restoration:
    """The status that `Checkpoint.restore` returns."""

    def __init__(
        self, checkpoint: Checkpoint, root: Any, later: bool = True, stands_for: Any = None
    ) -> None:
        """With `later`, a value that has no object yet is restored once one is attached.

        `stands_for` is an object whose members count as those of the root.
        """
        self._checkpoint, self._root, self._later = checkpoint, root, later
        self._nodes = _object_nodes(checkpoint)
        self._with_values = _leading_to_values(self._nodes)
        self._restored: dict[int, Any] = {}
        self._variables: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
        self._optimizers: list[tuple[int, Any]] = []
        if stands_for is not None:
            self.match(0, stands_for)
        self.match(0, root)

    def match(self, number: int, start: Any) -> None:
        """Restores into an object, and all that it reaches, from the node with this number."""
        pending, seen = deque([(number, start)]), set()
        while pending:
            number, value = pending.popleft()
            if (number, id(value)) not in seen:
                seen.add((number, id(value)))
                self._restore(number, value)
                pending += self._children(number, value)
        for number, optimizer in self._optimizers:
            self._restore_slots(number, optimizer)

    def _children(self, number: int, value: Any) -> Iterator[tuple[int, Any]]:
        present = members(value)
        if slots_of(value):
            self._optimizers.append((number, value))
        for child in self._nodes[number].children:
            name, node_id = child.local_name, child.node_id
            if node_id not in self._with_values:
                continue
            found = present.get(name)
            if self._later and self._is_incomplete(node_id, found):
                found = late.await_member(value, name, found, partial(self._adopt, node_id))
            if found is not None:
                yield node_id, found

    def _is_incomplete(self, number: int, value: Any) -> bool:
        """Whether the value is missing, or is a list or dict that is still to be filled."""
        if type(value) not in (list, dict):
            return value is None
        present = members(value)
        children = self._nodes[number].children
        return any(
            present.get(each.local_name) is None
            for each in children
            if each.node_id in self._with_values
        )

    def _adopt(self, number: int, value: Any) -> Any:
        if self._is_incomplete(number, value):
            value = late.watched(value)
        self.match(number, value)
        return value

    def _restore(self, number: int, value: Any) -> None:
        attributes, state = self._nodes[number].attributes, state_of(value)
        if state is None or not attributes or self._restored.get(number) is state:
            return
        key, read = attributes[0].checkpoint_key, self._checkpoint.read_as
        if isinstance(state, Table):
            keys, values = (key.removesuffix("-keys") + suffix for suffix in TABLE_SUFFIXES)
            with state.lock:
                state.restore(read(keys, state.key_dtype), read(values, state.value_dtype))
        else:
            shape = self._checkpoint.describe(key).shape
            if not state.declared_shape.is_compatible_with(shape):
                raise ValueError(
                    f"Received incompatible tensor with shape {shape} when attempting to restore "
                    f"variable with shape {state.declared_shape} and name {key}."
                )
            state.assign(read(key, state.dtype))
            self._variables[number] = value
        self._restored[number] = state

    def _restore_slots(self, number: int, optimizer: Any) -> None:
        slots = {(id(slot.original), slot.name): slot.variable for slot in slots_of(optimizer)}
        for each in self._nodes[number].slot_variables:
            original = self._variables.get(each.original_variable_node_id)
            self._restore(each.slot_variable_node_id, slots.get((id(original), each.slot_name)))

    def assert_existing_objects_matched(self) -> Self:
        """Fails unless every variable of the program got a value."""
        restored = set(map(id, self._restored.values()))
        states = keyed_state(ObjectGraph(self._root))
        _require_none(
            "Found Python objects that were not bound to checkpointed values",
            [key for _, key, state in states if id(state) not in restored and key != _COUNTER],
        )
        return self

    def assert_consumed(self) -> Self:
        """Fails unless, besides, every value of the checkpoint was used."""
        self.assert_existing_objects_matched()
        unused = (node for number, node in enumerate(self._nodes) if number not in self._restored)
        keys = [each.checkpoint_key for node in unused for each in node.attributes]
        # Keras saved its layers' settings beside their weights, and nothing reads them back.
        needed = [key for key in keys if not key.endswith("OBJECT_CONFIG_JSON")]
        _require_none("Unresolved objects in the checkpoint", needed)
        return self

    def assert_nontrivial_match(self) -> Self:
        if not self._restored:
            self.assert_existing_objects_matched()
            raise AssertionError("Nothing except the root object matched a checkpointed value.")
        return self

    def expect_partial(self) -> Self:
        return self


class NothingRestored:
    """The status for a path of None, which `latest_checkpoint` gives before the first save."""

    def assert_consumed(self) -> None:
        raise AssertionError("No checkpoint specified (save_path=None); nothing is being restored.")

    assert_existing_objects_matched = assert_nontrivial_match = assert_consumed

    def expect_partial(self) -> Self:
        return self


def _require_none(problem: str, keys: list[str]) -> None:
    if keys:
        more = f" and {len(keys) - _MOST_LISTED} more" if len(keys) > _MOST_LISTED else ""
        raise AssertionError(f"{problem}: {', '.join(keys[:_MOST_LISTED])}{more}")


def _object_nodes(checkpoint: Checkpoint) -> list[Any]:
    if OBJECT_GRAPH_KEY not in checkpoint.tensors:
        raise UnimplementedError.because(
            f"{checkpoint.prefix} was written by TF1's Saver, and has names in place of objects",
            "read its tensors with train.load_checkpoint, and assign them to your variables",
        )
    data = b"".join(checkpoint.read_as(OBJECT_GRAPH_KEY, dt.string).flat)
    nodes = list(parse_binary(proto.TrackableObjectGraph, data, checkpoint.prefix).nodes)
    numbers = [0, *(child.node_id for node in nodes for child in node.children)]
    numbers += [slot.slot_variable_node_id for node in nodes for slot in node.slot_variables]
    if not 0 <= min(numbers) <= max(numbers) < len(nodes):
        raise damaged(f"{checkpoint.prefix} refers to an object that it does not have")
    return nodes


def _leading_to_values(nodes: list[Any]) -> set[int]:
    parents = defaultdict(set)
    for number, node in enumerate(nodes):
        for child in node.children:
            parents[child.node_id].add(number)
    pending = [n for n, node in enumerate(nodes) if node.attributes or node.slot_variables]
    found = set(pending)
    while pending:
        fresh = parents[pending.pop()] - found
        found |= fresh
        pending += fresh
    return found
