"""Patterns over the nodes that compute a value.

A string stands for any value, the same one wherever the name appears. A number or a list stands
for a constant.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from jtf.compile.settings import default_device_type
from jtf.compile.support import bound_kernel
from jtf.core.graph import Node, Value


class Made(NamedTuple):
    """Output `port` of one of `ops`, whose inputs match, and that has no other such `attrs`."""

    ops: str
    inputs: Sequence[Any]
    attrs: Mapping[str, Any] = {}
    port: int = 0


class Either:
    """The first of several patterns that matches."""

    def __init__(self, *choices: Any) -> None:
        self.choices = choices


def constant_of(value: Value) -> np.ndarray | None:
    return value.node.attrs["value"] if value.node.op == "Const" else None


def is_stock(node: Node) -> bool:
    """Whether the node does what TensorFlow's op does: no user's kernel has taken its place."""
    body = bound_kernel(node, default_device_type()).kernel.body
    return str(getattr(body, "__module__", "")).startswith("jtf.")


def matched(
    pattern: Any, value: Value, names: Mapping[str, Value] = {}
) -> Mapping[str, Value] | None:
    """`names`, with those that the pattern adds, if the value matches."""
    if isinstance(pattern, str):
        return {**names, pattern: value} if names.get(pattern, value) == value else None
    if isinstance(pattern, Either):
        attempts = (matched(choice, value, names) for choice in pattern.choices)
        return next((found for found in attempts if found is not None), None)
    if not isinstance(pattern, Made):
        array = constant_of(value)
        if array is None or array.shape != np.shape(pattern) or array.tolist() != pattern:
            return None
        return names
    node = value.node
    if value.port != pattern.port or node.op not in pattern.ops.split():
        return None
    if len(node.inputs) != len(pattern.inputs) or not is_stock(node):
        return None
    if any(node.attrs.get(name, wanted) != wanted for name, wanted in pattern.attrs.items()):
        return None
    for part, source in zip(pattern.inputs, node.inputs):
        if (more := matched(part, source, names)) is None:
            return None
        names = more
    return names
