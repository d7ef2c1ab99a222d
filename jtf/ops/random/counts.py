"""Poisson and binomial samples: by counting for small means, and by Hörmann's rejection above."""

import math
from typing import Any

import numpy as np
from jax import lax

from jtf.ops.declare import INDEX, PORTABLE, Array, DType, check, context, dt, no_gradient, op, xp
from jtf.ops.random.basic import SEED, sample_shape, stateful_op
from jtf.ops.random.distributions import Shape
from jtf.ops.random.gamma import IEEE_FLOAT
from jtf.ops.random.lanes import spread, uniform_pair
from jtf.ops.random.loops import until_done
from jtf.ops.random.philox import stateless_state
from jtf.ops.random.streams import BLOCKS_PER_OUTPUT, Stream

COUNT = IEEE_FLOAT | INDEX
COUNT_TYPES: dict[str, Any] = {"T": COUNT.default(dt.float64), "dtype": COUNT.default(dt.int64)}
_LARGE_MEAN = 10
_BLOCKS_PER_INVERSION = 42


def _log_factorial(k: Array) -> Array:
    if context().tracing:
        return lax.lgamma(k + 1)
    from scipy.special import gammaln

    return gammaln(k + 1)


def poisson(state: Array, shape: Shape, rates: Array, dtype: DType) -> Array:
    numbers, rate = spread(shape, rates.astype(np.float64))
    highest = float(dtype.max)
    fits = rate <= highest
    check(fits | (rate == np.inf), f"a rate of {{}} gives no {dtype.name} samples", rate)

    def multiply(floor: Array, position: Array, product: Array, k: Array) -> Any:
        for u in uniform_pair(state, position):
            product = product * u
            k = k + (product > floor)
        return product <= floor, (position + 1, product, k)

    def reject(rate: Array, position: Array, _: Array) -> Any:
        b = 0.931 + 2.53 * xp.sqrt(rate)
        a = -0.059 + 0.02483 * b
        u, v = uniform_pair(state, position)
        margin = 0.5 - abs(u - 0.5)
        k = xp.floor((2 * a / margin + b) * (u - 0.5) + rate + 0.43)
        squeezed = (margin >= 0.07) & (v <= 0.9277 - 3.6224 / (b - 2))
        possible = (k >= 0) & ((margin >= 0.013) | (v <= margin))
        height = xp.log(v * (1.1239 + 1.1328 / (b - 3.4)) / (a / (margin * margin) + b))
        below = height <= -rate + k * xp.log(rate) - _log_factorial(k)
        return (k <= highest) & (squeezed | (possible & below)), (position + 1, k)

    starts, small = numbers * BLOCKS_PER_OUTPUT, rate < _LARGE_MEAN
    k = xp.zeros_like(rate)
    *_, k = until_done(multiply, (xp.exp(-rate),), (starts, k + 1, k), done=~small)
    *_, k = until_done(reject, (rate,), (starts, k), done=small | ~fits)
    endless = np.array(np.inf if dtype.is_floating else dtype.max, dtype.numpy)
    return xp.where(fits, k.astype(dtype.numpy), endless).reshape(shape)


@stateful_op(
    "RandomPoisson(shape: static S, rate: dtype) -> output: dtype", S=INDEX, dtype=IEEE_FLOAT
)
@stateful_op("RandomPoissonV2(shape: static S, rate: R) -> output: dtype",
             S=INDEX, R=COUNT.default(dt.float64), dtype=COUNT.default(dt.int64))  # fmt: skip
def random_poisson(shape: np.ndarray, rate: Array, *, own: Stream, dtype: DType) -> Array:
    sizes = sample_shape(shape) + rate.shape
    return poisson(own.reserve(math.prod(sizes) * BLOCKS_PER_OUTPUT), sizes, rate, dtype)


@op("StatelessRandomPoisson(shape: static T, seed: Tseed, lam: Rtype) -> output: dtype",
    runs=PORTABLE, Rtype=COUNT, dtype=COUNT, T=INDEX, Tseed=SEED)  # fmt: skip
def stateless_poisson(shape: np.ndarray, seed: Array, rate: Array, *, dtype: DType) -> Array:
    return poisson(stateless_state(seed), sample_shape(shape), rate, dtype)


def binomial(state: Array, shape: Shape, counts: Array, probs: Array, dtype: DType) -> Array:
    numbers, count, prob = spread(shape, counts, probs)
    is_flipped = prob > 0.5
    rarer = xp.where(is_flipped, 1 - prob, prob)
    is_small = count * rarer < _LARGE_MEAN
    n, p = count.astype(np.float64), rarer.astype(np.float64)
    is_random = (n > 0) & (p > 0)
    check(~is_random | (n < np.inf), "a binomial count of {} is not finite", n)
    is_random &= n < np.inf

    def add_waits(n: Array, p: Array, position: Array, total: Array, k: Array) -> Any:
        for u in uniform_pair(state, position):
            total = total + xp.ceil(xp.log(u) / xp.log1p(-p))
            k = k + (total <= n)
        return total > n, (position + 1, total, k)

    def reject(n: Array, p: Array, position: Array, _: Array) -> Any:
        deviation, mode = xp.sqrt(n * p * (1 - p)), xp.floor((n + 1) * p)
        b = 1.15 + 2.53 * deviation
        a = -0.0873 + 0.0248 * b + 0.01 * p
        u, v = uniform_pair(state, position)
        margin = 0.5 - abs(u - 0.5)
        k = xp.floor((2 * a / margin + b) * (u - 0.5) + (n * p + 0.5))
        squeezed = (margin >= 0.07) & (v <= 0.92 - 4.2 / b)
        height = xp.log(v * (2.83 + 5.1 / b) * deviation / (a / (margin * margin) + b))
        ways = _log_factorial(mode) + _log_factorial(n - mode) - _log_factorial(k)
        below = height <= ways - _log_factorial(n - k) + (k - mode) * xp.log(p / (1 - p))
        return squeezed | ((k >= 0) & (k <= n) & below), (position + 1, k)

    k = xp.zeros_like(n)
    start = numbers * _BLOCKS_PER_INVERSION, k, k
    *_, k = until_done(add_waits, (n, p), start, done=~(is_random & is_small))
    *_, k = until_done(reject, (n, p), (numbers * BLOCKS_PER_OUTPUT, k), done=~is_random | is_small)
    k = xp.where(xp.isnan(p), np.nan, xp.where(is_flipped, n - k, k))
    return xp.where(n <= 0, 0, k).astype(dtype.numpy).reshape(shape)


@op("StatelessRandomBinomial(shape: static S, seed: Tseed, counts: T, probs: T) -> output: dtype",
    runs=PORTABLE, S=INDEX, Tseed=SEED, **COUNT_TYPES)  # fmt: skip
def stateless_binomial(
    shape: np.ndarray, seed: Array, counts: Array, probs: Array, *, dtype: DType
) -> Array:
    return binomial(stateless_state(seed), sample_shape(shape), counts, probs, dtype)


no_gradient("RandomPoisson", "RandomPoissonV2", "StatelessRandomPoisson", "StatelessRandomBinomial")
