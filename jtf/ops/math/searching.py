"""Finding where values fall among sorted edges."""

from collections.abc import Sequence
from typing import Literal

import jax
import numpy as np

from jtf.ops.common import INDEX32, require_rank
from jtf.ops.declare import (
    ANY,
    INDEX,
    PORTABLE,
    REAL,
    Array,
    DType,
    context,
    dt,
    no_gradient,
    op,
    require,
    types,
    xp,
)

_Side = Literal["left", "right"]
_MOST_EDGES_TO_COMPARE = 32


def _insertion_points(edges: Array, values: Array, side: _Side) -> Array:
    """Searches one sorted vector. NaN is neither less nor greater than any edge."""
    if not context().tracing:
        found = np.searchsorted(edges, values, side)
    elif len(edges) <= _MOST_EDGES_TO_COMPARE:
        before = (edges[i] < values if side == "left" else ~(values < edges[i])
                  for i in range(len(edges)))  # fmt: skip
        return sum((edge.astype(np.int32) for edge in before), xp.zeros(values.shape, np.int32))
    else:
        found = xp.searchsorted(edges, values, side, method="scan_unrolled")
    return xp.where(values != values, 0, found) if side == "left" else found


@op("Bucketize(input: T) -> output: int32", runs=PORTABLE, T=INDEX | types(dt.float32, dt.float64))
def bucketize(x: Array, *, boundaries: Sequence[float]) -> Array:
    require(sorted(boundaries) == list(boundaries), "Expected sorted boundaries")
    common = np.float64 if x.dtype == np.float64 else np.float32
    edges = np.array(boundaries, common)
    return _insertion_points(edges, x.astype(common, copy=False), "right").astype(np.int32)


@op("LowerBound(sorted_inputs: T, values: T) -> output: out_type", runs=PORTABLE, T=ANY,
    out_type=INDEX32, kernel_types={"T": REAL}, fixed={"side": "left"})  # fmt: skip
@op("UpperBound(sorted_inputs: T, values: T) -> output: out_type", runs=PORTABLE, T=ANY,
    out_type=INDEX32, kernel_types={"T": REAL}, fixed={"side": "right"})  # fmt: skip
def search_rows(edges: Array, values: Array, *, out_type: DType, side: _Side) -> Array:
    require_rank(edges, 2, "sorted_inputs")
    require_rank(values, 2, "values")
    require(len(edges) == len(values), "sorted_inputs and values must have equally many rows")
    if context().tracing:
        found = jax.vmap(lambda *row: _insertion_points(row[0], row[1], side))(edges, values)
    else:
        found = np.array([_insertion_points(*row, side) for row in zip(edges, values)])
    return found.reshape(values.shape).astype(out_type.numpy)


no_gradient("Bucketize", "LowerBound", "UpperBound")
