import numpy as np
import pytest

import jtf
from tests.harness import f32, i32, i64, program

START = f32([[1, 2], [30, 40], [5, -6]])
ROWS, UPDATES = i32([2, 0, 2]), f32([[2, 4], [-1, 8], [3, 0.5]])
COMBINERS = ["Update", "Add", "Sub", "Min", "Max", "Mul", "Div"]
SLICE = {"begin": [0, -1], "end": [3, 0], "strides": [2, 1], "shrink_axis_mask": 2}


def _after(tf, op, start=START, **arguments):
    variable = tf.Variable(start)
    handle = {"ref" if "Nd" in op or "Slice" in op else "resource": variable.handle}
    getattr(tf.raw_ops, op)(**handle, **arguments)
    return variable.read_value()


def _error(tf, action):
    with pytest.raises(tf.errors.OpError) as caught:
        action()
    return type(caught.value).__name__


@program
def test_resource_scatter(tf):
    return {
        "rows": [
            _after(tf, f"ResourceScatter{how}", indices=ROWS, updates=UPDATES) for how in COMBINERS
        ],
        "vectors": [
            _after(tf, f"ResourceScatterNd{how}", indices=ROWS[:, None], updates=UPDATES)
            for how in COMBINERS[:5]
        ],
        "scalar": _after(tf, "ResourceScatterAdd", indices=ROWS, updates=f32(1)),
        "integers": _after(
            tf, "ResourceScatterDiv", i32([-70, 7]), indices=[0, 0, 1], updates=[3, 2, -2]
        ),
        "divisors whose product overflows": [
            _after(tf, "ResourceScatterDiv", start, indices=[0, 0], updates=divisors)
            for start, divisors in [
                (f32([1e38]), f32([1e20, 1e19])),
                (i64([2**62]), i64([2**32 + 1, 2**32])),
            ]
        ],
        "strings": _after(tf, "ResourceScatterUpdate", [b"a", b"b"], indices=[1], updates=[b"c"]),
        "slice": _after(tf, "ResourceStridedSliceAssign", value=f32([7, 8]), **SLICE),
    }


@program
def test_compiled_scatter(tf):
    variable = tf.Variable(START)

    @tf.function
    def update(rows):
        for how in COMBINERS[::-1]:
            op = getattr(tf.raw_ops, f"ResourceScatter{how}")
            op(
                resource=variable.handle,
                indices=rows[: 1 if how == "Update" else 3],
                updates=f32(3),
            )
        tf.raw_ops.ResourceScatterNdAdd(ref=variable.handle, indices=rows[:, None], updates=UPDATES)
        return tf.raw_ops.ResourceGather(resource=variable.handle, indices=rows, dtype=tf.float32)

    return update(ROWS), _error(tf, lambda: update(ROWS + 1))


@program
def test_bad_scatters(tf):
    return [
        _error(tf, lambda: _after(tf, "ResourceScatterAdd", indices=[3], updates=1.0)),
        _error(tf, lambda: _after(tf, "ResourceScatterAdd", indices=[0], updates=[1.0])),
        _error(tf, lambda: _after(tf, "ResourceScatterDiv", indices=[0], updates=0.0)),
        _error(tf, lambda: _after(tf, "ResourceScatterNdAdd", indices=[[0, 2]], updates=[1.0])),
    ]


@program
def test_gather_gradients(tf):
    variable = tf.Variable(START)
    source = {"resource": variable.handle, "dtype": tf.float32}
    results = []
    for op, arguments in [
        (tf.raw_ops.ResourceGather, {"indices": ROWS}),
        (tf.raw_ops.ResourceGatherNd, {"indices": [[2, 1], [2, 1]]}),
    ]:
        with tf.GradientTape() as tape:
            tape.watch(variable)
            squares = op(**source, **arguments) ** 2
        results += [squares, tf.convert_to_tensor(tape.gradient(squares, variable))]
    return results, tf.raw_ops.ResourceGather(**source, indices=[[1], [0], [1]], batch_dims=1)


@program
def test_count_up_to(tf):
    variable = tf.Variable(1)

    def count():
        return tf.raw_ops.ResourceCountUpTo(resource=variable.handle, limit=3, T=tf.int32)

    return count(), count(), _error(tf, count), variable.read_value()


REF_CASES = {
    **{f"Scatter{how}": {"indices": ROWS, "updates": UPDATES} for how in COMBINERS},
    **{f"ScatterNd{how}": {"indices": ROWS[:, None], "updates": UPDATES} for how in COMBINERS[:5]},
    "StridedSliceAssign": {"value": f32([7, 8]), **SLICE},
}


@pytest.mark.parametrize("op", REF_CASES)
def test_ref_ops_match_their_resource_twins(op):
    """TensorFlow cannot run ref ops eagerly; the twins are checked against it above."""
    variable = jtf.Variable(START)
    getattr(jtf.raw_ops, op)(ref=variable, **REF_CASES[op])
    np.testing.assert_array_equal(variable.numpy(), _after(jtf, f"Resource{op}", **REF_CASES[op]))


def test_ref_count_up_to():
    variable = jtf.Variable(4)
    assert jtf.raw_ops.CountUpTo(ref=variable, limit=5).numpy() == 4
    assert variable.numpy() == 5
