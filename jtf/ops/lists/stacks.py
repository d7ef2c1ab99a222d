"""The stacks that TF1's gradient graphs keep between their loops."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from jtf.core.resources import Resource
from jtf.ops.declare import ANY, HOST, Array, DType, Effect, op, require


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


@op("Stack() -> handle: ref string", elem_type=ANY, runs=HOST, effects=Effect.READ)
@op("StackV2(max_size: int32) -> handle: resource", elem_type=ANY, runs=HOST, effects=Effect.READ)
def new_stack(max_size: Any = -1, *, elem_type: DType, stack_name: str = "") -> Stack:
    require(np.ndim(max_size) == 0, f"max_size must be a scalar, not {list(np.shape(max_size))}")
    return Stack(elem_type, int(max_size))


@op("StackPush(handle: ref string, elem: T) -> output: T", T=ANY, runs=HOST, effects=Effect.WRITE)
@op("StackPushV2(handle: resource, elem: T) -> output: T", T=ANY, runs=HOST, effects=Effect.WRITE)
def push(handle: Resource, item: Array, *, T: DType, swap_memory: bool = False) -> Array:
    """`swap_memory` asks for the item to be kept on the host, as it always is."""
    stack = _open_stack(handle, T)
    require(len(stack.items) != stack.max_size, f"the stack is full, at {stack.max_size} items")
    stack.items.append(item)
    return item


@op(
    "StackPop(handle: ref string) -> elem: elem_type",
    elem_type=ANY,
    runs=HOST,
    effects=Effect.WRITE,
)
@op(
    "StackPopV2(handle: resource) -> elem: elem_type",
    elem_type=ANY,
    runs=HOST,
    effects=Effect.WRITE,
)
def pop(handle: Resource, *, elem_type: DType) -> Array:
    stack = _open_stack(handle, elem_type)
    require(stack.items, "the stack is empty, so nothing can be popped")
    return stack.items.pop()


@op("StackClose(handle: ref string)", runs=HOST, effects=Effect.WRITE)
@op("StackCloseV2(handle: resource)", runs=HOST, effects=Effect.WRITE)
def close_stack(handle: Any) -> None:
    require(isinstance(handle, Stack), "the resource is not a stack")
    handle.items, handle.is_closed = [], True
