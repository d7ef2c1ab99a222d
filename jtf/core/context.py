"""What a kernel can ask of whatever is running it: an array namespace, state, calls and checks."""

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any, TypeAlias

import numpy as np

from jtf.core.errors import InternalError, InvalidArgumentError, OpError
from jtf.core.graph import Function, Node
from jtf.core.resources import Cell

Array: TypeAlias = Any
"""A NumPy array or a JAX tracer. Strings are NumPy object arrays of bytes."""

Message: TypeAlias = str | Callable[..., str]


class NotCompilable(Exception):
    """Tracing met something that XLA cannot express, so the executor must run it another way."""

    def __init__(self, reason: str, needed: Any = None, node: Node | None = None) -> None:
        super().__init__(reason)
        self.reason = reason
        self.needed = needed
        """The traced value that would have to be known, if that is what is missing."""
        self.node = node
        self.input_index: int | None = None


def render(message: Message, values: Sequence[Any]) -> str:
    return message.format(*values) if isinstance(message, str) else message(*values)


class Context:
    """Runs kernels at once, in NumPy. The compiler's subclass traces them instead."""

    tracing = False
    xp: Any = np

    def read(self, cell: Cell) -> Any:
        return cell.value

    def write(self, cell: Cell, value: Any) -> None:
        cell.assign(value)

    def call(self, function: Function, args: Sequence[Any]) -> list[Any]:
        raise InternalError.because(f"function '{function.name}' was called outside an executor")

    def is_within(self, index: Array, limit: int) -> bool:
        """Whether a traced index is already proven to lie in [0, limit), as a loop counter is."""
        return False

    def check(
        self, ok: Array, message: Message, values: Sequence[Any], error: type[OpError], remedy: str
    ) -> None:
        if not np.all(ok):
            first = np.argmin(ok)
            culprits = [np.broadcast_to(value, np.shape(ok)).flat[first] for value in values]
            raise error.because(render(message, culprits), remedy)


AT_ONCE = Context()
active_context: ContextVar[Context] = ContextVar("active_context", default=AT_ONCE)
context = active_context.get


class _Namespace:
    def __getattribute__(self, name: str) -> Any:
        return getattr(context().xp, name)


xp: Any = _Namespace()
"""`numpy` while a kernel runs at once, and `jax.numpy` while it is traced."""


def require(condition: Any, cause: str, remedy: str = "") -> None:
    """Rejects shapes, attributes or static inputs: anything known before the data is."""
    if not condition:
        raise InvalidArgumentError.because(cause, remedy)


def check(
    ok: Array,
    message: Message,
    *values: Any,
    error: type[OpError] = InvalidArgumentError,
    remedy: str = "",
) -> None:
    """Fails the call unless every element of `ok` is true.

    `values` broadcast against `ok`, and fill the message from the first element that is false.
    Compiled code goes on after a failed check, so what follows must be safe on bad data.
    """
    context().check(ok, message, values, error, remedy)


def is_known(value: Any) -> bool:
    """Whether a `known` input has a value now, as opposed to being traced."""
    return isinstance(value, np.ndarray | np.generic)


def value_of(value: Array) -> np.ndarray:
    """The value of a `known` input. If it is traced, the cluster is cut here so that it is not."""
    if not is_known(value):
        raise NotCompilable("a shape depends on the value of an input", needed=value)
    return np.asarray(value)
