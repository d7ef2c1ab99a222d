"""The client's side of one worker: a queue of steps, which a thread sends in runs."""

import contextlib
import itertools
import queue
import threading
from collections import deque
from collections.abc import Sequence
from typing import Any
from weakref import WeakKeyDictionary

from jtf.core.errors import InternalError, OpError, UnavailableError
from jtf.distribute.link import Link
from jtf.distribute.messages import fresh

_LONGEST_RUN = 4096
_MOST_QUEUED = 16384
_MOST_FREED_LATER = 64
_SECONDS_BEFORE_FREEING = 0.05

_numbers = itertools.count()
_progress = threading.Condition()


class Step:
    """One instruction for a worker, and what came of it."""

    __slots__ = (
        "error",
        "instruction",
        "is_async",
        "is_done",
        "keeps",
        "needs",
        "number",
        "result",
    )

    def __init__(
        self, instruction: Any, needs: Sequence["Step"], is_async: bool, keeps: Any
    ) -> None:
        self.instruction, self.needs, self.is_async = instruction, needs, is_async
        self.keeps = keeps
        self.number = next(_numbers)
        self.is_done = False
        self.result: Any = None
        self.error: OpError | None = None

    def settle(self) -> None:
        if not self.is_done:
            with _progress:
                _progress.wait_for(lambda: self.is_done)

    def wait(self) -> Any:
        self.settle()
        if self.error:
            raise fresh(self.error)
        return self.result


class Failure:
    """The first async step of a cluster to have failed, until it is cleared."""

    step: Step | None = None

    def check(self) -> None:
        if step := self.step:
            step.wait()


class Held:
    """A value on a worker, which is freed with this. Its `step` makes it."""

    __slots__ = ("key", "step", "task")
    step: Step

    def __init__(self, task: "Task") -> None:
        self.task, self.key = task, next(_numbers)

    def __del__(self) -> None:
        # In the queue, so that it comes after the steps that use the value.
        self.task.queue.put(self.key)


class Task:
    def __init__(self, name: str, address: str, client: Any, failure: Failure) -> None:
        self.name, self.address, self._failure = name, address, failure
        self.link = Link(client, address)
        self.devices = self.link.devices()
        self.device = name + self.devices[0]
        self.lost: OpError | None = None
        self.queue: queue.SimpleQueue[Step | int | None] = queue.SimpleQueue()
        """Steps, the keys of values to free, and at last None."""
        self.latest: Step | None = None
        self.copies: WeakKeyDictionary[Any, Any] = WeakKeyDictionary()
        """The worker's copy of each variable of this process that its functions read."""
        self._lock = threading.Lock()
        self._thread = threading.Thread(target=self._serve, name=name, daemon=True)
        self._thread.start()

    def submit(
        self,
        instruction: Any,
        needs: Sequence[Step] = (),
        is_async: bool = False,
        keeps: Any = None,
    ) -> Step:
        if self.latest and self.queue.qsize() > _MOST_QUEUED:
            self.latest.settle()
        with self._lock:
            if self.lost:
                raise fresh(self.lost)
            self.latest = step = Step(instruction, needs, is_async, keeps)
            self.queue.put(step)
        return step

    def make(self, method: str, *arguments: Any, **options: Any) -> Held:
        """Submits an instruction that stores one value."""
        held = Held(self)
        held.step = self.submit((method, held.key, *arguments), **options)
        return held

    def close(self, reason: str) -> None:
        """Frees all that the worker holds for this task. Steps that have not been sent fail."""
        with self._lock:
            self.lost = UnavailableError.because(
                f"{self.name} {reason}, and its tensors and variables are gone",
                "make them again, or read their values before the cluster changes",
            )
            self.queue.put(None)

    def _serve(self) -> None:
        waiting: deque[Any] = deque()
        while not waiting or waiting[0] is not None:
            self._receive(waiting)
            self._send(waiting)
            if self.lost:
                self.link.release()
        self.link.release()

    def _receive(self, waiting: deque[Any]) -> None:
        seconds = self.link.list_tensors()
        with contextlib.suppress(queue.Empty):
            if not waiting:
                waiting.append(self.queue.get(timeout=seconds))
            # Freeing is not worth a request of its own if a step is about to follow.
            while len(waiting) < _LONGEST_RUN:
                is_idle = len(waiting) < _MOST_FREED_LATER and all(type(x) is int for x in waiting)
                waiting.append(self.queue.get(is_idle, _SECONDS_BEFORE_FREEING))

    def _send(self, waiting: deque[Any]) -> None:
        """Sends as many steps as have their inputs, as one request."""
        run: list[Any] = []
        sent: set[Step] = set()
        while waiting and (item := waiting[0]) is not None:
            if isinstance(item, Step):
                missing = [need for need in item.needs if not need.is_done and need not in sent]
                if missing and run:
                    break
                for need in missing:
                    need.settle()
                if error := self._obstacle(item):
                    self._finish([(waiting.popleft(), error)])
                    continue
                sent.add(item)
            run.append(waiting.popleft())
        if not run:
            return
        results = self._results([x.instruction if x in sent else ("free", x) for x in run])
        waiting.extendleft(reversed(run[len(results) :]))
        self._finish([pair for pair in zip(run, results) if pair[0] in sent])

    def _results(self, instructions: Sequence[Any]) -> list[Any]:
        try:
            return [self.lost] * len(instructions) if self.lost else self.link.run(instructions)
        except UnavailableError as error:
            self.lost = failure = self.lost or fresh(error)
        except BaseException as error:  # Whoever waits for these steps must hear of it.
            failure = InternalError.because(f"sending to {self.name} failed: {error!r}")
        return [failure] * len(instructions)

    def _obstacle(self, step: Step) -> OpError | None:
        failed = self._failure.step
        if failed and step.is_async and failed.number < step.number:
            return failed.error
        return next((need.error for need in step.needs if need.error), self.lost)

    def _finish(self, outcomes: Sequence[tuple[Step, Any]]) -> None:
        with _progress:
            for step, result in outcomes:
                if isinstance(result, OpError):
                    step.error = result
                    first = self._failure.step
                    if step.is_async and (first is None or step.number < first.number):
                        self._failure.step = step
                else:
                    step.result = result
                step.instruction, step.needs, step.keeps, step.is_done = None, (), None, True
            _progress.notify_all()
