"""Keeps Python's cycle collector from walking a large graph over and over while it is built."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_MOST_FROZEN_BY_PYTHON = 1000
"""Any more, and the program has frozen objects of its own, which must stay so."""


@contextmanager
def collector_paused() -> Iterator[None]:
    """Only the block that turned the collector off turns it on again."""
    was_running = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_running:
            gc.enable()


@contextmanager
def collector_skipping() -> Iterator[None]:
    """For imports, whose objects all live on: they join the oldest generation without a walk."""
    with collector_paused():
        yield
        if gc.get_freeze_count() <= _MOST_FROZEN_BY_PYTHON:
            gc.freeze()
            gc.unfreeze()
