"""What a function in `strategy.run` knows of its replica, and how it reaches the others."""

import enum
from contextvars import ContextVar
from typing import Any

import jax
import numpy as np

from jtf.ops.declare import (
    NUMERIC,
    Applied,
    Array,
    Effect,
    Gradients,
    Operand,
    gradient,
    op,
    raw,
)
from jtf.runtime import nest
from jtf.runtime.conversion import convert_to_tensor
from jtf.runtime.state import state

REPLICA_ID, REPLICA_SUM = "_ReplicaId", "_ReplicaSum"

scope_strategy: ContextVar[Any] = ContextVar("scope_strategy", default=None)


class ReduceOp(enum.Enum):
    SUM = "SUM"
    MEAN = "MEAN"


def reduce_op_of(given: ReduceOp | str) -> ReduceOp:
    return ReduceOp(given.upper() if isinstance(given, str) else given)


@op(f"{REPLICA_ID}() -> id: int32", effects=Effect.READ)
def replica_id() -> Array:
    """`strategy.run` puts an argument in its place."""
    return jax.numpy.zeros((), np.int32)


# Its effect keeps every replica's sums in the order of the program, which is how they pair up.
@op(f"{REPLICA_SUM}(input: T, id: int32) -> output: T", T=NUMERIC, effects=Effect.IO)
def replica_sum(x: Array, replica: Array) -> Array:
    """The replicas are the rows of a `vmap`. `replica` has rows even where `x` has none."""
    add_up = jax.custom_batching.custom_vmap(lambda x, _: x)

    @add_up.def_vmap
    def add_rows(size: int, has_rows: Any, x: Any, _: Any) -> Any:
        return (x.sum(0, x.dtype) if has_rows[0] else x * size), False

    return add_up(x, replica)


@gradient(REPLICA_SUM)
def replica_sum_gradient(applied: Applied, grad: Operand) -> Gradients:
    return [getattr(raw, REPLICA_SUM)(grad, applied.inputs[1]), None]


class ReplicaContext:
    def __init__(self, strategy: Any = None) -> None:
        self.strategy = strategy
        self.num_replicas_in_sync: int = strategy.num_replicas_in_sync if strategy else 1

    @property
    def replica_id_in_sync_group(self) -> Any:
        if self.num_replicas_in_sync == 1:
            return convert_to_tensor(0)
        if state.replica_context is not self:
            raise RuntimeError("A replica context can be used only inside its strategy.run.")
        return getattr(raw, REPLICA_ID)()

    def all_reduce(self, reduce_op: ReduceOp | str, value: Any, options: Any = None) -> Any:
        """Gives each replica the sum or mean, over all of them, of each tensor in `value`."""
        how, count = reduce_op_of(reduce_op), self.num_replicas_in_sync

        def reduced(leaf: Any) -> Any:
            if count == 1:
                return convert_to_tensor(leaf)
            tensor = convert_to_tensor(leaf)
            total = getattr(raw, REPLICA_SUM)(tensor, self.replica_id_in_sync_group)
            total.set_shape(tensor.shape)
            return total if how is ReduceOp.SUM else total / count

        return nest.map_structure(reduced, value)


_ONLY_REPLICA = ReplicaContext()


def get_replica_context() -> ReplicaContext | None:
    """That of `strategy.run`. Elsewhere it is None in a strategy's scope, or has one replica."""
    return state.replica_context or (None if scope_strategy.get() else _ONLY_REPLICA)


def in_cross_replica_context() -> bool:
    return get_replica_context() is None


def has_strategy() -> bool:
    return get_replica_context() is not _ONLY_REPLICA
