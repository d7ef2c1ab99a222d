"""Recording ops, and walking the record backwards."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from jtf.core import dtypes as dt
from jtf.core.emit import Applied, Gradients, raw
from jtf.core.graph import Attrs
from jtf.runtime import dispatch
from jtf.runtime.derivatives import op_gradient, stops_gradients
from jtf.runtime.state import changed, state
from jtf.runtime.tracing import is_differentiable
from jtf.runtime.variables import Variable, variable_of

Backward = Callable[[Sequence[Any], Sequence[bool]], Gradients]
"""From a gradient or None for each output, and which inputs need one, to the inputs' gradients."""

recorders: dict[str, Callable[..., list[Any]]] = {}
"""For each op that runs functions, `recorder(tape, op, inputs, attrs, name)`, which applies it."""

_READS = frozenset({"ReadVariableOp", "ResourceGather", "ResourceGatherNd", "_ReadRef"})


def key_of(tensor: Any) -> int:
    """What a tape knows a tensor by. Every handle of one variable is the same to it."""
    if tensor.dtype is dt.resource and (resource := tensor.known_value()) is not None:
        return id(resource)
    return id(tensor)


class Entry(NamedTuple):
    inputs: Sequence[Any]
    outputs: Sequence[Any]
    backward: Backward


def op_entry(op: str, inputs: Sequence[Any], outputs: Sequence[Any], attrs: Attrs) -> Entry:
    def backward(grads: Sequence[Any], needs: Sequence[bool]) -> Gradients:
        return op_gradient(Applied(op, inputs, outputs, attrs, needs), grads)

    return Entry(inputs, outputs, backward)


class Tape:
    """The ops that were applied to watched tensors, and to whatever came of those."""

    def __init__(self, watches_variables: bool = False) -> None:
        self.watches_variables = watches_variables
        self.entries: list[Entry] = []
        self.variables: dict[int, Variable] = {}
        self._tracked: dict[int, Any] = {}

    def watch(self, tensor: Any) -> None:
        variable = variable_of(tensor) if tensor.dtype is dt.resource else None
        if variable is not None:
            self.variables[id(variable)] = variable
        if is_differentiable((tensor if variable is None else variable).dtype):
            self._tracked[key_of(tensor)] = tensor

    def tracks(self, tensor: Any) -> bool:
        return key_of(tensor) in self._tracked

    def notice(self, tensors: Iterable[Any]) -> None:
        """Watches the trainable variables whose handles are among these, if it is meant to."""
        for tensor in tensors if self.watches_variables else ():
            variable = variable_of(tensor) if tensor.dtype is dt.resource else None
            if variable is not None and variable.trainable:
                self.watch(tensor)

    def record(self, entry: Entry) -> None:
        if any(map(self.tracks, entry.inputs)):
            self.entries.append(entry)
            self._tracked.update({id(tensor): tensor for tensor in _carriers(entry.outputs)})

    def apply(
        self, op: str, inputs: Sequence[Any], attrs: Attrs, name: str | None, own: Any
    ) -> list[Any]:
        """Applies an op for all the recording tapes, of which this is the innermost."""
        if op in recorders:
            return recorders[op](self, op, inputs, attrs, name)
        outputs = dispatch.execute(op, inputs, attrs, name, own)
        if outputs and not stops_gradients(op):
            entry = op_entry(op, inputs, outputs, attrs)
            for tape in state.tapes:
                if op in _READS:
                    tape.notice(inputs[:1])
                tape.record(entry)
        return outputs

    def reached(self, sources: Iterable[Any]) -> set[int]:
        """The keys of the sources, and of all that depends on them."""
        keys = set(map(key_of, sources))
        for entry in self.entries:
            if not keys.isdisjoint(map(key_of, entry.inputs)):
                keys.update(map(id, _carriers(entry.outputs)))
        return keys

    def gradients(
        self, targets: Sequence[Any], seeds: Sequence[Any], sources: Sequence[Any]
    ) -> list[Any]:
        """A gradient or None for each source, given one for each target."""
        reached, wanted = self.reached(sources), set(map(key_of, sources))
        terms: defaultdict[int, list[Any]] = defaultdict(list)
        for target, seed in zip(targets, seeds):
            if self.tracks(target):
                terms[key_of(target)].append(seed)

        def total(key: int) -> Any:
            parts = terms.pop(key, [])
            found = raw.AddN(parts) if len(parts) > 1 else parts[0] if parts else None
            if found is not None and key in wanted:
                terms[key] = [found]
            return found

        for entry in self.entries[::-1]:
            needs = [key in reached and key in self._tracked for key in map(key_of, entry.inputs)]
            if not any(needs) or not any(id(tensor) in terms for tensor in entry.outputs):
                continue
            grads = [total(id(tensor)) for tensor in entry.outputs]
            for tensor, need, grad in zip(entry.inputs, needs, entry.backward(grads, needs)):
                if need and grad is not None:
                    terms[key_of(tensor)].append(_shaped_like(tensor, grad))
        return [total(key_of(source)) for source in sources]

    def clear(self) -> None:
        """Lets go of the tensors that were recorded."""
        self.entries, self._tracked = [], {}

    def paused(self) -> Any:
        """A block in which this tape does not record, and the others do."""
        return changed(tapes=tuple(tape for tape in state.tapes if tape is not self))


def _carriers(tensors: Iterable[Any]) -> list[Any]:
    return [t for t in tensors if is_differentiable(t.dtype) and t.dtype is not dt.resource]


def _shaped_like(tensor: Any, grad: Any) -> Any:
    if state.graph is not None and tensor.dtype.is_numpy_compatible:
        grad.set_shape(tensor.shape)
    return grad
