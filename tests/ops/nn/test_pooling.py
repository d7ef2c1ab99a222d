import numpy as np
import pytest

import jtf
from jtf.core import dtypes as dt
from tests.harness import Case, assert_same, f32, i32, i64, normal, op_tests

TIED, TIED_3D = normal(2, 5, 4, 2).round(), normal(1, 3, 4, 3, 2).round()
SAME = {"ksize": [1, 3, 2, 1], "strides": [1, 2, 1, 1], "padding": "SAME"}
AS_INPUTS = {"ksize": i32(SAME["ksize"]), "strides": i32(SAME["strides"]), "padding": "SAME"}
VOLUME = {"ksize": [1, 2, 3, 2, 1], "strides": [1, 1, 2, 2, 1], "padding": "SAME"}
PAIRS = {"ksize": [1, 1, 2, 1], "strides": [1, 1, 1, 1], "padding": "VALID"}
SPECIAL = f32([[np.nan, 1], [1, np.nan], [np.nan] * 2, [-np.inf] * 2]).reshape(4, 1, 2, 1)
DY, DY_3D = normal(2, 3, 4, 2), normal(1, 3, 2, 2, 2)


def seen(x, like):
    """An input, and an output that some of its windows contain."""
    return {"orig_input": x, "orig_output": np.ones_like(like)}


test_average = op_tests(
    {
        "padding is not counted": Case("AvgPool", value=TIED, **SAME).with_gradient(),
        "volume": Case("AvgPool3D", input=TIED_3D, **VOLUME).with_gradient(),
        "grad": Case(
            "AvgPoolGrad", orig_input_shape=i32(TIED.shape), grad=DY, **SAME
        ).with_gradient(),
        "volume grad": Case(
            "AvgPool3DGrad", orig_input_shape=i32(TIED_3D.shape), grad=DY_3D, **VOLUME
        ),
        "across the batch": Case("AvgPool", value=TIED, **(SAME | {"ksize": [2, 1, 1, 1]})),
    }
)

test_max = op_tests(
    {
        "first of a tie": Case("MaxPool", input=TIED, **SAME).with_gradient(),
        "every one of a tie": Case("MaxPool3D", input=TIED_3D, **VOLUME).with_gradient(),
        "window as inputs": Case("MaxPoolV2", input=TIED, **AS_INPUTS).with_gradient(),
        "NaN is skipped": Case("MaxPool", input=SPECIAL, **PAIRS).with_gradient(),
        "integers": Case("MaxPool", input=i64(TIED) - 2**60, **SAME),
        "explicit": Case(
            "MaxPool",
            input=TIED - 9,
            **(SAME | {"padding": "EXPLICIT"}),
            explicit_paddings=[0, 0, 2, 1, 0, 1, 0, 0],
        ).with_gradient(),
        "channels": Case(
            "MaxPool", input=TIED, ksize=[1, 1, 1, 2], strides=[1, 1, 1, 2], padding="SAME"
        ),
        "no images": Case("MaxPool", input=TIED[:0], **SAME),
        "window too large": Case("MaxPool", input=TIED[:, :, :1], **PAIRS),
        "grad": Case("MaxPoolGrad", **seen(TIED, DY), grad=DY, **SAME),
        "integer grad": Case(
            "MaxPoolGradV2", **seen(i32(TIED), i32(DY)), grad=i32(DY * 9), **AS_INPUTS
        ),
        "volume grad": Case("MaxPool3DGrad", **seen(TIED_3D, DY_3D), grad=DY_3D, **VOLUME),
        "second": Case("MaxPoolGradGrad", **seen(TIED, DY), grad=normal(*TIED.shape), **SAME),
        "second V2": Case(
            "MaxPoolGradGradV2", **seen(TIED, DY), grad=normal(*TIED.shape), **AS_INPUTS
        ),
        "volume second": Case(
            "MaxPool3DGradGrad", **seen(TIED_3D, DY_3D), grad=normal(*TIED_3D.shape), **VOLUME
        ),
    }
)

ARGMAX = i64(np.arange(DY.size).reshape(DY.shape) % 40)

test_argmax = op_tests(
    {
        "ties": Case("MaxPoolWithArgmax", input=TIED, **SAME).with_gradient(),
        "with batch": Case(
            "MaxPoolWithArgmax", input=TIED, include_batch_in_index=True, Targmax=dt.int32, **SAME
        ),
        "NaN": Case("MaxPoolWithArgmax", input=SPECIAL, **PAIRS),
        "grad": Case("MaxPoolGradWithArgmax", input=TIED, grad=DY, argmax=ARGMAX, **SAME),
    }
)


def test_second_gradient_reads_at_the_argmax():
    grad = normal(*TIED.shape)
    got = jtf.raw_ops.MaxPoolGradGradWithArgmax(input=TIED, grad=grad, argmax=ARGMAX, **SAME)
    assert_same(got.numpy(), np.stack([image.ravel()[at] for image, at in zip(grad, ARGMAX)]))


@pytest.mark.parametrize("pool", [jtf.nn.max_pool2d, jtf.nn.avg_pool2d])
def test_channels_first_is_channels_last_transposed(pool):
    first = pool(TIED.transpose(0, 3, 1, 2), [3, 2], [2, 1], "SAME", "NCHW").numpy()
    assert_same(first.transpose(0, 2, 3, 1), pool(TIED, [3, 2], [2, 1], "SAME").numpy())


IMAGE = normal(2, 11, 8, 2).round()
SEEDED = {"pooling_ratio": [1, 1.5, 2.3, 1], "deterministic": True, "seed": 3, "seed2": 5}
BORDERS = {"row_pooling_sequence": i64([0, 2, 3, 5]), "col_pooling_sequence": i64([0, 1, 2, 3, 4])}

test_fractional = op_tests(
    {
        "max": Case("FractionalMaxPool", value=IMAGE, overlapping=True, **SEEDED).with_gradient(),
        "average": Case(
            "FractionalAvgPool", value=IMAGE, pseudo_random=True, **SEEDED
        ).with_gradient(),
        "integers": Case("FractionalAvgPool", value=i32(IMAGE * 7), **SEEDED),
        "ratio too large": Case("FractionalAvgPool", value=IMAGE[:, :1], **SEEDED),
        "max grad": Case(
            "FractionalMaxPoolGrad",
            orig_input=TIED,
            orig_output=np.maximum.reduceat(TIED, [0, 2, 3], 1),
            out_backprop=DY,
            **BORDERS,
        ),
        "wrong output": Case("FractionalMaxPoolGrad", **seen(TIED, DY), out_backprop=DY, **BORDERS),
        "average grad": Case(
            "FractionalAvgPoolGrad",
            orig_input_tensor_shape=i64(TIED.shape),
            out_backprop=DY,
            overlapping=True,
            **BORDERS,
        ),
    }
)


def test_unseeded_fractional_pooling_draws_new_cells():
    x = np.arange(40, dtype=np.float32).reshape(1, 40, 1, 1)
    draws = [jtf.nn.fractional_max_pool(x, [1, 1.5, 1, 1]) for _ in range(3)]
    for y, rows, _ in draws:
        assert set(np.diff(rows.numpy())) == {1, 2}
        assert y.numpy().ravel().tolist() == (rows.numpy()[1:] - 1).tolist()
    assert len({rows.numpy().tobytes() for _, rows, _ in draws}) > 1


SLIDING = {"strides": [1, 2, 1, 1], "rates": [1, 1, 2, 1], "padding": "SAME"}
MORPHOLOGY = {"input": TIED, "filter": normal(2, 3, 2).round(), **SLIDING}

test_patches = op_tests(
    {
        "image": Case(
            "ExtractImagePatches", images=TIED, ksizes=[1, 4, 2, 1], **SLIDING
        ).with_gradient(),
        "integers": Case("ExtractImagePatches", images=i32(TIED), ksizes=[1, 2, 2, 1], **SLIDING),
        "volume": Case(
            "ExtractVolumePatches",
            input=TIED_3D,
            ksizes=VOLUME["ksize"],
            strides=VOLUME["strides"],
            padding="VALID",
        ),
        "dilation": Case("Dilation2D", **MORPHOLOGY).with_gradient(),
        "dilation to input": Case("Dilation2DBackpropInput", **MORPHOLOGY, out_backprop=DY),
        "dilation to filter": Case("Dilation2DBackpropFilter", **MORPHOLOGY, out_backprop=DY),
    }
)
