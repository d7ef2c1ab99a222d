"""Runs a batch of any size in tiles, once its rows are proven independent."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from jtf.compile.at_once import Runner, on_host
from jtf.compile.costs import Cost
from jtf.compile.executable import Trace, is_numeric
from jtf.compile.regions import Region
from jtf.compile.settings import CORES
from jtf.compile.tiling.proof import row_axes
from jtf.compile.tiling.threads import on_every_core
from jtf.core.memory import aligned_empty

_TILE_BYTES = 1 << 18
"""For the largest value, so that a few fit in a core's own cache."""
_ROOMY_TILE_BYTES = 1 << 22
_LEAST_REUSE, _FULL_REUSE = 64, 512
"""How many rows each weight is multiplied by. A tile must reach one, and if roomy the other."""
_SHORTEST_TILE_MICROSECONDS = 150
_MOST_EXACT_SIZES = 2
"""After this many odd batch sizes, others are padded to a power of two and need no new code."""


def _power_of_two_below(count: float) -> int:
    return 1 << (max(int(count), 1).bit_length() - 1)


class Tiling:
    """For one cluster, and inputs that differ only in their number of rows."""

    def __init__(
        self, batched: Sequence[bool], axes: Sequence[int | None], cost: Cost, rows: int
    ) -> None:
        self._batched, self._axes = batched, axes
        self._smallest = _SHORTEST_TILE_MICROSECONDS * rows / max(cost.microseconds, 1e-3)
        reuse = cost.multiplies / cost.factors if cost.factors else np.inf
        cached, roomy = (n * rows / max(cost.largest, 1) for n in (_TILE_BYTES, _ROOMY_TILE_BYTES))
        self._best = max(
            cached, _LEAST_REUSE * rows / reuse, min(roomy, _FULL_REUSE * rows / reuse)
        )
        if cost.is_few_products:
            self._smallest = max(self._smallest, roomy / 4)
        self._exact_sizes: set[int] = set()
        self._started: set[int] = set()

    def _compiled_size(self, rows: int) -> int:
        if rows & (rows - 1) and len(self._exact_sizes) < _MOST_EXACT_SIZES:
            self._exact_sizes.add(rows)
        return rows if rows in self._exact_sizes else _power_of_two_below(2 * rows - 1)

    def _tile_size(self, rows: int) -> int:
        return _power_of_two_below(max(min(self._best, rows / CORES), 2 * self._smallest))

    def fills_every_core(self, rows: int) -> bool:
        return rows > self._tile_size(rows) * max(CORES - 1, 1)

    def leaves_whole(self, rows: int) -> bool:
        return rows <= self._tile_size(rows) and self._compiled_size(rows) == rows

    def run(self, launch: Runner, rows: int, inputs: Sequence[Any]) -> list[Any]:
        inputs, tile = on_host(inputs), self._tile_size(rows)
        if rows <= tile:
            return self._run_tile(launch, inputs, 0, rows)
        joined: dict[int, np.ndarray] = {}

        def run(start: int) -> None:
            stop = min(start + tile, rows)
            for place, y in enumerate(self._run_tile(launch, inputs, start, stop)):
                if (axis := self._axes[place]) is None:
                    joined[place] = y
                    continue
                # Each thread copies its own tile, which is still in its cache.
                each = y.shape[axis] // (stop - start)
                if place not in joined:
                    shape = (*y.shape[:axis], rows * each, *y.shape[axis + 1 :])
                    joined.setdefault(place, aligned_empty(shape, y.dtype))
                joined[place][(slice(None),) * axis + (slice(start * each, stop * each),)] = y

        on_every_core(run, range(0, rows, tile), first_alone=tile not in self._started)
        self._started.add(tile)
        return [joined[place] for place in range(len(self._axes))]

    def _run_tile(self, launch: Runner, inputs: Sequence[Any], start: int, stop: int) -> list[Any]:
        rows = stop - start
        size = self._compiled_size(rows)
        # Padding repeats a real row, which cannot fail a check that the real ones pass.
        chosen = (
            slice(start, stop) if size == rows else np.arange(start, start + size).clip(0, stop - 1)
        )
        outputs = on_host(launch([x[chosen] if b else x for x, b in zip(inputs, self._batched)]))
        if size == rows:
            return outputs
        return [
            y if axis is None else y[(slice(None),) * axis + (slice(y.shape[axis] // size * rows),)]
            for y, axis in zip(outputs, self._axes)
        ]


@dataclass(frozen=True)
class TiledRun:
    tiling: Tiling
    launch: Runner
    rows: int

    def __call__(self, inputs: Sequence[Any]) -> list[Any]:
        return self.tiling.run(self.launch, self.rows, inputs)


class Tiler:
    """Remembers, for each kind of input to a cluster, whether and how it can be tiled."""

    def __init__(self, region: Region, one_core: Runner) -> None:
        self._region, self._one_core = region, one_core
        self.tilings: dict[Hashable, Tiling | None] = {}

    def runner(
        self,
        launch: Runner,
        inputs: Sequence[Any],
        known: Sequence[bool],
        state: Hashable,
        trace: Trace | None = None,
    ) -> Runner | None:
        """Runs such inputs in tiles, if that is best. A new kind needs a `trace` to be judged."""
        if not all(map(is_numeric, inputs)):
            return None
        arrays = [x for x, is_known in zip(inputs, known) if not is_known and x.ndim]
        if not arrays or not (rows := max(arrays, key=lambda x: x.size).shape[0]):
            return None
        batched = [not is_known and x.shape[:1] == (rows,) for x, is_known in zip(inputs, known)]
        kinds = [
            (is_batched, x.shape[is_batched:], is_known and np.asarray(x).tobytes())
            for x, is_batched, is_known in zip(inputs, batched, known)
        ]
        key = state, *kinds
        if trace and key not in self.tilings:
            axes = row_axes(self._region, batched, rows, trace.seen)
            self.tilings[key] = Tiling(batched, axes, trace.cost, rows) if axes else None
        tiling = self.tilings.get(key)
        if not tiling or tiling.leaves_whole(rows):
            return None
        return TiledRun(tiling, self._one_core if tiling.fills_every_core(rows) else launch, rows)
