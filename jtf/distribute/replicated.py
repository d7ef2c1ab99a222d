"""A function as one sharded JAX computation, whose variable updates are left to the caller."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jtf.api import random
from jtf.compile.bound import describe_node
from jtf.compile.passes import prepared
from jtf.compile.support import effects_of
from jtf.core import dtypes as dt
from jtf.core.errors import InvalidArgumentError, UnimplementedError
from jtf.core.graph import ARGUMENT, Body, Function, Node, Value, argument, nodes_inside
from jtf.core.opdef import Effect
from jtf.core.registry import make_node
from jtf.distribute.replica_context import REPLICA_ID, REPLICA_SUM
from jtf.runtime.bridge import to_jax
from jtf.runtime.loading import Signature
from jtf.runtime.specs import TensorSpec
from jtf.runtime.tensor import EagerTensor
from jtf.runtime.variables import (
    Variable,
    VariableAggregation,
    VariableSynchronization,
    variable_of,
)

_UPDATES = ("AssignVariableOp", "AssignAddVariableOp", "AssignSubVariableOp")

Inputs = Mapping[int, Sequence[Any]]
"""The arguments of some replicas, by their indices. They have equal shapes."""


class Outcome(NamedTuple):
    outputs: list[Any]
    updates: dict[int, tuple[Variable, str, Any]]
    """The op and its operand, by the variable's id."""


class Replicated:
    def __init__(self, function: Function, devices: Sequence[Any]) -> None:
        function, self.sums, self.rounds = _with_sums_exposed(prepared(function))
        self._devices, self._updates = devices, _updates(function)
        self._outputs = [*function.outputs, *(node.inputs[1] for node in self._updates)]
        targets = [node for node in function.targets if node not in self._updates]
        pure = Function(function.name, Body(function.inputs, self._outputs + self.sums, targets))
        specs = _specs(pure.inputs), _specs(pure.outputs)
        signature = Signature(function.name, *specs, lambda: pure, positional=True)
        self._fn, _ = to_jax(signature, "return", device_type=devices[0].platform)
        self._is_random = any(effects_of(node) & Effect.RANDOM for node in pure.nodes)
        self._mapped = jax.jit(jax.vmap(self._one_replica, in_axes=(None, None, 0, 0)))

    def _one_replica(self, params: Any, shared: Any, args: Sequence[Any], seed: Any) -> Any:
        outputs, _, failure = self._fn(params, *args, *shared, rng=jax.random.key(seed))
        flat = list(outputs.values())
        return flat[: len(self._outputs)], flat[len(self._outputs) :], failure

    def bound(self, inputs: Inputs) -> Callable[[Any], Any]:
        """The computation for these replicas. It takes the totals over all replicas, if known."""
        mesh = Mesh(np.array([self._devices[index] for index in inputs]), ("replica",))
        whole, split = (NamedSharding(mesh, PartitionSpec(*axes)) for axes in ((), ("replica",)))
        params = {name: np.asarray(cell.value) for name, cell in self._fn.cells.items()}
        stacked = [*map(np.stack, zip(*inputs.values())), np.array([*inputs], np.int32)]
        seeds = np.zeros(len(inputs), np.int64)
        if self._is_random:
            seeds = random.uniform(seeds.shape, 0, 2**62, dt.int64).numpy()
        with jax.enable_x64(True):
            params, own = jax.device_put(params, whole), jax.device_put((stacked, seeds), split)

        def compute(totals: Any) -> Any:
            blanks = [np.zeros((), value.dtype.numpy) for value in self.sums]
            with jax.enable_x64(True):
                return self._mapped(params, [np.array(bool(totals)), *(totals or blanks)], *own)

        return compute

    def outcomes(self, inputs: Inputs, outputs: Sequence[Any], failure: Any) -> dict[int, Outcome]:
        self._fn.check(failure)
        columns = [*map(np.asarray, outputs)]
        return {index: self._row(columns, row) for row, index in enumerate(inputs)}

    def _row(self, columns: Sequence[np.ndarray], row: int) -> Outcome:
        tensors = [EagerTensor(x[row, ...], v.dtype) for x, v in zip(columns, self._outputs)]
        count = len(tensors) - len(self._updates)
        updates = zip(self._updates.items(), tensors[count:])
        return Outcome(tensors[:count], {id(v): (v, node.op, x) for (node, v), x in updates})


def run_together(groups: Sequence[tuple[Replicated, Inputs]]) -> dict[int, Outcome]:
    """Replicas whose inputs differ in shape cannot share a computation, or its sums.

    Their groups then run again with the totals of the round before, until all those are right.
    """
    computations = [replicated.bound(inputs) for replicated, inputs in groups]
    results = [compute(None) for compute in computations]
    for _ in range(max(each.rounds for each, _ in groups) if len(groups) > 1 else 0):
        sums = [[np.asarray(rows)[0, ...] for rows in result[1]] for result in results]
        if len({tuple((x.dtype, x.shape) for x in each) for each in sums}) > 1:
            raise InvalidArgumentError.because(
                "the replicas pass values of different shapes or types to all_reduce",
                "add up each replica's rows first, since a short batch leaves some with fewer",
            )
        totals = [np.asarray(np.sum(parts, 0, parts[0].dtype)) for parts in zip(*sums)]
        results = [compute(totals) for compute in computations]
    outcomes: dict[int, Outcome] = {}
    for (replicated, inputs), (outputs, _, failure) in zip(groups, results):
        outcomes |= replicated.outcomes(inputs, outputs, failure)
    return outcomes


def _with_sums_exposed(function: Function) -> tuple[Function, list[Value], int]:
    """The function with more inputs: the replica's id, and whether and what totals replace sums.

    Also gives the sums, and the length of the longest chain of them.
    """
    replica, has_totals = argument("replica", dt.int32), argument("has_totals", dt.bool_)
    sums: dict[Value, Value] = {}
    new: dict[Value, Value] = {}
    copies: dict[Node, Node] = {}
    depths: dict[Node, int] = {}
    for node in function.nodes:
        if any(each.op in (REPLICA_ID, REPLICA_SUM) for each in nodes_inside(node)):
            raise UnimplementedError.because(
                "the replica context cannot be used inside a loop or a conditional",
                "use it before or after",
                describe_node(node),
            )
        before = max((depths.get(value.node, 0) for value in node.inputs), default=0)
        depths[node] = before + (node.op == REPLICA_SUM)
        if node.op == REPLICA_ID:
            new[node.outputs[0]] = replica
        elif node.op != ARGUMENT:
            copies[node] = copy = node.replace(
                inputs=tuple(new.get(value, value) for value in node.inputs),
                controls=tuple(copies[each] for each in node.controls if each in copies),
            )
            new.update(zip(node.outputs, copy.outputs))
        if node.op == REPLICA_SUM:
            (own,) = copy.outputs
            sums[own] = argument(f"total_{len(sums)}", own.dtype)
            choice = make_node("SelectV2", [has_totals, sums[own], own], {"T": own.dtype}, "total")
            new[node.outputs[0]] = choice.outputs[0]
    inputs = [*function.inputs, replica, has_totals, *sums.values()]
    targets = [copies[node] for node in function.targets if node in copies]
    body = Body(inputs, [new.get(value, value) for value in function.outputs], targets)
    return Function(function.name, body), list(sums), max(depths.values(), default=0)


def _specs(values: Sequence[Value]) -> dict[str, TensorSpec]:
    # JAX sorts the keys of a dict.
    return {f"x{index:06}": TensorSpec(None, value.dtype) for index, value in enumerate(values)}


def _updates(function: Function) -> dict[Node, Variable]:
    """The function's writes. They can wait until it ends, as nothing after them may see them."""
    found: dict[Node, Variable] = {}
    written: set[Any] = set()
    for node in function.nodes:
        used = {
            *(value.node.own for value in node.inputs),
            *(each.own for each in nodes_inside(node)),
        }
        is_plain = node.op in _UPDATES and node.inputs[0].node.own is not None
        if used & written or (effects_of(node) & Effect.WRITE and not is_plain):
            raise UnimplementedError.because(
                "in strategy.run, a variable can change only by one assign, assign_add or "
                "assign_sub, after its last read and outside loops and branches",
                "return the values, reduce them, and change the variable after strategy.run",
                describe_node(node),
            )
        if is_plain:
            written.add(cell := node.inputs[0].node.own)
            found[node] = _aggregating(variable_of(EagerTensor(cell, dt.resource)))
    return found


def _aggregating(variable: Variable | None) -> Variable:
    if variable is None:
        raise ValueError("A variable that strategy.run changes has been deleted.")
    if variable.synchronization is VariableSynchronization.ON_READ:
        raise UnimplementedError.because(
            f"variable '{variable.name}' is synchronised on reading", "leave out `synchronization`"
        )
    if variable.aggregation is VariableAggregation.MEAN and not variable.dtype.is_floating:
        raise ValueError(f"Variable '{variable.name}' must be floating to have aggregation MEAN.")
    return variable
