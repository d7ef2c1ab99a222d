"""TF1 control flow. TensorFlow builds each graph and runs it; jtf loads the same bytes."""

import contextlib

import numpy as np
import pytest

import jtf
from tests.harness import assert_same, f32, plain

GRAPHS = []
graph = GRAPHS.append
FEEDS = [(f32([1, -2, 3]), 2), (f32([0.5, 4, 1]), 0), (f32([-1, -1, 0]), 3)]


@graph
def nested_conditionals(tf, x, n):
    def inner():
        return tf.cond(tf.reduce_sum(x) > 0, lambda: [x * 2, x + 1], lambda: [-x, x])

    return tf.cond(n > 0, inner, lambda: [tf.zeros_like(x), x * x])


@graph
def one_flag_used_in_turn_and_nested(tf, x, n):
    flag = n > 1
    y = tf.cond(flag, lambda: x + 1, lambda: x - 1)
    return [tf.cond(flag, lambda: tf.cond(flag, lambda: y * 3, lambda: y * 5), lambda: y * 7)]


@graph
def branches_of_different_shapes(tf, x, n):
    return [tf.cond(n > 1, lambda: x[:2], lambda: tf.concat([x, x], 0)) * 2]


@graph
def branch_that_would_fail(tf, x, n):
    return [tf.cond(n < 3, lambda: tf.gather(x, n), lambda: tf.constant(9.0))]


@graph
def switch_case(tf, x, n):
    return [tf.switch_case(n, [lambda: x, lambda: x * 10, lambda: x * 100])]


@graph
def loops_and_conditionals_in_each_other(tf, x, n):
    def repeated(y, count):
        return tf.while_loop(lambda j, z: j < count, lambda j, z: (j + 1, z * 1.5 + x), (0, y))[1]

    def body(i, y):
        return i + 1, tf.cond(i % 2 > 0, lambda: repeated(y, i + 1), lambda: y - 1)

    return tf.while_loop(lambda i, y: i < n + 1, body, (0, x))


@graph
def loop_whose_value_grows(tf, x, n):
    shapes = (tf.TensorShape([]), tf.TensorShape([None]))
    step = lambda i, y: (i + 1, tf.concat([y, y[-1:] * 2], 0))  # noqa: E731
    return tf.while_loop(lambda i, y: i < n, step, (0, x), shapes)


@graph
def scan_and_map(tf, x, n):
    return [tf.scan(lambda a, b: a * 2 + b, x), tf.map_fn(lambda v: v * x, x)]


@graph
def tensor_array_that_grows(tf, x, n):
    items = tf.TensorArray(tf.float32, 0, dynamic_size=True, element_shape=[3])
    step = lambda i, items: (i + 1, items.write(i, x * tf.cast(i, tf.float32)))  # noqa: E731
    items = tf.while_loop(lambda i, _: i < n, step, (0, items))[1]
    return [items.stack(), items.size()]


@graph
def tensor_array_split_and_joined(tf, x, n):
    items = tf.TensorArray(tf.float32, 2, infer_shape=False).split(x, [n, 3 - n])
    items.close()
    return [items.concat()]


@graph
def strings_in_a_loop(tf, x, n):
    step = lambda i, text: (i + 1, text + tf.as_string(i))  # noqa: E731
    return tf.while_loop(lambda i, _: i < n, step, (0, tf.constant("n")))


@graph
def assertion_in_a_guard(tf, x, n):
    with tf.control_dependencies([tf.assert_less(n, 3)]):
        return [x + 1]


@graph
def reference_variable_updated_in_a_branch(tf, x, n):
    total = tf.Variable(tf.zeros([3]), use_resource=False)
    with tf.control_dependencies([total.initializer]):
        update = tf.cond(n > 0, lambda: tf.assign_add(total, x), lambda: tf.assign_sub(total, x))
    with tf.control_dependencies([update]):
        return [total.read_value()]


@graph
def fetch_from_inside_a_branch(tf, x, n):
    return [tf.raw_ops.Switch(data=x, pred=n > 0)[1] * 2]


@graph
def merge_index(tf, x, n):
    no, yes = tf.raw_ops.Switch(data=x, pred=n > 0)
    return list(tf.raw_ops.Merge(inputs=[yes * 2, no]))


@graph
def tensor_array_written_twice(tf, x, n):
    return [tf.TensorArray(tf.float32, 4).write(2, x).write(tf.size(x) - 1, x).read(2)]


@graph
def tensor_array_written_around_a_loop(tf, x, n):
    items = tf.TensorArray(tf.float32, 4).write(0, x)
    items = tf.while_loop(lambda i, _: i < 3, lambda i, a: (i + 1, a.write(i, x)), (1, items))[1]
    return [items.write(3, x * 2).stack()]


@graph
def gradient_of_a_conditional(tf, x, n):
    def inner():
        y = tf.exp(x * tf.random.uniform([3], seed=1))
        return tf.cond(tf.reduce_sum(y) > 4, lambda: tf.tanh(y) * y, lambda: tf.sin(y) * x)

    tf.set_random_seed(2)
    y = tf.cond(n > 0, inner, lambda: tf.sigmoid(x))
    z = tf.cond(n > 2, lambda: tf.exp(y / 9), lambda: tf.sqrt(y * y + 1))
    return [z, *tf.gradients(z * z, x)]


@graph
def gradient_of_a_loop(tf, x, n):
    y = tf.while_loop(lambda i, y: i < n, lambda i, y: (i + 1, tf.tanh(y) * x), (0, x))[1]
    return [y, *tf.gradients(y, x)]


@graph
def gradient_of_nested_loops_and_conditionals(tf, x, n):
    def repeated(y, count):
        return tf.while_loop(lambda j, z: j < count, lambda j, z: (j + 1, tf.sin(z) * x), (0, y))[1]

    def body(i, y):
        y = tf.cond(i % 2 > 0, lambda: tf.exp(y / 9), lambda: y * y)
        return i + 1, repeated(y, i)

    return tf.gradients(tf.while_loop(lambda i, y: i < n, body, (0, x))[1], x)


@graph
def gradient_of_scan_and_map(tf, x, n):
    y = tf.map_fn(lambda u: tf.scan(lambda a, b: tf.sin(a) * b + u, x), x)
    return [*tf.gradients(y, x), *tf.gradients(y * y, x)]


@graph
def gradient_of_a_tensor_array(tf, x, n):
    items = tf.TensorArray(tf.float32, 4, clear_after_read=False).scatter([2, 0, 1], x)
    items = items.write(3, x[0] * x[1])
    parts = tf.TensorArray(tf.float32, 2, infer_shape=False).split(x * x, [n, 3 - n])
    return tf.gradients([items.read(n) * items.read(2), items.gather([0, 0, 3]), parts.concat()], x)


@graph
def tensor_array_gradient_with_a_shape(tf, x, n):
    items = tf.TensorArray(tf.float32, 2).write(0, x).write(1, x)
    handle, flow = tf.raw_ops.TensorArrayGradWithShape(
        handle=items.handle, flow_in=items.flow, shape_to_prepend=[2], source="s"
    )
    for _ in range(2):
        flow = tf.raw_ops.TensorArrayWriteV3(handle=handle, index=1, value=[x, -x], flow_in=flow)
    return [
        tf.raw_ops.TensorArrayGatherV3(handle=handle, indices=[0, 1], flow_in=flow, dtype=x.dtype)
    ]


@graph
def gradient_of_a_defun(tf, x, n):
    from tensorflow.python.framework.function import Defun

    @Defun(x.dtype, n.dtype)
    def derived(x, n):
        return tf.sin(x) * tf.cast(n, x.dtype), x * x

    backward = Defun(x.dtype, x.dtype, func_name="backward")(lambda x, grad: grad * x * 7)
    custom = Defun(x.dtype, func_name="custom", grad_func=backward)(lambda x: x + 1)
    return tf.gradients([custom(y) for y in derived(x, n)], x)


def _through_a_stack(tf, stack, push, pop, close, x):
    with tf.control_dependencies([push(handle=stack, elem=push(handle=stack, elem=x) * 2)]):
        top = pop(handle=stack, elem_type=x.dtype)
    with tf.control_dependencies([top]), tf.control_dependencies([close(handle=stack)]):
        return [top + 1]


@graph
def stack_that_may_overflow(tf, x, n):
    ops = tf.raw_ops
    stack = ops.StackV2(max_size=n, elem_type=x.dtype)
    return _through_a_stack(tf, stack, ops.StackPushV2, ops.StackPopV2, ops.StackCloseV2, x)


@graph
def stack_by_reference(tf, x, n):
    ops = tf.raw_ops
    stack = ops.Stack(elem_type=x.dtype)
    return _through_a_stack(tf, stack, ops.StackPush, ops.StackPop, ops.StackClose, x)


@graph
def references_through_control_flow(tf, x, n):
    ops = tf.raw_ops
    a, b = (ops.Assign(ref=ops.VariableV2(shape=[3], dtype=x.dtype), value=v) for v in (x, -x))
    chosen = ops.RefIdentity(input=ops.RefSelect(index=n % 2, inputs=[a, b]))
    no, yes = ops.RefSwitch(data=chosen, pred=n > 0)
    updates = [ops.AssignSub(ref=no, value=x * 3), ops.AssignAdd(ref=yes, value=x * 5)]
    return [ops.RefMerge(inputs=updates)[0]]


@graph
def reference_as_a_loop_variable(tf, x, n):
    total = tf.raw_ops.Assign(ref=tf.raw_ops.VariableV2(shape=[3], dtype=x.dtype), value=x)
    return tf.while_loop(lambda i, _: i < n, lambda i, v: (i + 1, tf.assign_add(v, x)), (0, total))


@graph
def temporary_and_unset_variables(tf, x, n):
    ops = tf.raw_ops
    made = ops.Assign(ref=ops.TemporaryVariable(shape=[3], dtype=x.dtype, var_name="t"), value=x)
    total = ops.DestroyTemporaryVariable(ref=ops.AssignAdd(ref=made, value=x), var_name="t")
    unset = ops.IsVariableInitialized(ref=ops.Variable(shape=[3], dtype=x.dtype))
    return [ops.PlaceholderWithDefault(input=total, shape=[None]), unset]


def outcome(errors, run, *args):
    with contextlib.suppress(errors.InvalidArgumentError):
        return plain(list(run(*args)))
    return "InvalidArgumentError"


@pytest.mark.parametrize("build", GRAPHS)
def test_graph(build, recorded, tmp_path):
    def in_tensorflow(tensorflow):
        tf = tensorflow.compat.v1
        tf.disable_control_flow_v2()
        with tf.Graph().as_default() as made, tf.Session() as session:
            x, n = tf.placeholder(tf.float32, [None], "x"), tf.placeholder(tf.int32, [], "n")
            outputs = [tf.identity(y) for y in build(tf, x, n)]
            runs = [outcome(tf.errors, session.run, outputs, {x: a, n: b}) for a, b in FEEDS]
        tf.enable_control_flow_v2()
        return made.as_graph_def().SerializeToString(), [y.name for y in outputs], runs

    data, names, want = recorded(in_tensorflow)
    (tmp_path / "graph.pb").write_bytes(data.item())
    model = jtf.load(tmp_path / "graph.pb", inputs=["x", "n"], outputs=names)
    got = [outcome(jtf.errors, lambda *f: model(*f).values(), x, np.int32(n)) for x, n in FEEDS]
    assert_same(got, want)


def test_the_graphs_hold_the_ops_that_only_graphs_can(recording):
    graphs = (entry["gives"][0].item() for entry in recording.entries.values())
    held = {node.op for data in graphs for node in jtf.proto.GraphDef.FromString(data).node}
    assert held >= {
        "Enter", "Exit", "NextIteration", "LoopCond", "ControlTrigger", "RefEnter", "RefExit",
        "RefNextIteration", "SymbolicGradient", "TensorArrayV3", "TensorArrayReadV3",
        "TensorArrayScatterV3", "TensorArraySizeV3", "TensorArraySplitV3", "TensorArrayConcatV3",
        "TensorArrayCloseV3", "TensorArrayGradV3",
    }  # fmt: skip
