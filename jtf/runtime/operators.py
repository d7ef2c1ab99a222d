"""Python's operators, for tensors, variables and anything else that raw ops accept."""

from collections.abc import Callable
from typing import Any

from jtf.core import dtypes as dt
from jtf.core.dtypes import DType
from jtf.core.emit import Operand, raw
from jtf.runtime.arrays import to_array
from jtf.runtime.slicing import subscript

Binary = Callable[[Any, Any], Any]

TRUE_DIVISION = {
    **dict.fromkeys([dt.int8, dt.uint8, dt.int16, dt.uint16], dt.float32),
    **dict.fromkeys([dt.int32, dt.uint32, dt.int64, dt.uint64], dt.float64),
}


def _dtype(x: Any, y: Any) -> DType:
    return x.dtype if isinstance(x, Operators) else y.dtype


def _plain(op: str, name: str) -> Binary:
    return lambda x, y: getattr(raw, op)(x, y, name=name)


def _logical_or_bitwise(kind: str) -> Binary:
    def apply(x: Any, y: Any) -> Operand:
        if not _dtype(x, y).is_bool:
            return getattr(raw, f"Bitwise{kind}")(x, y)
        if kind == "Xor":
            return raw.LogicalAnd(raw.LogicalOr(x, y), raw.LogicalNot(raw.LogicalAnd(x, y)))
        return getattr(raw, f"Logical{kind}")(x, y)

    return apply


def _add(x: Any, y: Any) -> Operand:
    return (raw.Add if _dtype(x, y) is dt.string else raw.AddV2)(x, y, name="add")


def _divide(x: Any, y: Any) -> Operand:
    dtype = _dtype(x, y)
    if isinstance(x, Operators) and isinstance(y, Operators) and x.dtype is not y.dtype:
        raise TypeError(f"`x` and `y` must have the same dtype, got {x.dtype!r} != {y.dtype!r}.")
    if wide := TRUE_DIVISION.get(dtype):
        exact = (v if isinstance(v, Operators) else to_array(v, dtype)[0] for v in (x, y))
        x, y = (raw.Cast(value, DstT=wide) for value in exact)
    return raw.RealDiv(x, y, name="truediv")


def _matmul(x: Any, y: Any) -> Operand:
    x, y = (v if isinstance(v, Operators) else to_array(v, _dtype(x, y))[0] for v in (x, y))
    batched = any(value.ndim is None or value.ndim > 2 for value in (x, y))
    return (raw.BatchMatMulV2 if batched else raw.MatMul)(x, y, name="matmul")


def _both_ways(apply: Binary) -> tuple[Binary, Binary]:
    return apply, lambda y, x: apply(x, y)


class Operators:
    """Gives the operators to a class that has `dtype` and `shape`."""

    __slots__ = ()
    __array_priority__ = 100
    dtype: DType
    shape: Any

    __add__, __radd__ = _both_ways(_add)
    __sub__, __rsub__ = _both_ways(lambda x, y: raw.Sub(x, y, name="sub"))
    __mul__, __rmul__ = _both_ways(lambda x, y: raw.Mul(x, y, name="mul"))
    __truediv__, __rtruediv__ = _both_ways(_divide)
    __floordiv__, __rfloordiv__ = _both_ways(_plain("FloorDiv", "floordiv"))
    __mod__, __rmod__ = _both_ways(_plain("FloorMod", "mod"))
    __pow__, __rpow__ = _both_ways(_plain("Pow", "pow"))
    __matmul__, __rmatmul__ = _both_ways(_matmul)
    __and__, __rand__ = _both_ways(_logical_or_bitwise("And"))
    __or__, __ror__ = _both_ways(_logical_or_bitwise("Or"))
    __xor__, __rxor__ = _both_ways(_logical_or_bitwise("Xor"))
    __lt__ = _plain("Less", "Less")
    __le__ = _plain("LessEqual", "LessEqual")
    __gt__ = _plain("Greater", "Greater")
    __ge__ = _plain("GreaterEqual", "GreaterEqual")

    def __eq__(self, other: object) -> Any:
        return other is not None and raw.Equal(self, other, incompatible_shape_error=False)

    def __ne__(self, other: object) -> Any:
        return other is None or raw.NotEqual(self, other, incompatible_shape_error=False)

    def __hash__(self) -> int:
        raise TypeError(f"{type(self).__name__} is unhashable. Instead, use its ref() as the key.")

    def __neg__(self) -> Any:
        return raw.Neg(self)

    def __abs__(self) -> Any:
        if self.dtype.is_complex:
            return raw.ComplexAbs(self, Tout=self.dtype.real_dtype)
        return raw.Abs(self)

    def __invert__(self) -> Any:
        return raw.LogicalNot(self) if self.dtype.is_bool else raw.Invert(self)

    def __getitem__(self, key: Any) -> Any:
        return subscript(self, key)

    @property
    def ndim(self) -> int | None:
        return self.shape.rank

    def get_shape(self) -> Any:
        return self.shape

    def ref(self) -> "Reference":
        return Reference(self)


class Reference:
    """A hashable stand-in for a tensor or variable."""

    def __init__(self, target: Any) -> None:
        self._target = target

    def deref(self) -> Any:
        return self._target

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Reference) and other._target is self._target

    def __hash__(self) -> int:
        return id(self._target)

    def __repr__(self) -> str:
        return f"<Reference wrapping {self._target!r}>"
