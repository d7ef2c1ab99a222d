"""What runs inside a Dask worker: the tensors, variables and functions of each client."""

import asyncio
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from jtf.api.config import list_logical_devices
from jtf.compile.eager import eager_runner
from jtf.compile.program import program_for
from jtf.compile.settings import default_device_type
from jtf.core.errors import InternalError, OpError
from jtf.core.resources import VariableCell
from jtf.distribute.code import Code, portable
from jtf.distribute.messages import HANDLER, Parcel, ask

sessions: dict[tuple[str, str], "Session"] = {}
"""By the worker's address and the session's name."""


def open_session(name: str, dask_worker: Any) -> list[str]:
    """Makes the worker answer requests. Returns its devices, the one that it computes on first."""

    async def answer(request: Parcel) -> Any:
        session, method, argument = request.contents
        result = await getattr(sessions[dask_worker.address, session], method)(argument)
        return Parcel(result).packed()

    dask_worker.handlers[HANDLER] = answer
    sessions[dask_worker.address, name] = Session(name, dask_worker)
    devices = [device.name for device in list_logical_devices()]
    return [f"/device:{default_device_type()}:0", *devices]


class Session:
    """An instruction is the name of a method below `_follow`, and its arguments."""

    def __init__(self, name: str, worker: Any) -> None:
        self.name, self.worker = name, worker
        self.values: dict[int, Any] = {}
        self._thread = ThreadPoolExecutor(1, "jtf")

    async def run(self, instructions: Sequence[tuple[Any, ...]]) -> list[Any]:
        """The result of each instruction, up to the first whose result is an error."""
        self._loop = asyncio.get_running_loop()
        return await self._loop.run_in_executor(self._thread, self._follow, instructions)

    async def fetch(self, key: int) -> Any:
        """This does not queue behind `run`, which may be waiting for the worker that asks."""
        return await asyncio.to_thread(portable, self.values[key])

    async def close(self, _: None) -> None:
        del sessions[self.worker.address, self.name]
        self._thread.shutdown(wait=False)

    def _follow(self, instructions: Sequence[tuple[Any, ...]]) -> list[Any]:
        results: list[Any] = []
        try:
            for method, *arguments in instructions:
                results.append(getattr(self, method)(*arguments))
        except OpError as error:
            results.append(error.because(error.cause, error.remedy, error.place))
        except Exception as error:
            results.append(InternalError.because(f"worker {self.worker.name} failed: {error!r}"))
        return results

    def put(self, key: int, value: Any) -> None:
        self.values[key] = value

    def pull(self, key: int, address: str, session: str, source: int) -> None:
        fetching = ask(self.worker, address, session, "fetch", source)
        self.values[key] = asyncio.run_coroutine_threadsafe(fetching, self._loop).result()

    def free(self, key: int) -> None:
        self.values.pop(key, None)

    def create(self, key: int, *description: Any) -> None:
        self.values[key] = VariableCell(*description)

    def read(self, key: int) -> Any:
        return portable(self.values[key].value)

    def assign(self, key: int, value: Any) -> None:
        self.values[key].assign(value)

    def load(self, key: int, code: Code, is_one_op: bool) -> None:
        function = code.function(self.values)
        if is_one_op:
            self.values[key] = eager_runner(*function.nodes)
        else:
            self.values[key] = lambda arrays: program_for(function)(arrays)

    def call(self, code: int, inputs: Sequence[int], outputs: Sequence[int]) -> list[Any]:
        """Returns the outputs' shapes."""
        results = self.values[code]([self.values[key] for key in inputs])
        self.values.update(zip(outputs, results))
        return [getattr(result, "shape", ()) for result in results]

    def apply(self, code: int, arrays: list[Any]) -> list[Any]:
        return portable(self.values[code](arrays))
