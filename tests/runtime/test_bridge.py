import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import jtf as tf
from jtf.demo import MODEL
from jtf.demo.drawings import draw_digits
from tests.harness import assert_same, f32, plain


class Line(tf.Module):
    def __init__(self):
        self.w = tf.Variable([[1.0], [2.0]], name="w")
        self.calls = tf.Variable(0, dtype=tf.int64, name="calls")

    @tf.function(input_signature=[tf.TensorSpec([None, 2])])
    def __call__(self, x):
        self.calls.assign_add(2**40)
        y = tf.matmul(x, self.w)
        return {"y": y, "best": tf.argmax(y[:, 0])}


X = f32([[1, 2], [3, 4], [0, 1]])


@pytest.mark.parametrize("x64", [False, True])
@pytest.mark.parametrize("wrap", [lambda f: f, jax.jit], ids=["direct", "jit"])
def test_outputs_and_state_keep_their_dtypes(x64, wrap):
    line = Line()
    fn, params = tf.to_jax(line.__call__)
    with jax.enable_x64(x64):
        outputs, new = wrap(fn)(params, X)
    assert_same(np.asarray(outputs["y"]), f32([[5], [11], [2]]))
    assert_same(np.asarray(outputs["best"]), np.array(1, np.int64))
    assert_same(np.asarray(new["calls"]), np.array(2**40))
    assert line.calls.numpy() == 0
    assert not jax.config.jax_enable_x64


def test_transformations_compose():
    fn, params = tf.to_jax(Line().__call__)

    def loss(w, x):
        return (fn({**params, "w": w}, x)[0]["y"] ** 2).sum()

    w = np.asarray(params["w"])
    gradient = 2 * X.T @ X @ w
    np.testing.assert_allclose(jax.jit(jax.grad(loss))(w, X), gradient)
    np.testing.assert_allclose(jax.jvp(lambda w: loss(w, X), (w,), (w,))[1], (gradient * w).sum())
    np.testing.assert_allclose(jax.hessian(loss)(w, X)[:, 0, :, 0], 2 * X.T @ X)
    each = jax.jit(jax.vmap(jax.grad(loss), (None, 0)))(w, X[:, None])
    np.testing.assert_allclose(each.sum(0), gradient)


def test_fine_tuning_writes_back():
    line = Line()
    fn, params = tf.to_jax(line.__call__)
    target, optimiser = X @ f32([[3], [-1]]), optax.sgd(0.03, momentum=0.9)
    weights = {"w": params["w"]}

    @jax.jit
    def step(weights, state):
        grads = jax.grad(lambda w: jnp.mean((fn(params | w, X)[0]["y"] - target) ** 2))(weights)
        updates, state = optimiser.update(grads, state)
        return optax.apply_updates(weights, updates), state

    state = optimiser.init(weights)
    for _ in range(400):
        weights, state = step(weights, state)
    fn.assign(weights)
    np.testing.assert_allclose(line(X)["y"], target, atol=1e-3)


def pick(index):
    return tf.gather(tf.constant([1.0, 2.0]), index)


def test_checks_raise_directly_and_under_transformations():
    fn, params = tf.to_jax(tf.function(pick))
    with pytest.raises(tf.errors.InvalidArgumentError, match="7"):
        fn(params, np.int32(7))
    batched = jax.jit(jax.vmap(lambda i: fn(params, i)[0]))
    assert batched(jnp.array([1, 0])).tolist() == [2, 1]
    with pytest.raises(Exception, match=r"5 is not in \[0, 2\)"):
        batched(jnp.array([1, 5])).block_until_ready()


def test_returned_checks_export():
    fn, params = tf.to_jax(tf.function(pick), checks="return")
    exported = jax.export.export(jax.jit(fn))(params, np.int32(0))
    value, _, failure = exported.call(params, np.int32(1))
    fn.check(failure)
    assert value == 2
    with pytest.raises(tf.errors.InvalidArgumentError, match="-1"):
        fn.check(exported.call(params, np.int32(-1))[2])


def test_a_branch_not_taken_cannot_fail_under_vmap():
    fn, params = tf.to_jax(tf.function(lambda i: tf.cond(i < 2, lambda: pick(i), lambda: 0.0)))
    assert jax.vmap(lambda i: fn(params, i)[0])(jnp.array([1, 9])).tolist() == [2, 0]


def test_randomness_comes_from_the_key():
    fn, params = tf.to_jax(tf.function(lambda: tf.random.uniform([4]) - tf.random.uniform([4])))
    first, again, other = (fn(params, rng=jax.random.key(seed))[0] for seed in (0, 0, 1))
    assert (first == again).all() and (first != other).all() and (first != 0).all()
    with pytest.raises(tf.errors.InvalidArgumentError, match="rng="):
        fn(params)


@pytest.mark.parametrize("trips", [0, 1, 30, 700])
def test_gradient_of_a_loop_with_a_run_time_trip_count(trips):
    @tf.function
    def power(x, rate, n):
        for _ in tf.range(n):
            x = x * rate
        return x

    fn, params = tf.to_jax(power)
    args = np.float32(2), np.float32(1.001), np.int32(trips)
    rate = float(args[1])
    want = [rate**trips, 2 * trips * rate ** (trips - 1)]
    gradient = jax.grad(lambda *args: fn(params, *args)[0], (0, 1))
    np.testing.assert_allclose(jax.jit(gradient)(*args), want, rtol=1e-4)
    if trips == 30:
        rows = jax.vmap(gradient, (None, None, 0))(*args[:2], np.int32([30, 0]))
        np.testing.assert_allclose(rows, np.transpose([want, [1, 0]]), rtol=1e-4)
        moved = jax.jvp(lambda x: fn(params, x, *args[1:])[0], args[:1], (np.float32(1),))[1]
        np.testing.assert_allclose(moved, want[0], rtol=1e-4)


def test_no_gradient_flows_where_tensorflow_has_none():
    def total(x):
        blocked = tf.image.hsv_to_rgb(x) + tf.one_hot(1, 3, x[0], x[1])
        return tf.reduce_sum(blocked + 2 * x)

    fn, params = tf.to_jax(tf.function(total, input_signature=[tf.TensorSpec([3])]))
    x = np.array([0.3, 0.5, 0.7], np.float32)
    np.testing.assert_array_equal(jax.grad(lambda x: fn(params, x)[0])(x), [2, 2, 2])


def test_custom_gradient_is_used():
    @tf.custom_gradient
    def rounded(x):
        return tf.floor(x), lambda dy: 3 * dy * x

    fn, params = tf.to_jax(tf.function(lambda x: rounded(x) + x))
    assert jax.grad(lambda x: fn(params, x)[0])(np.float32(1.5)) == 5.5


def test_a_value_that_decides_a_shape_may_be_concrete():
    fn, params = tf.to_jax(tf.function(lambda x, axis: tf.reduce_sum(x, axis)))
    assert jax.jit(lambda x: fn(params, x, np.int32(1))[0])(X).tolist() == [3, 7, 1]
    with pytest.raises(tf.errors.UnimplementedError, match="must be known"):
        jax.jit(fn)(params, X, np.int32(1))


def test_host_ops_are_named_with_where_to_cut():
    @tf.function(input_signature=[tf.TensorSpec([None], tf.string)])
    def model(text):
        return tf.tanh(tf.strings.to_number(text, name="numbers"))

    with pytest.raises(tf.errors.UnimplementedError, match=r"(?s)StringToNumber.*ops: numbers:0"):
        tf.to_jax(model)


def test_wrong_inputs_and_params_are_refused():
    fn, params = tf.to_jax(Line().__call__)
    for wrong, message in [
        ((params, X.astype(np.int32)), "must be float32"),
        ((params, X.T), "shape"),
        (({"calls": params["calls"]}, X), "lacks"),
        (({**params, "w": X}, X), "has shape"),
    ]:
        with pytest.raises(tf.errors.InvalidArgumentError, match=message):
            fn(*wrong)


@pytest.mark.parametrize("wrap", [lambda f: f, tf.function], ids=["eager", "traced"])
def test_from_jax_runs_and_differentiates(wrap):
    scaled = tf.from_jax(lambda x, scale: {"y": jnp.sin(x) * scale + jnp.zeros(2)})

    def run(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = scaled(x, 2)["y"]
        return y, tape.gradient(y, x)

    assert_same(plain(wrap(run)(tf.constant(X))), [2 * np.sin(X), 2 * np.cos(X)])


def test_outputs_keep_their_names_in_any_order(tmp_path):
    with (graph := tf.Graph()).as_default():
        x = tf.compat.v1.placeholder(tf.float32, [], "x")
        tf.add(x, 1, name="a"), tf.add(x, 2, name="b")
    (tmp_path / "graph.pb").write_bytes(graph.as_graph_def().SerializeToString())
    fn, params = tf.to_jax(tf.load(tmp_path / "graph.pb", outputs=["b:0", "a:0"]))
    assert fn(params, 10.0)[0] == {"a:0": 11, "b:0": 12}


def test_a_loaded_model_is_tuned_saved_and_run_by_tensorflow(tmp_path):
    tensorflow = pytest.importorskip("tensorflow")
    model, (images, digits) = tf.load(MODEL), draw_digits(32, seed=0)
    fn, params = tf.to_jax(model)
    labels, optimiser = (digits + 1) % 10, optax.adam(0.02)

    def loss(params):
        chances = fn(params, images)[0]["probabilities"][np.arange(32), labels]
        return -jnp.log(chances + 1e-30).mean()

    state, gradient = optimiser.init(params), jax.jit(jax.grad(loss))
    for _ in range(150):
        updates, state = optimiser.update(gradient(params), state)
        params = optax.apply_updates(params, updates)
    fn.assign(params)
    tf.saved_model.save(model, tmp_path)
    served = tensorflow.saved_model.load(str(tmp_path)).signatures["serving_default"](images=images)
    assert served["digit"].numpy().tolist() == labels.tolist()
    assert_same(served["probabilities"].numpy(), np.asarray(fn(params, images)[0]["probabilities"]))


@pytest.mark.parametrize("form", ["assign", "assign_add", "branch", "loop"])
def test_gradient_stops_at_an_assignment(form):
    v = tf.Variable(2.0, name="v")

    def f(x):
        if form == "assign":
            v.assign(3 * x * v)
        elif form == "assign_add":
            v.assign_add(5 * x * v)
        elif form == "branch":
            if x > 0:
                v.assign(3 * x * v)
        else:
            for _ in tf.range(2):
                v.assign(v + 2 * x if x > 0 else v * x)
        return v * v * x

    def loss(params, x):
        return fn(params, x)[0]

    fn, params = tf.to_jax(f)
    value = {"assign": 6.0, "assign_add": 12.0, "branch": 6.0, "loop": 6.0}[form]
    for_params, for_x = jax.grad(loss, (0, 1))(params, jnp.float32(1))
    assert (for_params["v"], for_x) == (2 * value, value**2)


@pytest.mark.parametrize("rows", [1, 4])
def test_products_for_an_accelerator_ask_for_full_precision(rows):
    w = np.ones((8, 8), np.float32)
    fn, params = tf.to_jax(tf.function(lambda x: tf.tanh(x) @ w), checks="off")
    x = np.ones((rows, 8), np.float32)
    lowered = jax.export.export(jax.jit(lambda x: fn(params, x)[0]), platforms=["cuda"])(x)
    products = [line for line in lowered.mlir_module().splitlines() if "dot_general " in line]
    assert products and all("HIGHEST" in line for line in products)
