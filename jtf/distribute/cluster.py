"""Joining a Dask cluster, and naming its workers as jobs and tasks."""

import atexit
import contextlib
import importlib.util
import ipaddress
import itertools
import re
from collections.abc import Mapping, Sequence
from typing import Any, Self
from urllib.parse import urlsplit

from jtf.core.errors import (
    FailedPreconditionError,
    InvalidArgumentError,
    PermissionDeniedError,
    UnauthenticatedError,
    UnavailableError,
)
from jtf.distribute.handles import PackedTensor
from jtf.distribute.placer import PlacementPolicy, Placer
from jtf.distribute.tasks import Task
from jtf.runtime.conversion import convert_to_tensor
from jtf.runtime.placement import placers
from jtf.runtime.tensor import LOCAL_TASK
from jtf.runtime.variables import Variable

_connected: list["Cluster"] = []


class ClusterSpec:
    """For each job, a list or a dict by task index of the names or addresses of Dask workers."""

    def __init__(self, cluster: "Mapping[str, Any] | ClusterSpec") -> None:
        jobs = cluster.as_dict() if isinstance(cluster, ClusterSpec) else cluster
        self._jobs: dict[str, dict[int, str]] = {
            job: dict(tasks.items() if isinstance(tasks, Mapping) else enumerate(tasks))
            for job, tasks in jobs.items()
        }

    @property
    def jobs(self) -> list[str]:
        return list(self._jobs)

    def task_indices(self, job_name: str) -> list[int]:
        if job_name not in self._jobs:
            raise ValueError(f"No such job in cluster: {job_name!r}")
        return sorted(self._jobs[job_name])

    def num_tasks(self, job_name: str) -> int:
        return len(self.task_indices(job_name))

    def task_address(self, job_name: str, task_index: int) -> str:
        if task_index not in self.task_indices(job_name):
            raise ValueError(f"No task with index {task_index} in job {job_name!r}")
        return self._jobs[job_name][task_index]

    def as_dict(self) -> dict[str, Any]:
        return {
            job: list(tasks.values()) if list(tasks) == list(range(len(tasks))) else dict(tasks)
            for job, tasks in self._jobs.items()
        }

    def __repr__(self) -> str:
        return f"ClusterSpec({self.as_dict()})"


def _spec_from_names(names: Sequence[str]) -> ClusterSpec:
    """A worker named `ps-1` is task 1 of the job `ps`. The others fill the job `worker`."""
    jobs: dict[str, dict[int, str]] = {}
    matches = {name: re.fullmatch(r"([A-Za-z]\w*)-(\d+)", name) for name in sorted(names)}
    for name, match in matches.items():
        if match:
            jobs.setdefault(match[1], {})[int(match[2])] = name
    for name in (name for name, match in matches.items() if not match):
        tasks = jobs.setdefault("worker", {})
        tasks[next(index for index in itertools.count() if index not in tasks)] = name
    return ClusterSpec(jobs)


class Cluster:
    """The workers that `tf.device` can name, from now until `close` or the end of a `with`."""

    def __init__(self, client: Any, spec: Any, insecure: bool, owned: contextlib.ExitStack) -> None:
        self.client = client
        """The Dask client."""
        self.placer, self._insecure = Placer(), insecure
        self._packings: dict[tuple[str, ...], int] = {}
        self.update(spec)
        self._owned = owned.pop_all()
        _connected.append(self)
        placers.append(self.placer)
        atexit.register(self.close)

    @property
    def devices(self) -> list[str]:
        """The device of each remote task."""
        return [task.device for task in self.placer.tasks.values()]

    @property
    def policy(self) -> PlacementPolicy:
        return self.placer.policy

    @policy.setter
    def policy(self, policy: int) -> None:
        self.placer.policy = PlacementPolicy(policy)

    def update(self, cluster_spec: Any = None) -> None:
        """Names the workers anew. A task that keeps its name and its worker keeps its state."""
        addresses, old = self._addresses(cluster_spec), self.placer.tasks
        tasks = {}
        with contextlib.ExitStack() as undo:
            for name, address in addresses.items():
                if name in old and old[name].address == address and not old[name].lost:
                    tasks[name] = old[name]
                else:
                    tasks[name] = Task(name, address, self.client, self.placer.failure)
                    undo.callback(tasks[name].close, "did not join")
            undo.pop_all()
        self.placer.settle()
        self.placer.set_tasks(tasks)
        for name, task in old.items():
            if tasks.get(name) is not task:
                task.close("was replaced or removed")

    def _addresses(self, cluster_spec: Any) -> dict[str, str]:
        workers = self.client.scheduler_info(n_workers=-1)["workers"]
        known = {str(worker["name"]): address for address, worker in workers.items()}
        spec = _spec_from_names([*known]) if cluster_spec is None else ClusterSpec(cluster_spec)
        aliases = {
            key: each for each in workers for key in (each, each.partition("://")[2])
        } | known
        addresses = {}
        for job in spec.jobs:
            for index in spec.task_indices(job):
                name, worker = f"/job:{job}/replica:0/task:{index}", spec.task_address(job, index)
                if name == LOCAL_TASK:
                    continue
                if str(worker) not in aliases:
                    raise UnavailableError.because(
                        f"no Dask worker has the name or address {worker!r}, given for {name}",
                        f"start it, or use one of {sorted(known)}",
                    )
                addresses[name] = aliases[str(worker)]
                _require_protected(addresses[name], self._insecure)
        return addresses

    def pack(self, tensors: Sequence[Any]) -> PackedTensor:
        parts = [t.handle if isinstance(t, Variable) else convert_to_tensor(t) for t in tensors]
        if not parts or any(isinstance(part, PackedTensor) for part in parts):
            raise InvalidArgumentError.because("pack takes one or more handles that are not packed")
        kinds = [t if isinstance(t, Variable) else part for t, part in zip(tensors, parts)]
        if len({part.dtype for part in parts}) > 1 or any(
            (each.dtype, each.shape) != (kinds[0].dtype, kinds[0].shape) for each in kinds[1:]
        ):
            raise ValueError("All the tensors being packed must have the same dtype and shape.")
        number = self._packings.setdefault(tuple(p.device for p in parts), len(self._packings))
        return PackedTensor(parts, f"{LOCAL_TASK}/device:COMPOSITE:{number}")

    def close(self) -> None:
        """Frees what the workers hold for this process, and stops them if it started them."""
        if self not in _connected:
            return
        _connected.clear()
        placers.clear()
        atexit.unregister(self.close)
        with self._owned:
            for task in self.placer.tasks.values():
                task.close("was disconnected")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: Any, *_: Any) -> None:
        try:
            if kind is None:
                self.placer.settle()
        finally:
            self.close()

    def __repr__(self) -> str:
        return f"<jtf cluster: {', '.join(self.placer.tasks)}>"


def current_cluster() -> Cluster:
    if not _connected:
        raise FailedPreconditionError.because(
            "no cluster is connected", "call jtf.distribute.local_cluster or connect first"
        )
    return _connected[0]


def pack(tensors: Sequence[Any]) -> Any:
    """One handle for several tensors or variables. In a function, each node gets the nearest."""
    return current_cluster().pack(tensors)


def require_can_connect() -> None:
    if missing := [
        name
        for name in ("distributed", "cryptography", "tqdm")
        if not importlib.util.find_spec(name)
    ]:
        raise ImportError(f"Clusters need more packages: pip install {' '.join(missing)}")
    if _connected:
        raise FailedPreconditionError.because(
            "a cluster is connected already", "close it, or change it with its update()"
        )


def _require_protected(address: str, insecure: bool) -> None:
    parts = urlsplit(address if "://" in address else f"tcp://{address}")
    try:
        is_loopback = ipaddress.ip_address(parts.hostname or "").is_loopback
    except ValueError:
        is_loopback = parts.hostname == "localhost"
    if not (insecure or is_loopback or parts.scheme in ("tls", "inproc")):
        raise PermissionDeniedError.because(
            f"{address} is neither TLS nor loopback, and a worker runs whatever it is sent",
            "use a tls:// address, or on a network that you trust, insecure=True (--insecure)",
        )


def connect(
    address_or_client: Any,
    cluster_spec: Any = None,
    *,
    security: Any = None,
    insecure: bool = False,
    timeout: float = 30,
) -> Cluster:
    """Joins a running Dask cluster, whose workers must have jtf installed.

    Args:
        cluster_spec: Which workers are which tasks. By default, their names say so.
        security: A `distributed.Security`. By default, the one in Dask's configuration.
        insecure: Allows addresses that are neither TLS nor loopback.
    """
    require_can_connect()
    with contextlib.ExitStack() as owned:
        if isinstance(client := address_or_client, str):
            _require_protected(client, insecure)
            client = owned.enter_context(contextlib.closing(_client(client, security, timeout)))
        _require_protected(client.scheduler.address, insecure)
        return Cluster(client, cluster_spec, insecure, owned)


def _client(address: str, security: Any, timeout: float) -> Any:
    from distributed import Client, Security

    security = security or Security()
    if address.startswith("tls://") and not security.tls_client_cert:
        raise UnauthenticatedError.because(
            f"{address} needs a client certificate",
            "pass security=distributed.Security(...), or set it in Dask's configuration",
        )
    try:
        return Client(address, security=security, timeout=timeout, set_as_default=False)
    except OSError as error:
        raise UnavailableError.because(
            f"cannot join the Dask scheduler at {address}: {error.__cause__ or error}",
            "check its address, and that it accepts these credentials",
        ) from error
