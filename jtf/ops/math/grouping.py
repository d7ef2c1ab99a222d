"""Combines rows that share an id: the step behind segment reductions and histograms."""

import math
from typing import Literal, TypeAlias

import numpy as np

from jtf.ops.common import are_within
from jtf.ops.declare import Array, context, xp

Combiner: TypeAlias = Literal["add", "multiply", "max", "min"]

_UFUNCS = {"add": np.add, "multiply": np.multiply, "max": np.maximum, "min": np.minimum}
_LARGE = 4096
SMALLEST_PRODUCT = 16_384
"""In elements. Making a SciPy matrix takes as long as NumPy needs to add this many."""


def combine_rows(
    how: Combiner,
    rows: Array,
    ids: Array,
    count: int,
    initial: Array,
    picks: Array = None,
    checked: bool = False,
) -> Array:
    """Folds `rows[picks[i]]`, or else `rows[i]`, into row `ids[i]` of `count` that start as
    `initial`. Ids outside [0, count) are dropped, unless they are `checked` to be inside.
    """
    shape = (count, *rows.shape[1:])
    if context().tracing:
        if not count or not rows.size:
            return xp.full(shape, initial, rows.dtype)
        taken = rows if picks is None else xp.asarray(rows).at[picks].get(mode="clip")
        combine = getattr(xp.full(shape, initial, rows.dtype).at[ids], how)
        return combine(taken, mode="drop", wrap_negative_indices=False)
    if not (checked or are_within(ids, count)):
        (kept,) = np.nonzero((ids >= 0) & (ids < count))
        ids, picks = ids[kept], kept if picks is None else picks[kept]
    width = math.prod(shape[1:])
    if how == "add" and width > 1 and ids.size * width > SMALLEST_PRODUCT:
        return _sparse_product(rows.reshape(-1, width), ids, count, picks).reshape(shape)
    totals = np.empty(count * width, rows.dtype)
    totals[...] = initial
    # `ufunc.at` is fast only in one dimension.
    cells = ids if width == 1 else (ids[:, None].astype(np.intp) * width + np.arange(width)).ravel()
    _UFUNCS[how].at(totals, cells, (rows if picks is None else rows.take(picks, 0)).ravel())
    return totals.reshape(shape)


def _sparse_product(rows: np.ndarray, ids: np.ndarray, count: int, picks: Array) -> np.ndarray:
    from scipy import sparse

    positions = ids, np.arange(ids.size) if picks is None else picks
    return sparse.coo_array((np.ones(ids.size, rows.dtype), positions), (count, len(rows))) @ rows


def combine_runs(how: Combiner, rows: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Folds consecutive runs of rows. An empty run, which must not be last, gets any value."""
    combine, starts = _UFUNCS[how], sizes.cumsum() - sizes
    if rows.size <= _LARGE or rows.ndim == 1 or sizes.max() > len(sizes):
        return combine.reduceat(rows, starts, dtype=rows.dtype)
    # `reduceat` is slow for many short runs of wide rows, so take one row of every run at a time.
    order = np.argsort(-sizes)
    starts, unfinished = starts[order], len(sizes) - np.bincount(sizes).cumsum()
    totals = rows.take(starts, 0)
    for step, count in enumerate(unfinished[1:-1], 1):
        combine(totals[:count], rows.take(starts[:count] + step, 0), out=totals[:count])
    result = np.empty_like(totals)
    result[order] = totals
    return result


def count_ids(ids: Array, count: int, dtype: np.dtype) -> Array:
    """How often each of `range(count)` occurs in a vector."""
    if not context().tracing and are_within(ids, count):
        return np.bincount(ids, minlength=count).astype(dtype)
    return combine_rows("add", xp.ones(ids.shape, np.int64), ids, count, 0).astype(dtype)
