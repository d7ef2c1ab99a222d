"""Ragged tensors held in the elements of a variant tensor, as map_fn and datasets move them."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from jtf.ops.backprop import shape_of
from jtf.ops.common import shape_from
from jtf.ops.declare import (
    ANY,
    HOST,
    INDEX,
    UNKNOWN_SHAPE,
    Applied,
    Array,
    DType,
    Gradients,
    Operand,
    TensorShape,
    dt,
    gradient,
    op,
    raw,
    require,
)
from jtf.ops.ragged.partitions import (
    checked_lengths,
    known_row_count,
    level_sizes,
    splits_of,
    uniform_splits,
)

_SPLITS = INDEX.default(dt.int64)


@dataclass(frozen=True, eq=False)
class RaggedValue:
    nested_splits: Sequence[np.ndarray]
    values: np.ndarray


def _rows(nested: Sequence[Array], values: Array) -> list[RaggedValue]:
    require(values.ndim, "a batch of ragged tensors needs values of rank 1 or more")
    counts = level_sizes(nested, values)
    for splits, count in zip(nested, counts[1:]):
        checked_lengths(splits, count, exact=False)
    rows = []
    for start, stop in itertools.pairwise(nested[0].tolist() if nested else range(counts[0] + 1)):
        inner = []
        for splits in nested[1:]:
            inner.append(splits[start : stop + 1] - splits[start])
            start, stop = splits[start], splits[stop]
        rows.append(RaggedValue(inner, values[start:stop] if nested else values[start, ...]))
    return rows


def _encoded_shape(nested: Sequence[Any], values: Any, *, batched_input: bool) -> TensorShape:
    if not batched_input:
        return TensorShape([])
    if not nested:
        return values.shape[:1].with_rank(1)
    return TensorShape([known_row_count(nested[0])])


@op(
    "RaggedTensorToVariant(rt_nested_splits: RAGGED_RANK*Tsplits, rt_dense_values: Tvalues)"
    " -> encoded_ragged: variant",
    runs=HOST,
    infer_shapes=_encoded_shape,
    Tvalues=ANY,
    Tsplits=_SPLITS,
)
def to_variant(nested: Sequence[Array], values: Array, *, batched_input: bool) -> Array:
    """One element for each row if the input is batched, and otherwise a scalar."""
    return np.array(_rows(nested, values) if batched_input else RaggedValue(nested, values), object)


def _elements(encoded: Array, dtype: DType) -> list[RaggedValue]:
    elements = np.ravel(encoded).tolist()
    require(
        all(isinstance(e, RaggedValue) and e.values.dtype == dtype.numpy for e in elements),
        f"the variants do not all hold ragged tensors of {dtype.name}",
    )
    return elements


def _decoded_shapes(encoded: Any, *, output_ragged_rank: int) -> tuple[Any, TensorShape]:
    return [TensorShape([None])] * output_ragged_rank, UNKNOWN_SHAPE


@op(
    "RaggedTensorFromVariant(encoded_ragged: variant)"
    " -> output_nested_splits: output_ragged_rank*Tsplits, output_dense_values: Tvalues",
    runs=HOST,
    infer_shapes=_decoded_shapes,
    Tvalues=ANY,
    Tsplits=_SPLITS,
)
def from_variant(
    encoded: Array,
    *,
    input_ragged_rank: int,
    output_ragged_rank: int,
    Tvalues: DType,
    Tsplits: DType,
) -> tuple[list[Array], Array]:
    """Stacks the elements, with a ragged dimension for each axis of the variant tensor."""
    elements, shape, dtype = _elements(encoded, Tvalues), np.shape(encoded), Tsplits.numpy
    if output_ragged_rank == 0 and len(shape) == 1 and input_ragged_rank in (-1, 0):
        require(not any(e.nested_splits for e in elements), "the variants hold ragged tensors")
        return [], np.stack([e.values for e in elements]) if elements else np.empty(
            0, Tvalues.numpy
        )
    ragged_rank = output_ragged_rank - len(shape)
    require(
        ragged_rank >= 0
        and input_ragged_rank in (-1, ragged_rank)
        and all([s.dtype for s in e.nested_splits] == [dtype] * ragged_rank for e in elements),
        f"each variant must hold {ragged_rank} row splits of {Tsplits.name}",
    )
    if not shape:
        return list(elements[0].nested_splits), elements[0].values
    if not math.prod(shape):
        return [np.zeros(1, dtype)] * output_ragged_rank, np.empty(0, Tvalues.numpy)
    heights = [len(e.nested_splits[0]) - 1 if ragged_rank else len(e.values) for e in elements]
    inner = (
        np.concatenate([np.diff(e.nested_splits[level]) for e in elements])
        for level in range(ragged_rank)
    )
    nested = [splits_of(np.asarray(lengths), dtype) for lengths in (heights, *inner)]
    return uniform_splits(shape, dtype) + nested, np.concatenate([e.values for e in elements])


@op(
    "RaggedTensorToVariantGradient(encoded_ragged_grad: variant, row_splits: Tsplits,"
    " dense_values_shape: int32) -> dense_values_grad: Tvalues",
    runs=HOST,
    infer_shapes=lambda encoded, splits, shape: TensorShape(shape.value),
    Tvalues=ANY,
    Tsplits=_SPLITS,
)
def to_variant_grad(encoded: Array, splits: Array, shape: Array, *, Tvalues: DType) -> Array:
    parts = [element.values.reshape(-1) for element in _elements(encoded, Tvalues)]
    return np.concatenate([np.empty(0, Tvalues.numpy), *parts]).reshape(shape_from(shape))


@gradient("RaggedTensorToVariant")
def to_variant_gradient(applied: Applied, grad: Operand) -> Gradients:
    *nested, values = applied.inputs
    splits = nested[0] if nested else 0
    of_values = raw.RaggedTensorToVariantGradient(
        grad, splits, shape_of(values), Tvalues=values.dtype
    )
    return *[None] * len(nested), of_values


@gradient("RaggedTensorFromVariant")
def from_variant_gradient(applied: Applied, *grads: Operand) -> Gradients:
    rank = applied.inputs[0].shape.rank
    if rank not in (None, 0, 1):
        raise ValueError("Only a scalar or a vector of encoded ragged tensors has a gradient.")
    batched = len(grads) > 1 if rank is None else rank == 1
    return [raw.RaggedTensorToVariant(list(applied.outputs[:-1]), grads[-1], batched_input=batched)]
