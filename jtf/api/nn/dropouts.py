"""Dropout."""

import numbers
from collections.abc import Callable
from functools import partial
from typing import Any

from jtf.api._shared.sizes import sizes_of
from jtf.api.random.seeds import get_seed
from jtf.api.random.stateful import uniform
from jtf.api.random.stateless import stateless_uniform
from jtf.core.emit import Operand, raw
from jtf.core.shapes import TensorShape
from jtf.ops.backprop import shape_of
from jtf.runtime.conversion import convert_to_tensor
from jtf.runtime.ragged_tensor import RaggedTensor
from jtf.runtime.tensor import TensorLike


def _noise_shape(x: Operand, given: Any) -> Any:
    if given is None:
        return shape_of(x)
    given = given.as_list() if isinstance(given, TensorShape) else given
    if isinstance(given, list | tuple) and any(size is None for size in given):
        return [own if size is None else size for size, own in zip(given, sizes_of(x), strict=True)]
    return given


def _drops_nothing(rate: Any) -> bool:
    return isinstance(rate, numbers.Real) and float(rate) == 0


def general_dropout(
    x: TensorLike,
    rate: TensorLike,
    uniform_sampler: Callable[..., Operand],
    noise_shape: Any = None,
    name: str | None = None,
) -> Operand:
    """`dropout`, with its noise from `uniform_sampler(shape=..., dtype=...)`."""
    if isinstance(x, RaggedTensor):
        if noise_shape is not None:
            raise ValueError("noise_shape is not supported for a ragged tensor.")
        return x.with_flat_values(general_dropout(x.flat_values, rate, uniform_sampler, None, name))
    x = convert_to_tensor(x)
    if not x.dtype.is_floating:
        raise ValueError(f"x must be floating point, not {x.dtype.name}.")
    if _drops_nothing(rate):
        return x
    if isinstance(rate, numbers.Real):
        if not 0 <= float(rate) < 1:
            raise ValueError(f"rate must be in [0, 1), but is {rate}.")
        rate = float(rate)
        scaled = x * (1 / (1 - rate))
    else:
        rate = convert_to_tensor(rate, x.dtype)
        rate.shape.assert_has_rank(0)
        scaled = x / (1 - rate)
    kept = uniform_sampler(shape=_noise_shape(x, noise_shape), dtype=x.dtype) >= rate
    return raw.SelectV2(kept, scaled, convert_to_tensor(0, x.dtype), name=name)


def dropout(
    x: TensorLike,
    rate: TensorLike,
    noise_shape: Any = None,
    seed: int | None = None,
    name: str | None = None,
) -> Operand:
    """Zeroes each element with probability `rate`, and scales the rest to keep the mean."""
    if _drops_nothing(rate):
        get_seed(seed)  # Later ops get the same seeds whatever the rate is.
    return general_dropout(x, rate, partial(uniform, seed=seed), noise_shape, name)


def stateless_dropout(
    x: TensorLike,
    rate: TensorLike,
    seed: TensorLike,
    rng_alg: Any = None,
    noise_shape: Any = None,
    name: str | None = None,
) -> Operand:
    """`dropout` that is a function of its two-element `seed`."""
    algorithm = "auto_select" if rng_alg is None else rng_alg
    sampler = partial(stateless_uniform, seed=seed, alg=algorithm)
    return general_dropout(x, rate, sampler, noise_shape, name)
