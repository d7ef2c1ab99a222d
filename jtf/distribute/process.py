"""The script of a local worker. Its settings come on standard input, whose end stops it."""

import asyncio
import json
import logging
import os
import sys
import threading
from typing import Any


def _exit_with_parent() -> None:
    sys.stdin.read()
    os._exit(0)


async def _serve(settings: dict[str, Any]) -> None:
    import dask
    from distributed import Security, Worker

    import jtf.distribute.worker  # noqa: F401  (slow, so it must not happen while serving)

    dask.config.set(settings["config"])
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    security = Security(require_encryption=True, **settings["security"])
    options: Any = {"protocol": "tls", "nthreads": 1, "memory_limit": 0, "dashboard": False}
    async with Worker(security=security, **options, **settings["worker"]) as worker:
        await worker.finished()


if __name__ == "__main__":
    given = json.loads(sys.stdin.readline())
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    asyncio.run(_serve(given))
