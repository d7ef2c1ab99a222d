import numpy as np

from tests.harness import Case, f32, i32, i64, normal, op_tests, strings
from tests.sparse_data import named, random_sparse

A, B = random_sparse(3, 4), random_sparse(3, 4, seed=1)
CUBE = random_sparse(3, 2, 4, seed=2)
SHUFFLED = random_sparse(4, 5, seed=3, shuffled=True)
GAPPY = random_sparse(9, 3, seed=4, density=0.25)
WORDS = random_sparse(4, 3, seed=5, density=0.4, dtype=object)
INTEGERS = random_sparse(3, 4, seed=6, dtype=np.int64)
COMPLEX = random_sparse(3, 4, seed=7, dtype=np.complex64)
EMPTY = random_sparse(3, 4, density=0)
LARGE = random_sparse(120, 90, seed=8, shuffled=True)
OUTSIDE = (i64([[0, 1], [3, 0]]), f32([1, 2]), i64([3, 4]))


def to_dense(sparse, default, **attrs):
    indices, values, shape = sparse
    inputs = {"sparse_indices": indices, "sparse_values": values, "output_shape": shape}
    return Case("SparseToDense", **inputs, default_value=default, **attrs)


def reshape(sparse, new_shape):
    inputs = {"input_indices": sparse[0], "input_shape": sparse[2]}
    return Case("SparseReshape", **inputs, new_shape=i64(new_shape))


def concat(axis, *tensors):
    indices, values, shapes = map(list, zip(*tensors))
    return Case("SparseConcat", indices=indices, values=values, shapes=shapes, concat_dim=axis)


def fill(sparse, default):
    return Case("SparseFillEmptyRows", **named("", sparse, "dense_shape"), default_value=default)


def pair(op, a, b, **more):
    return Case(op, **named("a_", a), **named("b_", b), **more)


def reduce(op, sparse, axes, **attrs):
    return Case(op, **named("input_", sparse), reduction_axes=i32(axes), **attrs)


def matmul(sparse, b, **attrs):
    return Case("SparseTensorDenseMatMul", **named("a_", sparse), b=b, **attrs)


def cwise(kind, sparse, dense):
    return Case(f"SparseDenseCwise{kind}", **named("sp_", sparse), dense=dense)


test_layout = op_tests({
    "to dense": to_dense(CUBE, f32(7)).with_gradient(),
    "to dense strings": to_dense(WORDS, strings("-")),
    "to dense one value": to_dense((i32([1, 3]), i32(5), i32([4])), i32(0)),
    "to dense empty": to_dense(EMPTY, f32(1)),
    "to dense unordered": to_dense(SHUFFLED, f32(0)),
    "to dense unvalidated": to_dense(LARGE, f32(0), validate_indices=False),
    "to dense last repeat wins": to_dense(
        (i64([[1], [1]]), f32([1, 2]), i64([2])), f32(0), validate_indices=False
    ),
    "to dense outside": to_dense(OUTSIDE, f32(0)),
    "reshape": reshape(CUBE, [2, -1, 3]),
    "reshape to itself": reshape(A, [-1, 4]),
    "reshape to a scalar": reshape((i64([[0, 0]]), None, i64([1, 1])), []),
    "reshape to another size": reshape(A, [5, -1]),
    "reorder": Case("SparseReorder", **named("input_", SHUFFLED)).with_gradient(),
    "reorder large": Case("SparseReorder", **named("input_", LARGE)),
    "reorder beyond int64": Case("SparseReorder", **named("input_", (
        i64([[2**40, 1], [5, 2**40], [5, 3]]), strings(["a", "b", "c"]), i64([2**41, 2**41])
    ))),
    "concat columns": concat(-1, A, EMPTY, B),
    "concat strings": concat(0, WORDS, WORDS),
    "concat misfit": concat(1, A, SHUFFLED),
    "slice": Case(
        "SparseSlice", **named("", SHUFFLED), start=i64([1, 2]), size=i64([2, 9])
    ).with_gradient(in_jax=False),
    "slice outside": Case("SparseSlice", **named("", A), start=i64([5, 0]), size=i64([2, 2])),
    "slice grad with repeats": Case(
        "SparseSliceGrad", backprop_val_grad=f32([1, 2]), input_start=i64([1]),
        input_indices=i64([[0], [2], [2], [5]]), output_indices=i64([[1], [1]]),
    ),
    "split unevenly": Case("SparseSplit", split_dim=i64(-1), **named("", SHUFFLED), num_split=3),
    "split too far": Case("SparseSplit", split_dim=i64(0), **named("", A), num_split=4),
    "fill": fill(GAPPY, f32(9)).with_gradient(in_jax=False),
    "fill nothing": fill(A, f32(9)),
    "fill unordered": fill((SHUFFLED[0] * 2, SHUFFLED[1], i64([9, 10])), f32(9)),
    "fill all": fill((i64([]).reshape(0, 2), strings([]), i64([2, 0])), strings("x")),
    "fill no rows": fill(random_sparse(0, 3), f32(9)),
    "fill outside": fill(OUTSIDE, f32(9)),
    "fill grad": Case(
        "SparseFillEmptyRowsGrad", reverse_index_map=i64([2, 0]), grad_values=normal(4)
    ),
})  # fmt: skip

test_arithmetic = op_tests({
    "add": pair("SparseAdd", A, B, thresh=f32(1.5)).with_gradient(in_jax=False),
    "add complex": pair("SparseAdd", COMPLEX, COMPLEX, thresh=f32(4)),
    "add unordered": pair("SparseAdd", SHUFFLED, random_sparse(4, 5), thresh=f32(0)),
    "add misfit": pair("SparseAdd", A, SHUFFLED, thresh=f32(0)),
    "add grad": Case(
        "SparseAddGrad", backprop_val_grad=f32([1, 2]), a_indices=i64([[0], [1]]),
        b_indices=i64([[1], [4]]), sum_indices=i64([[0], [4]]),
    ),
    "maximum": pair("SparseSparseMaximum", A, B),
    "maximum of NaN": pair(
        "SparseSparseMaximum", (i64([[0], [1]]), f32([np.nan, 1]), i64([2])),
        (i64([[0], [1]]), f32([1, np.nan]), i64([2])),
    ),
    "minimum": pair("SparseSparseMinimum", A, EMPTY),
    "add dense": Case("SparseTensorDenseAdd", **named("a_", A), b=normal(3, 4)).with_gradient(),
    "add dense misfit": Case("SparseTensorDenseAdd", **named("a_", A), b=normal(4, 4)),
    "matmul": matmul(A, normal(4, 2)).with_gradient(),
    "matmul adjoints": matmul(
        COMPLEX, normal(2, 3, dtype=np.complex64), adjoint_a=True, adjoint_b=True
    ).with_gradient(),
    "matmul complex": matmul(COMPLEX, normal(4, 2, dtype=np.complex64)).with_gradient(),
    "matmul large": matmul(LARGE, normal(90, 3)),
    "matmul empty": matmul(EMPTY, normal(4, 2)),
    "matmul outside": matmul(OUTSIDE, normal(4, 2)),
    "cwise add": cwise("Add", CUBE, normal(2, 1)),
    "cwise multiply": cwise("Mul", CUBE, normal(3, 1, 4)).with_gradient(),
    "cwise divide": cwise("Div", A, f32([1, 2, -4, 5])).with_gradient(),
    "cwise divide truncates": cwise("Div", INTEGERS, i64([2, -2, 3, -3])),
    "cwise misfit": cwise("Mul", A, normal(3)),
    "sum": reduce("SparseReduceSum", CUBE, [0, -1]).with_gradient(),
    "sum keeping dims": reduce("SparseReduceSum", SHUFFLED, 1, keep_dims=True).with_gradient(),
    "sum of nothing": reduce("SparseReduceSum", EMPTY, [0, 1]),
    "sum along no axis": reduce("SparseReduceSum", A, []),
    "sum bad axis": reduce("SparseReduceSum", A, 2),
    "max": reduce("SparseReduceMax", GAPPY, [1]),
    "max large": reduce("SparseReduceMax", LARGE, [0, 1]),
    "sparse sum": reduce("SparseReduceSumSparse", CUBE, [1], keep_dims=True),
    "sparse sum of all": reduce("SparseReduceSumSparse", A, [0, 1]),
    "sparse max": reduce("SparseReduceMaxSparse", SHUFFLED, [0]),
    "softmax": Case("SparseSoftmax", **named("sp_", CUBE)).with_gradient(),
    "softmax unordered": Case("SparseSoftmax", **named("sp_", SHUFFLED)),
})  # fmt: skip
