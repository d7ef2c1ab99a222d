"""The generator that each stateful random op owns."""

from typing import Self
from weakref import WeakSet

from jtf.core.graph import Attrs
from jtf.core.resources import STATE_LOCK, Cell, ResourceStore
from jtf.ops.declare import Array, context
from jtf.ops.random.philox import seeded_state, skipped, whole

BLOCKS_PER_OUTPUT = 256
"""What most ops reserve for each output, so that rejection sampling cannot run out."""


class Stream(Cell):
    """Its value is a Philox state: a uint64 vector of the counter's two halves and the key."""

    def __init__(self, name: str, seed: int, seed2: int) -> None:
        super().__init__(name, seeded_state(seed, seed2))
        self.seeds = seed, seed2
        with STATE_LOCK:
            _streams.add(self)

    def restart(self) -> None:
        self.assign(seeded_state(*self.seeds))

    def for_call_site(self) -> Self:
        return type(self)(self.name, *self.seeds)

    def reserve(self, blocks: int) -> Array:
        """The current state. The next caller starts this many blocks further on."""
        state = context().read(self)
        context().write(self, skipped(state, blocks))
        return state


_streams: WeakSet[Stream] = WeakSet()


def restart_streams() -> None:
    """Sends every op back to the start of its stream, as setting the global seed does."""
    with STATE_LOCK:
        for stream in _streams:
            stream.restart()


def own_stream(store: ResourceStore, node_name: str, attrs: Attrs) -> Stream:
    """The `owns` function of an op with `seed` and `seed2` attributes."""
    return Stream(node_name, attrs["seed"], attrs["seed2"])


def stream_value(words: Array) -> Array:
    """A value for a Stream from four random uint32 words. 64-bit types must be on if traced."""
    halves = whole(words[:2], words[2:])
    return halves.__array_namespace__().concat([halves[:1] * 0, halves])
