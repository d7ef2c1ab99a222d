"""How a tape records ops that run functions: calls, branches, loops and maps.

Each is replaced by a form that also returns the values that its gradient needs, its *residuals*.
The gradient is an op of the same kind, so all of it can be compiled, saved and differentiated.
"""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from jtf.core import dtypes as dt
from jtf.core.emit import Gradients, raw
from jtf.core.graph import Attrs, Function
from jtf.core.shapes import UNKNOWN_SHAPE
from jtf.formats.graphs.calls import CALLS
from jtf.runtime import branches, dispatch, loops
from jtf.runtime.calls import call_function, implicit_inputs, replay, structured
from jtf.runtime.conversion import convert_to_tensor
from jtf.runtime.derivatives import with_zeros, zeros_for
from jtf.runtime.linearised import Linearised, RepeatedGraph
from jtf.runtime.specs import TensorSpec
from jtf.runtime.state import state
from jtf.runtime.structures import filler
from jtf.runtime.tape import Backward, Entry, Tape, key_of, recorders
from jtf.runtime.tensor_array import encoded_shape
from jtf.runtime.tracing import Graph, is_differentiable

Recorded = tuple[list[Any], list[Any], Backward]
"""An op's outputs, its residuals, and its gradient with respect to the sources."""

Rewrite = Callable[[str, Sequence[Any], Attrs, list[Any]], Recorded]


def _recorder(*ops: str) -> Callable[[Rewrite], Rewrite]:
    """Registers `rewrite(op, inputs, attrs, sources)`, which only the outer tapes see."""

    def register(rewrite: Rewrite) -> Rewrite:
        def record(tape: Tape, op: str, inputs: Sequence[Any], attrs: Attrs, name: Any) -> Any:
            if rewrite is _call and state.graph is not None:
                return replay(attrs["f"], inputs)
            candidates = [*inputs, *hidden_inputs(attrs)]
            tape.notice(candidates)
            sources = list({key_of(t): t for t in candidates if tape.tracks(t)}.values())
            with tape.paused():
                if not sources:
                    return dispatch.apply(op, inputs, attrs, name)
                outputs, residuals, backward = rewrite(op, inputs, attrs, sources)
            tape.record(_entry(sources, outputs, residuals, backward))
            return outputs

        recorders.update(dict.fromkeys(ops, record))
        return rewrite

    return register


def hidden_inputs(attrs: Attrs) -> list[Any]:
    """The variables and eager tensors that an op's functions use without being given."""
    values = [value for name, value in attrs.items() if not name.startswith("_")]
    items = [item for v in values for item in (v if isinstance(v, tuple) else (v,))]
    return [t for item in items if isinstance(item, Function) for t in implicit_inputs(item)]


def _entry(sources: Any, outputs: Any, residuals: Any, backward: Backward) -> Entry:
    def checked(grads: Sequence[Any], needs: Sequence[bool]) -> Gradients:
        if any(grad is not None for grad in grads[len(outputs) :]):
            raise LookupError(
                "A tape cannot differentiate its own gradient of a traced op: nest two tapes."
            )
        return backward(grads[: len(outputs)], needs)

    return Entry(sources, [*outputs, *residuals], checked)


def _at(ports: Sequence[int], items: Sequence[Any]) -> list[Any]:
    return [items[port] for port in ports]


def _seeds(ports: Sequence[int], grads: Sequence[Any], outputs: Sequence[Any]) -> list[Any]:
    return with_zeros(_at(ports, grads), _at(ports, outputs))


@_recorder(*CALLS)
def _call(op: str, inputs: Sequence[Any], attrs: Attrs, sources: list[Any]) -> Recorded:
    """Only for eager calls. The two functions are kept for the next call of the same kind."""
    function = attrs["f"]
    is_array = [tensor.dtype is not dt.resource for tensor in inputs]
    arrays = [tensor for tensor, wanted in zip(inputs, is_array) if wanted]
    places = {id(tensor): place for place, tensor in reversed(list(enumerate(arrays)))}
    # An argument that is also a captured tensor must stay one source, as must a repeated argument.
    captured = set(map(id, implicit_inputs(function)))
    kind = tuple(
        (t.shape, places[id(t)], id(t) in captured and id(t)) if wanted else t.array
        for t, wanted in zip(inputs, is_array)
    )
    key = _call, state.device, kind, tuple(places.get(id(t), -key_of(t)) for t in sources)
    if key not in function.derived:
        graph = Graph(f"{function.name}_forward")
        stand_ins = [graph.placeholder(tensor.dtype, tensor.shape) for tensor in arrays]

        def inside(tensor: Any) -> Any:
            is_passed = id(tensor) in places and id(tensor) not in captured
            return stand_ins[places[id(tensor)]] if is_passed else tensor

        watched = [*map(inside, sources)]
        split = Linearised(graph, function, [*map(inside, inputs)], watched)
        ports = split.active_ports(watched)
        split.transpose(ports, watched)
        passed = {id(stand_in): place for place, stand_in in enumerate(stand_ins)}
        computed = [tensor for tensor in split.residuals if id(tensor) not in passed]
        with graph.as_default():
            forward = graph.finish([*split.outputs, *computed])
        origins = [passed.get(id(tensor)) for tensor in split.residuals]
        function.derived[key] = forward, split, ports, origins
    forward, split, ports, origins = function.derived[key]
    results = call_function(forward, arrays)
    outputs, computed = results[: len(split.outputs)], results[len(split.outputs) :]
    remaining = iter(computed)
    residuals = [next(remaining) if place is None else arrays[place] for place in origins]
    return outputs, computed, lambda g, _: split.pull_back(_seeds(ports, g, outputs), residuals)


@_recorder("If", "StatelessIf", "Case", "StatelessCase")
def _branches(op: str, inputs: Sequence[Any], attrs: Attrs, sources: list[Any]) -> Recorded:
    op, (selector, *args) = op.removeprefix("Stateless"), inputs
    functions = attrs.get("branches") or (attrs["then_branch"], attrs["else_branch"])
    splits = [Linearised(Graph(f.name, is_inline=True), f, args, sources) for f in functions]
    ports = sorted({port for split in splits for port in split.active_ports(sources)})
    for split in splits:
        split.transpose(ports, sources)

    def padded(split: Linearised) -> Any:
        with split.graph.as_default():
            return split.outputs, [
                [
                    t if other is split else filler(TensorSpec.from_tensor(t))
                    for t in other.residuals
                ]
                for other in splits
            ]

    graphs = [split.graph for split in splits]
    outputs, saved = branches.join(op, selector, graphs, [*map(padded, splits)], op.lower())
    connected = [any(column) for column in zip(*(split.connected for split in splits))]

    def backward(grads: Sequence[Any], needs: Sequence[bool]) -> Gradients:
        seeds = _seeds(ports, grads, outputs)

        def branch(split: Linearised, residuals: Sequence[Any]) -> Callable[[], Any]:
            return lambda: [
                (zeros_for(source) if grad is None else grad) if wanted and need else None
                for source, grad, wanted, need in zip(
                    sources, split.pull_back(seeds, residuals), connected, needs
                )
            ]

        return branches.choose(op, selector, [*map(branch, splits, saved)], f"{op.lower()}_grad")

    return outputs, [tensor for group in saved for tensor in group], backward


class _Loop:
    """A While that pushes each trip's residuals onto lists, and the While that pops them."""

    def __init__(self, inputs: Sequence[Any], attrs: Attrs, sources: list[Any]) -> None:
        self.inputs, self.sources = inputs, sources
        body = structured(attrs["body"])
        self.slots = [
            slot
            for slot, (before, after) in enumerate(zip(body.inputs, body.outputs))
            if before != after and before.dtype is not dt.resource
        ]
        """The loop variables that change. The others are used straight from outside."""
        self.shapes = attrs["output_shapes"] or [UNKNOWN_SHAPE] * len(inputs)
        graph = RepeatedGraph(body.name, [body, attrs["cond"]])
        args = self._arguments(graph)
        carried = [args[slot] for slot in self.slots if is_differentiable(args[slot].dtype)]
        self.split = Linearised(graph, body, args, [*carried, *sources])
        self.active = self._active_slots(args)
        self.split.transpose(self.active, [*_at(self.active, args), *sources])
        self.outputs, self.trips, self.lists = self._forward(attrs["cond"])

    def _arguments(self, graph: Graph) -> list[Any]:
        return [
            graph.placeholder(tensor.dtype, self.shapes[slot]) if slot in self.slots else tensor
            for slot, tensor in enumerate(self.inputs)
        ]

    def _active_slots(self, args: Sequence[Any]) -> list[int]:
        """The loop variables that depend on the sources after some number of trips."""
        keys = set(map(key_of, self.sources))
        active = {slot for slot in self.slots if key_of(self.inputs[slot]) in keys}
        while True:
            ports = self.split.active_ports([*_at(list(active), args), *self.sources])
            if not (more := set(self.slots).intersection(ports) - active):
                return sorted(active)
            active |= more

    def _forward(self, condition: Function) -> tuple[list[Any], Any, list[Any]]:
        body, residuals = self.split.graph, self.split.residuals
        initial = [
            convert_to_tensor(0),
            *(raw.EmptyTensorList(_element(t), -1, element_dtype=t.dtype) for t in residuals),
        ]
        cond = Graph(condition.name, is_inline=True)
        with cond.as_default():
            (going,) = replay(condition, self._arguments(cond))
        for tensor in initial:
            cond.placeholder(tensor.dtype, [])
        count, *lists = (body.placeholder(tensor.dtype, []) for tensor in initial)
        with body.as_default():
            extra = [count + 1, *map(raw.TensorListPushBack, lists, residuals)]
        stepped = [*_at(self.slots, self.split.outputs), *extra]
        initial = [*_at(self.slots, self.inputs), *initial]
        results = loops.emit_while(cond, going, body, stepped, initial, "while")
        final = dict(zip(self.slots, results))
        outputs = [final[i] if i in final else _alias(t) for i, t in enumerate(self.inputs)]
        return outputs, results[len(self.slots)], results[len(self.slots) + 1 :]

    def backward(self, grads: Sequence[Any], needs: Sequence[bool]) -> Gradients:
        carried = len(self.active)
        connected = self.split.connected[carried:]
        summed = [index for index, need in enumerate(needs) if need and connected[index]]

        def step(values: list[Any]) -> list[Any]:
            count, seeds, sums, lists = _split(values, 1, carried, len(summed))
            popped = [*map(_pop, lists, self.split.residuals)]
            found = self.split.pull_back(seeds, [item for _, item in popped])
            before = with_zeros(found[:carried], seeds)
            totals = [raw.AddN([total, found[carried + i]]) for i, total in zip(summed, sums)]
            return [count[0] + 1, *before, *totals, *(rest for rest, _ in popped)]

        seeds = _seeds(self.active, grads, self.outputs)
        initial = [0, *seeds, *map(zeros_for, _at(summed, self.sources)), *self.lists]
        invariants = [None, *_at(self.active, self.shapes), *[None] * (len(initial) - carried - 1)]
        results = loops.trace_loop(
            lambda values: values[0] < self.trips, step, initial, invariants, name="while_grad"
        )
        _, firsts, sums, _ = _split(results, 1, carried, len(summed))
        terms = [*zip(_at(self.active, self.inputs), firsts), *zip(_at(summed, self.sources), sums)]
        terms += [(t, g) for i, (t, g) in enumerate(zip(self.inputs, grads)) if i not in self.slots]
        return [_sum_for(source, terms) for source in self.sources]


@_recorder("While", "StatelessWhile")
def _while(op: str, inputs: Sequence[Any], attrs: Attrs, sources: list[Any]) -> Recorded:
    loop = _Loop(inputs, attrs, sources)
    return loop.outputs, loop.lists, loop.backward


@_recorder("MapDefun")
def _map(op: str, inputs: Sequence[Any], attrs: Attrs, sources: list[Any]) -> Recorded:
    function, count = attrs["f"], len(attrs["Targuments"])
    mapped, graph = inputs[:count], RepeatedGraph(function.name, [function])
    rows = [graph.placeholder(tensor.dtype, tensor.shape[1:]) for tensor in mapped]
    keys = set(map(key_of, sources))
    slots = [slot for slot, tensor in enumerate(mapped) if key_of(tensor) in keys]
    watched = [*_at(slots, rows), *sources]
    split = Linearised(graph, function, [*rows, *inputs[count:]], watched)
    ports = split.active_ports(watched)
    split.transpose(ports, watched)
    results = loops.emit_map(graph, [*split.outputs, *split.residuals], mapped)
    outputs, residuals = _split(results, len(split.outputs))

    def backward(grads: Sequence[Any], needs: Sequence[bool]) -> Gradients:
        stacked = [*_seeds(ports, grads, outputs), *residuals]
        found = loops.map_rows(lambda row: split.pull_back(*_split(row, len(ports))), stacked)
        by_row, shared = _split(found, len(slots))
        totals = [None if grad is None else raw.Sum(grad, 0) for grad in shared]
        terms = [*zip(_at(slots, mapped), by_row), *zip(sources, totals)]
        return [_sum_for(source, terms) for source in sources]

    return outputs, residuals, backward


def _split(items: Sequence[Any], *sizes: int) -> list[list[Any]]:
    """Runs of the given sizes, and then the rest."""
    edges = [0, *itertools.accumulate(sizes), len(items)]
    return [list(items[start:stop]) for start, stop in itertools.pairwise(edges)]


def _sum_for(source: Any, terms: Sequence[tuple[Any, Any]]) -> Any:
    parts = [g for tensor, g in terms if g is not None and key_of(tensor) == key_of(source)]
    return raw.AddN(parts) if len(parts) > 1 else next(iter(parts), None)


def _alias(tensor: Any) -> Any:
    """A tensor with the same value that a tape can tell from the original."""
    return tensor if tensor.dtype is dt.resource else raw.Identity(tensor)


def _element(residual: Any) -> np.ndarray:
    return encoded_shape(residual.shape)


def _pop(handle: Any, residual: Any) -> tuple[Any, Any]:
    rest, item = raw.TensorListPopBack(handle, _element(residual), element_dtype=residual.dtype)
    item.set_shape(residual.shape)
    return rest, item
