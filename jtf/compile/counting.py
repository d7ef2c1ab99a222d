"""Works out how many times a loop runs, by running only its counters."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from jtf.compile.evaluation import Evaluator
from jtf.compile.support import effects_of
from jtf.core import registry
from jtf.core.context import NotCompilable, is_known, truth
from jtf.core.errors import OpError
from jtf.core.graph import ARGUMENT, Function, Node, Value, ancestors

_MOST_TRIPS_COUNTED = 10_000


class Count(NamedTuple):
    trips: int
    counters: dict[int, np.ndarray]
    """For a loop variable's index, its value before each trip and after the last."""


def invariants(body: Function) -> set[int]:
    return {
        i for i, (before, after) in enumerate(zip(body.inputs, body.outputs)) if before == after
    }


def _nodes_for(outputs: Sequence[Value]) -> list[Node]:
    return [node for node in ancestors(value.node for value in outputs) if node.op != ARGUMENT]


def _depends_only_on(function: Function, known: set[int], fixed: set[int]) -> set[Node]:
    """The nodes that need only the values of `known` arguments and the shapes of `fixed` ones."""
    closed = {function.inputs[index].node for index in known}
    shaped = {function.inputs[index].node for index in fixed}
    for node in function.nodes:
        sources = {value.node for value in node.inputs} - closed
        if registry.definition(node.op).shape_only:
            sources -= shaped
        if not (sources or node.functions or effects_of(node)):
            closed.add(node)
    return closed


def count(
    outer: Evaluator, condition: Function, body: Function, args: Sequence[Any]
) -> Count | None:
    fixed = invariants(body)
    known = {i for i, x in enumerate(args) if is_known(x) and (i in fixed or not x.ndim)}
    while True:
        closed = _depends_only_on(body, known, fixed)
        if not (lost := {index for index in known if body.outputs[index].node not in closed}):
            break
        known -= lost
    if not _depends_only_on(condition, known, fixed).issuperset(
        [*condition.nodes, condition.outputs[0].node]
    ):
        return None
    try:
        return _run_counters(outer.nested(), condition, body, list(args), sorted(known - fixed))
    except (OpError, NotCompilable):
        return None


def _run_counters(
    evaluator: Evaluator, condition: Function, body: Function, args: list[Any], slots: list[int]
) -> Count | None:
    outputs = [body.outputs[slot] for slot in slots]
    nodes = _nodes_for(outputs)
    history = [[args[slot] for slot in slots]]
    while len(history) <= _MOST_TRIPS_COUNTED:
        going = truth(*evaluator.call(condition, args))
        if not is_known(going) or evaluator.failure is not None:
            return None
        if not going:
            return Count(len(history) - 1, dict(zip(slots, map(np.stack, zip(*history)))))
        history.append(evaluator.evaluate(nodes, dict(zip(body.inputs, args)), outputs))
        if not all(is_known(x) and not x.ndim and not x.dtype.hasobject for x in history[-1]):
            return None
        for slot, value in zip(slots, history[-1]):
            args[slot] = value
    return None
