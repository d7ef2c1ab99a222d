"""`MirroredStrategy`: one function on a share of the batch for each device, by JAX's sharding."""

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import jax
import numpy as np

from jtf.core.devices import DeviceName
from jtf.core.emit import raw
from jtf.core.errors import InvalidArgumentError, UnimplementedError
from jtf.distribute.replica_context import ReduceOp, ReplicaContext, reduce_op_of, scope_strategy
from jtf.distribute.replicated import Replicated, run_together
from jtf.runtime import arguments, nest
from jtf.runtime.concrete import ConcreteFunction
from jtf.runtime.conversion import convert_to_tensor
from jtf.runtime.function import PolymorphicFunction
from jtf.runtime.state import changed, state
from jtf.runtime.structures import assemble
from jtf.runtime.tensor import EagerTensor
from jtf.runtime.variables import VariableAggregation

_REMEMBERED_FUNCTIONS = 64


class PerReplica:
    """A value for each replica."""

    def __init__(self, values: Iterable[Any]) -> None:
        self.values = tuple(values)

    def __repr__(self) -> str:
        return f"PerReplica({list(self.values)})"


class MirroredStrategy:
    def __init__(self, devices: Sequence[str] | None = None) -> None:
        chosen = jax.local_devices() if devices is None else [*map(_device, devices)]
        if not chosen or len(set(chosen)) < len(chosen):
            raise ValueError(f"`devices` must name one or more devices, each once: {devices}")
        self.num_replicas_in_sync = len(chosen)
        self._context = ReplicaContext(self)
        self._traced = functools.lru_cache(_REMEMBERED_FUNCTIONS)(PolymorphicFunction)
        self._replicated = functools.lru_cache(_REMEMBERED_FUNCTIONS)(
            lambda concrete: Replicated(concrete.function, chosen)
        )

    @contextmanager
    def scope(self) -> Iterator["MirroredStrategy"]:
        """Variables need not be made here, since `run` mirrors whichever its function uses."""
        token = scope_strategy.set(self)
        try:
            yield self
        finally:
            scope_strategy.reset(token)

    def run(
        self,
        fn: Callable[..., Any],
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Any:
        """Traces `fn` as `tf.function` does, and calls it on every replica."""
        if state.graph is not None or state.tapes:
            raise UnimplementedError.because(
                "strategy.run cannot be traced or recorded by a tape",
                "call it eagerly, with the tape inside `fn`: it compiles `fn` itself",
            )
        traced = fn if isinstance(fn, PolymorphicFunction) else self._traced(fn)
        calls: dict[tuple[ConcreteFunction, Any], dict[int, list[Any]]] = {}
        for index, given in enumerate(self._by_replica((tuple(args), dict(kwargs or {})))):
            own_args, own_kwargs = arguments.with_tensors(given)
            with changed(replica_context=self._context):
                concrete = traced.get_concrete_function(*own_args, **own_kwargs)
            arrays = [np.asarray(t) for t in concrete.tensors_for(*own_args, **own_kwargs)]
            calls.setdefault((concrete, tuple(x.shape for x in arrays)), {})[index] = arrays
        outcomes = run_together([(self._replicated(c), inputs) for (c, _), inputs in calls.items()])
        specs = {index: c.output_specs for (c, _), inputs in calls.items() for index in inputs}
        self._update([outcomes[index].updates for index in sorted(specs)])
        return self._merged([assemble(specs[i], outcomes[i].outputs) for i in sorted(specs)])

    def _update(self, updates: Sequence[Mapping[Any, Any]]) -> None:
        if any(each.keys() != updates[0].keys() for each in updates):
            raise InvalidArgumentError.because("the replicas update different variables")
        for key, (variable, _, value) in updates[0].items():
            if variable.aggregation is VariableAggregation.NONE and any(
                each[key][2].array.tobytes() != value.array.tobytes() for each in updates[1:]
            ):
                raise ValueError(
                    f"The replicas change variable '{variable.name}' differently. Give it an "
                    "`aggregation` that says how to combine their values, or all_reduce them."
                )
        for key, (variable, op, value) in updates[0].items():
            if variable.aggregation in (VariableAggregation.SUM, VariableAggregation.MEAN):
                parts = PerReplica(each[key][2] for each in updates)
                value = self.reduce(variable.aggregation.name, parts, axis=None)
            getattr(raw, op)(variable.handle, value)

    def _by_replica(self, value: Any) -> list[Any]:
        def share(index: int, leaf: Any) -> Any:
            return leaf.values[index] if isinstance(leaf, PerReplica) else leaf

        indices = range(self.num_replicas_in_sync)
        return [nest.map_structure(functools.partial(share, i), value) for i in indices]

    def _merged(self, values: Sequence[Any]) -> Any:
        if len(values) == 1:
            return values[0]
        return nest.map_structure(lambda *x: None if x[0] is None else PerReplica(x), *values)

    def experimental_local_results(self, value: Any) -> tuple[Any, ...]:
        is_spread = any(isinstance(leaf, PerReplica) for leaf in nest.flatten(value))
        return tuple(self._by_replica(value)) if is_spread else (value,)

    def reduce(self, reduce_op: ReduceOp | str, value: Any, axis: int | None) -> Any:
        """Adds up or averages over the replicas, and over `axis` of each if that is given."""
        how = reduce_op_of(reduce_op)

        def reduced(leaf: Any) -> Any:
            if axis is None and not isinstance(leaf, PerReplica):
                if how is ReduceOp.SUM and self.num_replicas_in_sync > 1:
                    raise ValueError(f"A value that is not per replica cannot be summed: {leaf!r}")
                return convert_to_tensor(leaf)
            parts = [*map(convert_to_tensor, self._by_replica(leaf))]
            count = len(parts) if axis is None else sum(part.shape[axis] for part in parts)
            total = raw.AddN(parts if axis is None else [raw.Sum(part, axis) for part in parts])
            return total if how is ReduceOp.SUM else total / count

        return nest.map_structure(reduced, value)

    def gather(self, value: Any, axis: int) -> Any:
        def joined(leaf: Any) -> Any:
            return raw.ConcatV2(list(leaf.values), axis) if isinstance(leaf, PerReplica) else leaf

        return nest.map_structure(joined, value)

    def experimental_distribute_dataset(self, dataset: Iterable[Any]) -> "DistributedDataset":
        """Shares out the rows of each batch among the replicas."""
        return DistributedDataset(dataset, self)


class DistributedDataset:
    def __init__(self, dataset: Iterable[Any], strategy: MirroredStrategy) -> None:
        self._dataset, self._strategy = dataset, strategy

    def __iter__(self) -> Iterator[Any]:
        """A short batch fills the first replicas, and may leave the last ones no rows."""
        replicas, most = self._strategy.num_replicas_in_sync, 0
        for batch in self._dataset:
            tensors = [*map(convert_to_tensor, nest.flatten(batch))]
            if len(counts := {t.shape[0] if t.shape.rank else None for t in tensors}) > 1 or (
                None in counts
            ):
                raise ValueError("A distributed dataset needs batches: call dataset.batch first.")
            most = max(most, len(tensors[0]))
            sizes = [most // replicas + (i < most % replicas) for i in range(replicas)]
            shares = [
                [EagerTensor(np.asarray(t)[start:stop], t.dtype) for t in tensors]
                for start, stop in itertools.pairwise([0, *itertools.accumulate(sizes)])
            ]
            yield self._strategy._merged([nest.pack_sequence_as(batch, each) for each in shares])


def _device(name: str) -> Any:
    asked = DeviceName.parse(name)
    found = [each for each in jax.local_devices() if each.platform.upper() == asked.type]
    if asked.job not in (None, "localhost") or int(asked.ordinal or 0) >= len(found):
        raise InvalidArgumentError.because(
            f"this process has no device {name}", f"JAX has {jax.local_devices()}"
        )
    return found[int(asked.ordinal or 0)]
