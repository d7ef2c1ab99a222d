"""Compiling for the CPU, on one core or all. Results are NumPy arrays."""

import contextlib
import enum
import threading
import time
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import jax
import numpy as np

from jtf.compile import disk_cache, unrolling
from jtf.compile.at_once import on_host
from jtf.compile.backends import Backend, Launch, accepting
from jtf.compile.clients import Client
from jtf.compile.description import description
from jtf.compile.hoisting import Part
from jtf.compile.reshaping import for_cpu
from jtf.compile.serialising import serialised
from jtf.core.memory import aligned

_OPTIONS = {
    "xla_cpu_prefer_vector_width": 512,
    # This pass drops barriers before fusion, which is what the tuned kernels place them for.
    "xla_disable_hlo_passes": "cse_barrier_expander",
}
_ONE_CORE_OPTIONS = {
    **_OPTIONS,
    "xla_disable_hlo_passes": "cse_barrier_expander,cpu-parallel-task-assigner",
    "xla_cpu_scheduler_type": "CPU_SCHEDULER_TYPE_MEMORY_OPTIMIZED",
}
_SHORTEST_COMPILE_KEPT = 0.1
"""In seconds. Keeping every eager op's code would fill the cache with files that save little."""


class Cores(enum.Enum):
    ALL = "each op is spread over the cores"
    ONE = "a call stays on one core"
    ONE_EACH = "the threads that run tiles each have a client, and a core"


_shared_client = cache(Client)
_thread = threading.local()


def claim_client() -> None:
    """Gives this thread its own client. On a shared one, calls would queue for its one worker."""
    _thread.client = Client(is_serial=True)


def _compiled(lowered: jax.stages.Lowered, options: Any) -> jax.stages.Compiled:
    try:
        return lowered.compile(options)
    except jax.errors.JaxRuntimeError as error:
        if "opt-barrier" not in str(error):
            raise
        # A barrier from a user's JAX function is in a tiny loop, which XLA compiles another way.
        return lowered.compile()


def _needs_jax(lowered: jax.stages.Lowered, text: str, count: int) -> bool:
    """A user's JAX function may bring callbacks, or constants that only JAX knows to pass."""
    module: Any = lowered.compiler_ir()
    main = next(item for item in module.body.operations if hasattr(item, "arguments"))
    return len(main.arguments) != count or "_callback" in text


class CpuBackend(Backend):
    def __init__(self, cores: Cores) -> None:
        self._cores, self._client = cores, _shared_client(cores is not Cores.ALL)
        self._options = _OPTIONS if cores is Cores.ALL else _ONE_CORE_OPTIONS

    def lower(self, part: Part, constants: Sequence[Any]) -> Callable[[], Launch]:
        jaxpr = for_cpu(part.jaxpr)
        part = Part(jaxpr if self._cores is Cores.ALL else serialised(jaxpr))
        inputs = [var.aval for var in part.inputs[len(constants) :]]
        lowered = cache(partial(self._lowered, partial(part, *constants), inputs))
        program = description(part.jaxpr, constants) or lowered().as_text()
        switch = unrolling.OFF if unrolling.hurts(jaxpr.eqns) else None
        entry = disk_cache.Entry(program, self._options | {"switch": switch})
        if not (stored := entry.read()):
            lowered()
        return partial(self._finish, lowered, program, switch, entry, stored, inputs)

    def _finish(
        self,
        lowered: Callable[[], jax.stages.Lowered],
        program: str,
        switch: str | None,
        entry: disk_cache.Entry,
        stored: bytes | None,
        inputs: Sequence[Any],
    ) -> Launch:
        if stored:
            with contextlib.suppress(jax.errors.JaxRuntimeError):
                return self._launcher(self._client.loaded(stored), lambda: stored, inputs)
        start = time.perf_counter()
        if _needs_jax(lowered(), program, len(inputs)):
            run = accepting(inputs, _compiled(lowered(), self._options))
            return lambda args, weights: [*map(np.asarray, run(*on_host(args), *weights))]
        if switch:
            executable = self._client.compiled(lowered().compiler_ir(), self._options, switch)
        else:
            executable = _compiled(lowered(), self._options).runtime_executable()
        code = cache(partial(self._client.serialized, executable))
        if time.perf_counter() - start > _SHORTEST_COMPILE_KEPT:
            entry.write(code)
        return self._launcher(executable, code, inputs)

    def _lowered(self, function: Callable[..., Any], inputs: Sequence[Any]) -> jax.stages.Lowered:
        sharding = self._client.sharding
        shapes = [jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=sharding) for x in inputs]
        return jax.jit(function, out_shardings=sharding, keep_unused=True).lower(*shapes)

    def _launcher(self, executable: Any, code: Callable[[], bytes], inputs: Any) -> Launch:
        launch = self._client.launcher(executable, inputs)
        return _on_any_thread(launch, code, inputs) if self._cores is Cores.ONE_EACH else launch

    def resident(self, value: Any) -> Any:
        return aligned(value)


def _on_any_thread(shared: Launch, code: Callable[[], bytes], inputs: Sequence[Any]) -> Launch:
    """A thread with its own client loads the same code there, and reads the same weights."""
    here = threading.local()

    def launch(args: Sequence[Any], weights: Sequence[Any]) -> list[Any]:
        if (client := getattr(_thread, "client", None)) is None:
            return shared(args, weights)
        if not hasattr(here, "launch"):
            here.launch = shared
            # XLA cannot copy all code, such as some sorts.
            with contextlib.suppress(jax.errors.JaxRuntimeError):
                here.launch = client.launcher(client.loaded(code()), inputs)
        return here.launch(args, weights)

    return launch
