import numpy as np
import pytest

import jtf
from tests.harness import Case, assert_same, i32, i64, normal, op_tests

ONES = [1, 1, 1, 1]
X, W, DY = normal(2, 6, 5, 4), normal(3, 2, 4, 3), normal(2, 3, 3, 3)
DEPTHWISE_DY = normal(2, 3, 3, 12)
X3, W3, DY3 = normal(1, 4, 3, 5, 2), normal(2, 2, 3, 2, 3), normal(1, 2, 2, 3, 3)
HALVING = {"strides": [1, 2, 2, 1], "padding": "SAME"}
VALID = {"strides": ONES, "padding": "VALID"}
VOLUME = {"strides": [1, 2, 1, 1, 1], "padding": "VALID"}
EXPLICIT = {"padding": "EXPLICIT", "explicit_paddings": [0, 0, 3, 0, 1, 2, 0, 0]}


def whole(x):
    return (x * 100).astype(np.int32)


test_forward = op_tests(
    {
        "strided": Case("Conv2D", input=X, filter=W, **HALVING).with_gradient(),
        "explicit": Case("Conv2D", input=X, filter=W, strides=[1, 2, 1, 1], **EXPLICIT),
        "dilated": Case(
            "Conv2D", input=X, filter=W, strides=ONES, padding="SAME", dilations=[1, 2, 3, 1]
        ),
        "grouped": Case("Conv2D", input=X, filter=normal(2, 2, 2, 6), **VALID),
        "integer": Case("Conv2D", input=whole(X), filter=whole(W), **VALID),
        "half": Case("Conv2D", input=np.float16(X), filter=np.float16(W[:1, :1]), **VALID),
        "no images": Case("Conv2D", input=X[:0], filter=W, **VALID),
        "filter too large": Case("Conv2D", input=X[:, :1], filter=W, **VALID),
        "batch stride": Case("Conv2D", input=X, filter=W, strides=[2, 1, 1, 1], padding="SAME"),
        "wrong depth": Case("Conv2D", input=X, filter=W[:, :, :3], **VALID),
        "depthwise": Case("DepthwiseConv2dNative", input=X, filter=W, **HALVING).with_gradient(),
        "volume": Case("Conv3D", input=X3, filter=W3, **VOLUME).with_gradient(),
        "two batches": Case("Conv", input=normal(2, 3, 4, 4, 4), filter=W, batch_dims=2, **VALID),
        # TensorFlow reuses the first image's pixels for the rest of a batch, so these have one.
        "mirrored": Case(
            "FusedPadConv2D",
            input=X[:1],
            paddings=i32([[0, 0], [2, 1], [0, 3], [0, 0]]),
            filter=W,
            mode="REFLECT",
            **VALID,
        ),
        "long strides": Case(
            "FusedPadConv2D",
            input=X[:1],
            paddings=i32([[0, 0], [2, 1], [0, 3], [0, 0]]),
            filter=W,
            mode="REFLECT",
            strides=[1, 7, 8, 1],
            padding="VALID",
        ),
        "resized": Case(
            "FusedResizeAndPadConv2D",
            input=X[:1],
            size=i32([4, 7]),
            paddings=i32([[0, 0], [1, 1], [2, 0], [0, 0]]),
            filter=W,
            mode="SYMMETRIC",
            **VALID,
        ),
    }
)


def to_input(op, sizes, w, dy, **attrs):
    return Case(op, input_sizes=sizes, filter=w, out_backprop=dy, **attrs)


def to_filter(op, x, w, dy, **attrs):
    return Case(op, input=x, filter_sizes=i32(w.shape), out_backprop=dy, **attrs)


def by_example(op, x, w, dy, **attrs):
    return Case(op, input=x, filter=w, out_backprop=dy, **attrs)


test_backward = op_tests(
    {
        "input": to_input("Conv2DBackpropInput", i32(X.shape), W, DY, **HALVING).with_gradient(),
        "spatial sizes": to_input("Conv2DBackpropInput", i32([6, 5]), W, DY, **HALVING),
        "integer": to_input("Conv2DBackpropInput", i32(X.shape), whole(W), whole(DY), **HALVING),
        "wrong size": to_input("Conv2DBackpropInput", i32([2, 9, 5, 4]), W, DY, **HALVING),
        "filter": to_filter("Conv2DBackpropFilter", X, W, DY, **HALVING).with_gradient(),
        "depthwise input": to_input(
            "DepthwiseConv2dNativeBackpropInput", i32(X.shape), W, DEPTHWISE_DY, **HALVING
        ),
        "depthwise filter": to_filter(
            "DepthwiseConv2dNativeBackpropFilter", X, W, DEPTHWISE_DY, **HALVING
        ),
        "volume input": to_input("Conv3DBackpropInputV2", i64(X3.shape), W3, DY3, **VOLUME),
        "volume filter": to_filter("Conv3DBackpropFilterV2", X3, W3, DY3, **VOLUME),
    }
)


@pytest.mark.parametrize(
    ("name", "suffixes", "x", "w", "dy", "attrs"),
    [
        ("Conv2DBackprop", ("V2", ""), X, W, DY, HALVING),
        ("Conv3DBackprop", ("", "V2"), X3, W3, DY3, VOLUME),
    ],
    ids=["2D", "3D"],
)
def test_sizes_by_example_agree_with_sizes_by_value(name, suffixes, x, w, dy, attrs):
    """TensorFlow no longer runs the ops that take an example, or not on a CPU."""
    example, value = suffixes
    dx = to_input(f"{name}Input{value}", i32(x.shape), w, dy, **attrs).eager(jtf)
    dw = to_filter(f"{name}Filter{value}", x, w, dy, **attrs).eager(jtf)
    assert_same(by_example(f"{name}Input{example}", x, w, dy, **attrs).eager(jtf), dx)
    assert_same(by_example(f"{name}Filter{example}", x, w, dy, **attrs).eager(jtf), dw)


@pytest.mark.parametrize("op", ["Conv2D", "DepthwiseConv2dNative"])
def test_channels_first_is_channels_last_transposed(op):
    convolve = getattr(jtf.raw_ops, op)
    last = convolve(input=X, filter=W, strides=[1, 2, 1, 1], dilations=[1, 1, 2, 1], **EXPLICIT)
    first = convolve(
        input=X.transpose(0, 3, 1, 2),
        filter=W,
        strides=[1, 1, 2, 1],
        dilations=[1, 1, 1, 2],
        padding="EXPLICIT",
        explicit_paddings=[0, 0, 0, 0, 3, 0, 1, 2],
        data_format="NCHW",
    )
    assert_same(first.numpy().transpose(0, 2, 3, 1), last.numpy())


def test_grouped_dilated_gradients_are_transposes():
    attrs = {"strides": [1, 2, 1, 1], "dilations": [1, 1, 2, 1], **EXPLICIT}
    w = normal(3, 2, 2, 6)
    y = jtf.raw_ops.Conv2D(input=X, filter=w, **attrs).numpy()
    dy = normal(*y.shape)
    dx = to_input("Conv2DBackpropInput", i32(X.shape), w, dy, **attrs).eager(jtf)
    dw = to_filter("Conv2DBackpropFilter", X, w, dy, **attrs).eager(jtf)
    assert [np.vdot(dx, X), np.vdot(dw, w)] == pytest.approx([np.vdot(dy, y)] * 2, rel=1e-4)
