"""What travels over Dask's connections, and how a wait for a dead worker ends."""

import asyncio
from collections.abc import Awaitable
from dataclasses import dataclass
from typing import Any

import jax

from jtf.core.errors import OpError, UnavailableError
from jtf.distribute.code import portable

Key = tuple[str, int]
"""A tensor's name in Dask: that of its session, and its number."""

_SECONDS_BETWEEN_CHECKS = 1


@dataclass
class Parcel:
    """Dask sends this whole, and the arrays in it without copying them."""

    contents: Any


@dataclass
class Stored:
    """A tensor's value among a worker's data. It leaves its device only to be sent or spilled."""

    value: Any

    def __sizeof__(self) -> int:
        return sum(getattr(leaf, "nbytes", 0) for leaf in jax.tree.leaves(self.value))

    def __reduce__(self) -> tuple[Any, ...]:
        return Stored, (portable(self.value),)


def fresh(error: OpError) -> OpError:
    """A copy to raise. A stored error would keep alive the tensors of each frame that it passed."""
    return error.because(error.cause, error.remedy, error.place)


def unavailable(address: str) -> UnavailableError:
    return UnavailableError.because(
        f"the worker at {address} is gone, with its tensors and variables",
        "start another, call the cluster's update(), and restore the variables from a checkpoint",
    )


async def while_alive(sender: Any, address: str, work: Awaitable[Any]) -> Any:
    """The result of work that needs the worker. `sender` is Dask's client, or another worker."""
    reply = asyncio.ensure_future(work)
    try:
        # Dask goes on dialling a dead worker long after its scheduler knows better.
        while not (await asyncio.wait([reply], timeout=_SECONDS_BETWEEN_CHECKS))[0]:
            if address not in await sender.scheduler.ncores():
                raise unavailable(address)
        return reply.result()
    except OSError as error:
        raise unavailable(address) from error
    finally:
        reply.cancel()


async def fetch(sender: Any, address: str, key: Key) -> Any:
    """A tensor's value, from the worker that made it or from one that Dask has moved it to."""
    from distributed.utils_comm import gather_from_workers

    holders = [address]
    for holder in holders:
        gathering = gather_from_workers({key: [holder]}, sender.rpc)
        if found := (await while_alive(sender, holder, gathering))[0]:
            return found[key].value
        known = await while_alive(sender, holder, sender.scheduler.who_has(keys=[key]))
        holders += [each for each in known[key] if each not in holders]
    raise unavailable(address)
