"""Stages that run a function on each element."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from jtf.compile.settings import CORES
from jtf.core.errors import InvalidArgumentError, OpError
from jtf.data.blocks import NOTHING, Block, Element, stacked
from jtf.data.functions import Traced
from jtf.data.stages import AUTOTUNE, UNKNOWN, Cursor, Relay, Stage
from jtf.data.vectorising import Plan, plan_for

FEWEST_ROWS = 4
"""A smaller block is not worth vectorising."""
_FIRST_ROWS = 16
_WAITING_OPS = ("PyFunc", "EagerPyFunc", "ReadFile", "DecodeJpeg", "DecodePng", "DecodeImage",
                "DecodeAndCropJpeg")  # fmt: skip


def _plan(chain: Sequence[Stage]) -> Plan | str:
    return plan_for([stage["function"] for stage in chain], chain[-1].kind is Filter)


def fused_with(stage: Stage) -> tuple[list[Stage], Plan | str]:
    """The maps that run as one with this map or filter, itself last, and how they do."""
    chain = [stage]
    if isinstance(_plan(chain), Plan):
        while (parent := chain[0].parents[0]).kind is Map and isinstance(_plan([parent]), Plan):
            chain.insert(0, parent)
    return chain, _plan(chain)


def threads_of(chain: Sequence[Stage]) -> int:
    """How many elements to work on at once. Threads only pay where the work leaves Python."""
    functions = [stage["function"] for stage in chain]
    waits = any(node.op.startswith(_WAITING_OPS) for f in functions for node in f.function.nodes)
    calls = max(CORES if n == AUTOTUNE else n for n in (s["num_parallel_calls"] for s in chain))
    return calls if waits else 1


def truth(result: np.ndarray) -> bool:
    if result.size != 1:
        raise InvalidArgumentError.because(
            f"a predicate must return a scalar bool, but gave the shape {list(result.shape)}"
        )
    return bool(result)


class Map(Relay):
    kept = ("unmapped", "results")

    @classmethod
    def prepare(cls, settings: dict[str, Any]) -> dict[str, Any]:
        if (calls := settings["num_parallel_calls"]) < 1 and calls != AUTOTUNE:
            raise InvalidArgumentError.because("num_parallel_calls must be positive, or AUTOTUNE")
        return settings

    def inputs(self) -> Sequence[Stage]:
        self.chain, plan = fused_with(self.stage) if self.run.is_optimised else ([self.stage], "")
        self.plan = plan if isinstance(plan, Plan) else None
        return self.chain[0].parents

    def start(self) -> None:
        self.unmapped: list[Element] = []
        """Elements that are to run one by one, last first."""
        self.results: list[Block | OpError] = []
        """What threads have finished, last first."""
        functions: list[Traced] = [stage["function"] for stage in self.chain]
        self._captured = [array for stage in self.chain for array in stage["captured"]]
        self._threads = threads_of(self.chain) if self.run.is_optimised else 1
        self._draws = any(f.streams for f in functions)
        self._runs_ahead = not (
            self.plan is None or self.plan.obstacles or any(f.effects for f in functions)
        )
        is_static = all(shape.is_fully_defined() for shape in functions[-1].output_shapes)
        self._most_rows = self.plan.most_rows if self.plan and is_static else _FIRST_ROWS

    def produce(self, wanted: int) -> Block | None:
        if not (self.unmapped or self.results):
            if (block := self._next_block(wanted)) is None:
                return None
            if self.plan and block.size >= FEWEST_ROWS:
                try:
                    return self._vectorised(self.plan, block)
                except OpError:
                    pass  # Running the elements in turn shows which of them fail.
            if self._threads > 1 and not self._draws:
                self.results = [*self.run.in_parallel(self._attempt, block.elements())][::-1]
            else:
                self.unmapped = [*block.elements()][::-1]
        if not self.results:
            return self._one(self.unmapped.pop())
        if isinstance(result := self.results.pop(), OpError):
            raise result
        return result

    def _next_block(self, wanted: int) -> Block | None:
        if self.plan is None:
            return self.source.take(1 if self._draws else self._threads)
        wanted = min(wanted, self._most_rows)
        ready = self.source.fill(wanted)
        if self._runs_ahead:
            return self.source.take(min(ready, self._most_rows) or 1)
        return self.source.take(wanted if self._draws else max(wanted, self._threads))

    def _vectorised(self, plan: Plan, block: Block) -> Block:
        mapper = self.run.in_parallel if self._threads > 1 else map
        mapped = plan(self.run, block, self._captured, mapper)
        self._most_rows = min(plan.most_rows, mapped.rows_that_fit())
        return self.finished(mapped)

    def _attempt(self, element: Element) -> Block | OpError:
        try:
            return self._one(element)
        except OpError as error:
            return error

    def _one(self, element: Element) -> Block:
        for stage in self.chain:
            results = stage["function"](self.run, [*element, *stage["captured"]])
            if stage.kind is not Filter:
                element = results
            elif not truth(*results):
                return NOTHING
        return Block(1, [[value] for value in element])

    def finished(self, block: Block) -> Block:
        return block


class Filter(Map):
    @staticmethod
    def length(stage: Stage, *lengths: int) -> int:
        return UNKNOWN

    def finished(self, block: Block) -> Block:
        *columns, flags = block.columns
        if type(flags := stacked(flags)) is list or flags.ndim > 1:
            flags = [*map(truth, flags)]
        return Block(block.size, columns).at(np.flatnonzero(flags))


class TakeWhile(Cursor):
    function: Traced
    captured: list[Any]

    def produce(self, wanted: int) -> Block | None:
        block = self.source.take(1)
        is_kept = block and truth(*self.function(self.run, [*block.element(), *self.captured]))
        return block if is_kept else None


class Scan(Relay):
    kept = ("carried",)
    function: Traced
    captured: list[Any]
    carried: list[Any]

    def produce(self, wanted: int) -> Block | None:
        if (block := self.source.take(1)) is None:
            return None
        results = self.function(self.run, [*self.carried, *block.element(), *self.captured])
        self.carried = results[: len(self.carried)]
        return Block.of([results[len(self.carried) :]])
