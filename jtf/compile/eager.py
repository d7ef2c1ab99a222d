"""Runs one node on its own: in NumPy where that is possible and not slower, else compiled."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from jtf.compile.at_once import Runner, numpy_runner, on_host, runs_in_numpy
from jtf.compile.bound import Bound, describe_node
from jtf.compile.cluster import Cluster
from jtf.compile.evaluation import Evaluator
from jtf.compile.regions import Region
from jtf.compile.settings import default_device_type
from jtf.compile.support import bound_kernel, host_reason
from jtf.core.context import NotCompilable
from jtf.core.errors import UnimplementedError
from jtf.core.graph import Node, argument
from jtf.core.kernels import Runs
from jtf.core.opdef import Need

LARGE = 1 << 16
"""The number of elements from which XLA's kernels are worth their launch."""

CALLS_BEFORE_COMPILING = 2
SMALL_CALLS_BEFORE_COMPILING = 256

# Ops by the beginnings of their names.
_LENGTHY = (
    "Resize", "ScaleAndTranslate", "Adjust", "RGBToHSV", "HSVToRGB", "ImageProjectiveTransform",
    "CropAndResize", "ExtractGlimpse", "DrawBoundingBoxes", "CombinedNonMaxSuppression", "CTCLoss",
    "RandomUniform", "RandomStandardNormal", "RandomPoisson", "TruncatedNormal", "Multinomial",
    "StatelessRandomUniform", "RandomShuffle", "StatelessShuffle",
)  # fmt: skip
"""These take dozens of NumPy calls. The other stateless samplers must repeat to the last bit."""

_SCATTERING = ("SetSize", "SparseSoftmax", "SparseTensorDenseMatMul", "RaggedBincount")
"""On the CPU, XLA sorts and scatters more slowly than NumPy and SciPy do."""


def eager_runner(node: Node) -> Runner:
    """A function from the node's flat inputs to its outputs. Build it once and keep it."""
    device_type = default_device_type()
    bound = bound_kernel(node, device_type)
    if node.functions:
        from jtf.compile.program import node_program

        return node_program(node)
    if not runs_in_numpy(bound):
        return _compiled(bound, device_type, {Need.STATIC})
    run = host_runner(bound)
    is_lengthy = node.op.startswith(_LENGTHY)
    only_moves = bound.runs is Runs.STRUCTURAL and not is_lengthy
    gains_nothing = only_moves or node.op.startswith(_SCATTERING)
    if (
        (gains_nothing and device_type == "CPU")
        or not node.inputs
        or host_reason(node, device_type)
    ):
        return run
    if is_lengthy and device_type == "CPU":
        return _compiled(bound, device_type, {Need.STATIC}, run)
    in_numpy = numpy_runner(bound)
    compiled: list[Runner] = []

    def by_size(inputs: Sequence[Any]) -> list[Any]:
        for x in inputs:
            if type(x) is not np.ndarray or x.size >= LARGE:
                break
        else:
            return in_numpy(inputs)
        if all(getattr(x, "size", 0) < LARGE for x in inputs):
            return run(inputs)
        if not compiled:
            compiled.append(_compiled(bound, device_type, {Need.STATIC}, run))
        return compiled[0](inputs)

    return by_size


def host_runner(bound: Bound) -> Runner:
    in_numpy = numpy_runner(bound)

    def run(inputs: Sequence[Any]) -> list[Any]:
        for x in inputs:
            if type(x) is not np.ndarray:
                return in_numpy(on_host(inputs))
        return in_numpy(inputs)

    return run


def _compiled(
    bound: Bound, device_type: str, known: set[Need], in_numpy: Runner | None = None
) -> Runner:
    # Fresh arguments, since one value may feed two inputs and only one of them be static.
    inputs = [argument(arg.name, v.dtype) for arg, v in zip(bound.args, bound.node.inputs)]
    node = bound.node.replace(inputs=tuple(inputs), controls=())

    def fallback(obstacle: NotCompilable | None) -> Runner:
        if in_numpy:
            return in_numpy
        if obstacle and obstacle.needed is not None and Need.IF_KNOWN not in known:
            return _compiled(bound, device_type, {Need.STATIC, Need.IF_KNOWN})
        if bound.runs is not Runs.XLA:
            return host_runner(bound)
        reason = obstacle.reason if obstacle else "its inputs are not numeric"
        raise UnimplementedError.because(f"the op cannot be compiled: {reason}").at(
            describe_node(node)
        )

    return Cluster(
        Region([node], inputs, node.outputs),
        device_type,
        fallback,
        required={value for value, need in zip(inputs, bound.needs) if need in known},
        patience=partial(_calls_before_compiling, bound) if in_numpy else None,
    )


def _calls_before_compiling(bound: Bound, inputs: Sequence[Any]) -> int:
    """A static vector is taken for the shape of a result."""
    sizes = [
        math.prod(x.tolist()) if need is Need.STATIC and x.ndim == 1 else getattr(x, "size", 0)
        for x, need in zip(inputs, bound.needs)
    ]
    is_large = max(sizes) >= LARGE or not bound.node.op.startswith(_LENGTHY)
    return CALLS_BEFORE_COMPILING if is_large else SMALL_CALLS_BEFORE_COMPILING


Evaluator.compiled_runner = eager_runner
