import pytest

import jtf
from tests.harness import normal, program
from tests.runtime.behaviours import outcome


def gradient(tf, function, *sources):
    with tf.GradientTape() as tape:
        tape.watch(sources)
        y = function(*sources)
    return y, tape.gradient(y, sources)


def every_way(tf, function, *sources):
    """Eagerly, through a traced function, and inside one."""
    inside = tf.function(lambda *args: gradient(tf, tf.function(function), *args))
    return [gradient(tf, f, *sources) for f in (function, tf.function(function))], inside(*sources)


def second_derivative(tf, function, x):
    return gradient(tf, lambda x: gradient(tf, function, x)[1][0], x)


@program
def test_what_is_watched(tf):
    trained, frozen, count = tf.Variable(2.0), tf.Variable(3.0, trainable=False), tf.Variable(4)
    constant, unused = tf.constant(5.0), tf.Variable([1.0, 2.0])
    sources = {"trained": trained, "frozen": frozen, "constant": constant, "unused": unused}
    results = []
    for automatic in (True, False):
        with tf.GradientTape(persistent=True, watch_accessed_variables=automatic) as tape:
            y = trained * frozen * constant * tf.cast(count, tf.float32)
            tape.watch(frozen)
            with tape.stop_recording():
                hidden = trained * 2
            y += frozen**2 + hidden + tf.stop_gradient(trained)
        zeros = tape.gradient(y, sources, unconnected_gradients=tf.UnconnectedGradients.ZERO)
        results += [tape.gradient(y, sources), zeros, len(tape.watched_variables())]
    return results


@program(traced=True)
def test_targets_seeds_and_intermediates(tf):
    x = tf.constant([1.0, 2.0])
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(x)
        y = x * x
        z = y * y + y
    return tape.gradient([y, z], [x, y, z, x], [tf.constant([1.0, 10.0]), None])


@program
def test_misuse(tf):
    x = tf.Variable(1.0)
    with tf.GradientTape() as tape:
        y = x * x
        reentered = outcome(tape.__enter__)
    attempts = [lambda: tape.gradient(y, x)] * 2 + [lambda: tape.watch(1.0)]
    return reentered, [*map(outcome, attempts)], outcome(lambda: tf.gradients(y, x))


@program
def test_an_assignment_does_not_change_the_record(tf):
    v = tf.Variable(3.0)

    def f():
        y = v * v * v
        v.assign_add(1.0)
        return y * v

    results = []
    for function in (f, tf.function(f)):
        with tf.GradientTape() as tape:
            y = function()
        results.append(tape.gradient(y, v))
    return results


@program
def test_functions_of_captured_and_repeated_tensors(tf):
    x, v = tf.constant(2.0), tf.Variable(3.0)
    f = tf.function(lambda a, b: (a * b * b + x**3 * v, tf.cast(a, tf.int32)))
    other = tf.constant(5.0)
    calls = [(x, x), (other, x), (other, other), (x, other)]
    return [gradient(tf, lambda *_, args=args: f(*args)[0], x, other, v) for args in calls]


@program
def test_branches(tf):
    v = tf.Variable(normal(3))

    def f(x, y):
        index = tf.cast(tf.reduce_sum(x) > 0, tf.int32)
        z = tf.cond(index > 0, lambda: tf.exp(x * v) * y, lambda: tf.sin(x))
        return tf.switch_case(index, [lambda: z * z, lambda: z * v])

    x, y = tf.constant([0.5, 1, 2]), tf.constant(2.0)
    return [every_way(tf, lambda x, y, _: f(x, y), sign * x, y, v)[1] for sign in (1, -1)]


@program
def test_loops(tf):
    w = tf.Variable(normal(3, 3))

    def counted(x, scale, _):
        total = tf.constant(0.0)
        for i in tf.range(4):
            x = tf.tanh(x @ w) * scale
            if i % 2 == 0:
                total += tf.reduce_sum(x)
        return total

    def until_large(x, scale, _):
        while tf.reduce_sum(x * x) < 50:
            for _ in tf.range(2):
                x = x * scale + w[:1] * 0.1
        return x

    sources = tf.constant(normal(2, 3)), tf.constant(1.5), w
    return [every_way(tf, f, *sources) for f in (counted, until_large)]


@program
def test_loops_with_unknown_shapes(tf):
    w = tf.Variable(normal(2, 2))

    @tf.function(input_signature=[tf.TensorSpec([None, None, 2])])
    def f(xs):
        def run(xs, _):
            return tf.scan(lambda h, x: tf.tanh(h @ w + x), xs, tf.zeros_like(xs[0]))

        return gradient(tf, run, xs, w)

    return f(normal(3, 2, 2)), f(normal(1, 4, 2))


@program
def test_maps(tf):
    v = tf.Variable(normal(3))

    def f(x, _):
        mapped = tf.map_fn(lambda row: tf.sin(row * v), x)
        return tf.vectorized_map(lambda row: row * row * v + x[0], mapped)

    return every_way(tf, f, tf.constant(normal(4, 3)), v)


@program
def test_tensor_arrays(tf):
    def f(x):
        rows = tf.TensorArray(tf.float32, 3, clear_after_read=False).unstack(x)
        grown = tf.TensorArray(tf.float32, 0, dynamic_size=True)
        grown = grown.write(0, rows.read(1) * rows.read(2)).write(1, rows.read(1))
        placed = tf.TensorArray(tf.float32, 2).scatter([1, 0], rows.gather([2, 0]) ** 2)
        parts = tf.TensorArray(tf.float32, 2, infer_shape=False).split(x, [1, 2])
        return grown.stack() * placed.stack() + parts.read(1) + tf.reduce_sum(parts.concat() ** 3)

    x = tf.constant(normal(3, 2))
    return gradient(tf, tf.function(f), x), tf.function(lambda x: gradient(tf, f, x))(x)


@program
def test_second_derivatives(tf):
    def f(x):
        y = x
        for _ in tf.range(3):
            y = y * tf.sin(x) if y > 0 else y * y
        return y

    x = tf.constant(-0.7)
    inside = tf.function(lambda x: second_derivative(tf, f, x))
    return second_derivative(tf, f, x), second_derivative(tf, tf.function(f), x), inside(x)


@program(traced=True)
def test_jacobians(tf):
    x, w, unused = (tf.constant(normal(*shape)) for shape in ((2, 3), (3, 2), (2,)))
    with tf.GradientTape() as outer:
        outer.watch(w)
        with tf.GradientTape(persistent=True) as tape:
            tape.watch([x, w, unused])
            y = tf.tanh(x @ w)
            loss = tf.reduce_sum(y**2)
        grad = tape.gradient(loss, w)
    return tape.jacobian(y, [x, w, unused]), tape.batch_jacobian(y, x), outer.jacobian(grad, w)


@program
def test_custom_gradients(tf):
    v = tf.Variable(2.0)

    @tf.custom_gradient
    def log1pexp(x):
        e = tf.exp(x)
        return tf.math.log(1 + e), lambda grad: grad * (1 - 1 / (1 + e))

    @tf.custom_gradient
    def scaled(x, y):
        def backward(first, second, variables=None):
            return (first * 10, second * y), [first * 100 + second]

        return (x * v, y * y), backward

    def f(x, _):
        return tf.add_n(scaled(x, x + 1))

    x = tf.constant(0.5)
    second = tf.function(lambda x: second_derivative(tf, log1pexp, x))
    return every_way(tf, log1pexp, tf.constant(100.0)), every_way(tf, f, x, v), second(x)


@program
def test_custom_gradient_misuse(tf):
    v = tf.Variable(2.0)
    too_many = tf.custom_gradient(lambda x: (x * 2, lambda grad: (grad, grad)))
    no_variables = tf.custom_gradient(lambda x: (x * v, lambda grad: grad))
    x = tf.constant(1.0)
    attempts = [
        lambda f=f: gradient(tf, f, x) for f in (too_many, no_variables, tf.function(too_many))
    ]
    return [*map(outcome, attempts)], tf.function(too_many)(x)


@program
def test_recompute_and_pass_through(tf):
    v = tf.Variable(normal(2))
    block = tf.recompute_grad(lambda x: tf.tanh(x * v) * v)
    rounded = tf.grad_pass_through(tf.round)
    return every_way(tf, lambda x, _: block(rounded(x * 3)), tf.constant(normal(2)), v)


@program
def test_graph_gradients(tf):
    v = tf.Variable(3.0)

    @tf.function
    def f(a):
        b = 2 * a
        y = tf.cond(a > 0, lambda: a * b * v, lambda: a) + tf.foldl(
            tf.multiply, [a, b, v][1] * tf.ones([3])
        )
        return tf.gradients(y, [a, b, v]), tf.gradients(a + b, [a, b], stop_gradients=[a, b])

    return f(tf.constant(1.5))


@program
def test_composite_sources(tf):
    ragged = tf.ragged.constant([[1.0, 2.0], [3.0]])
    return gradient(tf, lambda r: r * r, ragged)


@program
def test_an_op_without_a_gradient_fails_only_when_asked(tf):
    def f(x):
        return x * 2, tf.raw_ops.Unique(x=x).y

    x = tf.constant([1.0, 1.0])
    return gradient(tf, lambda x: f(x)[0], x), outcome(lambda: gradient(tf, f, x))


def test_a_tape_refuses_to_differentiate_its_own_gradient_of_a_function():
    cube, x = jtf.function(lambda x: jtf.exp(x) * x), jtf.Variable(2.0)
    with jtf.GradientTape(persistent=True) as tape:
        first = tape.gradient(cube(x), x)
    with pytest.raises(LookupError, match="nest two tapes"):
        tape.gradient(first, x)


@program(traced=True)
def test_forward_mode(tf):
    x, unused = tf.constant(normal(3)), tf.constant(1.0)
    with tf.autodiff.ForwardAccumulator(x, normal(3)) as accumulator:
        y, (grad,) = gradient(tf, lambda x: tf.sin(x) * tf.reduce_sum(x**3), x)
    return accumulator.jvp([y, grad, unused])


@program
def test_hessians(tf):
    f = tf.function(lambda x: tf.hessians(tf.reduce_sum(x[0] * tf.sin(x)), x))
    return f(tf.constant(normal(2, 2)))


def test_an_op_without_a_rule_uses_the_derivative_of_its_kernel():
    @jtf.kernels.register_op("CubeForTapeTest(x: float32) -> y: float32")
    def cube(x):
        return x**3

    _, (grad,) = gradient(jtf, jtf.raw_ops.CubeForTapeTest, jtf.constant(2.0))
    _, (second,) = second_derivative(jtf, jtf.raw_ops.CubeForTapeTest, jtf.constant(3.0))
    assert (grad, second) == (12, 18)
