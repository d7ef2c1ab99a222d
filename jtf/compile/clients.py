"""XLA clients of jtf's own, and the shortest way to call code on them.

JAX's CPU client hands every call to another thread, which takes longer than a small model does, and
only a global setting changes that. These run code in the caller's thread.
"""

import os
import time
from collections.abc import Mapping, Sequence
from typing import Any, cast

import jax
import numpy as np
from jax.extend.backend import get_compile_options
from jaxlib.xla_client import CompileOptions, DeviceList, batched_device_put, make_cpu_client

from jtf.compile.backends import Launch, with_wide_types
from jtf.compile.heap import Reserve, reuse_small_blocks
from jtf.core.memory import aligned_empty
from jtf.core.resources import STATE_LOCK
from jtf.formats.wire import varint

COMPILE_EVENT = "/jax/core/compile/backend_compile_duration"
_SWITCH_FIELDS = 3, 3, 500, 1
"""In XLA's `CompileOptionsProto`: build options, debug options, extra options, and a key."""
_POOL_SIZE = "PJRT_NPROC"
_LARGEST_INBOX = 1 << 14
"""In bytes. Copying this much takes less time than wrapping an array for XLA."""


class Client:
    def __init__(self, is_serial: bool) -> None:
        # A client takes the size of its thread pool from the environment, when it is made.
        with STATE_LOCK:
            before = os.environ.get(_POOL_SIZE)
            os.environ.update({_POOL_SIZE: "1"} if is_serial else {})
            self._client: Any = make_cpu_client(asynchronous=False, num_devices=1)
            os.environ.pop(_POOL_SIZE, None)
            os.environ.update({} if before is None else {_POOL_SIZE: before})
        reuse_small_blocks()
        self._devices = cast(Any, self._client).devices()
        self.sharding = with_wide_types(jax.device_put)(np.zeros(()), *self._devices).sharding

    def wrapped(self, value: Any, aval: Any) -> Any:
        arrays = [np.asarray(value)]
        return batched_device_put(aval, self.sharding, arrays, self._devices, enable_x64=True)

    def compiled(self, module: Any, options: Mapping[str, Any], switch: str) -> Any:
        """With a switch of the CPU back end on. JAX can set those only for the whole process."""
        field, start = switch.encode(), time.perf_counter()
        for number in reversed(_SWITCH_FIELDS):
            field = varint(number << 3 | 2) + varint(len(field)) + field
        usual = get_compile_options(1, 1, env_options_overrides=dict(options))
        merged = CompileOptions.ParseFromString(usual.SerializeAsString() + field)
        executable = self._client.compile_and_load(module, DeviceList(tuple(self._devices)), merged)
        jax.monitoring.record_event_duration_secs(COMPILE_EVENT, time.perf_counter() - start)
        return executable

    def serialized(self, executable: Any) -> bytes:
        return self._client.serialize_executable(executable)

    def loaded(self, code: bytes) -> Any:
        return self._client.deserialize_executable(code, self._devices, None)

    def launcher(self, executable: Any, inputs: Sequence[Any]) -> Launch:
        execute, wrapped, asarray = executable.execute_sharded, self.wrapped, np.asarray
        avals = [jax.core.ShapedArray(x.shape, x.dtype) for x in inputs]
        spare: list[_Arguments] = []
        needs = executable.get_compiled_memory_stats()
        reserve = Reserve(needs.temp_size_in_bytes + needs.output_size_in_bytes)

        def launch(args: Sequence[Any], weights: Sequence[Any]) -> list[Any]:
            try:
                held = spare.pop()
            except IndexError:
                held = _Arguments(self, avals, len(args))
                reserve.claim()
            if held.weights is not weights:
                held.take(weights)
            for place, inbox in held.inboxes:
                inbox[...] = args[place]
            arrays = held.arrays.copy() if held.others else held.arrays
            for place in held.others:
                arrays[place] = wrapped(args[place], avals[place])
            results = execute(arrays).disassemble_into_single_device_arrays()
            # Reading the results waits for them, and only then are the inboxes free again.
            results = [asarray(result) for (result,) in results]
            spare.append(held)
            return results

        return launch


class _Arguments:
    """One call's list for XLA, kept for the next. A small input is copied into its *inbox*."""

    def __init__(self, client: Client, avals: Sequence[Any], count: int) -> None:
        self._client, self._avals, self._count = client, avals, count
        self.weights: Sequence[Any] = [None] * (len(avals) - count)
        self.arrays: list[Any] = [None] * len(avals)
        self.inboxes: list[tuple[int, np.ndarray]] = []
        self.others: list[int] = []
        for place, aval in enumerate(avals[:count]):
            if aval.size * aval.dtype.itemsize <= _LARGEST_INBOX:
                inbox = aligned_empty(aval.shape, aval.dtype)
                self.arrays[place] = client.wrapped(inbox, aval)
                # XLA repacks some types, and then reads a copy.
                if self.arrays[place].unsafe_buffer_pointer() == inbox.ctypes.data:
                    self.inboxes.append((place, inbox))
                    continue
            self.others.append(place)

    def take(self, weights: Sequence[Any]) -> None:
        for place, (old, new) in enumerate(zip(self.weights, weights), self._count):
            if new is not old:
                self.arrays[place] = self._client.wrapped(new, self._avals[place])
        self.weights = weights
