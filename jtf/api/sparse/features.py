"""Turning categorical values into counts, indicators and crosses."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from jtf.api.sparse.arithmetic import ensure_same_indices
from jtf.core import dtypes as dt
from jtf.core.emit import Operand, raw
from jtf.runtime.conversion import convert_to_tensor
from jtf.runtime.ragged.rows import cast, ensure_same_rows, joined
from jtf.runtime.ragged_tensor import RaggedTensor
from jtf.runtime.sparse_tensor import SparseTensor, as_sparse
from jtf.runtime.tensor import Tensor, TensorLike

DEFAULT_HASH_KEY = 0xDECAFCAFFE


def as_feature(values: TensorLike) -> Operand:
    """Strings stay strings, and numbers become int64."""
    values = convert_to_tensor(values)
    return values if values.dtype is dt.string else cast(values, dt.int64)


def _cross_inputs(inputs: Sequence[Any]) -> list[list[Operand]]:
    if not isinstance(inputs, list | tuple) or not all(
        isinstance(item, SparseTensor | Tensor) for item in inputs
    ):
        raise TypeError("`inputs` must be a list of Tensors and SparseTensors.")
    sparse = [item for item in inputs if isinstance(item, SparseTensor)]
    return [
        [tensor.indices for tensor in sparse],
        [as_feature(tensor.values) for tensor in sparse],
        [tensor.dense_shape for tensor in sparse],
        [as_feature(item) for item in inputs if isinstance(item, Tensor)],
    ]


def cross(
    inputs: Sequence[Any], name: str | None = None, separator: TensorLike = None
) -> SparseTensor:
    """For each row, every choice of one value from each input, with the sparse inputs first."""
    separator = "_X_" if separator is None else separator
    return SparseTensor(*raw.SparseCrossV2(*_cross_inputs(inputs), separator, name=name))


def cross_hashed(
    inputs: Sequence[Any],
    num_buckets: int = 0,
    hash_key: int | None = None,
    name: str | None = None,
) -> SparseTensor:
    crossed = raw.SparseCross(
        *_cross_inputs(inputs),
        hashed_output=True,
        num_buckets=num_buckets,
        hash_key=hash_key or DEFAULT_HASH_KEY,
        out_type=dt.int64,
        internal_type=dt.int64,
        name=name,
    )
    return SparseTensor(*crossed)


def to_indicator(
    sp_input: SparseTensor, vocab_size: TensorLike, name: str | None = None
) -> Operand:
    """A dense tensor whose last axis marks the ids that the input has along its last axis."""
    indices, ids, shape = as_sparse(sp_input).components
    marks = raw.ConcatV2([indices[:, :-1], cast(ids, dt.int64)[:, None]], 1)
    shape = joined(shape[:-1], [cast(vocab_size, dt.int64)])
    return raw.SparseToDense(marks, shape, True, False, validate_indices=False, name=name)


def _matching_weights(values: Any, weights: Any) -> Operand:
    """The weight of each value, from a tensor of the same kind and layout."""
    if not isinstance(values, SparseTensor | RaggedTensor):
        return convert_to_tensor(weights)
    if not isinstance(weights, type(values)):
        raise ValueError(f"`weights` must be a {type(values).__name__}, as `values` is.")
    both: list[Any] = [values, weights]
    if isinstance(values, SparseTensor):
        ensure_same_indices(both)
    else:
        ensure_same_rows([tensor.parts.partitions[0] for tensor in both])
    return weights.values


def bincount(
    values: Any,
    weights: Any = None,
    axis: int | None = 0,
    minlength: int | None = None,
    maxlength: int | None = None,
    binary_output: bool = False,
    name: str | None = None,
) -> SparseTensor:
    """Counts each value: over the whole tensor for axis 0, or within each row for axis -1."""
    if weights is not None and binary_output:
        raise ValueError("`weights` and `binary_output` cannot be used together.")
    if axis not in (None, 0, -1):
        raise ValueError(f"`axis` must be 0 or -1, but is {axis}.")
    inputs: Sequence[Operand]
    if isinstance(values, SparseTensor):
        op, flat, inputs = raw.SparseCountSparseOutput, values.values, values.components
    elif isinstance(values, RaggedTensor):
        op, flat = raw.RaggedCountSparseOutput, values.flat_values
        inputs = (values.row_splits, values.values)
    else:
        flat = convert_to_tensor(values)
        op, inputs = raw.DenseCountSparseOutput, (flat,)
    weights = (
        np.zeros(0, flat.dtype.numpy) if weights is None else _matching_weights(values, weights)
    )
    if not axis:
        op, inputs = raw.DenseCountSparseOutput, (raw.Reshape(flat, [-1]),)
        weights = raw.Reshape(getattr(weights, "flat_values", weights), [-1])
    counts = op(
        *inputs,
        weights,
        minlength=-1 if minlength is None else minlength,
        maxlength=-1 if maxlength is None else maxlength,
        binary_output=binary_output,
        name=name,
    )
    return SparseTensor(*counts)
