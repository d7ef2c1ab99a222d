"""Running on the CPU, through XLA clients of jtf's own. Results are NumPy arrays.

JAX's client hands every call to another thread, which takes longer than a small model does, and
only a global setting changes that. These run code in the caller's thread.
"""

import enum
import os
import threading
import time
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import jax
import numpy as np
from jaxlib.xla_client import make_cpu_client

from jtf.compile import disk_cache
from jtf.compile.at_once import on_host
from jtf.compile.backends import Backend, Launch, accepting, with_wide_types
from jtf.core.resources import STATE_LOCK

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
_POOL_SIZE = "PJRT_NPROC"
_ALIGNMENT = 64
_LARGEST_BLOCK_REUSED = 31 << 20
_SHORTEST_COMPILE_KEPT = 0.3
"""In seconds. Code from the disk cache takes a few microseconds longer to launch."""


class Cores(enum.Enum):
    ALL = "each op is spread over the cores"
    ONE = "a call stays on one core"
    ONE_EACH = "the threads that run tiles each have a client, and a core"


class _Client:
    def __init__(self, is_serial: bool) -> None:
        # A client takes the size of its thread pool from the environment, when it is made.
        with STATE_LOCK:
            before = os.environ.get(_POOL_SIZE)
            os.environ.update({_POOL_SIZE: "1"} if is_serial else {})
            self.client: Any = make_cpu_client(asynchronous=False, num_devices=1)
            os.environ.pop(_POOL_SIZE, None)
            os.environ.update({} if before is None else {_POOL_SIZE: before})
        # XLA allocates its scratch memory on every call. Once glibc has freed a block this large,
        # it keeps smaller ones, and they need no new pages.
        np.empty(_LARGEST_BLOCK_REUSED, np.uint8)
        self.device = self._only_device()
        self.sharding = self.resident(np.zeros(())).sharding
        self._put = with_wide_types(jax.jit(lambda x: x, out_shardings=self.sharding))

    def _only_device(self) -> Any:
        return self.client.devices()[0]

    def resident(self, value: Any) -> jax.Array:
        return with_wide_types(jax.device_put)(np.asarray(value), self.device)

    def loaded(self, code: bytes) -> Callable[..., Any]:
        executable = self.client.deserialize_executable(code, [self.device], None)

        def run(*args: Any) -> list[Any]:
            with jax.core.eval_context():
                arrays = [self._put(x) if type(x) is np.ndarray else x for x in args]
            results = executable.execute_sharded(arrays).disassemble_into_single_device_arrays()
            return [shards[0] for shards in results]

        return run


_shared_client = cache(_Client)
_thread = threading.local()


def claim_client() -> None:
    """Gives this thread its own client. On a shared one, calls would queue for its one worker."""
    _thread.client = _Client(is_serial=True)


def _compiled(lowered: jax.stages.Lowered, options: Any) -> jax.stages.Compiled:
    try:
        return lowered.compile(options)
    except jax.errors.JaxRuntimeError as error:
        if "opt-barrier" not in str(error):
            raise
        # A barrier from a user's JAX function is in a tiny loop, which XLA compiles another way.
        return lowered.compile()


class CpuBackend(Backend):
    def __init__(self, cores: Cores) -> None:
        self._cores, self._client = cores, _shared_client(cores is not Cores.ALL)
        self._options = _OPTIONS if cores is Cores.ALL else _ONE_CORE_OPTIONS

    def compile(self, function: Callable[..., Any], inputs: Sequence[Any]) -> Launch:
        run, code = self._code(function, inputs)

        def launch(args: Sequence[Any], weights: Sequence[Any]) -> list[Any]:
            return [*map(np.asarray, run(*on_host(args), *weights))]

        return _on_any_thread(launch, cache(code)) if self._cores is Cores.ONE_EACH else launch

    def _code(self, function: Callable[..., Any], inputs: Sequence[Any]) -> tuple[Any, Any]:
        """The compiled function, and a function that gives it as bytes."""
        sharding = self._client.sharding
        shapes = [jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=sharding) for x in inputs]
        lowered = jax.jit(function, out_shardings=sharding, keep_unused=True).lower(*shapes)
        entry = disk_cache.Entry(lowered.as_text(), self._options)
        if stored := entry.read():
            try:
                return self._client.loaded(stored), lambda: stored
            except jax.errors.JaxRuntimeError:
                pass
        start = time.perf_counter()
        compiled = _compiled(lowered, self._options)

        def code() -> bytes:
            return self._client.client.serialize_executable(compiled.runtime_executable())

        if time.perf_counter() - start > _SHORTEST_COMPILE_KEPT:
            entry.write(code)
        return accepting(inputs, compiled), code

    def resident(self, value: Any) -> Any:
        return self._client.resident(value)

    def stored(self, resident: Any) -> Any:
        return np.asarray(resident)

    def is_resident(self, value: Any) -> bool:
        is_dense = type(value) is np.ndarray and value.flags.c_contiguous
        return is_dense and value.__array_interface__["data"][0] % _ALIGNMENT == 0


def _on_any_thread(shared: Launch, code: Callable[[], bytes]) -> Launch:
    """A thread with its own client loads the same code there, and reads the same weights."""
    here = threading.local()

    def launch(args: Sequence[Any], weights: Sequence[Any]) -> list[Any]:
        if (client := getattr(_thread, "client", None)) is None:
            return shared(args, weights)
        if not hasattr(here, "run"):
            here.run, here.source = client.loaded(code()), None
        if here.source is not weights:
            here.source, here.weights = weights, list(map(client.resident, weights))
        return [*map(np.asarray, here.run(*on_host(args), *here.weights))]

    return launch
