"""The evaluator for compiled code: folds the nodes whose inputs are known, and traces the rest."""

import copy
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextvars import ContextVar
from typing import Any, ClassVar, Self, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jtf.compile.at_once import Runner, numpy_runner, on_host, runs_in_numpy
from jtf.compile.bound import Bound
from jtf.compile.checks import Alarm, Report, Site
from jtf.compile.support import bound_kernel
from jtf.core.context import AT_ONCE, Array, Context, Message, NotCompilable, active_context
from jtf.core.errors import InvalidArgumentError, OpError
from jtf.core.graph import Function, Node, Value
from jtf.core.kernels import Runs
from jtf.core.opdef import Need
from jtf.core.resources import Cell

LARGEST_FOLD = 4096
"""In elements. XLA computes a larger constant in place, or once along with the weights."""

T = TypeVar("T")
_running: ContextVar[tuple[Bound, Sequence[Any]]] = ContextVar("running")


def _within(context: Context, action: Callable[..., T], *args: Any) -> T:
    token = active_context.set(context)
    try:
        return action(*args)
    finally:
        active_context.reset(token)


class Evaluator(Context):
    tracing = True
    xp = jnp
    repeat: Any = staticmethod(lax.while_loop)
    """Lowers a loop whose trips cannot be counted."""
    compiled_runner: ClassVar[Callable[[Node], Runner]]
    """Runs a kernel that has no NumPy form. Set by the executor, which is built on this class."""

    def __init__(
        self, device_type: str, state: Mapping[Cell, Any], checks: Alarm, guarded: bool = False
    ) -> None:
        self.device_type = device_type
        self.state = dict(state)
        self.checks = checks
        self.guarded = guarded
        """Whether writes after a failed check are undone, so that earlier ones can be kept."""
        self.seen: dict[Value, Any] = {}
        """What each value was when it was last evaluated, for analyses that need its shape."""
        self._failure: Array | None = None
        self._unreduced: dict[tuple[int, ...], Array] = {}
        """Checks of one shape, joined element by element so that they share one reduction."""
        self.active: Array | None = None
        """Under `vmap` every branch runs. This is false for the rows that did not take this one."""
        self.bounds: dict[int, tuple[Array, int, int]] = {}
        """The least and greatest values of loop counters, by identity."""

    def nested(self, state: Mapping[Cell, Any] | None = None) -> Self:
        """An evaluator for a branch or loop body, with its own state and failure."""
        inner = copy.copy(self)
        inner.state, inner._failure, inner._unreduced = {**self.state, **(state or {})}, None, {}
        return inner

    @property
    def failure(self) -> Array | None:
        while self._unreduced:
            self.absorb({}, ~jnp.all(self._unreduced.popitem()[1]))
        return self._failure

    def changes(self, since: Mapping[Cell, Any]) -> dict[Cell, Any]:
        return {cell: value for cell, value in self.state.items() if value is not since[cell]}

    def absorb(self, changes: Mapping[Cell, Any], failure: Array | None) -> None:
        """Takes on the effects of a nested evaluation."""
        for cell, value in changes.items():
            self.write(cell, value)
        self._failure = self.checks.first(self._failure, failure)

    def read(self, cell: Cell) -> Any:
        if cell not in self.state:
            raise NotCompilable(f"'{cell.name}' is created while the graph runs")
        return self.state[cell]

    def write(self, cell: Cell, value: Any) -> None:
        old = self.read(cell)
        if self.guarded and self.failure is not None:
            if old is None or value is None or old.shape != value.shape:
                raise NotCompilable(f"'{cell.name}' gets a new shape after a check")
            value = jnp.where(self.checks.has_failed(self.failure), old, value)
        self.state[cell] = value

    def speculate(self, ok: Array) -> None:
        self.absorb({}, ~ok)

    def is_within(self, index: Array, limit: int) -> bool:
        _, least, greatest = self.bounds.get(id(index), (None, -1, limit))
        return least >= 0 and greatest < limit

    def check(
        self, ok: Array, message: Message, values: Sequence[Any], error: type[OpError], remedy: str
    ) -> None:
        if not np.size(ok) or (not isinstance(ok, jax.Array) and np.all(ok)):
            return
        if isinstance(self.checks, Report):
            bound, inputs = _running.get()
            site = Site(message, error, remedy, bound.place(inputs))
            self.absorb({}, self.checks.failure(ok, values, site))
        else:
            self._unreduced[np.shape(ok)] = self._unreduced.get(np.shape(ok), True) & ok

    def call(self, function: Function, args: Sequence[Any]) -> list[Any]:
        if len(args) < len(function.inputs):
            raise InvalidArgumentError.because(
                f"function '{function.name}' takes {len(function.inputs)} inputs, not {len(args)}"
            )
        return self.evaluate(function.nodes, dict(zip(function.inputs, args)), function.outputs)

    def evaluate(
        self, nodes: Iterable[Node], values: dict[Value, Any], outputs: Iterable[Value]
    ) -> list[Any]:
        for node in nodes:
            bound = bound_kernel(node, self.device_type)
            values.update(zip(node.outputs, self.apply(bound, [values[v] for v in node.inputs])))
        self.seen.update(values)
        return [values[value] for value in outputs]

    def apply(self, bound: Bound, inputs: Sequence[Any]) -> list[Any]:
        folded = self._folded(bound, inputs)
        return self.trace(bound, inputs) if folded is None else folded

    def trace(self, bound: Bound, inputs: Sequence[Any]) -> list[Any]:
        token = _running.set((bound, inputs))
        try:
            outputs = _within(self, bound, self._as_needed(bound, inputs))
        finally:
            _running.reset(token)
        # A weak type would let the next op choose another dtype.
        return [
            lax.convert_element_type(x, x.dtype) if getattr(x, "weak_type", False) else x
            for x in outputs
        ]

    def _as_needed(self, bound: Bound, inputs: Sequence[Any]) -> list[Any]:
        prepared = list(inputs)
        for index, (need, value) in enumerate(zip(bound.needs, inputs)):
            if need is Need.STATIC and isinstance(value, jax.Array):
                reason = f"its input '{bound.args[index].name}' must be known to compile it"
                obstacle = NotCompilable(reason, value, bound.node)
                obstacle.input_index = index
                raise obstacle
            if need is Need.RUN_TIME and isinstance(value, np.ndarray):
                prepared[index] = value if value.dtype.hasobject else jnp.asarray(value)
        return prepared

    def _folded(self, bound: Bound, inputs: Sequence[Any]) -> list[Any] | None:
        node = bound.node
        if not inputs or bound.definition.effects or bound.definition.shape_only:
            return None
        if not all(type(x) is np.ndarray and x.size <= LARGEST_FOLD for x in inputs):
            return None
        # Only integers can go on to decide a shape, so only they are worth a compile of their own.
        needs_xla = not runs_in_numpy(bound)
        if node.functions or (needs_xla and not all(t.is_integer for t in node.dtypes)):
            return None
        runner = Evaluator.compiled_runner(node) if needs_xla else numpy_runner(bound)
        try:
            outputs = on_host(_within(AT_ONCE, runner, inputs))
        except OpError:
            # The node may be in a branch that is never taken, so its check must stay.
            return None
        is_small = all(x.size <= LARGEST_FOLD for x in outputs if isinstance(x, np.ndarray))
        return outputs if is_small or bound.runs is Runs.HOST else None
