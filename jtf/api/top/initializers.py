"""Callables that give a variable its first value."""

from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np

import jtf
from jtf.core import dtypes as dt
from jtf.runtime.conversion import constant


@dataclass(eq=False)
class _Initializer:
    def get_config(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(**config)


class zeros_initializer(_Initializer):
    def __call__(self, shape: Any, dtype: Any = dt.float32) -> Any:
        return jtf.zeros(shape, dtype)


class ones_initializer(_Initializer):
    def __call__(self, shape: Any, dtype: Any = dt.float32) -> Any:
        return jtf.ones(shape, dtype)


@dataclass(eq=False)
class constant_initializer(_Initializer):
    value: Any = 0

    def __post_init__(self) -> None:
        if not (np.isscalar(self.value) or isinstance(self.value, list | tuple | np.ndarray)):
            raise TypeError(f"The value must be a number, list or NumPy array: {self.value!r}")

    def __call__(self, shape: Any, dtype: Any = None) -> Any:
        return constant(self.value, dtype, shape)


class _RandomInitializer(_Initializer):
    seed: int | None

    def _draw(self, kind: str, shape: Any, dtype: Any, **parameters: Any) -> Any:
        """With a seed, every call gives the same values."""
        if self.seed is None:
            return getattr(jtf.random, kind)(shape, dtype=dtype, **parameters)
        stateless = getattr(jtf.random, f"stateless_{kind}")
        return stateless(shape, [self.seed, 0], dtype=dtype, **parameters)


@dataclass(eq=False)
class random_normal_initializer(_RandomInitializer):
    mean: float = 0.0
    stddev: float = 0.05
    seed: int | None = None

    def __call__(self, shape: Any, dtype: Any = dt.float32) -> Any:
        return self._draw("normal", shape, dtype, mean=self.mean, stddev=self.stddev)


@dataclass(eq=False)
class random_uniform_initializer(_RandomInitializer):
    minval: float = -0.05
    maxval: float = 0.05
    seed: int | None = None

    def __call__(self, shape: Any, dtype: Any = dt.float32) -> Any:
        return self._draw("uniform", shape, dtype, minval=self.minval, maxval=self.maxval)


__all__ = [
    "constant_initializer", "ones_initializer", "random_normal_initializer",
    "random_uniform_initializer", "zeros_initializer",
]  # fmt: skip
