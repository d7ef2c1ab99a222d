"""TensorArrays held by their handles, as TF1's gradient graphs keep them between their loops."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import wraps
from typing import Any, TypeVar

import numpy as np

from jtf.core.errors import UnimplementedError
from jtf.core.resources import Resource, VariableCell
from jtf.ops.declare import HOST, Array, Effect, TensorShape, op, require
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
