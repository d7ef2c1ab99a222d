"""Runs a node on large string tensors through its op's shortcut."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from jtf.compile.at_once import Runner, numpy_runner, on_host
from jtf.compile.bound import Bound
from jtf.core import dtypes, registry
from jtf.core.packed import FEWEST_PACKED, PackedStrings, Unsuited, shortcuts


def packing_runner(bound: Bound, plain: Runner) -> Runner | None:
    """A runner that takes and returns packed strings as well as arrays, if the node has one."""
    node, found = bound.node, shortcuts.get(bound.node.op)
    used = [*(value.dtype for value in node.inputs), *node.dtypes]
    if (
        not found
        or dtypes.string not in used
        or bound.kernel is not registry.kernels_of(node.op)[0]
    ):
        return None
    group = bound.grouped(range(len(node.inputs)))[found.position]
    deciding = [group] if isinstance(group, int) else list(group)
    texts = [at for at in deciding if node.inputs[at].dtype is dtypes.string]
    quick = numpy_runner(bound.with_body(found.body or bound.kernel.body))

    def run(inputs: Sequence[Any]) -> list[Any]:
        for at in deciding:
            if inputs[at].size >= FEWEST_PACKED:
                break
        else:
            return plain(inputs)
        arguments = on_host([None if at in texts else x for at, x in enumerate(inputs)])
        for at in texts:
            x = inputs[at]
            arguments[at] = x = PackedStrings(x) if isinstance(x, np.ndarray) else x
            if x.size >= FEWEST_PACKED and not x.is_cheap_to_pack(found.longest):
                return plain(inputs)
        try:
            return quick(arguments)
        except Unsuited:
            pass
        return plain(inputs)

    return run
