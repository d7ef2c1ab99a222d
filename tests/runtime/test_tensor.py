import copy
import pickle

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jtf
from tests.harness import f32, f64, i32, i64, program
from tests.runtime.behaviours import behaviours


def grid(tf):
    return tf.constant(np.arange(24, dtype=np.float32).reshape(2, 3, 4))


test_conversion = behaviours(
    {
        "ints": lambda tf: tf.constant([1, 2]),
        "large int": lambda tf: tf.constant([1, 2**40]),
        "huge int": lambda tf: tf.constant(2**70),
        "large int as int32": lambda tf: tf.constant([2**40], tf.int32),
        "int and float": lambda tf: tf.constant([1, 2.5]),
        "complex": lambda tf: tf.constant([2j, 1]),
        "bools": lambda tf: tf.constant([True, False]),
        "bool as int": lambda tf: tf.constant(True, tf.int32),
        "bool as float": lambda tf: tf.constant([True], tf.float32),
        "int as bool": lambda tf: tf.constant([1, 0], tf.bool),
        "float as int": lambda tf: tf.constant(1.5, tf.int32),
        "int as uint8": lambda tf: tf.constant([255, 256, -1], tf.uint8),
        "uint64": lambda tf: tf.constant(2**64 - 1, tf.uint64),
        "double keeps its digits": lambda tf: tf.constant(0.1, tf.float64) - f64(0.1),
        "half": lambda tf: tf.constant([0.1, 3], tf.bfloat16),
        "empty": lambda tf: [
            tf.constant([]),
            tf.constant([[], []], tf.int64),
            tf.constant([], tf.string),
        ],
        "strings": lambda tf: tf.constant([["é", b"a\0"]]),
        "numpy strings": lambda tf: tf.constant(np.array(["a", "bc"])),
        "string and int": lambda tf: tf.constant(["a", 1]),
        "string as int": lambda tf: tf.constant("1", tf.int32),
        "int as string": lambda tf: tf.constant(1, tf.string),
        "uneven": lambda tf: tf.constant([[1], [2, 3]]),
        "none": lambda tf: tf.constant(None),
        "dict": lambda tf: tf.constant({"a": 1}),
        "range": lambda tf: tf.constant(range(3)),
        "numpy keeps its dtype": lambda tf: [tf.constant(f64([1])), tf.constant(np.int64(1))],
        "numpy is cast": lambda tf: tf.constant(f64([1.5]), tf.int32),
        "list of doubles": lambda tf: tf.constant([np.float64(1), 2]),
        "list of float then double": lambda tf: tf.constant([1.0, np.float64(1)]),
        "list of singles": lambda tf: tf.constant([np.float32(1)]),
        "list of halves": lambda tf: tf.constant([np.float16(1)]),
        "list of longs": lambda tf: tf.constant([np.int64(1)]),
        "list of bytes": lambda tf: tf.constant([np.uint8(1)]),
        "list of long arrays": lambda tf: tf.constant([i64([1, 2]), i64([3, 4])]),
        "list of double arrays": lambda tf: tf.constant([f64([1, 2]), f64([3, 4])]),
        "filled": lambda tf: tf.constant(7, shape=[2, 2]),
        "reshaped": lambda tf: tf.constant([1, 2, 3, 4], shape=[2, 2]),
        "wrong size": lambda tf: tf.constant([1, 2, 3], shape=[2, 2]),
        "shape": lambda tf: tf.convert_to_tensor(tf.TensorShape([2, 3])),
        "partial shape": lambda tf: tf.convert_to_tensor(tf.TensorShape([2, None])),
        "packed": lambda tf: tf.convert_to_tensor([[tf.constant(1.0), 2], [3, tf.Variable(4.0)]]),
        "packed and cast": lambda tf: tf.convert_to_tensor([tf.constant(1), 2], tf.int64),
        "other dtype": lambda tf: tf.convert_to_tensor(tf.constant(1), tf.float32),
        "hint taken": lambda tf: tf.convert_to_tensor(1, dtype_hint=tf.float64),
        "hint dropped": lambda tf: tf.convert_to_tensor(1.5, dtype_hint=tf.int32),
    }
)

test_operators = behaviours(
    {
        "python numbers follow": lambda tf: [2 - tf.constant(f64([1])), tf.constant(i64([3])) * 2],
        "numpy follows": lambda tf: [f64([1, 2]) + tf.constant(1.0), tf.constant(1.0) * i32([2])],
        "numpy floats with ints": lambda tf: tf.constant([2]) * f64([1.5]),
        "float with ints": lambda tf: tf.constant(1) * 2.5,
        "whole float with ints": lambda tf: tf.constant(1) * 2.0,
        "two dtypes": lambda tf: tf.constant(1) + tf.constant(1.0),
        "two dtypes divided": lambda tf: tf.constant(1) / tf.constant(1.0),
        "true division": lambda tf: [tf.constant([1, 3]) / 2, 1 / tf.constant(4, tf.uint8)],
        "floor division": lambda tf: [tf.constant([-7, 7]) // 2, 7.5 % tf.constant(-2.0)],
        "powers": lambda tf: [tf.constant(3) ** 2, 2.0 ** tf.constant(0.5)],
        "int then large int": lambda tf: [tf.raw_ops.Neg(x=n) for n in (1, 2**40, 1)],
        "strings": lambda tf: tf.constant(["a"]) + "b",
        "logic": lambda tf: [
            op(tf.constant([True, False]), True)
            for op in (lambda a, b: a & b, lambda a, b: b | a, lambda a, b: ~a ^ b)
        ],
        "bits": lambda tf: [
            tf.constant(6) & 3,
            tf.constant(6) | 1,
            tf.constant(6) ^ 2,
            ~tf.constant(6),
        ],
        "bools added": lambda tf: tf.constant(True) + tf.constant(True),
        "equality": lambda tf: [tf.constant([1, 2]) == 2, tf.constant([1, 2]) != [1, 2, 3]],
        "equal to none": lambda tf: [tf.constant(1) == None, tf.constant(1) != None],  # noqa: E711
        "order": lambda tf: [tf.constant([1, 2]) < 2, 2 <= tf.constant([1, 2])],  # noqa: SIM300
        "abs": lambda tf: [abs(tf.constant(-2)), abs(tf.constant(3 + 4j))],
        "matmul": lambda tf: [grid(tf) @ np.ones((4, 1)), f32([[1, 2, 3]]) @ grid(tf)[0]],
        "shapes differ": lambda tf: tf.ones([2]) + tf.ones([3]),
        "hash": lambda tf: hash(tf.constant(1)),
        "truth of many": lambda tf: bool(tf.constant([1, 2])),
        "python scalars": lambda tf: [
            int(tf.constant(2.7)),
            float(tf.constant(2)),
            [5, 6][tf.constant(1)],
        ],
        "iteration": lambda tf: [len(grid(tf)), *grid(tf)],
        "length of a scalar": lambda tf: len(tf.constant(1)),
        "iterating a scalar": lambda tf: list(tf.constant(1)),
        "text": lambda tf: [
            show(x)
            for show in (str, repr)
            for x in (tf.constant(1.5), tf.constant(["a"]), tf.constant("a"), tf.eye(2))
        ],
        "format": lambda tf: f"{tf.constant(1.5):.2f} {tf.constant([1, 2])}",
    }
)

test_subscripts = behaviours(
    {
        "mixed": lambda tf: grid(tf)[-1, ::-2, None, 1:3],
        "ellipsis": lambda tf: grid(tf)[..., 1],
        "tensors": lambda tf: grid(tf)[tf.constant(1), tf.constant(1) :],
        "numpy int": lambda tf: grid(tf)[np.int64(1)],
        "huge bound": lambda tf: grid(tf)[: 2**40],
        "nothing": lambda tf: grid(tf)[()],
        "mask": lambda tf: [grid(tf)[grid(tf) > 20], grid(tf)[np.array([False, True])]],
        "out of range": lambda tf: grid(tf)[2],
        "float": lambda tf: grid(tf)[1.0],
        "vector": lambda tf: grid(tf)[tf.constant([0, 1])],
    }
)

test_raw_ops = behaviours(
    {
        "named outputs": lambda tf: tf.raw_ops.TopKV2(input=[1.0, 3, 2], k=2).indices,
        "renamed input": lambda tf: tf.raw_ops.Sum(input=[[1, 2]], axis=[]),
        "list output": lambda tf: tf.raw_ops.Split(axis=0, value=[1, 2], num_split=2),
        "list takes a dtype": lambda tf: tf.raw_ops.Pack(values=[1, tf.constant(2.0, tf.float64)]),
        "list of two dtypes": lambda tf: tf.raw_ops.AddN(inputs=[tf.constant(1), tf.constant(1.0)]),
        "dtype not allowed": lambda tf: tf.raw_ops.Sqrt(x=tf.constant(1)),
        "missing input": lambda tf: tf.raw_ops.AddV2(x=1),
        "unknown attribute": lambda tf: tf.raw_ops.Neg(x=1, colour=2),
        "attribute of another kind": lambda tf: tf.raw_ops.Pack(values=[1], axis="a"),
        "traced with two dtypes": lambda tf: tf.function(lambda a: a + tf.constant(1))(tf.ones([])),
        "traced with a bad dtype": lambda tf: tf.function(lambda a: tf.raw_ops.Sqrt(x=a))(
            tf.constant(1)
        ),
        "traced with bad shapes": lambda tf: tf.function(lambda a: a + tf.ones([3]))(tf.ones([2])),
    }
)


@program
def test_handles_are_shared_only_by_name(tf):
    def handle(name):
        return tf.raw_ops.VarHandleOp(dtype=tf.int32, shape=[], shared_name=name)

    tf.raw_ops.AssignVariableOp(resource=handle("shared_by_test"), value=3)
    return tf.raw_ops.ReadVariableOp(resource=handle("shared_by_test"), dtype=tf.int32)


def test_handles_without_a_name_are_distinct():
    first, second = (jtf.raw_ops.VarHandleOp(dtype=jtf.int32, shape=[]) for _ in range(2))
    jtf.raw_ops.AssignVariableOp(resource=first, value=3)
    assert not jtf.raw_ops.VarIsInitializedOp(resource=second)


def test_a_tensor_is_safe_from_changes_to_arrays():
    source = f32([1, 2])
    tensor = jtf.convert_to_tensor(source)
    source[0] = tensor.numpy()[1] = 9
    with pytest.raises(ValueError, match="read-only"):
        np.asarray(tensor)[0] = 9
    assert tensor.numpy().tolist() == [1, 2]


def test_jax_arrays_pass_both_ways_without_copies():
    array = jnp.arange(4.0)
    returned = jnp.asarray(jtf.convert_to_tensor(array))
    assert isinstance(returned, jax.Array)
    assert returned.unsafe_buffer_pointer() == array.unsafe_buffer_pointer()


def test_dlpack_shares_memory():
    tensor = jtf.constant(i64([1, 2**40]))
    again = jtf.experimental.dlpack.from_dlpack(jtf.experimental.dlpack.to_dlpack(tensor))
    assert again.numpy().tolist() == [1, 2**40]
    assert np.shares_memory(np.from_dlpack(again), np.asarray(tensor))


def test_tensors_can_be_copied_and_pickled():
    tensor = jtf.constant(["a"])
    assert pickle.loads(pickle.dumps(copy.deepcopy(tensor))).numpy().tolist() == [b"a"]


def test_the_sign_of_a_python_zero_is_kept():
    products = [jtf.constant(1.0) * zero for zero in (0.0, -0.0, 0.0, -0.0)]
    assert np.signbit(products).tolist() == [False, True, False, True]


test_edges = behaviours(
    {
        "some need uint64": lambda tf: tf.constant([2**63 + 1, 1], tf.uint64),
        "some are too large": lambda tf: tf.constant([2**63 + 1, 1]),
        "large among floats": lambda tf: tf.constant([1, 2.0**63]),
        "round": lambda tf: [round(tf.constant([1.5, 2.5])), round(tf.constant(3))],
        "shape of a scalar": lambda tf: tf.TensorShape(tf.constant(2)),
        "ragged ranges": lambda tf: tf.ragged.constant([range(2), range(3)]),
    }
)


@pytest.mark.parametrize("dtype", ["float64", "float16", "int64", "uint8", "complex64"])
def test_constant_of_tensors_keeps_their_dtype(dtype):
    assert jtf.constant([jtf.constant(1, dtype)] * 2).dtype.name == dtype
