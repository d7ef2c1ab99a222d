"""Differentiation, and the registration of gradients."""

from collections.abc import Callable
from typing import Any

from jtf.core import registry
from jtf.core.emit import Applied, Gradients
from jtf.runtime import nest
from jtf.runtime.custom_gradient import custom_gradient, grad_pass_through, recompute_grad
from jtf.runtime.gradient_tape import GradientTape, UnconnectedGradients, gradients


def hessians(
    ys: Any,
    xs: Any,
    gate_gradients: bool = False,
    aggregation_method: Any = None,
    name: str = "hessians",
) -> list[Any]:
    """Inside a traced function, the second derivatives of the sum of `ys` for each of `xs`."""
    sources = nest.flatten(xs)
    return [
        GradientTape.over_graph([x]).jacobian(grad, x)
        for x, grad in zip(sources, gradients(ys, sources))
    ]


class _GradientOf:
    """What a registered gradient is given in place of an Operation."""

    def __init__(self, applied: Applied) -> None:
        self.type, self.inputs, self.outputs = applied.op, applied.inputs, applied.outputs
        self.get_attr = applied.attrs.__getitem__


class RegisterGradient:
    """Decorates `rule(op, *grads)`, the gradient of an op that has none yet."""

    def __init__(self, op_type: str) -> None:
        self._op_type = op_type

    def __call__(self, f: Callable[..., Any]) -> Callable[..., Any]:
        def rule(applied: Applied, *grads: Any) -> Gradients:
            found = f(_GradientOf(applied), *grads)
            return found if isinstance(found, list | tuple) else [found]

        _require_no_gradient(self._op_type)
        registry.gradient(self._op_type)(rule)
        return f


def no_gradient(op_type: str) -> None:
    _require_no_gradient(op_type)
    registry.no_gradient(op_type)


def _require_no_gradient(op_type: str) -> None:
    if op_type in registry.gradient_rules():
        raise KeyError(f"Registering two gradients with name '{op_type}'!")


__all__ = [
    "GradientTape", "RegisterGradient", "UnconnectedGradients", "custom_gradient",
    "grad_pass_through", "gradients", "hessians", "no_gradient", "recompute_grad",
]  # fmt: skip
