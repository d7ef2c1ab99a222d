"""Random numbers are drawn once. XLA would draw them again inside each op that reads them."""

from functools import partial
from typing import Any

from jtf.ops.cpu.fusion import written_out
from jtf.ops.cpu.tuning import tune
from jtf.ops.declare import FLOAT, Array, context
from jtf.ops.random.basic import Sampler


def _drawn_once(sample: Sampler, *args: Any) -> Array:
    return written_out(sample(*args)) if context().tracing else sample(*args)


tune("sample", lambda plain: partial(_drawn_once, plain), dtype=FLOAT)
