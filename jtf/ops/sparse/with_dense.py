"""Arithmetic between a sparse and a dense tensor."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from jtf.ops.backprop import conj, shape_of
from jtf.ops.common import require_rank, shape_from, widened
from jtf.ops.declare import (
    ANY,
    INDEX,
    NUMERIC,
    PORTABLE,
    QUANTIZED,
    Applied,
    Array,
    Gradients,
    Operand,
    TensorShape,
    check,
    context,
    dt,
    gradient,
    op,
    raw,
    require,
    xp,
)
from jtf.ops.facts import known_shape
from jtf.ops.math.division import divide
from jtf.ops.math.grouping import SMALLEST_PRODUCT, combine_rows
from jtf.ops.portable import scatter, take
from jtf.ops.sparse import coordinates as coo


@op(
    "SparseTensorDenseAdd(a_indices: Tindices, a_values: T, a_shape: Tindices, b: T) -> output: T",
    runs=PORTABLE,
    T=NUMERIC,
    Tindices=INDEX,
)
def sparse_dense_add(indices: Array, values: Array, shape: Array, dense: Array) -> Array:
    coo.require_sparse(indices, values, shape)
    mismatch = f"the sparse tensor must have the dense one's shape, {list(dense.shape)}"
    require(len(shape) == dense.ndim, mismatch)
    check(shape == np.array(dense.shape, np.int64), mismatch)
    coo.check_bounds(indices, dense.shape)
    positions = coo.offsets(indices, dense.shape)
    return scatter(dense.flatten(), positions, values, "add").reshape(dense.shape)


@gradient("SparseTensorDenseAdd")
def sparse_dense_add_gradient(applied: Applied, grad: Operand) -> Gradients:
    return None, raw.GatherNd(grad, applied.inputs[0]), None, grad


def _product_shape(
    indices: Any, values: Any, shape: Any, b: Any, *, adjoint_a: bool, adjoint_b: bool
) -> TensorShape:
    rows = known_shape(shape).with_rank(2)[int(adjoint_a)]
    return TensorShape([rows, b.shape.with_rank(2)[int(not adjoint_b)]])


def _conjugate(x: Array) -> Array:
    return x.conj() if x.dtype.kind == "c" else x


@op(
    "SparseTensorDenseMatMul(a_indices: Tindices, a_values: T, a_shape: static int64, b: T)"
    " -> product: T",
    runs=PORTABLE,
    infer_shapes=_product_shape,
    kernel_types={"T": NUMERIC - QUANTIZED},
    T=ANY,
    Tindices=INDEX.default(dt.int64),
)
def sparse_dense_matmul(
    indices: Array,
    values: Array,
    sizes: np.ndarray,
    dense: Array,
    *,
    adjoint_a: bool = False,
    adjoint_b: bool = False,
) -> Array:
    coo.require_sparse(indices, values, sizes)
    require_rank(dense, 2, "b")
    require(len(sizes) == 2, f"the sparse tensor must be a matrix, but has rank {len(sizes)}")
    shape, dtype = shape_from(sizes, "a_shape"), dense.dtype
    if adjoint_a:
        indices, values, shape = indices[:, ::-1], _conjugate(values), shape[::-1]
    dense = _conjugate(dense.T) if adjoint_b else dense
    require(
        shape[1] == len(dense),
        f"matrices of shapes {list(shape)} and {list(dense.shape)} cannot be multiplied",
    )
    if not (shape[0] and values.size and dense.size):
        return xp.zeros((shape[0], dense.shape[1]), dtype)
    if not context().tracing:
        # Every pass over a strided column would copy it first.
        indices = np.asfortranarray(indices)
    coo.check_bounds(indices, shape)
    rows, columns, values, dense = indices[:, 0], indices[:, 1], widened(values), widened(dense)
    if context().tracing:
        product = xp.zeros((shape[0], dense.shape[1]), dense.dtype)
        terms = values[:, None] * take(dense, columns)
        return scatter(product, rows, terms, "add").astype(dtype)
    if values.size * dense.shape[1] <= SMALLEST_PRODUCT:
        terms = dense.take(columns, 0) * values[:, None]
        return combine_rows("add", terms, rows, shape[0], 0, checked=True).astype(dtype, copy=False)
    from scipy.sparse import coo_array

    return (coo_array((values, (rows, columns)), shape) @ dense).astype(dtype, copy=False)


@gradient("SparseTensorDenseMatMul")
def sparse_dense_matmul_gradient(applied: Applied, grad: Operand) -> Gradients:
    indices, values, shape, dense = applied.inputs
    adjoint_a, adjoint_b = applied.attrs["adjoint_a"], applied.attrs["adjoint_b"]
    of_values = of_dense = None
    if applied.needs[1]:
        outer, inner = indices[:, int(adjoint_a)], indices[:, int(not adjoint_a)]
        conjugated = raw.Transpose(dense, [1, 0]) if adjoint_b else conj(dense)
        of_values = raw.Sum(raw.GatherV2(grad, outer, 0) * raw.GatherV2(conjugated, inner, 0), 1)
        of_values = conj(of_values) if adjoint_a else of_values
    if applied.needs[3]:
        of_dense = raw.SparseTensorDenseMatMul(
            indices, values, shape, grad, adjoint_a=not adjoint_a
        )
        of_dense = conj(raw.Transpose(of_dense, [1, 0])) if adjoint_b else of_dense
    return None, of_values, None, of_dense


def elementwise(
    indices: Array, values: Array, shape: Array, dense: Array, *, combine: Callable[..., Array]
) -> Array:
    """Combines each value with the element of the broadcast dense tensor at its index."""
    coo.require_sparse(indices, values, shape)
    mismatch = f"a dense tensor of shape {list(dense.shape)} does not broadcast to the sparse one"
    require(0 < len(shape) >= dense.ndim, mismatch)
    sizes = np.array((1,) * (len(shape) - dense.ndim) + dense.shape, np.int64)
    check((sizes == shape) | ((sizes == 1) & (shape >= 1)), mismatch)
    check((indices >= 0) & (indices < shape), "index {} is out of bounds", indices)
    positions = coo.offsets(indices * (sizes != 1), sizes.tolist())
    return combine(values, take(dense.reshape(-1), positions))


for _name, _combine in {"Add": operator.add, "Mul": operator.mul, "Div": divide}.items():
    op(
        f"SparseDenseCwise{_name}(sp_indices: int64, sp_values: T, sp_shape: int64, dense: T)"
        " -> output: T",
        runs=PORTABLE,
        fixed={"combine": _combine},
        T=NUMERIC,
    )(elementwise)


@gradient("SparseDenseCwiseAdd", "SparseDenseCwiseMul", "SparseDenseCwiseDiv")
def elementwise_gradient(applied: Applied, grad: Operand) -> Gradients:
    indices, values, shape, dense = applied.inputs
    if applied.op == "SparseDenseCwiseAdd":
        of_values = terms = grad
    elif applied.op == "SparseDenseCwiseMul":
        of_values, terms = raw.SparseDenseCwiseMul(indices, grad, shape, dense), grad * values
    else:
        of_values = raw.SparseDenseCwiseDiv(indices, grad, shape, dense)
        terms = -of_values * applied.outputs[0]
    size = raw.Size(dense)
    numbered = raw.Reshape(raw.Range(0, size, 1), shape_of(dense))
    positions = raw.SparseDenseCwiseAdd(indices, raw.Fill(shape_of(values), 0), shape, numbered)
    of_dense = raw.Reshape(raw.UnsortedSegmentSum(terms, positions, size), shape_of(dense))
    return None, of_values, None, of_dense
