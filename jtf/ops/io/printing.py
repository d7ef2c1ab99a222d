"""Ops that print, and the clock."""

import itertools
import logging
import sys
import time
from collections.abc import Sequence

import numpy as np

from jtf.core.resources import FileAccess, Resource
from jtf.formats.files import file_errors
from jtf.ops.backprop import for_first
from jtf.ops.declare import (
    ANY,
    HOST,
    Applied,
    Array,
    DType,
    Effect,
    Gradients,
    Operand,
    gradient,
    no_gradient,
    op,
    require,
)
from jtf.ops.facts import same_shape, scalar_shape
from jtf.ops.io.files import file_access, local_path
from jtf.ops.strings.common import scalar
from jtf.ops.strings.formatting import prefix_summary

_LOG_LEVELS = {
    "log(info)": logging.INFO,
    "log(warning)": logging.WARNING,
    "log(error)": logging.ERROR,
}


class _Runs(Resource):
    """Counts the runs of one node."""

    def __init__(self) -> None:
        self.counter = itertools.count()


def _show(text: bytes, stream: str) -> None:
    print(text.decode(errors="backslashreplace"), end="", file=getattr(sys, stream), flush=True)


@op("Print(input: T, data: U) -> output: T", runs=HOST, T=ANY, U=ANY.listed(), effects=Effect.IO,
    owns=lambda *_: _Runs(), infer_shapes=same_shape)  # fmt: skip
def print_and_forward(
    value: Array,
    data: Sequence[Array],
    *,
    own: _Runs,
    U: Sequence[DType],
    message: bytes = b"",
    first_n: int = -1,
    summarize: int = 3,
) -> Array:
    if first_n < 0 or next(own.counter) < first_n:
        shown = [b"[%s]" % prefix_summary(x, dtype, summarize) for x, dtype in zip(data, U)]
        _show(b"".join([message, *shown, b"\n"]), "stderr")
    return value


@gradient("Print")
def print_gradient(applied: Applied, grad: Operand) -> Gradients:
    return for_first(applied, grad)


@op("PrintV2(input: string)", runs=HOST, effects=Effect.IO, owns=file_access)
def print_text(
    text: Array, *, own: FileAccess, output_stream: str = "stderr", end: bytes = b"\n"
) -> None:
    """Writes to stdout, stderr, the log, or the end of a file named as file://path."""
    message = scalar(text, "input")
    if output_stream.startswith("file://"):
        path = own.writable(local_path(output_stream))
        with file_errors(path), path.open("ab") as file:
            file.write(message + end)
    elif output_stream in _LOG_LEVELS:
        shown = message.decode(errors="backslashreplace")
        logging.getLogger("jtf").log(_LOG_LEVELS[output_stream], shown)
    else:
        require(output_stream in ("stdout", "stderr"), f"there is no stream {output_stream!r}")
        _show(message + end, output_stream)


@op("Timestamp() -> ts: float64", runs=HOST, effects=Effect.IO, infer_shapes=scalar_shape)
def timestamp() -> Array:
    """Seconds since the Unix epoch."""
    return np.array(time.time())


no_gradient("Timestamp")
