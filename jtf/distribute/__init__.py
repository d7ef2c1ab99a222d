"""Running on many machines. See docs/distribute.md."""

from jtf.distribute.cluster import Cluster, ClusterSpec, connect, pack
from jtf.distribute.handles import mirrors
from jtf.distribute.local import local_cluster
from jtf.distribute.mapping import map
from jtf.distribute.mirrored import MirroredStrategy, ReduceOp
from jtf.distribute.placer import PlacementPolicy

__all__ = [
    "Cluster", "ClusterSpec", "MirroredStrategy", "PlacementPolicy", "ReduceOp", "connect",
    "local_cluster", "map", "mirrors", "pack",
]  # fmt: skip
