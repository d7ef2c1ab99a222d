"""Stages that make a dataset of each element, and give the elements of those."""

from typing import Any, ClassVar

import numpy as np

from jtf.compile.settings import CORES
from jtf.core.errors import InvalidArgumentError
from jtf.data.blocks import NOTHING, Block, Element, joined
from jtf.data.cursors.sources import Slices
from jtf.data.functions import Traced
from jtf.data.stages import AUTOTUNE, Cursor, Stage, State, resumed, snapshot


class Interleave(Cursor):
    """Takes `block_length` elements in turn from each of `cycle_length` open datasets."""

    kept: ClassVar[tuple[str, ...]] = ("turn", "taken")
    least: ClassVar = {"cycle_length": 1, "block_length": 1}
    function: Traced
    captured: list[Any]
    cycle_length: int
    block_length: int
    turn = taken = 0

    @classmethod
    def prepare(cls, settings: dict[str, Any]) -> dict[str, Any]:
        if settings["cycle_length"] == AUTOTUNE:
            calls = settings["num_parallel_calls"]
            settings["cycle_length"] = min(calls, CORES) if calls > 0 else CORES
        return super().prepare(settings)

    def start(self) -> None:
        self._open: dict[int, Cursor] = {}
        self._origins: dict[int, Element] = {}

    def next_origin(self) -> Element | None:
        """The arguments for which the function gives the next dataset."""
        block = self.source.take(1)
        return block and block.element()

    def _dataset(self, origin: Element) -> Stage:
        return self.function(self.run, [*origin, *self.captured])[0]

    def produce(self, wanted: int) -> Block | None:
        if self.turn not in self._open:
            if (origin := self.next_origin()) is None:
                return self._pass() if self._open else None
            self._open[self.turn] = self._dataset(origin).open(self.run)
            self._origins[self.turn] = origin
        cursor = self._open[self.turn]
        if self.cycle_length == 1:
            block = cursor.some(wanted)
        else:
            if rounds := self._whole_rounds():
                return rounds
            block = cursor.take(min(wanted, self.block_length - self.taken))
        if block is None:
            del self._open[self.turn], self._origins[self.turn]
            return self._pass()
        self.taken += block.size
        if self.taken >= self.block_length:
            self._pass()
        return block

    def _pass(self) -> Block:
        self.turn, self.taken = (self.turn + 1) % self.cycle_length, 0
        return NOTHING

    def _whole_rounds(self) -> Block | None:
        """As many turns of every dataset as they all have ready, in one block."""
        is_settled = len(self._open) == self.cycle_length or self.source.has_ended
        if self.taken or not (is_settled and self.run.is_optimised):
            return None
        turns = sorted(self._open, key=lambda turn: (turn - self.turn) % self.cycle_length)
        rounds = min(self._open[turn].ready for turn in turns) // self.block_length
        if rounds < 2:
            return None
        blocks: list[Any] = [self._open[turn].take(rounds * self.block_length) for turn in turns]
        block = joined(blocks)
        order = np.arange(block.size).reshape(len(turns), rounds, -1).swapaxes(0, 1)
        return block.at(order.ravel())

    def close(self) -> None:
        for cursor in list(self._open.values()):
            cursor.close()
        super().close()

    def save(self) -> State:
        inner = {turn: [self._origins[turn], snapshot(c)] for turn, c in self._open.items()}
        return super().save() | {"open": inner}

    def load(self, state: State) -> None:
        super().load(state)
        for turn, (origin, saved) in state["open"].items():
            self._origins[turn] = origin
            self._open[turn] = resumed(self._dataset(origin), self.run, saved)


class GroupByWindow(Interleave):
    """The source's first two components are each element's key, and the window size for it."""

    kept = ("groups",)

    def start(self) -> None:
        super().start()
        self.groups: dict[int, list[Element]] = {}

    def next_origin(self) -> Element | None:
        while block := self.source.take(1):
            key, size, *element = block.element()
            if size <= 0:
                raise InvalidArgumentError.because(f"Window size must be positive, but is {size}")
            group = self.groups.setdefault(int(key), [])
            group.append(element)
            if len(group) >= size:
                return self._window(int(key))
        return self._window(min(self.groups)) if self.groups else None

    def _window(self, key: int) -> Element:
        columns = Block.of(self.groups.pop(key)).columns
        return [np.array(key, np.int64), Stage(Slices, "window", components=columns)]
