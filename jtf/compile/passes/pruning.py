"""Removes the results of loops and conditionals that nothing uses, and the work behind them.

Saved functions often keep every intermediate value for a gradient that is never asked for.
"""

from collections.abc import Collection, Sequence
from typing import Any, TypeVar

from jtf.compile.passes.simplifying import CASES, IFS, WHILES, Prepare, with_functions
from jtf.core.graph import Body, Function, Node, Value

T = TypeVar("T")


def _picked(items: Sequence[T], kept: Sequence[int]) -> tuple[T, ...]:
    return tuple(items[index] for index in kept) if items else ()


def _used_arguments(function: Function, results: Collection[int]) -> set[int]:
    outputs = _picked(function.outputs, sorted(results))
    nodes = Function(function.name, Body(function.inputs, outputs, function.targets)).nodes
    used = {*outputs, *(value for node in nodes for value in node.inputs)}
    return {index for index, value in enumerate(function.inputs) if value in used}


def _live_variables(loop: Node, wanted: set[int]) -> list[int]:
    live = wanted | _used_arguments(loop.attrs["cond"], [0])
    while not (more := _used_arguments(loop.attrs["body"], live)) <= live:
        live |= more
    return sorted(live)


def drop_unused_results(function: Function, prepare: Prepare) -> Function:
    used, alive = set(function.outputs), set(function.targets)
    kept: dict[Node, list[int]] = {}
    for node in reversed(function.nodes):
        inputs = node.inputs
        wanted = {value.port for value in node.outputs if value in used}
        if node.dtypes and not wanted and node not in alive:
            continue
        if node.op in WHILES | IFS | CASES:
            live = _live_variables(node, wanted) if node.op in WHILES else sorted(wanted)
            if len(live) < len(node.dtypes):
                kept[node] = live
                inputs = _picked(inputs, live) if node.op in WHILES else inputs
        alive.add(node)
        used.update(inputs)
    if not kept:
        return function
    copies: dict[Node, Node] = {}

    def value_for(old: Value) -> Value:
        port = kept[old.node].index(old.port) if old.node in kept else old.port
        return Value(copies.get(old.node, old.node), port)

    for node in filter(alive.__contains__, function.nodes):
        slim = _slimmed(node, kept[node], prepare) if node in kept else node
        copies[node] = slim.replace(inputs=tuple(map(value_for, slim.inputs)))
    outputs = list(map(value_for, function.outputs))
    targets = [copies[target] for target in function.targets]
    return Function(function.name, Body(function.inputs, outputs, targets))


def _slimmed(node: Node, live: list[int], prepare: Prepare) -> Node:
    is_loop = node.op in WHILES

    def slim(old: Function) -> Function:
        inputs = _picked(old.inputs, live) if is_loop else old.inputs
        outputs = old.outputs if old is node.attrs.get("cond") else _picked(old.outputs, live)
        return prepare(Function(old.name, Body(inputs, outputs, old.targets), old.attrs))

    attrs: dict[str, Any] = with_functions(node, slim)
    for name in ("T" if is_loop else "Tout", "output_shapes"):
        attrs[name] = _picked(attrs[name], live)
    inputs = _picked(node.inputs, live) if is_loop else node.inputs
    return node.replace(inputs=inputs, attrs=attrs, dtypes=_picked(node.dtypes, live))
