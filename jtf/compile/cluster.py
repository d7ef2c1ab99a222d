"""Runs one cluster: finds or compiles the executable for its inputs, and commits what it did."""

import threading
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Sequence
from contextlib import nullcontext, suppress
from functools import partial
from typing import Any

import jax
import numpy as np

from jtf.compile.at_once import Runner
from jtf.compile.checks import Report
from jtf.compile.executable import Executable, Outcome, Trace, cell_signature, is_numeric
from jtf.compile.regions import Region
from jtf.compile.support import effects_of
from jtf.compile.tiling.tiles import TiledRun, Tiler
from jtf.core.collector import collector_paused
from jtf.core.context import NotCompilable
from jtf.core.errors import OpError, ResourceExhaustedError
from jtf.core.graph import Value, nested_nodes
from jtf.core.opdef import Effect
from jtf.core.progress import working_on
from jtf.core.resources import STATE_LOCK, Cell, Resource
from jtf.core.variants import Variant

_LARGEST_SHAPE_VALUE = 64
_MOST_EXECUTABLES = 256
_OPAQUE = "a list, or a tensor of objects"
_MOST_SIGHTINGS_KEPT = 10_000

Fallback = Callable[[NotCompilable | None], Runner]
"""Gives another way to run the region: around an obstacle, or with None one node at a time."""


class Cluster:
    """`required` inputs are compiled in. `preferred` ones are too, if they are small."""

    def __init__(
        self,
        region: Region,
        device_type: str,
        fallback: Fallback,
        required: Collection[Value] = (),
        preferred: Collection[Value] = (),
        patience: Callable[[Sequence[Any]], float] | None = None,
        is_tile: bool = False,
    ) -> None:
        self.region, self.device_type = region, device_type
        self._fallback = fallback
        self._patience = patience
        """How many calls with inputs like these to run one node at a time before compiling."""
        self._known_up_to = [
            np.inf if v in required else _LARGEST_SHAPE_VALUE if v in preferred else -1
            for v in region.inputs
        ]
        self._cells = [n.own for n in nested_nodes(region.nodes) if isinstance(n.own, Cell)]
        self._writes = any(effects_of(n) & (Effect.WRITE | Effect.RANDOM) for n in region.nodes)
        self._lock = STATE_LOCK if self._writes else nullcontext()
        self._building = threading.RLock()
        may_tile = device_type == "CPU" and not self._writes and len(region.nodes) > 1
        self._is_tile = is_tile
        self._tiler = None
        if may_tile and not is_tile:
            one_core = Cluster(region, device_type, fallback, required, preferred, is_tile=True)
            self._tiler = Tiler(region, one_core)
        self._by_shapes: dict[Hashable, Executable] = {}
        """For the usual cluster, whose inputs are all arrays that need not be known."""
        self._by_key: dict[Hashable, Executable] = {}
        self._built: dict[Hashable, Executable | Runner] = {}
        self._sightings: Counter[Hashable] = Counter()

    @property
    def can_tile(self) -> bool:
        """Whether the rows of some inputs so far have been proven independent."""
        return bool(self._tiler and any(self._tiler.tilings.values()))

    def __call__(self, inputs: Sequence[Any]) -> list[Any]:
        executable = self._by_shapes.get(tuple([x.shape for x in inputs]))
        try:
            if executable is None or (weights := executable.weights()) is None:
                return self._call_generally(inputs)
            results = executable.launch(inputs, weights)
            if executable.is_plain:
                return results
            outputs, _, failure = executable.outcome(results)
            has_failed = failure is not None and failure.item()
            return self._call_generally(inputs) if has_failed else outputs
        except jax.errors.JaxRuntimeError as error:
            if not str(error).startswith("RESOURCE_EXHAUSTED"):
                raise
            raise ResourceExhaustedError.because(str(error), "use smaller inputs") from None

    def _call_generally(self, inputs: Sequence[Any]) -> list[Any]:
        known, parts = [], []
        for x, limit in zip(inputs, self._known_up_to):
            is_array = not isinstance(x, Resource | Variant)
            known.append(x.size <= limit if is_array else isinstance(x, Resource))
            parts.append(_key(x, known[-1]))
        key = tuple(parts)
        if key not in self._by_key and self._waits(key, inputs):
            return self._fallback(None)(inputs)
        if _OPAQUE in key:
            try:
                inputs = [x.packed() if isinstance(x, Variant) else x for x in inputs]
                key = tuple([_opaque_key(x) if k is _OPAQUE else k for x, k in zip(inputs, key)])
            except NotCompilable:
                return self._fallback(None)(inputs)
        with self._lock:
            result = self._run(key, inputs, known)
        return result(inputs) if callable(result) else result

    def _waits(self, key: Hashable, inputs: Sequence[Any]) -> bool:
        """The wait grows with the compiles so far, so shapes that keep changing stay in NumPy."""
        if not self._patience:
            return False
        if len(self._sightings) > _MOST_SIGHTINGS_KEPT:
            self._sightings.clear()
        self._sightings[key] += 1
        return self._sightings[key] <= self._patience(inputs) * 4 ** (len(self._by_key) // 16)

    def _run(self, key: Hashable, inputs: Sequence[Any], known: Sequence[bool]) -> Any:
        """The outputs, or a runner that will give them."""
        executable = self._by_key.get(key)
        while executable is None or (weights := executable.weights()) is None:
            found = self._build(key, inputs, known, careful=False)
            if isinstance(found, TiledRun):
                return partial(self._in_tiles, found, key, known)
            if not isinstance(found, Executable):
                return found
            executable = _remember(self._by_key, key, found)
            if not (self._writes or any(known)) and all(map(is_numeric, inputs)):
                _remember(self._by_shapes, key, executable)
        outcome = executable.outcome(executable.launch(_unknown(inputs, known), weights))
        if outcome.failure is not None and outcome.failure.item():
            return self._fail(key, inputs, known)
        return _committed(executable, outcome)

    def _in_tiles(
        self, run: TiledRun, key: Hashable, known: Sequence[bool], inputs: Sequence[Any]
    ) -> list[Any]:
        with suppress(OpError):
            return run(inputs)
        # The error must be the whole batch's first, and give the caller's shapes.
        result = self._fail(key, inputs, known)
        return result(inputs) if callable(result) else result

    def _fail(self, key: Hashable, inputs: Sequence[Any], known: Sequence[bool]) -> Any:
        """Runs again carefully, to raise the check that failed or to do without a shortcut."""
        executable = self._build(key, inputs, known, careful=True)
        if not isinstance(executable, Executable):
            return executable
        results = executable.launch(_unknown(inputs, known), executable.weights() or ())
        outcome = executable.outcome(results)
        outputs = _committed(executable, outcome)
        assert isinstance(executable.checks, Report)
        if error := executable.checks.error(outcome.failure):
            raise error
        return outputs

    def _build(self, key: Hashable, inputs: Any, known: Any, careful: bool) -> Executable | Runner:
        # The caller may be tracing, as when it folds a constant. This runs now all the same.
        label = f"Compiling {len(self.region.nodes):,} ops"
        with self._building, jax.core.eval_context(), working_on(label), collector_paused():
            return self._built_for(key, inputs, known, careful)

    def _built_for(
        self, key: Hashable, inputs: Sequence[Any], known: Sequence[bool], careful: bool
    ) -> Executable | Runner:
        cells = list(dict.fromkeys([*self._cells, *(x for x in inputs if isinstance(x, Cell))]))
        state = cell_signature(cells)
        key, tiler = (key, state, careful), None if careful else self._tiler
        if key in self._built:
            return self._built[key]
        if tiler and (tiled := tiler.runner(self, inputs, known, state)):
            return _remember(self._built, key, tiled)
        inputs = [np.array(x) if k and is_numeric(x) else x for x, k in zip(inputs, known)]
        built: Executable | Runner
        try:
            trace = Trace(self.region, inputs, known, cells, self.device_type, careful)
            tiled = tiler.runner(self, inputs, known, state, trace) if tiler else None
            built = tiled or Executable(trace, self._is_tile)
        except NotCompilable as obstacle:
            built = self._fallback(obstacle)
        except OpError:
            if not any(effects_of(node) & ~Effect.READ for node in self.region.nodes[:-1]):
                raise
            # What comes before the faulty node must still happen, and may fail first.
            built = self._fallback(None)
        return _remember(self._built, key, built)


def _unknown(inputs: Sequence[Any], known: Sequence[bool]) -> list[Any]:
    return jax.tree.leaves([x for x, is_known in zip(inputs, known) if not is_known])


def _key(value: Any, is_known: bool) -> Hashable:
    if isinstance(value, Resource):
        return value
    if isinstance(value, Variant) or value.dtype.hasobject:
        return _OPAQUE
    return (value.shape, np.asarray(value).tobytes()) if is_known else value.shape


def _opaque_key(value: Any) -> Hashable:
    leaves, tree = jax.tree.flatten(value)
    if not all(map(is_numeric, leaves)):
        raise NotCompilable("it works on strings, resources or tensors of variants")
    return tree, *((leaf.shape, leaf.dtype) for leaf in leaves)


def _committed(executable: Executable, outcome: Outcome) -> list[Any]:
    for cell, value in zip(executable.written, outcome.writes):
        cell.assign(value)
    return outcome.outputs


def _remember(table: dict[Hashable, Any], key: Hashable, value: Any) -> Any:
    if len(table) >= _MOST_EXECUTABLES:
        table.pop(next(iter(table)), None)
    table[key] = value
    return value
