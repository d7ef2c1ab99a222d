"""Graphs, the parts and messages that they are made of, and TensorFlow's logger."""

import builtins
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from jtf import proto
from jtf.api.top.functions import control_dependencies
from jtf.core import registry
from jtf.core.devices import DeviceName
from jtf.core.emit import Applied, Gradients, raw
from jtf.core.errors import InvalidArgumentError
from jtf.formats.tensors import decode_tensor, encode_tensor
from jtf.runtime.conversion import constant
from jtf.runtime.graphs.elements import Operation
from jtf.runtime.graphs.graph import Graph
from jtf.runtime.graphs.importing import import_graph_def
from jtf.runtime.state import changed, state


def make_tensor_proto(values: Any, dtype: Any = None, shape: Any = None) -> Any:
    if isinstance(values, proto.TensorProto):
        return values
    with changed(graph=None):
        tensor = constant(values, dtype, shape)
    return encode_tensor(np.asarray(tensor), tensor.dtype)


def make_ndarray(tensor: Any) -> np.ndarray:
    return np.array(decode_tensor(tensor))


def tuple(tensors: Sequence[Any], control_inputs: Any = None, name: str | None = None) -> Any:
    """The same tensors, each of which waits for all the others."""
    if state.graph is None:
        return tensors
    present = [each for each in tensors if each is not None]
    with control_dependencies([*present, *(control_inputs or ())]):
        return [each if each is None else raw.Identity(each, name=name) for each in tensors]


def get_logger() -> logging.Logger:
    return logging.getLogger("jtf")


class _GradientOf:
    """What a registered gradient is given in place of an Operation."""

    def __init__(self, applied: Applied) -> None:
        self.type, self.inputs, self.outputs = applied.op, applied.inputs, applied.outputs
        self.get_attr = applied.attrs.__getitem__


class RegisterGradient:
    """Decorates `rule(op, *grads)`, the gradient of an op that has none yet."""

    def __init__(self, op_type: str) -> None:
        self._op_type = op_type

    def __call__(self, f: Callable[..., Any]) -> Callable[..., Any]:
        def rule(applied: Applied, *grads: Any) -> Gradients:
            found = f(_GradientOf(applied), *grads)
            return found if isinstance(found, list | builtins.tuple) else [found]

        _require_no_gradient(self._op_type)
        registry.gradient(self._op_type)(rule)
        return f


def no_gradient(op_type: str) -> None:
    _require_no_gradient(op_type)
    registry.no_gradient(op_type)


def _require_no_gradient(op_type: str) -> None:
    if op_type in registry.gradient_rules():
        raise KeyError(f"Registering two gradients with name '{op_type}'!")


@dataclass(frozen=True)
class DeviceSpec:
    job: str | None = None
    replica: int | None = None
    task: int | None = None
    device_type: str | None = None
    device_index: int | None = None

    @classmethod
    def from_string(cls, spec: str) -> Self:
        try:
            job, replica, task, kind, index = DeviceName.parse(spec)
        except InvalidArgumentError as error:
            raise ValueError(error.cause) from None
        numbers = [None if text is None else int(text) for text in (replica, task, index)]
        return cls(job, numbers[0], numbers[1], kind, numbers[2])

    def to_string(self) -> str:
        parts = DeviceName(*(None if part is None else str(part) for part in vars(self).values()))
        return str(parts._replace(type=parts.type and parts.type.upper()))

    def replace(self, **kwargs: Any) -> Self:
        return replace(self, **kwargs)

    def make_merged_spec(self, dev: "DeviceSpec") -> Self:
        return self.replace(**{key: part for key, part in vars(dev).items() if part is not None})


__all__ = [
    "DeviceSpec", "Graph", "Operation", "RegisterGradient", "get_logger", "import_graph_def",
    "make_ndarray", "make_tensor_proto", "no_gradient", "tuple",
]  # fmt: skip
