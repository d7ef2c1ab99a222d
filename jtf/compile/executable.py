"""One cluster, traced and then compiled for inputs of given shapes."""

from collections.abc import Sequence
from contextlib import nullcontext
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np

from jtf.compile import hoisting
from jtf.compile.broadcasts import with_late_broadcasts
from jtf.compile.building import Builder, backend_for
from jtf.compile.checks import Alarm, Report
from jtf.compile.control import Tracer
from jtf.compile.costs import Cost
from jtf.compile.pieces import in_pieces
from jtf.compile.regions import Region
from jtf.compile.settings import cpu_precision, exact_jax
from jtf.compile.staging import Staged
from jtf.compile.tiling.shares import best_sharing, in_shares
from jtf.core.graph import Value
from jtf.core.resources import STATE_LOCK, Cell

_LARGEST_EMBEDDED = 16
"""In elements. XLA can simplify with a small constant; a large one only slows it down."""


def is_numeric(value: Any) -> bool:
    return isinstance(value, jax.Array | np.ndarray | np.generic) and not value.dtype.hasobject


def cell_signature(cells: Sequence[Cell]) -> tuple[Any, ...]:
    """All that a trace may assume about the state."""
    return tuple([getattr(cell.value, "shape", None) for cell in cells])


class Outcome(NamedTuple):
    outputs: list[Any]
    writes: list[Any]
    failure: Any


class Trace:
    """A region as a jaxpr of the `inputs` that are not `known`, and then of the cells in `read`.

    A `careful` trace reports which check failed, keeps the updates before it, and takes no shortcut
    that depends on the data.
    """

    def __init__(
        self,
        region: Region,
        inputs: Sequence[Any],
        known: Sequence[bool],
        cells: Sequence[Cell],
        device_type: str,
        careful: bool = False,
    ) -> None:
        self.device_type = device_type
        self.cells, self.signature = cells, cell_signature(cells)
        self.read = [cell for cell in cells if is_numeric(cell.value)]
        self.checks = Report() if careful else Alarm()

        seen: list[dict[Value, Any]] = []

        def run(args: list[Any], state: list[Any]) -> Outcome:
            before = {cell: cell.value for cell in cells} | dict(zip(self.read, state))
            tracer, unknown = Tracer(device_type, before, self.checks, careful), iter(args)
            tracer.may_speculate = not careful
            values = [x if is_known else next(unknown) for x, is_known in zip(inputs, known)]
            outputs = tracer.evaluate(
                region.nodes, dict(zip(region.inputs, values)), region.outputs
            )
            changes = tracer.changes(before)
            self.written = list(changes)
            seen.append(tracer.seen)
            return Outcome(outputs, list(changes.values()), tracer.failure)

        args = [x for x, is_known in zip(inputs, known) if not is_known]
        with exact_jax(), cpu_precision() if device_type == "CPU" else nullcontext():
            self.staged = Staged(run, args, [cell.value for cell in self.read])
        self.seen, jaxpr = seen.pop(), self.staged.jaxpr
        count = len(jaxpr.invars) - len(self.read)
        self.arg_vars, self.cell_vars = jaxpr.invars[:count], jaxpr.invars[count:]
        written = set(self.written)
        steady = [var for var, cell in zip(self.cell_vars, self.read) if cell not in written]
        equations = hoisting.needed(with_late_broadcasts(jaxpr.eqns), jaxpr.outvars)
        self.once, each_call = hoisting.split(equations, [*jaxpr.constvars, *steady])
        self.each_call = hoisting.needed(each_call, jaxpr.outvars)
        self.cost = Cost().add(self.each_call)


class _Weights(NamedTuple):
    epoch: object
    held: list[Any]
    """What each cell held, to tell which have changed."""
    values: dict[Any, Any]
    args: tuple[Any, ...]


class Executable:
    def __init__(self, trace: Trace, is_tile: bool) -> None:
        self._backend = backend_for(trace.device_type, trace.cost, is_tile)
        self._cells, self._signature, self._read = trace.cells, trace.signature, trace.read
        self.written, self.checks = trace.written, trace.checks
        self._staged, self._cell_vars = trace.staged, trace.cell_vars
        for leaf in self._staged.leaves:
            if isinstance(leaf, np.ndarray):
                leaf.flags.writeable = False
        result = self._staged.result
        self.is_plain = not (self.written or result.failure is not None) and all(
            isinstance(output, jax.ShapeDtypeStruct) for output in result.outputs
        )
        """Whether what `launch` returns is simply the outputs."""
        self._compile(trace, is_tile)

    def _compile(self, trace: Trace, is_tile: bool) -> None:
        jaxpr = self._staged.jaxpr
        constants = dict(zip(jaxpr.constvars, self._staged.consts))
        small = {v: c for v, c in constants.items() if hoisting.size(v) <= _LARGEST_EMBEDDED}
        supplied, given = {*trace.arg_vars, *small}, {*constants, *trace.cell_vars}
        used = hoisting.free_variables(trace.each_call, jaxpr.outvars)
        self._weight_vars = [var for var in used if var not in supplied]
        self._derived_vars = [var for var in self._weight_vars if var not in given]
        once = hoisting.needed(trace.once, self._derived_vars)
        self._source_vars = [v for v in hoisting.free_variables(once, ()) if v not in small]

        args, weights, sharing = trace.arg_vars, self._weight_vars, None
        if trace.device_type == "CPU" and not is_tile:
            sharing = best_sharing(trace.each_call, args, jaxpr.outvars, trace.cost)
        with Builder(jaxpr, small, trace.device_type) as builder:
            build = partial(builder.start, is_tile)
            launch = (
                in_shares(build, partial(builder.start, True), sharing, args, weights)
                if sharing
                else in_pieces(build, trace.each_call, args, weights, jaxpr.outvars)
            )
            self._derive = in_pieces(build, once, (), self._source_vars, self._derived_vars)()
            self._hold(constants)
        self.launch = launch()

    def _hold(self, constants: dict[Any, Any]) -> None:
        self._wanted = {*self._weight_vars, *self._source_vars}
        values = {v: self._backend.resident(c) for v, c in constants.items() if v in self._wanted}
        self._weights = _Weights(None, [None] * len(self._read), values, ())
        # XLA is still compiling, so the weights cost no time now. Waiting here could deadlock.
        if self._derived_vars and STATE_LOCK.acquire(blocking=False):
            try:
                self.weights()
            finally:
                STATE_LOCK.release()

    def weights(self) -> tuple[Any, ...] | None:
        """The arguments that follow the inputs, or None if the state no longer fits this code."""
        weights = self._weights
        if weights.epoch is Cell.epoch[0]:
            return weights.args
        with STATE_LOCK, jax.core.eval_context():
            if cell_signature(self._cells) != self._signature:
                return None
            self._weights = weights = self._refreshed(self._weights)
        return weights.args

    def _refreshed(self, old: _Weights) -> _Weights:
        backend, epoch, changed = self._backend, Cell.epoch[0], {}
        for cell, var, held in zip(self._read, self._cell_vars, old.held):
            if (value := cell.value) is not held and var in self._wanted:
                # The cell takes the copy, so that its value is not in memory twice.
                changed[var] = cell.value = backend.resident(value)
        values = old.values | changed
        if old.epoch is None or not changed.keys().isdisjoint(self._source_vars):
            derived = self._derive((), [values[var] for var in self._source_vars])
            values.update(zip(self._derived_vars, map(backend.resident, derived)))
        args = tuple([values[var] for var in self._weight_vars])
        return _Weights(epoch, [cell.value for cell in self._read], values, args)

    def outcome(self, results: Sequence[Any]) -> Outcome:
        return self._staged.filled(results)
