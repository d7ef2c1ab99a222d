"""What TF1's gradient graphs keep between their loops: stacks, and arrays held by their handles."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import wraps
from typing import Any, TypeVar

import numpy as np

from jtf.core.errors import UnimplementedError
from jtf.core.resources import Resource, VariableCell
from jtf.ops.declare import ANY, HOST, Array, DType, Effect, TensorShape, op, require
from jtf.ops.lists.tensor_list import TensorList

F = TypeVar("F", bound=Callable[..., Any])

STORED = "_Stored"
"""The prefix of the twin of a TensorArray op."""
_OLDER_STARTS = "V2(handle: string", "(handle: ref string"
_READS: dict[str, Any] = {"runs": HOST, "effects": Effect.READ}
_WRITES: dict[str, Any] = {"runs": HOST, "effects": Effect.WRITE}


@dataclass(eq=False)
class StoredArray(Resource):
    items: TensorList
    is_gradient: bool = False
    """A gradient adds up what is written to one index."""
    gradients: dict[str, "StoredArray"] = field(default_factory=dict)

    def change(self, write: Callable[..., TensorList], *args: Array, **attrs: Any) -> None:
        if self.is_gradient:
            self.items += write(
                self, *args, self.items.with_items([None] * self.items.count), **attrs
            )
        else:
            self.items = write(self, *args, self.items, **attrs)


class ArrayName(bytes):
    """The second string of a handle before V3."""

    array: StoredArray


def stored(handle: Any) -> StoredArray:
    """The array behind a handle of any version."""
    handle = handle.value if isinstance(handle, VariableCell) else handle
    if isinstance(handle, np.ndarray):
        is_handle = handle.shape == (2,) and isinstance(handle[1], ArrayName)
        require(is_handle, "the strings are not the handle of a TensorArray in this run")
        return handle[1].array
    if not isinstance(handle, StoredArray):
        raise UnimplementedError.because(
            "a TensorArray and its gradient must be made in the same graph",
            "use tf.TensorArray with a GradientTape",
        )
    return handle


def array_op(spec: str, **declared: Any) -> Callable[[F], F]:
    """Declares an op whose first input is a handle and whose last is a flow, and its twin.

    The versions before V3 are twins too.
    """
    changes = spec.endswith("flow_out: float32")

    def declare(body: F) -> F:
        @wraps(body)
        def twin(handle: Any, *inputs: Array, **attrs: Any) -> Any:
            array, (*args, flow) = stored(handle), inputs
            if not changes:
                return body(array, *args, array.items, **attrs)
            array.change(body, *args, **attrs)
            return flow

        dtypes = {name: declared[name] for name in ("T", "dtype") if name in declared}
        older = [spec.replace("V3(handle: resource", start) for start in _OLDER_STARTS]
        for each in (STORED + spec, *older):
            op(each, **(_WRITES if changes else _READS), **dtypes)(twin)
        return op(spec, **declared)(body)

    return declare


@op("TensorArrayGradV3(handle: resource, flow_in: float32)"
    " -> grad_handle: resource, flow_out: float32", **_READS)  # fmt: skip
@op("TensorArrayGradWithShape(handle: resource, flow_in: float32, shape_to_prepend: int32)"
    " -> grad_handle: resource, flow_out: float32", **_READS)  # fmt: skip
def array_gradient(
    handle: Any, flow: Array, leading: Any = (), *, source: str
) -> tuple[StoredArray, Array]:
    """Each `source`, which is one call of `tf.gradients`, has its own array. It starts as zeros."""
    array = stored(handle)
    if source not in array.gradients:
        array.items = items = replace(array.items, grows=False)
        zeros = [
            x if x is None else np.zeros((*leading, *x.shape), x.dtype) for x in items.unpacked()
        ]
        shape = TensorShape(list(leading)) + items.element_shape
        array.gradients[source] = StoredArray(
            TensorList.of(items.element_dtype, shape, zeros), is_gradient=True
        )
    return array.gradients[source], flow


@dataclass(eq=False)
class Stack(Resource):
    dtype: DType
    max_size: int
    items: list[Any] = field(default_factory=list)
    is_closed: bool = False


def _open_stack(handle: Any, dtype: DType) -> Stack:
    require(isinstance(handle, Stack), "the resource is not a stack")
    require(not handle.is_closed, "the stack has already been closed")
    require(handle.dtype is dtype, f"the stack holds {handle.dtype.name}, not {dtype.name}")
    return handle


@op("Stack() -> handle: ref string", elem_type=ANY, **_READS)
@op("StackV2(max_size: int32) -> handle: resource", elem_type=ANY, **_READS)
def new_stack(max_size: Any = -1, *, elem_type: DType, stack_name: str = "") -> Stack:
    require(np.ndim(max_size) == 0, f"max_size must be a scalar, not {list(np.shape(max_size))}")
    return Stack(elem_type, int(max_size))


@op("StackPush(handle: ref string, elem: T) -> output: T", T=ANY, **_WRITES)
@op("StackPushV2(handle: resource, elem: T) -> output: T", T=ANY, **_WRITES)
def push(handle: Resource, item: Array, *, T: DType, swap_memory: bool = False) -> Array:
    """`swap_memory` asks for the item to be kept on the host, as it always is."""
    stack = _open_stack(handle, T)
    require(len(stack.items) != stack.max_size, f"the stack is full, at {stack.max_size} items")
    stack.items.append(item)
    return item


@op("StackPop(handle: ref string) -> elem: elem_type", elem_type=ANY, **_WRITES)
@op("StackPopV2(handle: resource) -> elem: elem_type", elem_type=ANY, **_WRITES)
def pop(handle: Resource, *, elem_type: DType) -> Array:
    stack = _open_stack(handle, elem_type)
    require(stack.items, "the stack is empty, so nothing can be popped")
    return stack.items.pop()


@op("StackClose(handle: ref string)", **_WRITES)
@op("StackCloseV2(handle: resource)", **_WRITES)
def close_stack(handle: Any) -> None:
    require(isinstance(handle, Stack), "the resource is not a stack")
    handle.items, handle.is_closed = [], True
