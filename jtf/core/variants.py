"""Values that hold tensors, such as lists, and how two of them come to share one layout.

XLA needs both branches of a conditional, and every pass through a loop, to give the same shapes.
A *form* is a value with descriptions in place of its arrays.
"""

from typing import Any, Self

from jtf.core.context import NotCompilable


class Variant:
    """What a scalar of dtype `variant` holds. Subclasses are immutable JAX pytrees."""

    shape: tuple[int, ...] = ()
    ndim = 0
    size = 1

    def packed(self) -> Self:
        """An equal value in few arrays, to enter compiled code."""
        return self

    def common_form(self, other: Self) -> Self:
        """A form that both can take."""
        raise NotImplementedError

    def conformed(self, form: Self) -> Self:
        """An equal value that has the form."""
        raise NotImplementedError

    def zeros_like(self) -> Self:
        raise NotImplementedError


def common_form(a: Any, b: Any) -> Any:
    if isinstance(a, Variant) and type(a) is type(b):
        return a.common_form(b)
    if not all(hasattr(value, "dtype") and not value.dtype.hasobject for value in (a, b)):
        raise NotCompilable("which string, list or resource is meant depends on the data")
    if a.shape != b.shape:
        raise NotCompilable(f"a shape changes with the data, from {a.shape} to {b.shape}")
    return a


def conformed(value: Any, form: Any) -> Any:
    return value.conformed(form) if isinstance(value, Variant) else value
