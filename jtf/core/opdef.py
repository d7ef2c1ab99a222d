"""An op's signature: its inputs, outputs, attributes and effects."""

import enum
import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from jtf.core import dtypes
from jtf.core.dtypes import DType
from jtf.core.errors import InvalidArgumentError, UnimplementedError
from jtf.core.graph import Attrs, Function, Node
from jtf.core.resources import Resource, ResourceStore
from jtf.core.shapes import TensorShape

REQUIRED: Any = object()

Owner = Callable[[ResourceStore, str, Attrs], Resource | None]
"""Finds or makes a node's own resource, from the store, the node's name and its attributes."""


class Effect(enum.Flag):
    """What an op does besides computing its outputs from its inputs."""

    NONE = 0
    READ = enum.auto()
    WRITE = enum.auto()
    RANDOM = enum.auto()
    IO = enum.auto()
    ASSERT = enum.auto()


class Need(enum.Enum):
    """How early a kernel needs the value of an input."""

    RUN_TIME = ""
    IF_KNOWN = "known"
    STATIC = "static"


@dataclass(frozen=True)
class Arg:
    """An input or output: one tensor, `count_attr` tensors of one type, or a list of types."""

    name: str
    dtype: DType | None = None
    type_attr: str = ""
    count_attr: str = ""
    is_list: bool = False
    is_ref: bool = False
    need: Need = Need.RUN_TIME

    def dtypes(self, attrs: Attrs) -> tuple[DType, ...]:
        """The dtypes of the edges. A reference travels as a handle to its variable."""
        dtype = dtypes.resource if self.is_ref else self.dtype or attrs[self.type_attr]
        if self.count_attr:
            return (dtype,) * attrs[self.count_attr]
        return dtype if isinstance(dtype, tuple) else (dtype,)


def _as_text(value: Any) -> str:
    if isinstance(value, bytes):
        return value.decode(errors="surrogateescape")
    return _instance(str)(value)


def _instance(*kinds: type) -> Callable[[Any], Any]:
    def accept(value: Any) -> Any:
        if not isinstance(value, kinds):
            raise TypeError(f"got {value!r}")
        return value

    return accept


_CONVERTERS: dict[str, Callable[[Any], Any]] = {
    "int": operator.index,
    "float": lambda value: float(np.float32(float(value))),
    "bool": lambda value: bool(_instance(bool, np.bool_)(value)),
    "string": _as_text,
    "type": dtypes.as_dtype,
    "shape": TensorShape,
    "tensor": _instance(np.ndarray),
    "func": _instance(Function),
}


@dataclass(frozen=True)
class AttrDef:
    name: str
    kind: str
    is_list: bool = False
    default: Any = REQUIRED
    allowed: frozenset[Any] | None = None

    def convert(self, value: Any) -> Any:
        """The value in the IR's form. Raises TypeError if it is of another kind."""
        convert = _CONVERTERS[self.kind]
        try:
            if self.is_list and isinstance(value, str | bytes):
                raise TypeError(f"got {value!r}")
            return tuple(map(convert, value)) if self.is_list else convert(value)
        except TypeError as error:
            kind = f"list({self.kind})" if self.is_list else self.kind
            raise TypeError(f"Expected {kind} for attribute '{self.name}': {error}") from None

    def verify(self, value: Any) -> None:
        try:
            value = self.convert(value)
        except TypeError as error:
            raise InvalidArgumentError.because(str(error)) from None
        for item in value if self.is_list else (value,):
            if self.allowed is not None and item not in self.allowed:
                choices = ", ".join(sorted(map(_show, self.allowed)))
                raise InvalidArgumentError.because(
                    f"Value for attr '{self.name}' of {_show(item)} is not in the list of allowed "
                    f"values: {choices}",
                    "use one of the allowed values",
                )


def _show(value: Any) -> str:
    return value.name if isinstance(value, DType) else repr(value)


@dataclass(frozen=True, eq=False)
class OpDef:
    name: str
    inputs: Sequence[Arg]
    outputs: Sequence[Arg]
    attrs: Mapping[str, AttrDef]
    effects: Effect = Effect.NONE
    owns: Owner | None = None
    shape_only: bool = False
    """The outputs depend on the inputs' shapes and not on their values."""
    keywords: Mapping[str, str] = field(default_factory=dict)
    """The names that `raw_ops` gives to attributes, where they differ."""
    infer_shapes: Callable[..., Any] | None = None
    doc: str = ""

    def with_defaults(self, attrs: Attrs) -> dict[str, Any]:
        complete = dict(attrs)
        for name, attr in self.attrs.items():
            if name not in complete:
                if attr.default is REQUIRED:
                    raise InvalidArgumentError.because(
                        f"attribute '{name}' is missing, and op {self.name} has no default for it",
                        "export the graph again",
                    )
                complete[name] = attr.default
        return complete

    def input_args(self, attrs: Attrs) -> list[Arg]:
        """The argument that each of a node's inputs belongs to."""
        return [arg for arg in self.inputs for _ in arg.dtypes(attrs)]

    def output_dtypes(self, attrs: Attrs) -> tuple[DType, ...]:
        return tuple(dtype for arg in self.outputs for dtype in arg.dtypes(attrs))

    def verify(self, node: Node) -> None:
        """Checks a node's attributes and input types against this definition."""
        for name, value in node.attrs.items():
            if attr := self.attrs.get(name):
                attr.verify(value)
            elif not name.startswith("_"):
                raise UnimplementedError.because(f"jtf's {self.name} has no attribute '{name}'")
        expected = [dtype.name for arg in self.inputs for dtype in arg.dtypes(node.attrs)]
        given = [value.dtype.name for value in node.inputs]
        if given != expected:
            raise InvalidArgumentError.because(
                f"the inputs are ({', '.join(given)}), but the op takes ({', '.join(expected)})",
                "cast the inputs to the dtypes that the op takes",
            )
