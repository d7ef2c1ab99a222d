"""Plans how functions of one element run on a block.

The fused graph is cut into steps. Numeric ops become one MapDefun, hence one `vmap`. Ops that take
any shape get the columns as they are. Whatever is left runs row by row, between the others.
"""

from collections.abc import Callable, Iterable, Sequence
from itertools import groupby
from typing import Any, Literal

import numpy as np

from jtf.compile.at_once import on_host
from jtf.compile.program import program_for
from jtf.compile.settings import default_device_type
from jtf.compile.support import bound_kernel, effects_of, host_reason
from jtf.core import dtypes as dt
from jtf.core.context import AT_ONCE
from jtf.core.graph import ARGUMENT, Body, Function, Node, Value, argument
from jtf.core.opdef import Effect, Need
from jtf.core.registry import definition, make_node
from jtf.core.shapes import UNKNOWN_SHAPE
from jtf.data.batch_rules import parsed_rows, parses_blocks, takes_blocks
from jtf.data.blocks import Block, Column, rows_that_fit, stacked
from jtf.data.functions import Traced
from jtf.data.fusing import Fused, NotVectorisable, describe
from jtf.data.stages import Run
from jtf.ops.random.philox import skipped

Method = Literal["compiled", "batched", "parsed", "rows"]
Mapper = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]

_MOST_PADDING = 4
_CHEAP_BYTES = 1 << 18


class Step:
    """Some nodes as a function: of the values that vary by row, and then of the shared ones."""

    def __init__(
        self, method: Method, nodes: Sequence[Node], outputs: list[Value], plan: "Plan"
    ) -> None:
        self.method, self.nodes, self.outputs = method, nodes, outputs
        # What is the same for every row is computed by each step that needs it.
        needed, pending = set(nodes), [*(v for node in nodes for v in node.inputs), *outputs]
        inputs: dict[Value, Value] = {}
        while pending:
            if (value := pending.pop()).node in needed or value in inputs:
                continue
            if value in plan.varying or value.node.op == ARGUMENT:
                inputs[value] = argument(f"input_{len(inputs)}", value.dtype)
            else:
                needed.add(value.node)
                pending += value.node.inputs
        self.varying = [value for value in inputs if value in plan.varying]
        self.shared = [value for value in inputs if value not in plan.varying]
        values, targets = dict(inputs), []
        for node in (node for node in plan.fused.nodes if node in needed):
            copy = node.replace(inputs=tuple(values[value] for value in node.inputs))
            values.update(zip(node.outputs, copy.outputs))
            targets += [copy] if effects_of(node) & Effect.ASSERT else []
        arguments = [values[value] for value in (*self.varying, *self.shared)]
        self.function = Function("step", Body(arguments, [values[v] for v in outputs], targets))
        is_elementwise = all(takes_blocks(n, plan.varying, plan.fused.facts) for n in nodes)
        self._mapped = None if is_elementwise or method != "compiled" else self._map_defun()
        self._sizes: set[int] = set()

    def _map_defun(self) -> Function:
        inputs = [argument(value.node.name, value.dtype) for value in self.function.inputs]
        attrs = {
            "f": self.function,
            "Targuments": tuple(value.dtype for value in self.varying),
            "Tcaptured": tuple(value.dtype for value in self.shared),
            "output_types": tuple(value.dtype for value in self.outputs),
            "output_shapes": (UNKNOWN_SHAPE,) * len(self.outputs),
        }
        node = make_node("MapDefun", inputs, attrs, "map")
        return Function("map", Body(inputs, node.outputs, [node]))

    def __call__(self, block: Block, shared: Sequence[Any], mapper: Mapper) -> Sequence[Column]:
        if self.method != "rows":
            columns = [*map(stacked, block.columns)]
            if not any(type(column) is list for column in columns):
                return self._together(block.size, columns, shared)

        def one(element: Sequence[Any]) -> list[Any]:
            return on_host(AT_ONCE.call(self.function, [*element, *shared]))

        return Block.of([*mapper(one, block.elements())]).columns

    def _together(self, size: int, columns: list[Any], shared: Sequence[Any]) -> list[Column]:
        if self.method == "compiled" and (padded := self._padded_size(size, columns)) > size:
            # A repeated row cannot fail unless a real one does.
            indices = np.minimum(np.arange(padded), size - 1)
            columns = [column.take(indices, axis=0) for column in columns]
        if self._mapped:
            results = on_host(program_for(self._mapped)([*columns, *shared]))
        else:
            results = on_host(AT_ONCE.call(self.function, [*columns, *shared]))
        if self.method == "parsed":
            return parsed_rows(self.nodes[0], results, size)
        return [result[:size] for result in results]

    def _padded_size(self, size: int, columns: Sequence[np.ndarray]) -> int:
        """A power of two: one that is compiled already, unless that would waste much."""
        row_bytes = sum(column.nbytes for column in columns) // size
        most = max(size * _MOST_PADDING, _CHEAP_BYTES // max(row_bytes, 1))
        fitting = (each for each in tuple(self._sizes) if size <= each <= most)
        self._sizes.add(padded := min(fitting, default=1 << (size - 1).bit_length()))
        return padded


class Plan:
    """Raises NotVectorisable if no part of the functions can take a block."""

    def __init__(self, functions: Sequence[Traced], ends_in_test: bool) -> None:
        self.fused = fused = Fused(functions, ends_in_test)
        self.varying = {*fused.inputs, *(v for d in fused.draws for v in (d.key, d.counter))}
        self._from_data = set(self.varying)
        self.obstacles: list[str] = []
        """Why each of the nodes that run row by row does."""
        methods = {node: method for node in fused.nodes if (method := self._method(node))}
        if set(methods.values()) == {"rows"}:
            raise NotVectorisable(self.obstacles[0])
        runs = groupby(methods, lambda node: (methods[node], methods[node] == "parsed" and node))
        self.steps: list[Step] = []
        wanted = dict.fromkeys(fused.required)
        for method, nodes in reversed([(key[0], list(nodes)) for key, nodes in runs]):
            outputs = [v for n in nodes for v in n.outputs if v in wanted or method == "parsed"]
            self.steps.insert(0, Step(method, nodes, outputs, self))
            wanted.update(dict.fromkeys(self.steps[0].varying))
        checks = [n for n in fused.nodes if n not in methods and effects_of(n) & Effect.ASSERT]
        constants = [value for value in dict.fromkeys(fused.required) if value not in self.varying]
        self._once = Step("rows", checks, constants, self) if checks or constants else None
        self.most_rows = rows_that_fit(max(map(self._bytes_in, self.varying), default=0))

    def _bytes_in(self, value: Value) -> int:
        return (self.fused.facts[value].shape.num_elements() or 1) * value.dtype.numpy.itemsize

    def _method(self, node: Node) -> Method | None:
        if self.varying.isdisjoint(node.inputs):
            return None
        self.varying.update(node.outputs)
        if not (self._from_data.isdisjoint(node.inputs) or definition(node.op).shape_only):
            self._from_data.update(node.outputs)
        if parses_blocks(node, self.varying, self.fused.facts):
            return "parsed"
        if (reason := self._obstacle(node)) is None:
            return "compiled"
        if takes_blocks(node, self.varying, self.fused.facts):
            return "batched"
        self.obstacles.append(f"{describe(node)}: {reason}")
        return "rows"

    def _obstacle(self, node: Node) -> str | None:
        device_type = default_device_type()
        if reason := host_reason(node, device_type):
            return reason
        if any(v.dtype in (dt.resource, dt.variant) for v in (*node.inputs, *node.outputs)
               if v in self.varying):  # fmt: skip
            return "it works on lists or datasets"
        bound = bound_kernel(node, device_type)
        for arg, value in zip(bound.args, node.inputs):
            if arg.need is Need.STATIC and value in self._from_data:
                return f"its input '{arg.name}' decides a shape, and differs between elements"
        return None

    def __call__(self, run: Run, block: Block, captured: Sequence[Any], mapper: Mapper) -> Block:
        """If this raises, it has changed nothing."""
        fused, size = self.fused, block.size
        values = dict(zip((*fused.inputs, *fused.captures), (*block.columns, *captured)))
        for draw in fused.draws:
            low, high, key = draw.function.states(run)[draw.stream]
            lows = low + np.arange(size, dtype=np.uint64) * np.uint64(draw.stride)
            values[draw.counter] = np.stack([lows, high + (lows < low)], axis=1)
            values[draw.key] = np.full((size, 1), key)
        if once := self._once:
            results = on_host(AT_ONCE.call(once.function, [values[v] for v in once.shared]))
            values.update(zip(once.outputs, ([result] * size for result in results)))
        for step in self.steps:
            columns, shared = ([values[v] for v in group] for group in (step.varying, step.shared))
            values.update(zip(step.outputs, step(Block(size, columns), shared, mapper)))
        for draw in fused.draws:
            states = draw.function.states(run)
            states[draw.stream] = skipped(states[draw.stream], size * draw.stride)
        return Block(size, [values[value] for value in fused.outputs])


def plan_for(functions: Sequence[Traced], ends_in_test: bool) -> Plan | str:
    """The plan, or the reason that there is none."""
    key, known = (Plan, *functions), functions[-1].function.derived
    if key not in known:
        try:
            known[key] = Plan(functions, ends_in_test)
        except NotVectorisable as obstacle:
            known[key] = str(obstacle)
    return known[key]
