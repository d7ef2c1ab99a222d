"""Runs a kernel in NumPy, with the floating-point behaviour of TensorFlow and XLA.

Both treat subnormal numbers as zero and NumPy does not. Such numbers are rare, so a kernel first
runs with underflow trapped, and only then again with its inputs and outputs flushed.
"""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import jax
import numpy as np

from jtf.compile.bound import Bound
from jtf.core import dtypes
from jtf.core.kernels import Runs
from jtf.core.opdef import Effect
from jtf.core.packed import PackedStrings
from jtf.core.resources import STATE_LOCK, Resource
from jtf.core.variants import Variant

Runner: TypeAlias = Callable[[Sequence[Any]], list[Any]]

_CONVERTIBLE = jax.Array | np.generic | PackedStrings
_OPAQUE = Resource, Variant

# Multiplying by a number just below one underflows for every subnormal.
_PROBES = {
    dtype: np.array(1 - np.finfo(dtype.numpy).eps, dtype.numpy)
    for dtype in (dtypes.float32, dtypes.float64, dtypes.complex64, dtypes.complex128)
}


def has_numpy_arithmetic(dtype: dtypes.DType) -> bool:
    """NumPy rounds sums of the narrow floats at every step, and lacks the narrow integers."""
    return dtype.numpy.kind != "V" and not (dtype.is_floating and dtype.size < 4)


def runs_in_numpy(bound: Bound) -> bool:
    if bound.runs is not Runs.PORTABLE:
        return bound.runs is not Runs.XLA
    used = [*(value.dtype for value in bound.node.inputs), *bound.node.dtypes]
    return dtypes.string in used or all(map(has_numpy_arithmetic, used))


def _is_opaque(value: Any) -> bool:
    # Asking for a JAX array is slow, so the usual other kinds come first.
    return isinstance(value, _OPAQUE) or not isinstance(value, _CONVERTIBLE)


def on_host(inputs: Sequence[Any]) -> list[Any]:
    return [x if type(x) is np.ndarray or _is_opaque(x) else np.asarray(x) for x in inputs]


def _flushed(value: Any) -> Any:
    if not isinstance(value, np.ndarray) or value.dtype.char not in "fdFD":
        return value
    if value.dtype.kind == "c":
        flushed = value.copy()
        flushed.real, flushed.imag = _flushed(value.real), _flushed(value.imag)
        return flushed
    return np.where(np.abs(value) < np.finfo(value.dtype).tiny, value * 0, value)


def _probes(types: Sequence[dtypes.DType]) -> list[tuple[int, np.ndarray]]:
    return [(index, _PROBES[dtype]) for index, dtype in enumerate(types) if dtype in _PROBES]


def numpy_runner(bound: Bound) -> Runner:
    """Runs the kernel on arrays that are already on the host."""
    run = bound.__call__
    if bound.definition.effects & (Effect.WRITE | Effect.RANDOM):
        quiet = np.errstate(all="ignore")(run)

        def locked(inputs: Sequence[Any]) -> list[Any]:
            with STATE_LOCK:
                return quiet(inputs)

        return locked
    if bound.runs is Runs.STRUCTURAL:
        return run
    before = _probes([value.dtype for value in bound.node.inputs])
    after = _probes(bound.node.dtypes)
    if bound.runs is Runs.HOST or not (before or after):
        return np.errstate(all="ignore")(run)

    @np.errstate(all="ignore")
    def flushing(inputs: Sequence[Any]) -> list[Any]:
        return [_flushed(value) for value in bound([_flushed(value) for value in inputs])]

    @np.errstate(all="ignore", under="raise")
    def trapping(inputs: Sequence[Any]) -> list[Any]:
        try:
            for index, probe in before:
                if type(inputs[index]) is np.ndarray:
                    inputs[index] * probe
            outputs = run(inputs)
            for index, probe in after:
                if type(outputs[index]) is np.ndarray:
                    outputs[index] * probe
        except FloatingPointError:
            return flushing(inputs)
        return outputs

    return trapping
