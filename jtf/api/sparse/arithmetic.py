"""Arithmetic on sparse tensors."""

from collections.abc import Callable, Sequence
from typing import Any

from jtf.api._shared.checks import insist_all
from jtf.api._shared.wrapping import Name, named
from jtf.core import dtypes as dt
from jtf.core.emit import Operand, raw
from jtf.runtime import nest
from jtf.runtime.conversion import convert_to_tensor
from jtf.runtime.ragged.rows import counting, ensure, sizes_of
from jtf.runtime.sparse_tensor import SparseTensor, as_sparse
from jtf.runtime.tensor import TensorLike


def add(a: Any, b: Any, threshold: TensorLike = 0) -> Any:
    """Sparse if both operands are, less the sums smaller than `threshold`. Otherwise dense."""
    if not isinstance(a, SparseTensor):
        a, b = as_sparse(b), a
    if not isinstance(b, SparseTensor):
        return raw.SparseTensorDenseAdd(*a.components, b)
    a.shape.assert_is_compatible_with(b.shape)
    threshold = convert_to_tensor(threshold, a.dtype.real_dtype)
    return a.with_entries(*raw.SparseAdd(*a.components, *b.components, threshold)[:2])


def maximum(sp_a: SparseTensor, sp_b: SparseTensor, name: Name = None) -> SparseTensor:
    return as_sparse(sp_a).with_entries(
        *raw.SparseSparseMaximum(*sp_a.components, *as_sparse(sp_b).components, name=name)
    )


def minimum(sp_a: SparseTensor, sp_b: SparseTensor, name: Name = None) -> SparseTensor:
    return as_sparse(sp_a).with_entries(
        *raw.SparseSparseMinimum(*sp_a.components, *as_sparse(sp_b).components, name=name)
    )


def ensure_same_indices(tensors: Sequence[SparseTensor]) -> None:
    first = tensors[0]
    for other in tensors[1:]:
        ensure(first.dense_shape == other.dense_shape, "The sparse tensors differ in shape.")
        ensure(first.indices == other.indices, "The sparse tensors differ in their indices.")


def map_values(op: Callable[..., Any], *args: Any, **kwargs: Any) -> SparseTensor:
    """Calls `op` with the values of the sparse arguments, and gives the result their indices."""
    sparse = [item for item in nest.flatten((args, kwargs)) if isinstance(item, SparseTensor)]
    if not sparse:
        raise ValueError("At least one argument must be a SparseTensor.")
    ensure_same_indices(sparse)
    args, kwargs = nest.map_structure(
        lambda item: item.values if isinstance(item, SparseTensor) else item, (args, kwargs)
    )
    return sparse[0].with_values(op(*args, **kwargs))


def _reduction(op: str) -> Callable[..., Any]:
    @named(op.replace("SparseReduce", "reduce_").lower())
    def reduce(
        sp_input: SparseTensor,
        axis: TensorLike = None,
        keepdims: bool | None = None,
        output_is_sparse: bool = False,
        name: Name = None,
    ) -> Any:
        """Reduces over the values that are held: the implied zeros take no part."""
        components = as_sparse(sp_input).components
        axes = counting(raw.Size(components[2])) if axis is None else axis
        apply = getattr(raw, f"{op}Sparse" if output_is_sparse else op)
        result = apply(*components, axes, keep_dims=bool(keepdims), name=name)
        return SparseTensor(*result) if output_is_sparse else result

    return reduce


reduce_max, reduce_sum = _reduction("SparseReduceMax"), _reduction("SparseReduceSum")


def _segment_reduction(op: str) -> Callable[..., Operand]:
    def reduce(
        data: TensorLike,
        indices: TensorLike,
        segment_ids: TensorLike,
        num_segments: TensorLike = None,
        name: Name = None,
        sparse_gradient: bool = False,
    ) -> Operand:
        """Reduces the rows of `data` at `indices`, grouped by their sorted segment ids."""
        count = [] if num_segments is None else [num_segments]
        apply = getattr(raw, f"{op}WithNumSegments" if count else op)
        return apply(data, indices, segment_ids, *count, sparse_gradient=sparse_gradient, name=name)

    return reduce


segment_mean = _segment_reduction("SparseSegmentMean")
segment_sqrt_n = _segment_reduction("SparseSegmentSqrtN")
segment_sum = _segment_reduction("SparseSegmentSum")


def softmax(sp_input: SparseTensor, name: Name = None) -> SparseTensor:
    return as_sparse(sp_input).with_values(raw.SparseSoftmax(*sp_input.components, name=name))


def sparse_dense_matmul(
    sp_a: Any, b: Any, adjoint_a: bool = False, adjoint_b: bool = False, name: Name = None
) -> Operand:
    """Multiplies two matrices, of which either one is sparse."""
    if isinstance(b, SparseTensor):
        swapped = raw.SparseTensorDenseMatMul(
            *b.components, sp_a, adjoint_a=not adjoint_b, adjoint_b=not adjoint_a
        )
        return raw.Transpose(swapped, [1, 0], name=name)
    product = raw.SparseTensorDenseMatMul(
        *as_sparse(sp_a).components, b, adjoint_a=adjoint_a, adjoint_b=adjoint_b, name=name
    )
    product.set_shape([sp_a.shape.with_rank(2)[int(adjoint_a)], None])
    return product


def sampled_addmm(
    indices: TensorLike,
    values: TensorLike,
    dense_shape: TensorLike,
    mat1: TensorLike,
    mat2: TensorLike,
    beta: float = 1.0,
    alpha: float = 1.0,
    output_type: Any = dt.float32,
) -> tuple[Operand, Operand, Operand]:
    """`alpha * (mat1 @ mat2) + beta * values` at `indices`, with the indices and the shape."""
    indices, dense_shape = convert_to_tensor(indices), convert_to_tensor(dense_shape, dt.int32)
    values, mat1, mat2 = (convert_to_tensor(x, output_type) for x in (values, mat1, mat2))
    fits = dense_shape == [sizes_of(mat1, dt.int32)[-2], sizes_of(mat2, dt.int32)[-1]]
    insist_all(fits, "`dense_shape` must be the shape of the product of the matrices.")
    batch_dims = mat1.shape.rank - 2
    mat2 = raw.Transpose(mat2, [*range(batch_dims), batch_dims + 1, batch_dims])
    rows = raw.GatherV2(mat1, indices[..., -2], batch_dims, batch_dims=batch_dims)
    columns = raw.GatherV2(mat2, indices[..., -1], batch_dims, batch_dims=batch_dims)
    return indices, raw.Sum(rows * columns, -1) * alpha + values * beta, dense_shape
