"""The global seed, and how it combines with the seed of each op."""

import itertools
import random
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakKeyDictionary

from jtf.ops.random.streams import restart_streams
from jtf.runtime import dispatch
from jtf.runtime.state import state

_LARGEST = 2**31 - 1
_DEFAULT_GLOBAL_SEED = 87654321


@dataclass
class _Seeding:
    seed: int | None = None
    op_seeds: Iterator[int] = field(default_factory=itertools.count)
    """The seeds of the ops that were given none. In a graph they count from zero."""


_eager = _Seeding()
_graphs: WeakKeyDictionary[Any, _Seeding] = WeakKeyDictionary()


def _seeding(graph: Any) -> _Seeding:
    if graph is None:
        return _eager
    if graph not in _graphs:
        # A function takes the seed of its surroundings. A TF1 graph starts without one.
        inherits = graph.session_graph is not graph
        _graphs[graph] = _Seeding(_seeding(graph.outer).seed if inherits else None)
    return _graphs[graph]


def set_seed(seed: int | None) -> None:
    """Sets the seed of the graph being traced, or eagerly the global one, restarting all ops."""
    seed = None if seed is None else int(seed)
    _seeding(state.graph).seed = seed
    if state.graph is None:
        source = random.Random(seed)
        _eager.op_seeds = iter(lambda: source.randint(0, _LARGEST), None)
        dispatch.forget_runners()
        restart_streams()


def get_seed(op_seed: int | None) -> tuple[int, int] | tuple[None, None]:
    """The `seed` and `seed2` attributes of the next random op."""
    seeding = _seeding(state.graph)
    if seeding.seed is None and op_seed is None:
        return None, None
    first = _DEFAULT_GLOBAL_SEED if seeding.seed is None else seeding.seed
    second = next(seeding.op_seeds) if op_seed is None else int(op_seed)
    seeds = first % _LARGEST, second % _LARGEST
    # Kernels take two zeros to mean that there is no seed.
    return (0, _LARGEST) if seeds == (0, 0) else seeds


def seed_attrs(op_seed: int | None) -> dict[str, Any]:
    return dict(zip(("seed", "seed2"), get_seed(op_seed)))
