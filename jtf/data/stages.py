"""A Stage is an immutable step of a pipeline. A Cursor is one iteration's position in it.

Cursors pull from one another. A cursor asks its source only for as many elements as are sure to be
used, so side effects happen when they would if elements moved one by one. Sources read ahead, and
a stage that has no effects also works on whatever its source happens to have ready.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Any, ClassVar

from jtf.compile.settings import CORES
from jtf.core.errors import InvalidArgumentError, OpError
from jtf.core.resources import Resource
from jtf.core.threads import submitted
from jtf.data.blocks import Block, joined

AUTOTUNE = -1
INFINITE, UNKNOWN = -1, -2

State = dict[str, Any]
"""A nest of what `jtf.data.encoding` can write."""


class Stage(Resource):
    """What a dataset's handle holds. The `settings` become attributes of its cursors."""

    def __init__(
        self, kind: type["Cursor"], label: str, parents: Sequence["Stage"] = (), **settings: Any
    ) -> None:
        self.kind, self.label, self.parents = kind, label, parents
        self.settings = kind.prepare(settings)
        self.cardinality: int = kind.length(self, *(parent.cardinality for parent in parents))

    def __getitem__(self, name: str) -> Any:
        return self.settings[name]

    def open(self, run: "Run") -> "Cursor":
        return self.kind(self, run)

    @cached_property
    def lineage(self) -> list["Stage"]:
        """The stages before this one, sources first."""
        found: dict[Stage, None] = {}
        pending = list(reversed(self.parents))
        while pending:
            if unseen := [parent for parent in pending[-1].parents if parent not in found]:
                pending += reversed(unseen)
            else:
                found[pending.pop()] = None
        return list(found)

    def upstream(self, setting: str) -> list[Any]:
        """The values that a setting has here and in the stages before."""
        return [each[setting] for each in (*self.lineage, self) if setting in each.settings]


class Run:
    """What the cursors of one iterator share."""

    def __init__(self, is_optimised: bool) -> None:
        self.is_optimised = is_optimised
        self.streams: dict[Any, list[Any]] = {}
        """The states of each function's random ops."""
        self._pool = ThreadPoolExecutor(max(CORES, 8), "jtf.data")

    def in_parallel(self, function: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
        futures = [submitted(self._pool, function, item) for item in items]
        return (future.result() for future in futures)

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)


class Cursor:
    """Subclasses give `produce`, and list in `kept` the attributes that hold their position.

    An error takes the place of an element: it is raised in its turn, and iteration can go on.
    """

    kept: ClassVar[tuple[str, ...]] = ()
    least: ClassVar[dict[str, int]] = {}
    """The smallest value that each of some settings may have."""

    def __init__(self, stage: Stage, run: Run) -> None:
        vars(self).update(stage.settings)
        self.stage, self.run = stage, run
        self.ready = 0
        """How many elements can be taken before the next error, without any more work."""
        self.error: OpError | None = None
        self.has_ended = False
        self._blocks: deque[Block] = deque()
        self.sources = [parent.open(run) for parent in self.inputs()]
        self.start()

    @classmethod
    def prepare(cls, settings: dict[str, Any]) -> dict[str, Any]:
        """Checks a new stage's settings, and adds what all of its cursors share."""
        for name, least in cls.least.items():
            if settings[name] < least:
                raise InvalidArgumentError.because(
                    f"{name} must be at least {least}, but is {settings[name]}"
                )
        return settings

    @staticmethod
    def length(stage: Stage, *lengths: int) -> int:
        """The stage's cardinality, given those of its parents."""
        return UNKNOWN

    def inputs(self) -> Sequence[Stage]:
        return self.stage.parents

    def start(self) -> None:
        """Sets the position to the beginning."""

    def produce(self, wanted: int) -> Block | None:
        """Any number of further elements, or None at the end. `wanted` are sure to be used."""
        raise NotImplementedError

    @property
    def source(self) -> "Cursor":
        return self.sources[0]

    def fill(self, wanted: int) -> int:
        """Makes `wanted` elements ready, unless an error or the end comes first. Counts all."""
        while self.ready < wanted and self.error is None and not self.has_ended:
            try:
                block = self.produce(wanted - self.ready if self.run.is_optimised else 1)
            except OpError as error:
                self.error = error
                break
            if block is None:
                self.has_ended = True
                self.close()
            elif block.size:
                self._blocks.append(block)
                self.ready += block.size
        return self.ready if self.run.is_optimised else min(self.ready, wanted)

    def take(self, count: int) -> Block | None:
        """`count` elements, or fewer before an error or the end. With none, raises or is None."""
        if self.ready < count and not (count := min(self.fill(count), count)):
            if self.error is None:
                return None
            try:
                raise self.error
            finally:
                self.error = None
        self.ready -= count
        parts = []
        while count:
            block = self._blocks.popleft()
            if block.size > count:
                self._blocks.appendleft(block.part(count, block.size))
                block = block.part(0, count)
            parts.append(block)
            count -= block.size
        return joined(parts)

    def some(self, wanted: int) -> Block | None:
        """The next block as it is, for a stage that only passes elements on."""
        self.fill(min(wanted, self.ready) or wanted)
        return self.take(self._blocks[0].size if self.ready and self.run.is_optimised else 1)

    def close(self) -> None:
        """Releases files and threads."""
        for source in self.sources:
            source.close()

    def save(self) -> State:
        return {
            "label": self.stage.label,
            "ready": [list(self._blocks), self.error, self.has_ended],
            "kept": [getattr(self, name) for name in self.kept],
            "sources": [] if self.has_ended else [source.save() for source in self.sources],
        }

    def load(self, state: State) -> None:
        """Moves a new cursor to a saved position."""
        if state["label"] != self.stage.label:
            raise InvalidArgumentError.because(
                f"the checkpoint has the stage {state['label']} where this dataset has "
                f"{self.stage.label}",
                "restore into an iterator of the same pipeline",
            )
        blocks, self.error, self.has_ended = state["ready"]
        self._blocks, self.ready = deque(blocks), sum(block.size for block in blocks)
        vars(self).update(zip(self.kept, state["kept"]))
        for source, saved in zip(self.sources, state["sources"]):
            source.load(saved)


class Relay(Cursor):
    """A stage with as many elements as its parent. As it stands, it changes nothing."""

    @staticmethod
    def length(stage: Stage, *lengths: int) -> int:
        return lengths[0]

    def produce(self, wanted: int) -> Block | None:
        return self.source.some(wanted)


def snapshot(cursor: Cursor) -> State:
    """A cursor's position, with the random state that outlives single epochs."""
    with_streams = [f for f in cursor.stage.upstream("function") if f.streams]
    return {
        "cursor": cursor.save(),
        "seeds": [seeds.save() for seeds in cursor.stage.upstream("seeds")],
        "streams": [f.states(cursor.run) for f in with_streams],
    }


def resumed(stage: Stage, run: Run, state: State) -> Cursor:
    cursor = stage.open(run)
    cursor.load(state["cursor"])
    for seeds, saved in zip(stage.upstream("seeds"), state["seeds"]):
        seeds.load(saved)
    run.streams.update(zip([f for f in stage.upstream("function") if f.streams], state["streams"]))
    return cursor
