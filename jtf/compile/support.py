"""What jtf can do with a node: whether it has a kernel, its effects, and whether it compiles."""

from collections.abc import Iterable
from functools import reduce
from operator import or_

from jtf.compile.bound import Bound
from jtf.compile.settings import default_device_type
from jtf.core import dtypes, registry
from jtf.core.errors import OpError, UnimplementedError
from jtf.core.graph import ARGUMENT, Function, Node, nested_nodes
from jtf.core.kernels import Runs
from jtf.core.opdef import Effect

generation = [object()]
"""Its item changes when a kernel is registered, which outdates every earlier choice."""
registry.kernel_listeners.append(lambda: generation.__setitem__(0, object()))

_MOST_OPS_LISTED = 20


def bound_kernel(node: Node, device_type: str) -> Bound:
    key = device_type, generation[0]
    if node.bound is None or node.bound[0] != key:
        node.bound = key, Bound(node, device_type)
    return node.bound[1]


def unsupported(nodes: Iterable[Node], device_type: str) -> list[tuple[Node, OpError]]:
    found = []
    for node in nested_nodes(nodes):
        # The dtypes that a missing op gives are unknown, so its consumers cannot be judged.
        if registry.is_registered(node.op) and not all(v.node.dtypes for v in node.inputs):
            continue
        try:
            bound_kernel(node, device_type)
        except OpError as error:
            found.append((node, error))
    return found


def unsupported_nodes(function: Function) -> list[tuple[Node, OpError]]:
    """The nodes that the function needs and jtf cannot run, each with the reason."""
    from jtf.compile.passes import prepared

    return unsupported(prepared(function).nodes, default_device_type())


def require_support(nodes: Iterable[Node], device_type: str) -> None:
    """Raises one error that names every missing op, or else the first other fault."""
    faults = unsupported(nodes, device_type)
    missing = {node.op: node for node, _ in faults[::-1] if not registry.is_registered(node.op)}
    if len(missing) > 1:
        listed = [f"{op} (node '{missing[op].name}')" for op in sorted(missing)[:_MOST_OPS_LISTED]]
        raise UnimplementedError.because(
            f"jtf lacks {len(missing)} ops that this graph needs: {', '.join(listed)}",
            "feed these nodes' outputs, or declare the ops with jtf.kernels.register_op",
        )
    if faults:
        raise faults[0][1]


def _own_effects(node: Node) -> Effect:
    # An op that jtf lacks must not be pruned unnoticed.
    return registry.definition(node.op).effects if registry.is_registered(node.op) else Effect.IO


def effects_of(node: Node) -> Effect:
    """The node's effects, with those of the functions that it runs."""
    effects = _own_effects(node)
    for function in node.functions:
        if Effect not in function.derived:
            inside = map(_own_effects, nested_nodes(function.nodes))
            function.derived[Effect] = reduce(or_, inside, Effect.NONE)
        effects |= function.derived[Effect]
    return effects


def is_source(node: Node) -> bool:
    """Whether the node gives the same constant or handle on every run."""
    return node.op == "Const" or not (node.inputs or node.own is None or effects_of(node))


def host_reason(node: Node, device_type: str, nested: bool = False) -> str | None:
    """Why the node cannot be compiled, if it cannot."""
    if is_source(node):
        return None
    if node.attrs.get("_XlaCompile") is False:
        return "it is marked _XlaCompile=false"
    bound = bound_kernel(node, device_type)
    if bound.runs is Runs.HOST:
        return "it has only a host kernel"
    if _computes_on_strings(bound, nested):
        return "it works on strings"
    for function in node.functions:
        key = host_reason, device_type, generation[0]
        if key not in function.derived:
            function.derived[key] = f"function '{function.name}' calls itself"
            function.derived[key] = _reason_inside(function, device_type)
        if function.derived[key]:
            return function.derived[key]
    return None


def _reason_inside(function: Function, device_type: str) -> str | None:
    for node in function.nodes:
        if reason := host_reason(node, device_type, nested=True):
            return f"it runs '{node.name}' ({node.op}): {reason}"
    return None


def _computes_on_strings(bound: Bound, nested: bool) -> bool:
    """Constant strings can pass through compiled code, on their way to an assertion's message."""
    node = bound.node
    if dtypes.string in node.dtypes or any(v is dtypes.string for v in _element_types(bound)):
        return True
    sources = {value.node.op for value in node.inputs if value.dtype is dtypes.string}
    if node.functions or bound.definition.effects is Effect.ASSERT:
        return not sources <= ({"Const", ARGUMENT} if nested else {"Const"})
    return bool(sources)


def _element_types(bound: Bound) -> list[object]:
    """The dtypes that the attributes name, such as that of a list's items."""
    return [] if bound.node.functions else list(bound.node.attrs.values())
