"""Gamma samples by Marsaglia and Tsang's method, and their derivative."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jtf.ops.backprop import unbroadcast
from jtf.ops.common import INDEX32, widened
from jtf.ops.declare import (
    INDEX,
    PORTABLE,
    Applied,
    Array,
    Gradients,
    Operand,
    context,
    dt,
    gradient,
    op,
    raw,
    types,
    xp,
)
from jtf.ops.random.basic import KEYED, SEED, keyed_state, sample_shape, stateful_op
from jtf.ops.random.distributions import Shape, normals_of
from jtf.ops.random.lanes import spread, uniform_pair
from jtf.ops.random.loops import until_done
from jtf.ops.random.philox import blocks, stateless_state
from jtf.ops.random.streams import BLOCKS_PER_OUTPUT, Stream

IEEE_FLOAT = types(dt.float16, dt.float32, dt.float64)


def _buffered(pair: list[Array], spare: Array, position: Array) -> tuple[Array, Array, Array]:
    """The next value, spare and position. A fresh pair is used only where the spare is NaN."""
    is_empty = xp.isnan(spare)
    return (
        xp.where(is_empty, pair[0], spare),
        xp.where(is_empty, pair[1], np.nan),
        position + is_empty,
    )


def _gamma(state: Array, shape: Shape, alphas: Array) -> Array:
    numbers, alpha = spread(shape, alphas.astype(np.float64))

    def attempt(d: Array, position: Array, normals: Array, uniforms: Array, _: Array) -> Any:
        pair = normals_of(blocks(state, position), dt.float64)[::-1]
        x, normals, position = _buffered(pair, normals, position)
        root = 1 + 1 / 3 / xp.sqrt(d) * x
        v, skipped = root * root * root, root <= 0
        u, spare, after = _buffered(uniform_pair(state, position), uniforms, position)
        squeezed = u < 1 - 0.0331 * (x * x) * (x * x)
        accepted = squeezed | (xp.log(u) < 0.5 * x * x + d * (1 - v + xp.log(v)))
        position, uniforms = xp.where(skipped, position, after), xp.where(skipped, uniforms, spare)
        return accepted & ~skipped, (position, normals, uniforms, d * v)

    d, nothing = alpha + xp.where(alpha < 1, 2 / 3, -1 / 3), xp.full(alpha.shape, np.nan)
    start = numbers * BLOCKS_PER_OUTPUT, nothing, nothing, nothing
    position, _, uniforms, sample = until_done(attempt, (d,), start, done=alpha == 1)
    if context().tracing or not (alphas > 1).all():
        u = _buffered(uniform_pair(state, position), uniforms, position)[0]
        sample = xp.where(alpha < 1, sample * u ** (1 / alpha), sample)
        sample = xp.where(alpha == 1, -xp.log1p(-u), sample)
    return sample.astype(alphas.dtype).reshape(shape)


@jax.custom_jvp
def _reparameterized(alpha: Array, sample: Array) -> Array:
    return sample


@_reparameterized.defjvp
def _reparameterized_jvp(primals: tuple[Array, Array], tangents: tuple[Array, Array]) -> Any:
    alpha, sample = primals
    slope = lax.random_gamma_grad(jnp.broadcast_to(widened(alpha), sample.shape), widened(sample))
    return sample, slope.astype(sample.dtype) * tangents[0]


def gamma(state: Array, shape: Shape, alpha: Array) -> Array:
    if not context().tracing:
        return _gamma(state, shape, alpha)
    return _reparameterized(alpha, _gamma(state, shape, lax.stop_gradient(alpha)))


@stateful_op("RandomGamma(shape: static S, alpha: T) -> output: T", S=INDEX, T=IEEE_FLOAT)
def random_gamma(shape: np.ndarray, alpha: Array, *, own: Stream) -> Array:
    sizes = sample_shape(shape) + alpha.shape
    return gamma(own.reserve(math.prod(sizes) * BLOCKS_PER_OUTPUT), sizes, alpha)


@op("StatelessRandomGammaV2(shape: static T, seed: Tseed, alpha: dtype) -> output: dtype",
    runs=PORTABLE, dtype=IEEE_FLOAT, T=INDEX, Tseed=SEED)  # fmt: skip
def stateless_gamma_v2(shape: np.ndarray, seed: Array, alpha: Array) -> Array:
    return gamma(stateless_state(seed), sample_shape(shape), alpha)


@op(f"StatelessRandomGammaV3(shape: static shape_dtype, {KEYED}, alpha: dtype) -> output: dtype",
    runs=PORTABLE, dtype=IEEE_FLOAT, shape_dtype=INDEX32)  # fmt: skip
def stateless_gamma_v3(
    shape: np.ndarray, key: Array, counter: Array, alg: Array, alpha: Array
) -> Array:
    return gamma(keyed_state(key, counter, alg), sample_shape(shape), alpha)


@gradient("RandomGamma", "StatelessRandomGammaV2", "StatelessRandomGammaV3")
def gamma_gradient(applied: Applied, grad: Operand) -> Gradients:
    *others, alpha = applied.inputs
    slope = raw.RandomGammaGrad(alpha, applied.outputs[0])
    return [*[None] * len(others), unbroadcast(grad * slope, alpha)]
