"""Batch inference over all the workers."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sized
from dataclasses import dataclass, field
from typing import Any

from jtf.core.errors import InvalidArgumentError, UnavailableError
from jtf.core.graph import Function
from jtf.core.progress import watched_stream
from jtf.distribute.cluster import current_cluster
from jtf.distribute.code import Code, encode, replica
from jtf.distribute.handles import sendable
from jtf.distribute.partitioning import writes
from jtf.distribute.tasks import Held, Step, Task
from jtf.runtime.calls import structured
from jtf.runtime.function import PolymorphicFunction
from jtf.runtime.loading import Signature
from jtf.runtime.loading.choosing import function_of
from jtf.runtime.structures import assemble
from jtf.runtime.tensor import EagerTensor

_BATCHES_FOR_EACH_WORKER = 3


def map(model: Any, dataset: Iterable[Any], *, progress: bool | None = None) -> Iterator[Any]:
    """The model's result for each batch, in order. A dead worker's batches go to the others.

    Args:
        model: A loaded model, a signature or a function. Each worker gets a copy of its state.
        dataset: Batches, each a tuple of arguments, a dict of them by name, or the only one.
        progress: Whether to show a bar. By default, only in a terminal or notebook.
    """
    tasks = list(current_cluster().placer.tasks.values())
    return _with_bar(_Mapper(function_of(model), tasks).results(dataset), dataset, progress)


def _with_bar(results: Iterator[Any], dataset: Any, progress: bool | None) -> Iterator[Any]:
    from tqdm import tqdm

    if hasattr(dataset, "cardinality"):
        total = max(int(dataset.cardinality()), 0)
    else:
        total = len(dataset) if isinstance(dataset, Sized) else 0
    stream = watched_stream()
    is_shown = stream is not None if progress is None else progress
    yield from tqdm(results, total=total or None, unit="batch", file=stream, disable=not is_shown)


@dataclass
class _Batch:
    function: Function
    arrays: list[Any]
    pack: Callable[[list[Any]], Any]
    task: Task = field(init=False)
    step: Step = field(init=False)


class _Mapper:
    def __init__(self, model: Any, tasks: list[Task]) -> None:
        self.model, self.tasks = model, tasks
        self.window: deque[_Batch] = deque()
        self.codes: dict[Function, Code] = {}
        self.loaded: dict[tuple[Function, Task], Held] = {}

    def results(self, dataset: Iterable[Any]) -> Iterator[Any]:
        for element in dataset:
            self.window.append(self._sent(self._batch(element)))
            if len(self.window) >= _BATCHES_FOR_EACH_WORKER * len(self.tasks):
                yield self._oldest()
        while self.window:
            yield self._oldest()

    def _batch(self, element: Any) -> _Batch:
        args, kwargs = (element if isinstance(element, tuple) else (element,)), {}
        if isinstance(element, Mapping):
            args, kwargs = (), dict(element)
        callee = self.model
        if isinstance(callee, PolymorphicFunction):
            callee = callee.get_concrete_function(*args, **kwargs)
        arrays = [sendable(tensor, is_kept=True) for tensor in callee.tensors_for(*args, **kwargs)]
        if isinstance(callee, Signature):
            return _Batch(callee.function, arrays, callee.pack)
        return _Batch(callee.function, arrays, lambda flat: assemble(callee.output_specs, flat))

    def _sent(self, batch: _Batch) -> _Batch:
        function = batch.function
        if function not in self.codes:
            _require_pure(function)
            self.codes[function] = encode(structured(function), replica)
        busy = [each.task for each in self.window if not each.step.is_done]
        for task in sorted(self.tasks, key=busy.count):
            try:
                if (function, task) not in self.loaded:
                    self.loaded[function, task] = task.make("load", self.codes[function], False)
                code = self.loaded[function, task]
                batch.step = task.submit(("apply", code.key, batch.arrays), [code.step])
            except UnavailableError:
                continue
            batch.task = task
            return batch
        raise UnavailableError.because("no worker is left", "start some, and update the cluster")

    def _oldest(self) -> Any:
        batch = self.window.popleft()
        batch.step.settle()
        while batch.step.error and batch.task.lost:
            self._sent(batch).step.settle()
        results = zip(batch.step.wait(), batch.function.outputs)
        return batch.pack([EagerTensor(array, value.dtype) for array, value in results])


def _require_pure(function: Function) -> None:
    if found := writes(function):
        raise InvalidArgumentError.because(
            f"'{function.name}' changes state in node '{found[0].name}' (op {found[0].op}), and "
            "the change would be lost with the workers' copies",
            "map a function that only reads its variables and tables",
        )
