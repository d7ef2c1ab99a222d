"""Normal samples between given bounds, by Robert's rejection methods.

Each set of parameters goes on in the stream where the last one stopped, as in TensorFlow on one
thread, so the sets are sampled one after another.
"""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jtf.core.errors import InternalError
from jtf.ops.backprop import unbroadcast
from jtf.ops.declare import (
    FLOAT,
    INDEX,
    XLA,
    Applied,
    Array,
    DType,
    Gradients,
    Operand,
    check,
    dt,
    gradient,
    no_gradient,
    op,
    raw,
    require,
)
from jtf.ops.random.basic import SEED, sample_shape, stateful_op
from jtf.ops.random.distributions import normals_of, per_block, uniforms_of
from jtf.ops.random.gamma import IEEE_FLOAT
from jtf.ops.random.lanes import require_suffix
from jtf.ops.random.philox import blocks, stateless_state
from jtf.ops.random.streams import Stream

_MOST_ATTEMPTS = 1000
_SHARED_BATCH = 100
_FROM_NORMAL, _FROM_UNIFORM, _FROM_EXPONENTIAL = range(3)


def _method(low: Array, high: Array) -> Array:
    root = jnp.sqrt(low * low + 4)
    cutoff = 2 * jnp.exp(0.5 + low * (low - root) / 4) / (low + root)
    is_wide = ((low < -1.3) & (high >= 0)) | ((high > 1.3) & (low <= 0))
    narrow = jnp.where(high - low < cutoff, _FROM_UNIFORM, _FROM_EXPONENTIAL)
    return jnp.where(is_wide, _FROM_NORMAL, narrow)


def _proposals(state: Array, positions: Array, low: Array, high: Array, dtype: DType) -> Any:
    """Candidates, and which are accepted, with a row for each block that they use up."""
    words = blocks(state, positions)
    uniforms = jnp.stack(uniforms_of(words, dtype), axis=1)

    def from_normal() -> tuple[Array, Array]:
        z = jnp.stack(normals_of(words, dtype), axis=1).astype(dtype.numpy)
        return z, (z >= low) & (z <= high)

    def from_uniform() -> tuple[Array, Array]:
        z = jnp.roll(uniforms, 1, axis=0) * (high - low) + low
        nearest = jnp.where(low < 0, 0, low * low)
        is_second = jnp.arange(len(positions))[:, None] % 2 == 1
        return z, is_second & (uniforms <= jnp.exp((nearest - z * z) / 2))

    def from_exponential() -> tuple[Array, Array]:
        rate = (low + jnp.sqrt(low * low + 4)) / 2
        z = -jnp.log(jnp.roll(uniforms, 1, axis=1)) / rate + low
        x = jnp.where(low < rate, rate - z, low - rate)
        is_second = jnp.arange(uniforms.shape[1]) % 2 == 1
        return z, is_second & (uniforms <= jnp.exp(-x * x / 2)) & (z < high)

    return lax.switch(_method(low, high), [from_normal, from_uniform, from_exponential])


def _standardized(state: Array, lows: Array, highs: Array, samples: int, valid: Array) -> Array:
    dtype = dt.as_dtype(lows.dtype)
    width, total = per_block(dtype), len(lows) * samples
    window = min(2 * (samples // width + 4), 4096)

    def step(carry: tuple[Array, ...]) -> tuple[Array, ...]:
        position, filled, misses, result = carry
        batch, wanted = filled // samples, samples - filled % samples
        positions = position + jnp.arange(window)
        z, accepted = _proposals(state, positions, lows[batch], highs[batch], dtype)
        ranks = jnp.cumsum(accepted.reshape(-1), dtype=np.int64)
        places = jnp.where(accepted.reshape(-1) & (ranks <= wanted), filled + ranks - 1, total)
        used = jnp.minimum(jnp.sum(ranks < wanted) // width + 1, window)
        misses = jnp.where(ranks[-1] > 0, 0, misses + z.size // 2)
        result = result.at[places].set(z.reshape(-1), mode="drop")
        return position + used, filled + jnp.minimum(ranks[-1], wanted), misses, result

    def unfinished(carry: tuple[Array, ...]) -> Array:
        return valid & (carry[1] < total) & (carry[2] < _MOST_ATTEMPTS)

    start: tuple[Array, ...] = (*[np.int64(0)] * 3, jnp.zeros(total, dtype.numpy))
    _, filled, _, result = lax.while_loop(unfinished, step, start)
    check(filled == total, "the truncated normal sampler accepted no sample", error=InternalError)
    return result.reshape(len(lows), samples)


def _sampled(state: Array, samples: int, *parameters: Array) -> Array:
    """A row of samples for each element of the mean, deviation and bounds, which are vectors."""
    mean, deviation, low, high = parameters
    if mean.size * samples == 0:
        return jnp.zeros((mean.size, samples), mean.dtype)
    valid = (deviation > 0) & (low < high) & (jnp.isfinite(low) | jnp.isfinite(high))
    check(valid, "Invalid parameters: stddev {}, bounds {} and {}", deviation, low, high)
    # Mirroring leaves the lower bound finite, and the upper one above the mean.
    mirrored = (low == -np.inf) | (high < mean)
    scale = jnp.where(mirrored, -deviation, deviation)
    ends = jnp.where(mirrored, high, low), jnp.where(mirrored, low, high)
    lows, highs = lax.stop_gradient([(end - mean) / scale for end in ends])
    return _standardized(state, lows, highs, samples, valid.all()) * scale[:, None] + mean[:, None]


@stateful_op("ParameterizedTruncatedNormal(shape: static T, means: dtype, stdevs: dtype,"
             " minvals: dtype, maxvals: dtype) -> output: dtype", runs=XLA,
             dtype=FLOAT, T=INDEX)  # fmt: skip
def parameterized_truncated_normal(shape: np.ndarray, *parameters: Array, own: Stream) -> Array:
    sizes = sample_shape(shape)
    require(sizes, "the shape must not be empty")
    require(
        all(parameter.shape in ((), (1,), sizes[:1]) for parameter in parameters),
        f"each parameter must be a scalar, or a vector of length 1 or {sizes[0]}",
    )
    total, batches, samples = math.prod(sizes), sizes[0], math.prod(sizes[1:])
    mean, deviation, low, high = parameters
    if mean.size == deviation.size == 1 and low.ndim == high.ndim == 0:
        batches, samples = -(-total // _SHARED_BATCH), _SHARED_BATCH
    state = own.reserve(batches * 2 * _MOST_ATTEMPTS * (samples + 3) // 4)
    rows = _sampled(state, samples, *(jnp.broadcast_to(p, (batches,)) for p in parameters))
    return lax.stop_gradient(rows.reshape(-1)[:total].reshape(sizes))


no_gradient("ParameterizedTruncatedNormal")


@op("StatelessParameterizedTruncatedNormal(shape: static S, seed: Tseed, means: dtype,"
    " stddevs: dtype, minvals: dtype, maxvals: dtype) -> output: dtype",
    S=INDEX, Tseed=SEED, dtype=IEEE_FLOAT)  # fmt: skip
def stateless_parameterized_truncated_normal(
    shape: np.ndarray, seed: Array, *parameters: Array
) -> Array:
    sizes, broadcast = sample_shape(shape), jnp.broadcast_arrays(*parameters)
    require_suffix(sizes, broadcast[0].shape)
    samples = math.prod(sizes[: len(sizes) - broadcast[0].ndim])
    vectors = (lax.stop_gradient(p).reshape(-1) for p in broadcast)
    sample = _sampled(stateless_state(seed), samples, *vectors).T.reshape(sizes)
    return _reparameterized(sample, *broadcast)


def _slopes(sample: Any, parameters: Any, erfc: Any, exp: Any, clip: Any) -> list[Any]:
    """TensorFlow's derivatives of a sample by the mean, the deviation and the two bounds."""
    mean, deviation, *bounds = parameters
    z, low, high = ((x - mean) / deviation for x in (sample, *bounds))
    at_z, at_low, at_high = (erfc(x * -math.sqrt(0.5)) for x in (z, low, high))
    limits = np.finfo(dt.as_dtype(sample.dtype).numpy)
    share = clip((at_z - at_low) / (at_high - at_low), limits.tiny, 1 - limits.eps)
    by_low, by_high = (exp((z * z - end * end) * 0.5) for end in (low, high))
    return [1.0, z, by_low * (1 - share), by_high * share]


@jax.custom_jvp
def _reparameterized(sample: Array, *parameters: Array) -> Array:
    return sample


@_reparameterized.defjvp
def _reparameterized_jvp(primals: tuple[Array, ...], tangents: tuple[Array, ...]) -> Any:
    slopes = _slopes(primals[0], primals[1:], lax.erfc, jnp.exp, jnp.clip)
    return primals[0], sum(slope * tangent for slope, tangent in zip(slopes, tangents[1:]))


@gradient("StatelessParameterizedTruncatedNormal")
def bounded_normal_gradient(applied: Applied, grad: Operand) -> Gradients:
    parameters = applied.inputs[2:]
    slopes = _slopes(applied.outputs[0], parameters, raw.Erfc, raw.Exp, raw.ClipByValue)
    return [None, None, *(unbroadcast(grad * s, p) for s, p in zip(slopes, parameters))]
