"""The driver of local rewrites, which also folds constants and shares equal nodes."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeAlias

import numpy as np

from jtf.compile.at_once import numpy_runner, runs_in_numpy
from jtf.compile.evaluation import LARGEST_FOLD
from jtf.compile.passes.patterns import constant_of, is_stock
from jtf.compile.settings import default_device_type
from jtf.compile.support import bound_kernel, effects_of
from jtf.core import dtypes, registry
from jtf.core.context import AT_ONCE, active_context
from jtf.core.errors import OpError
from jtf.core.graph import Body, Function, Node, Value

Outputs: TypeAlias = Sequence[Value] | None
Rule: TypeAlias = Callable[[Node, "Rewriter"], Outputs]
"""Gives other values for a node's outputs, or None. The node's inputs are already rewritten."""

_DESCRIPTIVE_ATTRS = frozenset({"_class", "_output_shapes", "_user_specified_name"})
_RULES: defaultdict[str, list[Rule]] = defaultdict(list)


def rule(ops: str) -> Callable[[Rule], Rule]:
    """Registers a rule for the nodes of these ops. Its docstring says why it is sound."""

    def register(function: Rule) -> Rule:
        for op in ops.split():
            _RULES[op].append(function)
        return function

    return register


def rewritten(function: Function) -> Function:
    """For a prepared function, all of whose nodes have kernels. Program order is kept."""
    rewriter = Rewriter()
    new = {value: value for value in function.inputs}
    awaited, targets = set(function.targets), []
    for node in function.nodes:
        copy = node.replace(inputs=tuple(new[value] for value in node.inputs))
        outputs = rewriter.add(copy)
        new.update(zip(node.outputs, outputs))
        if node in awaited:
            targets += [value.node for value in outputs] or [copy]
    outputs = [new[value] for value in function.outputs]
    return Function(function.name, Body(function.inputs, outputs, targets), function.attrs)


class Rewriter:
    def __init__(self) -> None:
        self._outputs: dict[Hashable, Sequence[Value]] = {}

    def add(self, node: Node) -> Sequence[Value]:
        """The values that stand for the node's outputs."""
        if (key := _key(node)) is None:
            return self._by_rules(node)
        if key not in self._outputs:
            self._outputs[key] = self._folded(node) or self._by_rules(node)
        return self._outputs[key]

    def emit(self, like: Node, op: str, *inputs: Value | list[Value], **attrs: Any) -> Value:
        """A new op's first output. Its errors name the node that it is `like`."""
        flat: list[Value] = []
        for arg, given in zip(registry.definition(op).inputs, inputs):
            values = given if isinstance(given, list) else [given]
            attrs[arg.count_attr] = len(values)
            if values:
                attrs[arg.type_attr] = values[0].dtype
            flat += values
        attrs.pop("", None)
        node = registry.make_node(op, flat, attrs, like.name, origin=like.origin)
        return self.add(node)[0]

    def constant(self, like: Node, array: np.ndarray) -> Value:
        array = array.copy()
        array.flags.writeable = False
        return self.emit(like, "Const", value=array, dtype=dtypes.as_dtype(array.dtype))

    def _by_rules(self, node: Node) -> Sequence[Value]:
        for attempt in _RULES.get(node.op, ()):
            if is_stock(node) and (outputs := attempt(node, self)) is not None:
                return outputs
        return node.outputs

    def _folded(self, node: Node) -> Outputs:
        arrays = [constant_of(value) for value in node.inputs]
        if not arrays or any(array is None or array.size > LARGEST_FOLD for array in arrays):
            return None
        is_marked = any(name[0] == "_" for name in node.attrs.keys() - _DESCRIPTIVE_ATTRS)
        if (
            is_marked
            or not is_stock(node)
            or not runs_in_numpy(bound_kernel(node, default_device_type()))
        ):
            return None
        token = active_context.set(AT_ONCE)
        try:
            results = numpy_runner(bound_kernel(node, default_device_type()))(arrays)
        except OpError:
            # It must fail when it runs, after the effects that come before it.
            return None
        finally:
            active_context.reset(token)
        if any(result.size > LARGEST_FOLD for result in results):
            return None
        folded = [self.constant(node, result) for result in results]
        return folded if tuple(value.dtype for value in folded) == node.dtypes else None


def _key(node: Node) -> Hashable | None:
    """What equal nodes share. None for one whose outputs its inputs do not settle."""
    if not node.dtypes or node.own is not None or node.functions or effects_of(node):
        return None
    if not all(dtype.is_numpy_compatible for dtype in node.dtypes):
        return None
    attrs = []
    for name in sorted(node.attrs.keys() - _DESCRIPTIVE_ATTRS):
        value = node.attrs[name]
        if isinstance(value, np.ndarray) and value.size > LARGEST_FOLD:
            return None
        attrs.append((name, _exactly(value)))
    return node.op, node.inputs, node.device, *attrs


def _exactly(value: Any) -> Hashable:
    """An attribute as a key that tells 0.0 from -0.0."""
    if isinstance(value, np.ndarray):
        items = tuple(value.flat) if value.dtype.hasobject else value.tobytes()
        return value.dtype, value.shape, items
    if isinstance(value, tuple):
        return tuple(map(_exactly, value))
    return value if isinstance(value, Function) else repr(value)
