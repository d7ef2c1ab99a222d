"""Ops that run functions, optionals, and the small ops around them, called by name."""

import time

import pytest

import jtf
from tests.harness import Case, f32, i32, op_tests, program, verify

X = f32([1, -2, 3])
FLOATS = {"Tout": ["float32"]}

test_ops = op_tests({
    "identities": Case("IdentityN", input=[X, i32(2)]).with_gradient(),
    "default": Case("PlaceholderWithDefault", input=X, shape=[None]),
})  # fmt: skip


def concrete(tf, function, *dtypes):
    specs = [tf.TensorSpec(None, dtype) for dtype in dtypes or ["float32"]]
    return tf.function(function, autograph=False).get_concrete_function(*specs)


def each_way(tf, run, values):
    """Eagerly, and with the value as an argument of a traced function."""
    ways = run, tf.function(run, autograph=False)
    return [way(tf.constant(value)) for way in ways for value in values]


@pytest.mark.parametrize("op", ["If", "StatelessIf"])
def test_if(op, recorded):
    def run(tf):
        yes, no = concrete(tf, lambda x: x * 2), concrete(tf, lambda x: x[:1])

        def choose(cond):
            branches = {"then_branch": yes, "else_branch": no}
            return getattr(tf.raw_ops, op)(cond=cond, input=[X], **branches, **FLOATS)

        # A predicate that is not a scalar counts by whether it is empty.
        return each_way(tf, choose, [True, False, 0, 0.5, "", "a", [0], f32([])])

    verify(lambda: run(jtf), recorded(run))


@pytest.mark.parametrize("op", ["Case", "StatelessCase"])
def test_case(op, recorded):
    def run(tf):
        branches = [concrete(tf, lambda x, k=k: x * k) for k in (2, 3, 5)]

        def choose(index):
            return getattr(tf.raw_ops, op)(
                branch_index=index, input=[X], branches=branches, **FLOATS
            )

        return each_way(tf, choose, [-1, 0, 1, 7])

    verify(lambda: run(jtf), recorded(run))


@pytest.mark.parametrize("op", ["While", "StatelessWhile"])
def test_while(op, recorded):
    def run(tf):
        cond = concrete(tf, lambda n, x: n, "int32", "float32")
        body = concrete(tf, lambda n, x: (n - 1, x * 2), "int32", "float32")
        return each_way(
            tf, lambda n: getattr(tf.raw_ops, op)(input=[n, X], cond=cond, body=body), [0, 3]
        )

    verify(lambda: run(jtf), recorded(run))


def _counted(tf, bounds):
    body = concrete(tf, lambda i, total: total * 10 + i, "int32", "int32")
    start, limit, delta = tf.unstack(bounds)
    return tf.raw_ops.For(start=start, limit=limit, delta=delta, input=[1], body=body)


@program
def test_for(tf):
    return each_way(tf, lambda bounds: _counted(tf, bounds), [[0, 5, 2], [4, 1, -1], [2, 2, 1]])


@program(raises=True)
def test_for_that_steps_away_from_its_limit(tf):
    return _counted(tf, [0, 5, -1])


@program(traced=True)
def test_calls(tf):
    f = concrete(tf, lambda x: x + 1)
    calls = tf.raw_ops.PartitionedCall, tf.raw_ops.StatefulPartitionedCall
    return [call(args=[X], f=f, **FLOATS) for call in calls]


@program(traced=True)
def test_batch_function(tf):
    f = concrete(tf, lambda x, scale: x * scale, "float32", "float32")
    pooling = {"num_batch_threads": 1, "max_batch_size": 8, "batch_timeout_micros": 0}
    inputs = {"in_tensors": [X], "captured_tensors": [f32(3)]}
    return tf.raw_ops.BatchFunction(**inputs, f=f, **pooling, **FLOATS)


@program(traced=True)
def test_python_function_without_state(tf):
    return tf.numpy_function(lambda x: x[::-1] * 2, [tf.constant(X)], tf.float32, stateful=False)


def _contents(tf, optional):
    kinds = {"output_types": ["float32", "int32"], "output_shapes": [[3], []]}
    return tf.raw_ops.OptionalGetValue(optional=optional, **kinds)


@program
def test_optionals(tf):
    ops = tf.raw_ops

    def choose(flag):
        optional = tf.cond(flag, lambda: ops.OptionalFromValue(components=[X, 4]), ops.OptionalNone)
        is_there = ops.OptionalHasValue(optional=optional)
        return is_there, tf.cond(is_there, lambda: _contents(tf, optional)[0], lambda: tf.zeros(3))

    return each_way(tf, choose, [True, False])


@program(traced=True)
def test_optionals_add_up(tf):
    ops = tf.raw_ops
    one = ops.OptionalFromValue(components=[X, 4])
    return _contents(tf, ops.AddN(inputs=[one, ops.ZerosLike(x=one), one]))


@program(traced=True, raises=True)
def test_optional_with_no_value(tf):
    return _contents(tf, tf.raw_ops.OptionalNone())


def test_placeholder_that_is_not_fed():
    """TensorFlow runs this op only in old graphs."""
    with pytest.raises(jtf.errors.InvalidArgumentError, match="must feed a value"):
        jtf.raw_ops.PlaceholderV2(dtype="float32", shape=[2])


@program(traced=True)
def test_ops_that_do_nothing(tf):
    ops = tf.raw_ops
    ops.NoOp(), ops.ControlTrigger()
    return tf.shape(ops.FakeParam(dtype="int32", shape=[2, 3]))


def test_timestamp():
    before = time.time()
    assert before <= jtf.raw_ops.Timestamp().numpy() <= time.time()
