"""The tape's rules for pooling. Each op is linear in its gradient, so each rule is another op."""

from jtf.ops.backprop import attrs_of, shape_of
from jtf.ops.declare import Applied, Gradients, Operand, gradient, raw

_WINDOW_ATTRS = ("ksize", "strides", "padding", "data_format")


def _same_window(name: str, applied: Applied, *inputs: Operand) -> Operand:
    attrs = attrs_of(applied, *_WINDOW_ATTRS)
    if attrs["padding"] == "EXPLICIT" and name == "MaxPoolGrad":
        attrs["explicit_paddings"] = applied.attrs["explicit_paddings"]
    return getattr(raw, name)(*inputs, **attrs)


@gradient("AvgPool", "AvgPool3D")
def average_gradient(applied: Applied, grad: Operand) -> Gradients:
    return [_same_window(f"{applied.op}Grad", applied, shape_of(applied.inputs[0]), grad)]


@gradient("AvgPoolGrad", "AvgPool3DGrad")
def average_second_gradient(applied: Applied, grad: Operand) -> Gradients:
    return None, _same_window(applied.op.removesuffix("Grad"), applied, grad)


def _add_max_gradients(forward: str, first: str, second: str) -> None:
    @gradient(forward)
    def max_gradient(applied: Applied, grad: Operand) -> Gradients:
        x, *window = applied.inputs
        dx = _same_window(first, applied, x, applied.outputs[0], grad, *window)
        return dx, *[None for _ in window]

    @gradient(first, second)
    def transposed(applied: Applied, grad: Operand) -> Gradients:
        x, y, _, *window = applied.inputs
        other = _same_window(second if applied.op == first else first, applied, x, y, grad, *window)
        return raw.ZerosLike(x), raw.ZerosLike(y), other, *[None for _ in window]


_add_max_gradients("MaxPool", "MaxPoolGrad", "MaxPoolGradGrad")
_add_max_gradients("MaxPoolV2", "MaxPoolGradV2", "MaxPoolGradGradV2")
_add_max_gradients("MaxPool3D", "MaxPool3DGrad", "MaxPool3DGradGrad")
