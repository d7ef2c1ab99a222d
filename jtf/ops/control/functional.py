"""Ops that run functions: calls, conditionals, loops and maps."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from jtf.core.context import truth
from jtf.core.errors import InternalError, UnimplementedError
from jtf.core.graph import Function
from jtf.ops.common import zeros
from jtf.ops.declare import (
    ANY,
    HOST,
    STRUCTURAL,
    UNKNOWN_SHAPE,
    Array,
    DType,
    TensorShape,
    context,
    dt,
    is_known,
    op,
    require,
    xp,
)

_MANY = ANY.listed()
_CALL: dict[str, Any] = {"runs": STRUCTURAL, "Tin": _MANY, "Tout": _MANY}


@op("_Call(args: known Tin) -> output: Tout", **_CALL)
def call(args: Sequence[Any], *, f: Function) -> list[Any]:
    """A node whose op is the name of a library function."""
    return context().call(f, args)


@op("PartitionedCall(args: known Tin) -> output: Tout", **_CALL)
@op("StatefulPartitionedCall(args: known Tin) -> output: Tout", **_CALL)
def partitioned_call(
    args: Sequence[Any],
    *,
    f: Function,
    config: str = "",
    config_proto: str = "",
    executor_type: str = "",
) -> list[Any]:
    """The other attributes configure TensorFlow's executor, and never change a value."""
    return context().call(f, args)


@op("BatchFunction(in_tensors: known Tin, captured_tensors: known Tcaptured) -> out_tensors: Tout",
    Tcaptured=_MANY, **_CALL)  # fmt: skip
def batch_function(
    args: Sequence[Any],
    captured: Sequence[Any],
    *,
    f: Function,
    num_batch_threads: int,
    max_batch_size: int,
    batch_timeout_micros: int,
    max_enqueued_batches: int = 10,
    allowed_batch_sizes: Sequence[int] = (),
    container: str = "",
    shared_name: str = "",
    batching_queue: str = "",
    low_priority_max_batch_size: int = 0,
    low_priority_batch_timeout_micros: int = 0,
    low_priority_allowed_batch_sizes: Sequence[int] = (),
    low_priority_max_enqueued_batches: int = 0,
    mixed_priority_policy: Literal[
        "low_priority_padding_with_max_batch_size",
        "low_priority_padding_with_next_allowed_batch_size",
        "priority_isolation",
        "priority_merge",
    ] = "low_priority_padding_with_max_batch_size",
    batch_padding_policy: Literal[
        "PAD_UP", "BATCH_DOWN", "MINIMIZE_TPU_COST_PER_REQUEST"
    ] = "PAD_UP",
    enable_large_batch_splitting: bool = False,
    enable_priority_aware_batch_scheduler: bool = False,
    enable_priority_aware_batch_scheduler_resplit: bool = False,
    per_criticality_batch_timeout_micros: Sequence[int] = (),
    enable_batching_task_lazy_cancellation: bool = False,
    num_warmup_batch_threads: int = 0,
) -> list[Any]:
    """Each call is its own batch. The attributes say only how a server would pool calls."""
    return context().call(f, [*args, *captured])


def _declared_shapes(
    *inputs: Any, Tout: Sequence[DType], output_shapes: Sequence[TensorShape]
) -> Sequence[TensorShape]:
    return output_shapes or [UNKNOWN_SHAPE] * len(Tout)


_BRANCH: dict[str, Any] = {**_CALL, "infer_shapes": _declared_shapes}


@op("If(cond: known Tcond, input: known Tin) -> output: Tout", Tcond=ANY, **_BRANCH)
@op("StatelessIf(cond: known Tcond, input: known Tin) -> output: Tout", Tcond=ANY, **_BRANCH)
def if_then_else(
    cond: Array,
    args: Sequence[Any],
    *,
    then_branch: Function,
    else_branch: Function,
    output_shapes: Sequence[TensorShape] = (),
) -> list[Any]:
    return context().branch(truth(cond).astype(np.int32), [else_branch, then_branch], args)


@op("Case(branch_index: known int32, input: known Tin) -> output: Tout", **_BRANCH)
@op("StatelessCase(branch_index: known int32, input: known Tin) -> output: Tout", **_BRANCH)
def case(
    index: Array,
    args: Sequence[Any],
    *,
    branches: Sequence[Function],
    output_shapes: Sequence[TensorShape] = (),
) -> list[Any]:
    """An index that is out of range takes the last branch."""
    require(index.ndim == 0, f"branch_index must be a scalar, not {list(index.shape)}")
    where, last = np.where if is_known(index) else xp.where, np.int32(len(branches) - 1)
    return context().branch(where((index < 0) | (index > last), last, index), branches, args)


def _loop_shapes(args: Sequence[Any], *, output_shapes: Sequence[TensorShape]) -> Any:
    return output_shapes or [UNKNOWN_SHAPE] * len(args)


@op("While(input: known T) -> output: T", runs=STRUCTURAL, infer_shapes=_loop_shapes, T=_MANY)
@op("StatelessWhile(input: known T) -> output: T", runs=STRUCTURAL, infer_shapes=_loop_shapes,
    T=_MANY)  # fmt: skip
def while_loop(
    args: Sequence[Any],
    *,
    cond: Function,
    body: Function,
    output_shapes: Sequence[TensorShape] = (),
    parallel_iterations: int = 10,
) -> list[Any]:
    require(len(cond.outputs) == 1, f"the condition '{cond.name}' must give one tensor")
    require(
        len(body.inputs) == len(body.outputs) == len(args),
        f"the body '{body.name}' must take and give {len(args)} tensors",
    )
    return context().loop(cond, body, args)


@op("For(start: int32, limit: int32, delta: int32, input: T) -> output: T", runs=HOST, T=_MANY)
def for_loop(start: Array, limit: Array, delta: Array, args: Any, *, body: Function) -> list[Any]:
    require(delta != 0 or start == limit, "delta is 0, so the loop would never end")
    require((limit - start) * np.sign(delta) >= 0, f"a step of {delta} leads away from the limit")
    for index in range(int(start), int(limit), int(delta) or 1):
        args = context().call(body, [np.asarray(index, np.int32), *args])
    return args


def _mapped_shapes(args: Any, captured: Any, *, output_shapes: Sequence[TensorShape]) -> Any:
    require(all(arg.shape.rank != 0 for arg in args), "an argument is a scalar, so it has no rows")
    rows = {arg.shape[0] for arg in args} - {None}
    require(len(rows) <= 1, f"the arguments have different numbers of rows: {sorted(rows)}")
    return [TensorShape([*rows] or [None]) + shape for shape in output_shapes]


@op("MapDefun(arguments: Targuments, captured_inputs: known Tcaptured) -> output: output_types",
    runs=STRUCTURAL, infer_shapes=_mapped_shapes, Targuments=_MANY,
    Tcaptured=ANY.default(()).listed(), output_types=_MANY)  # fmt: skip
def map_defun(
    args: Sequence[Array],
    captured: Sequence[Any],
    *,
    f: Function,
    Targuments: Sequence[DType],
    Tcaptured: Sequence[DType],
    output_types: Sequence[DType],
    output_shapes: Sequence[TensorShape],
    max_intra_op_parallelism: int = 1,
) -> list[Array]:
    """Calls `f` on each row of `args` and stacks the results."""
    require(
        len(output_types) == len(output_shapes), "output_types and output_shapes differ in size"
    )
    require(args and all(x.ndim for x in args), "each argument must have rank 1 or more")
    rows = sorted({x.shape[0] for x in args})
    require(len(rows) == 1, f"the arguments have different numbers of rows: {rows}")
    if rows == [0]:
        if not all(shape.is_fully_defined() for shape in output_shapes):
            raise InternalError.because(
                "with no rows, the shape of a result is unknown", "give full output_shapes"
            )
        return [zeros((0, *s), dtype.numpy) for s, dtype in zip(output_shapes, output_types)]
    for role, found, declared in (
        ("takes", f.inputs, (*Targuments, *Tcaptured)[: len(f.inputs)]),
        ("gives", f.outputs, output_types),
    ):
        ours, theirs = [value.dtype.name for value in found], [dtype.name for dtype in declared]
        require(ours == theirs, f"function '{f.name}' {role} {ours}, but the node has {theirs}")
    results = context().map_rows(f, args, captured)
    for result, shape in zip(results, output_shapes):
        require(
            shape.is_compatible_with(result.shape[1:]),
            f"function '{f.name}' gives shape {list(result.shape[1:])}, but {shape} is declared",
        )
    return results


def _wanted_shapes(args: Sequence[Any], grads: Any, *, wrt: Sequence[int]) -> Any:
    return [args[index].shape for index in wrt]


@op("_Vjp(inputs: known Tin, grads: Tgrad) -> outputs: Tout", infer_shapes=_wanted_shapes,
    Tgrad=_MANY, **_CALL)  # fmt: skip
def vjp(
    args: Sequence[Any],
    grads: Sequence[Array],
    *,
    f: Function,
    wrt: Sequence[int],
    of: Sequence[int],
) -> list[Array]:
    """JAX's gradients for the inputs `wrt` of `f`, given those of its outputs `of`."""
    return context().pull_back(f, args, wrt, dict(zip(of, grads)))


@op("SymbolicGradient(input: known Tin) -> output: Tout", **_CALL)
def symbolic_gradient(values: Sequence[Any], *, f: Function) -> list[Array]:
    """Takes the inputs of `f` and then a gradient for each output. Integers get zeros."""
    args, grads = values[: len(f.inputs)], values[len(f.inputs) :]
    require(len(grads) == len(f.outputs), f"function '{f.name}' needs a gradient for each output")
    if not all(value.dtype.is_numeric or value.dtype is dt.bool_ for value in f.inputs):
        raise UnimplementedError.because(
            f"jtf cannot differentiate '{f.name}', which takes a string, list or resource",
            "export the graph with tf.function in place of Defun",
        )
    wrt, of = (
        [i for i, value in enumerate(side) if value.dtype.is_floating or value.dtype.is_complex]
        for side in (f.inputs, f.outputs)
    )
    found = dict(zip(wrt, context().pull_back(f, args, wrt, {i: grads[i] for i in of})))
    return [found[i] if i in found else zeros(x.shape, x.dtype) for i, x in enumerate(args)]
