"""Asynchronous outputs: cuts a cluster after the values that a host op is waiting for.

The host op can then run while the rest of the cluster does. See `lanes` for the threads.
"""

from collections.abc import Callable, Collection, Iterable, Sequence

from jtf.compile.clustering import Group
from jtf.compile.support import effects_of, generation
from jtf.core import dtypes
from jtf.core.graph import Node, Value
from jtf.core.opdef import Effect
from jtf.formats.graphs.async_outputs import EARLY

Needs = Callable[[Node], Iterable[Node]]

_HEAVY_OPS = ("MatMul", "Conv", "Einsum", "While", "MapDefun", "FFT", "LSTM", "RNN", "Matrix")
_enabled: bool | None = None


def set_async_outputs(enabled: bool | None) -> None:
    """Whether host ops overlap with clusters: always, never, or with None where it pays.

    Every function and model is planned and compiled again at its next call.
    """
    global _enabled
    _enabled = None if enabled is None else bool(enabled)
    generation[0] = object()


def may_leave_early(value: Value) -> bool:
    """A resource is not a result, and a constant is there before its cluster starts."""
    return value.dtype is not dtypes.resource and value.node.op not in ("Const", "HostConst")


def async_setting(nodes: Iterable[Node]) -> bool | None:
    """The choice for a graph. One that `convert_async_io` has changed asks for overlap itself."""
    return True if _enabled is None and any(EARLY in n.attrs for n in nodes) else _enabled


def is_worth_overlapping(host_op: Node, setting: bool | None) -> bool:
    """Unasked, only ops that mostly wait are: others would take a core from the compiled code."""
    return bool(effects_of(host_op) & Effect.IO) if setting is None else setting


def split(groups: Sequence[Group], needs: Needs, setting: bool | None) -> list[Group]:
    """The groups, with each cluster in pieces that end where a host op can start."""
    outside = [group.members[0] for group in groups if group.kind is None]
    consumers = [node for node in outside if is_worth_overlapping(node, setting)]
    return [
        piece
        for group in groups
        for piece in (_pieces(group, consumers, needs, setting) if group.kind else [group])
    ]


def _pieces(
    cluster: Group, consumers: Sequence[Node], needs: Needs, setting: bool | None
) -> list[Group]:
    pieces, rest = [], set(cluster.members)
    for consumer in consumers:
        if not any(value.node in rest and may_leave_early(value) for value in consumer.inputs):
            continue
        head = _ancestors(consumer, needs, rest)
        if head != rest and (setting or any(map(_is_heavy, rest - head))):
            pieces.append(head)
            rest = rest - head
    return [Group([n for n in cluster.members if n in p], cluster.kind) for p in (*pieces, rest)]


def _ancestors(node: Node, needs: Needs, among: Collection[Node]) -> set[Node]:
    found: set[Node] = set()
    pending = [node]
    while pending:
        fresh = [p for p in needs(pending.pop()) if p in among and p not in found]
        found.update(fresh)
        pending += fresh
    return found


def _is_heavy(node: Node) -> bool:
    return any(part in node.op for part in _HEAVY_OPS)
