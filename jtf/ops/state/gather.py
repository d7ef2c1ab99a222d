"""Reading some slices of a variable."""

import numpy as np

from jtf.core.resources import VariableCell
from jtf.ops.array.gathering import gather_nd, gather_v2, ungathered, ungathered_rows
from jtf.ops.backprop import cast
from jtf.ops.declare import (
    ANY,
    INDEX,
    STRUCTURAL,
    Applied,
    Array,
    DType,
    Effect,
    Gradients,
    Operand,
    gradient,
    op,
    raw,
    require,
)
from jtf.ops.state.variables import read


@op("ResourceGather(resource: resource, indices: known Tindices) -> output: dtype",
    runs=STRUCTURAL, effects=Effect.READ, dtype=ANY, Tindices=INDEX)  # fmt: skip
def resource_gather(
    cell: VariableCell,
    indices: Array,
    *,
    dtype: DType,
    batch_dims: int = 0,
    validate_indices: bool = True,
) -> Array:
    """As in TensorFlow, indices are checked whatever `validate_indices` says."""
    require(batch_dims >= 0, f"batch_dims must not be negative, but is {batch_dims}")
    return gather_v2(read(cell, dtype), indices, np.array(batch_dims), batch_dims=batch_dims)


@gradient("ResourceGather")
def resource_gather_gradient(applied: Applied, grad: Operand) -> Gradients:
    handle, indices = applied.inputs
    shape, batch_dims = raw.VariableShape(handle), applied.attrs["batch_dims"]
    if batch_dims:
        return ungathered(grad, indices, shape, np.int32(batch_dims), batch_dims), None
    return ungathered_rows(grad, indices, shape), None


@op("ResourceGatherNd(resource: resource, indices: known Tindices) -> output: dtype",
    runs=STRUCTURAL, effects=Effect.READ, dtype=ANY, Tindices=INDEX)  # fmt: skip
def resource_gather_nd(cell: VariableCell, indices: Array, *, dtype: DType) -> Array:
    return gather_nd(read(cell, dtype), indices)


@gradient("ResourceGatherNd")
def resource_gather_nd_gradient(applied: Applied, grad: Operand) -> Gradients:
    handle, indices = applied.inputs
    return raw.ScatterNd(indices, grad, cast(raw.VariableShape(handle), indices.dtype)), None
