"""An IR function as a pure JAX function of its state and inputs."""

from collections.abc import Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jtf.compile.bound import describe_node
from jtf.compile.checks import Alarm, Report
from jtf.compile.embedding.differentiable import DifferentiableTracer
from jtf.compile.embedding.exact import exactly
from jtf.compile.executable import is_numeric
from jtf.compile.passes import prepared
from jtf.compile.regions import Region, needed_values, static_edges
from jtf.compile.support import host_reason, require_support
from jtf.core.context import NotCompilable
from jtf.core.errors import InvalidArgumentError, UnimplementedError
from jtf.core.graph import Function, Node, Value, nested_nodes
from jtf.core.resources import Cell, VariableCell
from jtf.ops.random.streams import Stream, stream_value

_MOST_LISTED = 12


class Embedded:
    def __init__(self, function: Function, device_type: str, report: Report | None) -> None:
        self.function, self.device_type, self.report = prepared(function), device_type, report
        nodes = self.function.nodes
        require_support(nodes, device_type)
        _refuse_host_ops(self.function, device_type)
        owned = dict.fromkeys(node.own for node in nested_nodes(nodes))
        self.variables = [cell for cell in owned if isinstance(cell, VariableCell)]
        self._streams = [cell for cell in owned if isinstance(cell, Stream)]
        region = Region.whole(self.function)
        needed = needed_values(region, static_edges(nodes, device_type), device_type)
        self.deciding_inputs = {i for i, value in enumerate(region.inputs) if value in needed}
        """The inputs whose values decide a shape."""

    def __call__(
        self,
        state: Mapping[VariableCell, Any],
        inputs: Sequence[Any],
        key: Any,
    ) -> tuple[list[Any], dict[Cell, Any], Any]:
        """The outputs, the variables that changed, and the failure. NumPy inputs stay known."""
        changed: list[Cell] = []

        def run(values: list[Any], traced: dict[int, Any], key: Any) -> Any:
            before: dict[Cell, Any] = {cell: cell.value for cell in self.variables}
            before |= {c: jnp.asarray(v, c.dtype.numpy) for c, v in zip(state, values)}
            before |= {s: _stream(s, key, number) for number, s in enumerate(self._streams)}
            args = [
                jnp.asarray(traced[i], value.dtype.numpy) if i in traced else inputs[i]
                for i, value in enumerate(self.function.inputs)
            ]
            tracer = DifferentiableTracer(self.device_type, before, self.report or Alarm())
            outputs = tracer.call(self.function, args)
            changes = tracer.changes(before)
            if key is None and any(isinstance(cell, Stream) for cell in changes):
                raise InvalidArgumentError.because(
                    f"'{self.function.name}' draws random numbers", "pass rng=jax.random.key(seed)"
                )
            if not all(map(is_numeric, outputs)):
                raise NotCompilable("it returns strings, lists or resources")
            changed.extend(cell for cell in changes if not isinstance(cell, Stream))
            found = tracer.failure if self.report else None
            # As 32-bit words, which pass unharmed through code that has 64-bit types off.
            failure = None if found is None else lax.bitcast_convert_type(found, np.int32)
            return list(map(jnp.asarray, outputs)), [changes[cell] for cell in changed], failure

        traced = {i: x for i, x in enumerate(inputs) if not isinstance(x, np.ndarray)}
        try:
            outputs, values, failure = exactly(run, list(state.values()), traced, key)
        except NotCompilable as obstacle:
            raise UnimplementedError.because(
                f"'{self.function.name}' cannot be a JAX function: {obstacle.reason}",
                "call it directly, or pass what decides a shape as a Python or NumPy value",
                describe_node(obstacle.node) if obstacle.node else "",
            ) from None
        return outputs, dict(zip(changed, values)), failure


def _stream(stream: Stream, key: Any, number: int) -> Any:
    if key is None:
        return np.asarray(stream.value)
    return stream_value(jax.random.bits(jax.random.fold_in(key, number), (4,), np.uint32))


def _refuse_host_ops(function: Function, device_type: str) -> None:
    reasons = {node: host_reason(node, device_type) for node in function.nodes}
    host = {node: reason for node, reason in reasons.items() if reason}
    if not host:
        return
    after_host: set[Node] = set()
    for node in function.nodes:
        if node in host or any(value.node in after_host for value in node.inputs):
            after_host.add(node)
    before_host = set(host)
    for node in reversed(function.nodes):
        if node in before_host:
            before_host.update(value.node for value in node.inputs)

    def crossing(consumers: set[Node], producers: set[Node]) -> str:
        edges = (v for node in function.nodes if node in consumers for v in node.inputs)
        return _listed([v.name for v in edges if v.node in producers and _is_data(v)]) or "none"

    rest = set(function.nodes) - before_host
    ops = _listed([f"{node.op} ('{node.name}': {reason})" for node, reason in host.items()])
    raise UnimplementedError.because(
        f"'{function.name}' has ops that run only on the host, outside JAX: {ops}",
        "call it directly, or split it in two: in its code or export, or for a TF1 or frozen graph "
        "with jtf.load(path, inputs=..., outputs=...). Tensors to feed, after the "
        f"host ops: {crossing(rest, after_host & before_host)}. Tensors to fetch, before them: "
        f"{crossing(set(host), set(function.nodes) - after_host)}",
    )


def _is_data(value: Value) -> bool:
    return bool(value.node.inputs) and not value.dtype.numpy.hasobject


def _listed(items: Sequence[str]) -> str:
    distinct = list(dict.fromkeys(items))
    return ", ".join(distinct[:_MOST_LISTED]) + (", ..." if len(distinct) > _MOST_LISTED else "")
