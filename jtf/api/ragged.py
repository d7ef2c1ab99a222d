"""Building and transforming ragged tensors."""

from collections.abc import Callable, Sequence
from typing import Any

from jtf.api._shared.operands import widest
from jtf.api.sparse.features import DEFAULT_HASH_KEY, as_feature
from jtf.core import dtypes as dt
from jtf.core.emit import Operand, raw
from jtf.runtime import nest
from jtf.runtime.conversion import convert_to_tensor
from jtf.runtime.ragged import conversion, structure
from jtf.runtime.ragged.rows import (
    Parts,
    Rows,
    cast,
    ensure,
    ensure_same_rows,
    gather,
    joined,
    partition_tensor,
    splits_dtype,
)
from jtf.runtime.ragged_tensor import RaggedTensor, parts_of, tensor_of
from jtf.runtime.sparse_tensor import SparseTensor
from jtf.runtime.tensor import TensorLike

__all__ = [
    "boolean_mask", "constant", "cross", "cross_hashed", "map_flat_values", "range",
    "row_splits_to_segment_ids", "segment_ids_to_row_splits", "stack", "stack_dynamic_partitions",
]  # fmt: skip

_WIDENING = [dt.int32, dt.int64, dt.float32, dt.float64]


def constant(
    pylist: Any,
    dtype: Any = None,
    ragged_rank: int | None = None,
    inner_shape: Any = None,
    name: str | None = None,
    row_splits_dtype: Any = dt.int64,
) -> Any:
    """A tensor from nested lists. It is dense if the ragged rank comes to 0."""
    if isinstance(pylist, RaggedTensor):
        raise TypeError("`pylist` is a RaggedTensor already.")
    splits = dt.as_dtype(row_splits_dtype)
    return tensor_of(conversion.from_lists(pylist, dtype, ragged_rank, inner_shape, splits))


def range(
    starts: TensorLike,
    limits: TensorLike = None,
    deltas: TensorLike = 1,
    dtype: Any = None,
    name: str | None = None,
    row_splits_dtype: Any = dt.int64,
) -> RaggedTensor:
    """A row for each range."""
    if limits is None:
        starts, limits = 0, starts
    bounds = [convert_to_tensor(bound, dtype) for bound in (starts, limits, deltas)]
    if dtype is None:
        bounds = [cast(bound, widest(bounds, _WIDENING)) for bound in bounds]
    splits, values = raw.RaggedRange(*bounds, Tsplits=row_splits_dtype, name=name)
    return tensor_of(Parts((Rows(splits),), values))


def map_flat_values(op: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Calls `op` with the flat values of the ragged arguments, and gives the result their rows."""
    ragged = [item for item in nest.flatten((args, kwargs)) if isinstance(item, RaggedTensor)]
    if len({tensor.ragged_rank for tensor in ragged}) > 1:
        raise ValueError("All the ragged arguments must have the same ragged rank.")
    splits_dtype([tensor.parts for tensor in ragged])
    for tensor in ragged:
        tensor.flat_values.shape[:1].assert_is_compatible_with(ragged[0].flat_values.shape[:1])
    for level in zip(*(tensor.parts.partitions for tensor in ragged)):
        ensure_same_rows(level)
    args, kwargs = nest.map_structure(
        lambda item: item.flat_values if isinstance(item, RaggedTensor) else item, (args, kwargs)
    )
    result = op(*args, **kwargs)
    return ragged[0].with_flat_values(result) if ragged else result


def boolean_mask(data: Any, mask: Any, name: str | None = None) -> Any:
    """Keeps the marked items without flattening the mask's leading axes."""
    return tensor_of(structure.boolean_mask(parts_of(data), parts_of(mask, dt.bool_)))


def stack(values: Any, axis: int = 0, name: str | None = None) -> Any:
    """Stacks tensors of one rank, whose sizes may differ."""
    tensors = list(map(parts_of, values if isinstance(values, list | tuple) else [values]))
    if not tensors:
        raise ValueError("There must be at least one tensor to stack.")
    return tensor_of(structure.concat(tensors, tensors[0].axis(axis, extra=1), stacking=True))


def stack_dynamic_partitions(
    data: Any, partitions: Any, num_partitions: TensorLike, name: str | None = None
) -> RaggedTensor:
    """A row for each partition, holding the slices of `data` that belong to it, in order."""
    items, ids = parts_of(data), parts_of(partitions)
    dtype = splits_dtype([items, ids])
    if ids.rank == 0:
        items, ids = structure.expand_dims(items, 0), structure.expand_dims(ids, 0)
    items.shape[: ids.rank].assert_is_compatible_with(ids.shape)
    items = structure.merge_dims(items, 0, ids.rank - 1)
    owners = cast(structure.merge_dims(ids, 0, ids.rank - 1).flat, dtype)
    count = cast(num_partitions, dtype)
    ensure((owners >= 0) & (owners < count), "Each partition must be in [0, num_partitions).")
    ensure(items.height(dtype) == raw.Size(owners, out_type=dtype), "Each slice needs a partition.")
    _, order = raw.TopKV2(-owners, raw.Size(owners))
    return tensor_of(items.rows_at(order).within(Rows.of_ids(gather(owners, order), count)))


def row_splits_to_segment_ids(
    splits: TensorLike, name: str | None = None, out_type: Any = None
) -> Operand:
    splits = partition_tensor(splits, 1)
    if splits.shape[0] == 0:
        raise ValueError("Row splits may not be empty.")
    return cast(Rows(splits).ids(), dt.as_dtype(out_type or splits.dtype))


def segment_ids_to_row_splits(
    segment_ids: TensorLike,
    num_segments: TensorLike = None,
    out_type: Any = None,
    name: str | None = None,
) -> Operand:
    given = [x.dtype for x in (segment_ids, num_segments) if hasattr(x, "known_value")]
    dtype = dt.as_dtype(out_type or next(iter(given), dt.int64))
    ids = cast(partition_tensor(segment_ids, 1), dtype)
    count = joined([-1], ids)[-1] + 1 if num_segments is None else cast(num_segments, dtype)
    return Rows.of_ids(ids, count).splits


def _cross(inputs: Sequence[Any], name: str | None, **hashing: Any) -> RaggedTensor:
    if not isinstance(inputs, list | tuple):
        raise TypeError("`inputs` must be a list.")
    kinds = [{RaggedTensor: "R", SparseTensor: "S"}.get(type(item), "D") for item in inputs]
    ragged, sparse, dense = ([x for x, k in zip(inputs, kinds) if k == kind] for kind in "RSD")
    if any(tensor.ragged_rank != 1 for tensor in ragged):
        raise ValueError("Only tensors of rank 2 can be crossed.")
    is_narrow = ragged and all(tensor.row_splits.dtype is dt.int32 for tensor in ragged)
    values, splits = raw.RaggedCross(
        [as_feature(tensor.values) for tensor in ragged],
        [tensor.row_splits for tensor in ragged],
        [tensor.indices for tensor in sparse],
        [as_feature(tensor.values) for tensor in sparse],
        [tensor.dense_shape for tensor in sparse],
        list(map(as_feature, dense)),
        input_order="".join(kinds),
        out_values_type=dt.int64 if hashing["hashed_output"] else dt.string,
        out_row_splits_type=dt.int32 if is_narrow else dt.int64,
        name=name,
        **hashing,
    )
    return tensor_of(Parts((Rows(splits),), values))


def cross(inputs: Sequence[Any], name: str | None = None) -> RaggedTensor:
    """For each row, every choice of one value from each input, joined with "_X_"."""
    return _cross(inputs, name, hashed_output=False, num_buckets=0, hash_key=DEFAULT_HASH_KEY)


def cross_hashed(
    inputs: Sequence[Any],
    num_buckets: int = 0,
    hash_key: int | None = None,
    name: str | None = None,
) -> RaggedTensor:
    key = DEFAULT_HASH_KEY if hash_key is None else hash_key
    signed_key = key - 2**64 if key >= 2**63 else key
    return _cross(
        inputs, name, hashed_output=True, num_buckets=num_buckets or 0, hash_key=signed_key
    )
