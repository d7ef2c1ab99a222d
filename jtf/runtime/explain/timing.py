"""Runs a program under a watcher, to see which stages run and how long each takes."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import jax
import numpy as np

from jtf.compile.at_once import Runner
from jtf.compile.eager import CALLS_BEFORE_COMPILING
from jtf.compile.planning import Stage
from jtf.compile.program import Program, watcher
from jtf.core.graph import nested_nodes
from jtf.core.resources import Cell

_MOST_RUNS = 10
_SECONDS_TO_MEASURE = 0.5


@dataclass
class Record:
    """Totals over all runs. `seconds` includes the stages `inside`."""

    stage: Stage
    runner: Runner
    seconds: float = 0.0
    calls: int = 0
    inside: dict[int, "Record"] = field(default_factory=dict)


class Stopwatch:
    def __init__(self) -> None:
        self.records: dict[int, Record] = {}
        """By the identity of the stage."""
        self.runs = 0
        self._open: list[Record] = []

    def __call__(self, stage: Stage, run: Runner, inputs: Sequence[Any]) -> list[Any]:
        record = self.records.setdefault(id(stage), Record(stage, run))
        if self._open:
            self._open[-1].inside[id(stage)] = record
        self._open.append(record)
        start = time.perf_counter()
        results = run(inputs)
        jax.block_until_ready([x for x in results if isinstance(x, jax.Array)])
        record.seconds += time.perf_counter() - start
        record.calls += 1
        self._open.pop()
        return results


def measured(program: Program, arrays: Sequence[Any]) -> Stopwatch:
    """Times warm runs: those after every cluster that will be compiled has been."""

    def run(stopwatch: Stopwatch) -> None:
        token = watcher.set(stopwatch)
        try:
            with _state_kept(program, arrays):
                program([x.copy() if isinstance(x, np.ndarray) else x for x in arrays])
        finally:
            watcher.reset(token)
        stopwatch.runs += 1

    # A cluster that is cut again when it is first compiled has parts that then wait in their turn.
    for _ in range(2 * CALLS_BEFORE_COMPILING + 1):
        run(Stopwatch())
    stopwatch, end = Stopwatch(), time.perf_counter() + _SECONDS_TO_MEASURE
    while not stopwatch.runs or (stopwatch.runs < _MOST_RUNS and time.perf_counter() < end):
        run(stopwatch)
    return stopwatch


@contextmanager
def _state_kept(program: Program, arrays: Sequence[Any]) -> Iterator[None]:
    """Changes nothing that a run did not, since a new value makes weights be derived again."""
    owned = [node.own for node in nested_nodes(program.region.nodes)]
    before = {cell: cell.value for cell in (*owned, *arrays) if isinstance(cell, Cell)}
    try:
        yield
    finally:
        for cell, value in before.items():
            if cell.value is not value:
                cell.assign(value)
