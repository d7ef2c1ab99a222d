"""The executor: a function as a sequence of compiled clusters and host kernels."""

import itertools
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from functools import partial
from typing import Any

import numpy as np

from jtf.compile.at_once import Runner, on_host, runs_in_numpy
from jtf.compile.cluster import Cluster
from jtf.compile.eager import CALLS_BEFORE_COMPILING, LARGE, eager_runner, host_runner
from jtf.compile.evaluation import LARGEST_FOLD
from jtf.compile.lanes import Lanes, Step
from jtf.compile.packing import packing_runner
from jtf.compile.passes import executed, prepared
from jtf.compile.planning import READS, Hints, Stage, plan
from jtf.compile.regions import Region
from jtf.compile.settings import default_device_type
from jtf.compile.splitting import async_setting
from jtf.compile.support import bound_kernel, generation, is_source
from jtf.core.context import Context, NotCompilable
from jtf.core.errors import InvalidArgumentError, ResourceExhaustedError
from jtf.core.graph import Body, Function, Node, Value, argument
from jtf.core.packed import unpacked

_FEWEST_NODES_WORTH_A_LAUNCH = 6
_FEWEST_WITH_WEIGHTS = 3
_SMALL_OPS_BEFORE_COMPILING = 2000
_MOST_SIZES_REMEMBERED = 256
_LIST_OPS = ("TensorList", "EmptyTensorList", "TensorArray")

watcher: ContextVar[Callable[[Stage, Runner, Sequence[Any]], list[Any]] | None] = ContextVar(
    "watcher", default=None
)
"""While it is set, programs have it run each of their stages, one at a time."""


def program_for(function: Function) -> Runner:
    """Runs the function on arrays. It keeps none of them, and what it returns shares no memory."""
    program = function.derived.get(generation[0])
    if program is None:
        program = function.derived[generation[0]] = planned(function).entry()
    return program


def planned(function: Function) -> "Program":
    key = planned, generation[0]
    if key not in function.derived:
        form = executed(function)
        # Shapes may keep changing even if a rewrite has left only one cluster.
        patient = form is not prepared(function)
        function.derived[key] = Program(Region.whole(form), Hints(), patient)
    return function.derived[key]


def node_program(node: Node) -> Runner:
    """Runs a node that calls functions, compiled whole where it can be."""
    inputs = [argument(f"input_{i}", value.dtype) for i, value in enumerate(node.inputs)]
    node = node.replace(inputs=tuple(inputs), controls=())
    return program_for(Function(node.name, Body(inputs, node.outputs, [node])))


def planned_body(function: Function) -> "Program":
    """For the body of a loop or branch that could not be compiled as a whole."""
    key = planned_body, generation[0]
    if key not in function.derived:
        region = Region.whole(executed(function))
        # Compiled code would copy a whole list to change one item.
        on_lists = [node for node in region.nodes if node.op.startswith(_LIST_OPS)]
        hints = Hints(dict.fromkeys(on_lists, "its list belongs to a loop on the host"))
        function.derived[key] = Program(region, hints, patient=True)
    return function.derived[key]


def _call_from_host(function: Function, args: Sequence[Any]) -> list[Any]:
    if len(args) < len(function.inputs):
        raise InvalidArgumentError.because(
            f"function '{function.name}' takes {len(function.inputs)} inputs, not {len(args)}"
        )
    try:
        return planned_body(function)(args[: len(function.inputs)])
    except RecursionError:
        raise ResourceExhaustedError.because(
            f"function '{function.name}' calls itself too deeply", "use a loop instead"
        ) from None


Context.execute = _call_from_host


class Program:
    """A `patient` program leaves compiling until shapes repeat. None for `hints` never clusters."""

    def __init__(self, region: Region, hints: Hints | None, patient: bool = False) -> None:
        self.region, self.hints = region, hints
        self.device_type = default_device_type()
        if hints is None:
            nodes = [node for node in region.nodes if not is_source(node)]
            self.stages = [Stage(Region([n], n.inputs, n.outputs), "unclustered") for n in nodes]
        else:
            self.stages = plan(region, self.device_type, hints)
        if patient and self.stages and self.stages[0].region is region:
            # A loop's condition is given every value of the loop, and needs few of them.
            members = [node for node in region.nodes if not is_source(node)]
            self.stages = [
                self.stages[0]._replace(region=Region.around(members, {*region.outputs}))
            ]
        self._patient = patient or len(self.stages) > 1
        self._slots = {value: slot for slot, value in enumerate(region.inputs)}
        self._constants: list[Any] = []
        self._steps = [
            Step(self._runner(s), self._place(s.region.inputs), self._place(s.region.outputs), [])
            for s in self.stages
        ]
        self._outputs = self._place(region.outputs)
        last_use = {slot: step for step in self._steps for slot in (*step.outputs, *step.inputs)}
        for slot in last_use.keys() - self._outputs:
            last_use[slot].finished.append(slot)
        self._lanes = Lanes.of(self.stages, always=bool(async_setting(region.nodes)))

    def _place(self, values: Sequence[Value]) -> list[int]:
        for value in values:
            if value not in self._slots:
                self._slots[value] = len(self.region.inputs) + len(self._constants)
                self._constants.append(self._constant(value) if is_source(value.node) else None)
        return [self._slots[value] for value in values]

    def _constant(self, value: Value) -> Any:
        return bound_kernel(value.node, self.device_type)([])[value.port]

    def _runner(self, stage: Stage) -> Runner:
        if stage.reason:
            (node,) = stage.region.nodes
            bound = bound_kernel(node, self.device_type)
            run = host_runner(bound) if node.functions else eager_runner(node)
            return packing_runner(bound, run) or run
        if stage.on_sizes:
            return _remembering(Program(stage.region, None))
        others: dict[Any, Runner] = {}

        def fallback(obstacle: NotCompilable | None) -> Runner:
            key = obstacle and (obstacle.node, obstacle.input_index)
            if key not in others:
                assert self.hints is not None
                hints = self.hints.around(obstacle) if obstacle else None
                other = Program(stage.region, hints, self._patient)
                others[key] = other if self._patient else other.entry()
            return others[key]

        def cluster(patience: Callable[[Sequence[Any]], float] | None) -> Runner:
            needs = stage.required, stage.preferred
            return Cluster(stage.region, self.device_type, fallback, *needs, patience)

        if not (self._patient and _has_numpy_form(stage.region, self.device_type)):
            return cluster(None)
        # XLA would copy a variable that NumPy only passes on.
        if any(value.node.op in READS for value in stage.region.outputs):
            return fallback(None)
        return _in_numpy_at_first(stage, partial(fallback, None), cluster)

    def entry(self) -> Runner:
        """The quickest callable that runs the program and shares no memory with its inputs."""
        if len(self.stages) == 1 and self.stages[0].region is self.region and not self._patient:
            return self._steps[0].run
        return lambda inputs: self([_private(x) for x in inputs])

    def __call__(self, inputs: Sequence[Any]) -> list[Any]:
        slots, steps = [*inputs, *self._constants], self._steps
        if watch := watcher.get():
            steps = [s._replace(run=partial(watch, t, s.run)) for s, t in zip(steps, self.stages)]
        elif self._lanes:
            self._lanes.run(steps, slots)
            return [unpacked(slots[slot]) for slot in self._outputs]
        fetch = slots.__getitem__
        for run, sources, targets, finished in steps:
            results = run([*map(fetch, sources)])
            if len(targets) == 1:
                slots[targets[0]] = results[0]
            else:
                for slot, value in zip(targets, results):
                    slots[slot] = value
            del results
            for slot in finished:
                slots[slot] = None
        return [unpacked(slots[slot]) for slot in self._outputs]


def _has_numpy_form(region: Region, device_type: str) -> bool:
    kernels = [bound_kernel(node, device_type) for node in region.nodes if not is_source(node)]
    return all(runs_in_numpy(kernel) and not kernel.node.functions for kernel in kernels)


def _in_numpy_at_first(
    stage: Stage, in_numpy: Callable[[], Runner], cluster: Callable[..., Runner]
) -> Runner:
    """Compiles a cluster once its shapes have come often enough for that to pay, if it ever can."""
    nodes = stage.region.nodes
    count = sum(not is_source(node) for node in nodes)
    has_weights = any(node.op in READS or _is_large_constant(node) for node in nodes)
    limit, asked = max(LARGE // count**2, LARGEST_FOLD), itertools.count()

    def is_large(inputs: Sequence[Any]) -> bool:
        return any([getattr(x, "size", 0) >= limit for x in inputs])  # noqa: C419

    def patience(inputs: Sequence[Any]) -> float:
        if stage.is_steady:
            # Users expect the first call to be the slow one. Later shapes must come twice.
            return min(next(asked), 1)
        is_costly = has_weights or is_large(inputs)
        return max(CALLS_BEFORE_COMPILING, 0 if is_costly else _SMALL_OPS_BEFORE_COMPILING // count)

    compiled = cluster(patience)
    if count >= (_FEWEST_WITH_WEIGHTS if has_weights else _FEWEST_NODES_WORTH_A_LAUNCH):
        return compiled
    one_by_one = in_numpy()
    return lambda inputs: (compiled if is_large(inputs) else one_by_one)(inputs)


def _is_large_constant(node: Node) -> bool:
    return node.op == "Const" and node.attrs["value"].size > LARGEST_FOLD


def _remembering(run: Runner) -> Runner:
    """For arithmetic on shapes, which come again and again."""
    results: dict[tuple[Any, ...], list[Any]] = {}

    def remembered(inputs: Sequence[Any]) -> list[Any]:
        key = tuple([(x.shape, x.tobytes()) for x in inputs])
        if (outputs := results.get(key)) is None:
            if len(results) >= _MOST_SIZES_REMEMBERED:
                results.clear()
            outputs = results[key] = on_host(run(inputs))
        return outputs

    return remembered


def _private(value: Any) -> Any:
    """Host kernels return views and keep values, so they must not see the caller's memory."""
    return value.copy() if type(value) is np.ndarray and value.flags.writeable else value
