"""Compiles the parts of one traced cluster, each for the cores that suit it.

XLA works without the interpreter's lock, so it compiles one part while Python lowers the next.
"""

from collections.abc import Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Self

from jtf.compile import hoisting
from jtf.compile.backends import Backend, Launch
from jtf.compile.costs import Cost
from jtf.compile.cpu import Cores, CpuBackend
from jtf.compile.settings import CORES, exact_jax
from jtf.core.threads import submitted

_SHORTEST_PARALLEL_MICROSECONDS = 700
_MOST_AT_ONCE = 4


def backend_for(device_type: str, cost: Cost, is_tile: bool) -> Backend:
    is_short = cost.microseconds < _SHORTEST_PARALLEL_MICROSECONDS
    cores = Cores.ONE_EACH if is_tile else Cores.ONE if is_short else Cores.ALL
    return CpuBackend(cores) if device_type == "CPU" else Backend()


class Builder:
    """Every part has the `embedded` constants compiled in. Leaving the block waits for them all."""

    def __init__(self, jaxpr: Any, embedded: Mapping[Any, Any], device_type: str) -> None:
        self._jaxpr, self._embedded, self._device_type = jaxpr, embedded, device_type
        # An accelerator's compiler times kernels, so two at once would mislead each other.
        threads = min(CORES, _MOST_AT_ONCE) if device_type == "CPU" else 1
        self._pool = ThreadPoolExecutor(threads, "jtf-compile")
        self._started: list[Future[Launch]] = []

    def start(
        self, is_tile: bool, equations: Sequence[Any], inputs: Sequence[Any], outputs: Sequence[Any]
    ) -> Future[Launch]:
        if not outputs:
            nothing: Future[Launch] = Future()
            nothing.set_result(lambda args, weights: [])
            return nothing
        part = hoisting.part(self._jaxpr, equations, [*self._embedded, *inputs], outputs)
        backend = backend_for(self._device_type, Cost().add(equations), is_tile)
        with exact_jax():
            finish = backend.lower(part, list(self._embedded.values()))
        self._started.append(submitted(self._pool, exact_jax()(finish)))
        return self._started[-1]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type | None, *details: object) -> None:
        try:
            for future in () if failure else self._started:
                future.result()
        finally:
            self._pool.shutdown(wait=False, cancel_futures=True)
