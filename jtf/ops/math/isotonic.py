"""Isotonic regression: the closest fit that keeps an order."""

import math

import jax.numpy as jnp
import numpy as np
from jax import lax

from jtf.ops.declare import FLOAT, REAL, Array, DType, dt, op, require


def _pool_violators(row: Array) -> Array:
    """Numbers the blocks whose means make the closest non-increasing fit to a vector."""
    size = len(row)

    def violates(state: Array) -> Array:
        _, top, totals, sizes = state
        return (top > 0) & (totals[top - 1] / sizes[top - 1] < totals[top] / sizes[top])

    def step(state: Array) -> Array:
        taken, top, totals, sizes = state
        merging = violates(state)
        new_top = jnp.where(merging, top - 1, top + 1)
        totals = totals.at[new_top].set(
            jnp.where(merging, totals[top - 1] + totals[top], row[taken])
        )
        sizes = sizes.at[new_top].set(jnp.where(merging, sizes[top - 1] + sizes[top], 1))
        return taken + ~merging, new_top, totals, sizes

    start = 0, -1, jnp.zeros_like(row), jnp.zeros(size, np.int32)
    _, top, _, sizes = lax.while_loop(
        lambda state: (state[0] < size) | violates(state), step, start
    )
    ends = jnp.where(jnp.arange(size) < top, sizes.cumsum(), size)
    return jnp.zeros(size, np.int32).at[ends].set(1, mode="drop").cumsum(dtype=np.int32)


@op("IsotonicRegression(input: T) -> output: output_dtype, segments: int32", T=REAL,
    output_dtype=FLOAT.default(dt.float32))  # fmt: skip
def isotonic_regression(x: Array, *, output_dtype: DType) -> tuple[Array, Array]:
    require(x.ndim, "input must have rank 1 or more")
    if not x.size:
        return x.astype(output_dtype.numpy), x.astype(np.int32)

    def fit(row: Array) -> tuple[Array, Array]:
        blocks = _pool_violators(lax.stop_gradient(row))
        totals, sizes = (jnp.zeros_like(row).at[blocks].add(term) for term in (row, 1))
        return totals[blocks] / sizes[blocks], blocks

    rows = x.reshape(math.prod(x.shape[:-1]), -1).astype(np.float64)
    fitted, blocks = lax.map(fit, rows)
    return fitted.reshape(x.shape).astype(output_dtype.numpy), blocks.reshape(x.shape)
