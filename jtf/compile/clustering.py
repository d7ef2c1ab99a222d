"""Groups nodes into clusters, without creating a cycle or breaking a policy's rules.

Each node first gets the lowest level that its predecessors allow, and neighbours on one level
join. Then clusters merge along their edges, wherever the policy agrees and no path goes round.
"""

from collections.abc import Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from jtf.compile.ordering import in_order
from jtf.core.graph import Node


class Policy(Protocol):
    def predecessors(self, node: Node) -> Iterable[Node]:
        """The nodes that must run first."""

    def kind(self, node: Node) -> Hashable | None:
        """None for a node that stays outside. Neighbours of one kind may always join."""

    def apart(self, node: Node) -> Collection[Node]:
        """The ancestors that must not share a cluster with the node."""

    def merged_kind(self, earlier: "Group", later: "Group") -> Hashable | None:
        """The kind of the union of two neighbouring clusters, or None to keep them apart."""


@dataclass(eq=False)
class Group:
    """A cluster, or with no kind a single node outside all clusters."""

    members: list[Node]
    kind: Any
    before: set["Group"] = field(default_factory=set)
    after: set["Group"] = field(default_factory=set)


def clusters(nodes: Sequence[Node], policy: Policy) -> list[Group]:
    """Groups for all the nodes, in an order in which they can run. `nodes` is in such an order."""
    position = {node: index for index, node in enumerate(nodes)}
    needs = {node: [p for p in policy.predecessors(node) if p in position] for node in nodes}
    group_of = _joined_by_level(nodes, needs, policy)
    for node, group in group_of.items():
        for earlier in {group_of[need] for need in needs[node]} - {group}:
            group.before.add(earlier)
            earlier.after.add(group)
    groups = list(dict.fromkeys(group_of.values()))
    _contract(groups, policy, position)
    groups = [group for group in groups if group.members]
    for group in groups:
        group.members.sort(key=position.__getitem__)
    groups.sort(key=lambda group: position[group.members[0]])
    return in_order(groups, {group: group.before for group in groups})


def _joined_by_level(
    nodes: Sequence[Node], needs: dict[Node, list[Node]], policy: Policy
) -> dict[Node, Group]:
    level: dict[Node, int] = {}
    group_of: dict[Node, Group] = {}
    for node in nodes:
        kind = policy.kind(node)
        steps = [level[p] + (kind is None or group_of[p].kind != kind) for p in needs[node]]
        level[node] = max([0, *steps, *(level[p] + 1 for p in policy.apart(node) if p in level)])
        group_of[node] = Group([node], kind)
        for need in needs[node]:
            if level[need] == level[node] and group_of[need] is not group_of[node]:
                small, large = sorted(
                    (group_of[need], group_of[node]), key=lambda group: len(group.members)
                )
                large.members += small.members
                group_of.update(dict.fromkeys(small.members, large))
    return group_of


def _contract(groups: Sequence[Group], policy: Policy, position: dict[Node, int]) -> None:
    pending = [group for group in groups if group.kind is not None]
    while pending:
        earlier = pending.pop()
        for later in sorted(earlier.after, key=lambda group: position[group.members[0]]):
            if later.kind is None or (kind := policy.merged_kind(earlier, later)) is None:
                continue
            if _has_detour(earlier, later) or _must_be_apart(earlier, later, policy):
                continue
            pending += [later, *(group for group in earlier.before if group.kind is not None)]
            _merge(earlier, later, kind)
            break


def _must_be_apart(earlier: Group, later: Group, policy: Policy) -> bool:
    members = set(earlier.members)
    return any(not members.isdisjoint(policy.apart(node)) for node in later.members)


def _has_detour(earlier: Group, later: Group) -> bool:
    pending = [group for group in earlier.after if group is not later]
    seen = set(pending)
    while pending:
        following = pending.pop().after
        if later in following:
            return True
        pending += following - seen
        seen |= following
    return False


def _merge(earlier: Group, later: Group, kind: Hashable) -> None:
    for group in earlier.before:
        group.after = group.after - {earlier} | {later}
    for group in earlier.after:
        group.before = group.before - {earlier} | ({later} - {group})
    later.before |= earlier.before
    later.after |= earlier.after - {later}
    later.members += earlier.members
    later.kind = kind
    earlier.members, earlier.before, earlier.after = [], set(), set()
