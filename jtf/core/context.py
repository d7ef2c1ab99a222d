"""What a kernel can ask of whatever is running it: an array namespace, state, calls and checks."""

from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from typing import Any, ClassVar, TypeAlias

import numpy as np

from jtf.core.errors import InvalidArgumentError, OpError, UnimplementedError
from jtf.core.graph import Function, Node
from jtf.core.resources import Cell

Array: TypeAlias = Any
"""A NumPy array or a JAX tracer. Strings are NumPy object arrays of bytes."""

Message: TypeAlias = str | Callable[..., str]

_KNOWN = np.ndarray, np.generic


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
    may_speculate = False
    """Whether a kernel may take a shortcut that is right only for some data. See `speculate`."""
    execute: ClassVar[Callable[[Function, Sequence[Any]], list[Any]]]
    """Set by the executor, which sits above the ops."""

    def read(self, cell: Cell) -> Any:
        """The value on the host, wherever compiled code has left it."""
        return np.asarray(cell.value) if hasattr(cell.value, "__array__") else cell.value

    def write(self, cell: Cell, value: Any) -> None:
        cell.assign(value)

    def call(self, function: Function, args: Sequence[Any]) -> list[Any]:
        return Context.execute(function, args)

    def branch(self, index: Array, functions: Sequence[Function], args: Sequence[Any]) -> list[Any]:
        """Calls one of the functions. The index is in range."""
        return self.call(functions[int(index)], args)

    def loop(self, condition: Function, body: Function, args: Sequence[Any]) -> list[Any]:
        while truth(*self.call(condition, args)):
            args = self.call(body, args)
        return list(args)

    def map_rows(self, f: Function, args: Sequence[Array], captured: Sequence[Any]) -> list[Any]:
        """Calls `f` on each row of `args`, of which there is at least one, and stacks results."""
        rows = [self.call(f, [*(x[i, ...] for x in args), *captured]) for i in range(len(args[0]))]
        for results in zip(*rows):
            shapes = [list(shape) for shape in dict.fromkeys(result.shape for result in results)]
            require(len(shapes) == 1, f"rows gave results of different shapes: {shapes[:2]}")
        return [np.stack(results) for results in zip(*rows)]

    def pull_back(
        self, f: Function, args: Sequence[Any], wrt: Sequence[int], grads: Mapping[int, Array]
    ) -> list[Array]:
        """The gradients of the inputs `wrt`, given those of some outputs."""
        raise UnimplementedError.because(
            f"'{f.name}' has no gradient rule, and does not compile for JAX to derive one",
            "wrap it in stop_gradient or custom_gradient",
        )

    def speculate(self, ok: Array) -> None:
        """If `ok` turns out false, the call runs again with `may_speculate` off."""
        raise NotImplementedError

    def is_within(self, index: Array, limit: int) -> bool:
        """Whether a traced index is already proven to lie in [0, limit), as a loop counter is."""
        return False

    def check(
        self, ok: Array, message: Message, values: Sequence[Any], error: type[OpError], remedy: str
    ) -> None:
        if ok is not np.True_ and np.count_nonzero(ok) != np.size(ok):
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


def truth(value: Array) -> Array:
    """A predicate as a bool: a scalar counts if it is not zero or empty, others if not empty."""
    if value.ndim:
        return np.asarray(value.size > 0)
    if value.dtype.hasobject:
        return np.asarray(bool(value.item()))
    return value if value.dtype == bool else value != 0


def is_known(value: Any) -> bool:
    """Whether a `known` input has a value now, as opposed to being traced."""
    return isinstance(value, _KNOWN)


def value_of(value: Array) -> np.ndarray:
    """The value of a `known` input. If it is traced, the cluster is cut here so that it is not."""
    if not is_known(value):
        raise NotCompilable("a shape depends on the value of an input", needed=value)
    return np.asarray(value)
