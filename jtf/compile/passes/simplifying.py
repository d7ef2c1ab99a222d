"""Inlines calls, and removes the nodes that only pass a value or a dependency along."""

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any

import numpy as np

from jtf.compile.bound import describe_node
from jtf.compile.counting import invariants
from jtf.compile.support import effects_of
from jtf.core.context import truth
from jtf.core.errors import InvalidArgumentError, ResourceExhaustedError
from jtf.core.graph import ARGUMENT, CALL, Body, Function, Node, Value
from jtf.core.opdef import Effect
from jtf.formats.graphs.async_outputs import EARLY

Prepare = Callable[[Function], Function]

CALLS = frozenset({CALL, "PartitionedCall", "StatefulPartitionedCall", "BatchFunction"})
IFS = frozenset({"If", "StatelessIf"})
CASES = frozenset({"Case", "StatelessCase"})
WHILES = frozenset({"While", "StatelessWhile"})
_IDENTITIES = frozenset({"Identity", "IdentityN", "RefIdentity", "PlaceholderWithDefault"})
_NO_OPS = frozenset({"NoOp", "ControlTrigger"})
_MEANINGFUL_ATTRS = ("_gradient_op_type", "_gradient_function", EARLY)
_MUST_RUN = Effect.WRITE | Effect.IO | Effect.ASSERT
_DEEPEST_CALL = 100

_call_depth: ContextVar[int] = ContextVar("call_depth", default=0)


def must_run(node: Node) -> bool:
    return bool(effects_of(node) & _MUST_RUN)


def with_functions(node: Node, change: Callable[[Function], Function]) -> dict[str, Any]:
    """The node's attributes, with each function that it runs changed."""

    def changed(value: Any) -> Any:
        if isinstance(value, tuple):
            return tuple(map(changed, value))
        return change(value) if isinstance(value, Function) else value

    return {k: value if k.startswith("_") else changed(value) for k, value in node.attrs.items()}


def simplify(function: Function, prepare: Prepare) -> Function:
    simplifier = _Simplifier(prepare)
    outputs = simplifier.copy(function, function.inputs, inlined=False)
    return Function(function.name, Body(function.inputs, outputs, simplifier.targets))


class _Simplifier:
    def __init__(self, prepare: Prepare) -> None:
        self.prepare = prepare
        self.targets: list[Node] = []

    def copy(self, function: Function, args: Sequence[Value], inlined: bool) -> list[Value]:
        """Adds the function's nodes, applied to `args`, and returns its outputs."""
        new = dict(zip(function.inputs, args))
        copies: dict[Node, Node] = {}
        awaited = {*function.targets, *(c for node in function.nodes for c in node.controls)}

        def value_for(old: Value) -> Value:
            return new.get(old) or Value(copies[old.node], old.port)

        for node in function.nodes:
            inputs = tuple(map(value_for, node.inputs))
            if (outputs := self._without(node, inputs)) is not None:
                new.update(zip(node.outputs, outputs))
                if node in awaited and node.op in _IDENTITIES:
                    self.targets += [v.node for v in inputs if v.node.op != ARGUMENT]
                continue
            attrs = with_functions(node, self.prepare) if node.functions else node.attrs
            own = node.own.for_call_site() if inlined and node.own is not None else node.own
            copy = copies[node] = node.replace(inputs=inputs, attrs=attrs, controls=(), own=own)
            if node in awaited or must_run(node):
                self.targets.append(copy)
            if node.op in WHILES:
                new.update({Value(node, i): inputs[i] for i in invariants(attrs["body"])})
        return list(map(value_for, function.outputs))

    def _without(self, node: Node, inputs: Sequence[Value]) -> Sequence[Value] | None:
        """The node's outputs, if they can be had without it."""
        if node.op in _NO_OPS:
            return []
        if node.op in _IDENTITIES:
            return None if any(name in node.attrs for name in _MEANINGFUL_ATTRS) else inputs
        if node.op in CALLS:
            return self._inline(node, node.attrs["f"], inputs)
        if node.op in IFS and inputs[0].node.op == "Const":
            taken = truth(np.asarray(inputs[0].node.attrs["value"]))
            branch = node.attrs["then_branch" if taken else "else_branch"]
            return self._inline(node, branch, inputs[1:])
        return None

    def _inline(self, node: Node, callee: Function, args: Sequence[Value]) -> list[Value]:
        if _call_depth.get() > _DEEPEST_CALL:
            raise ResourceExhaustedError.because(
                f"calls of function '{callee.name}' nest more than {_DEEPEST_CALL} deep",
                "a function may call itself only inside a conditional",
            )
        token = _call_depth.set(_call_depth.get() + 1)
        try:
            callee = self.prepare(callee)
            takes = [value.dtype.name for value in callee.inputs]
        finally:
            _call_depth.reset(token)
        given = [value.dtype.name if value.node.dtypes else t for value, t in zip(args, takes)]
        if (len(args), given, len(node.dtypes)) != (len(takes), takes, len(callee.outputs)):
            raise InvalidArgumentError.because(
                f"function '{callee.name}' takes ({', '.join(takes)}) and gives "
                f"{len(callee.outputs)} result(s), which is not how it is called",
                "export the graph again",
            ).at(describe_node(node))
        return self.copy(callee, args, inlined=True)
