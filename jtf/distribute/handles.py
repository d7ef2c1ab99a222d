"""Tensors and variables whose values are on workers, and packed handles."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from jtf.core import dtypes as dt
from jtf.core.dtypes import DType
from jtf.core.errors import InvalidArgumentError, UnimplementedError
from jtf.core.resources import Cell, VariableCell
from jtf.core.shapes import TensorShape
from jtf.distribute.code import portable
from jtf.distribute.messages import fresh
from jtf.distribute.tasks import Held, Step, Task
from jtf.runtime.dispatch import arrays_of
from jtf.runtime.state import state
from jtf.runtime.tensor import EagerTensor


class RemoteTensor(EagerTensor):
    """A tensor of a task. `held` is None for a constant, which is sent when it is first used."""

    def __init__(
        self, task: Task, dtype: DType, held: Held | None, port: int = 0, dims: Any = None
    ) -> None:
        self.task, self.dtype, self.held, self._port, self._dims = task, dtype, held, port, dims
        self.fetched: Any = None

    @property
    def array(self) -> Any:
        if self.fetched is None and self.held:
            if self.dtype is dt.resource:
                raise UnimplementedError.because(
                    f"this handle cannot leave {self.task.name}", "use the variable's own handle"
                )
            self.held.step.wait()
            if self.task.lost:
                raise fresh(self.task.lost)
            self.fetched = self.task.link.fetch(self.held.key)
        return self.fetched

    @property
    def known_dims(self) -> tuple[int, ...] | None:
        """The shape, if it can be had without waiting."""
        step = self.held and self.held.step
        return step.result[self._port] if step and step.result else self._dims

    @property
    def shape(self) -> TensorShape:
        if self.held and (self.known_dims is None or self.held.step.error):
            self.held.step.wait()
        return TensorShape(self.known_dims)

    @property
    def device(self) -> str:
        return self.task.device

    backing_device = device


class RemoteCell(VariableCell):
    """A variable of a task. Ops on it run there; `value` and `assign` serve all other code."""

    def __init__(self, like: VariableCell, task: Task) -> None:
        self.name, self.dtype, self.declared_shape = like.name, like.dtype, like.declared_shape
        self.task, self.device_name = task, task.device
        self.held = task.make("create", like.name, like.dtype, like.declared_shape)

    @property
    def value(self) -> Any:
        return self.task.submit(("read", self.held.key), [self.held.step]).wait()

    def assign(self, value: Any) -> None:
        self.task.submit(("assign", self.held.key, portable(value)), [self.held.step]).wait()
        Cell.epoch[0] = object()


class Copy:
    """A variable of this process as a task has it, for functions that only read it."""

    def __init__(self, cell: VariableCell, task: Task) -> None:
        self.held = task.make("create", cell.name, cell.dtype, cell.declared_shape)
        self._value, self._step = None, self.held.step

    def updated(self, value: Any) -> Step:
        """The step after which it has this value. Arrays never change, so each is sent once."""
        if value is not self._value or self._step.error:
            instruction = "assign", self.held.key, portable(value)
            self._step, self._value = self.held.task.submit(instruction, [self.held.step]), value
        return self._step


class PackedTensor(EagerTensor):
    """Stands, in a function, for whichever of its components is on a node's own task."""

    def __init__(self, components: Sequence[Any], device: str) -> None:
        self.components, self.dtype, self._device = components, components[0].dtype, device

    @property
    def array(self) -> Any:
        raise InvalidArgumentError.because(
            "a packed handle has no value of its own", "pass it to a tf.function"
        )

    def known_value(self) -> Any:
        return None if self.dtype is dt.resource else self.array

    @property
    def shape(self) -> TensorShape:
        return self.components[0].shape

    @property
    def device(self) -> str:
        return self._device

    backing_device = device

    def text(self, show: Any) -> str:
        return f"<packed on {self._device}>"


def task_of(tensor: Any) -> Task | None:
    """Where a tensor is, or for a handle where its resource is. None stands for this process."""
    if type(tensor) is RemoteTensor:
        return tensor.task
    (value,) = arrays_of([tensor])
    return value.task if type(value) is RemoteCell else None


def held_on(task: Task, tensor: Any) -> Held:
    """The tensor's value on the task: its own, a mirror, or a copy that becomes a mirror."""
    source = tensor.held if type(tensor) is RemoteTensor else None
    if source and source.task is task:
        return source
    if tensor.dtype is dt.resource:
        return tensor.array.held
    known = vars(tensor).setdefault("_mirrors", {})
    if task not in known or known[task].step.error:
        if source:
            where = source.task.address, (source.task.link.name, source.key)
            if source.task.lost:
                raise fresh(source.task.lost)
            known[task] = task.make("pull", *where, needs=[source.step], keeps=source)
        else:
            known[task] = task.make("put", sendable(tensor, is_kept=state.is_async))
    return known[task]


def sendable(tensor: Any, is_kept: bool) -> Any:
    """A loaded model borrows its caller's arrays, so one that waits in a queue is copied."""
    value = tensor.array
    if isinstance(value, np.ndarray):
        return value.copy() if is_kept else value
    return portable(value)


def mirrors(tensor: Any) -> list[str]:
    """The devices, other than its own, that have a copy of the tensor for later ops to use."""
    known = vars(tensor).get("_mirrors", {})
    found = [task.device for task, held in known.items() if not (task.lost or held.step.error)]
    if type(tensor) is RemoteTensor and tensor.fetched is not None:
        found.append(EagerTensor(tensor.fetched, tensor.dtype).device)
    return [device for device in found if device != tensor.device]
