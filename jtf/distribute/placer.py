"""Decides where each eager op and each part of a function runs, and sends it there."""

import contextlib
import enum
import logging
from collections.abc import Sequence
from typing import Any

from jtf.compile.inference import Fact, infer
from jtf.compile.program import program_for
from jtf.core import dtypes as dt
from jtf.core.devices import DeviceName
from jtf.core.errors import InvalidArgumentError, NotFoundError, OpError
from jtf.core.graph import Attrs, Body, Function, Node, nested_nodes
from jtf.core.resources import Cell, Resource, VariableCell
from jtf.core.shapes import TensorShape
from jtf.distribute.code import Recipe, encode, replica
from jtf.distribute.handles import Copy, PackedTensor, RemoteCell, RemoteTensor, held_on, task_of
from jtf.distribute.partitioning import Place, homes_of, partition, stays_with_client
from jtf.distribute.tasks import Failure, Held, Task
from jtf.formats.graphs.calls import CALLS
from jtf.ops.random.streams import Stream
from jtf.runtime import dispatch
from jtf.runtime.state import state
from jtf.runtime.tensor import LOCAL_TASK, EagerTensor, TextTensor

_REMEMBERED_SHAPES = 256


class PlacementPolicy(enum.IntEnum):
    """What happens to an input that is not on the task that needs it."""

    EXPLICIT = 0
    WARN = 1
    SILENT = 2
    SILENT_FOR_INT32 = 3


class Placer:
    def __init__(self) -> None:
        self.tasks: dict[str, Task] = {}
        self.policy = PlacementPolicy.SILENT
        self.failure = Failure()
        self._places: dict[tuple[str, Place], Place] = {}
        self._layout = object()

    def set_tasks(self, tasks: dict[str, Task]) -> None:
        self.tasks, self._places, self._layout = tasks, {}, object()

    def resolve(self, device: str, default: Place = None) -> Place:
        if not device:
            return default
        if (device, default) not in self._places:
            self._places[device, default] = self._find(DeviceName.parse(device), default)
        return self._places[device, default]

    def _find(self, asked: DeviceName, default: Place) -> Place:
        if not (asked.job or asked.replica or asked.task):
            return default  # Each task chooses among its own devices.
        for place in (default, None, *self.tasks.values()):
            if place is None and asked.merged(DeviceName.parse(LOCAL_TASK)):
                return None
            if place and asked.merged(DeviceName.parse(place.name)):
                if any(asked.merged(DeviceName.parse(each)) for each in place.devices):
                    return place
                break
        raise InvalidArgumentError.because(
            f"the cluster has no device {asked}",
            f"use one of {[task.device for task in self.tasks.values()]}",
        )

    def constant(self, tensor: Any) -> Any:
        if state.graph is not None or (task := self.resolve(state.device)) is None:
            return tensor
        placed = RemoteTensor(task, tensor.dtype, None, dims=tensor.array.shape)
        placed.fetched = tensor.array
        return placed

    def variable(self, cell: VariableCell) -> VariableCell:
        task = self.resolve(state.device)
        return cell if task is None else RemoteCell(cell, task)

    def wait(self) -> None:
        self.settle()
        self.failure.check()

    def clear_error(self) -> None:
        self.settle()
        self.failure.step = None

    def settle(self) -> None:
        for task in self.tasks.values():
            if task.latest:
                task.latest.settle()

    def execute(self, op: str, inputs: Sequence[Any], attrs: Attrs, own: Any) -> list[Any] | None:
        self.failure.check()
        if op in CALLS:
            return self.call(attrs["f"], inputs)
        task = self.resolve(state.device)
        if handles := [tensor for tensor in inputs if tensor.dtype is dt.resource]:
            task = _home(op, handles)
        if own is not None or "Dataset" in op or (handles and op == "Identity"):
            return None
        if task is None and not any(isinstance(value, Function) for value in attrs.values()):
            return None
        lone = _lone_op(op, attrs)
        if lone.node.functions:
            return self.call(lone.function, inputs)
        if task is None or lone.has_home or stays_with_client(op, lone.node.dtypes, bool(handles)):
            return None
        if op != "Identity":  # That is how a copy is asked for.
            self._admit(op, task, inputs)
        dims = lone.output_dims(inputs) if state.is_async else None
        return _run(task, lone.function, inputs, dims, is_one_op=True)

    def call(self, function: Function, inputs: Sequence[Any]) -> list[Any]:
        self.failure.check()
        if [tensor.dtype for tensor in inputs] != [value.dtype for value in function.inputs]:
            raise InvalidArgumentError.because(
                f"function '{function.name}' takes {[v.dtype.name for v in function.inputs]}, "
                f"not {[tensor.dtype.name for tensor in inputs]}"
            )
        default = self.resolve(state.device)
        flat = [each for tensor in inputs for each in getattr(tensor, "components", [tensor])]
        if default:
            plain = [tensor for tensor in inputs if type(tensor) in (EagerTensor, TextTensor)]
            self._admit(function.name, default, plain)
        places = tuple(map(_place_that_matters, inputs))
        layout, plans = function.derived.get(Placer, (None, {}))
        if layout is not self._layout:
            function.derived[Placer] = self._layout, (plans := {})
        if (default, places) not in plans:
            plans[default, places] = partition(function, default, places, self.resolve)
        plan = plans[default, places]
        if len(flat) == len(inputs) and all(part.place is None for part in plan.parts):
            return _run_here(function, flat)
        values = dict(zip(plan.inputs, flat))
        values |= {value: EagerTensor(cell, dt.resource) for value, cell in plan.cells.items()}
        for place, part, takes, gives in plan.parts:
            args = [values[value] for value in takes]
            values.update(zip(gives, _run(place, part, args) if place else _run_here(part, args)))
        return [values[value] for value in plan.outputs]

    def _admit(self, name: str, task: Task, inputs: Sequence[Any]) -> None:
        if self.policy == PlacementPolicy.SILENT:
            return
        for index, tensor in enumerate(inputs):
            is_exempt = self.policy == PlacementPolicy.SILENT_FOR_INT32 and tensor.dtype is dt.int32
            if is_exempt or tensor.dtype is dt.resource or task_of(tensor) is task:
                continue
            cause = f"input {index} of {name} is on {tensor.device}, but is needed on {task.device}"
            if self.policy != PlacementPolicy.WARN:
                raise InvalidArgumentError.because(cause, "copy it there with tf.identity")
            logging.getLogger("jtf").warning("%s, so it is copied", cause)


def _place_that_matters(tensor: Any) -> Any:
    if isinstance(tensor, PackedTensor):
        return tuple(map(task_of, tensor.components))
    return task_of(tensor) if tensor.dtype is dt.resource else None


def _home(op: str, handles: Sequence[Any]) -> Place:
    if any(isinstance(handle, PackedTensor) for handle in handles):
        raise NotFoundError.because(
            f"{op} has no kernel for a packed handle", "use it inside a tf.function"
        )
    home, *others = set(map(task_of, handles))
    if others:
        raise InvalidArgumentError.because(
            f"{op} was given resources on different tasks", "create them on the same one"
        )
    return home


class _LoneOp:
    """One op with its attributes, as a function."""

    def __init__(self, node: Node) -> None:
        self.node, self.function = node, Function(node.op, Body(node.inputs, node.outputs, [node]))
        self.has_home = bool(homes_of([node]))
        self._dims: dict[Any, list[Any]] = {}

    def output_dims(self, inputs: Sequence[Any]) -> list[Any]:
        """The shapes that follow from the inputs' shapes, so that asking for one need not wait."""
        key = tuple([t.known_dims if type(t) is RemoteTensor else t.shape.dims for t in inputs])
        if key not in self._dims:
            if len(self._dims) >= _REMEMBERED_SHAPES:
                self._dims.clear()
            self._dims[key] = [None] * len(self.node.dtypes)
            with contextlib.suppress(OpError):  # The worker will find the same fault.
                facts = infer(self.node, [Fact(TensorShape(dims)) for dims in key])
                self._dims[key] = [
                    f.shape.dims if f.shape.is_fully_defined() else None for f in facts
                ]
        return self._dims[key]


def _lone_op(op: str, attrs: Attrs) -> _LoneOp:
    key = _LoneOp, op, *attrs.items()
    with contextlib.suppress(KeyError, TypeError):
        return dispatch.runners[key]
    lone = _LoneOp(dispatch.lone_node(op, attrs, None))
    if not dispatch.is_reusable(op, attrs):
        return lone
    functions = lone.node.functions
    return (functions[0].derived if functions else dispatch.runners).setdefault(key, lone)


def _run_here(function: Function, inputs: Sequence[Any]) -> list[Any]:
    results = program_for(function)(dispatch.arrays_of(inputs))
    return [EagerTensor(result, value.dtype) for result, value in zip(results, function.outputs)]


def _run(
    task: Task, function: Function, inputs: Sequence[Any], dims: Any = None, is_one_op: bool = False
) -> list[Any]:
    code, copies = _loaded(task, function, is_one_op)
    args = [held_on(task, tensor) for tensor in inputs]
    results = [Held(task) for _ in function.outputs]
    instruction = "call", code.key, [arg.key for arg in args], [held.key for held in results]
    needs = [code.step, *[arg.step for arg in args]]
    for cell, copy in copies:
        needs.append(copy.updated(cell.value))
    step = task.submit(instruction, needs, state.is_async)
    # It may change a variable whose value some program of this process has kept.
    Cell.epoch[0] = object()
    for held in results:
        held.step = step
    if not state.is_async:
        step.wait()
    return [
        RemoteTensor(task, value.dtype, held, port, dims and dims[port])
        for port, (value, held) in enumerate(zip(function.outputs, results))
    ]


def _loaded(task: Task, function: Function, is_one_op: bool) -> tuple[Held, list[Any]]:
    """The function on the task, and each variable of this process that it reads, with its Copy.

    It is sent once, and again if its random streams must restart.
    """
    # Setting the global seed empties `runners`.
    seeding = dispatch.runners.get(Stream) or dispatch.runners.setdefault(Stream, object())
    code, copies, seeded_by = function.derived.get(task, (None, None, None))
    if code is None or code.step.error or seeded_by not in (None, seeding):
        copies = []

        def recipe(resource: Resource) -> Recipe:
            if isinstance(resource, RemoteCell):
                return resource.held.key
            if not isinstance(resource, VariableCell):
                return replica(resource)
            if resource not in task.copies:
                task.copies[resource] = Copy(resource, task)
            copies.append((resource, task.copies[resource]))
            return task.copies[resource].held.key

        code = task.make("load", encode(function, recipe), is_one_op)
        is_random = any(isinstance(node.own, Stream) for node in nested_nodes(function.nodes))
        function.derived[task] = code, copies, seeding if is_random else None
    return code, copies
