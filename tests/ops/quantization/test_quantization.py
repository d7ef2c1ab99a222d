import numpy as np
import pytest

import jtf
from tests.harness import Case, f32, i32, normal, op_tests, program

X, GRADS = normal(6, 3) * 2, normal(6, 3)
# Every other one of these is halfway between two levels, give or take its last bit.
HALFWAY = f32(np.arange(-2500, 2500) * 0.5 * 2.3 / 4095)
RANGE = {"min": f32(-0.7), "max": f32(1.6)}
RANGES = {"min": f32([-1, 0, 0.5]), "max": f32([1, 0, 2])}
GIVEN = {"input_min": f32(-0.7), "input_max": f32(1.6), "range_given": True}
GIVEN_EACH = {"input_min": f32([-1, -2, 0]), "input_max": f32([1, 0.5, 2]), "axis": 1}

test_fake_quant = op_tests(
    {
        "args": Case(
            "FakeQuantWithMinMaxArgs", inputs=X, min=-1.0, max=2.0, num_bits=3
        ).with_gradient(),
        "args halfway": Case(
            "FakeQuantWithMinMaxArgs", inputs=HALFWAY, min=-0.7, max=1.6, num_bits=12
        ),
        "empty range": Case("FakeQuantWithMinMaxArgs", inputs=X, min=1.0, max=1.0),
        "vars": Case(
            "FakeQuantWithMinMaxVars", inputs=X, narrow_range=True, **RANGE
        ).with_gradient(),
        "vars halfway": Case("FakeQuantWithMinMaxVars", inputs=HALFWAY, num_bits=12, **RANGE),
        "one bit": Case("FakeQuantWithMinMaxVars", inputs=X, num_bits=1, **RANGE),
        "channels": Case("FakeQuantWithMinMaxVarsPerChannel", inputs=X, **RANGES).with_gradient(),
        "too few ranges": Case("FakeQuantWithMinMaxVarsPerChannel", inputs=X.T, **RANGES),
        "args backprop": Case("FakeQuantWithMinMaxArgsGradient", gradients=GRADS, inputs=X * 3),
        "vars backprop": Case(
            "FakeQuantWithMinMaxVarsGradient", gradients=GRADS, inputs=X, **RANGE
        ),
        "channels backprop": Case(
            "FakeQuantWithMinMaxVarsPerChannelGradient", gradients=GRADS, inputs=X, **RANGES
        ),
    }
)

test_round_trip = op_tests(
    {
        "v2": Case("QuantizeAndDequantizeV2", input=X, num_bits=4, **GIVEN).with_gradient(),
        "half up": Case(
            "QuantizeAndDequantizeV2",
            input=f32([-1.5, 0.5, 2.5, 127]),
            input_min=f32(0),
            input_max=f32(0),
            round_mode="HALF_UP",
        ),
        "measured by column": Case("QuantizeAndDequantizeV2", input=X, num_bits=3, **GIVEN_EACH),
        "backwards range": Case(
            "QuantizeAndDequantizeV2", input=X, **(GIVEN | {"input_min": f32(2)})
        ),
        "v3": Case(
            "QuantizeAndDequantizeV3", input=X, num_bits=i32(3), signed_input=False, **GIVEN
        ),
        "v4": Case("QuantizeAndDequantizeV4", input=X, narrow_range=True, **GIVEN).with_gradient(),
        "backprop": Case("QuantizeAndDequantizeV4Grad", gradients=GRADS, input=X, **GIVEN_EACH),
    }
)


def test_first_round_trip_takes_its_range_from_attributes():
    """TensorFlow still loads this op from old graphs, but no longer runs it eagerly."""
    result = jtf.raw_ops.QuantizeAndDequantize(
        input=f32([-9, 0.4, 1.6, 9]), signed_input=False, num_bits=2, range_given=True, input_max=3
    )
    assert result.numpy() == pytest.approx([0, 0, 2, 3])


@program(traced=True)
def test_quantized_types(tf):
    results = []
    for dtype, mode, low, high, axis in [
        (tf.quint8, "MIN_COMBINED", -0.7, 1.6, -1),
        (tf.qint8, "MIN_COMBINED", [-1.0, 0, 0.5], [1.0, 0, 2], 1),
        (tf.qint16, "MIN_FIRST", -0.7, 1.6, -1),
        (tf.qint8, "SCALED", -0.7, 1.6, -1),
        (tf.quint16, "SCALED", 0.2, 1.6, -1),
    ]:
        levels, low, high = tf.raw_ops.QuantizeV2(
            input=X, min_range=low, max_range=high, T=dtype, mode=mode, axis=axis
        )
        values = tf.raw_ops.Dequantize(
            input=levels, min_range=low, max_range=high, mode=mode, axis=axis
        )
        results.append([tf.bitcast(levels, dtype.name[1:]), low, high, values])
    return results
