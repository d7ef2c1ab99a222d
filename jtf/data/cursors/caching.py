"""Stages that keep the elements of their first complete epoch."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from jtf.core.errors import InvalidArgumentError
from jtf.data.blocks import Block, joined, stacked
from jtf.data.encoding import decode, encode
from jtf.data.stages import Relay, Stage, State
from jtf.formats.files import replacing
from jtf.formats.records import framed, read_records
from jtf.ops.io.files import local_path
from jtf.runtime.specs import TensorSpec


class MemoryStore:
    def __init__(self) -> None:
        self._blocks: list[Block] | None = None

    def is_complete(self) -> bool:
        return self._blocks is not None

    def read(self) -> Iterator[Block]:
        return iter(self._blocks or ())

    def write(self) -> Any:
        """A coroutine that is sent each block, and then None if the epoch is complete."""
        blocks = []
        while block := (yield):
            blocks.append(block)
        self._blocks = blocks
        yield


class FileStore:
    def __init__(self, prefix: str, specs: Sequence[TensorSpec]) -> None:
        self._path, self._specs = Path(f"{prefix}.jtf-cache"), specs

    def is_complete(self) -> bool:
        return self._path.exists()

    def read(self) -> Iterator[Block]:
        for records in read_records(self._path):
            yield from map(self._checked, map(decode, records))

    def _checked(self, block: Block) -> Block:
        if len(block.columns) != len(self._specs) or not all(
            isinstance(value, Stage)
            or (value.dtype == spec.dtype.numpy and spec.shape.is_compatible_with(value.shape))
            for value, spec in zip(block.element(), self._specs)
        ):
            raise InvalidArgumentError.because(
                f"the elements in {self._path} do not fit this dataset's, {list(self._specs)}",
                "delete the file, or cache under another name",
            )
        return block

    def write(self) -> Any:
        with replacing(self._path) as file:
            while block := (yield):
                file.write(framed(encode(block)))
        yield


class Cache(Relay):
    """An epoch that is left unfinished, or resumed from a checkpoint, stores nothing."""

    kept = ("position",)
    store: MemoryStore | FileStore
    position = 0

    @classmethod
    def prepare(cls, settings: dict[str, Any]) -> dict[str, Any]:
        name = settings["filename"]
        return {"store": FileStore(local_path(name), settings["specs"]) if name else MemoryStore()}

    def inputs(self) -> Sequence[Stage]:
        return () if self.store.is_complete() else self.stage.parents

    def start(self) -> None:
        self._stored = self.store.read()
        self._writer: Any = None
        self._unwritten: list[Block] = []
        self._unwritten_size = 0

    def produce(self, wanted: int) -> Block | None:
        if not self.sources:
            block = next(self._stored, None)
        else:
            if not self.position:
                next(writer := self.store.write())
                self._writer = writer
            # Giving more than is asked for could complete an epoch that nobody finishes.
            block = self.source.take(wanted)
            if self._writer:
                self._keep(block)
        self.position += block.size if block else 0
        return block

    def _keep(self, block: Block | None) -> None:
        """Small blocks are joined, so that later epochs move in large ones."""
        if block:
            self._unwritten.append(block)
            self._unwritten_size += block.size
        if self._unwritten and not (block and self._unwritten_size < block.rows_that_fit()):
            size, columns = joined(self._unwritten)
            self._writer.send(Block(size, [*map(stacked, columns)]))
            self._unwritten, self._unwritten_size = [], 0
        if not block:
            self._writer.send(None)
            self._writer = None

    def take(self, count: int) -> Block | None:
        block = super().take(count)
        if self._writer and not self.ready and self.position == self.stage.cardinality:
            self._keep(None)
        return block

    def close(self) -> None:
        self._writer = None
        super().close()

    def save(self) -> State:
        stored = [] if self.sources or isinstance(self.store, FileStore) else [*self.store.read()]
        return super().save() | {"is_replaying": not self.sources, "stored": stored}

    def load(self, state: State) -> None:
        self.close()
        self.sources = [] if state["is_replaying"] else [self.stage.parents[0].open(self.run)]
        super().load(state)
        if state["stored"]:
            next(writer := self.store.write())
            for block in (*state["stored"], None):
                writer.send(block)
        self._stored, skipped = self.store.read(), 0
        while state["is_replaying"] and skipped < self.position:
            skipped += next(self._stored).size
