"""Random ops whose Philox state is an int64 variable, as `random.Generator`'s is."""

import math
import secrets
from typing import Any

import numpy as np

from jtf.core.resources import VariableCell
from jtf.ops.common import require_scalar
from jtf.ops.declare import (
    ANY,
    FLOAT,
    HOST,
    INDEX,
    PORTABLE,
    UNKNOWN_SHAPE,
    Array,
    DType,
    Effect,
    TensorShape,
    dt,
    no_gradient,
    op,
    require,
    xp,
)
from jtf.ops.random import distributions
from jtf.ops.random.basic import WIDE_INTEGER, Sampler, check_algorithm, sample_shape
from jtf.ops.random.counts import COUNT_TYPES, binomial
from jtf.ops.random.philox import skipped
from jtf.ops.random.streams import BLOCKS_PER_OUTPUT
from jtf.ops.state.variables import read, write

_ANY64 = ANY.default(dt.int64)
_GENERATOR = "resource: resource, algorithm: known int64"


def _generator_op(spec: str, **declared: Any) -> Any:
    no_gradient(spec.partition("(")[0])
    return op(spec, runs=PORTABLE, effects=Effect.WRITE, **declared)


def _advance(cell: VariableCell, algorithm: Array, outputs: Array | int) -> Array:
    """The current state. The variable moves past the blocks reserved for so many outputs."""
    check_algorithm(algorithm)
    stored = read(cell, dt.int64)
    require(stored.ndim == 1 and stored.size >= 3, "the state must be a vector of at least 3")
    state = stored[:3].astype(np.uint64)
    later = skipped(state, xp.asarray(outputs).astype(np.uint64) * np.uint64(BLOCKS_PER_OUTPUT))
    write(cell, xp.concatenate([later.astype(np.int64), stored[3:]]))
    return state


@_generator_op(
    "RngReadAndSkip(resource: resource, alg: known int32, delta: uint64) -> value: int64"
)
def read_and_skip(cell: VariableCell, algorithm: Array, delta: Array) -> Array:
    require_scalar(delta, "delta")
    return _advance(cell, algorithm, delta).astype(np.int64)


@_generator_op(f"RngSkip({_GENERATOR}, delta: int64)")
def skip(cell: VariableCell, algorithm: Array, delta: Array) -> None:
    read_and_skip(cell, algorithm, delta)


def from_variable(
    cell: VariableCell, algorithm: Array, shape: np.ndarray, *, sample: Sampler, dtype: DType
) -> Array:
    sizes = sample_shape(shape)
    return sample(_advance(cell, algorithm, math.prod(sizes)), sizes, dtype)


for _name, _sample, _default, _covered in [
    ("StatefulUniform", distributions.uniform, dt.float32, FLOAT),
    ("StatefulStandardNormalV2", distributions.normal, dt.float32, FLOAT),
    ("StatefulTruncatedNormal", distributions.truncated_normal, dt.float32, FLOAT),
    ("StatefulUniformFullInt", distributions.full_int, dt.uint64, WIDE_INTEGER),
]:
    _generator_op(
        f"{_name}({_GENERATOR}, shape: static shape_dtype) -> output: dtype",
        fixed={"sample": _sample},
        kernel_types={"dtype": _covered, "shape_dtype": INDEX},
        dtype=ANY.default(_default),
        shape_dtype=_ANY64,
    )(from_variable)


@_generator_op(f"StatefulUniformInt({_GENERATOR}, shape: static shape_dtype, minval: dtype,"
               " maxval: dtype) -> output: dtype", dtype=_ANY64, shape_dtype=_ANY64,
               kernel_types={"dtype": INDEX, "shape_dtype": INDEX})  # fmt: skip
def stateful_uniform_int(
    cell: VariableCell, algorithm: Array, shape: np.ndarray, low: Array, high: Array
) -> Array:
    sizes = sample_shape(shape)
    return distributions.uniform_int(_advance(cell, algorithm, math.prod(sizes)), sizes, low, high)


@_generator_op(f"StatefulRandomBinomial({_GENERATOR}, shape: static S, counts: T, probs: T)"
               " -> output: dtype", S=INDEX, **COUNT_TYPES)  # fmt: skip
def stateful_binomial(
    cell: VariableCell,
    algorithm: Array,
    shape: np.ndarray,
    counts: Array,
    probs: Array,
    *,
    dtype: DType,
) -> Array:
    sizes, batch = sample_shape(shape), np.broadcast_shapes(counts.shape, probs.shape)
    samples = math.prod(sizes[: len(sizes) - len(batch)])
    state = _advance(cell, algorithm, math.prod(batch) * 50 * (samples + 3))
    return binomial(state, sizes, counts, probs, dtype)


def _given_shape(shape: Any) -> TensorShape:
    return UNKNOWN_SHAPE if shape.value is None else TensorShape(shape.value)


@op("NonDeterministicInts(shape: shape_dtype) -> output: dtype", runs=HOST, effects=Effect.RANDOM,
    infer_shapes=_given_shape, dtype=_ANY64, shape_dtype=_ANY64,
    kernel_types={"dtype": WIDE_INTEGER, "shape_dtype": INDEX})  # fmt: skip
def non_deterministic_ints(shape: np.ndarray, *, dtype: DType) -> np.ndarray:
    sizes = sample_shape(shape)
    entropy = secrets.token_bytes(math.prod(sizes) * dtype.size)
    return np.frombuffer(entropy, dtype.numpy).reshape(sizes)


no_gradient("NonDeterministicInts")
