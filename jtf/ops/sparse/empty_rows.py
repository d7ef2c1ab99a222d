"""Giving every empty row of a sparse or ragged tensor one default value."""

from typing import Any

import numpy as np

from jtf.ops.common import check_indices, require_rank
from jtf.ops.declare import (
    ANY,
    HOST,
    PORTABLE,
    Applied,
    Array,
    Gradients,
    Operand,
    TensorShape,
    gradient,
    op,
    raw,
    require,
    xp,
)
from jtf.ops.facts import known_shape
from jtf.ops.portable import scatter, take
from jtf.ops.sparse import coordinates as coo


def _filled_shapes(indices: Any, values: Any, sizes: Any, default: Any) -> tuple[TensorShape, ...]:
    rows = TensorShape([sizes.value]) if sizes.shape.rank == 0 else known_shape(sizes)[:1]
    filled = TensorShape([None]) + indices.shape[1:]
    return filled, TensorShape([None]), rows.with_rank(1), values.shape.with_rank(1)


@op(
    "SparseFillEmptyRows(indices: int64, values: T, dense_shape: int64, default_value: T) ->"
    " output_indices: int64, output_values: T, empty_row_indicator: bool, reverse_index_map: int64",
    runs=HOST,
    infer_shapes=_filled_shapes,
    T=ANY,
)
def sparse_fill_empty_rows(
    indices: Array, values: Array, shape: Array, default: Array
) -> tuple[Array, ...]:
    """The result is ordered by row, and keeps the given order within a row."""
    coo.require_sparse(indices, values, shape)
    require_rank(default, 0, "default_value")
    require(shape.size and shape[0] >= 0, "dense_shape must begin with the number of rows")
    rows, row_count = np.ascontiguousarray(indices[:, 0]), int(shape[0])
    is_ordered = not (rows[1:] < rows[:-1]).any()
    if len(rows) and not (is_ordered and rows[0] >= 0 and rows[-1] < row_count):
        check_indices(rows, row_count, "row")
    is_empty = np.ones(row_count, bool)
    is_empty[rows] = False
    empty_rows = is_empty.nonzero()[0]
    targets = np.arange(len(rows))
    if not is_ordered:
        targets[np.argsort(rows, stable=True)] = targets.copy()
    elif not len(empty_rows):
        return indices, values, is_empty, targets

    targets += is_empty.cumsum().take(rows)
    sources = np.full(len(rows) + len(empty_rows), -1)
    sources[targets] = np.arange(len(rows))
    gaps = (sources < 0).nonzero()[0]
    if len(rows):
        indices, values = indices.take(sources, axis=0), values.take(sources)
    else:
        indices = np.empty((row_count, indices.shape[1]), np.int64)
        values = np.empty(row_count, values.dtype)
    indices[gaps, 0], indices[gaps, 1:], values[gaps] = empty_rows, 0, default
    return indices, values, is_empty, targets


@op(
    "RaggedFillEmptyRows(value_rowids: int64, values: T, nrows: int64, default_value: T)"
    " -> output_value_rowids: int64, output_values: T, empty_row_indicator: bool,"
    " reverse_index_map: int64",
    runs=HOST,
    infer_shapes=_filled_shapes,
    T=ANY,
)
def ragged_fill_empty_rows(
    rows: Array, values: Array, nrows: Array, default: Array
) -> tuple[Array, ...]:
    require_rank(rows, 1, "value_rowids")
    require_rank(nrows, 0, "nrows")
    indices, *rest = sparse_fill_empty_rows(rows[:, None], values, nrows.reshape(1), default)
    return indices[:, 0], *rest


_GRAD = "(reverse_index_map: int64, grad_values: T) -> d_values: T, d_default_value: T"


@op("SparseFillEmptyRowsGrad" + _GRAD, runs=PORTABLE, T=ANY)
@op("RaggedFillEmptyRowsGrad" + _GRAD, runs=PORTABLE, T=ANY)
def fill_empty_rows_grad(targets: Array, grad: Array) -> tuple[Array, Array]:
    require_rank(targets, 1, "reverse_index_map")
    require_rank(grad, 1, "grad_values")
    check_indices(targets, len(grad), "reverse index")
    of_defaults = scatter(xp.array(grad), targets, xp.zeros((), grad.dtype))
    return take(grad, targets), xp.sum(of_defaults, dtype=grad.dtype)


@gradient("SparseFillEmptyRows", "RaggedFillEmptyRows")
def fill_empty_rows_gradient(applied: Applied, *grads: Operand) -> Gradients:
    of_values, of_default = getattr(raw, f"{applied.op}Grad")(applied.outputs[3], grads[1])
    return None, of_values, None, of_default
