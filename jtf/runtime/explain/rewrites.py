"""What the compiler changed between a graph as it was given and as it runs."""

from collections import Counter
from collections.abc import Sequence

from jtf.compile.passes import prepared
from jtf.compile.passes.frames import MERGES, NEXT_ITERATIONS
from jtf.compile.passes.simplifying import CALLS
from jtf.compile.settings import default_device_type
from jtf.compile.support import bound_kernel
from jtf.core.graph import Function, nested_nodes
from jtf.core.kernels import DEFAULT
from jtf.runtime.explain.parts import Part, counted

_PASSING = ("Identity", "IdentityN", "RefIdentity", "PlaceholderWithDefault", "NoOp")


def rewrites_of(function: Function, parts: Sequence[Part]) -> list[str]:
    """A phrase for each kind of change that was made."""
    before = Counter(node.op for node in nested_nodes(function.nodes))
    nodes = list(nested_nodes(prepared(function).nodes))
    gone = before - Counter(node.op for node in nodes)
    merges = sum(before[op] for op in MERGES) - sum(before[op] for op in NEXT_ITERATIONS)
    changes = [
        (before["LoopCond"], "TF1 loop", "turned into While"),
        (merges, "TF1 Merge", "turned into If or Case"),
        (sum(gone[op] for op in CALLS), "function call", "inlined"),
        (sum(gone[op] for op in _PASSING), "Identity or NoOp node", "removed"),
    ]
    kernels = (bound_kernel(node, default_device_type()).kernel for node in nodes)
    for kernel, count in Counter(k for k in kernels if k.device_type != DEFAULT).items():
        changes.append(
            (count, f"{kernel.op} node", f"given a kernel tuned for {kernel.device_type}")
        )
    changes += [
        (sum(p.tiled for p in parts), "cluster", "able to run a large batch in tiles"),
        (sum(p.overlaps for p in parts), "host op", "allowed to run beside the clusters"),
    ]
    return [f"{counted(count, noun)} {change}" for count, noun, change in changes if count > 0]
