"""TensorFlow's Python API cannot call these ops, so NumPy gives the expected values."""

import numpy as np
import pytest

import jtf
from jtf.core.emit import raw
from tests.harness import assert_same, normal

X, BIAS = normal(2, 3, 3, 4), normal(4)
VALID = {"strides": [1, 1, 1, 1], "padding": "VALID"}


def test_matmul_with_bias_and_activation():
    a, b = normal(3, 2), normal(3, 4)
    y = raw._FusedMatMul(
        a, b, [BIAS], transpose_a=True, fused_ops=["BiasAdd", "LeakyRelu"], leakyrelu_alpha=0.5
    )
    want = a.T @ b + BIAS
    assert_same(y.numpy(), np.maximum(want, want / 2))


def test_convolution_with_batch_norm():
    w, scale, mean, variance = normal(1, 1, 4, 4), normal(4), normal(4), abs(normal(4))
    args, fused = [scale, BIAS, mean, variance], ["FusedBatchNorm", "Relu6"]
    y = raw._FusedConv2D(X, w, args, [], num_args=4, fused_ops=fused, epsilon=0.25, **VALID)
    want = (X @ w[0, 0] - mean) / np.sqrt(variance + 0.25) * scale + BIAS
    assert_same(y.numpy(), want.clip(0, 6))


def test_depthwise_convolution_with_residual():
    w = normal(1, 1, 4, 1)
    y = raw._FusedDepthwiseConv2dNative(X, w, [BIAS, X], fused_ops=["BiasAdd", "Add"], **VALID)
    assert_same(y.numpy(), X * w.ravel() + BIAS + X)


def test_unknown_fusion_is_refused_by_name():
    with pytest.raises(jtf.errors.UnimplementedError, match="Mish"):
        raw._FusedMatMul(normal(1, 1), normal(1, 4), [BIAS], fused_ops=["BiasAdd", "Mish"])
