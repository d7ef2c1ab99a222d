"""The custom gradients that a SavedModel holds, as attributes of its IdentityN nodes.

In the file, a node names a registered gradient, whose function takes the gradient of each output
and then some captures, which the object graph lists. In the IR the function takes each output's
gradient and then each input, so the captured tensors become further inputs of the node.
"""

from collections.abc import Callable, Sequence
from typing import Any

from jtf.core import registry
from jtf.core.graph import CALL, Body, Function, Node, Value, argument
from jtf.formats.graphs.calls import require_bounded

GRADIENT_NAME = "_gradient_op_type"
GRADIENT_FUNCTION, GRADIENT_PORTS = "_gradient_function", "_gradient_ports"


def missing_gradient(name: str, reason: str = "jtf cannot find all of it in the file") -> Function:
    """Stands for a gradient that cannot be had. That matters only to a caller who asks for it."""

    def fail() -> Body:
        raise LookupError(
            f"The model uses the custom gradient {name}, but {reason}. Export it again with "
            "tf.saved_model.save and experimental_custom_gradients=True."
        )

    return Function(name, fail)


class SavedGradients:
    def __init__(self, graph_def: Any, objects: Any, value_of: Callable[[int], Value]) -> None:
        """`value_of` makes a node for a variable or constant, given its number in `objects`."""
        self._objects, self._value_of = objects, value_of
        self._functions = {
            each.registered_op_type.encode(): each.gradient_func
            for each in graph_def.library.registered_gradients
            if each.gradient_func in objects.concrete_functions
        }

    def function_name(self, node_def: Any) -> str | None:
        if node_def.op != "IdentityN" or GRADIENT_NAME not in node_def.attr:
            return None
        return self._functions.get(node_def.attr[GRADIENT_NAME].s)

    def captured_tensors(self, name: str) -> dict[int, Any]:
        """The CapturedTensor messages among what the gradient function is bound to."""
        nodes, bound = self._objects.nodes, self._objects.concrete_functions[name].bound_inputs
        return {
            number: nodes[number].captured_tensor
            for number in bound
            if 0 <= number < len(nodes) and nodes[number].HasField("captured_tensor")
        }

    def attached(self, node: Node, saved: Any, captures: dict[int, Value]) -> Node:
        """The node with its gradient, which is the library's function `saved`."""
        described = self._objects.concrete_functions[saved.name]
        results = _leaf_kinds(described.output_signature)
        count, inputs = len(node.dtypes), (*node.inputs, *captures.values())
        dtypes = (*node.dtypes, *(value.dtype for value in captures.values()))
        if len(results) != count or not {"none_value", "tensor_spec_value"}.issuperset(results):
            absent = missing_gradient(saved.name, "it does not return dense tensors")
            return node.replace(attrs={**node.attrs, GRADIENT_FUNCTION: absent})
        ports = tuple(port for port, kind in enumerate(results) if kind != "none_value")

        def body() -> Body:
            grads, args = ([argument(n, dtype) for dtype in dtypes] for n in ("grad", "input"))
            given = dict(zip(captures, args[count:]))
            bound = [
                given.get(number) or self._value_of(number) for number in described.bound_inputs
            ]
            signature = {"Tin": saved.input_dtypes, "Tout": saved.output_dtypes, "f": saved}
            call = registry.make_node(CALL, [*grads[:count], *bound], signature, saved.name)
            require_bounded([call])
            found = dict(zip(ports, call.outputs))
            return Body([*grads, *args], [found.get(p) or _zeros(g) for p, g in enumerate(grads)])

        gradient = {GRADIENT_FUNCTION: Function(saved.name, body), GRADIENT_PORTS: ports}
        return node.replace(
            inputs=inputs, dtypes=dtypes, attrs={**node.attrs, "T": dtypes, **gradient}
        )


def _zeros(like: Value) -> Value:
    if not like.dtype.is_numeric:
        return like
    return Value(registry.make_node("ZerosLike", [like], {"T": like.dtype}, "zeros"), 0)


def _leaf_kinds(structure: Any) -> Sequence[str]:
    kind = structure.WhichOneof("kind")
    if kind not in ("list_value", "tuple_value"):
        return [kind]
    return [leaf for item in getattr(structure, kind).values for leaf in _leaf_kinds(item)]
