"""A tuned kernel is the plain one's body, given another way to do its central step."""

from collections.abc import Callable
from typing import Any

from jtf.core.kernels import DEFAULT
from jtf.core.registry import kernel, kernels_of, op_names
from jtf.ops.array import reordering  # noqa: F401  (these declare the ops)
from jtf.ops.math import ranking, reductions  # noqa: F401
from jtf.ops.nn import convolution, fused, pooling  # noqa: F401
from jtf.ops.random import basic  # noqa: F401


def tune(parameter: str, replace: Callable[[Any], Any], **constraints: Any) -> None:
    """Adds a CPU kernel for each plain one that has this fixed parameter."""
    for plain in [each for name in op_names() for each in kernels_of(name)]:
        if plain.device_type == DEFAULT and parameter in plain.fixed:
            fixed = {**plain.fixed, parameter: replace(plain.fixed[parameter])}
            kernel(plain.op, "CPU", runs=plain.runs, fixed=fixed, **constraints)(plain.body)
