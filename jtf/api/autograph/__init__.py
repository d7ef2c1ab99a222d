"""Python's control flow on tensors: `tf.autograph`."""

import inspect
import textwrap
from collections.abc import Callable
from typing import Any

from jtf.api.autograph import experimental
from jtf.runtime.autograph import converted


def to_graph(entity: Callable[..., Any], recursive: bool = True) -> Callable[..., Any]:
    if not recursive:
        raise NotImplementedError("jtf's AutoGraph always converts the functions that one calls.")
    return converted(entity)


def to_code(entity: Callable[..., Any], recursive: bool = True) -> str:
    return textwrap.dedent(inspect.getsource(to_graph(entity, recursive)))


__all__ = ["experimental", "to_code", "to_graph"]
