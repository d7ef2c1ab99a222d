"""Inputs that nearly fit, where a kernel could give a plausible result that is not TensorFlow's."""

import numpy as np
import pytest

import jtf
from tests.harness import Case, f32, i32, i64, normal, op_tests, program, strings, u8

MOST = 2**63 - 1
WINDOW = {"strides": [1, 1, 1, 1], "padding": "SAME"}
SPARSE = {"indices": i64([[0, 0], [2, 1]]), "values": f32([1, 2]), "shape": i64([3, 2])}
NGRAMS = {"separator": " ", "ngram_widths": [1], "left_pad": "", "right_pad": "", "pad_width": 0}
NGRAMS |= {"preserve_short_sequences": False}


def named(prefix, **changes):
    return {prefix + name: value for name, value in (SPARSE | changes).items()}


test_ops = op_tests({
    "gradient op pairs in order": Case("TanhGrad", y=normal(3, 1), dy=normal(3)),
    "gradient op does not broadcast": Case("SigmoidGrad", y=normal(3), dy=f32(2)),
    "a span that overflows": Case("LinSpace", start=f32(-3e38), stop=f32(3e38), num=i32(3)),
    "empty of a scalar shape": Case("Empty", shape=i32(2), dtype="float32", init=True),
    "positions past int16": Case(
        "TopKV2", input=np.arange(2**15, dtype="f4"), k=i32(1), index_type="int16"
    ),
    "no batch in the input's gradient": Case(
        "Conv2DBackpropInput", input_sizes=i32([1, 3, 3, 2]), filter=normal(2, 2, 2, 1),
        out_backprop=normal(0, 3, 3, 1), **WINDOW,
    ),
    "no channels in the filter's gradient": Case(
        "DepthwiseConv2dNativeBackpropFilter", input=normal(1, 3, 3, 2),
        filter_sizes=i32([2, 2, 2, 1]), out_backprop=normal(1, 3, 3, 0), **WINDOW,
    ),
    "no batch in a pool's gradient": Case(
        "AvgPool3DGrad", orig_input_shape=i32([1] * 5), grad=normal(0, 1, 1, 1, 1),
        ksize=[1] * 5, strides=[1] * 5, padding="SAME",
    ),
    "a vector of bits": Case(
        "QuantizeAndDequantizeV3", input=normal(2), input_min=f32(-1), input_max=f32(1),
        num_bits=i32([8]),
    ),
    "n-grams of a matrix": Case(
        "StringNGrams", data=strings([["a", "b"]]), data_splits=i32([0, 2]), **NGRAMS
    ),
    "no density": Case("EncodeJpeg", image=u8(np.zeros((2, 2, 1))), x_density=0, y_density=7),
    "num_sparse is not the count": Case(
        "ParseSingleExample", serialized=strings(""), dense_defaults=[], num_sparse=2,
        sparse_keys=["a"], dense_keys=[], sparse_types=["int64"], dense_shapes=[],
    ),
    "split with another axis out of bounds": Case(
        "SparseSplit", split_dim=i64(1), num_split=2, **named("", shape=i64([2, 2]))
    ),
    "fill with a shape of another rank": Case(
        "SparseFillEmptyRows", indices=SPARSE["indices"], values=SPARSE["values"],
        dense_shape=i64([3]), default_value=f32(0),
    ),
    "maximum out of bounds": Case(
        "SparseSparseMaximum", **named("a_"), **named("b_", indices=i64([[0, 0], [2, 7]]))
    ),
    "minimum out of bounds": Case(
        "SparseSparseMinimum", **named("a_", indices=i64([[-1, 0], [2, 1]])), **named("b_")
    ),
    "softmax of a negative size": Case("SparseSoftmax", **named("sp_", shape=i64([3, -1]))),
    "joined size overflows": Case(
        "SparseConcat", indices=[i64([[0]])] * 2, values=[f32([1])] * 2, shapes=[i64([MOST])] * 2,
        concat_dim=0,
    ),
    "inner rows that no row holds": Case(
        "RaggedTensorToTensor", shape=i64([1, 2, 2]), values=f32([1, 2]), default_value=f32(0),
        row_partition_tensors=[i64([0, 1]), i64([0, 1, 2])], row_partition_types=["ROW_SPLITS"] * 2,
    ),
    "crop of a vast image": Case(
        "StatelessSampleDistortedBoundingBox", image_size=i32([40001, 30002, 3]),
        bounding_boxes=f32([[[0.1, 0.2, 0.6, 0.9], [0.5, 0.5, 0.5, 0.7]]]),
        min_object_covered=f32(0.7), seed=i32([3, 1]),
    ),
    "equal points": Case(
        "KmeansPlusPlusInitialization", points=f32([[1, 2]] * 3), num_to_sample=i64(3), seed=i64(1),
        num_retries_per_sample=i64(0),
    ),
})  # fmt: skip


@program(raises=True)
def test_an_array_of_identical_shapes_refuses_another(tf):
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        handle, flow = tf.raw_ops.TensorArrayV3(
            size=2, dtype=tf.float32, identical_element_shapes=True
        )
        for index in range(2):
            value = tf.compat.v1.placeholder_with_default(normal(index + 1), None)
            flow = tf.raw_ops.TensorArrayWriteV3(
                handle=handle, index=index, value=value, flow_in=flow
            )
        return session.run(
            tf.raw_ops.TensorArrayReadV3(handle=handle, index=1, flow_in=flow, dtype=tf.float32)
        )


def test_a_range_too_wide_to_measure_is_refused():
    with pytest.raises(jtf.errors.UnimplementedError, match="apart"):
        jtf.raw_ops.RaggedRange(starts=i64([-MOST]), limits=i64([MOST]), deltas=i64([2**62]))


def test_a_size_that_overflows_is_an_op_error():
    with pytest.raises(jtf.errors.InvalidArgumentError):
        jtf.raw_ops.DenseCountSparseOutput(values=i64([MOST]), weights=f32([]), binary_output=False)


def test_an_empty_depthwise_window_is_refused():
    with pytest.raises(jtf.errors.InvalidArgumentError, match="is empty"):
        jtf.raw_ops.DepthwiseConv2dNative(normal(1, 3, 3, 2), normal(0, 2, 2, 1), **WINDOW)
