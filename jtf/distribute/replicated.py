"""A function as one sharded JAX computation, whose variable updates are left to the caller."""

from collections.abc import Mapping, Sequence
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jtf.api import random
from jtf.compile.bound import describe_node
from jtf.compile.passes import prepared
from jtf.compile.support import effects_of
from jtf.core import dtypes as dt
from jtf.core.errors import UnimplementedError
from jtf.core.graph import Body, Function, Node, Value, nested_nodes
from jtf.core.opdef import Effect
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


class Replicated:
    def __init__(self, function: Function, devices: Sequence[Any]) -> None:
        function = prepared(function)
        self._devices, self._updates = devices, _updates(function, len(devices))
        self._outputs = [*function.outputs, *(node.inputs[1] for node in self._updates)]
        targets = [node for node in function.targets if node not in self._updates]
        pure = Function(function.name, Body(function.inputs, self._outputs, targets))
        specs = _specs(pure.inputs), _specs(pure.outputs)
        signature = Signature(function.name, *specs, lambda: pure, positional=True)
        self._fn, _ = to_jax(signature, "return", device_type=devices[0].platform)
        self._is_random = any(effects_of(node) & Effect.RANDOM for node in pure.nodes)
        self._mapped = jax.jit(jax.vmap(self._one_replica, in_axes=(None, 0, 0)))

    def _one_replica(self, params: Any, args: Sequence[Any], seed: Any) -> Any:
        outputs, _, failure = self._fn(params, *args, rng=jax.random.key(seed))
        return list(outputs.values()), failure

    def __call__(self, inputs: Mapping[int, Sequence[Any]]) -> dict[int, Any]:
        """For each of these replicas, whose inputs have equal shapes: outputs and updates."""
        mesh = Mesh(np.array([self._devices[index] for index in inputs]), ("replica",))
        whole, split = (NamedSharding(mesh, PartitionSpec(*axes)) for axes in ((), ("replica",)))
        params = {name: np.asarray(cell.value) for name, cell in self._fn.cells.items()}
        stacked = [np.stack(column) for column in zip(*inputs.values())]
        seeds = np.zeros(len(inputs), np.int64)
        if self._is_random:
            seeds = random.uniform(seeds.shape, 0, 2**62, dt.int64).numpy()
        with jax.enable_x64(True):
            placed = jax.device_put(params, whole), *jax.device_put((stacked, seeds), split)
            outputs, failure = self._mapped(*placed)
        self._fn.check(failure)
        columns = [*map(np.asarray, outputs)]
        return {index: self._row(columns, row) for row, index in enumerate(inputs)}

    def _row(self, columns: Sequence[np.ndarray], row: int) -> tuple[list[Any], dict[int, Any]]:
        tensors = [EagerTensor(x[row, ...], v.dtype) for x, v in zip(columns, self._outputs)]
        count = len(tensors) - len(self._updates)
        updates = zip(self._updates.items(), tensors[count:])
        return tensors[:count], {id(v): (v, node.op, value) for (node, v), value in updates}


def _specs(values: Sequence[Value]) -> dict[str, TensorSpec]:
    # JAX sorts the keys of a dict.
    return {f"x{index:06}": TensorSpec(None, value.dtype) for index, value in enumerate(values)}


def _updates(function: Function, replicas: int) -> dict[Node, Variable]:
    """The function's writes. They can wait until it ends, as nothing after them may see them."""
    found: dict[Node, Variable] = {}
    written: set[Any] = set()
    for node in function.nodes:
        inside = nested_nodes([each for inner in node.functions for each in inner.nodes])
        used = {*(value.node.own for value in node.inputs), *(each.own for each in inside)}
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
            found[node] = _aggregating(variable_of(EagerTensor(cell, dt.resource)), replicas)
    return found


def _aggregating(variable: Variable | None, replicas: int) -> Variable:
    if variable is None:
        raise ValueError("A variable that strategy.run changes has been deleted.")
    if variable.synchronization is VariableSynchronization.ON_READ:
        raise UnimplementedError.because(
            f"variable '{variable.name}' is synchronised on reading", "leave out `synchronization`"
        )
    if replicas > 1 and variable.aggregation is VariableAggregation.NONE:
        raise ValueError(
            f"Variable '{variable.name}' is changed in strategy.run, so it needs an `aggregation` "
            "that says how to combine the replicas' values."
        )
    if variable.aggregation is VariableAggregation.MEAN and not variable.dtype.is_floating:
        raise ValueError(f"Variable '{variable.name}' must be floating to have aggregation MEAN.")
    return variable
