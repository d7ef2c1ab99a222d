"""A node joined to its kernel: the one way in which any mode runs an op."""

import copy
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import numpy as np

import jtf.ops  # noqa: F401
from jtf.core import dtypes, registry, signature
from jtf.core.context import NotCompilable
from jtf.core.errors import (
    InternalError,
    InvalidArgumentError,
    OpError,
    ResourceExhaustedError,
    UnimplementedError,
)
from jtf.core.graph import Node
from jtf.core.kernels import Runs
from jtf.core.opdef import Arg, Need

_LONGEST_VALUE_SHOWN = 6


@cache
def _keywords(body: Any) -> dict[str, bool]:
    """The keyword parameters of a kernel, and whether each takes bytes in place of text."""
    return {
        name: signature.element_annotation(parameter.annotation)[0] is bytes
        for name, parameter in signature.keyword_parameters(body).items()
    }


def _as_bytes(text: Any) -> Any:
    if isinstance(text, tuple):
        return tuple(map(_as_bytes, text))
    return text.encode(errors="surrogateescape") if isinstance(text, str) else text


def _groups(args: Sequence[Arg], node: Node) -> list[int | slice]:
    groups: list[int | slice] = []
    start = 0
    for arg in args:
        stop = start + len(arg.dtypes(node.attrs))
        groups.append(slice(start, stop) if arg.is_list else start)
        start = stop
    return groups


def _as_array(value: Any, dtype: dtypes.DType) -> Any:
    """An array for what indexing or a reduction left as a scalar."""
    if isinstance(value, np.generic):
        return np.asarray(value)
    return np.array(value, object) if dtype is dtypes.string and type(value) is bytes else value


def describe_node(node: Node) -> str:
    return f"  node:   '{node.name}' (op {node.op}) {node.origin}".rstrip()


class Bound:
    def __init__(self, node: Node, device_type: str) -> None:
        self.node = node
        try:
            if not registry.is_registered(node.op):
                raise UnimplementedError.because(f"jtf lacks op {node.op}")
            self.definition = registry.definition(node.op)
            self.definition.verify(node)
            self.kernel = registry.find_kernel(node.op, device_type, node.attrs, node.name)
        except OpError as error:
            raise error.at(describe_node(node)) from None
        self.runs: Runs = self.kernel.runs
        self.args = self.definition.input_args(node.attrs)
        self.needs: list[Need] = [arg.need for arg in self.args]
        given = {**node.attrs, signature.OWN: node.own, **self.kernel.fixed}
        self.keywords = {
            name: _as_bytes(given[name]) if wants_bytes else given[name]
            for name, wants_bytes in _keywords(self.kernel.body).items()
            if name in given
        }
        self._body = partial(self.kernel.body, **self.keywords)
        has_lists = any(arg.is_list for arg in self.definition.inputs)
        self._groups = _groups(self.definition.inputs, node) if has_lists else None
        outputs = self.definition.outputs
        self._only = node.dtypes[0].numpy if len(outputs) == 1 and not outputs[0].is_list else None
        self._storage = [dtype.numpy for dtype in node.dtypes]
        self._is_flat = len(outputs) > 1 and not any(arg.is_list for arg in outputs)

    def with_body(self, body: Callable[..., Any]) -> "Bound":
        """The same node, run by another function with the kernel's parameters."""
        other = copy.copy(self)
        other._body = partial(body, **self.keywords)
        return other

    def grouped(self, inputs: Sequence[Any]) -> Sequence[Any]:
        """Flat inputs as the body takes them."""
        return inputs if self._groups is None else [inputs[group] for group in self._groups]

    def flattened(self, result: Any) -> list[Any]:
        """What the body returns, as one value for each of the node's outputs."""
        outputs = self.definition.outputs
        values: list[Any] = []
        for arg, item in zip(outputs, [result] if len(outputs) == 1 else result or ()):
            values.extend(item if arg.is_list else (item,))
        return values

    def __call__(self, inputs: Sequence[Any]) -> list[Any]:
        try:
            result = self._body(*(inputs if self._groups is None else self.grouped(inputs)))
        except OpError as error:
            raise error.at(self.place(inputs)) from None
        except NotCompilable as obstacle:
            obstacle.node = self.node
            needed = (i for i, value in enumerate(inputs) if value is obstacle.needed)
            obstacle.input_index = next(needed, None)
            raise
        except (TypeError, ValueError, IndexError, OverflowError) as error:
            raise InvalidArgumentError.because(str(error)).at(self.place(inputs)) from error
        except MemoryError as error:
            cause = str(error) or "out of memory"
            raise ResourceExhaustedError.because(cause).at(self.place(inputs)) from None
        if type(result) is np.ndarray and result.dtype is self._only:
            return [result]
        if isinstance(result, np.generic) and result.dtype is self._only:
            return [np.asarray(result)]
        values = [*result] if self._is_flat and type(result) is tuple else self.flattened(result)
        storage = [value.dtype for value in values if type(value) is np.ndarray]
        if storage == self._storage and len(values) == len(storage):
            return values
        return self._verified(self.flattened(result))

    def _verified(self, values: list[Any]) -> list[Any]:
        declared = self.node.dtypes
        values = [*map(_as_array, values, declared), *values[len(declared) :]]
        # Resources and lists have no dtype of their own to compare.
        given = [v.dtype if hasattr(v, "astype") else t.numpy for v, t in zip(values, declared)]
        if len(values) != len(declared) or given != [dtype.numpy for dtype in declared]:
            raise InternalError.because(
                f"the kernel returned {len(values)} value(s) of dtypes {[t.name for t in given]}, "
                f"but the op gives {[dtype.name for dtype in declared]}",
                "make the kernel return the declared dtypes",
                describe_node(self.node),
            )
        return values

    def place(self, inputs: Sequence[Any]) -> str:
        """The lines of an error message that say where it happened."""
        shown = [
            f"{arg.name} {edge.dtype.name}{list(value.shape)}{_shown_value(value)}"
            for arg, edge, value in zip(self.args, self.node.inputs, inputs)
        ]
        more = ", ..." if len(shown) > 8 else ""
        lines = [describe_node(self.node), f"  inputs: {', '.join(shown[:8])}{more}"]
        return "\n".join(lines if shown else lines[:1])


def _shown_value(value: Any) -> str:
    is_short = isinstance(value, np.ndarray) and 0 < value.size <= _LONGEST_VALUE_SHOWN
    return f" = {value.tolist()}" if is_short and value.dtype.kind in "iub" else ""
