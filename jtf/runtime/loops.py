"""Tracing a loop, as While."""

from collections.abc import Callable, Sequence
from typing import Any

from jtf.core import dtypes as dt
from jtf.core.emit import raw
from jtf.core.shapes import TensorShape
from jtf.runtime import nest
from jtf.runtime.branches import op_for
from jtf.runtime.composite import CompositeTensor, TypeSpec
from jtf.runtime.conversion import convert_to_tensor
from jtf.runtime.dispatch import apply
from jtf.runtime.specs import TensorSpec, type_spec_from_value
from jtf.runtime.structures import as_tensors, assemble, components, placeholders
from jtf.runtime.tensor_array import TensorArraySpec
from jtf.runtime.tracing import Graph

Step = Callable[[list[Any]], Any]


def trace_loop(
    test: Step,
    step: Step,
    initial: Sequence[Any],
    invariants: Sequence[Any] | None = None,
    labels: Sequence[str] | None = None,
    name: str = "while",
) -> list[Any]:
    """Replaces a list of tensors and composite tensors by `step` of it, for as long as `test`.

    An invariant is a TypeSpec, a shape, or None to keep the initial shape. `labels` name the
    values in errors.
    """
    initial = [x if isinstance(x, CompositeTensor) else convert_to_tensor(x) for x in initial]
    labels = labels or [f"loop variable {index}" for index in range(len(initial))]
    specs = [*map(_loop_spec, initial, invariants or [None] * len(initial), labels)]
    while True:
        body = Graph(f"{name}_body", is_inline=True)
        with body.as_default():
            results = [*map(_like, step(placeholders(body, specs)), specs, labels)]
            outputs = components(results)
        # Where less is known of a shape after a step than before, the loop can assume only that.
        relaxed = [*map(_relaxed, specs, results, labels)]
        if relaxed == specs:
            break
        specs = relaxed
    cond = Graph(f"{name}_cond", is_inline=True)
    with cond.as_default():
        going = as_predicate(test(placeholders(cond, specs)))
    flat = emit_while(cond, going, body, outputs, components(initial), name)
    return assemble([*map(_final_spec, specs, results)], flat)


def trace_limited_loop(
    test: Step,
    step: Step,
    initial: Sequence[Any],
    invariants: Sequence[Any],
    labels: Sequence[str],
    maximum_iterations: Any,
    name: str = "while",
) -> list[Any]:
    """As `trace_loop`, but it ends after `maximum_iterations` unless that is None."""
    if maximum_iterations is None:
        return trace_loop(test, step, initial, invariants, labels, name)
    limit = convert_to_tensor(maximum_iterations)
    if limit.shape.rank not in (0, None):
        raise ValueError(f"maximum_iterations must be a scalar, but has the shape {limit.shape}.")
    return trace_loop(
        lambda values: raw.LogicalAnd(values[0] < limit, as_predicate(test(values[1:]))),
        lambda values: [values[0] + 1, *step(values[1:])],
        [convert_to_tensor(0, limit.dtype), *initial],
        [None, *invariants],
        ["the count of iterations", *labels],
        name,
    )[1:]


def as_predicate(value: Any) -> Any:
    """A condition as a scalar bool tensor."""
    tensor = convert_to_tensor(value)
    if tensor.dtype is not dt.bool_:
        raise TypeError(f"A condition must have the dtype bool, but is {tensor!r}.")
    if tensor.shape.rank == 0:
        return tensor
    if any(size not in (None, 1) for size in tensor.shape.dims or ()):
        raise ValueError(f"A condition must be a scalar, but has the shape {tensor.shape}.")
    return raw.Reshape(tensor, convert_to_tensor([], dt.int32))


def emit_while(
    cond: Graph, going: Any, body: Graph, outputs: Sequence[Any], initial: Sequence[Any], name: str
) -> list[Any]:
    """Applies While to two traced graphs. What they capture is carried along unchanged."""
    going, outputs = cond.capture(going), [*map(body.capture, outputs)]
    body.share_captures([cond])
    inputs = [*initial, *body.captures]
    functions = [cond.finish([going]), body.finish([*outputs, *body.captures])]
    attrs = {
        "T": tuple(tensor.dtype for tensor in inputs),
        "cond": functions[0],
        "body": functions[1],
        "output_shapes": tuple(tensor.shape for tensor in (*body.inputs, *body.captures)),
        "parallel_iterations": 10,
    }
    return apply(op_for("While", functions), inputs, attrs, name)[: len(initial)]


def _loop_spec(value: Any, invariant: Any, label: str) -> Any:
    spec = type_spec_from_value(value)
    if invariant is None or isinstance(spec, TensorArraySpec):
        return spec
    if not isinstance(invariant, TypeSpec):
        invariant = type(spec)(TensorShape(invariant), *spec.fields()[1:])
    if not invariant.is_compatible_with(value):
        raise ValueError(f"The shape invariant {invariant} does not fit {label}, which is {spec}.")
    return TensorSpec(invariant.shape, spec.dtype) if isinstance(spec, TensorSpec) else invariant


def _like(value: Any, spec: Any, label: str) -> Any:
    if value is None or nest.is_nested(value):
        raise ValueError(f"{label} is {spec} before the loop, but {value!r} after one iteration.")
    if not isinstance(spec, TensorSpec):
        return value
    tensor = convert_to_tensor(value, dtype_hint=spec.dtype)
    if tensor.dtype is not spec.dtype:
        raise TypeError(
            f"{label} has dtype {spec.dtype.name} before the loop, but dtype {tensor.dtype.name} "
            "after one iteration."
        )
    return tensor


def _relaxed(spec: Any, result: Any, label: str) -> Any:
    if not spec.is_compatible_with(result):
        raise ValueError(
            f"{label} enters the loop as {spec}, but is {type_spec_from_value(result)} after one "
            "iteration. To let its shape vary, give it a less specific one in `shape_invariants`."
        )
    if isinstance(spec, TensorArraySpec):
        return spec
    return spec.most_specific_common_supertype([type_spec_from_value(result)])


def _final_spec(spec: Any, result: Any) -> Any:
    """A TensorArray learns its element shape from the writes in the loop."""
    return result.type_spec if isinstance(spec, TensorArraySpec) else spec


def map_rows(function: Step, tensors: Sequence[Any]) -> Any:
    """Applies a function of a list of rows to all rows at once, and stacks each of its results."""
    graph = Graph("map_rows", is_inline=True)
    rows = [graph.placeholder(tensor.dtype, tensor.shape[1:]) for tensor in tensors]
    with graph.as_default():
        results = as_tensors(function(rows))
    leaves = nest.flatten(results)
    if any(isinstance(leaf, CompositeTensor) for leaf in leaves):
        raise TypeError("A vectorised function must return dense tensors; use tf.map_fn.")
    stacked = iter(emit_map(graph, components(results), tensors))
    return nest.pack_sequence_as(results, [x if x is None else next(stacked) for x in leaves])


def emit_map(
    graph: Graph, outputs: Sequence[Any], tensors: Sequence[Any], declared: Sequence[Any] = ()
) -> list[Any]:
    """Applies MapDefun to a traced graph whose inputs are one row of each of the tensors.

    The op checks each row's results against the specs in `declared`, if there are any.
    """
    function, rows = graph.finish(outputs), declared or outputs
    attrs = {
        "Targuments": tuple(tensor.dtype for tensor in tensors),
        "Tcaptured": tuple(tensor.dtype for tensor in graph.captures),
        "output_types": tuple(row.dtype for row in rows),
        "output_shapes": tuple(row.shape for row in rows),
        "f": function,
        "max_intra_op_parallelism": 1,
    }
    if not outputs and not function.targets:
        return []
    results = apply("MapDefun", [*tensors, *graph.captures], attrs, graph.name)
    for result, row in zip(results, rows):
        result.set_shape(tensors[0].shape[:1].with_rank(1) + row.shape)
    return results
