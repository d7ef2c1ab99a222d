"""The threads that share a call's tiles with the caller's own."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

from jtf.compile.cpu import claim_client
from jtf.compile.settings import CORES
from jtf.core.threads import submitted


@cache
def _helpers() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(CORES - 1, "jtf-tile", claim_client)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_helpers.cache_clear)


def on_every_core(
    run: Callable[[int], Any], tiles: Sequence[int], first_alone: bool = False
) -> list[Any]:
    """The result of each tile, in order. Use `first_alone` if running one may compile it."""
    results: list[Any] = [None] * len(tiles)
    waiting = iter(enumerate(tiles))

    def work() -> None:
        for number, tile in waiting:
            results[number] = run(tile)

    if first_alone:
        # Compiling on a helper would leave its heap in pieces, and every later call slower.
        results[0] = run(next(waiting)[1])
    helpers = [submitted(_helpers(), work) for _ in range(min(CORES, len(tiles)) - 1)]
    try:
        work()
    finally:
        # A helper that never started is busy with another call. One that did reads the inputs.
        faults = [helper.exception() for helper in helpers if not helper.cancel()]
    for fault in filter(None, faults):
        raise fault
    return results
