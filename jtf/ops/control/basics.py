"""Constants, placeholders, identities and assertions."""

from collections.abc import Sequence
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
    Effect,
    Gradients,
    Operand,
    TensorShape,
    check,
    gradient,
    is_known,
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


def _shown(item: Any) -> str:
    return item.decode(errors="replace") if isinstance(item, bytes) else str(item)


@op("Assert(condition: known bool, data: known T)", runs=STRUCTURAL, effects=Effect.ASSERT,
    T=ANY.listed())  # fmt: skip
def assert_true(condition: Array, data: Sequence[Array], *, summarize: int = 3) -> None:
    require(condition.ndim == 0, f"the condition must be a scalar, not {list(condition.shape)}")
    if is_known(condition) and condition:
        return
    heads = [
        list(x.reshape(-1)[: summarize if summarize >= 0 else None])
        if hasattr(x, "flatten")
        else []
        for x in data
    ]
    # Strings are constants here, and only numbers can come back from compiled code.
    texts = [[_shown(item) if is_known(x) else None for item in h] for x, h in zip(data, heads)]
    cut = ["..." if len(head) < np.prod(x.shape) else "" for x, head in zip(data, heads)]

    def message(*numbers: Any) -> str:
        rest = map(_shown, numbers)
        parts = [" ".join(next(rest) if t is None else t for t in each) for each in texts]
        return "assertion failed: " + " ".join(f"[{p}{end}]" for p, end in zip(parts, cut))

    traced = [item for x, head in zip(data, heads) if not is_known(x) for item in head]
    check(condition, message, *traced, remedy="pass inputs that meet the graph's own assertion")


no_gradient("Const", "Assert", "Placeholder", "PlaceholderV2", "FakeParam")
