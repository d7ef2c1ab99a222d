"""Ops that reach Python objects, which a node holds as its own resource.

A file cannot supply one, so a loaded model can never run Python.
"""

from collections.abc import Sequence
from typing import Any

from jtf.core.errors import PermissionDeniedError
from jtf.core.resources import Resource
from jtf.ops.declare import ANY, HOST, STRUCTURAL, Array, Effect, op


class Captured(Resource):
    """Holds a Python object for a node."""

    def __init__(self, value: Any) -> None:
        self.value = value


def _held(own: Captured | None) -> Any:
    if not isinstance(own, Captured):
        raise PermissionDeniedError.because(
            "the node stands for a Python object of the process that traced it",
            "feed its outputs, or export the model without tf.py_function and tf.numpy_function",
        )
    return own.value


@op("_Captured() -> output: dtype", runs=STRUCTURAL, dtype=ANY)
def captured(*, own: Captured | None) -> Array:
    """A list or resource that was made eagerly and is used in a graph."""
    return _held(own)


@op("PyFunc(input: Tin) -> output: Tout", runs=HOST, Tin=ANY.listed(), Tout=ANY.listed(),
    effects=Effect.IO, fixed={"is_async": False})  # fmt: skip
@op("PyFuncStateless(input: Tin) -> output: Tout", runs=HOST, Tin=ANY.listed(), Tout=ANY.listed(),
    fixed={"is_async": False})  # fmt: skip
@op("EagerPyFunc(input: Tin) -> output: Tout", runs=HOST, Tin=ANY.listed(), Tout=ANY.listed(),
    effects=Effect.IO)  # fmt: skip
def call_python(
    inputs: Sequence[Array], *, own: Captured | None, token: str, is_async: bool = False
) -> list[Array]:
    """The node holds a function from arrays to arrays. `token` only names it."""
    return _held(own)(inputs)
