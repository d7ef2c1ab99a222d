"""Running on many machines. See docs/distribute.md."""

from jtf.distribute.cluster import Cluster, ClusterSpec, connect, pack
from jtf.distribute.handles import mirrors
from jtf.distribute.library import add_function, call, has_function, remove_function
from jtf.distribute.local import local_cluster
from jtf.distribute.mapping import map
from jtf.distribute.mirrored import MirroredStrategy
from jtf.distribute.placer import PlacementPolicy
from jtf.distribute.replica_context import (
    ReduceOp,
    ReplicaContext,
    get_replica_context,
    has_strategy,
    in_cross_replica_context,
)

__all__ = [
    "Cluster", "ClusterSpec", "MirroredStrategy", "PlacementPolicy", "ReduceOp", "ReplicaContext",
    "add_function", "call", "connect", "get_replica_context", "has_function", "has_strategy",
    "in_cross_replica_context", "local_cluster", "map", "mirrors", "pack", "remove_function",
]  # fmt: skip
