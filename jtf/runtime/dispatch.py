"""Applying an op: at once, or to the graph being traced, and onto the tapes that are recording."""

import contextlib
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from jtf.compile.eager import eager_runner
from jtf.compile.packing import packing_runner
from jtf.compile.settings import default_device_type
from jtf.compile.support import bound_kernel
from jtf.core import dtypes as dt
from jtf.core import registry
from jtf.core.dtypes import DType
from jtf.core.graph import Attrs, Node, argument
from jtf.core.resources import Resource, ResourceStore
from jtf.runtime.placement import placers
from jtf.runtime.state import state
from jtf.runtime.tensor import EagerTensor, Tensor, eager_tensor

SHARED_RESOURCES = ResourceStore()
"""The resources that have a `shared_name`, outside loaded models and sessions."""

handle_makers: WeakKeyDictionary[Resource, tuple[str, Attrs]] = WeakKeyDictionary()
"""The op and attributes that made each resource, so that a graph can capture its handle."""


class Runner(NamedTuple):
    """One op with its attributes, ready to run on arrays."""

    run: Callable[[Sequence[Any]], list[Any]]
    dtypes: tuple[DType, ...]
    run_packed: Callable[[Sequence[Any]], list[Any]] | None
    """As `run`, but it may take and return packed strings. Only an op with a shortcut has it."""

    @classmethod
    def of(cls, node: Node) -> "Runner":
        run = eager_runner(node)
        return cls(run, node.dtypes, packing_runner(bound_kernel(node, default_device_type()), run))


runners: dict[Any, Any] = {}
"""What has been prepared for each op and attributes. A seeded op's stream lives here."""


def forget_runners() -> None:
    """Makes every eager op choose its kernel and start its random stream afresh."""
    runners.clear()


registry.kernel_listeners.append(forget_runners)


def store_for(attrs: Attrs) -> ResourceStore:
    """Where a node finds its own resource. Only one with a `shared_name` is shared."""
    return SHARED_RESOURCES if attrs.get("shared_name") else ResourceStore()


def is_reusable(op: str, attrs: Attrs) -> bool:
    """Whether one runner may serve every application of the op with these attributes."""
    defined = registry.definition(op)
    if any(attr.kind == "tensor" for attr in defined.attrs.values()):
        return False
    return not (defined.owns and dt.resource in defined.output_dtypes(attrs))


def runner_for(op: str, attrs: Attrs, own: Resource | None = None) -> Runner:
    """`attrs` must be complete, and in the IR's form."""
    key = (op, *attrs.items())
    with contextlib.suppress(KeyError, TypeError):
        if own is None:
            return runners[key]
    # The runner of an op that calls a function lives only as long as the function does.
    node = lone_node(op, attrs, own)
    cache = node.functions[0].derived if node.functions else runners
    if own is None and is_reusable(op, attrs):
        if key not in cache:
            cache[key] = Runner.of(node)
        return cache[key]
    if node.own is not None and node.dtypes == (dt.resource,):
        handle_makers.setdefault(node.own, (op, attrs))
    return Runner.of(node)


def lone_node(op: str, attrs: Attrs, own: Resource | None) -> Node:
    defined = registry.definition(op)
    inputs = [argument(arg.name, dtype) for arg in defined.inputs for dtype in arg.dtypes(attrs)]
    store = store_for(attrs) if own is None else None
    node = registry.make_node(op, inputs, attrs, op, store, own=own)
    defined.verify(node)
    return node


def arrays_of(tensors: Sequence[Any]) -> list[Any]:
    try:
        return [tensor.array for tensor in tensors]
    except AttributeError:
        raise out_of_scope(next(t for t in tensors if not isinstance(t, EagerTensor))) from None


def out_of_scope(tensor: Tensor) -> TypeError:
    return TypeError(
        f"{tensor!r} is out of scope and cannot be used here. It belongs to a function, branch or "
        "loop body that has been traced: return it from there."
    )


def execute(
    op: str, inputs: Sequence[Any], attrs: Attrs, name: str | None = None, own: Any = None
) -> list[Any]:
    """Runs or traces the op, unseen by tapes."""
    if state.graph is not None:
        return state.graph.add(op, inputs, attrs, name or op, own)
    if placers and (placed := placers[0].execute(op, inputs, attrs, own)) is not None:
        return placed
    run, dtypes, run_packed = runner_for(op, attrs, own)
    if run_packed and all(isinstance(tensor, EagerTensor) for tensor in inputs):
        return [*map(eager_tensor, run_packed([tensor.packed() for tensor in inputs]), dtypes)]
    return [*map(EagerTensor, run(arrays_of(inputs)), dtypes)]


def apply(
    op: str, inputs: Sequence[Any], attrs: Attrs, name: str | None = None, own: Any = None
) -> list[Any]:
    """Applies an op to flat tensors of the right dtypes, given all of its attributes."""
    if state.tapes:
        return state.tapes[-1].apply(op, inputs, attrs, name, own)
    return execute(op, inputs, attrs, name, own)
