"""Random functions whose ops keep their own streams."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from jtf.api._shared.wrapping import named
from jtf.api.random import scaling
from jtf.api.random.seeds import seed_attrs
from jtf.core import dtypes as dt
from jtf.core.emit import Operand, raw
from jtf.core.typesets import FLOAT, INDEX
from jtf.ops.random.basic import PHILOX
from jtf.ops.random.philox import seeded_state
from jtf.runtime.conversion import convert_to_tensor
from jtf.runtime.state import state
from jtf.runtime.tensor import TensorLike

_STATEFUL_OPS = {
    "StatelessRandomUniformV2": "RandomUniform",
    "StatelessRandomUniformIntV2": "RandomUniformInt",
    "StatelessRandomNormalV2": "RandomStandardNormal",
    "StatelessTruncatedNormalV2": "TruncatedNormal",
    "StatelessShuffle": "RandomShuffle",
}


def _draw(seed: int | None, op: str, first: Operand, *rest: Operand, **attrs: Any) -> Operand:
    seeds = seed_attrs(seed)
    if state.graph is None and seed is None and seeds["seed"] is not None:
        # These seeds serve one call. As inputs they give the same bits, and share one kernel.
        start = seeded_state(**seeds)
        return getattr(raw, op)(first, start[2:], start[:2], np.int32(PHILOX), *rest, **attrs)
    return getattr(raw, _STATEFUL_OPS[op])(first, *rest, **attrs, **seeds)


def uniform(
    shape: TensorLike,
    minval: TensorLike = 0,
    maxval: TensorLike = None,
    dtype: Any = dt.float32,
    seed: int | None = None,
    name: str | None = None,
) -> Operand:
    dtype = scaling.dtype_among(dtype, FLOAT | INDEX)
    if dtype.is_integer and maxval is None:
        raise ValueError(f"Must specify maxval for integer dtype {dtype!r}")
    return scaling.uniform(partial(_draw, seed), shape, minval, maxval, dtype, name)


def _normal(op: str, public_name: str) -> Callable[..., Operand]:
    @named(public_name)
    def sample(
        shape: TensorLike,
        mean: TensorLike = 0.0,
        stddev: TensorLike = 1.0,
        dtype: Any = dt.float32,
        seed: int | None = None,
        name: str | None = None,
    ) -> Operand:
        return scaling.normal(partial(_draw, seed), op, shape, mean, stddev, dtype, name)

    return sample


normal = _normal("StatelessRandomNormalV2", "normal")
truncated_normal = _normal("StatelessTruncatedNormalV2", "truncated_normal")


def shuffle(value: TensorLike, seed: int | None = None, name: str | None = None) -> Operand:
    return _draw(seed, "StatelessShuffle", value, name=name)


def categorical(
    logits: TensorLike,
    num_samples: TensorLike,
    dtype: Any = None,
    seed: int | None = None,
    name: str | None = None,
) -> Operand:
    dtype = scaling.class_dtype(dtype)
    return raw.Multinomial(logits, num_samples, output_dtype=dtype, **seed_attrs(seed), name=name)


def gamma(
    shape: TensorLike,
    alpha: TensorLike,
    beta: TensorLike = None,
    dtype: Any = dt.float32,
    seed: int | None = None,
    name: str | None = None,
) -> Operand:
    sample = partial(raw.RandomGamma, convert_to_tensor(shape, dt.int32), **seed_attrs(seed))
    return scaling.gamma(sample, alpha, beta, dtype, name)


def poisson(
    shape: TensorLike,
    lam: TensorLike,
    dtype: Any = dt.float32,
    seed: int | None = None,
    name: str | None = None,
) -> Operand:
    shape = convert_to_tensor(shape, dt.int32)
    return raw.RandomPoissonV2(shape, lam, dtype=dtype, **seed_attrs(seed), name=name)
