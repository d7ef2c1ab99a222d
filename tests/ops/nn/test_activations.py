import numpy as np

from tests.harness import Case, f16, f32, f64, i32, i64, normal, op_tests, program

CORNERS = f32([-90, -7, -1, 0, 0.5, 6, 7, 90])
SPECIAL = f32([np.nan, -np.inf, np.inf, 0, 6])
ACTIVATIONS = ("Relu", "Relu6", "LeakyRelu", "Elu", "Selu", "Softplus", "Softsign")


def grad_case(name):
    seen = "outputs" if name in ("Elu", "Selu") else "features"
    return Case(f"{name}Grad", gradients=f32([1, -2, 3, np.inf, 5]), **{seen: SPECIAL})


def large_with_nan():
    logits = normal(2, 5000)
    logits[0, 4321] = np.nan
    return logits


test_activations = op_tests(
    {name: Case(name, features=CORNERS).with_gradient() for name in ACTIVATIONS}
    | {f"{name} special": Case(name, features=SPECIAL) for name in ACTIVATIONS}
    | {f"{name}Grad": grad_case(name) for name in ACTIVATIONS}
    | {
        "all 64 bits": Case("Relu", features=i64([-(2**60), 2**60 + 1])),
        "integer Relu6": Case("Relu6", features=i32([-1, 3, 9])),
        "steep leak": Case("LeakyRelu", features=f16([-1, 2]), alpha=3.0),
        "shapes differ": Case("ReluGrad", gradients=f32([1]), features=f32([1, 2])),
    }
)

test_bias = op_tests(
    {
        "last": Case("BiasAdd", value=normal(2, 3), bias=normal(3)).with_gradient(),
        "first": Case("BiasAdd", value=normal(2, 3, 4), bias=normal(3), data_format="NCHW"),
        "old": Case("BiasAddV1", value=i32([[1, 2]]), bias=i32([3, 4])),
        "never broadcast": Case("BiasAdd", value=normal(2, 3), bias=normal(1)),
        "grad": Case("BiasAddGrad", out_backprop=normal(2, 3, 4), data_format="NCHW"),
    }
)

DENSE, SPARSE = "SoftmaxCrossEntropyWithLogits", "SparseSoftmaxCrossEntropyWithLogits"

test_softmax = op_tests(
    {
        "softmax": Case("Softmax", logits=normal(2, 3, 4) * 30).with_gradient(),
        "log": Case("LogSoftmax", logits=f64([[1000, 0], [-np.inf, 1]])),
        "log gradient": Case("LogSoftmax", logits=normal(2, 3)).with_gradient(),
        "no classes": Case("Softmax", logits=normal(2, 0)),
        "large with NaN": Case("Softmax", logits=large_with_nan()).comparing(lambda y: y[:, :9]),
        "labels of any sum": Case(
            DENSE, features=normal(3, 4), labels=normal(3, 4)
        ).with_gradient(),
        "broadcast labels": Case(DENSE, features=normal(3, 4), labels=normal(1, 4)),
        "sparse": Case(SPARSE, features=normal(3, 4), labels=i64([0, 3, 1])).with_gradient(),
        "masked class": Case(SPARSE, features=f32([[-np.inf, 1, 2]]), labels=i32([1])),
        "bad label": Case(SPARSE, features=normal(2, 4), labels=i32([0, 4])),
        "l2": Case("L2Loss", t=normal(3, 4)).with_gradient(),
    }
)


@program
def test_second_derivatives(tf):
    x = tf.constant(normal(2, 3))
    functions = [getattr(tf.raw_ops, name) for name in ACTIVATIONS[:-1]]
    functions.append(lambda features: tf.nn.bias_add(features, features[0]))
    functions.append(
        lambda features: tf.nn.sparse_softmax_cross_entropy_with_logits([0, 2], features)
    )
    results = []
    for function in functions:
        with tf.GradientTape() as outer:
            outer.watch(x)
            with tf.GradientTape() as inner:
                inner.watch(x)
                y = tf.square(function(features=x))
            slope = tf.square(inner.gradient(y, x))
        results.append(outer.gradient(slope, x))
    return results
