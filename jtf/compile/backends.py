"""Where compiled clusters run, and how values get there and back."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import cache
from typing import Any

import jax
import numpy as np
from jaxlib.xla_client import make_cpu_client

from jtf.compile import disk_cache
from jtf.compile.at_once import on_host
from jtf.compile.staging import described
from jtf.core.resources import STATE_LOCK

Launch = Callable[[Sequence[Any], Sequence[Any]], list[Any]]
"""Takes a call's inputs, then the arrays that have been made `resident`."""

_CPU_OPTIONS = {
    "xla_cpu_prefer_vector_width": 512,
    # This pass drops barriers before fusion, which is what the tuned kernels place them for.
    "xla_disable_hlo_passes": "cse_barrier_expander",
    **eval(os.environ.get("XO", "{}")),
}
_SERIAL_OPTIONS = {
    **_CPU_OPTIONS,
    "xla_disable_hlo_passes": "cse_barrier_expander,cpu-parallel-task-assigner",
    "xla_cpu_scheduler_type": "CPU_SCHEDULER_TYPE_MEMORY_OPTIMIZED",
    **eval(os.environ.get("XS", "{}")),
}
_POOL_SIZE = "PJRT_NPROC"
_ALIGNMENT = 64
_SHORTEST_COMPILE_KEPT = 0.3
"""In seconds. Code from the disk cache takes a few microseconds longer to launch."""


def _is_wide(array: Any) -> bool:
    return array.dtype.itemsize == (16 if array.dtype.kind == "c" else 8)


def _with_wide_types(function: Callable[..., Any]) -> Callable[..., Any]:
    def call(*args: Any) -> Any:
        with jax.enable_x64(True):
            return function(*args)

    return call


def _compiled_for_cpu(lowered: jax.stages.Lowered, options: Any) -> jax.stages.Compiled:
    try:
        return lowered.compile(options)
    except jax.errors.JaxRuntimeError as error:
        if "opt-barrier" not in str(error):
            raise
        # A barrier from a user's JAX function is in a tiny loop, which XLA compiles another way.
        return lowered.compile()


@contextmanager
def _pool_of_one() -> Iterator[None]:
    """A client takes the size of its thread pool from the environment, when it is made."""
    with STATE_LOCK:
        before = os.environ.get(_POOL_SIZE)
        os.environ[_POOL_SIZE] = "1"
        try:
            yield
        finally:
            del os.environ[_POOL_SIZE]
            os.environ.update({} if before is None else {_POOL_SIZE: before})


class Backend:
    """JAX's default device. Results stay on it, and are computed in the background."""

    def compile(self, function: Callable[..., Any], inputs: Sequence[Any]) -> Launch:
        compiled = jax.jit(function).lower(*described(list(inputs))).compile()
        run = _with_wide_types(compiled) if any(map(_is_wide, inputs)) else compiled
        return lambda args, weights: run(*args, *weights)

    def resident(self, value: Any) -> Any:
        """The value where compiled code can read it without a copy."""
        return _with_wide_types(jax.device_put)(value)

    def stored(self, resident: Any) -> Any:
        """What a variable should hold so that its value is not in memory twice."""
        return resident

    def is_resident(self, value: Any) -> bool:
        return isinstance(value, jax.Array)


class CpuBackend(Backend):
    """A client of jtf's own, which runs code in the caller's thread. Results are NumPy arrays.

    JAX's client hands every call to another thread, which takes longer than a small model does,
    and only a global setting changes that. A `serial` one does not spread an op over threads either.
    """

    def __init__(self, serial: bool) -> None:
        with _pool_of_one() if serial else nullcontext():
            self._client = make_cpu_client(asynchronous=False, num_devices=1)
        self._options = _SERIAL_OPTIONS if serial else _CPU_OPTIONS
        (self._device,) = self._client.devices()
        self._sharding = self.resident(np.zeros(())).sharding
        self._put = _with_wide_types(jax.jit(lambda x: x, out_shardings=self._sharding))

    def compile(self, function: Callable[..., Any], inputs: Sequence[Any]) -> Launch:
        shapes = [jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=self._sharding) for x in inputs]
        lowered = jax.jit(function, out_shardings=self._sharding, keep_unused=True).lower(*shapes)
        entry = disk_cache.Entry(lowered.as_text(), self._options)
        run = self._loaded(entry)
        if run is None:
            start = time.perf_counter()
            compiled = _compiled_for_cpu(lowered, self._options)
            if time.perf_counter() - start > _SHORTEST_COMPILE_KEPT:
                entry.write(
                    lambda: self._client.serialize_executable(compiled.runtime_executable())
                )
            run = _with_wide_types(compiled) if any(map(_is_wide, inputs)) else compiled
        return lambda args, weights: [*map(np.asarray, run(*on_host(args), *weights))]

    def _loaded(self, entry: disk_cache.Entry) -> Callable[..., Any] | None:
        if (code := entry.read()) is None:
            return None
        try:
            executable = self._client.deserialize_executable(code, [self._device], None)
        except jax.errors.JaxRuntimeError:
            return None

        def run(*args: Any) -> list[Any]:
            arrays = [self._put(x) if type(x) is np.ndarray else x for x in args]
            results = executable.execute_sharded(arrays).disassemble_into_single_device_arrays()
            return [shards[0] for shards in results]

        return run

    def resident(self, value: Any) -> Any:
        return _with_wide_types(jax.device_put)(np.asarray(value), self._device)

    def stored(self, resident: Any) -> Any:
        return np.asarray(resident)

    def is_resident(self, value: Any) -> bool:
        is_dense = type(value) is np.ndarray and value.flags.c_contiguous
        return is_dense and value.__array_interface__["data"][0] % _ALIGNMENT == 0


@cache
def backend_for(device_type: str, serial: bool) -> Backend:
    return CpuBackend(serial) if device_type == "CPU" else Backend()
