"""Runs a program's steps on two threads, so that clusters go on while host ops run.

Host ops stay in the caller's thread. Both threads take their steps in the program's order, so
neither can wait for something that the other has not been free to do.
"""

import contextvars
import threading
import time
from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple, Self

from jtf.compile.at_once import Runner
from jtf.compile.planning import Stage
from jtf.core.resources import STATE_LOCK

_SHORTEST_OVERLAP = 5e-4
"""In seconds. Starting a thread and waking another take a good part of this."""


class Step(NamedTuple):
    run: Runner
    inputs: list[int]
    outputs: list[int]
    finished: list[int]
    """The slots that no later step reads."""


class Lanes:
    """`behind` are the clusters that can overlap with a host op, and `beside` those host ops."""

    def __init__(
        self, stages: Sequence[Stage], behind: Sequence[int], beside: Sequence[int], always: bool
    ) -> None:
        self._behind, self._beside, self._always = behind, beside, always
        self._after = [stage.after for stage in stages]
        self._front = sorted(set(range(len(stages))).difference(behind))
        self._seconds: list[float] | None = None
        """What each step took in the last run."""

    @classmethod
    def of(cls, stages: Sequence[Stage], always: bool) -> Self | None:
        """None if no cluster is independent of any host op."""
        if not any(stage.overlaps for stage in stages):
            return None
        earlier: list[set[int]] = []
        for stage in stages:
            earlier.append(set(stage.after).union(*(earlier[index] for index in stage.after)))
        pairs = [
            (cluster, host)
            for host, waiting in enumerate(stages)
            if waiting.overlaps
            for cluster, stage in enumerate(stages)
            if not (stage.reason or cluster in earlier[host] or host in earlier[cluster])
        ]
        behind, beside = (sorted({pair[side] for pair in pairs}) for side in (0, 1))
        return cls(stages, behind, beside, always) if pairs else None

    def run(self, steps: Sequence[Step], slots: list[Any]) -> None:
        run = _Run(steps, self._after, slots)
        # Another thread could not reach any state while this one holds the lock on it.
        if self._pays() and not STATE_LOCK._is_owned():  # type: ignore[attr-defined]
            context = contextvars.copy_context()
            worker = threading.Thread(
                target=context.run, args=(run.take, self._behind), daemon=True
            )
            worker.start()
            run.take(self._front)
            worker.join()
        else:
            run.take(range(len(steps)))
        if run.error is not None:
            raise run.error
        self._seconds = run.seconds

    def _pays(self) -> bool:
        if self._always or (seconds := self._seconds) is None:
            return True
        totals = (sum(seconds[index] for index in side) for side in (self._behind, self._beside))
        return min(totals) >= _SHORTEST_OVERLAP


class _Run:
    """All that the threads share, for one call. The error is that of the first step that fails."""

    def __init__(
        self, steps: Sequence[Step], after: Sequence[Collection[int]], slots: list[Any]
    ) -> None:
        self._steps, self._after, self._slots = steps, after, slots
        self._changed = threading.Condition()
        self._done: set[int] = set()
        self._stop_at = len(steps)
        self._temporary = {slot for step in steps for slot in step.finished}
        self._readers = Counter(slot for step in steps for slot in step.inputs)
        self.seconds = [0.0] * len(steps)
        self.error: BaseException | None = None

    def take(self, indices: Sequence[int]) -> None:
        for index in indices:
            try:
                if not self._wait_for_turn(index):
                    return
                self._run(index)
            except BaseException as error:
                with self._changed:
                    if index < self._stop_at or not isinstance(error, Exception):
                        self._stop_at, self.error = min(index, self._stop_at), error
                    self._changed.notify_all()
                return

    def _wait_for_turn(self, index: int) -> bool:
        with self._changed:
            while index < self._stop_at and not self._done.issuperset(self._after[index]):
                self._changed.wait()
            return index < self._stop_at

    def _run(self, index: int) -> None:
        step, slots, start = self._steps[index], self._slots, time.perf_counter()
        results = step.run([slots[slot] for slot in step.inputs])
        self.seconds[index] = time.perf_counter() - start
        with self._changed:
            for slot, value in zip(step.outputs, results):
                slots[slot] = value
            self._readers.subtract(step.inputs)
            for slot in self._temporary.intersection((*step.inputs, *step.outputs)):
                if not self._readers[slot]:
                    slots[slot] = None
            self._done.add(index)
            self._changed.notify_all()
