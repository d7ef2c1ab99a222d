"""The graph IR: nodes that point at their inputs, and functions that name their results.

Nodes are not edited once a graph is built; a pass makes new ones. A node is created after its
inputs, so creation order is a topological order and also the program order of side effects. The
one exception is the back edge of a TF1 loop, which the importer ties last.

An attribute is an int, float, bool, str, DType, TensorShape, NumPy array or Function, or a tuple
of one of those. Bytes that are not UTF-8 are held in a str as surrogate escapes.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from operator import attrgetter
from typing import Any, NamedTuple

from jtf.core.dtypes import DType
from jtf.core.errors import UnimplementedError
from jtf.core.resources import Resource

Attrs = Mapping[str, Any]
ARGUMENT = "_Arg"
CALL = "_Call"

_serials = itertools.count()


class Value(NamedTuple):
    """One output of a node."""

    node: Node
    port: int

    @property
    def dtype(self) -> DType:
        try:
            return self.node.dtypes[self.port]
        except IndexError:
            raise UnimplementedError.because(
                f"jtf lacks op {self.node.op}, so it cannot tell the dtype of '{self.name}'",
                UnimplementedError.usual_remedy,
            ) from None

    @property
    def name(self) -> str:
        return f"{self.node.name}:{self.port}"


@dataclass(eq=False, repr=False, slots=True)
class Node:
    """One application of an op. An op that is not registered has no `dtypes`."""

    name: str
    op: str
    inputs: tuple[Value, ...]
    attrs: Attrs
    dtypes: tuple[DType, ...]
    controls: tuple[Node, ...] = ()
    device: str = ""
    own: Resource | None = None
    """The variable, table or random stream that belongs to this node."""
    origin: str = ""
    """Where the node came from, as a phrase for error messages."""
    serial: int = field(init=False, default_factory=_serials.__next__)
    bound: Any = field(init=False, default=None)
    """The kernel last chosen for this node, which the compiler keeps here."""

    @property
    def outputs(self) -> list[Value]:
        return [Value(self, port) for port in range(len(self.dtypes))]

    @property
    def predecessors(self) -> list[Node]:
        return [*(value.node for value in self.inputs), *self.controls]

    @property
    def functions(self) -> list[Function]:
        """The functions that this node runs."""
        return [
            item
            for name, value in self.attrs.items()
            if isinstance(value, _HOLDS_FUNCTIONS) and not name.startswith("_")
            for item in (value if isinstance(value, tuple) else (value,))
            if isinstance(item, Function)
        ]

    def replace(self, **changes: Any) -> Node:
        return replace(self, **changes)

    def __repr__(self) -> str:
        return f"<Node {self.name!r} {self.op}>"


def argument(name: str, dtype: DType) -> Value:
    """A new input for a function."""
    return Value(Node(name, ARGUMENT, (), {"T": dtype}, (dtype,)), 0)


def ancestors(roots: Iterable[Node]) -> list[Node]:
    """The roots and all that they depend on, in program order."""
    seen = set(roots)
    pending = list(seen)
    while pending:
        for node in pending.pop().predecessors:
            if node not in seen:
                seen.add(node)
                pending.append(node)
    return sorted(seen, key=attrgetter("serial"))


class Body(NamedTuple):
    """What a function computes. `targets` run for their effects."""

    inputs: Sequence[Value]
    outputs: Sequence[Value]
    targets: Sequence[Node] = ()


class Function:
    """A graph with arguments and results. A body given as a callable is built on first use."""

    def __init__(
        self, name: str, body: Body | Callable[[], Body], attrs: Attrs | None = None
    ) -> None:
        self.name = name
        self.attrs: Attrs = attrs or {}
        self._source = body
        self.derived: dict[Any, Any] = {}
        """What later stages have worked out about this function; it lives as long as this does."""

    @cached_property
    def body(self) -> Body:
        return self._source if isinstance(self._source, Body) else self._source()

    @property
    def inputs(self) -> Sequence[Value]:
        return self.body.inputs

    @property
    def outputs(self) -> Sequence[Value]:
        return self.body.outputs

    @property
    def targets(self) -> Sequence[Node]:
        return self.body.targets

    @cached_property
    def nodes(self) -> list[Node]:
        """The nodes that the outputs and targets need, in program order, without arguments."""
        roots = [*(value.node for value in self.outputs), *self.targets]
        return [node for node in ancestors(roots) if node.op != ARGUMENT]

    def __repr__(self) -> str:
        return f"<Function {self.name!r}>"


_HOLDS_FUNCTIONS = Function, tuple


def nested_nodes(nodes: Iterable[Node]) -> Iterator[Node]:
    """The nodes, and those of every function that they reach, each function once."""
    seen: set[Function] = set()
    pending = [nodes]
    while pending:
        for node in pending.pop():
            yield node
            for function in node.functions:
                if function not in seen:
                    seen.add(function)
                    pending.append(function.nodes)


def nodes_inside(node: Node) -> Iterator[Node]:
    """The nodes of the functions that a node runs, at any depth."""
    return nested_nodes([each for function in node.functions for each in function.nodes])
