"""TF1's initializers, whose defaults and seeds differ from today's."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import jtf
from jtf.api.compat.v1 import ops
from jtf.core import dtypes as dt

Initializer = Callable[..., Any]

_TRUNCATED_DEVIATION = 0.87962566103423978
"""That of a standard normal distribution cut off at two deviations."""


def _initializer(make: Callable[[Any, Any], Any], default: Any) -> Initializer:
    return lambda shape, dtype=None, partition_info=None: make(shape, dtype or default)


def zeros(dtype: Any = dt.float32) -> Initializer:
    return _initializer(jtf.zeros, dtype)


def ones(dtype: Any = dt.float32) -> Initializer:
    return _initializer(jtf.ones, dtype)


def constant(value: Any = 0, dtype: Any = dt.float32, verify_shape: bool = False) -> Initializer:
    return _initializer(
        lambda shape, dtype: ops.constant(value, dtype, shape, verify_shape=verify_shape), dtype
    )


def _random(kind: str, first: Any, second: Any, seed: Any, dtype: Any) -> Initializer:
    draw = getattr(jtf.random, kind)
    return _initializer(lambda shape, dtype: draw(shape, first, second, dtype, seed), dtype)


def random_uniform(
    minval: Any = 0.0, maxval: Any = None, seed: int | None = None, dtype: Any = dt.float32
) -> Initializer:
    return _random("uniform", minval, maxval, seed, dtype)


def _normal(
    kind: str, mean: Any = 0.0, stddev: Any = 1.0, seed: int | None = None, dtype: Any = dt.float32
) -> Initializer:
    return _random(kind, mean, stddev, seed, dtype)


def variance_scaling(
    scale: float = 1.0,
    mode: str = "fan_in",
    distribution: str = "truncated_normal",
    seed: int | None = None,
    dtype: Any = dt.float32,
) -> Initializer:
    if scale <= 0 or mode not in ("fan_in", "fan_out", "fan_avg"):
        raise ValueError(f"Invalid {scale=} or {mode=}.")
    if distribution not in ("normal", "truncated_normal", "untruncated_normal", "uniform"):
        raise ValueError(f"Invalid {distribution=}.")

    def make(shape: Any, dtype: Any) -> Any:
        sizes = [*shape] if len(shape) > 1 else [math.prod(shape)] * 2
        fan_in, fan_out = (math.prod(sizes[:-2]) * size for size in sizes[-2:])
        fan = {"fan_in": fan_in, "fan_out": fan_out, "fan_avg": (fan_in + fan_out) / 2}[mode]
        variance = scale / max(1, fan)
        if distribution == "uniform":
            limit = math.sqrt(3 * variance)
            return jtf.random.uniform(shape, -limit, limit, dtype, seed)
        if distribution == "untruncated_normal":
            return jtf.random.normal(shape, 0.0, math.sqrt(variance), dtype, seed)
        deviation = math.sqrt(variance) / _TRUNCATED_DEVIATION
        return jtf.random.truncated_normal(shape, 0.0, deviation, dtype, seed)

    return _initializer(make, dtype)


glorot_uniform = partial(variance_scaling, 1.0, "fan_avg", "uniform")

_KINDS: dict[str, Callable[..., Initializer]] = {
    "constant": constant,
    "glorot_normal": partial(variance_scaling, 1.0, "fan_avg", "truncated_normal"),
    "glorot_uniform": glorot_uniform,
    "ones": ones,
    "random_normal": partial(_normal, "normal"),
    "random_uniform": random_uniform,
    "truncated_normal": partial(_normal, "truncated_normal"),
    "variance_scaling": variance_scaling,
    "zeros": zeros,
}


def instance(initializer: Any) -> Any:
    """TF1 accepts a kind of initializer in place of one of that kind."""
    is_kind = isinstance(initializer, type) or any(initializer is k for k in _KINDS.values())
    return initializer() if is_kind else initializer


NAMES: dict[str, Any] = {
    "initializers.lecun_normal": partial(variance_scaling, 1.0, "fan_in", "truncated_normal"),
    "initializers.lecun_uniform": partial(variance_scaling, 1.0, "fan_in", "uniform"),
    **{f"{name}_initializer": kind for name, kind in _KINDS.items()},
    **{f"initializers.{name}": kind for name, kind in _KINDS.items()},
    "initializers.he_normal": partial(variance_scaling, 2.0, "fan_in", "truncated_normal"),
    "initializers.he_uniform": partial(variance_scaling, 2.0, "fan_in", "uniform"),
}
