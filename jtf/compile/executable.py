"""One cluster, traced and compiled for inputs of given shapes."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from jtf.compile import hoisting
from jtf.compile.checks import Alarm
from jtf.compile.control import Tracer
from jtf.compile.regions import Region
from jtf.compile.settings import exact_jax
from jtf.compile.staging import Staged, described
from jtf.core.resources import STATE_LOCK, Cell

_LARGEST_EMBEDDED = 16
"""In elements. XLA can simplify with a small constant, and only compiles slower with a large one."""


def is_numeric(value: Any) -> bool:
    return isinstance(value, jax.Array | np.ndarray | np.generic) and not value.dtype.hasobject


def cell_signature(cells: Sequence[Cell]) -> tuple[Any, ...]:
    """All that a trace may assume about the state."""
    return tuple([getattr(cell.value, "shape", None) for cell in cells])


def _compiled(part: Callable[..., Any], inputs: Sequence[Any]) -> Callable[..., Any]:
    shapes = [described(var.aval) for var in inputs]
    compiled = jax.jit(part).lower(*shapes).compile()
    if not any(map(_is_wide, shapes)):
        return compiled

    def with_wide_types(*args: Any) -> Any:
        with jax.enable_x64(True):
            return compiled(*args)

    return with_wide_types


def _is_wide(array: Any) -> bool:
    return array.dtype.itemsize == (16 if array.dtype.kind == "c" else 8)


def _on_device(value: Any) -> jax.Array:
    if isinstance(value, jax.Array):
        return value
    with jax.enable_x64(True):
        return jax.device_put(np.asarray(value))


def _device_value(cell: Cell) -> jax.Array:
    """The cell's value, which is left on the device so that it is not held twice."""
    if isinstance(value := cell.value, jax.Array):
        return value
    with STATE_LOCK:
        cell.value = _on_device(cell.value)
        return cell.value


class Outcome(NamedTuple):
    outputs: list[Any]
    writes: list[Any]
    failure: Any


class _Weights(NamedTuple):
    epoch: object
    values: list[Any]
    derived: Sequence[Any]
    args: tuple[Any, ...]


class Executable:
    """Takes the `inputs` that are not `known`, and reads the cells itself."""

    def __init__(
        self,
        region: Region,
        inputs: Sequence[Any],
        known: Sequence[bool],
        cells: Sequence[Cell],
        tracer: Callable[[dict[Cell, Any]], Tracer],
    ) -> None:
        self.cells, self.signature = cells, cell_signature(cells)
        self.read = [cell for cell in cells if is_numeric(cell.value)]

        def trace(args: list[Any], state: list[Any]) -> Outcome:
            before = {cell: cell.value for cell in cells} | dict(zip(self.read, state))
            evaluator, unknown = tracer(before), iter(args)
            values = [x if is_known else next(unknown) for x, is_known in zip(inputs, known)]
            given = dict(zip(region.inputs, values))
            outputs = evaluator.evaluate(region.nodes, given, region.outputs)
            changes = evaluator.changes(before)
            self.written = list(changes)
            self.checks: Alarm = evaluator.checks
            return Outcome(outputs, list(changes.values()), evaluator.failure)

        args = [x for x, is_known in zip(inputs, known) if not is_known]
        with exact_jax():
            self._staged = Staged(trace, args, [cell.value for cell in self.read])
            self._compile()
        for leaf in self._staged.leaves:
            if isinstance(leaf, np.ndarray):
                leaf.flags.writeable = False
        result = self._staged.result
        self.is_plain = not (self.written or result.failure is not None) and all(
            isinstance(output, jax.ShapeDtypeStruct) for output in result.outputs
        )
        """Whether what `launch` returns is simply the outputs."""
        self._weights = _Weights(None, [], (), ())

    def _compile(self) -> None:
        jaxpr = self._staged.jaxpr
        count = len(jaxpr.invars) - len(self.read)
        args, self._cell_vars = jaxpr.invars[:count], jaxpr.invars[count:]
        constants = dict(zip(jaxpr.constvars, self._staged.consts))
        small = {v: c for v, c in constants.items() if hoisting.size(v) <= _LARGEST_EMBEDDED}
        self._constants = {v: _on_device(c) for v, c in constants.items() if v not in small}
        written = set(self.written)
        steady = [var for var, cell in zip(self._cell_vars, self.read) if cell not in written]
        equations = hoisting.needed(jaxpr.eqns, jaxpr.outvars)
        once, each_call = hoisting.split(equations, [*constants, *steady])
        each_call = hoisting.needed(each_call, jaxpr.outvars)
        supplied = {*args, *small}
        self._weight_vars = [
            var for var in hoisting.free_variables(each_call, jaxpr.outvars) if var not in supplied
        ]
        given = {*constants, *self._cell_vars}
        self._derived_vars = [var for var in self._weight_vars if var not in given]
        once = hoisting.needed(once, self._derived_vars)
        self._source_vars = [v for v in hoisting.free_variables(once, ()) if v not in small]

        def build(equations: Any, inputs: Sequence[Any], outputs: Sequence[Any]) -> Any:
            part = hoisting.part(jaxpr, equations, [*small, *inputs], outputs)
            return _compiled(lambda *values: part(*small.values(), *values), inputs)

        self._derive = build(once, self._source_vars, self._derived_vars) if once else None
        self.launch = build(each_call, [*args, *self._weight_vars], jaxpr.outvars)
        sources = set(self._source_vars)
        self._sources = [i for i, var in enumerate(self._cell_vars) if var in sources]

    def weights(self) -> tuple[Any, ...] | None:
        """The arguments that follow the inputs, or None if the state no longer fits this code."""
        weights, epoch = self._weights, Cell.epoch[0]
        if weights.epoch is epoch:
            return weights.args
        if cell_signature(self.cells) != self.signature:
            return None
        values = list(map(_device_value, self.read))
        found = self._constants | dict(zip(self._cell_vars, values))
        derived = weights.derived
        if self._derive and (
            weights.epoch is None or any(values[i] is not weights.values[i] for i in self._sources)
        ):
            derived = self._derive(*[found[var] for var in self._source_vars])
        found.update(zip(self._derived_vars, derived))
        args = tuple([found[var] for var in self._weight_vars])
        self._weights = _Weights(epoch, values, derived, args)
        return args

    def outcome(self, results: Sequence[Any]) -> Outcome:
        return self._staged.filled(results)
