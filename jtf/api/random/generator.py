"""A random generator whose state is a variable, so that it can be traced, copied and saved."""

from typing import Any, Self

import numpy as np

from jtf.api._shared.operands import shape_vector
from jtf.api.random import scaling
from jtf.api.random.stateless import Algorithm, algorithm_id
from jtf.api.top.math_casts import cast
from jtf.core import dtypes as dt
from jtf.core.emit import Operand, raw
from jtf.runtime.conversion import convert_to_tensor, first_tensor
from jtf.runtime.objects.trackable import Trackable
from jtf.runtime.state import changed
from jtf.runtime.tensor import TensorLike
from jtf.runtime.variables import Variable


def _state_size(alg: Any) -> int:
    return 2 if Algorithm(int(algorithm_id(alg))) is Algorithm.THREEFRY else 3


def _as_words(value: TensorLike) -> Operand:
    """int64 words, in which Python integers from 2**63 up wrap around."""
    if first_tensor([value]) is not None:
        return cast(convert_to_tensor(value), dt.int64)
    unsigned = np.vectorize(lambda word: int(word) % 2**64, [np.uint64])(np.array(value, object))
    return convert_to_tensor(unsigned.astype(np.int64))


def _checked_state(state: TensorLike, alg: Any) -> Operand:
    words = state if isinstance(state, Variable) else _as_words(state)
    words.shape.assert_is_compatible_with([_state_size(alg)])
    return words


def _joined_state(key: TensorLike, counter: TensorLike, alg: Any) -> Operand:
    key, counter = _as_words(key), _as_words(counter)
    key.shape.assert_has_rank(0)
    counter.shape.assert_is_compatible_with([_state_size(alg) - 1])
    return raw.ConcatV2([counter, [key]], 0)


def create_rng_state(seed: TensorLike, alg: Any) -> Operand:
    """An integer fills the state from its first word; a short vector is padded in front."""
    size = _state_size(alg)
    if isinstance(seed, int):
        seed = [seed >> 64 * word for word in range(size)]
    words = raw.Reshape(_as_words(seed), [-1])[:size]
    return raw.Reshape(raw.ConcatV2([np.zeros(size, np.int64), words], 0)[-size:], [size])


class Generator(Trackable):
    """Draws TensorFlow's numbers for the same state. Make one with a `from_` method."""

    def __init__(
        self, copy_from: "Generator | None" = None, state: TensorLike = None, alg: Any = None
    ) -> None:
        if (copy_from is None) == (state is None):
            raise ValueError("Give either `copy_from`, or `state` and `alg`.")
        if copy_from is not None:
            state, alg = convert_to_tensor(copy_from.state), copy_from.algorithm
        self._alg = algorithm_id(alg)
        state = _checked_state(state, alg)
        if not isinstance(state, Variable):
            state = Variable(state, trainable=False, name="random_generator/StateVar")
        self._state_var = state

    @classmethod
    def from_state(cls, state: TensorLike, alg: Any) -> Self:
        return cls(state=state, alg=alg)

    @classmethod
    def from_seed(cls, seed: TensorLike, alg: Any = None) -> Self:
        alg = alg or Algorithm.PHILOX
        return cls(state=create_rng_state(seed, alg), alg=alg)

    @classmethod
    def from_non_deterministic_state(cls, alg: Any = None) -> Self:
        alg = alg or Algorithm.PHILOX
        return cls(state=raw.NonDeterministicInts([_state_size(alg)]), alg=alg)

    @classmethod
    def from_key_counter(cls, key: TensorLike, counter: TensorLike, alg: Any) -> Self:
        return cls(state=_joined_state(key, counter, alg), alg=alg)

    @property
    def state(self) -> Variable:
        return self._state_var

    @property
    def algorithm(self) -> Any:
        return self._alg

    @property
    def key(self) -> Operand:
        return self.state[-1]

    def reset(self, state: TensorLike) -> None:
        self.state.assign(_checked_state(state, self._alg))

    def reset_from_seed(self, seed: TensorLike) -> None:
        self.reset(create_rng_state(seed, self._alg))

    def reset_from_key_counter(self, key: TensorLike, counter: TensorLike) -> None:
        self.reset(_joined_state(key, counter, self._alg))

    def skip(self, delta: TensorLike) -> Operand:
        """Moves on as if `delta` numbers had been drawn, and returns the state before."""
        delta = cast(convert_to_tensor(delta), dt.uint64)
        return raw.RngReadAndSkip(self.state.handle, self._alg, delta)

    def _draw(self, op: str, shape: Operand, *bounds: Operand, **attrs: Any) -> Operand:
        before = raw.Bitcast(self.skip(raw.Prod(shape, 0)), type=dt.uint64)
        return getattr(raw, op)(shape, before[2:], before[:2], self._alg, *bounds, **attrs)

    def normal(
        self,
        shape: TensorLike,
        mean: TensorLike = 0.0,
        stddev: TensorLike = 1.0,
        dtype: Any = dt.float32,
        name: str | None = None,
    ) -> Operand:
        op = "StatelessRandomNormalV2"
        return scaling.normal(self._draw, op, shape, mean, stddev, dtype, name)

    def truncated_normal(
        self,
        shape: TensorLike,
        mean: TensorLike = 0.0,
        stddev: TensorLike = 1.0,
        dtype: Any = dt.float32,
        name: str | None = None,
    ) -> Operand:
        op = "StatelessTruncatedNormalV2"
        return scaling.normal(self._draw, op, shape, mean, stddev, dtype, name)

    def uniform(
        self,
        shape: TensorLike,
        minval: TensorLike = 0,
        maxval: TensorLike = None,
        dtype: Any = dt.float32,
        name: str | None = None,
    ) -> Operand:
        return scaling.uniform(self._draw, shape, minval, maxval, dt.as_dtype(dtype), name)

    def uniform_full_int(
        self, shape: TensorLike, dtype: Any = dt.uint64, name: str | None = None
    ) -> Operand:
        op = "StatelessRandomUniformFullIntV2"
        return self._draw(op, shape_vector(shape), dtype=dtype, name=name)

    def binomial(
        self,
        shape: TensorLike,
        counts: TensorLike,
        probs: TensorLike,
        dtype: Any = dt.int32,
        name: str | None = None,
    ) -> Operand:
        operands = shape_vector(shape), convert_to_tensor(counts), convert_to_tensor(probs)
        return raw.StatefulRandomBinomial(
            self.state.handle, self._alg, *operands, dtype=dtype, name=name
        )

    def make_seeds(self, count: int = 1) -> Operand:
        """Seeds for the stateless functions, one to a column."""
        keys = self.uniform_full_int([count], dt.int64)
        return raw.Pack([keys, raw.ZerosLike(keys)])

    def split(self, count: int = 1) -> list["Generator"]:
        """Generators that are independent of this one and of each other."""
        keys = raw.Unpack(self.uniform_full_int([count], dt.int64), num=count)
        return [Generator.from_seed(key, self._alg) for key in keys]


_global_generator: Generator | None = None


def get_global_generator() -> Generator:
    global _global_generator
    if _global_generator is None:
        with changed(graph=None):
            _global_generator = Generator.from_non_deterministic_state()
    return _global_generator


def set_global_generator(generator: Generator) -> None:
    global _global_generator
    _global_generator = generator
