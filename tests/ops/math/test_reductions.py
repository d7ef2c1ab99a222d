import numpy as np

import jtf
from jtf.core import dtypes as dt
from tests.harness import Case, boolean, f16, f32, i8, i32, i64, normal, op_tests, program, u8

nan, inf = np.nan, np.inf
WITH_NAN = normal(3, 5000)
WITH_NAN[0, 17] = WITH_NAN[1, -1] = nan
TIED = f32([[1, 3, 3], [0, 0, 2]])

test_reductions = op_tests(
    {
        "sum": Case("Sum", input=normal(2, 3, 4), axis=i64([-1, 0])).with_gradient(in_jax=False),
        "mean": Case("Mean", input=normal(2, 3), axis=i32(1), keep_dims=True).with_gradient(),
        "product with zeros": Case(
            "Prod", input=f32([[0, 2, 3], [0, 0, 4], [1, 2, 3]]), axis=i32(-1)
        ).with_gradient(),
        "norm": Case(
            "EuclideanNorm", input=normal(2, 3) * f32([0, 1, 1]), axis=i32(0)
        ).with_gradient(),
        "tied max": Case("Max", input=TIED, axis=i32(1)).with_gradient(),
        "large max keeps NaN": Case("Max", input=WITH_NAN, axis=i32(1)),
        "large min keeps NaN": Case("Min", input=WITH_NAN, axis=i32([0, 1])),
        "empty max": Case("Max", input=f32([]), axis=i32(0)),
        "empty integer min": Case("Min", input=i32([]), axis=i32(0)),
        "empty mean": Case("Mean", input=f32([]), axis=i32(0)),
        "integer mean": Case("Mean", input=i8([[-100, -101], [127, 126]]), axis=i32(1)),
        "narrow sum wraps": Case("Sum", input=u8([200, 100]), axis=i32(0)),
        "half sum": Case("Sum", input=f16(np.ones(3000)), axis=i32(0)),
        "no axes": Case("Sum", input=TIED, axis=i32([])),
        "bad axis": Case("Sum", input=TIED, axis=i32(2)),
        "repeated axis": Case("Sum", input=TIED, axis=i32([1, -1])),
        "all": Case("All", input=boolean([[1, 0], [1, 1]]), axis=i32(1)),
        "any": Case("Any", input=boolean([[1, 0], [0, 0]]), axis=i32(1)),
        "argmax skips NaN": Case("ArgMax", input=WITH_NAN, dimension=i32(1)),
        "argmin": Case(
            "ArgMin",
            input=f32([[nan, 1, 1], [nan, inf, inf]]),
            dimension=i32(-1),
            output_type=dt.int32,
        ),
        "empty argmax": Case("ArgMax", input=f32([]), dimension=i32(0)),
    }
)

test_scans = op_tests(
    {
        "cumsum": Case(
            "Cumsum", x=normal(2, 3), axis=i32(1), exclusive=True, reverse=True
        ).with_gradient(in_jax=False),
        "cumprod": Case("Cumprod", x=f32([2, 3, 0, 4]), axis=i32(0)).with_gradient(),
        "logsumexp": Case(
            "CumulativeLogsumexp", x=normal(4), axis=i32(0), reverse=True
        ).with_gradient(in_jax=False),
        "infinite": Case(
            "CumulativeLogsumexp", x=f32([-inf, -inf, 1, inf, 2]), axis=i32(0), exclusive=True
        ),
    }
)

REPEATS = np.round(normal(2, 600))

test_ranking = op_tests(
    {
        "top k": Case("TopKV2", input=TIED, k=i32(2)).with_gradient(),
        "long rows with ties": Case("TopKV2", input=REPEATS, k=i32(60), index_type=dt.int64),
        "signed zeros": Case("TopKV2", input=f32([-0.0, 0, -1]), k=i32(2)),
        "k too large": Case("TopKV2", input=u8([1, 2]), k=i32(3)),
        "nth": Case("NthElement", input=TIED, n=i32(1), reverse=True).with_gradient(),
        "in top k": Case(
            "InTopKV2",
            predictions=f32([[1, 2, 2], [1, nan, 3], [3, 2, 1], [1, 2, 3]]),
            targets=i32([1, 2, 2, 5]),
            k=i32(1),
        ),
        "in top k, first version": Case("InTopK", predictions=TIED, targets=i64([0, 0]), k=2),
        "isotonic": Case(
            "IsotonicRegression", input=f32([[1, 3, 3, 2, 2, 1], [5, 1, 2, 0, 4, 3]])
        ).with_gradient(in_jax=False),
    }
)

test_bins = op_tests(
    {
        "bincount": Case(
            "Bincount", arr=i32([[1, 1], [0, 9]]), size=i32(3), weights=f32([[1, 2], [4, 8]])
        ),
        "negative": Case("Bincount", arr=i32([-1]), size=i32(3), weights=i32([])),
        "rows": Case(
            "DenseBincount",
            input=i64([[1, 1, 3], [0, 2, 2]]),
            size=i64(3),
            weights=i32([]),
            binary_output=True,
        ),
        "histogram": Case(
            "HistogramFixedWidth",
            values=f32([-1, 0, 41, 82, 1e20]),
            value_range=f32([0, 205]),
            nbins=i32(5),
        ),
        "bucketize": Case("Bucketize", input=f32([-1, 0, 0.5, 2, nan]), boundaries=[0, 1, 1, 2]),
        "lower": Case("LowerBound", sorted_inputs=np.sort(REPEATS), values=f32([[0, nan], [1, 9]])),
        "upper": Case("UpperBound", sorted_inputs=i64([[1, 1, 2]]), values=i64([[0, 1, 2]])),
    }
)


@program
def test_gradients_with_unknown_shapes(tf):
    @tf.function(input_signature=[tf.TensorSpec(None)])
    def gradient(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            reductions = tf.reduce_sum, tf.reduce_mean, tf.reduce_max, tf.reduce_prod
            y = tf.add_n([reduce(x, [0, -1]) ** 2 for reduce in reductions])
        return tape.gradient(y, x)

    return gradient(normal(2, 3, 2))


def test_approximate_top_k_is_exact():
    """TensorFlow has this kernel only in XLA."""
    x = f32([[4, 0], [1, 7], [3, 2]])
    values, indices = jtf.raw_ops.ApproxTopK(input=x, k=2, reduction_dimension=0, is_max_k=False)
    assert values.numpy().tolist() == [[1, 0], [3, 2]]
    assert indices.numpy().tolist() == [[1, 0], [2, 2]]
