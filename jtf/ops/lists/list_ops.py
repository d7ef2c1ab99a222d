"""The TensorList ops."""

from collections.abc import Callable
from typing import Any

import numpy as np

from jtf.core.variants import Variant
from jtf.ops.common import require_rank
from jtf.ops.declare import (
    ANY,
    HOST,
    INDEX,
    STRUCTURAL,
    UNKNOWN_SHAPE,
    Array,
    DType,
    TensorShape,
    context,
    dt,
    is_known,
    kernel,
    op,
    require,
    types,
    value_of,
    xp,
)
from jtf.ops.lists.tensor_list import TensorList, stack


def list_op(spec: str, **declared: Any) -> Callable[[Any], Any]:
    if "shape_type" in spec:
        declared["shape_type"] = INDEX
    return op(spec, **{"runs": STRUCTURAL, "element_dtype": ANY, **declared})


def as_shape(sizes: np.ndarray) -> TensorShape:
    """A shape in which -1 is an unknown size, or on its own an unknown rank."""
    if sizes.ndim == 1:
        return TensorShape([None if size < 0 else size for size in sizes.tolist()])
    if sizes.tolist() != -1:
        require(False, f"element_shape {sizes} is neither a vector nor -1")
    return UNKNOWN_SHAPE


def as_list(value: Any, dtype: DType | None = None) -> TensorList:
    value = value.item() if isinstance(value, np.ndarray) and value.ndim == 0 else value
    require(isinstance(value, TensorList), "the input is not a list")
    if dtype is not None and dtype is not value.element_dtype:
        require(False, f"the list holds {value.element_dtype.name}, not {dtype.name}")
    return value


def scalar(value: Array, name: str) -> Array:
    require_rank(value, 0, name)
    return value


def _hinted(fact: Any) -> TensorShape:
    return UNKNOWN_SHAPE if fact.value is None else as_shape(fact.value)


@list_op("EmptyTensorList(element_shape: static shape_type, max_num_elements: static int32)"
         " -> handle: variant")  # fmt: skip
def empty(shape: np.ndarray, max_size: np.ndarray, *, element_dtype: DType) -> TensorList:
    limit = int(scalar(max_size, "max_num_elements"))
    return TensorList.of(element_dtype, as_shape(shape), (), max_size=limit)


@list_op("TensorListReserve(element_shape: static shape_type, num_elements: static int32)"
         " -> handle: variant")  # fmt: skip
def reserve(shape: np.ndarray, size: np.ndarray, *, element_dtype: DType) -> TensorList:
    count = int(scalar(size, "num_elements"))
    require(count >= 0, f"num_elements is {count}, which is negative")
    return TensorList.of(element_dtype, as_shape(shape), (None,) * count)


@list_op("TensorListFromTensor(tensor: known element_dtype, element_shape: static shape_type)"
         " -> output_handle: variant")  # fmt: skip
def from_tensor(tensor: Array, shape: np.ndarray, *, element_dtype: DType) -> TensorList:
    require(tensor.ndim >= 1, "a scalar has no rows to make a list from")
    return TensorList.of(element_dtype, as_shape(shape), ()).with_rows(tensor)


@op("TensorListLength(input_handle: variant) -> length: int32", runs=STRUCTURAL, shape_only=True,
    infer_shapes=lambda items: TensorShape([]))  # fmt: skip
def length(items: Any) -> Array:
    size = as_list(items).length
    return np.asarray(size, np.int32) if isinstance(size, int) else size


@op("TensorListElementShape(input_handle: variant) -> element_shape: shape_type", runs=STRUCTURAL,
    shape_only=True, shape_type=INDEX)  # fmt: skip
def element_shape(items: Any, *, shape_type: DType) -> np.ndarray:
    dims = as_list(items).element_shape.dims
    return np.asarray(
        -1 if dims is None else [-1 if d is None else d for d in dims], shape_type.numpy
    )


@list_op("TensorListGetItem(input_handle: variant, index: known int32,"
         " element_shape: static Tshape) -> item: element_dtype", Tshape=INDEX.default(dt.int32),
         infer_shapes=lambda items, index, shape: _hinted(shape))  # fmt: skip
def get_item(items: Any, index: Array, shape: np.ndarray, *, element_dtype: DType) -> Any:
    return as_list(items, element_dtype).get(scalar(index, "index"), as_shape(shape))


@list_op("TensorListSetItem(input_handle: variant, index: known int32, item: known element_dtype)"
         " -> output_handle: variant")  # fmt: skip
def set_item(
    items: Any,
    index: Array,
    item: Any,
    *,
    element_dtype: DType,
    resize_if_index_out_of_bounds: bool = False,
) -> TensorList:
    items = as_list(items, element_dtype)
    return items.put(scalar(index, "index"), item, resize_if_index_out_of_bounds)


@list_op("TensorListPushBack(input_handle: variant, tensor: known element_dtype)"
         " -> output_handle: variant")  # fmt: skip
def push_back(items: Any, item: Any, *, element_dtype: DType) -> TensorList:
    return as_list(items, element_dtype).pushed(item)


@list_op("TensorListPopBack(input_handle: variant, element_shape: static int32)"
         " -> output_handle: variant, tensor: element_dtype",
         infer_shapes=lambda items, shape: (TensorShape([]), _hinted(shape)))  # fmt: skip
def pop_back(items: Any, shape: np.ndarray, *, element_dtype: DType) -> tuple[TensorList, Any]:
    return as_list(items, element_dtype).popped(as_shape(shape))


def _stacked_shape(items: Any, shape: Any, *, num_elements: int) -> TensorShape:
    return TensorShape([None if num_elements < 0 else num_elements]) + _hinted(shape)


@list_op("TensorListStack(input_handle: variant, element_shape: static int32)"
         " -> tensor: element_dtype", infer_shapes=_stacked_shape)  # fmt: skip
def stack_items(
    items: Any, shape: np.ndarray, *, element_dtype: DType, num_elements: int = -1
) -> Array:
    items = as_list(items, element_dtype)
    require(
        num_elements in (-1, items.count), f"the list has {items.count} items, not {num_elements}"
    )
    return items.stacked(as_shape(shape))


def gathered(items: TensorList, indices: Array, hint: TensorShape) -> Array:
    require_rank(indices, 1, "indices")
    items.check_index(indices)
    if not is_known(indices) and items.item_shapes():
        return xp.take(items.packed().buffer, indices, axis=0, mode="clip")
    wanted = value_of(indices).tolist()
    return items.stacked(hint, None if wanted == list(range(items.count)) else wanted)


@list_op("TensorListGather(input_handle: variant, indices: known int32,"
         " element_shape: static int32) -> values: element_dtype",
         infer_shapes=lambda items, indices, shape: indices.shape + _hinted(shape))  # fmt: skip
def gather(items: Any, indices: Array, shape: np.ndarray, *, element_dtype: DType) -> Array:
    return gathered(as_list(items, element_dtype), indices, as_shape(shape))


def scattered(items: TensorList, tensor: Array, indices: Array, grow: bool = True) -> TensorList:
    require_rank(indices, 1, "indices")
    require(tensor.shape[:1] == indices.shape, "the tensor must have one row for each index")
    places = value_of(indices).tolist()
    require(min(places, default=0) >= 0, f"index {min(places, default=0)} is negative")
    size = max(items.count, max(places, default=-1) + 1)
    require(grow or size == items.count, f"index {size - 1} is not in [0, {items.count})")
    rows = items.with_rows(tensor)
    if places == list(range(size)):
        return rows
    merged = dict(enumerate(items.resized(size).unpacked())) | dict(zip(places, rows.unpacked()))
    return items.with_items(list(merged.values()))


@list_op("TensorListScatter(tensor: element_dtype, indices: static int32,"
         " element_shape: static shape_type) -> output_handle: variant")  # fmt: skip
@list_op("TensorListScatterV2(tensor: element_dtype, indices: static int32,"
         " element_shape: static shape_type, num_elements: static int32)"
         " -> output_handle: variant")  # fmt: skip
def scatter(
    tensor: Array, indices: np.ndarray, shape: np.ndarray, size: Any = -1, *, element_dtype: DType
) -> TensorList:
    require(size >= -1, f"num_elements is {size}, which is below -1")
    blank = TensorList.of(element_dtype, as_shape(shape), (None,) * int(size))
    return scattered(blank, tensor, indices, grow=bool(size == -1))


@list_op("TensorListScatterIntoExistingList(input_handle: variant, tensor: element_dtype,"
         " indices: static int32) -> output_handle: variant")  # fmt: skip
def scatter_into(items: Any, tensor: Array, indices: Array, *, element_dtype: DType) -> TensorList:
    return scattered(as_list(items, element_dtype), tensor, indices)


@op("TensorListResize(input_handle: variant, size: static int32) -> output_handle: variant",
    runs=STRUCTURAL)  # fmt: skip
def resize(items: Any, size: np.ndarray) -> TensorList:
    require(scalar(size, "size") >= 0, f"size is {size}, which is negative")
    return as_list(items).resized(int(size))


def split_rows(tensor: Array, lengths: np.ndarray) -> list[Array]:
    require(tensor.ndim >= 1, "a scalar cannot be split")
    require_rank(lengths, 1, "lengths")
    require(
        np.all(lengths >= 0) and lengths.sum() == len(tensor),
        f"lengths {lengths.tolist()} do not add up to {len(tensor)} rows",
    )
    return [tensor[stop - size : stop] for size, stop in zip(lengths, np.cumsum(lengths))]


@list_op("TensorListSplit(tensor: element_dtype, element_shape: static shape_type,"
         " lengths: static int64) -> output_handle: variant")  # fmt: skip
def split(
    tensor: Array, shape: np.ndarray, lengths: np.ndarray, *, element_dtype: DType
) -> TensorList:
    wanted = as_shape(shape)
    require(wanted[1:].is_compatible_with(tensor.shape[1:]), f"the rows do not fit {wanted}")
    return TensorList.of(element_dtype, wanted, split_rows(tensor, lengths))


def joined(items: TensorList, hint: TensorShape, leading: Any = ()) -> tuple[Array, np.ndarray]:
    """The items end to end, and their lengths. An unset item takes its length from `leading`."""
    shape = items.element_shape.merge_with(hint)
    require(shape.rank != 0 and () not in items.item_shapes(), "scalars cannot be concatenated")
    tail = shape[1:]
    for found in items.item_shapes():
        tail = tail.merge_with(found[1:])

    def blank(rows: int | None) -> Array:
        full = TensorShape([rows]) + tail
        return TensorList.of(items.element_dtype, full, ()).filler(full)

    parts = [
        item if item is not None else blank(leading[i] if i < len(leading) else shape[0])
        for i, item in enumerate(items.unpacked())
    ]
    lengths = np.array([len(part) for part in parts], np.int64)
    return (xp.concatenate(parts) if parts else blank(0)), lengths


@list_op("TensorListConcat(input_handle: variant) -> tensor: element_dtype, lengths: int64")
def concat(
    items: Any, *, element_dtype: DType, element_shape: TensorShape = UNKNOWN_SHAPE
) -> tuple[Array, np.ndarray]:
    return joined(as_list(items, element_dtype), element_shape)


@list_op("TensorListConcatV2(input_handle: variant, element_shape: static shape_type,"
         " leading_dims: static int64) -> tensor: element_dtype, lengths: int64")  # fmt: skip
def concat_v2(
    items: Any, shape: np.ndarray, leading: np.ndarray, *, element_dtype: DType
) -> tuple[Array, np.ndarray]:
    return joined(as_list(items, element_dtype), as_shape(shape), leading.tolist())


@list_op("TensorListConcatLists(input_a: variant, input_b: variant) -> output: variant", runs=HOST)
def concat_lists(first: Any, second: Any, *, element_dtype: DType) -> Any:
    require(first.shape == second.shape, "the two tensors of lists differ in shape")

    def join(a: Any, b: Any) -> TensorList:
        a, b = as_list(a, element_dtype), as_list(b, element_dtype)
        require(a.element_shape == b.element_shape, "the lists differ in element_shape")
        return a.with_items((*a.unpacked(), *b.unpacked()))

    return np.frompyfunc(join, 2, 1)(first, second) if first.ndim else join(first, second)


@list_op("TensorListPushBackBatch(input_handles: variant, tensor: element_dtype)"
         " -> output_handles: variant", runs=HOST)  # fmt: skip
def push_back_batch(lists: Array, tensor: Array, *, element_dtype: DType) -> Array:
    require_rank(lists, 1, "input_handles")
    require(tensor.shape[:1] == lists.shape, "the tensor must have one row for each list")
    pushed = [as_list(each, element_dtype).pushed(tensor[i, ...]) for i, each in enumerate(lists)]
    return stack(pushed) if pushed else lists


@kernel("ZerosLike", runs=STRUCTURAL, T=types(dt.variant))
def zeros_like_variant(value: Any) -> Any:
    if isinstance(value, Variant):
        return value.zeros_like()
    require(not context().tracing and value.ndim == 0, "only a scalar variant has zeros")
    return value.item().zeros_like()
