"""Gives a loop the two leading variables that TensorFlow's gradient of While takes for granted.

It reads the first as the number of iterations done, and the second as their limit.
"""

import numpy as np

from jtf.core import dtypes as dt
from jtf.core.graph import Body, Function, Node, argument
from jtf.core.shapes import TensorShape
from jtf.formats.graphs.library import LibraryFunction
from jtf.runtime.saving import nodes

ADDED_PORTS = 2
_NO_LIMIT = -1


def needs_counter(node: Node) -> bool:
    """A loop that came from a file has whatever TensorFlow or an earlier save gave it."""
    is_loop = node.op in ("While", "StatelessWhile")
    return is_loop and not isinstance(node.attrs["body"], LibraryFunction)


def with_counter(loop: Node) -> Node:
    starts = (nodes.constant(np.array(start, np.int32)) for start in (0, _NO_LIMIT))
    dtypes, shapes = (dt.int32,) * ADDED_PORTS + loop.dtypes, loop.attrs["output_shapes"]
    attrs = {
        **loop.attrs,
        "T": dtypes,
        "cond": _counting(loop.attrs["cond"], is_body=False),
        "body": _counting(loop.attrs["body"], is_body=True),
        "output_shapes": shapes and (TensorShape([]),) * ADDED_PORTS + shapes,
    }
    return loop.replace(inputs=(*starts, *loop.inputs), attrs=attrs, dtypes=dtypes)


def _counting(function: Function, is_body: bool) -> Function:
    def body() -> Body:
        count, limit = argument("count", dt.int32), argument("limit", dt.int32)
        one = nodes.constant(np.array(1, np.int32))
        counted = [nodes.value("AddV2", "counted", count, one, T=dt.int32), limit] * is_body
        return Body(
            [count, limit, *function.inputs], [*counted, *function.outputs], function.targets
        )

    return Function(function.name, body, function.attrs)
