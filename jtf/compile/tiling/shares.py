"""Runs code whose rows do meet, such as a training step, in slices that take turns on every core.

Unlike tiles, this needs no proof, and it is compiled for one batch size.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np
from jax.extend.core import JaxprEqn

from jtf.compile.at_once import on_host
from jtf.compile.backends import Launch
from jtf.compile.costs import Cost
from jtf.compile.equations import inlined
from jtf.compile.heap import Reserve
from jtf.compile.hoisting import size
from jtf.compile.pieces import MOST_EQUATIONS, Build, Piece
from jtf.compile.settings import CORES
from jtf.compile.tiling.phases import Phase, phases_of
from jtf.compile.tiling.slicing import Sliced
from jtf.compile.tiling.threads import on_every_core

_LAUNCH_MICROSECONDS = 120
_JOINED_A_MICROSECOND = 2500
_LOADED_A_MICROSECOND = 8000
"""Weights. Every slice loads them all again."""
_LARGEST_CACHED = 1 << 20
_SPILL = 0.12
"""What code loses each time that its largest value doubles beyond a core's cache."""
_MOST_WHOLE = 0.25
_MOST_ADDED = 1.15
"""Both are parts of the cost without slices, when XLA spreads each op over the cores."""


class Sharing(NamedTuple):
    code: Sliced
    phases: list[Phase]

    def microseconds(self, is_sliced: bool) -> float:
        """On one core, for the phases of one kind."""
        total = 0.0
        for phase in self.phases:
            if phase.is_sliced == is_sliced:
                joined = sum(size(self.code.joined[var][0]) for var in phase.joins)
                total += _microseconds(Cost().add(phase.equations)) + _LAUNCH_MICROSECONDS
                total += joined / _JOINED_A_MICROSECOND
        return total * self.code.count if is_sliced else total


def _microseconds(cost: Cost) -> float:
    spills = math.log2(max(cost.largest / _LARGEST_CACHED, 1))
    return cost.microseconds * (1 + _SPILL * spills) + cost.factors / _LOADED_A_MICROSECOND


def _counts(rows: int, cost: Cost) -> list[int]:
    """A few numbers of slices, at least three times apart, that keep the cores equally busy."""
    if cost.is_few_products and cost.largest <= 2 * _LARGEST_CACHED:
        return []
    most = min(rows, int(cost.microseconds / _LAUNCH_MICROSECONDS / 3), 64 * CORES)
    counts: list[int] = []
    for count in range(2, most + 1):
        is_even = rows % count == 0 and (count % CORES == 0 or count > 2 * CORES)
        if is_even and (not counts or count >= 3 * counts[-1]):
            counts.append(count)
    return counts


def best_sharing(
    equations: Sequence[JaxprEqn], args: Sequence[Any], outputs: Sequence[Any], cost: Cost
) -> Sharing | None:
    """None if the code runs better whole."""
    shape = max((var.aval.shape for var in args), key=math.prod, default=())
    if not shape or not (counts := _counts(shape[0], cost)) or any(e.effects for e in equations):
        return None
    batched = [var for var in args if var.aval.shape[:1] == shape[:1]]
    flat, whole = list(inlined(equations)), _microseconds(cost)
    best, least = None, _MOST_ADDED * whole
    for count in counts:
        code = Sliced(flat, batched, count)
        sharing = Sharing(code, phases_of(code, outputs))
        rest = sharing.microseconds(is_sliced=False)
        total = rest + sharing.microseconds(is_sliced=True)
        is_too_long = any(len(phase.equations) > MOST_EQUATIONS for phase in sharing.phases)
        if is_too_long or rest > _MOST_WHOLE * whole or (best and total >= least):
            break
        if total < least:
            best, least = sharing, total
    return best


def in_shares(
    build: Build, build_slice: Build, sharing: Sharing, args: Sequence[Any], weights: Sequence[Any]
) -> Callable[[], Launch]:
    code, (*phases, last) = sharing
    changing = {*args, *code.cut, *code.joined, *(v for e in code.equations for v in e.outvars)}
    *pieces, finish = (
        Piece(build_slice if p.is_sliced else build, p.equations, p.gives, changing, weights)
        for p in (*phases, last)
    )
    last_use = {var: piece for piece in pieces for var in (*piece.gives, *piece.takes)}
    finished = {p: {v for v in (*p.gives, *p.takes) if last_use[v] is p} for p in pieces}
    kept = [var for phase in phases if phase.is_sliced for var in phase.gives]
    reserve = Reserve(code.count * sum(size(var) * var.aval.dtype.itemsize for var in kept))

    def run_slice(piece: Piece, wholes: Any, slices: Any, held: Any, number: int) -> dict[Any, Any]:
        reserve.claim()
        mine = slices[number]
        for var in piece.takes:
            if var in code.cut:
                whole, axis = code.cut[var]
                length = wholes[whole].shape[axis] // code.count
                place = slice(number * length, (number + 1) * length)
                mine[var] = wholes[whole][(*[slice(None)] * axis, place)]
            elif var not in code.slices:
                mine[var] = wholes[var]
        results = dict(zip(piece.gives, piece(mine, held)))
        mine.update(results)
        for var in finished[piece]:
            del mine[var]
        return results

    def launch(given: Sequence[Any], held: Sequence[Any]) -> list[Any]:
        wholes = dict(zip(args, on_host(given)))
        slices: list[dict[Any, Any]] = [{} for _ in range(code.count)]
        for phase, piece in zip(phases, pieces):
            if not phase.is_sliced:
                wholes.update(zip(piece.gives, piece(wholes, held)))
                continue
            run = partial(run_slice, piece, wholes, slices, held)
            results = on_every_core(run, range(code.count))
            for var in phase.joins:
                share, how = code.joined[var]
                wholes[var] = _joined([result[share] for result in results], how)
        return finish(wholes, held)

    return lambda: launch


@np.errstate(all="ignore")
def _joined(parts: list[np.ndarray], how: int | np.ufunc) -> Any:
    return np.concatenate(parts, how) if isinstance(how, int) else reduce(how, parts)
