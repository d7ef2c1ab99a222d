"""Stages that choose among elements, or join those of several datasets."""

import logging
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from jtf.core.errors import FailedPreconditionError, InvalidArgumentError, OpError
from jtf.data.blocks import FEW, MOST_ROWS, NOTHING, Block, joined, stacked
from jtf.data.stages import INFINITE, UNKNOWN, Cursor, Stage, State

_LONGEST_CHAIN = 100


class Take(Cursor):
    kept = ("count",)
    count: int

    @staticmethod
    def length(stage: Stage, *lengths: int) -> int:
        (length,), count = lengths, stage["count"]
        if length == UNKNOWN or count < 0:
            return length
        return count if length == INFINITE else min(length, count)

    def produce(self, wanted: int) -> Block | None:
        if self.count < 0:
            return self.source.some(wanted)
        if not self.count:
            return None
        ready = self.source.fill(min(wanted, self.count))
        if block := self.source.take(min(ready, self.count) or 1):
            self.count -= block.size
        return block


class Skip(Cursor):
    kept = ("count",)
    count: int

    @staticmethod
    def length(stage: Stage, *lengths: int) -> int:
        (length,), count = lengths, stage["count"]
        return length if length < 0 else 0 if count < 0 else max(length - count, 0)

    def produce(self, wanted: int) -> Block | None:
        if self.count <= 0:
            return None if self.count else self.source.some(wanted)
        if (block := self.source.some(min(self.count, FEW))) is None:
            return None
        skipped = min(self.count, block.size)
        self.count -= skipped
        return block.part(skipped, block.size)


class Shard(Cursor):
    kept = ("index",)
    least: ClassVar = {"num_shards": 1, "index": 0}
    num_shards: int
    index: int
    """How many elements come before the next one of this shard."""

    @classmethod
    def prepare(cls, settings: dict) -> dict:
        if super().prepare(settings)["index"] >= settings["num_shards"]:
            raise InvalidArgumentError.because("index must be less than num_shards")
        return settings

    @staticmethod
    def length(stage: Stage, *lengths: int) -> int:
        (length,) = lengths
        return length if length < 0 else len(range(stage["index"], length, stage["num_shards"]))

    def produce(self, wanted: int) -> Block | None:
        block = self.source.some(min(self.index + 1 + (wanted - 1) * self.num_shards, MOST_ROWS))
        if block is None:
            return None
        chosen = np.arange(self.index, block.size, self.num_shards)
        self.index += len(chosen) * self.num_shards - block.size
        return block.at(chosen)


class Repeat(Cursor):
    kept = ("count", "is_empty")
    count: int
    is_empty = True

    @staticmethod
    def length(stage: Stage, *lengths: int) -> int:
        (length,), count = lengths, stage["count"]
        if not (count and length):
            return 0
        return INFINITE if count < 0 else length if length < 0 else length * count

    def produce(self, wanted: int) -> Block | None:
        if not self.count:
            return None
        if block := self.source.some(wanted):
            self.is_empty = False
            return block
        if self.count < 0 and self.is_empty:
            return None
        self.count, self.is_empty = self.count - (self.count > 0), True
        # TensorFlow opens one more epoch than it reads, which uses up a seed, except where it
        # has merged the repeat into a shuffle.
        if self.count or "seeds" not in self.stage.parents[0].settings:
            self.sources = [self.stage.parents[0].open(self.run)]
        return NOTHING


class Concatenate(Cursor):
    @staticmethod
    def length(stage: Stage, *lengths: int) -> int:
        return INFINITE if INFINITE in lengths else UNKNOWN if UNKNOWN in lengths else sum(lengths)

    def inputs(self) -> Sequence[Stage]:
        """A long chain of these, as a loop builds, is read as one, or the stack would overflow."""
        first, later = self.stage, []
        while first.kind is Concatenate:
            later.append(first.parents[1])
            first = first.parents[0]
        return [first, *reversed(later)] if len(later) > _LONGEST_CHAIN else self.stage.parents

    def start(self) -> None:
        self._turn = 0

    def load(self, state: State) -> None:
        # Version 0.1.0 saved every chain pair by pair.
        if len(state["sources"]) == 2 < len(self.sources):
            self.close()
            self.sources = [parent.open(self.run) for parent in self.stage.parents]
        super().load(state)

    def produce(self, wanted: int) -> Block | None:
        while self._turn < len(self.sources):
            if block := self.sources[self._turn].some(wanted):
                return block
            self._turn += 1
        return None


class Zip(Cursor):
    kept = ("position",)
    position = 0

    @staticmethod
    def length(stage: Stage, *lengths: int) -> int:
        finite = [length for length in lengths if length != INFINITE]
        return UNKNOWN if UNKNOWN in lengths else min(finite, default=INFINITE)

    def start(self) -> None:
        """Effects would show that one side ran ahead of another, or past the other's end."""
        parents = self.stage.parents
        functions = [[f for f in p.upstream("function") if f.effects] for p in parents]
        drawing = [f for side in functions for f in side if f.streams]
        visible = [
            bool(parent.upstream("generator")) or any(f.side_effect for f in side)
            for parent, side in zip(parents, functions)
        ]
        may_end = [at for at, parent in enumerate(parents) if parent.cardinality == UNKNOWN]
        exposed = [at for at, side in enumerate(functions) if side or visible[at]]
        self._in_step = (
            sum(visible) > 1
            or len(set(drawing)) < len(drawing)
            or any(ours != theirs for ours in exposed for theirs in may_end)
        )
        self._limit = min((p.cardinality for p in parents if p.cardinality >= 0), default=np.inf)

    def produce(self, wanted: int) -> Block | None:
        wanted = 1 if self._in_step else int(max(min(wanted, self._limit - self.position), 1))
        size = min(source.fill(wanted) for source in self.sources) or 1
        self.position += size
        blocks, errors = [], []
        for source in self.sources:
            try:
                blocks.append(source.take(size))
            except OpError as error:
                errors.append(error)
        if errors:
            raise errors[0]
        if not all(blocks):
            return None
        return Block(size, [column for block in blocks if block for column in block.columns])


class Choose(Cursor):
    """The first source says from which of the others each element comes."""

    kept = ("finished", "choices")
    stop_on_empty_dataset: bool

    @staticmethod
    def length(stage: Stage, *lengths: int) -> int:
        return INFINITE if INFINITE in lengths[1:] else UNKNOWN

    def start(self) -> None:
        self.finished = [False] * (len(self.sources) - 1)
        self.choices = np.empty(0, np.int64)

    def produce(self, wanted: int) -> Block | None:
        if all(self.finished):
            return None
        if not self.choices.size:
            if (choices := self.source.some(1)) is None:
                return None
            self.choices = stacked(choices.columns[0])
        if self.run.is_optimised and (ready := self._all_ready()):
            return ready
        choice, self.choices = int(self.choices[0]), self.choices[1:]
        if not 0 <= choice < len(self.finished):
            raise InvalidArgumentError.because(
                f"Selector index out of range: {choice} is not in [0, {len(self.finished)})"
            )
        block = self.sources[1 + choice].take(1)
        self.finished[choice] = block is None
        return block or (None if self.stop_on_empty_dataset else NOTHING)

    def _all_ready(self) -> Block | None:
        """The elements for as many choices as need no more work from the datasets."""
        datasets = self.sources[1:]
        if not 0 <= self.choices[0] < len(datasets) or datasets[self.choices[0]].ready < 2:
            return None
        places = [np.flatnonzero(self.choices == at) for at in range(len(datasets))]
        stops = [*np.flatnonzero((self.choices < 0) | (self.choices >= len(datasets)))[:1]]
        for at, dataset in enumerate(datasets):
            if self.finished[at]:
                places[at] = places[at][:0]
            stops += [*places[at][dataset.ready :][:1]]
        stop = min(stops, default=len(self.choices))
        places, self.choices = [each[each < stop] for each in places], self.choices[stop:]
        blocks: list[Any] = [x.take(len(each)) for x, each in zip(datasets, places) if len(each)]
        return joined(blocks).at(np.argsort(np.concatenate(places)))


class IgnoreErrors(Cursor):
    log_warning: bool

    def produce(self, wanted: int) -> Block | None:
        try:
            return self.source.some(wanted)
        except OpError as error:
            if self.log_warning:
                logging.getLogger("jtf").warning("ignore_errors dropped an element: %s", error)
            return NOTHING


class Unique(Cursor):
    kept = ("seen",)

    def start(self) -> None:
        self.seen: dict[int | str, None] = {}

    def produce(self, wanted: int) -> Block | None:
        if (block := self.source.some(wanted)) is None:
            return None
        fresh = []
        for at, (value,) in enumerate(block.elements()):
            key = value.item().decode("latin-1") if value.dtype.hasobject else value.item()
            if key not in self.seen:
                self.seen[key] = None
                fresh.append(at)
        return block.at(np.array(fresh, np.intp))


class AssertCardinality(Cursor):
    kept = ("position",)
    expected: int
    position = 0

    @staticmethod
    def length(stage: Stage, *lengths: int) -> int:
        return stage["expected"]

    def produce(self, wanted: int) -> Block | None:
        left = self.expected - self.position if self.expected >= 0 else MOST_ROWS
        block = self.source.take(max(min(self.source.fill(max(min(wanted, left), 1)), left), 1))
        self.position += block.size if block else 0
        if self.position > self.expected >= 0 or not (block or self.position == self.expected):
            found = "at least " * bool(block) + str(self.position)
            raise FailedPreconditionError.because(
                f"the dataset was expected to contain {self.expected} elements, but has {found}"
            )
        return block
