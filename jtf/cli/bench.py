"""`jtf bench`: how long a model takes to load, to give its first result, and to give later ones."""

import time
from argparse import Namespace
from collections.abc import Mapping
from typing import Any

import numpy as np

from jtf.cli.choose import load_signature
from jtf.cli.inputs import read_inputs
from jtf.cli.outputs import named_arrays
from jtf.core.errors import InvalidArgumentError
from jtf.runtime.explain.parts import duration
from jtf.runtime.loading import Signature
from jtf.runtime.loading.signature import describe
from jtf.runtime.specs import TensorSpec

_FEWEST_CALLS = 5


def run(options: Namespace) -> None:
    if options.values and options.batch is not None:
        raise InvalidArgumentError.because("--batch sizes made-up inputs", "leave out one of them")
    start = time.perf_counter()
    signature = load_signature(options)
    loading = time.perf_counter() - start
    if options.values:
        given = read_inputs(options.values, signature)
    else:
        rows = 1 if options.batch is None else options.batch
        given = {key: _random(key, spec, rows) for key, spec in signature.inputs.items()}
    inputs = named_arrays(dict(zip(signature.inputs, signature.tensors_for(**given))))
    first = seconds_for_call(signature, inputs)
    times = call_times(signature, inputs, options.seconds)
    low, median, high = np.percentile(times, [10, 50, 90])
    print(signature)
    for key, array in inputs.items():
        print(f"{'input':11}{key} {list(array.shape)}{'' if options.values else ', made up'}")
    print(f"{'load':11}{duration(loading)}")
    print(f"{'first call':11}{duration(first)}, which includes compiling")
    print(
        f"{'warm call':11}{duration(median)} (median of {len(times):,}; "
        f"80% took {duration(low)} to {duration(high)})"
    )


def seconds_for_call(signature: Signature, inputs: Mapping[str, Any]) -> float:
    """From NumPy arrays to NumPy arrays, so that the wait for the device counts."""
    start = time.perf_counter()
    named_arrays(signature(**inputs))
    return time.perf_counter() - start


def call_times(signature: Signature, inputs: Mapping[str, Any], seconds: float) -> list[float]:
    times: list[float] = []
    end = time.perf_counter() + seconds
    while len(times) < _FEWEST_CALLS or time.perf_counter() < end:
        times.append(seconds_for_call(signature, inputs))
    return times


def _random(key: str, spec: Any, batch: int) -> np.ndarray:
    dims = spec.shape.dims
    if not isinstance(spec, TensorSpec) or dims is None or None in dims[1:]:
        raise InvalidArgumentError.because(
            f"cannot make up a value for input '{key}', which is {describe(spec)}",
            f"pass one, as in {key}=values.npy",
        )
    shape = [batch if size is None else size for size in dims]
    if spec.dtype.is_floating or spec.dtype.is_complex:
        return np.random.default_rng(0).random(shape).astype(spec.dtype.numpy)
    # Zeros and empty strings are the likeliest to be valid as indices and as records.
    return np.full(shape, b"" if spec.dtype.numpy.hasobject else 0, spec.dtype.numpy)
