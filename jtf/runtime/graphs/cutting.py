"""The part of a graph between some feeds and fetches, as a function."""

from collections.abc import Callable, Mapping, Sequence
from operator import attrgetter
from typing import Any

from jtf.compile.passes.simplifying import with_functions
from jtf.core.graph import ARGUMENT, Body, Function, Node, Value, argument
from jtf.formats.graphs.builder import READ_REF
from jtf.formats.graphs.importer import PLACEHOLDERS
from jtf.runtime.graphs.elements import GraphTensor, Operation


class Cutter:
    """Copies nodes, and those of the functions that they run, passing each through `change`."""

    def __init__(self, change: Callable[[Node], Node] = lambda node: node) -> None:
        self._change = change
        self._functions: dict[Function, Function] = {}

    def cut(self, feeds: Sequence[GraphTensor], fetches: Sequence[Any]) -> Function:
        """Its outputs are the tensors among `fetches`. It also runs the operations among them."""
        arguments = [argument(tensor.value.node.name, tensor.dtype) for tensor in feeds]
        fed = {tensor.value: value for tensor, value in zip(feeds, arguments)}
        for tensor, value in zip(feeds, arguments):
            if hasattr(tensor, "handle"):  # Each consumer of a reference has its own read.
                reads = (n for n in tensor.graph.applied if n.op == READ_REF)
                fed |= {Value(n, 0): value for n in reads if n.inputs[0] == tensor.handle.value}
        outputs = [each.value for each in fetches if not isinstance(each, Operation)]
        targets = [each.node for each in fetches if isinstance(each, Operation)]
        return Function("run", self._copy(Body(arguments, outputs, targets), fed))

    def _function(self, old: Function) -> Function:
        if old not in self._functions:
            self._functions[old] = Function(old.name, lambda: self._copy(old.body, {}), old.attrs)
        return self._functions[old]

    def _copy(self, body: Body, fed: Mapping[Value, Value]) -> Body:
        def awaited(nodes: Sequence[Node]) -> list[Node]:
            return [n for n in nodes if not (n.op in PLACEHOLDERS and Value(n, 0) in fed)]

        def sources(values: Sequence[Value], controls: Sequence[Node]) -> set[Node]:
            return {*(value.node for value in values if value not in fed), *awaited(controls)}

        needed = sources(body.outputs, body.targets)
        pending = list(needed)
        while pending:
            node = pending.pop()
            fresh = sources(node.inputs, node.controls) - needed
            needed |= fresh
            pending += fresh
        copies = {node: node for node in needed if node.op == ARGUMENT}

        def values(old: Sequence[Value]) -> tuple[Value, ...]:
            return tuple(fed.get(v) or Value(copies.get(v.node, v.node), v.port) for v in old)

        for node in sorted(needed - copies.keys(), key=attrgetter("serial")):
            attrs = with_functions(node, self._function) if node.functions else node.attrs
            controls = tuple(copies[each] for each in awaited(node.controls))
            copy = node.replace(inputs=values(node.inputs), attrs=attrs, controls=controls)
            copies[node] = self._change(copy)
        for node in needed:
            if any(value.node.serial > node.serial for value in node.inputs):  # A TF1 loop.
                copies[node].inputs = values(node.inputs)
        return Body(body.inputs, values(body.outputs), [copies[n] for n in awaited(body.targets)])
