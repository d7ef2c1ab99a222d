"""Limits on how a file's functions call each other: a few small ones can stand for 2**60 nodes."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from jtf.core.errors import OpError, ResourceExhaustedError
from jtf.core.graph import Function, Node

MAX_CALL_DEPTH = 100
MAX_CALLED_NODES = 2_000_000


class _Extent(NamedTuple):
    """Of a function with each call replaced by its callee. A recursive call counts as nothing."""

    nodes: int
    depth: int


def too_deep(function: Function) -> ResourceExhaustedError:
    return ResourceExhaustedError.because(
        f"calls of function '{function.name}' nest deeper than the limit of {MAX_CALL_DEPTH}",
        "a function may call itself only inside a conditional",
    )


def require_bounded(nodes: Iterable[Node]) -> None:
    """Refuses nodes whose calls nest too deeply, or stand for too many nodes."""
    total = 0
    for function in _callees(nodes):
        total += _extent(function, ()).nodes
        if total > MAX_CALLED_NODES:
            raise ResourceExhaustedError.because(
                f"with function '{function.name}', the graph's calls stand for more than the "
                f"limit of {MAX_CALLED_NODES:,} nodes",
                "export the model with a loop in place of repeated calls",
            )


def _callees(nodes: Iterable[Node]) -> Iterator[Function]:
    return (function for node in nodes for function in node.functions)


def _extent(function: Function, callers: tuple[Function, ...]) -> _Extent:
    if function in callers:
        return _Extent(0, 0)
    if _Extent not in function.derived and len(callers) < MAX_CALL_DEPTH:
        try:
            nodes = function.nodes
        except OpError:
            nodes = []  # It fails whoever calls it, and nobody may.
        total, depth = len(nodes) + 1, 0
        for callee in _callees(nodes):
            inner = _extent(callee, (*callers, function))
            total, depth = total + inner.nodes, max(depth, inner.depth)
            if total > MAX_CALLED_NODES:
                break
        function.derived[_Extent] = _Extent(total, depth + 1)
    extent = function.derived.get(_Extent)
    if extent is None or len(callers) + extent.depth > MAX_CALL_DEPTH:
        raise too_deep(function)
    return extent
