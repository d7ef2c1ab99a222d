import copy
import threading

import numpy as np
import pytest

import jtf
from tests.harness import f32, program
from tests.runtime.behaviours import behaviours, outcome


def counting(tf, **options):
    traces = []

    @tf.function(**options)
    def f(x, scale=2):
        traces.append(1)
        return tf.nest.map_structure(lambda leaf: leaf * scale, x)

    return f, traces


@program
def test_retracing(tf):
    f, traces = counting(tf)
    one, two = tf.ones([1]), tf.ones([2])
    calls = [
        (one,), (one + 1,), (two,), (tf.ones([1], tf.int32),), (one, 2), (one, 3),
        (f32([5]),), ([one],), ((one,),), ({"a": one, "b": two},), ({"b": two, "a": one},),
        (1,), (1,), (2,),
    ]  # fmt: skip
    return [(f(*args), len(traces)) for args in calls], f(scale=3, x=one), len(traces)


@program
def test_reduce_retracing(tf):
    f, traces = counting(tf, reduce_retracing=True)
    return [(f(tf.ones(shape)), len(traces)) for shape in ([1, 2], [2, 2], [3, 2], [3, 3], [1])]


@program
def test_a_general_trace_serves_specific_calls(tf):
    f, traces = counting(tf)
    f.get_concrete_function(tf.TensorSpec([None]))
    results = f(tf.ones([3])), len(traces)
    specific = f.get_concrete_function(tf.TensorSpec([2]))
    return results, len(traces), specific.structured_outputs.shape


@program
def test_input_signature(tf):
    f, traces = counting(tf, input_signature=[tf.TensorSpec([None, 2], tf.float32)])
    good = [f(tf.ones([1, 2])), f([[1, 2], [3, 4]]), f(x=np.ones((3, 2)))]
    bad = [outcome(lambda x=x: f(x)) for x in (tf.ones([2]), tf.ones([1, 2], tf.int32), "a")]
    return good, bad, len(traces), f.get_concrete_function().structured_outputs.shape


@program
def test_concrete_functions(tf):
    @tf.function
    def f(a, pair, power=2):
        return {"sum": a + pair[0] * pair[1] ** power, "none": None, "python": 3}

    spec, x = tf.TensorSpec([None]), tf.constant([2.0])
    concrete = f.get_concrete_function(spec, (spec, spec), 3)
    return [
        repr(concrete.structured_input_signature[0][0]),
        concrete.output_shapes["sum"],
        concrete(x, (x, x), 3),
        concrete(pair=(x, x), a=x, power=3),
        outcome(lambda: concrete(x, (x, x), 2)),
        outcome(lambda: concrete(x)),
    ]


@program
def test_methods_trace_for_each_object(tf):
    class Counter:
        def __init__(self, step):
            self.step, self.total = step, tf.Variable(0)

        @tf.function
        def add(self, times):
            return self.total.assign_add(self.step * times)

    class Doubled(Counter):
        @tf.function(input_signature=[tf.TensorSpec([], tf.int32)])
        def add(self, times):
            return super().add(times * 2)

    a, b, two = Counter(1), Doubled(10), tf.constant(2)
    return a.add(two), b.add(two), a.add(two), b.add(1)


def test_a_copied_object_has_its_own_traces():
    class Scale(jtf.Module):
        @jtf.function
        def __call__(self, x):
            return self.factor * x

    first = Scale()
    first.factor = jtf.Variable(2.0)
    first(1.0)
    second = copy.deepcopy(first)
    second.factor.assign(5.0)
    assert (first(1.0), second(1.0)) == (2, 5)


@program
def test_variables_made_on_the_first_call(tf):
    made = {}

    @tf.function
    def f(x):
        if not made:
            made["constant"] = tf.Variable(tf.eye(2) * 3)
            made["dependent"] = tf.Variable(made["constant"] + 1)
            made["from argument"] = tf.Variable(x * 2)
        return made["from argument"].assign_add(x) + made["dependent"]

    always = tf.function(lambda: tf.Variable(1.0))
    return f(tf.ones([2])), f(tf.ones([2]) * 10), made, outcome(always)


@program
def test_effects_keep_their_order(tf):
    a, b = tf.Variable(1.0), tf.Variable(2.0)

    @tf.function
    def f(v, x):
        before = v + 0
        v.assign(x * b)
        b.assign_add(v)
        return before, a + b

    others = tf.Variable(5.0), tf.Variable(7.0)
    return [f(v, tf.constant(3.0)) for v in others], others, b


@program
def test_nested_functions_capture_outer_tensors(tf):
    offset = tf.constant([1.0, 2.0])

    @tf.function
    def outer(x):
        inner = tf.function(lambda y: x * y + offset)
        return inner(x) + inner(2.0)

    return outer(tf.constant(3.0)), outer(tf.constant([4.0, 5.0]))


@program
def test_composite_arguments_and_results(tf):
    @tf.function
    def f(sparse, ragged):
        return tf.sparse.transpose(sparse), ragged * 2

    return f(tf.SparseTensor([[0, 1]], [2.0], [2, 3]), tf.ragged.constant([[1], [], [2, 3]]))


@program
def test_a_captured_table(tf):
    pairs = tf.lookup.KeyValueTensorInitializer(["a", "b"], [1, 2])
    table = tf.lookup.StaticHashTable(pairs, -1)
    return tf.function(lambda keys: table.lookup(keys) * 2)(tf.constant(["b", "z"]))


@program
def test_misuse_of_symbolic_tensors(tf):
    leaked, x = [], tf.ones([2])
    tf.function(lambda x: leaked.append(x + 1))(x)
    attempts = [
        lambda: leaked[0] + 1,
        lambda: tf.function(lambda x: x + leaked[0])(x),
        lambda: tf.function(lambda x: x.numpy())(x),
        lambda: tf.function(lambda x: np.sum(x))(x),
        lambda: tf.function(lambda x: 1 if x[0] > 0 else 2, autograph=False)(x),
        lambda: tf.function(lambda: object())(),
    ]
    return [*map(outcome, attempts)]


@program
def test_what_is_known_while_tracing(tf):
    seen = []

    @tf.function(input_signature=[tf.TensorSpec([None, 3])])
    def f(x):
        with tf.name_scope("block"):
            y = tf.add(x, 1, name="plus"), tf.add(x, 2, name="plus")
        with tf.init_scope():
            seen.append(tf.executing_eagerly())
        x = tf.identity(x)
        x.set_shape([5, None])
        seen.extend([tf.executing_eagerly(), x.shape, str(y[0]), repr(y[1])])
        seen.extend([tf.get_static_value(tf.constant([1])), tf.get_static_value(x)])

    f.get_concrete_function()
    return seen


@program
def test_run_functions_eagerly(tf):
    f = tf.function(lambda: tf.executing_eagerly())
    tf.config.run_functions_eagerly(True)
    try:
        return f(), tf.config.functions_run_eagerly()
    finally:
        tf.config.run_functions_eagerly(False)


def test_an_error_names_the_line_that_made_the_node():
    @jtf.function
    def f(i):
        return jtf.gather([1, 2], i)

    line = f.python_function.__code__.co_firstlineno + 2
    with pytest.raises(jtf.errors.InvalidArgumentError, match=f"test_function.py:{line}"):
        f(jtf.constant(5))


def test_tracing_does_not_capture_other_threads():
    results = []

    @jtf.function
    def f():
        thread = threading.Thread(target=lambda: results.append((jtf.constant(1) + 1).numpy()))
        thread.start()
        thread.join()

    f()
    assert results == [2]


def test_class_methods_and_captured_tensor_arrays():
    array = jtf.TensorArray(jtf.int32, 2).unstack([3, 4])

    class Reader:
        @classmethod
        @jtf.function
        def read(cls, index):
            return array.read(index)

    assert Reader.read(jtf.constant(1)) == 4


def test_a_node_without_its_python_function_cannot_run():
    with pytest.raises(jtf.errors.PermissionDeniedError, match="Python object"):
        jtf.raw_ops.PyFunc(input=[1], token="pyfunc_0", Tout=[jtf.int32])


def changed_default(tf):
    scales = [1]
    f = tf.function(lambda x, scales=scales: x * scales[0])
    first = f(tf.constant(1))
    scales[0] = 5
    return first, f(tf.constant(1))


def stated_shapes(tf):
    graph = tf.function(lambda x: x + 1).get_concrete_function(tf.TensorSpec([None, 2])).graph
    nodes = {node.name: node for node in graph.as_graph_def(add_shapes=True).node}
    shapes = (nodes[name].attr["_output_shapes"].list.shape for name in ("x", "add"))
    return [[dim.size for dim in shape.dim] for (shape,) in shapes]


def lacking_gradient(tf):
    times = tf.custom_gradient(lambda a, b: (a * b, lambda grad: grad))
    x = tf.constant(1.0)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = times(np.float32(2), x)
    return tape.gradient(y, x)


def with_signature(tf, like, given):
    specs = tf.nest.map_structure(lambda _: tf.TensorSpec([]), like)
    return tf.function(lambda x: x, input_signature=[specs])(given)


test_arguments = behaviours(
    {
        "unhashable": lambda tf: tf.function(lambda items: len(items))({1}),
        "changed default": changed_default,
        "list for a dict": lambda tf: with_signature(tf, {"a": 0, "b": 0}, [1.0, 2.0]),
        "dict for a list": lambda tf: with_signature(tf, [0, 0], {"a": 1.0, "b": 2.0}),
        "add_shapes": stated_shapes,
        "too few custom gradients": lacking_gradient,
    }
)
