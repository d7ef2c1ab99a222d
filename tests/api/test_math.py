import numpy as np

from tests.harness import c64, f32, f64, i32, normal, program, u8

UNARY = """abs acos asin asinh atan atanh ceil cos cosh erf erfc erfcinv erfinv exp expm1 floor
    is_finite is_inf is_nan lgamma log log1p log_sigmoid ndtri negative reciprocal reciprocal_no_nan
    rint round rsqrt sigmoid sign sin sinh softplus softsign sqrt square tan tanh real imag angle
    conj lbeta softmax log_softmax zero_fraction is_non_decreasing is_strictly_increasing
    l2_normalize"""
BINARY = """add atan2 divide divide_no_nan equal floordiv floormod greater greater_equal less
    less_equal maximum minimum mod multiply multiply_no_nan nextafter not_equal pow
    squared_difference subtract truediv xdivy xlog1py xlogy"""
REDUCTIONS = "sum prod mean max min std variance logsumexp euclidean_norm"


def outcome(function, *args, **kwargs):
    """The class of the error that a call raises."""
    try:
        function(*args, **kwargs)
    except Exception as error:
        return type(error).__name__
    return "no error"


@program(traced=True)
def test_elementwise(tf):
    x = tf.constant([[0.25, 0.5], [0.625, 0.75]])
    unary = {name: getattr(tf.math, name)(x) for name in UNARY.split()}
    return unary | {name: getattr(tf.math, name)(x, [2.0, 0.5]) for name in BINARY.split()}


@program
def test_dtype_rules(tf):
    z = tf.constant(c64([3 + 4j, -1]))
    return [
        tf.divide(tf.constant([1, 2]), 4),
        tf.truediv(u8([1]), u8([4])),
        tf.math.divide_no_nan(1, tf.constant([0, 2])),
        tf.add("a", ["b", "c"]),
        tf.abs(z),
        tf.math.angle(z),
        tf.math.angle(f64([-1, 1])),
        tf.math.l2_normalize(z),
        tf.math.reduce_variance(z),
        tf.complex(f64(1), f64([2, 3])),
        tf.cast([1.9, -1.9], tf.int8),
        tf.saturate_cast(f32([-1e20, 1e20, 3.5]), tf.int32),
        tf.saturate_cast(i32([-5, 300]), tf.uint8),
        tf.saturate_cast(f64([1e300]), tf.float16),
        tf.math.count_nonzero(["", "a"]),
        tf.math.polyval([1.0, 2.0, 3.0], tf.constant([2.0])),
        tf.math.logical_xor([True, True], [True, False]),
        tf.math.accumulate_n([f32([1]), f32([2])], shape=[1]),
        tf.scalar_mul(2, tf.constant([1.5])),
        tf.truncatediv(-7, 2),
        tf.bitwise.left_shift(u8([1, 200]), 1),
        tf.bitwise.invert(tf.bitwise.bitwise_xor(5, 3)),
    ]


@program(traced=True)
def test_reductions(tf):
    x = tf.constant(normal(2, 3))
    options = [{}, {"axis": -1}, {"axis": [0], "keepdims": True}]
    reduced = [getattr(tf.math, f"reduce_{n}")(x, **o) for n in REDUCTIONS.split() for o in options]
    return [
        reduced,
        tf.reduce_logsumexp([[1000.0, 1000.0], [-np.inf, -np.inf]], 1),
        tf.reduce_any(x > 0, 0),
        tf.reduce_all([True, False]),
        tf.argmax(x),
        tf.argmin(x, 1, tf.int32),
        tf.cumsum(x, 1, exclusive=True),
        tf.math.cumprod(x, reverse=True),
        tf.math.count_nonzero(x > 0, 1, True, tf.int32),
    ]


@program(traced=True)
def test_ordering(tf):
    x = tf.constant([[[3, 1, 1], [-(2**31), 5, 1]]])
    return [
        tf.sort(x),
        tf.sort(tf.cast(x, tf.float32), 1, "DESCENDING"),
        tf.argsort(x, -2, stable=True),
        tf.argsort(u8([2, 0, 255, 2])),
        tf.searchsorted(tf.sort(x), x, side="right", out_type=tf.int64),
        list(tf.math.top_k(x, 2)),
        tf.math.in_top_k([0], [[0.1, 0.9]], 1),
        tf.histogram_fixed_width([-1.0, 0, 1.5, 2, 15], [0.0, 5.0], 5),
        tf.histogram_fixed_width_bins([-1.0, 0, 1.5, 2, 15], [0.0, 5.0], 5),
    ]


@program(traced=True)
def test_segments_and_counts(tf):
    data, ids = tf.constant(normal(4, 2)), tf.constant([0, 0, 2, 2])
    return [
        tf.math.segment_mean(data, ids),
        tf.math.unsorted_segment_min(data, ids, 4),
        tf.math.unsorted_segment_mean(data, ids, 4),
        tf.math.unsorted_segment_sqrt_n(data, ids, 4),
        tf.math.bincount(ids, minlength=5),
        tf.math.bincount(ids, data[:, 0], maxlength=2),
        tf.math.bincount([[1, 1], [0, 2]], axis=-1, binary_output=True),
        tf.math.bincount(tf.ragged.constant([[1, 1, 3], [0]]), axis=-1),
        tf.math.bincount(i32([])),
        tf.math.confusion_matrix(ids, [0, 1, 2, 2]),
        tf.math.confusion_matrix(ids, ids, 4, data[:, 0], tf.float32),
    ]


@program(traced=True)
def test_clipping(tf):
    x = tf.constant([[3.0, 4.0], [0.0, 0.0]])
    with tf.GradientTape() as tape:
        tape.watch(x)
        clipped = tf.clip_by_norm(x, 2, axes=1) + tf.clip_by_value(x, 0, 3)
    together, norm = tf.clip_by_global_norm([x, None, 2 * x], 1.0)
    slices = tf.clip_by_value(tf.IndexedSlices(x, tf.constant([1, 1])), 1, 3.5)
    unlimited = tf.clip_by_norm(x, np.inf)
    return clipped, tape.gradient(clipped, x), together[::2], norm, slices.values, unlimited


@program
def test_argument_errors(tf):
    return [
        outcome(tf.truediv, tf.constant(1), tf.constant(1.0)),
        outcome(tf.complex, 1, 2),
        outcome(tf.math.reduce_std, [1, 2]),
        outcome(tf.add_n, []),
        outcome(tf.sort, [1], direction="UP"),
        outcome(tf.clip_by_value, [1.0, 2.0], [[0.0], [1.0]], 3.0),
        outcome(tf.math.bincount, [1], [1], binary_output=True),
        outcome(tf.math.confusion_matrix, [3], [0], 2),
        outcome(tf.matmul, [1.0], [1.0]),
        outcome(tf.einsum, "i,j", f32([1])),
        outcome(tf.einsum, "i->ii", f32([1])),
        outcome(tf.norm, [1.0], ord="fro"),
    ]


@program
def test_assertions(tf):
    d, x = tf.debugging, tf.constant([[1.0, 2.0, 3.0]])
    comparisons = "equal none_equal less less_equal greater greater_equal near"
    signs = "positive negative non_positive non_negative integer scalar"
    return [
        [outcome(getattr(d, f"assert_{n}"), x, y) for n in comparisons.split() for y in (x, 3.0)],
        [outcome(getattr(d, f"assert_{n}"), y) for n in signs.split() for y in (x, 0)],
        [outcome(d.assert_rank, x, rank) for rank in (1, 2)],
        [outcome(d.assert_rank_at_least, x, rank) for rank in (2, 3)],
        [outcome(d.assert_rank_in, x, ranks) for ranks in ((0, 1), (2, 3))],
        [
            outcome(d.assert_shapes, [(x, first), (x[0], second)])
            for first, second in [("AB", "B"), ("AB", "A"), ((..., 3), (None,)), ((3,), (3,))]
        ],
        outcome(d.assert_type, x, tf.int32),
        outcome(d.assert_all_finite, x / 0, "x"),
        outcome(d.assert_proper_iterable, x),
        outcome(tf.Assert, False, [x]),
        d.assert_same_float_dtype([x]).name,
        d.is_numeric_tensor(x),
    ]


@program
def test_assertions_run_inside_functions(tf):
    @tf.function(input_signature=[tf.TensorSpec(None)])
    def checked(x):
        tf.debugging.assert_positive(x)
        tf.debugging.assert_rank(x, 1)
        return x

    return [outcome(checked, x) for x in ([1.0], [-1.0], 1.0)]
