"""Requests to a worker, over Dask's connections, from the client or from another worker."""

import asyncio
from dataclasses import dataclass
from typing import Any

from jtf.core.errors import UnavailableError

HANDLER = "jtf"
_SECONDS_BETWEEN_CHECKS = 1


@dataclass
class Parcel:
    """Dask sends this whole, and the arrays in it without copying them."""

    contents: Any

    def packed(self) -> Any:
        from distributed.protocol import to_serialize

        return to_serialize(self)


def unavailable(address: str) -> UnavailableError:
    return UnavailableError.because(
        f"the worker at {address} is gone, with its tensors and variables",
        "start another, call the cluster's update(), and restore the variables from a checkpoint",
    )


async def ask(sender: Any, address: str, session: str, method: str, argument: Any) -> Any:
    """Calls a method of a worker's Session. It is never retried, so it runs at most once."""
    request = Parcel((session, method, argument)).packed()
    reply = asyncio.ensure_future(getattr(sender.rpc(address), HANDLER)(request=request))
    try:
        # Dask goes on dialling a dead worker long after its scheduler knows better.
        while not (await asyncio.wait([reply], timeout=_SECONDS_BETWEEN_CHECKS))[0]:
            if address not in await sender.scheduler.ncores():
                raise unavailable(address)
        return reply.result().contents
    except OSError as error:
        raise unavailable(address) from error
    finally:
        reply.cancel()
