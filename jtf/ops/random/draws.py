"""Drawing one value at a time, where what is drawn decides how much more is needed."""

from collections.abc import Callable

import numpy as np

from jtf.ops.declare import Array, context, xp
from jtf.ops.portable import State, loop
from jtf.ops.random.philox import blocks, first_words, skipped, unit_float


class SimplePhilox:
    """Draws one value at a time on the host, as TensorFlow's class of the same name does."""

    _MOST_BLOCKS = 4096

    def __init__(self, state: Array) -> None:
        self._state = np.asarray(state)
        self._unread: list[int] = []
        self._blocks = 16

    def rand32(self) -> int:
        if not self._unread:
            self._unread = first_words(self._state, 4 * self._blocks)[::-1].tolist()
            self._state = skipped(self._state, self._blocks)
            self._blocks = min(4 * self._blocks, self._MOST_BLOCKS)
        return self._unread.pop()

    def rand64(self) -> int:
        return self.rand32() | self.rand32() << 32

    def rand_float(self) -> np.float32:
        return np.float32(self.rand32() % 2**23 * 2.0**-23)

    def rand_double(self) -> float:
        return (self.rand32() % 2**20 << 32 | self.rand32()) * 2.0**-52

    def uniform(self, n: int) -> int:
        """An integer in [0, n), without bias."""
        return self._below(n, 32)

    def uniform64(self, n: int) -> int:
        return self._below(n, 64)

    def _below(self, n: int, width: int) -> int:
        n, draw = int(n), self.rand32 if width == 32 else self.rand64
        bits = draw()
        if n & (n - 1) == 0:
            return bits & max(n - 1, 0)
        while bits < (2**width - 1) % n + 1:
            bits = draw()
        return bits % n

    def when(self, wanted: Array, draw: Callable[[], Array], otherwise: Array) -> Array:
        """`draw()` if it is wanted. Only then does it use up values."""
        return draw() if wanted else otherwise

    def repeat(
        self, goes_on: Callable[[State], Array], step: Callable[[State], State], state: State
    ) -> State:
        """A loop whose steps may draw."""
        return loop(goes_on, step, state)


class _TracedPhilox:
    """The same values in compiled code, where the place in the stream is data."""

    def __init__(self, state: Array) -> None:
        self._state, self._place = state, xp.zeros((), np.int64)

    def rand32(self) -> Array:
        place, self._place = self._place, self._place + 1
        return xp.stack(blocks(self._state, place // 4))[place % 4].astype(np.uint64)

    def rand_float(self) -> Array:
        return unit_float(self.rand32().astype(np.uint32))

    def uniform(self, n: Array) -> Array:
        return self._below(n, 32, self.rand32)

    def uniform64(self, n: Array) -> Array:
        return self._below(n, 64, lambda: self.rand32() | self.rand32() << 32)

    def _below(self, n: Array, width: int, draw: Callable[[], Array]) -> Array:
        n = xp.maximum(n, 1).astype(np.uint64)
        least = xp.where(n & (n - 1) == 0, 0, np.uint64(2**width - 1) % n + 1)
        start = np.True_, np.uint64(0)
        _, bits = self.repeat(lambda s: s[0], lambda _: ((bits := draw()) < least, bits), start)
        return (bits % n).astype(np.int64)

    def when(self, wanted: Array, draw: Callable[[], Array], otherwise: Array) -> Array:
        before, value = self._place, draw()
        self._place = xp.where(wanted, self._place, before)
        return xp.where(wanted, value, otherwise)

    def repeat(
        self, goes_on: Callable[[State], Array], step: Callable[[State], State], state: State
    ) -> State:
        def carrying(both: tuple[Array, State]) -> tuple[Array, State]:
            self._place = both[0]
            state = step(both[1])
            return self._place, state

        self._place, state = loop(lambda both: goes_on(both[1]), carrying, (self._place, state))
        return state


Draws = SimplePhilox | _TracedPhilox


def draws_from(state: Array) -> Draws:
    return _TracedPhilox(state) if context().tracing else SimplePhilox(state)
