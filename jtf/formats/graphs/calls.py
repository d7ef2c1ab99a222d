"""Limits on how a file's functions call each other: a few small ones can stand for 2**60 nodes."""

from collections.abc import Iterable
from typing import NamedTuple

from jtf.core.errors import OpError, ResourceExhaustedError
from jtf.core.graph import CALL, Function, Node

CALLS = frozenset({CALL, "PartitionedCall", "StatefulPartitionedCall"})

MAX_CALL_DEPTH = 100
MAX_CONTROL_DEPTH = 32
"""Compiling a loop or branch takes over 20 of Python's 1,000 frames."""
MAX_CALLED_NODES = 2_000_000


class _Extent(NamedTuple):
    """Of what some nodes call, with every call spelt out. A recursive call counts as nothing."""

    nodes: int = 0
    call_depth: int = 0
    control_depth: int = 0


def too_deep(function: Function) -> ResourceExhaustedError:
    return ResourceExhaustedError.because(
        f"calls of function '{function.name}' nest deeper than the limit of {MAX_CALL_DEPTH}",
        "a function may call itself only inside a conditional",
    )


def require_bounded(nodes: Iterable[Node]) -> None:
    """Refuses nodes whose functions nest too deeply, or stand for too many nodes."""
    _extent(nodes, ())


def _extent(nodes: Iterable[Node], callers: tuple[Function, ...]) -> _Extent:
    total = call_depth = control_depth = 0
    for node in nodes:
        for function in node.functions:
            inner = _function_extent(function, callers)
            total += inner.nodes
            call_depth = max(call_depth, inner.call_depth + 1)
            control_depth = max(control_depth, inner.control_depth + (node.op not in CALLS))
            if len(callers) + call_depth > MAX_CALL_DEPTH:
                raise too_deep(function)
            if control_depth > MAX_CONTROL_DEPTH:
                raise ResourceExhaustedError.because(
                    f"the loops and branches in '{node.name}' nest deeper than the limit of "
                    f"{MAX_CONTROL_DEPTH}",
                    "export the model with tf.switch_case in place of a chain of branches",
                )
            if total > MAX_CALLED_NODES:
                raise ResourceExhaustedError.because(
                    f"the calls of function '{function.name}' stand for more than the limit of "
                    f"{MAX_CALLED_NODES:,} nodes",
                    "export the model with a loop in place of repeated calls",
                )
    return _Extent(total, call_depth, control_depth)


def _function_extent(function: Function, callers: tuple[Function, ...]) -> _Extent:
    if function in callers or len(callers) >= MAX_CALL_DEPTH:
        return _Extent()
    if _Extent not in function.derived:
        try:
            nodes = function.nodes
        except OpError:
            nodes = []  # It fails whoever calls it, and perhaps nobody will.
        called = _extent(nodes, (*callers, function))
        function.derived[_Extent] = called._replace(nodes=called.nodes + len(nodes) + 1)
    return function.derived[_Extent]
