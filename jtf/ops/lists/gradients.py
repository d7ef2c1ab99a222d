"""Gradients of the TensorList ops. The gradient of a list is a list of the same length."""

import numpy as np

from jtf.ops.backprop import for_first, shape_of
from jtf.ops.declare import Applied, Gradients, Operand, dt, gradient, no_gradient, raw

_ANY_SHAPE = np.array(-1, np.int32)


def _blank(items: Operand, applied: Applied) -> Operand:
    """A list as long as this one, whose items are unset and so read as zeros."""
    shape = raw.TensorListElementShape(items, shape_type=dt.int32)
    dtype = applied.attrs["element_dtype"]
    return raw.TensorListReserve(shape, raw.TensorListLength(items), element_dtype=dtype)


def _item_shape(item: Operand) -> Operand:
    return _ANY_SHAPE if item.dtype is dt.variant else shape_of(item)


@gradient("TensorListPushBack")
def push_back_gradient(applied: Applied, grad: Operand) -> Gradients:
    item = applied.inputs[1]
    return raw.TensorListPopBack(grad, _item_shape(item), element_dtype=item.dtype)


@gradient("TensorListPopBack")
def pop_back_gradient(applied: Applied, grad: Operand, item_grad: Operand) -> Gradients:
    return [raw.TensorListPushBack(grad, item_grad), None]


@gradient("TensorListStack")
def stack_gradient(applied: Applied, grad: Operand) -> Gradients:
    return [raw.TensorListFromTensor(grad, _ANY_SHAPE), None]


@gradient("TensorListFromTensor")
def from_tensor_gradient(applied: Applied, grad: Operand) -> Gradients:
    tensor = applied.inputs[0]
    return [raw.TensorListStack(grad, shape_of(tensor)[1:], element_dtype=tensor.dtype), None]


@gradient("TensorListGetItem")
def get_item_gradient(applied: Applied, grad: Operand) -> Gradients:
    items, index, _ = applied.inputs
    return [raw.TensorListSetItem(_blank(items, applied), index, grad), None, None]


@gradient("TensorListSetItem")
def set_item_gradient(applied: Applied, grad: Operand) -> Gradients:
    items, index, item = applied.inputs
    item_grad = raw.TensorListGetItem(grad, index, _item_shape(item), element_dtype=item.dtype)
    rest = raw.TensorListSetItem(grad, index, raw.ZerosLike(item_grad))
    if applied.attrs["resize_if_index_out_of_bounds"]:
        rest = raw.TensorListResize(rest, raw.TensorListLength(items))
    return [rest, None, item_grad]


@gradient("TensorListResize")
def resize_gradient(applied: Applied, grad: Operand) -> Gradients:
    return [raw.TensorListResize(grad, raw.TensorListLength(applied.inputs[0])), None]


@gradient("TensorListGather")
def gather_gradient(applied: Applied, grad: Operand) -> Gradients:
    items, indices, _ = applied.inputs
    # An item that was gathered twice gets both gradients.
    rows = raw.UnsortedSegmentSum(grad, indices, raw.TensorListLength(items))
    return for_first(applied, raw.TensorListFromTensor(rows, _ANY_SHAPE))


def _rows_at(grad: Operand, indices: Operand, like: Operand) -> Operand:
    return raw.TensorListGather(grad, indices, shape_of(like)[1:], element_dtype=like.dtype)


@gradient("TensorListScatter", "TensorListScatterV2")
def scatter_gradient(applied: Applied, grad: Operand) -> Gradients:
    tensor, indices, *_ = applied.inputs
    return for_first(applied, _rows_at(grad, indices, tensor))


@gradient("TensorListScatterIntoExistingList")
def scatter_into_gradient(applied: Applied, grad: Operand) -> Gradients:
    items, tensor, indices = applied.inputs
    rows = _rows_at(grad, indices, tensor)
    rest = raw.TensorListScatterIntoExistingList(grad, raw.ZerosLike(rows), indices)
    return [raw.TensorListResize(rest, raw.TensorListLength(items)), rows, None]


@gradient("TensorListConcat", "TensorListConcatV2")
def concat_gradient(applied: Applied, grad: Operand, _: Operand) -> Gradients:
    return for_first(applied, raw.TensorListSplit(grad, _ANY_SHAPE, applied.outputs[1]))


@gradient("TensorListSplit")
def split_gradient(applied: Applied, grad: Operand) -> Gradients:
    tensor, _, lengths = applied.inputs
    shape = raw.ConcatV2([[-1], shape_of(tensor)[1:]], 0)
    return [raw.TensorListConcatV2(grad, shape, lengths, element_dtype=tensor.dtype)[0], None, None]


no_gradient("EmptyTensorList", "TensorListReserve", "TensorListLength", "TensorListElementShape")
