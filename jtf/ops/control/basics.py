"""Constants, placeholders and identities."""

from typing import Any

import numpy as np

from jtf.core.errors import InvalidArgumentError
from jtf.ops.common import zeros
from jtf.ops.declare import (
    ANY,
    HOST,
    STRUCTURAL,
    UNKNOWN_SHAPE,
    Applied,
    Array,
    DType,
    Gradients,
    Operand,
    TensorShape,
    gradient,
    no_gradient,
    op,
    require,
)


@op("Const() -> output: dtype", runs=STRUCTURAL, dtype=ANY)
def constant(*, value: np.ndarray, dtype: DType) -> np.ndarray:
    require(value.dtype == dtype.numpy, f"the value is {value.dtype}, but dtype is {dtype.name}")
    return value


@op("Identity(input: known T) -> output: T", runs=STRUCTURAL, T=ANY)
@op("IdentityN(input: known T) -> output: T", runs=STRUCTURAL, T=ANY.listed())
@op("RefIdentity(input: ref T) -> output: ref T", runs=STRUCTURAL, T=ANY)
def identity(value: Any) -> Any:
    return value


@op("PlaceholderWithDefault(input: known dtype) -> output: dtype", runs=STRUCTURAL, dtype=ANY)
def placeholder_with_default(value: Array, *, shape: TensorShape) -> Array:
    return value


@gradient("Identity", "IdentityN", "RefIdentity", "PlaceholderWithDefault")
def identity_gradient(applied: Applied, *grads: Operand) -> Gradients:
    return grads


@op("NoOp()", runs=STRUCTURAL)
@op("ControlTrigger()", runs=STRUCTURAL)
def nothing() -> None:
    """Only joins control edges."""


def _declared_shape(*, shape: TensorShape) -> TensorShape:
    return shape


@op("Placeholder() -> output: dtype", runs=HOST, infer_shapes=_declared_shape, dtype=ANY)
def placeholder(*, dtype: DType, shape: TensorShape = UNKNOWN_SHAPE) -> Array:
    raise InvalidArgumentError.because(
        f"You must feed a value for this placeholder, of dtype {dtype.name} and shape {shape}",
        "feed it, or fetch tensors that do not depend on it",
    )


@op("PlaceholderV2() -> output: dtype", runs=HOST, infer_shapes=_declared_shape, dtype=ANY)
def placeholder_v2(*, dtype: DType, shape: TensorShape) -> Array:
    return placeholder(dtype=dtype, shape=shape)


@op("FakeParam() -> output: dtype", runs=STRUCTURAL, dtype=ANY)
def fake_param(*, dtype: DType, shape: TensorShape) -> Array:
    """Stands in one branch for a result that only the other computes."""
    return zeros(tuple(size or 0 for size in shape.dims or ()), dtype.numpy)


no_gradient("Const", "Placeholder", "PlaceholderV2", "FakeParam")
