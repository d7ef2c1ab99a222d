"""Blocks that change how ops are added: their name, device and order."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

from jtf.core.devices import DeviceName
from jtf.core.emit import raw
from jtf.runtime import nest
from jtf.runtime.module import name_scope
from jtf.runtime.state import changed, lasting_graph, state


def no_op(name: str | None = None) -> Any:
    return raw.NoOp(name=name)


def group(*inputs: Any, name: str | None = None) -> Any:
    """An op that waits for the inputs. In a function, effects happen in order without it."""
    with control_dependencies(nest.flatten(inputs, expand_composites=True)):
        return no_op(name or "group_deps")


def init_scope() -> AbstractContextManager[None]:
    """A block that runs eagerly, unseen by tapes, even while a function is being traced."""
    return changed(graph=lasting_graph(), tapes=())


def get_current_name_scope() -> str:
    return state.name_scope.rstrip("/")


def device(device_name: Any) -> AbstractContextManager[None]:
    """Asks for the ops of a block to be placed on a device. Inner blocks refine outer ones."""
    if device_name is None:
        return changed(device="")
    if hasattr(device_name, "to_string"):
        device_name = device_name.to_string()
    if not isinstance(device_name, str):
        raise ValueError(f"Expecting a string device name, but got {device_name!r}")
    inner, outer = DeviceName.parse(device_name), DeviceName.parse(state.device)
    return changed(device=str(DeviceName(*(a or b for a, b in zip(inner, outer)))))


def control_dependencies(control_inputs: Iterable[Any] | None) -> AbstractContextManager[None]:
    """Makes the ops of a block wait for these tensors. Effects keep their order without it."""
    return nullcontext() if state.graph is None else _controlled(state.graph, control_inputs)


@contextmanager
def _controlled(graph: Any, control_inputs: Iterable[Any] | None) -> Iterator[None]:
    before = graph.controls
    nodes = graph.control_nodes(control_inputs or ())
    graph.controls = () if control_inputs is None else (*before, *nodes)
    try:
        yield
    finally:
        graph.controls = before


def tuple(tensors: Sequence[Any], control_inputs: Any = None, name: str | None = None) -> Any:
    """The same tensors, each of which waits for all the others."""
    if state.graph is None:
        return tensors
    present = [each for each in tensors if each is not None]
    with control_dependencies([*present, *(control_inputs or ())]):
        return [each if each is None else raw.Identity(each, name=name) for each in tensors]


__all__ = [
    "control_dependencies", "device", "get_current_name_scope", "group", "init_scope", "name_scope",
    "no_op", "tuple",
]  # fmt: skip
