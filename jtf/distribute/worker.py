"""What runs inside a Dask worker: an actor for each client, with its variables and functions."""

import asyncio
import contextlib
import weakref
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax

from jtf.api.config import list_logical_devices
from jtf.compile.eager import eager_runner
from jtf.compile.program import program_for
from jtf.compile.settings import default_device_type
from jtf.core.errors import InternalError, OpError, UnavailableError
from jtf.core.resources import Resource, VariableCell
from jtf.distribute.code import Code, portable
from jtf.distribute.messages import Key, Parcel, Stored, fetch, fresh

Instruction = tuple[Any, ...]
"""The name of a method of `Run`, and its arguments."""


class Session:
    """Between requests, its tensors are the worker's data, which Dask sends, spills and shows.

    Like scattered data they have no recipe, so Dask never runs an op a second time.
    """

    def __init__(self, name: str) -> None:
        from distributed import get_worker

        self.name = name
        self.worker: Any = get_worker()
        self.owned: dict[int, Any] = {}
        """Variables and functions."""
        self.stored: set[int] = set()
        self._thread = ThreadPoolExecutor(1, "jtf")
        # Dask drops the actor when its client leaves, even one that was killed.
        ending = weakref.finalize(
            self, self.worker.loop.add_callback, _discard, self.worker, name, self.stored
        )
        ending.atexit = False

    async def devices(self) -> list[str]:
        """The one that it computes on comes first."""
        devices = await asyncio.to_thread(list_logical_devices)
        return [f"/device:{default_device_type()}:0", *(device.name for device in devices)]

    async def run(self, request: Parcel) -> Parcel:
        """Each instruction's result up to the first error, and the size of each new tensor."""
        loop = asyncio.get_running_loop()
        run = Run(self, loop)
        for key in self.stored & {k for i in request.contents if i[0] == "call" for k in i[2]}:
            with contextlib.suppress(UnavailableError):  # The call that needs it will say so.
                run[key] = await self._value((self.name, key))
        results = await loop.run_in_executor(self._thread, run.follow, request.contents)
        if freed := self.stored.intersection(run.freed):
            self.stored -= freed
            _discard(self.worker, self.name, freed)
        made = {(self.name, key): Stored(run[key]) for key in run.keys() - self.stored}
        self.stored.update(run)
        return Parcel((results, self.worker.update_data(made)["nbytes"] if made else {}))

    async def apply(self, code: int, arrays: Parcel) -> Parcel:
        """The outputs or the error of a pure function. The next arrays arrive while it runs."""
        run = Run(self, asyncio.get_running_loop())
        work = [("apply", code, arrays.contents)]
        return Parcel(*await run.loop.run_in_executor(self._thread, run.follow, work))

    async def _value(self, key: Key) -> Any:
        if key in self.worker.data:
            return self.worker.data[key].value
        return await fetch(self.worker, self.worker.address, key)


def _discard(worker: Any, session: str, keys: Iterable[int]) -> None:
    worker.stream_handlers["free-keys"](keys=[(session, k) for k in keys], stimulus_id=session)


class Run(dict[int, Any]):
    """The tensors of one request. Those that it both makes and frees never reach Dask."""

    def __init__(self, session: Session, loop: asyncio.AbstractEventLoop) -> None:
        self.owned, self.worker, self.loop = session.owned, session.worker, loop
        self.freed: list[int] = []

    def __missing__(self, key: int) -> Any:
        if key not in self.owned:
            raise UnavailableError.because("an input was lost with the worker that held it")
        return self.owned[key]

    def follow(self, instructions: Sequence[Instruction]) -> list[Any]:
        results: list[Any] = []
        try:
            for method, *arguments in instructions:
                results.append(getattr(self, method)(*arguments))
        except OpError as error:
            results.append(fresh(error))
        except Exception as error:
            results.append(InternalError.because(f"worker {self.worker.name} failed: {error!r}"))
        for key, value in list(self.items()):
            if isinstance(value, Resource):
                self.owned[key] = self.pop(key)
            elif isinstance(value, jax.Array):
                value.block_until_ready()  # Or Dask's event loop would wait for it.
        return results

    def put(self, key: int, value: Any) -> None:
        self[key] = value

    def pull(self, key: int, address: str, source: Key) -> None:
        """The copy has a key of its own, or Dask would drop it as a needless replica."""
        fetching = fetch(self.worker, address, source)
        self[key] = asyncio.run_coroutine_threadsafe(fetching, self.loop).result()

    def free(self, key: int) -> None:
        self.pop(key, None)
        self.owned.pop(key, None)
        self.freed.append(key)

    def create(self, key: int, *description: Any) -> None:
        self.owned[key] = VariableCell(*description)

    def read(self, key: int) -> Any:
        return portable(self.owned[key].value)

    def assign(self, key: int, value: Any) -> None:
        self.owned[key].assign(value)

    def load(self, key: int, code: Code, is_one_op: bool) -> None:
        function = code.function(self.owned)
        if is_one_op:
            self.owned[key] = eager_runner(*function.nodes)
        else:
            self.owned[key] = lambda arrays: program_for(function)(arrays)

    def call(self, code: int, inputs: Sequence[int], outputs: Sequence[int]) -> list[Any]:
        """Returns the outputs' shapes."""
        results = self.owned[code]([self[key] for key in inputs])
        self.update(zip(outputs, results))
        return [getattr(result, "shape", ()) for result in results]

    def apply(self, code: int, arrays: list[Any]) -> list[Any]:
        return portable(self[code](arrays))
