"""Joins neighbouring functions into one graph, in which random ops take their state as inputs."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from jtf.compile.inference import Fact, infer
from jtf.compile.support import effects_of
from jtf.core import dtypes as dt
from jtf.core.graph import Attrs, Node, Value, argument
from jtf.core.opdef import Effect
from jtf.core.registry import definition, make_node
from jtf.core.shapes import TensorShape
from jtf.data.functions import Traced
from jtf.ops.random.basic import PHILOX
from jtf.ops.random.streams import BLOCKS_PER_OUTPUT

_STATELESS = {
    "RandomUniform": "StatelessRandomUniformV2",
    "RandomUniformInt": "StatelessRandomUniformIntV2",
    "RandomStandardNormal": "StatelessRandomNormalV2",
    "TruncatedNormal": "StatelessTruncatedNormalV2",
}


class NotVectorisable(Exception):
    """Its message says why a function has to run element by element."""


class Draw(NamedTuple):
    """A random op. Each element's counter is `stride` further on than that of the one before."""

    function: Traced
    stream: int
    stride: int
    key: Value
    counter: Value


def describe(node: Node) -> str:
    return f"'{node.name}' ({node.op})"


class Fused:
    """With `ends_in_test`, the last function is a predicate, and adds its result as an output."""

    def __init__(self, functions: Sequence[Traced], ends_in_test: bool) -> None:
        self.nodes: list[Node] = []
        self.facts: dict[Value, Fact] = {}
        self.draws: list[Draw] = []
        self.captures: list[Value] = []
        self.required: list[Value] = []
        """The results of every function. One that is not used must still be able to fail."""
        first = functions[0]
        count = len(first.function.inputs) - len(first.captures)
        self.inputs = self.outputs = self._arguments(first, slice(count))
        for traced in functions:
            if traced.side_effect:
                raise NotVectorisable(f"{describe(traced.side_effect)} has side effects")
            captures = self._arguments(traced, slice(len(self.outputs), None))
            self.captures += captures
            results = self._inline(traced, [*self.outputs, *captures])
            self.required += results
            is_test = ends_in_test and traced is functions[-1]
            self.outputs = [*self.outputs, *results] if is_test else results

    def _argument(self, dtype: dt.DType, shape: Any) -> Value:
        value = argument(f"input_{len(self.facts)}", dtype)
        self.facts[value] = Fact(TensorShape(shape))
        return value

    def _arguments(self, traced: Traced, span: slice) -> list[Value]:
        pairs = zip(traced.function.inputs[span], traced.input_shapes[span])
        return [self._argument(value.dtype, shape) for value, shape in pairs]

    def _add(self, node: Node) -> list[Value]:
        facts = infer(node, [self.facts[value] for value in node.inputs])
        if definition(node.op).shape_only and all(fact.value is not None for fact in facts):
            return [self._constant(np.asarray(fact.value)) for fact in facts]
        self.nodes.append(node)
        self.facts.update(zip(node.outputs, facts))
        return node.outputs

    def _constant(self, value: np.ndarray) -> Value:
        attrs = {"value": value, "dtype": dt.as_dtype(value.dtype)}
        return self._add(make_node("Const", [], attrs, "constant"))[0]

    def _inline(self, traced: Traced, arguments: Sequence[Value]) -> list[Value]:
        values = dict(zip(traced.function.inputs, arguments))
        for node in traced.function.nodes:
            copy = node.replace(inputs=tuple(values[value] for value in node.inputs), controls=())
            if effects_of(node) & Effect.RANDOM:
                copy = self._stateless(traced, copy)
            values.update(zip(node.outputs, self._add(copy)))
        results = [values[value] for value in traced.function.outputs]
        for value, shape in zip(results, traced.output_shapes):
            if self.facts[value].shape.rank is None:
                self.facts[value] = Fact(shape)
        return results

    def _stateless(self, traced: Traced, node: Node) -> Node:
        """Gives each element the numbers that it would get if the elements took turns."""
        if node.op not in _STATELESS:
            raise NotVectorisable(f"{describe(node)} draws its random numbers in turn")
        shape, *bounds = node.inputs
        count = infer(node, [self.facts[value] for value in node.inputs])[0].shape.num_elements()
        if count is None:
            raise NotVectorisable(f"how many numbers {describe(node)} draws is not known")
        key, counter = self._argument(dt.uint64, [1]), self._argument(dt.uint64, [2])
        stream = [id(each) for each in traced.streams].index(id(node.own))
        self.draws.append(Draw(traced, stream, count * BLOCKS_PER_OUTPUT, key, counter))
        attrs: Attrs = {"dtype": node.dtypes[0], "Tshape": shape.dtype}
        inputs = [shape, key, counter, self._constant(np.array(PHILOX, np.int32)), *bounds]
        return make_node(_STATELESS[node.op], inputs, attrs, node.name)
