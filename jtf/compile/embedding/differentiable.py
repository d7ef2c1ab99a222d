"""The evaluator for code that JAX may differentiate: it follows TensorFlow's gradients."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from jtf.compile.bound import Bound
from jtf.compile.checks import Alarm
from jtf.compile.control import Tracer
from jtf.compile.embedding.exact import is_inexact
from jtf.compile.embedding.reversible import reversible_while
from jtf.compile.executable import is_numeric
from jtf.compile.passes import prepared
from jtf.compile.settings import cpu_precision, exact_jax
from jtf.core.errors import UnimplementedError
from jtf.core.graph import Function, Node
from jtf.core.registry import gradient_rules
from jtf.core.resources import Cell, VariableCell

_PRODUCTS = ("MatMul", "BatchMatMul", "BatchMatMulV2")


class DifferentiableTracer(Tracer):
    repeat = staticmethod(reversible_while)

    def apply(self, bound: Bound, inputs: Sequence[Any]) -> list[Any]:
        attrs = bound.node.attrs
        if bound.node.op == "IdentityN" and {"_gradient_function", "_gradient_op_type"} & {*attrs}:
            return self._with_custom_gradient(bound.node, inputs)
        if gradient_rules().get(bound.node.op, ...) is None:
            inputs = [lax.stop_gradient(x) if _may_vary(x) else x for x in inputs]
        apply = super().apply
        if bound.node.op in _PRODUCTS and _has_vector(inputs):
            # Only lowering knows the platform, since the function may be exported for another.
            def on_cpu(*operands: Any) -> list[Any]:
                with cpu_precision():
                    return apply(bound, operands)

            return lax.platform_dependent(*inputs, cpu=on_cpu, default=lambda *x: apply(bound, x))
        return apply(bound, inputs)

    def write(self, cell: Cell, value: Any) -> None:
        """As on a tape, a later read's gradient goes to the variable, not to what was assigned."""
        if isinstance(cell, VariableCell) and (cell.dtype.is_floating or cell.dtype.is_complex):
            old = self.read(cell)
            if _may_vary(value):
                value = lax.stop_gradient(value)
            if _may_vary(old) and value is not None and old.shape == value.shape:
                value = _replaced(old, value)
        super().write(cell, value)

    def _with_custom_gradient(self, node: Node, inputs: Sequence[Any]) -> list[Any]:
        """The identity. A variable among the inputs gets its gradient through its value."""
        values = [self.read(x) if isinstance(x, Cell) else x for x in inputs]
        ports = node.attrs.get("_gradient_ports", range(len(inputs)))
        arrays = {i: jnp.asarray(x) for i, x in enumerate(values) if is_numeric(x)}
        smooth = {i: x if i in ports else lax.stop_gradient(x) for i, x in arrays.items()}
        smooth = {i: x for i, x in smooth.items() if is_inexact(x)}
        traced = [cell for cell, value in self.state.items() if isinstance(value, jax.Array)]
        # The backward function is traced later, so it may hold no traced value from here.
        state = {cell: None if cell in traced else value for cell, value in self.state.items()}
        fixed = [None if isinstance(x, jax.Array) else x for x in inputs]
        device_type, shapes = self.device_type, [getattr(x, "shape", ()) for x in values]

        def backward(kept: Any, grads: dict[int, Any]) -> Any:
            with exact_jax():
                tracer = type(self)(device_type, state | dict(zip(traced, kept[1])), Alarm())
                args = [kept[0][i] if x is None else x for i, x in enumerate(fixed)]
                function = _gradient_function(node)
                given = [
                    jnp.conj(grads[i]) if i in grads else _zeros(shapes[i], value)
                    for i, value in enumerate(function.inputs[: len(args)])
                ]
                results = tracer.call(function, [*given, *args])
                return {i: jnp.conj(results[i]) if i in ports else None for i in grads}, None

        identity = jax.custom_vjp(lambda smooth, kept: smooth)
        identity.defvjp(lambda smooth, kept: (smooth, kept), backward)
        outputs = identity(smooth, lax.stop_gradient((arrays, [self.state[c] for c in traced])))
        return [x if isinstance(x, Cell) else outputs.get(i, x) for i, x in enumerate(inputs)]


@jax.custom_jvp
def _replaced(old: Any, new: Any) -> Any:
    return new


@_replaced.defjvp
def _replaced_jvp(primals: Any, tangents: Any) -> Any:
    return _replaced(*primals), tangents[0]


def _has_vector(operands: Sequence[Any]) -> bool:
    return any(map(_may_vary, operands)) and any(1 in x.shape[-2:] for x in operands)


def _may_vary(x: Any) -> bool:
    return isinstance(x, jax.Array) and is_inexact(x)


def _zeros(shape: tuple[int, ...], argument: Any) -> Any:
    return None if argument.dtype.numpy.hasobject else jnp.zeros(shape, argument.dtype.numpy)


def _gradient_function(node: Node) -> Function:
    if "_gradient_function" not in node.attrs:
        raise UnimplementedError.because(
            f"node '{node.name}' has a custom gradient that was not saved with the model",
            "save it with tf.saved_model.SaveOptions(experimental_custom_gradients=True)",
        )
    return prepared(node.attrs["_gradient_function"])
