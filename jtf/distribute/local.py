"""A cluster of worker processes on this machine."""

import contextlib
import json
import logging
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from jtf.core.errors import UnavailableError
from jtf.distribute.cluster import Cluster, require_can_connect

_HOST = "127.0.0.1"
# Dask's HTTP pages ask for no credentials, so none is served.
_NO_PAGES: dict[str, Any] = {
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
}


class LocalCluster(Cluster):
    def __init__(self, client: Any, workers: int, owned: contextlib.ExitStack) -> None:
        self.client = client
        self.processes: dict[str, subprocess.Popen[bytes]] = {}
        """By the name of the worker."""
        self._folder = owned.enter_context(tempfile.TemporaryDirectory(prefix="jtf-"))
        owned.callback(self._stop_workers)
        self.start_workers(*(f"worker-{index}" for index in range(workers)))
        super().__init__(client, None, False, owned)

    def start_workers(self, *names: str) -> None:
        """Starts more workers, or replaces the dead. `update` then makes them tasks."""
        if alive := [n for n in names if n in self.processes and self.processes[n].poll() is None]:
            raise ValueError(f"These workers are running already: {alive}")
        before = set(self.client.nthreads())
        for name in names:
            self._start(name)
        while True:
            workers = self.client.scheduler_info(n_workers=-1)["workers"]
            if {workers[address]["name"] for address in workers.keys() - before} >= set(names):
                return
            if dead := [name for name in names if self.processes[name].poll() is not None]:
                raise UnavailableError.because(f"{dead[0]} stopped as it started: see its output")
            time.sleep(0.05)

    def _start(self, name: str) -> None:
        security = self.client.security
        settings = {
            "config": _NO_PAGES,
            "security": {
                "tls_ca_file": security.tls_ca_file,
                "tls_worker_cert": security.tls_worker_cert,
                "tls_worker_key": security.tls_worker_key,
            },
            "worker": {
                "scheduler_ip": self.client.scheduler.address,
                "name": name,
                "host": _HOST,
                "dashboard_address": f"{_HOST}:0",
                "local_directory": self._folder,
            },
        }
        # Unlike multiprocessing, this does not run the user's script again in each worker.
        self.processes[name] = process = subprocess.Popen(
            [sys.executable, "-P", Path(__file__).with_name("process.py")],
            stdin=subprocess.PIPE,
            bufsize=0,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
            process_group=0,  # Ctrl-C is for this process, which then stops them.
        )
        assert process.stdin
        process.stdin.write(json.dumps(settings).encode() + b"\n")

    def _stop_workers(self) -> None:
        for process in self.processes.values():
            process.kill()
        for process in self.processes.values():
            process.communicate()


def local_cluster(workers: int = 2) -> LocalCluster:
    """Starts the tasks `/job:worker/task:0` and on, with TLS credentials that only they share."""
    require_can_connect()
    if workers < 1:
        raise ValueError(f"A cluster needs at least one worker, not {workers}.")
    import dask
    import distributed

    with contextlib.ExitStack() as owned:
        with dask.config.set(_NO_PAGES):
            scheduler = distributed.LocalCluster(
                n_workers=0,
                host=_HOST,
                security=True,
                silence_logs=logging.CRITICAL,
                dashboard_address=None,
                scheduler_kwargs={"dashboard": False, "dashboard_address": f"{_HOST}:0"},
            )
        owned.callback(scheduler.close)
        client = distributed.Client(scheduler, set_as_default=False)
        owned.callback(client.close)
        return LocalCluster(client, workers, owned)
