from tests.harness import normal, program
from tests.runtime.behaviours import behaviours, outcome


def traced(tf, function, *args):
    return tf.function(function)(*map(tf.constant, args))


@program(traced=True)
def test_cond(tf):
    x = tf.constant([1.0, 2.0])
    return [
        tf.cond(
            tf.reduce_sum(x) > limit, lambda: {"a": x, "b": (x[:1],)}, lambda: {"a": -x, "b": (x,)}
        )
        for limit in (0, 5)
    ]


@program
def test_only_the_chosen_branch_has_effects(tf):
    a, b = tf.Variable(0), tf.Variable(0)

    @tf.function
    def f(p):
        tf.cond(p, lambda: a.assign_add(1), lambda: b.assign_add(10))

    for p in (True, False, True):
        f(tf.constant(p))
    return a, b


@program
def test_switch_case_and_case(tf):
    def f(i):
        branches = {1: lambda: i * 10, 0: lambda: i - 5}
        pairs = [(i > 1, lambda: i + 100), (i > 0, lambda: i + 200)]
        return (
            tf.switch_case(i, branches),
            tf.switch_case(i, branches, default=lambda: tf.constant(-1)),
            tf.case(pairs, default=lambda: i),
        )

    return [g(tf.constant(i)) for g in (f, tf.function(f)) for i in (-1, 0, 1, 2)]


@program(traced=True)
def test_while_loop(tf):
    def body(i, state):
        return i + 1, {"sum": state["sum"] + tf.cast(i, tf.float32), "pair": state["pair"][::-1]}

    start = 0, {"sum": 0.0, "pair": (tf.constant(1), tf.constant(2))}
    return [
        tf.while_loop(lambda i, _: i < 5, body, start),
        tf.while_loop(lambda i, _: i < 5, body, start, maximum_iterations=2),
        tf.while_loop(lambda i: i < 3, lambda i: (i + 1,), [tf.constant(0)]),
    ]


@program(traced=True)
def test_shape_invariants(tf):
    return tf.while_loop(
        lambda i, m: i < 3,
        lambda i, m: (i + 1, tf.concat([m, m + 1], 0)),
        (0, tf.zeros([1, 2])),
        shape_invariants=(tf.TensorShape([]), tf.TensorShape([None, 2])),
    )


@program(traced=True)
def test_maps_and_folds(tf):
    x = tf.constant(normal(4, 3))
    return [
        tf.map_fn(tf.cumsum, x),
        tf.map_fn(
            lambda p: {"n": tf.argmax(p[0] * p[1])}, (x, x), fn_output_signature={"n": tf.int64}
        ),
        tf.map_fn(tf.strings.length, tf.constant(["a", "bcd"]), fn_output_signature=tf.int32),
        tf.map_fn(lambda v: v if v > 0 else v * 0, x[0]),
        tf.scan(lambda a, v: a * 0.5 + v, x),
        tf.scan(lambda a, v: (a[1], a[0] + v), x, (x[0], x[1]), reverse=True),
        tf.foldl(lambda a, v: a * 0.5 + v, x),
        tf.foldr(lambda a, v: a * 0.5 + v, x, tf.ones([3])),
        tf.vectorized_map(lambda p: (tf.tensordot(p[0], p[1], 0), tf.reduce_sum(x)), (x, x[:1])),
    ]


@program(traced=True)
def test_ragged_maps(tf):
    ragged = tf.ragged.constant([[1, 2], [], [3]])
    spec = tf.RaggedTensorSpec([None], tf.int32)
    return [
        tf.map_fn(tf.reduce_sum, ragged, fn_output_signature=tf.int32),
        tf.map_fn(lambda row: row * 2, ragged),
        tf.map_fn(tf.range, tf.constant([2, 0, 3]), fn_output_signature=spec),
    ]


@program
def test_maps_with_unknown_lengths(tf):
    @tf.function(input_signature=[tf.TensorSpec([None, 2])])
    def f(x):
        return (
            tf.map_fn(tf.square, x),
            tf.scan(tf.add, x, tf.zeros([2])),
            tf.vectorized_map(tf.exp, x),
        )

    shapes = f.get_concrete_function().output_shapes
    return shapes, f(normal(3, 2)), f(normal(0, 2))[:2]


@program(traced=True)
def test_tensor_array(tf):
    array = tf.TensorArray(tf.float32, 0, dynamic_size=True, clear_after_read=False)
    array = array.write(0, [1.0, 2]).write(2, [3.0, 4])
    rows = tf.TensorArray(tf.int32, 3).unstack([[1], [2], [3]])
    parts = tf.TensorArray(tf.int32, 2, infer_shape=False).split([1, 2, 3], [1, 2])
    placed = tf.TensorArray(tf.string, 2).scatter([1, 0], ["a", "b"])
    return [
        array.size(), array.read(2), array.stack(), array.concat(), array.element_shape,
        rows.gather([2, 0]), parts.read(1), placed.stack(),
    ]  # fmt: skip


def read_twice(tf):
    array = tf.TensorArray(tf.int32, 1).write(0, 1)
    return array.read(0), array.read(0)


test_errors = behaviours(
    {
        "branch dtypes": lambda tf: traced(tf, lambda p: tf.cond(p, lambda: 1, lambda: 1.0), True),
        "branch not callable": lambda tf: tf.cond(True, 1, lambda: 2),
        "gap in indices": lambda tf: tf.switch_case(tf.constant(0), {0: lambda: 1, 2: lambda: 2}),
        "two exclusive cases": lambda tf: traced(
            tf, lambda p: tf.case([(p, lambda: 1), (p, lambda: 2)], lambda: 3, exclusive=True), True
        ),
        "loop shape changes": lambda tf: traced(
            tf,
            lambda x: tf.while_loop(
                lambda x: tf.size(x) < 4, lambda x: [tf.concat([x, x], 0)], [x]
            ),
            [1],
        ),
        "loop dtype changes": lambda tf: traced(
            tf, lambda x: tf.while_loop(lambda x: x < 4, lambda x: [tf.cast(x, tf.int64)], [x]), 1
        ),
        "map of a scalar": lambda tf: tf.map_fn(tf.square, tf.constant(1)),
        "write past the end": lambda tf: tf.TensorArray(tf.int32, 1).write(1, 1).stack(),
        "write of another shape": lambda tf: (
            tf.TensorArray(tf.int32, 2).write(0, 1).write(1, [1]).stack()
        ),
        "read twice": read_twice,
        "empty stack": lambda tf: tf.TensorArray(tf.int32, 0, element_shape=[2]).stack(),
    }
)


@program
def test_python_callbacks(tf):
    calls = []

    def eager(x, text):
        calls.append(float(x))
        return tf.sin(x) * x, tf.strings.length(text)

    @tf.function
    def f(x):
        y, n = tf.py_function(eager, [x, "abc"], [tf.float32, tf.int32])
        return y, n, tf.numpy_function(lambda a: a.astype("int64") + 1, [x], tf.int64)

    x = tf.constant(2.0)
    results = f(x), f(x + 1), list(calls)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = tf.function(lambda x: tf.py_function(lambda a: tf.sin(a) * a, [x], tf.float32))(x)
    failing = [
        lambda: tf.numpy_function(lambda: 1.0, [], tf.float32),
        lambda: tf.py_function(lambda: int("a"), [], tf.int32),
        lambda: tf.py_function(lambda: 1 / 0, [], tf.int32),
    ]
    return results, tape.gradient(y, x), [outcome(tf.function(each)) for each in failing]


@program
def test_print(tf, tmp_path):
    path = tmp_path / f"{tf.__name__}.txt"

    @tf.function
    def f(x):
        stream = f"file://{path}"
        tf.print("x is", x, {"b": x[0], "a": [1, "s"]}, output_stream=stream)
        tf.print(
            tf.constant("text"), 2.5, None, x, sep="|", end="!", summarize=-1, output_stream=stream
        )
        tf.print(
            tf.SparseTensor([[0]], [1], [2]), tf.ragged.constant([[1], []]), output_stream=stream
        )

    f(tf.range(10))
    return path.read_text()


def scattered_after_read(tf):
    array = tf.TensorArray(tf.float32, 2).unstack([1.0, 2.0])
    return array.read(0), array.scatter([0], [5.0]).read(0)


test_eager_array_sizes = behaviours(
    {
        "scatter past the end": lambda tf: tf.TensorArray(tf.float32, 3).scatter([5], [1.0]),
        "scatter after a read": scattered_after_read,
        "split in too few": lambda tf: tf.TensorArray(tf.float32, 3).split([1.0, 2.0], [1, 1]),
    }
)
