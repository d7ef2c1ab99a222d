"""Tracing a choice between branches, as If or Case."""

from collections.abc import Callable, Sequence
from typing import Any

from jtf.core.graph import Function
from jtf.runtime import nest
from jtf.runtime.dispatch import apply
from jtf.runtime.structures import as_tensors, assemble, components, specs_of
from jtf.runtime.tracing import Graph, effects_of


def op_for(op: str, functions: Sequence[Function]) -> str:
    """The op, or its Stateless twin if the functions have no effects."""
    return op if any(effects_of(f.nodes) for f in functions) else f"Stateless{op}"


def trace_branch(branch: Callable[[], Any], name: str) -> tuple[Graph, Any]:
    graph = Graph(name, is_inline=True)
    with graph.as_default():
        return graph, branch()


def choose(op: str, selector: Any, branches: Sequence[Callable[[], Any]], name: str) -> Any:
    """The result of one branch. `op` is If, whose first branch is for true, or Case."""
    traced = [trace_branch(branch, f"{name}_branch{i}") for i, branch in enumerate(branches)]
    return join(op, selector, [graph for graph, _ in traced], [r for _, r in traced], name)


def join(op: str, selector: Any, graphs: Sequence[Graph], results: Sequence[Any], name: str) -> Any:
    """Applies the op to branches that have been traced, given the nest that each returned."""
    converted = []
    for graph, result in zip(graphs, results):
        with graph.as_default():
            converted.append(as_tensors(result))
    for other in converted[1:]:
        nest.assert_same_structure(converted[0], other, check_types=False)
    columns = zip(*(nest.flatten(specs_of(result)) for result in converted))
    specs = nest.pack_sequence_as(converted[0], [*map(_common_spec, columns)])
    outputs = []
    for graph, result in zip(graphs, converted):
        with graph.as_default():
            outputs.append([*map(graph.capture, components(result))])
    graphs[0].share_captures(graphs[1:])
    functions = tuple(graph.finish(flat) for graph, flat in zip(graphs, outputs))
    shapes = [tensor.shape for tensor in outputs[0]]
    for flat in outputs[1:]:
        shapes = [a.most_specific_compatible_shape(b.shape) for a, b in zip(shapes, flat)]
    attrs: dict[str, Any] = {
        "Tin": tuple(tensor.dtype for tensor in graphs[0].captures),
        "Tout": tuple(tensor.dtype for tensor in outputs[0]),
        "output_shapes": tuple(shapes),
    }
    if op == "If":
        attrs |= {"Tcond": selector.dtype, "then_branch": functions[0], "else_branch": functions[1]}
    else:
        attrs["branches"] = functions
    inputs = [selector, *graphs[0].captures]
    return assemble(specs, apply(op_for(op, functions), inputs, attrs, name))


def _common_spec(specs: Sequence[Any]) -> Any:
    if all(spec is None for spec in specs):
        return None
    if any(spec is None for spec in specs):
        raise ValueError(f"A result is None in only some of the branches: {list(specs)}")
    if (common := specs[0].most_specific_common_supertype(specs[1:])) is None:
        raise TypeError(f"The branches must return the same types, but return {list(specs)}")
    return common
