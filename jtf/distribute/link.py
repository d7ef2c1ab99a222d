"""The client's hold, through Dask, on its actor in one worker and on the tensors there."""

import asyncio
import concurrent.futures
import contextlib
import time
import uuid
from collections.abc import Sequence
from typing import Any

from jtf.distribute.code import portable
from jtf.distribute.messages import Key, Parcel, fetch, unavailable, while_alive
from jtf.distribute.worker import Instruction, Session

_SECONDS_BEFORE_LISTING = 0.2


class Link:
    """Only `fetch` and `apply` may be called from several threads."""

    def __init__(self, client: Any, address: str) -> None:
        self._client, self._address = client, address
        self.name = f"jtf-{uuid.uuid4().hex}"
        self._actor = client.submit(
            Session, self.name, key=self.name, workers=[address], actor=True
        )
        self._futures: dict[Key, Any] = {}
        self._unlisted: dict[Key, int] = {}
        """The sizes of the tensors that the scheduler has not heard of."""
        self._listing_time = 0.0

    def devices(self) -> list[str]:
        async def started() -> Any:
            if error := await self._actor.exception():
                raise error
            return await self._call("devices")

        return list(self._wait(started()))

    def run(self, instructions: Sequence[Instruction]) -> list[Any]:
        """It is never retried, so each instruction is followed at most once."""
        results, sizes = self._wait(self._call("run", Parcel(instructions))).contents
        if not self._unlisted:
            self._listing_time = time.monotonic() + _SECONDS_BEFORE_LISTING
        self._unlisted |= sizes
        for instruction in instructions[: len(results)]:
            if instruction[0] == "free":
                self._unlisted.pop(key := (self.name, instruction[1]), None)
                self._futures.pop(key, None)
        return results

    def fetch(self, number: int) -> Any:
        return portable(self._client.sync(fetch, self._client, self._address, (self.name, number)))

    def apply(self, code: int, arrays: list[Any]) -> concurrent.futures.Future[Any]:
        """Starts a pure function, out of turn. Its outputs come back instead of staying there."""

        async def outputs() -> Any:
            call = self._call("apply", code, Parcel(arrays))
            reply = await while_alive(self._client, self._address, call)
            if isinstance(reply.contents, Exception):
                raise reply.contents
            return reply.contents

        return asyncio.run_coroutine_threadsafe(outputs(), self._client.loop.asyncio_loop)

    def list_tensors(self) -> float | None:
        """Makes futures of the tensors that have lasted. Returns the seconds until more are due.

        Most tensors are gone sooner, and would cost the scheduler more than they cost to compute.
        """
        from distributed import Future

        if not self._unlisted:
            return None
        if (seconds := self._listing_time - time.monotonic()) > 0:
            return seconds
        sizes, self._unlisted, client = self._unlisted, {}, self._client
        holders = dict.fromkeys(sizes, (self._address,))
        # If the worker or the scheduler has gone, the next request will say so.
        with contextlib.suppress(Exception):
            self._futures |= {key: Future(key, client) for key in sizes}
            client.sync(
                client.scheduler.update_data, who_has=holders, nbytes=sizes, client=client.id
            )
        return None

    def release(self) -> None:
        """Dask then drops the actor and the tensors."""
        self._futures, self._unlisted = {}, {}
        self._actor.release()

    def _wait(self, work: Any) -> Any:
        return self._client.sync(while_alive, self._client, self._address, work)

    async def _call(self, method: str, *args: Any) -> Any:
        """An `Actor` object would go by way of the scheduler, and of the default client."""
        from distributed.protocol import to_serialize

        if self._actor.status != "finished":
            raise unavailable(self._address)
        try:
            reply = await self._client.rpc(self._address).actor_execute(
                actor=self.name, function=method, args=[*map(to_serialize, args)]
            )
        except KeyError:  # Another worker has taken its address.
            raise unavailable(self._address) from None
        if reply["status"] != "OK":
            raise reply["exception"]
        return reply["result"]
