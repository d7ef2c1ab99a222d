"""A stretch of a graph, and which of its values compiled code needs to know."""

from collections.abc import Callable, Collection, Iterable, Sequence
from operator import attrgetter
from typing import NamedTuple

from jtf.compile.support import bound_kernel, effects_of, is_source
from jtf.core.graph import Function, Node, Value
from jtf.core.opdef import Need

Edge = tuple[Node, int]
"""A node and the index of one of its inputs."""


class Region(NamedTuple):
    """Nodes in program order, the values that enter them, and the values wanted from them."""

    nodes: Sequence[Node]
    inputs: Sequence[Value]
    outputs: Sequence[Value]

    @classmethod
    def whole(cls, function: Function) -> "Region":
        return cls(function.nodes, function.inputs, function.outputs)

    @classmethod
    def around(
        cls,
        members: Sequence[Node],
        wanted: Collection[Value],
        is_shared: Callable[[Node], bool] = is_source,
    ) -> "Region":
        """The members, with their own share of the constants and handles that they use."""
        used = dict.fromkeys(value for node in members for value in node.inputs)
        nodes = {*members, *(value.node for value in used if is_shared(value.node))}
        return cls(
            sorted(nodes, key=attrgetter("serial")),
            [value for value in used if value.node not in nodes],
            [value for node in members for value in node.outputs if value in wanted],
        )


def static_edges(nodes: Iterable[Node], device_type: str) -> set[Edge]:
    return {
        (node, index)
        for node in nodes
        for index, need in enumerate(bound_kernel(node, device_type).needs)
        if need is Need.STATIC
    }


def shape_derived(nodes: Iterable[Node], static: Collection[Edge], device_type: str) -> set[Value]:
    """The values that should follow from shapes, constants and static inputs alone."""
    derived: set[Value] = set()
    for node in nodes:
        if node.functions:
            # A loop's counters end at known values. If one does not, tracing will say so.
            derived.update(
                output
                for output, first in zip(node.outputs, node.inputs)
                if "body" in node.attrs and output.dtype.is_integer and first in derived
            )
        elif bound_kernel(node, device_type).definition.shape_only or (
            not effects_of(node)
            and all(v in derived or (node, i) in static for i, v in enumerate(node.inputs))
        ):
            derived.update(node.outputs)
    return derived


def needed_values(region: Region, static: Collection[Edge], device_type: str) -> set[Value]:
    """The values that must be known for the static inputs of the region's nodes to be."""
    needed: set[Value] = set()
    for node in reversed(region.nodes):
        passes_on = not (node.functions or bound_kernel(node, device_type).definition.shape_only)
        if passes_on and not needed.isdisjoint(node.outputs):
            needed.update(node.inputs)
        else:
            needed.update(v for index, v in enumerate(node.inputs) if (node, index) in static)
    return needed
