"""Uniform and normal ops. They differ in where their Philox state comes from."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from jtf.core.errors import UnimplementedError
from jtf.ops.common import INDEX32, require_rank, require_scalar, shape_from
from jtf.ops.declare import (
    FLOAT,
    INDEX,
    PORTABLE,
    Array,
    DType,
    Effect,
    check,
    dt,
    no_gradient,
    op,
    require,
    types,
    xp,
)
from jtf.ops.random import distributions
from jtf.ops.random.philox import stateless_state
from jtf.ops.random.streams import BLOCKS_PER_OUTPUT, Stream, own_stream

PHILOX, THREEFRY, AUTO_SELECT = 1, 2, 3
SEED = INDEX.default(dt.int64)
WIDE_INTEGER = INDEX | types(dt.uint32, dt.uint64)
KEYED = "key: uint64, counter: uint64, alg: known int32"

Sampler = Callable[[Array, tuple[int, ...], DType], Array]


def stateful_op(spec: str, **declared: Any) -> Callable[[Callable[..., Array]], Any]:
    """Declares an op that has `seed` and `seed2` attributes, and gets its Stream as `own`."""
    traits: dict[str, Any] = {"runs": PORTABLE, "effects": Effect.RANDOM, "owns": own_stream}
    return op(spec, seed=0, seed2=0, **(traits | declared))


def sample_shape(shape: np.ndarray) -> tuple[int, ...]:
    require_rank(shape, 1, "shape")
    return shape_from(shape)


def check_algorithm(alg: Array) -> None:
    require_scalar(alg, "the algorithm")
    check(
        alg != THREEFRY,
        "alg=threefry is not supported; TensorFlow has it only under XLA",
        error=UnimplementedError,
        remedy="use alg='philox' or 'auto_select'",
    )
    check((alg == PHILOX) | (alg == AUTO_SELECT), "Unsupported algorithm id: {}", alg)


def keyed_state(key: Array, counter: Array, alg: Array) -> Array:
    check_algorithm(alg)
    require(key.shape == (1,), f"key must have shape [1], not {list(key.shape)}")
    require(counter.ndim == 1 and counter.size >= 2, "counter must be a vector of 2 or more")
    return xp.concatenate([counter[:2], key])


def from_stream(shape: np.ndarray, *, sample: Sampler, own: Stream, dtype: DType) -> Array:
    sizes = sample_shape(shape)
    return sample(own.reserve(math.prod(sizes) * BLOCKS_PER_OUTPUT), sizes, dtype)


def from_seed(shape: np.ndarray, seed: Array, *, sample: Sampler, dtype: DType) -> Array:
    return sample(stateless_state(seed), sample_shape(shape), dtype)


def from_key(shape: np.ndarray, *key: Array, sample: Sampler, dtype: DType) -> Array:
    return sample(keyed_state(*key), sample_shape(shape), dtype)


_FLOAT32, _UINT64 = FLOAT.default(dt.float32), WIDE_INTEGER.default(dt.uint64)
for _stateful, _stateless, _sample, _dtypes, _seeds in [
    ("RandomUniform", "StatelessRandomUniform", distributions.uniform, _FLOAT32, SEED),
    ("RandomStandardNormal", "StatelessRandomNormal", distributions.normal, _FLOAT32, SEED),
    ("TruncatedNormal", "StatelessTruncatedNormal", distributions.truncated_normal, _FLOAT32, SEED),
    ("", "StatelessRandomUniformFullInt", distributions.full_int, _UINT64,
     WIDE_INTEGER.default(dt.int64)),
]:  # fmt: skip
    _fixed = {"sample": _sample}
    op(f"{_stateless}(shape: static T, seed: Tseed) -> output: dtype", runs=PORTABLE,
       fixed=_fixed, dtype=_dtypes, T=INDEX32, Tseed=_seeds)(from_seed)  # fmt: skip
    op(f"{_stateless}V2(shape: static Tshape, {KEYED}) -> output: dtype", runs=PORTABLE,
       fixed=_fixed, dtype=_dtypes, Tshape=INDEX32)(from_key)  # fmt: skip
    no_gradient(_stateless, f"{_stateless}V2")
    if _stateful:
        _spec = f"{_stateful}(shape: static T) -> output: dtype"
        stateful_op(_spec, fixed=_fixed, dtype=FLOAT, T=INDEX)(from_stream)
        no_gradient(_stateful)


@stateful_op("RandomUniformInt(shape: static T, minval: Tout, maxval: Tout) -> output: Tout",
             Tout=INDEX, T=INDEX)  # fmt: skip
def random_uniform_int(shape: np.ndarray, low: Array, high: Array, *, own: Stream) -> Array:
    sizes = sample_shape(shape)
    # A call that fails must leave the stream where it was.
    distributions.check_bounds(sizes, low, high)
    state = own.reserve(math.prod(sizes) * BLOCKS_PER_OUTPUT)
    return distributions.uniform_int(state, sizes, low, high)


@op("StatelessRandomUniformInt(shape: static T, seed: Tseed, minval: dtype, maxval: dtype)"
    " -> output: dtype", runs=PORTABLE, dtype=INDEX, T=INDEX, Tseed=SEED)  # fmt: skip
def stateless_uniform_int(shape: np.ndarray, seed: Array, low: Array, high: Array) -> Array:
    return distributions.uniform_int(stateless_state(seed), sample_shape(shape), low, high)


@op(f"StatelessRandomUniformIntV2(shape: static Tshape, {KEYED}, minval: dtype, maxval: dtype)"
    " -> output: dtype", runs=PORTABLE, dtype=WIDE_INTEGER, Tshape=INDEX32)  # fmt: skip
def stateless_uniform_int_v2(
    shape: np.ndarray, key: Array, counter: Array, alg: Array, low: Array, high: Array
) -> Array:
    return distributions.uniform_int(keyed_state(key, counter, alg), sample_shape(shape), low, high)


@op("StatelessRandomGetKeyCounter(seed: Tseed) -> key: uint64, counter: uint64", runs=PORTABLE,
    Tseed=SEED)  # fmt: skip
def get_key_counter(seed: Array) -> tuple[Array, Array]:
    state = stateless_state(seed)
    return state[2:], state[:2]


@op("StatelessRandomGetAlg() -> alg: int32", runs=PORTABLE)
def get_alg() -> Array:
    return np.array(PHILOX, np.int32)


@op("StatelessRandomGetKeyCounterAlg(seed: Tseed) -> key: uint64, counter: uint64, alg: int32",
    runs=PORTABLE, Tseed=SEED)  # fmt: skip
def get_key_counter_alg(seed: Array) -> tuple[Array, Array, Array]:
    return *get_key_counter(seed), get_alg()


no_gradient(
    "RandomUniformInt",
    "StatelessRandomUniformInt",
    "StatelessRandomUniformIntV2",
    "StatelessRandomGetKeyCounter",
    "StatelessRandomGetAlg",
    "StatelessRandomGetKeyCounterAlg",
)
