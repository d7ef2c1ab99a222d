"""Assertions about values. Each raises at once if it can, and otherwise when the graph runs."""

from collections.abc import Callable, Sequence
from typing import Any

import ml_dtypes
import numpy as np

from jtf.api._shared.operands import operand, operands
from jtf.api._shared.wrapping import Name, named
from jtf.api.math import elementwise
from jtf.api.math.reductions import reduce_all
from jtf.core.emit import Operand, raw
from jtf.core.errors import InvalidArgumentError
from jtf.runtime.conversion import static_value
from jtf.runtime.ragged_tensor import RaggedTensor
from jtf.runtime.tensor import TensorLike

Message = str | None
_USUAL_SUMMARY = 3


def Assert(
    condition: TensorLike,
    data: Sequence[TensorLike],
    summarize: int | None = None,
    name: Name = None,
) -> Any:
    """Raises InvalidArgumentError, showing `data`, unless the condition is true."""
    return raw.Assert(condition, list(data), summarize=summarize, name=name)


def _flat(x: Operand) -> Operand:
    return x.flat_values if isinstance(x, RaggedTensor) else x


def _require_all(
    holds: Operand,
    rule: str,
    shown: dict[str, Operand],
    message: Message,
    summarize: int | None,
    name: Name,
) -> Any:
    holds, shown = _flat(holds), {label: _flat(tensor) for label, tensor in shown.items()}
    heading = f"{message}.  " * bool(message) + f"Condition {rule} did not hold."
    values = {label: static_value(tensor) for label, tensor in shown.items()}
    known = None if any(value is None for value in values.values()) else static_value(holds)
    if known is None:
        data = [item for label, tensor in shown.items() for item in (f"{label} = ", tensor)]
        return Assert(reduce_all(holds), [heading, *data], summarize, name)
    if not np.all(known):
        count = _USUAL_SUMMARY if summarize is None else summarize if summarize >= 0 else None
        lines = [f"First elements of {label}: {v.ravel()[:count]}" for label, v in values.items()]
        raise InvalidArgumentError.because("\n".join([heading, *lines]))
    return None


def _comparison(name: str, op: str, symbol: str) -> Callable[..., Any]:
    @named(name, f"Raises InvalidArgumentError unless `x {symbol} y` everywhere.")
    def check(
        x: TensorLike,
        y: TensorLike,
        message: Message = None,
        summarize: int | None = None,
        name: Name = None,
    ) -> Any:
        x, y = operands(x, y)
        holds = getattr(raw, op)(x, y)
        return _require_all(holds, f"x {symbol} y", {"x": x, "y": y}, message, summarize, name)

    return check


def _sign(name: str, op: str, symbol: str) -> Callable[..., Any]:
    @named(name, f"Raises InvalidArgumentError unless `x {symbol} 0` everywhere.")
    def check(
        x: TensorLike, message: Message = None, summarize: int | None = None, name: Name = None
    ) -> Any:
        x = operand(x)
        holds = getattr(raw, op)(x, 0)
        return _require_all(holds, f"x {symbol} 0", {"x": x}, message, summarize, name)

    return check


assert_equal = _comparison("assert_equal", "Equal", "==")
assert_greater = _comparison("assert_greater", "Greater", ">")
assert_greater_equal = _comparison("assert_greater_equal", "GreaterEqual", ">=")
assert_less = _comparison("assert_less", "Less", "<")
assert_less_equal = _comparison("assert_less_equal", "LessEqual", "<=")
assert_negative = _sign("assert_negative", "Less", "<")
assert_non_negative = _sign("assert_non_negative", "GreaterEqual", ">=")
assert_non_positive = _sign("assert_non_positive", "LessEqual", "<=")
assert_positive = _sign("assert_positive", "Greater", ">")


def assert_none_equal(
    x: TensorLike,
    y: TensorLike,
    summarize: int | None = None,
    message: Message = None,
    name: Name = None,
) -> Any:
    """Raises InvalidArgumentError unless `x != y` everywhere."""
    x, y = operands(x, y)
    return _require_all(raw.NotEqual(x, y), "x != y", {"x": x, "y": y}, message, summarize, name)


def assert_near(
    x: TensorLike,
    y: TensorLike,
    rtol: TensorLike = None,
    atol: TensorLike = None,
    message: Message = None,
    summarize: int | None = None,
    name: Name = None,
) -> Any:
    """Requires `abs(x - y) <= atol + rtol * abs(y)`. Both default to ten times the epsilon."""
    x, y = operands(x, y)
    usual = 10 * float(ml_dtypes.finfo(x.dtype.real_dtype.numpy).eps)
    rtol, atol = (usual if tolerance is None else tolerance for tolerance in (rtol, atol))
    holds = elementwise.abs(x - y) <= elementwise.abs(y) * rtol + atol
    return _require_all(holds, "x is near y", {"x": x, "y": y}, message, summarize, name)


def check_numerics(tensor: TensorLike, message: str, name: Name = None) -> Operand:
    """The tensor, unless it holds NaN or infinity."""
    return raw.CheckNumerics(tensor, message=message, name=name)


def assert_all_finite(x: TensorLike, message: str, name: Name = None) -> Operand:
    """The tensor, unless it holds NaN or infinity."""
    return check_numerics(x, message, name)
