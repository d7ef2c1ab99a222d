"""Marks each node with the cluster that it would be compiled in."""

from collections.abc import Sequence
from typing import Any

from jtf.compile.clustering import clusters
from jtf.compile.ordering import in_order
from jtf.compile.passes.simplifying import IFS, WHILES
from jtf.compile.public.graphs import CLUSTER, opened
from jtf.compile.public.policy import TensorFlowPolicy
from jtf.core.graph import Node


def mark_for_compilation(
    graph_def: Any, *, min_cluster_size: int = 4, global_jit: bool = True
) -> Any:
    """A copy of the graph in which each member of a cluster has `_XlaCluster` = `cluster_<n>`.

    A cluster needs `min_cluster_size` members besides Identity and Const, or a functional If or
    While. One with a member marked `_XlaCompile` is always kept, and without `global_jit` no other
    is. Marks that the graph already has are replaced.
    """
    result, nodes = opened(graph_def)
    policy = TensorFlowPolicy(nodes, "_XlaInternalScope" if global_jit else "_XlaScope")
    ordered = in_order(nodes, {node: policy.predecessors(node) for node in nodes})
    kept = [
        group.members
        for group in clusters(ordered, policy)
        if group.kind is not None
        if _is_requested(group.members)
        or (global_jit and _is_worth_compiling(group.members, min_cluster_size))
    ]
    names = {node.name: f"cluster_{n}" for n, members in enumerate(kept) for node in members}
    for node_def in result.node:
        node_def.attr.pop(CLUSTER, None)
        if node_def.name in names:
            node_def.attr[CLUSTER].s = names[node_def.name].encode()
    return result


def _is_requested(members: Sequence[Node]) -> bool:
    return any(
        attrs.get(name) is True
        for node in members
        for attrs in (node.attrs, *(function.attrs for function in node.functions))
        for name in ("_XlaCompile", "_XlaMustCompile")
    )


def _is_worth_compiling(members: Sequence[Node], min_size: int) -> bool:
    size = sum(node.op not in ("Identity", "Const") for node in members)
    return size >= min_size or any(node.op in IFS | WHILES for node in members)
