"""TF1 control flow. In a graph, the compiler replaces all of these with If and While."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from jtf.core.errors import InvalidArgumentError, UnimplementedError
from jtf.ops.control.basics import identity
from jtf.ops.declare import ANY, HOST, STRUCTURAL, Array, TensorShape, op, require


def switch(data: Any, predicate: Array) -> Any:
    raise UnimplementedError.because(
        "a Switch leaves one output without a value, so it runs only in a graph", "use cond"
    )


def merge(inputs: Sequence[Any]) -> tuple[Any, np.ndarray]:
    return inputs[0], np.asarray(0, np.int32)


def enter(
    data: Any, *, frame_name: str, is_constant: bool = False, parallel_iterations: int = 10
) -> Any:
    return data


for _prefix, _mark in (("", ""), ("Ref", "ref")):
    for _spec, _body in (
        ("Switch(data: {0} T, pred: bool) -> output_false: {0} T, output_true: {0} T", switch),
        ("Merge(inputs: {0} N*T) -> output: {0} T, value_index: int32", merge),
        ("Enter(data: {0} T) -> output: {0} T", enter),
        ("Exit(data: {0} T) -> output: {0} T", identity),
        ("NextIteration(data: {0} T) -> output: {0} T", identity),
    ):
        op(_prefix + _spec.format(_mark), runs=HOST, T=ANY)(_body)

op("_SwitchN(data: T, output_index: int32) -> outputs: num_outs*T", runs=HOST, T=ANY)(switch)
op("LoopCond(input: bool) -> output: bool", runs=STRUCTURAL)(identity)


@op("RefSelect(index: int32, inputs: ref N*T) -> output: ref T", runs=HOST, T=ANY)
def ref_select(index: Array, refs: Sequence[Any]) -> Any:
    require(index.ndim == 0 and 0 <= index < len(refs), f"index {index} is not in [0, {len(refs)})")
    return refs[int(index)]


@op("_Dead() -> output: T", runs=HOST, infer_shapes=lambda: TensorShape(None), T=ANY)
def dead() -> Any:
    """Stands for a fetched tensor in a branch that does not compute it."""
    raise InvalidArgumentError.because(
        "the tensor has no value, since it is in a branch that was not taken",
        "fetch the output of the conditional instead",
    )
