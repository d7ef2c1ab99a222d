"""Brings a function into the form that a SavedModel needs.

A function of the IR holds its variables and tables, and runs its effects in program order. In a
file it takes them as its last arguments, and only control edges keep its effects in order.
"""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from jtf.compile.passes import prepared
from jtf.compile.support import effects_of
from jtf.core import dtypes as dt
from jtf.core import registry
from jtf.core.errors import UnimplementedError
from jtf.core.graph import ARGUMENT, CALL, Body, Function, Node, Value, argument, nested_nodes
from jtf.core.opdef import Effect
from jtf.core.resources import VariableCell
from jtf.core.shapes import TensorShape
from jtf.formats.graphs.builder import READ_REF
from jtf.formats.graphs.exporter import HANDLE_DATA
from jtf.formats.graphs.order import TF1_CONTROL_FLOW
from jtf.ops.lookup.tables import Table
from jtf.ops.python import Captured
from jtf.runtime.objects.tracking import Asset
from jtf.runtime.saving.loops import ADDED_PORTS, needs_counter, with_counter

Capture = VariableCell | Table | Asset

# For each op that runs functions: its form that may have state, and its list of input types.
_CALLERS = {
    **dict.fromkeys(
        [CALL, "PartitionedCall", "StatefulPartitionedCall"], ("StatefulPartitionedCall", "Tin")
    ),
    **dict.fromkeys(["If", "StatelessIf"], ("If", "Tin")),
    **dict.fromkeys(["Case", "StatelessCase"], ("Case", "Tin")),
    **dict.fromkeys(["While", "StatelessWhile"], ("While", "T")),
    "MapDefun": ("MapDefun", "Tcaptured"),
}
_SCALAR = TensorShape([])
_KEPT_ATTRS = ("_XlaMustCompile",)
_TENSORFLOW_PRIVATE_OPS = ("_Fused", "_Mkl")


def capture_argument(capture: Capture) -> Value:
    if isinstance(capture, Asset):
        return argument("asset", dt.string)
    handle = argument("resource", dt.resource)
    if isinstance(capture, VariableCell):
        handle.node.attrs = {**handle.node.attrs, HANDLE_DATA: capture}
    return handle


class Lifter:
    def __init__(self, assets: Mapping[bytes, Asset]) -> None:
        self._assets = assets
        self._lifted: dict[Hashable, Function] = {}
        self._captures: dict[Function, list[Capture]] = {}

    def capture_of(self, node: Node) -> Capture | None:
        """What the node stands for, if that is to become an argument."""
        own: Any = node.own.value if isinstance(node.own, Captured) else node.own
        if isinstance(own, VariableCell | Table):
            return own
        if node.op == "Const" and node.dtypes == (dt.string,) and not node.attrs["value"].ndim:
            return self._assets.get(node.attrs["value"].item())
        return None

    def captures(self, function: Function) -> list[Capture]:
        if function not in self._captures:
            found = map(self.capture_of, nested_nodes(function.nodes))
            self._captures[function] = [each for each in dict.fromkeys(found) if each is not None]
        return self._captures[function]

    def lifted(
        self, function: Function, captures: Sequence[Capture], returns_them: bool = False
    ) -> Function:
        key = function, returns_them, *captures
        if key not in self._lifted:
            attrs = {name: function.attrs[name] for name in _KEPT_ATTRS if name in function.attrs}
            self._lifted[key] = Function(
                function.name, lambda: self._body(function, captures, returns_them), attrs
            )
        return self._lifted[key]

    def _body(self, function: Function, captures: Sequence[Capture], returns_them: bool) -> Body:
        if any(node.op in TF1_CONTROL_FLOW for node in function.nodes):
            function = prepared(function)
        handles = {capture: capture_argument(capture) for capture in captures}
        new = {value.node: value.node.replace() for value in function.inputs}
        order = _Order()

        def renewed(values: Sequence[Value]) -> list[Value]:
            return [Value(new[n], port + ADDED_PORTS * needs_counter(n)) for n, port in values]

        def kept(nodes: Sequence[Node]) -> list[Node]:
            return [new[node] for node in nodes if node in new and new[node].op != ARGUMENT]

        for node in function.nodes:
            if (capture := self.capture_of(node)) is not None:
                new[node] = handles[capture].node
                continue
            changes = self._changes(node, renewed(node.inputs), handles)
            effects = effects_of(node) if registry.is_registered(node.op) else Effect.NONE
            controls = tuple(dict.fromkeys([*kept(node.controls), *order.before(effects)]))
            new[node] = node.replace(controls=controls, device="", own=None, **changes)
            if needs_counter(node):
                new[node] = with_counter(new[node])
            order.add(new[node], effects)
        extra = list(handles.values())
        outputs = renewed(function.outputs) + (extra if returns_them else [])
        return Body(renewed(function.inputs) + extra, outputs, kept(function.targets))

    def _changes(
        self, node: Node, inputs: list[Value], handles: Mapping[Capture, Value]
    ) -> dict[str, Any]:
        if node.op == READ_REF:
            return {"op": "ReadVariableOp", "inputs": tuple(inputs)}
        _require_savable(node)
        used = list(dict.fromkeys(each for f in node.functions for each in self.captures(f)))
        attrs, op, dtypes = dict(node.attrs), node.op, node.dtypes
        for name, value in node.attrs.items():
            if isinstance(value, Function) and value in node.functions:
                attrs[name] = self.lifted(value, used, returns_them=name == "body")
            elif isinstance(value, tuple) and value and value[0] in node.functions:
                attrs[name] = tuple(self.lifted(each, used) for each in value)
        extra = [handles[capture] for capture in used]
        if extra or op == CALL:
            if op not in _CALLERS:
                raise _cannot_save(node, "its function uses variables, tables or assets")
            op, types = _CALLERS[op]
            attrs[types] += tuple(value.dtype for value in extra)
            if op == "While":
                dtypes = attrs["T"]
                attrs["output_shapes"] += (_SCALAR,) * len(extra) if attrs["output_shapes"] else ()
        return {"op": op, "inputs": (*inputs, *extra), "attrs": attrs, "dtypes": dtypes}


class _Order:
    """Reads may run side by side. Any other effect waits for all before it."""

    def __init__(self) -> None:
        self._last: list[Node] = []
        self._reads: list[Node] = []

    def before(self, effects: Effect) -> list[Node]:
        if not effects & ~Effect.RANDOM:
            return []
        return self._last + (self._reads if effects & ~(Effect.READ | Effect.RANDOM) else [])

    def add(self, node: Node, effects: Effect) -> None:
        if effects & ~(Effect.READ | Effect.RANDOM):
            self._last, self._reads = [node], []
        elif effects & Effect.READ:
            self._reads.append(node)


def _require_savable(node: Node) -> None:
    is_private = node.op.startswith("_") and not node.op.startswith(
        (CALL, *_TENSORFLOW_PRIVATE_OPS)
    )
    if is_private or isinstance(node.own, Captured):
        raise _cannot_save(node, "it runs Python or JAX code, which TensorFlow has no op for")
    if registry.is_registered(node.op) and any(
        a.is_ref for a in registry.definition(node.op).inputs
    ):
        raise _cannot_save(node, "a function in a SavedModel cannot take a TF1 reference")


def _cannot_save(node: Node, reason: str) -> UnimplementedError:
    return UnimplementedError.because(
        f"cannot save node '{node.name}' (op {node.op}) {node.origin}: {reason}",
        "write that step with other ops, or leave its function out of what is saved",
    )
