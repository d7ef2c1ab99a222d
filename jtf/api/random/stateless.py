"""Random functions whose results depend only on their arguments."""

import enum
from collections.abc import Callable
from functools import partial
from typing import Any

from jtf.api._shared.operands import shape_vector
from jtf.api._shared.wrapping import named
from jtf.api.random import scaling
from jtf.core import dtypes as dt
from jtf.core.emit import Operand, raw
from jtf.core.typesets import FLOAT
from jtf.ops.random import basic
from jtf.runtime.conversion import convert_to_tensor
from jtf.runtime.tensor import Tensor, TensorLike

_THIRD_SHUFFLE_WORD = 498247692


class Algorithm(enum.Enum):
    PHILOX = basic.PHILOX
    THREEFRY = basic.THREEFRY
    AUTO_SELECT = basic.AUTO_SELECT


def algorithm_id(alg: Any) -> Any:
    if isinstance(alg, int | Tensor):
        return alg
    if isinstance(alg, Algorithm):
        return alg.value
    if not isinstance(alg, str):
        raise TypeError(f"Argument `alg` must be a string, an int or an Algorithm, not {alg!r}.")
    for known in Algorithm:
        if known.name.replace("_", "") == alg.strip().upper().replace("-", "").replace("_", ""):
            return known.value
    raise ValueError(f"Argument `alg` must be 'philox', 'threefry' or 'auto_select', not {alg!r}.")


def _draw(seed: TensorLike, alg: Any, op: str, first: Any, *rest: Any, **attrs: Any) -> Operand:
    alg = Algorithm(int(algorithm_id(alg or "auto_select"))).value
    seed = convert_to_tensor(seed)
    if alg == basic.PHILOX:
        seed = raw.Cast(seed, DstT=dt.int64)
    return getattr(raw, op)(first, *raw.StatelessRandomGetKeyCounter(seed), alg, *rest, **attrs)


def stateless_uniform(
    shape: TensorLike,
    seed: TensorLike,
    minval: TensorLike = 0,
    maxval: TensorLike = None,
    dtype: Any = dt.float32,
    name: str | None = None,
    alg: Any = "auto_select",
) -> Operand:
    dtype = scaling.dtype_among(dtype, FLOAT | basic.WIDE_INTEGER)
    if dtype.is_unsigned and minval is not None:
        raise ValueError(f"For {dtype.name}, `minval` and `maxval` must be None.")
    return scaling.uniform(partial(_draw, seed, alg), shape, minval, maxval, dtype, name)


def _normal(op: str, public_name: str) -> Callable[..., Operand]:
    @named(public_name)
    def sample(
        shape: TensorLike,
        seed: TensorLike,
        mean: TensorLike = 0.0,
        stddev: TensorLike = 1.0,
        dtype: Any = dt.float32,
        name: str | None = None,
        alg: Any = "auto_select",
    ) -> Operand:
        return scaling.normal(partial(_draw, seed, alg), op, shape, mean, stddev, dtype, name)

    return sample


stateless_normal = _normal("StatelessRandomNormalV2", "stateless_normal")
stateless_truncated_normal = _normal("StatelessTruncatedNormalV2", "stateless_truncated_normal")


def stateless_parameterized_truncated_normal(
    shape: TensorLike,
    seed: TensorLike,
    means: TensorLike = 0.0,
    stddevs: TensorLike = 1.0,
    minvals: TensorLike = -2.0,
    maxvals: TensorLike = 2.0,
    name: str | None = None,
) -> Operand:
    parameters = map(convert_to_tensor, (means, stddevs, minvals, maxvals))
    return raw.StatelessParameterizedTruncatedNormal(
        shape_vector(shape), seed, *parameters, name=name
    )


def stateless_binomial(
    shape: TensorLike,
    seed: TensorLike,
    counts: TensorLike,
    probs: TensorLike,
    output_dtype: Any = dt.int32,
    name: str | None = None,
) -> Operand:
    probs = convert_to_tensor(probs, dtype_hint=dt.float32)
    counts = convert_to_tensor(counts, dtype_hint=probs.dtype)
    return raw.StatelessRandomBinomial(
        shape_vector(shape), seed, counts, probs, dtype=output_dtype, name=name
    )


def stateless_gamma(
    shape: TensorLike,
    seed: TensorLike,
    alpha: TensorLike,
    beta: TensorLike = None,
    dtype: Any = dt.float32,
    name: str | None = None,
) -> Operand:
    sample = partial(_draw, seed, None, "StatelessRandomGammaV3", shape_vector(shape))
    return scaling.gamma(sample, alpha, beta, dtype, name)


def stateless_poisson(
    shape: TensorLike,
    seed: TensorLike,
    lam: TensorLike,
    dtype: Any = dt.int32,
    name: str | None = None,
) -> Operand:
    return raw.StatelessRandomPoisson(shape_vector(shape), seed, lam, dtype=dtype, name=name)


def stateless_categorical(
    logits: TensorLike,
    num_samples: TensorLike,
    seed: TensorLike,
    dtype: Any = dt.int64,
    name: str | None = None,
) -> Operand:
    dtype = scaling.class_dtype(dtype)
    return raw.StatelessMultinomial(logits, num_samples, seed, output_dtype=dtype, name=name)


def stateless_shuffle(
    value: TensorLike, seed: TensorLike, alg: Any = "auto_select", name: str | None = None
) -> Operand:
    return _draw(seed, alg, "StatelessShuffle", value, name=name)


def split(seed: TensorLike, num: TensorLike = 2, alg: Any = "auto_select") -> Operand:
    """`num` new seeds, one to a row."""
    seed = convert_to_tensor(seed)
    return stateless_uniform([num, 2], seed, None, None, seed.dtype, alg=alg)


def fold_in(seed: TensorLike, data: TensorLike, alg: Any = "auto_select") -> Operand:
    """A new seed from a seed and an integer."""
    data = convert_to_tensor(data)
    return raw.Pack([stateless_uniform([], seed, None, None, data.dtype, alg=alg), data])


def index_shuffle(index: TensorLike, seed: TensorLike, max_index: TensorLike) -> Operand:
    """Where a random permutation of [0, max_index] sends `index`, without building it."""
    seed = convert_to_tensor(seed)
    paddings = [[1, 0]] + [[0, 0]] * ((seed.shape.rank or 1) - 1)
    return raw.RandomIndexShuffle(index, raw.PadV2(seed, paddings, _THIRD_SHUFFLE_WORD), max_index)
