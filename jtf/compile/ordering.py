"""Topological order that stays as close to program order as the dependencies allow."""

import heapq
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import TypeVar

from jtf.core.errors import InvalidArgumentError

T = TypeVar("T", bound=Hashable)


def in_order(items: Sequence[T], needs: Mapping[T, Iterable[T]]) -> list[T]:
    """The items, each after those that it needs. Needs that are not items are ignored."""
    position = {item: index for index, item in enumerate(items)}
    waiting, users = [0] * len(items), defaultdict(list)
    for index, item in enumerate(items):
        for need in {position.get(need, index) for need in needs[item]} - {index}:
            waiting[index] += 1
            users[need].append(index)
    ready = [index for index, count in enumerate(waiting) if not count]
    ordered = []
    while ready:
        index = heapq.heappop(ready)
        ordered.append(items[index])
        for user in users[index]:
            waiting[user] -= 1
            if not waiting[user]:
                heapq.heappush(ready, user)
    if len(ordered) < len(items):
        raise InvalidArgumentError.because(
            "the graph has a cycle that is not a well-formed loop", "export the graph again"
        )
    return ordered
