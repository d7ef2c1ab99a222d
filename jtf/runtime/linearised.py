"""A function split into a forward graph and a backward function that uses its values."""

from collections.abc import Sequence
from typing import Any

from jtf.core import dtypes as dt
from jtf.core.graph import Attrs, Function
from jtf.core.opdef import Effect
from jtf.runtime import dispatch
from jtf.runtime.calls import call_function, replay
from jtf.runtime.state import changed, state
from jtf.runtime.tape import Tape, key_of
from jtf.runtime.tracing import Graph, effects_of

_SUMMARIES = ("TensorListLength", "TensorListElementShape")


class RepeatedGraph(Graph):
    """The forward graph of a function that runs many times over.

    If it changes no variable, it reads them once beforehand, so that their values are not saved
    again for each run.
    """

    def __init__(self, name: str, functions: Sequence[Function]) -> None:
        super().__init__(name, is_inline=True)
        self._outer_tapes = state.tapes
        self._reads_once = not any(effects_of(f.nodes) & Effect.WRITE for f in functions)

    def add(
        self, op: str, inputs: Sequence[Any], attrs: Attrs, name: str, own: Any = None
    ) -> list[Any]:
        is_read = op == "ReadVariableOp" and getattr(inputs[0], "graph", None) is not self
        if not (is_read and self._reads_once):
            return super().add(op, inputs, attrs, name, own)
        with changed(graph=self.outer, tapes=self._outer_tapes):
            return dispatch.apply(op, inputs, attrs, name)


class _BackwardGraph(Graph):
    """Keeps as little of the forward graph as it can: no constants, and lengths for lists."""

    def copies(self, tensor: Any) -> bool:
        is_forward = getattr(tensor, "graph", None) is self.outer
        return (is_forward and tensor.dtype.is_numpy_compatible) or super().copies(tensor)

    def add(
        self, op: str, inputs: Sequence[Any], attrs: Attrs, name: str, own: Any = None
    ) -> list[Any]:
        if op in _SUMMARIES and getattr(inputs[0], "graph", None) is self.outer:
            return inputs[0].graph.add(op, inputs, attrs, name, own)
        return super().add(op, inputs, attrs, name, own)


class Linearised:
    """Applies a function in `graph` under a tape of its own, which watches `watched`."""

    def __init__(
        self, graph: Graph, function: Function, args: Sequence[Any], watched: Sequence[Any]
    ) -> None:
        self.graph, self.tape = graph, Tape()
        for tensor in watched:
            self.tape.watch(tensor)
        with graph.as_default(), changed(tapes=(self.tape,)):
            self.outputs = replay(function, args)
        self.residuals: list[Any] = []
        """The tensors of `graph` that the backward function needs."""
        self.connected: list[bool] = []
        """For each source, whether a gradient reaches it."""
        self._obstacle: LookupError | None = None

    def active_ports(self, sources: Sequence[Any]) -> list[int]:
        """The outputs that depend on the sources."""
        reached = self.tape.reached(sources)
        return [
            port
            for port, output in enumerate(self.outputs)
            if key_of(output) in reached and output.dtype is not dt.resource
        ]

    def transpose(self, ports: Sequence[int], sources: Sequence[Any]) -> None:
        """Traces the backward function, from gradients of these outputs to those of the sources."""
        with self.graph.as_default():
            backward = _BackwardGraph(f"{self.graph.name}_backward", is_inline=True)
        targets = [self.outputs[port] for port in ports]
        seeds = [backward.placeholder(tensor.dtype, tensor.shape, "grad") for tensor in targets]
        try:
            with backward.as_default():
                grads = self.tape.gradients(targets, seeds, sources)
                self._backward = backward.finish([grad for grad in grads if grad is not None])
        except LookupError as error:  # It matters only if a gradient is asked for.
            self._obstacle, self.connected = error, [True] * len(sources)
            return
        self.connected = [grad is not None for grad in grads]
        self._needed = backward.captures
        self.residuals = [t for t in self._needed if getattr(t, "graph", None) is self.graph]

    def pull_back(self, grads: Sequence[Any], residuals: Sequence[Any]) -> list[Any]:
        """A gradient or None for each source, given the values that the residuals had."""
        if self._obstacle:
            raise LookupError(*self._obstacle.args)
        saved = dict(zip(map(id, self.residuals), residuals))
        needed = [saved.get(id(tensor), tensor) for tensor in self._needed]
        found = iter(call_function(self._backward, [*grads, *needed]))
        return [next(found) if connected else None for connected in self.connected]
