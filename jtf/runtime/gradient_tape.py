"""`tf.GradientTape` and `tf.gradients`."""

import enum
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Self

import numpy as np

from jtf.core.emit import Gradients, raw
from jtf.core.graph import Node
from jtf.core.opdef import Effect
from jtf.ops.backprop import shape_of
from jtf.runtime import dispatch, loops, nest
from jtf.runtime.composite import CompositeTensor
from jtf.runtime.conversion import convert_to_tensor
from jtf.runtime.derivatives import ones_for, stops_gradients, zeros_for
from jtf.runtime.recorders import hidden_inputs
from jtf.runtime.state import changed, state
from jtf.runtime.tape import Entry, Tape, key_of, op_entry
from jtf.runtime.tensor import Tensor
from jtf.runtime.tracing import LASTING_EFFECTS, effects_of, is_differentiable
from jtf.runtime.variables import Variable


class UnconnectedGradients(enum.Enum):
    NONE = "none"
    ZERO = "zero"


def _source(value: Any) -> Any:
    """The tensor by which a tape knows something that can be watched."""
    if isinstance(value, Variable):
        return value.handle
    if isinstance(value, CompositeTensor):
        return _source(getattr(value, "flat_values", getattr(value, "values", None)))
    if not isinstance(value, Tensor):
        raise ValueError(f"Expected a tf.Tensor or tf.Variable to differentiate, got {value!r}.")
    return value


def _gradient_for(value: Any, grad: Any) -> Any:
    """A composite's gradient has its structure."""
    if grad is None or not isinstance(value, CompositeTensor):
        return grad
    source = _source(value)
    parts = [grad if part is source else part for part in nest.flatten(value, True)]
    return nest.pack_sequence_as(value, parts, expand_composites=True)


def _target(value: Any) -> Any:
    return value.read_value() if isinstance(value, Variable) else _source(value)


def _backpropagate(
    tape: Tape, targets: Any, sources: Any, seeds: Any, unconnected: Any
) -> list[Any]:
    wants_zeros = UnconnectedGradients(unconnected) is UnconnectedGradients.ZERO
    pairs = [
        (target, ones_for(target) if seed is None else _seed(seed, target))
        for target, seed in zip(targets, seeds or [None] * len(targets), strict=True)
        if is_differentiable(target.dtype)
    ]
    flat = [*map(_source, sources)]
    grads = tape.gradients([y for y, _ in pairs], [seed for _, seed in pairs], flat)
    grads = [zeros_for(x) if grad is None and wants_zeros else grad for x, grad in zip(flat, grads)]
    return [*map(_gradient_for, sources, grads)]


def _seed(seed: Any, target: Any) -> Any:
    return convert_to_tensor(_source(seed) if hasattr(seed, "flat_values") else seed, target.dtype)


class GradientTape:
    """Records the ops applied inside its block, to differentiate their results afterwards."""

    def __init__(self, persistent: bool = False, watch_accessed_variables: bool = True) -> None:
        self._persistent = persistent
        self._tape = Tape(watch_accessed_variables)
        self._is_spent = False

    @classmethod
    def over_graph(cls, sources: Sequence[Any]) -> Self:
        """A tape of all that the graph being traced has done with the sources so far."""
        tape = cls()
        tape._tape = _tape_over_graph(list(state.graph.applied), sources)
        return tape

    @property
    def _recording(self) -> bool:
        return self._tape in state.tapes

    def __enter__(self) -> Self:
        if self._recording:
            raise ValueError("Tape is still recording: it cannot be entered again.")
        if self._is_spent:
            self._is_spent = False
            self.reset()
        state.tapes += (self._tape,)
        return self

    def __exit__(self, *exception: object) -> None:
        state.tapes = tuple(tape for tape in state.tapes if tape is not self._tape)

    def watch(self, tensor: Any) -> None:
        for leaf in nest.flatten(tensor):
            self._tape.watch(_source(leaf))

    def watched_variables(self) -> tuple[Variable, ...]:
        return tuple(sorted(self._tape.variables.values(), key=lambda v: v.creation_index))

    @contextmanager
    def stop_recording(self) -> Iterator[None]:
        if not self._recording:
            raise RuntimeError("Trying to stop recording a tape which is not recording.")
        with self._tape.paused():
            yield

    def reset(self) -> None:
        old, self._tape = self._tape, Tape(self._tape.watches_variables)
        state.tapes = tuple(self._tape if tape is old else tape for tape in state.tapes)

    @contextmanager
    def _in_use(self) -> Iterator[Tape]:
        if self._is_spent:
            raise RuntimeError(
                "A non-persistent GradientTape can only be used to compute one set of gradients "
                "(or jacobians)"
            )
        if not self._persistent:
            self.__exit__()
        try:
            yield self._tape
        finally:
            if not self._persistent:
                self._is_spent = True
                self._tape.clear()

    def gradient(
        self,
        target: Any,
        sources: Any,
        output_gradients: Any = None,
        unconnected_gradients: Any = UnconnectedGradients.NONE,
    ) -> Any:
        """The gradient of the sum of the targets with respect to each source, or None."""
        if target is None:
            raise TypeError("Argument `target` should be tensors or variables, but received None.")
        with self._in_use() as tape:
            with changed(tapes=(tape,)):
                targets = [*map(_target, nest.flatten(target))]
            seeds = None
            if output_gradients is not None:  # A target whose gradient is None does not count.
                given = nest.flatten(output_gradients)
                targets = [y for y, seed in zip(targets, given, strict=True) if seed is not None]
                seeds = [seed for seed in given if seed is not None]
            flat = _backpropagate(
                tape, targets, nest.flatten(sources), seeds, unconnected_gradients
            )
        return nest.pack_sequence_as(sources, flat)

    def jacobian(
        self,
        target: Any,
        sources: Any,
        unconnected_gradients: Any = UnconnectedGradients.NONE,
        parallel_iterations: int | None = None,
        experimental_use_pfor: bool = True,
    ) -> Any:
        """For each source, a tensor whose shape is the target's and then the source's."""
        flat = nest.flatten(sources)
        shape = shape_of(target)
        rows = self._rows(target, flat, 0, unconnected_gradients)

        def shaped(source: Any, row: Any) -> Any:
            jacobian = raw.Reshape(row, raw.ConcatV2([shape, raw.Shape(row)[1:]], 0))
            jacobian.set_shape(target.shape + source.shape)
            return jacobian

        jacobians = [row if row is None else shaped(x, row) for x, row in zip(flat, rows)]
        return nest.pack_sequence_as(sources, jacobians)

    def batch_jacobian(
        self,
        target: Any,
        source: Any,
        unconnected_gradients: Any = UnconnectedGradients.NONE,
        parallel_iterations: int | None = None,
        experimental_use_pfor: bool = True,
    ) -> Any:
        """The Jacobian of each row of the target with respect to the same row of the source."""
        ranks = target.shape.rank, source.shape.rank
        if {0, 1} & {*ranks} or not target.shape[:1].is_compatible_with(source.shape[:1]):
            raise ValueError(
                f"Need the first dimensions of the target ({target.shape}) and the source "
                f"({source.shape}) to match, and each to have at least two."
            )
        (rows,) = self._rows(target, [source], 1, unconnected_gradients)
        shape = raw.ConcatV2([shape_of(target), shape_of(source)[1:]], 0)
        if rows is None:
            return raw.Fill(shape, np.zeros((), source.dtype.numpy))
        order = raw.ConcatV2([[1, 0], raw.Range(2, raw.Rank(rows), 1)], 0)
        jacobian = raw.Reshape(raw.Transpose(rows, order), shape)
        jacobian.set_shape(target.shape + source.shape[1:])
        return jacobian

    def _rows(self, target: Any, sources: Any, batch_dims: int, unconnected: Any) -> list[Any]:
        """For each source, the stacked gradients of each element of the target, or of its rows."""
        with self._in_use() as tape:
            with changed(tapes=(tape,)):
                target = _target(target)
            shape = shape_of(target)
            inner = shape[batch_dims:]
            size = raw.Prod(inner, 0)
            one, zero = (np.array(value, target.dtype.numpy) for value in (1, 0))

            def row(index: list[Any]) -> list[Any]:
                seed = raw.Reshape(raw.OneHot(index[0], size, one, zero), inner)
                seeds = [raw.BroadcastTo(seed, shape)]
                return _backpropagate(tape, [target], sources, seeds, unconnected)

            return loops.map_rows(row, [raw.Range(0, size, 1)])


def gradients(
    ys: Any,
    xs: Any,
    grad_ys: Any = None,
    name: str = "gradients",
    gate_gradients: bool = False,
    aggregation_method: Any = None,
    stop_gradients: Any = None,
    unconnected_gradients: Any = UnconnectedGradients.NONE,
) -> list[Any]:
    """Inside a traced function, the gradient of the sum of `ys` with respect to each of `xs`."""
    if state.graph is None:
        raise RuntimeError(
            "tf.gradients is not supported when eager execution is enabled. Use tf.GradientTape."
        )
    targets, sources = [*map(_target, nest.flatten(ys))], nest.flatten(xs)
    nodes = state.graph.nodes_run_with(targets)
    tape = _tape_over_graph(nodes, sources, nest.flatten(stop_gradients))
    seeds = None if grad_ys is None else nest.flatten(grad_ys)
    return _backpropagate(tape, targets, sources, seeds, unconnected_gradients)


def _tape_over_graph(
    nodes: Sequence[Node], sources: Sequence[Any], constants: Sequence[Any] = ()
) -> Tape:
    """What a tape would hold had it watched the sources from the start of the graph."""
    tape, stopped = Tape(), set(map(id, constants))
    for source in sources:
        tape.watch(_source(source))
    for node in nodes:
        applied = state.graph.applied[node]
        if not stops_gradients(node.op) and stopped.isdisjoint(map(id, applied.outputs)):
            entry = _repeating_entry(node, nodes) if node.functions else op_entry(*applied[:4])
            tape.record(entry)
    return tape


def _repeating_entry(node: Node, nodes: Sequence[Node]) -> Entry:
    """No tape was there to save the residuals of this op's functions, so it is applied again."""
    applied = state.graph.applied[node]
    sources = [*applied.inputs, *hidden_inputs(applied.attrs)]
    sources = list({key_of(t): t for t in sources}.values())

    def backward(grads: Sequence[Any], needs: Sequence[bool]) -> Gradients:
        effects, since = effects_of([node]), [n for n in nodes if n.serial > node.serial]
        is_stale = effects & Effect.READ and effects_of(since) & Effect.WRITE
        if is_stale or effects & (LASTING_EFFECTS | Effect.RANDOM) & ~Effect.ASSERT:
            raise LookupError(
                f"tf.gradients cannot pass through '{node.name}', which would not give the same "
                "values if it ran again. Use tf.GradientTape."
            )
        tape = Tape()
        for source, need in zip(sources, needs):
            if need:
                tape.watch(source)
        with changed(tapes=(*state.tapes, tape)):
            outputs = dispatch.apply(applied.op, applied.inputs, applied.attrs)
        ports = [port for port, grad in enumerate(grads) if grad is not None]
        return tape.gradients([outputs[p] for p in ports], [grads[p] for p in ports], sources)

    return Entry(sources, applied.outputs, backward)
