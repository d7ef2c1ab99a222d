"""Batch inference over all the workers."""

import contextlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Sized
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any

from jtf.core.errors import InvalidArgumentError, UnavailableError
from jtf.core.graph import Function, nested_nodes
from jtf.core.progress import watched_stream
from jtf.core.resources import FileAccess, Resource, VariableCell
from jtf.distribute.cluster import current_cluster
from jtf.distribute.code import encode, replica
from jtf.distribute.handles import sendable
from jtf.distribute.partitioning import writes
from jtf.distribute.tasks import Held, Task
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
    outputs: Future[Any] = field(init=False)


class _Mapper:
    def __init__(self, model: Any, tasks: list[Task]) -> None:
        self.model, self.tasks = model, tasks
        self.window: deque[_Batch] = deque()
        self.loaded: dict[Function, dict[Task, Held]] = {}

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
        if batch.function not in self.loaded:
            self.loaded[batch.function] = _loaded(batch.function, self.tasks)
        codes = self.loaded[batch.function]
        busy = [each.task for each in self.window if not each.outputs.done()]
        for task in sorted((task for task in self.tasks if not task.lost), key=busy.count):
            with contextlib.suppress(UnavailableError):
                codes[task].step.wait()
                batch.task, batch.outputs = task, task.link.apply(codes[task].key, batch.arrays)
                return batch
        raise UnavailableError.because("no worker is left", "start some, and update the cluster")

    def _oldest(self) -> Any:
        batch = self.window.popleft()
        while batch.task.lost or isinstance(batch.outputs.exception(), UnavailableError):
            self.tasks = [task for task in self.tasks if task is not batch.task]
            self._sent(batch)
        results = zip(batch.outputs.result(), batch.function.outputs)
        return batch.pack([EagerTensor(array, value.dtype) for array, value in results])


def _loaded(function: Function, tasks: Sequence[Task]) -> dict[Task, Held]:
    """The function on each task. An earlier `map`'s serve, if its state is surely the same."""
    _require_pure(function)
    owned = dict.fromkeys(node.own for node in nested_nodes(structured(function).nodes))
    values = [_version(resource) for resource in owned]
    codes, before = function.derived.get(_Mapper, ({}, values))
    is_same = all(now is then for now, then in zip(values, before))
    codes = {t: code for t, code in codes.items() if is_same and not (t.lost or code.step.error)}
    if lacking := [task for task in tasks if task not in codes]:
        code = encode(structured(function), replica)
        for task in lacking:
            with contextlib.suppress(UnavailableError):
                codes[task] = task.make("load", code, False)
    function.derived[_Mapper] = codes, values
    return codes


def _version(resource: Resource | None) -> object:
    """The same object for as long as the resource is known not to have changed."""
    if type(resource) is VariableCell:
        return resource.value
    return resource if isinstance(resource, FileAccess | None) else object()


def _require_pure(function: Function) -> None:
    if found := writes(function):
        raise InvalidArgumentError.because(
            f"'{function.name}' changes state in node '{found[0].name}' (op {found[0].op}), and "
            "the change would be lost with the workers' copies",
            "map a function that only reads its variables and tables",
        )
