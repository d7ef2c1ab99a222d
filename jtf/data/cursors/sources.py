"""Stages that have no dataset to read from, but at most the names of files."""

import os
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from jtf.core.errors import FailedPreconditionError, InvalidArgumentError, OpError
from jtf.data.blocks import MOST_ROWS, NOTHING, Block, Column, Element
from jtf.data.stages import INFINITE, Cursor, Stage, State
from jtf.data.structure import rows_of
from jtf.ops.io.files import local_path

_LARGEST = 2**63 - 1


class Slices(Cursor):
    """The rows of some columns. With a `layout`, the components are first split into columns."""

    kept = ("position",)
    components: list[Column]
    position = 0

    @classmethod
    def prepare(cls, settings: dict[str, Any]) -> dict[str, Any]:
        if "layout" in settings:
            return {"components": rows_of(settings["layout"], settings["components"])}
        return settings

    @staticmethod
    def length(stage: Stage, *lengths: int) -> int:
        return len(stage["components"][0])

    def produce(self, wanted: int) -> Block | None:
        whole, start = Block(self.stage.cardinality, self.components), self.position
        if start >= whole.size:
            return None
        self.position = min(start + max(wanted, whole.rows_that_fit()), whole.size)
        return whole.part(start, self.position)


class Datasets(Slices):
    """The handles in `components`, one an element."""

    @classmethod
    def prepare(cls, settings: dict[str, Any]) -> dict[str, Any]:
        return {"components": [settings["components"]]}


class Single(Cursor):
    kept = ("is_used",)
    components: Element
    is_used = False

    @staticmethod
    def length(stage: Stage, *lengths: int) -> int:
        return 1

    def produce(self, wanted: int) -> Block | None:
        was_used, self.is_used = self.is_used, True
        return None if was_used else Block.of([self.components])


class Range(Cursor):
    kept = ("position",)
    numbers: range
    dtype: np.dtype
    position = 0

    @classmethod
    def prepare(cls, settings: dict[str, Any]) -> dict[str, Any]:
        if not settings["step"]:
            raise InvalidArgumentError.because("step must be a non-zero integer")
        numbers = range(settings["start"], settings["stop"], settings["step"])
        return {"numbers": numbers, "dtype": settings["dtype"]}

    @staticmethod
    def length(stage: Stage, *lengths: int) -> int:
        numbers = stage["numbers"]
        return INFINITE if numbers.stop in (_LARGEST, -_LARGEST - 1) else len(numbers[:_LARGEST])

    def produce(self, wanted: int) -> Block | None:
        if not (part := self.numbers[self.position : self.position + MOST_ROWS]):
            return None
        self.position += len(part)
        values = np.arange(len(part), dtype=np.int64) * part.step + part.start
        return Block(len(part), [values.astype(self.dtype, copy=False)])


class Generated(Cursor):
    """`generator` takes the `arguments`, and yields elements or the errors that replace them."""

    generator: Callable[..., Any]
    arguments: list[Any]

    def start(self) -> None:
        self._elements = self.generator(*self.arguments)

    def produce(self, wanted: int) -> Block | None:
        if isinstance(element := next(self._elements, None), OpError):
            raise element
        return None if element is None else Block.of([element])

    def close(self) -> None:
        if not self._elements.gi_running:
            self._elements.close()

    def save(self) -> State:
        raise FailedPreconditionError.because(
            "the position of a Python generator cannot be saved",
            "read from tensors or files, or skip() the elements that were used",
        )


class Files(Cursor):
    """The source names files, and `reader` yields the blocks and errors of each."""

    kept = ("path", "pieces_read")
    reader: Callable[..., Iterator[Block | OpError]]
    options: dict[str, Any]
    path: str | None = None
    pieces_read = 0
    _pieces: Any = None

    @classmethod
    def prepare(cls, settings: dict[str, Any]) -> dict[str, Any]:
        reader, check = settings.pop("reader"), settings.pop("check")
        check(**settings)
        return {"reader": reader, "options": settings}

    def produce(self, wanted: int) -> Block | None:
        if self.path is None:
            if (names := self.source.take(1)) is None:
                return None
            self.path, self.pieces_read = local_path(os.fsdecode(names.element()[0].item())), 0
        try:
            if self._pieces is None:
                pieces = self.reader(Path(self.path), **self.options)
                self._pieces = islice(pieces, self.pieces_read, None)
            piece = next(self._pieces, None)
        except OpError:
            self.path = self._pieces = None
            raise
        self.pieces_read += 1
        if piece is None:
            self.path = self._pieces = None
        elif isinstance(piece, OpError):
            raise piece
        return piece or NOTHING

    def close(self) -> None:
        self._pieces = None
        super().close()
