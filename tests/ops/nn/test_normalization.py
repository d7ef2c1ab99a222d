import numpy as np

import jtf
from jtf.core.emit import raw
from tests.harness import Case, assert_same, normal, op_tests, program

X, DY = normal(2, 3, 4, 3) * 2 + 5, normal(2, 3, 4, 3)
SCALE, OFFSET, MEAN, VARIANCE = normal(3), normal(3), normal(3), abs(normal(3))
INPUTS = {"scale": SCALE, "offset": OFFSET, "mean": MEAN, "variance": VARIANCE}
SAVED = {"scale": SCALE, "reserve_space_1": MEAN, "reserve_space_2": VARIANCE}


def norm(op, **keywords):
    """The reserves are left out: TensorFlow's own kernels disagree about their shapes."""
    return Case(op, **keywords).comparing(lambda outputs: outputs[:3])


test_batch_norm = op_tests(
    {
        "training": Case("FusedBatchNorm", x=X, **INPUTS).with_gradient(),
        "inference": norm("FusedBatchNormV2", x=X, **INPUTS, is_training=False).with_gradient(),
        "running average": norm("FusedBatchNormV3", x=X, **INPUTS, exponential_avg_factor=0.25),
        "half volume": norm(
            "FusedBatchNormV3", x=np.float16(X[:, :, None]), **INPUTS, data_format="NCDHW"
        ),
        "empty": norm("FusedBatchNormV3", x=X[:0], **INPUTS),
        "wrong channels": norm("FusedBatchNormV3", x=X[..., :2], **INPUTS),
        "grad": norm("FusedBatchNormGrad", y_backprop=DY, x=X, **SAVED),
        "frozen grad": norm("FusedBatchNormGradV2", y_backprop=DY, x=X, **SAVED, is_training=False),
        "grad V3": norm(
            "FusedBatchNormGradV3",
            y_backprop=DY,
            x=X,
            **SAVED,
            reserve_space_3=MEAN[:0],
            data_format="NCHW",
        ),
    }
)

test_local_response = op_tests(
    {
        "usual": Case("LRN", input=X, depth_radius=1, alpha=0.1, beta=0.75).with_gradient(),
        "wide": Case("LRN", input=X, depth_radius=50, bias=2.0, beta=0.3),
        "grad": Case("LRNGrad", input_grads=DY, input_image=X, output_image=normal(*X.shape)),
    }
)


@program
def test_second_derivative_follows_the_batch_statistics(tf):
    x, scale = tf.constant(X), tf.constant(SCALE)
    with tf.GradientTape() as outer:
        outer.watch([x, scale])
        with tf.GradientTape() as inner:
            inner.watch(x)
            y = tf.raw_ops.FusedBatchNormV3(x=x, **(INPUTS | {"scale": scale}))[0] * DY
        slope = inner.gradient(y, x) * DY[::-1]
    return outer.gradient(slope, [x, scale])


def test_global_normalization():
    """TensorFlow has retired these ops, so NumPy gives the expected values."""
    attrs = {"variance_epsilon": 0.5, "scale_after_normalization": True}
    inputs = [jtf.constant(each) for each in (X, MEAN, VARIANCE, OFFSET, SCALE)]
    with jtf.GradientTape() as tape:
        tape.watch(inputs)
        y = raw.BatchNormWithGlobalNormalization(*inputs, **attrs)
    inverse = 1 / np.sqrt(VARIANCE + 0.5)
    assert_same(y.numpy(), (X - MEAN) * inverse * SCALE + OFFSET)
    total, moment = DY.sum((0, 1, 2)), (DY * (X - MEAN)).sum((0, 1, 2))
    want = [DY * inverse * SCALE, -total * inverse * SCALE, -moment * SCALE * inverse**3 / 2]
    got = [each.numpy() for each in tape.gradient(y, inputs, jtf.constant(DY))]
    assert_same(got, [*want, total, moment * inverse])
