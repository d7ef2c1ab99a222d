"""Stages that gather elements into larger ones, or split them."""

from contextlib import suppress
from typing import Any, ClassVar

import numpy as np

from jtf.core.errors import DataLossError, InvalidArgumentError, OpError
from jtf.data.blocks import NOTHING, Block, Column, Element, joined, rows
from jtf.data.cursors.mapping import Map
from jtf.data.cursors.sources import Slices
from jtf.data.stages import UNKNOWN, Cursor, Stage
from jtf.data.structure import Layout, batch_of, rows_of
from jtf.runtime.specs import TensorSpec


class Batch(Cursor):
    """As in TensorFlow, an error also drops the elements that were gathered before it.

    Straight after a map that TensorFlow runs in parallel, it drops the rest of the batch too.
    """

    kept = ("surplus",)
    least: ClassVar = {"batch_size": 1}
    batch_size: int
    drop_remainder: bool
    layout: Layout
    surplus = 0

    @staticmethod
    def length(stage: Stage, *lengths: int) -> int:
        if lengths[0] < 0:
            return lengths[0]
        full, rest = divmod(lengths[0], stage["batch_size"])
        return full + bool(rest and not stage["drop_remainder"])

    def start(self) -> None:
        self._is_plain = type(self) is Batch and all(
            isinstance(spec, TensorSpec) and spec.shape.is_fully_defined()
            for spec, _ in self.layout
        )

    def produce(self, wanted: int) -> Block | None:
        source, size = self.source, self.batch_size
        while self.surplus:
            self.surplus -= 1
            with suppress(OpError):
                source.take(1)
        count = source.fill(size) // size
        if not count and source.error and self._fails_whole():
            self.surplus = size - source.ready - 1
        block = source.take(size * count if count and self._is_plain else size)
        if block is None:
            return None
        if not count and (source.error or self.drop_remainder):
            return source.take(1)
        if block.size == size or not count:
            return Block(1, [component[None] for component in self.batch(block.columns)])
        whole = self.batch(block.columns)
        return Block(count, [each.reshape(count, size, *each.shape[1:]) for each in whole])

    def _fails_whole(self) -> bool:
        (parent,) = self.stage.parents
        if type(self) is not Batch or parent.kind is not Map:
            return False
        return parent["num_parallel_calls"] != 1 or not parent["function"].effects

    def batch(self, columns: Any) -> Element:
        return batch_of(self.layout, columns)


class PaddedBatch(Batch):
    shapes: list[np.ndarray]
    """With -1 for a size that is the largest in the batch."""
    paddings: list[np.ndarray]

    def batch(self, columns: Any) -> Element:
        return [*map(_padded, columns, self.shapes, self.paddings)]


def _padded(column: Column, shape: np.ndarray, padding: np.ndarray) -> np.ndarray:
    values = list(rows(column))
    if wrong := {value.ndim for value in values} - {len(shape)}:
        raise InvalidArgumentError.because(
            f"an element has rank {wrong.pop()}, but its padded shape has rank {len(shape)}"
        )
    largest = np.array([value.shape for value in values], np.int64).max(axis=0)
    sizes = np.where(shape < 0, largest, shape)
    if (largest > sizes).any():
        raise DataLossError.because(
            f"Attempted to pad to a smaller size than the input element: {largest.tolist()} does "
            f"not fit in {shape.tolist()}"
        )
    batch: Any = np.empty((len(values), *sizes), padding.dtype)
    batch[...] = padding
    for at, value in enumerate(values):
        batch[at, *map(slice, value.shape), ...] = value
    return batch


class Unbatch(Cursor):
    layout: Layout

    @staticmethod
    def length(stage: Stage, *lengths: int) -> int:
        sizes = [spec.shape[0] for spec, _ in stage["layout"] if spec.shape.rank]
        size = next((size for size in sizes if size), None)
        if lengths[0] < 0:
            return lengths[0]
        return UNKNOWN if size is None else lengths[0] * size

    def produce(self, wanted: int) -> Block | None:
        if (block := self.source.take(1)) is None:
            return None
        columns = rows_of(self.layout, block.element())
        return Block(len(columns[0]), columns)


def windows_of(layout: Layout, block: Block) -> list[Stage]:
    """A dataset for each leaf of the elements."""
    parts = (block.columns[span] for _, span in layout)
    return [Stage(Slices, "window", components=list(part)) for part in parts]


class Window(Cursor):
    kept = ("held", "surplus")
    least: ClassVar = {"size": 1, "shift": 1, "stride": 1}
    size: int
    shift: int
    stride: int
    drop_remainder: bool
    layout: Layout
    held = NOTHING
    surplus = 0
    """How many elements lie between the last window and the next."""

    @staticmethod
    def length(stage: Stage, *lengths: int) -> int:
        if lengths[0] < 0:
            return lengths[0]
        reach = (stage["size"] - 1) * stage["stride"] if stage["drop_remainder"] else 0
        return len(range(0, lengths[0] - reach, stage["shift"]))

    def produce(self, wanted: int) -> Block | None:
        span = (self.size - 1) * self.stride + 1
        while self.surplus and (block := self.source.take(self.surplus)):
            self.surplus -= block.size
        while self.held.size < span and (block := self.source.take(span - self.held.size)):
            self.held = joined([self.held, block]) if self.held.size else block
        held = self.held
        if held.size < (span if self.drop_remainder else 1):
            return None
        self.held = held.part(min(self.shift, held.size), held.size)
        self.surplus = max(self.shift - held.size, 0)
        return Block.of([windows_of(self.layout, held.at(np.arange(0, held.size, self.stride)))])
