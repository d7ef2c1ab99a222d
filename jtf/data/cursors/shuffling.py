"""Stages that draw random numbers, in the order that TensorFlow does."""

import threading
from typing import Any

import numpy as np

from jtf.core.errors import InvalidArgumentError
from jtf.data.blocks import MOST_ROWS, Block, Column, rows, stacked
from jtf.data.stages import INFINITE, UNKNOWN, Cursor, Relay, Stage, State
from jtf.ops.random.philox import first_words, seeded_state, skipped


def _words(state: np.ndarray, start: int, count: int) -> np.ndarray:
    return first_words(skipped(state, start // 4), start % 4 + count)[start % 4 :]


class Seeds:
    """Gives each epoch of a stage its Philox state: a new one, or the same every time."""

    def __init__(self, seed: int | None, seed2: int | None, changes: bool) -> None:
        self._state, self._changes = seeded_state(seed or 0, seed2 or 0), changes
        self._epochs = 0
        self._lock = threading.Lock()

    def next(self) -> np.ndarray:
        if not self._changes:
            return self._state
        with self._lock:
            self._epochs += 1
            return seeded_state(*_words(self._state, 2 * self._epochs - 2, 2).tolist())

    def save(self) -> list[Any]:
        return [self._state, self._epochs]

    def load(self, saved: list[Any]) -> None:
        self._state, self._epochs = saved


class Drawing(Cursor):
    kept = ("state", "drawn")
    seeds: Seeds
    drawn = 0

    @classmethod
    def prepare(cls, settings: dict[str, Any]) -> dict[str, Any]:
        return settings | {"seeds": Seeds(settings["seed"], settings["seed2"], settings["changes"])}

    def start(self) -> None:
        self.state = self.seeds.next()
        self._ahead = np.empty(0, np.uint32)

    def draw(self, count: int) -> np.ndarray:
        if len(self._ahead) < count:
            self._ahead = _words(self.state, self.drawn, max(count, min(self.drawn, MOST_ROWS)))
        words, self._ahead = self._ahead[:count], self._ahead[count:]
        self.drawn += count
        return words


class Random(Drawing):
    @staticmethod
    def length(stage: Stage, *lengths: int) -> int:
        return INFINITE

    def produce(self, wanted: int) -> Block:
        return Block(MOST_ROWS, [self.draw(MOST_ROWS).astype(np.int64)])


class _Pool:
    """Elements in numbered slots. Copying them in lets go of the blocks that they came in."""

    def __init__(self) -> None:
        self._columns: list[Column] = []
        self._free: list[int] = []
        self._size = 0

    def put(self, block: Block) -> list[int]:
        if not self._size:
            self._columns = [stacked(column)[:0] for column in block.columns]
        if (lacking := block.size - len(self._free)) > 0:
            self._grow(max(lacking, self._size // 2))
        slots = self._free[-block.size :]
        del self._free[-block.size :]
        for at, (held, column) in enumerate(zip(self._columns, block.columns)):
            if type(held) is not list:
                column = stacked(column)
                if type(column) is not list and column.shape[1:] == held.shape[1:]:
                    held[slots] = column
                    continue
                held = self._columns[at] = list(rows(held))
            for slot, row in zip(slots, rows(column)):
                held[slot] = row.copy() if getattr(row, "base", None) is not None else row
        return slots

    def _grow(self, count: int) -> None:
        for at, held in enumerate(self._columns):
            if type(held) is list:
                held += [None] * count
            else:
                self._columns[at] = np.empty((self._size + count, *held.shape[1:]), held.dtype)
                self._columns[at][: self._size] = held
        self._free += range(self._size, self._size + count)
        self._size += count

    def peek(self, slots: list[int]) -> Block:
        return Block(self._size, self._columns).at(np.array(slots, np.intp))

    def pop(self, slots: list[int]) -> Block:
        self._free += slots
        return self.peek(slots)


class Shuffle(Drawing, Relay):
    """Each draw picks from the first `buffer_size` elements, and the first fills the gap."""

    buffer_size: int

    @classmethod
    def prepare(cls, settings: dict[str, Any]) -> dict[str, Any]:
        if settings["buffer_size"] == UNKNOWN:
            settings["buffer_size"] = 2**62
        if settings["buffer_size"] < 1:
            raise InvalidArgumentError.because(
                "buffer_size must be greater than zero or UNKNOWN_CARDINALITY"
            )
        return super().prepare(settings)

    def start(self) -> None:
        super().start()
        self._pool = _Pool()
        self._slots: list[int] = []
        self._first = 0
        self._step = 1

    def _hold(self, block: Block) -> None:
        self._slots += self._pool.put(block)
        self._step = block.rows_that_fit()

    def produce(self, wanted: int) -> Block | None:
        slots, source, size = self._slots, self.source, self.buffer_size
        while (lacking := size - 1 + wanted - (len(slots) - self._first)) > 0:
            if not source.fill(min(lacking, self._step)) and lacking < wanted:
                break  # What is due before the source's error goes out first.
            if (block := source.some(1)) is None:
                break
            self._hold(block)
        held = len(slots) - self._first
        count = min(held, max(wanted, self._step)) if self._is_drained else held - size + 1
        if not count:
            return None
        choices = self.draw(count) % np.minimum(held - np.arange(count), size)
        start, chosen = self._first, []
        for first, offset in enumerate(choices.tolist(), start):
            chosen.append(slots[first + offset])
            slots[first + offset] = slots[first]
        self._first += count
        if self._first > held:
            del slots[: self._first]
            self._first = 0
        return self._pool.pop(chosen)

    @property
    def _is_drained(self) -> bool:
        return self.source.has_ended and not self.source.ready

    def save(self) -> State:
        return super().save() | {"waiting": self._pool.peek(self._slots[self._first :])}

    def load(self, state: State) -> None:
        super().load(state)
        if state["waiting"].size:
            self._hold(state["waiting"])
