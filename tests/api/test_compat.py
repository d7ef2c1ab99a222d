"""TF1 programs. Each builds a graph of its own, so that the other tests still run eagerly."""

import contextlib
import functools
import inspect
from pathlib import Path

import jtf.compat.v1
import numpy as np
import pytest
from google.protobuf import text_format

import jtf
from jtf.api.compat.v1 import spellings
from tests.harness import program

X = np.cos(np.arange(12, dtype=np.float32)).reshape(4, 3)
MODELS = Path(__file__).parents[1] / "models"


def in_graph(function):
    @functools.wraps(function)
    def run(tf, *fixtures):
        with tf.Graph().as_default():
            return function(tf.compat.v1, *fixtures)

    return program(run)


def error_of(action):
    with pytest.raises(Exception) as raised:
        action()
    return raised.type.__name__


def started(tf):
    session = tf.Session()
    session.run([tf.global_variables_initializer(), tf.tables_initializer()])
    return session


@in_graph
def test_fetches_and_feeds(tf):
    x = tf.placeholder(tf.float32, [None, 3], name="x")
    scale = tf.placeholder_with_default(2.0, [], name="scale")
    bias = tf.constant([1.0, 2.0], shape=[3])
    hidden = tf.add(x * scale, bias, name="hidden")
    total = tf.reduce_sum(hidden, reduction_indices=1, keep_dims=True, name="total")
    text, sparse = tf.placeholder(tf.string), tf.sparse_placeholder(tf.int32)
    with tf.Session() as session:
        nested = session.run({"a": [hidden, "total:0"], "b": (tf.no_op(), x)}, {x: X})
        return [
            nested,
            total.eval({"x:0": X, scale: 3, bias: [0, 0, 1]}),
            session.run(total, {hidden: X}),
            session.run(text + "!", {text: ["a", "b"]}),
            session.run(tf.sparse_tensor_to_dense(sparse), {sparse: ([[1]], [7], [3])}),
            [error_of(functools.partial(total.eval, feed)) for feed in ({}, {x: X.T}, {"y:0": 1})],
            [x == x, x == hidden, x in [hidden], total.shape.as_list()],
        ]


@in_graph
def test_operations(tf):
    graph = tf.get_default_graph()
    x = tf.placeholder(tf.int32, [2], name="x")
    with tf.name_scope("block"), tf.control_dependencies([tf.no_op(name="first")]):
        y = tf.identity(x, name="y")
    op = graph.get_operation_by_name("block/y")
    tf.add_to_collection("ends", y)
    return [
        [(each.name, each.type) for each in graph.get_operations()],
        [(node.name, list(node.input)) for node in graph.as_graph_def().node],
        [op.inputs[0] is x, op.outputs[0] is y, op.control_inputs[0].name, op.get_attr("T").name],
        [list(op.node_def.input), x.consumers()[0].name, tf.get_collection("ends", "bl")[0].name],
        [error_of(functools.partial(graph.get_tensor_by_name, name)) for name in ("x", "z:0")],
    ]


@in_graph
def test_each_session_has_its_own_state(tf):
    count = tf.Variable(10, name="count")
    double = tf.Variable(count.initial_value * 2)
    step, noise = tf.assign_add(count, 1), tf.random_uniform([2], seed=3)
    with tf.control_dependencies([step]):
        after = tf.identity(count)
    table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["a"], [5]), -1)
    found, first, second = table.lookup(tf.constant(["b", "a"])), started(tf), started(tf)
    results = [first.run(each) for each in (step, after, count, double, noise, noise, found)]
    results += second.run([count, noise])
    count.load(3, second)
    return [*results, count.eval(second), error_of(lambda: tf.Session().run(found))]


@in_graph
def test_assertions_run_only_when_awaited(tf):
    x = tf.placeholder(tf.float32)
    with tf.control_dependencies([tf.assert_positive(x)]):
        guarded = tf.log(x)
    session = tf.Session()
    return [session.run(x + 1, {x: -1}), error_of(lambda: session.run(guarded, {x: -1}))]


@in_graph
def test_effects_without_a_value_can_be_run(tf):
    v, x = tf.Variable([1.0, 2.0]), tf.placeholder(tf.float32, [None])
    chosen = tf.cond(x[0] > 0, lambda: tf.group(v.assign_add(x)), tf.no_op)
    sized, part = tf.debugging.assert_shapes([(x, (2,))]), v[0].assign(7.0)
    session = started(tf)
    session.run([chosen, sized], {x: [1, 1]})
    return [session.run(part), error_of(lambda: session.run(sized, {x: [1]}))]


@in_graph
def test_variable_scopes(tf):
    with tf.variable_scope("a", initializer=tf.constant_initializer(2)) as scope:
        first = tf.get_variable("w", [2])
        for _ in range(2):
            with tf.variable_scope(None, "layer"):
                tf.get_variable("b", 1, tf.int32, tf.zeros_initializer, trainable=False)
        taken = error_of(lambda: tf.get_variable("w"))
    with tf.variable_scope(scope, reuse=True):
        shared, absent = tf.get_variable("w") is first, error_of(lambda: tf.get_variable("v", []))
    with tf.variable_scope("a", reuse=tf.AUTO_REUSE):
        tf.get_variable("k", [2, 3], initializer=tf.glorot_uniform_initializer(seed=1))
        tf.get_variable("n", [4], initializer=tf.variance_scaling_initializer(seed=2))
        tf.get_variable("c", initializer=[1.0])
    names = [[v.name for v in each] for each in (tf.global_variables(), tf.trainable_variables())]
    return [names, shared, taken, absent, started(tf).run(tf.global_variables())]


@in_graph
def test_optimizers(tf):
    results, ids = {}, tf.placeholder(tf.int32, [None])
    step = tf.train.get_or_create_global_step()
    rate = tf.train.exponential_decay(0.1, step, 2, 0.5, staircase=True)
    kinds = {"GradientDescent": (), "Momentum": (0.9,), "Adam": (), "RMSProp": ()}
    for kind, settings in (kinds | {"Adagrad": (), "Adadelta": ()}).items():
        table, w = tf.Variable(X, name=f"table{kind}"), tf.Variable(X[0], name=f"w{kind}")
        loss = tf.reduce_mean(tf.square(tf.nn.embedding_lookup(table, ids) * w - 1))
        train = getattr(tf.train, f"{kind}Optimizer")(rate, *settings).minimize(loss, step)
        with started(tf) as session:
            for rows in ([0, 1, 1], [2], [1, 3]):
                train.run({ids: rows})
            results[kind] = session.run([table, w, step])
    return [results, sorted(v.name for v in tf.global_variables())]


def recurrent(tf):
    x = tf.placeholder(tf.float32, [None, 3], name="x")
    w = tf.get_variable("w", initializer=X[:3])
    _, y = tf.while_loop(lambda i, y: i < 3, lambda i, y: (i + 1, tf.tanh(y @ w)), (0, x))
    return x, w, tf.add(y, tf.get_variable("b", initializer=X[3]), name="y")


@in_graph
def test_gradients_through_a_loop(tf):
    x, w, y = recurrent(tf)
    gradients = tf.gradients(y, [x, w])
    return started(tf).run(gradients, {x: X})


@in_graph
def test_saving_and_importing(tf, tmp_path):
    _, w, y = recurrent(tf)
    tf.add_to_collection("outputs", y)
    saver, session = tf.train.Saver(max_to_keep=2), started(tf)
    for step in range(3):
        session.run(w.assign(w / 2))
        saver.save(session, str(tmp_path / "model"), step)
    latest = tf.train.latest_checkpoint(str(tmp_path))
    with tf.Session(graph=tf.Graph()) as other:
        tf.train.import_meta_graph(f"{latest}.meta", import_scope="old").restore(other, latest)
        restored = other.run([tf.get_collection("outputs"), tf.global_variables()], {"old/x:0": X})
    return [restored, sorted(path.name for path in tmp_path.iterdir())]


def test_tensorflow_reads_what_saver_writes(tmp_path, recorded):
    def run(tf):
        with jtf.Graph().as_default():
            recurrent(v1 := jtf.compat.v1)
            prefix = v1.train.Saver().save(started(v1), tmp_path / "model")
        with tf.compat.v1.Session(graph=tf.Graph()) as session:
            tf.compat.v1.train.import_meta_graph(f"{prefix}.meta").restore(session, prefix)
            return session.run("y:0", {"x:0": X})

    want = np.tanh(np.tanh(np.tanh(X @ X[:3]) @ X[:3]) @ X[:3]) + X[3]
    np.testing.assert_allclose(recorded(run), want, atol=1e-5)


@in_graph
def test_freezing(tf):
    ids = tf.placeholder(tf.int32, name="ids")
    tf.add(tf.gather(tf.Variable(X), ids), tf.Variable(X[0]), name="y")
    session = started(tf)
    frozen = tf.graph_util.convert_variables_to_constants(session, session.graph_def, ["y"])
    wrapped = tf.wrap_function(lambda: tf.import_graph_def(frozen, name=""), [])
    ends = [wrapped.graph.as_graph_element(name) for name in ("ids:0", "y:0")]
    with tf.Session(graph=tf.Graph()) as other:
        (y,) = tf.import_graph_def(frozen, {"ids:0": tf.constant([3, 1])}, ["y:0"])
        return [y.name, other.run(y * 2), [end.name for end in ends]]


OLD_LOOP = """
node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }
node { name: "v" op: "VariableV2" attr { key: "dtype" value { type: DT_FLOAT } }
       attr { key: "shape" value { shape {} } } }
node { name: "set" op: "Assign" input: ["v", "x"] FLOAT }
node { name: "read" op: "Identity" input: "v" FLOAT }
node { name: "in" op: "Enter" input: "x" FLOAT attr { key: "frame_name" value { s: "f" } } }
node { name: "limit" op: "Enter" input: "read" FLOAT attr { key: "frame_name" value { s: "f" } }
       attr { key: "is_constant" value { b: true } } }
node { name: "merge" op: "Merge" input: ["in", "next"] FLOAT attr { key: "N" value { i: 2 } } }
node { name: "less" op: "Less" input: ["merge", "limit"] FLOAT }
node { name: "go" op: "LoopCond" input: "less" }
node { name: "switch" op: "Switch" input: ["merge", "go"] FLOAT }
node { name: "body" op: "Identity" input: "switch:1" FLOAT }
node { name: "twice" op: "Add" input: ["body", "body"] FLOAT }
node { name: "next" op: "NextIteration" input: "twice" FLOAT }
node { name: "out" op: "Exit" input: "switch" FLOAT }
""".replace(" FLOAT", ' attr { key: "T" value { type: DT_FLOAT } }')


@in_graph
def test_importing_an_old_loop_and_reference(tf):
    graph_def = text_format.Parse(OLD_LOOP, tf.GraphDef())
    x = tf.placeholder(tf.float32, [])
    out, v, assign = tf.import_graph_def(graph_def, {"x": x + 1}, ["out:0", "v:0", "set"])
    with tf.Session() as session:
        assign.run({x: 19})
        results = [session.run(-out, {x: 2}), session.run(out, {x: 2, "import/read:0": 5})]
        results += [session.run(tf.assign_add(v, 1.0)), session.run(v)]
    return [*results, error_of(lambda: tf.import_graph_def(graph_def, return_elements=["no"]))]


@in_graph
def test_loading_a_saved_model(tf):
    with tf.Session() as session:
        meta = tf.saved_model.loader.load(session, ["serve"], str(MODELS / "jax_functions"))
        ends = meta.signature_def["serving_default"]
        return session.run(ends.outputs["output_0"].name, {ends.inputs["x"].name: X})


@program
def test_wrap_function(tf):
    def accumulate(x, sign):
        total = tf.compat.v1.get_variable("total", initializer=1.0)
        total.assign(100.0)
        with tf.control_dependencies([total.assign_add(x * sign)]):
            after = tf.identity(total)
        return {"total": after, "half": tf.multiply(x, 0.5, name="half")}

    wrapped = tf.compat.v1.wrap_function(accumulate, [tf.TensorSpec([], name="x"), -1])
    half = wrapped.prune("x:0", "half:0")
    return [wrapped(tf.constant(2.0)), wrapped(tf.constant(3.0)), half(tf.constant(5.0))]


@program
def test_disabling_eager_execution(tf):
    tf = tf.compat.v1
    # TensorFlow cannot go back to eager execution, so there a graph stands in for the switch.
    with contextlib.ExitStack() as stack:
        if tf.__name__.startswith("jtf"):
            tf.disable_v2_behavior()
            stack.callback(tf.enable_eager_execution)
            tf.constant(0, name="one")
            tf.reset_default_graph()
        else:
            stack.enter_context(tf.Graph().as_default())
        session = tf.InteractiveSession()
        stack.callback(session.close)
        one = tf.constant(1, name="one")
        return [tf.executing_eagerly(), one.name, (one + 1).eval()]


@program
def test_old_spellings(tf):
    tf, image = tf.compat.v1, X.reshape(1, 2, 2, 3)
    return [
        tf.argmax(X, dimension=1),
        tf.where([True, False, True, False], X, -X),
        tf.div([7, -7], 2),
        tf.diag([1, 2]),
        tf.gather(X, [1], None, "picked", 1),
        tf.nn.conv2d(image, filter=X.reshape(1, 1, 3, 4), strides=[1] * 4, padding="SAME"),
        tf.nn.max_pool(value=image, ksize=[1, 2, 2, 1], strides=[1] * 4, padding="VALID"),
        tf.nn.dropout(X, 1.0),
        tf.nn.in_top_k(X, [0, 1, 2, 0], 1),
        tf.nn.softmax_cross_entropy_with_logits(labels=X * X, logits=X, dim=0),
        tf.image.resize_images(image[0], [3, 3]),
        tf.to_float(tf.count_nonzero(X, 0, keep_dims=True)),
    ]


@program
def test_top_level_names(tf):
    spec = tf.DeviceSpec.from_string("/job:ps/cpu:0").make_merged_spec(tf.DeviceSpec(task=2))
    return [
        spec.to_string(),
        tf.make_ndarray(tf.make_tensor_proto(3, tf.int64, [2])),
        [tf.compat.as_bytes("é"), tf.compat.as_str(b"a"), tf.compat.v2.add(1, 2)],
    ]


def test_a_registered_gradient():
    @jtf.kernels.register_op("CompatTriple(x: float32) -> y: float32")
    def triple(x):
        return x * 3

    jtf.RegisterGradient("CompatTriple")(lambda op, grad: grad * op.inputs[0])
    with jtf.GradientTape() as tape:
        y = jtf.raw_ops.CompatTriple(x=(x := jtf.Variable(5.0)))
    assert tape.gradient(y, x) == 5


def test_a_constant_that_was_built_on_cannot_be_fed():
    with jtf.compat.v1.Session(graph=jtf.Graph()) as session:
        limit = jtf.constant(3)
        (count,) = jtf.while_loop(lambda i: i < limit, lambda i: (i + 1,), (0,))
        with pytest.raises(ValueError, match="may not be fed"):
            session.run(count, {limit: 5})


def test_every_old_name_leads_somewhere():
    for path in (*spellings.MOVED, *spellings.RESPELLED):
        found = functools.reduce(getattr, path.split("."), jtf.compat.v1)
        if path in spellings.RESPELLED:
            targets = {each.split(">")[-1] for each in spellings.RESPELLED[path]}
            unknown = targets - set(inspect.signature(found).parameters)
            assert all(name[0] in "-!" for name in unknown), path
    with pytest.raises(AttributeError, match="differs"):
        _ = jtf.compat.v1.nn.dilation2d


def test_an_imported_graph_touches_files_only_if_trusted(tmp_path):
    tf, secret, made = jtf.compat.v1, tmp_path / "secret", tmp_path / "made"
    secret.write_text("key")
    with tf.Graph().as_default() as source:
        tf.identity(jtf.io.read_file(str(secret)), name="read")
        tf.group(jtf.io.write_file(str(made), "x"), name="write")
    with tf.Graph().as_default(), tf.Session() as session:
        tf.import_graph_def(source.as_graph_def(), name="unknown")
        tf.import_graph_def(source.as_graph_def(), name="own", trusted=True)
        for fetch in ("unknown/read:0", "unknown/write"):
            with pytest.raises(jtf.errors.PermissionDeniedError, match="trusted=True"):
                session.run(fetch)
        assert not made.exists()
        assert session.run("own/read:0") == b"key"


@program
def test_a_new_graph_does_not_take_the_eager_seed(tf):
    tf.random.set_seed(5)
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        drawn = session.run(tf.random.uniform([2], seed=1))
    tf.random.set_seed(None)
    return drawn


@program
def test_old_argument_orders_and_results(tf):
    tf, one, blocks = tf.compat.v1, tf.constant(1), X.reshape(4, 1, 1, 3)
    merged = tf.batch_to_space(blocks, [[0, 0], [0, 0]], 2)
    return [
        tf.boolean_mask(X, [True, False, True], "kept", 1),
        [merged, tf.space_to_batch(merged, [[0, 0], [0, 0]], 2)],
        [tf.cond(one > 0, lambda: [one], lambda: [-one], strict) for strict in (False, True)],
        tf.while_loop(lambda i: i < 3, lambda i: i + 1, [one]),
        tf.while_loop(lambda i: i < 3, lambda i: [i + 1], [one]),
        tf.batch_gather(X, [[0], [2], [1], [1]]),
        tf.setdiff1d([1, 2, 3], [2]),
        tf.sparse_to_dense([1], [3], 7),
        tf.string_split(["a b,,c", ""], ", "),
        tf.string_split(["a  b", ""], skip_empty=False, result_type="RaggedTensor"),
        tf.image.resize_images(X.reshape(2, 6, 1), [9, 9], 0, False, True),
        tf.sparse_split(sp_input=tf.sparse.from_dense(X), num_split=2, axis=0),
        [tf.Print(one, [one]), tf.gfile.Exists(filename=str(MODELS)), tf.logging.ERROR],
        tf.saved_model.signature_constants.CLASSIFY_METHOD_NAME,
    ]


@program
def test_old_nn(tf):
    nn, image, ones = tf.compat.v1.nn, X.reshape(1, 2, 2, 3), [1, 1, 1, 1]
    ids, kernel = tf.SparseTensor([[0, 0], [0, 1]], [1, 0], [1, 2]), X[:3].reshape(1, 1, 3, 3)
    sample = tf.constant([0, 2], tf.int64), tf.fill([4, 1], 0.5), tf.fill([2], 0.5)
    sampled = X, X[:, 0], np.int64([[1], [3], [1], [0]]), X, 2, 4, 1, sample
    return [
        nn.fused_batch_norm(image, X[0], X[1]),
        nn.fused_batch_norm(image, X[0], X[1], X[2], X[3] ** 2, is_training=False)[0],
        nn.conv2d_backprop_input([1, 2, 2, 3], kernel, image, ones, "SAME"),
        nn.conv2d_backprop_filter(image, [1, 1, 3, 3], image, ones, "VALID"),
        nn.ctc_loss(ids, X[:, None], [4]),
        nn.ctc_beam_search_decoder(X[:, None], [4]),
        nn.embedding_lookup([X[:2], X[2:]], [3, 0], "div"),
        nn.embedding_lookup_sparse(X, ids, None, combiner="sum"),
        nn.safe_embedding_lookup_sparse(X, ids),
        nn.max_pool_with_argmax(image, [1, 2, 2, 1], ones, "VALID"),
        nn.weighted_moments(X, [0], X * X, None, True),
        nn.sufficient_statistics(X, [0], None, True)[:3],
        [nn.nce_loss(*sampled), nn.sampled_softmax_loss(*sampled)],
        nn.relu_layer(X, X.T, X[:, 0]),
    ]


@in_graph
def test_losses(tf):
    losses, chances, weights = tf.losses, X * X * 0.9, np.float32([[1], [0], [2], [0.5]])
    kinds = ["NONE", "SUM", "MEAN", "SUM_OVER_BATCH_SIZE"]
    reductions = [getattr(losses.Reduction, kind) for kind in kinds]
    results = [
        [losses.huber_loss(X, -X, weights, 0.5, None, None, each) for each in reductions],
        losses.absolute_difference(X, -X, weights),
        losses.mean_squared_error(X, chances),
        losses.hinge_loss(X > 0, chances),
        losses.log_loss(X > 0, chances),
        losses.sigmoid_cross_entropy(X > 0, X, label_smoothing=0.1),
        losses.softmax_cross_entropy(chances, X, weights[:, 0], label_smoothing=0.1),
        losses.sparse_softmax_cross_entropy([[0], [1], [2], [0]], X, weights),
        [losses.get_total_loss(), losses.get_regularization_loss()],
    ]
    return [tf.Session().run(results), error_of(lambda: losses.hinge_loss(X, X, X[0]))]


@in_graph
def test_schedules(tf):
    step, train = tf.placeholder(tf.int64, []), tf.train
    by_periods = train.exponential_decay, train.inverse_time_decay, train.natural_exp_decay
    rates = [
        [decay(0.1, step, 4, 0.5, stairs) for decay in by_periods for stairs in (False, True)],
        [train.polynomial_decay(0.1, step, 4, 0.01, 2.0, cycle) for cycle in (False, True)],
        train.cosine_decay(0.1, step, 4, 0.2),
        train.piecewise_constant(step, [3, 5], [1.0, 0.5, 0.1]),
    ]
    session = tf.Session()
    return [session.run(rates, {step: each}) for each in (0, 3, 6)]


@in_graph
def test_slots_and_averages(tf):
    short = tf.get_variable("w", [3], initializer=tf.constant_initializer([1, 2]))
    wide, adagrad = tf.Variable(np.float64(1), name="wide"), tf.train.AdagradOptimizer(0.5)
    averages = tf.train.ExponentialMovingAverage(0.5)
    steps = [
        adagrad.minimize(wide * wide, var_list=[wide]),
        tf.train.RMSPropOptimizer(0.1, centered=True).minimize(short * short, var_list=[short]),
    ]
    doubled = tf.multiply(short, 2, name="doubled")
    follow = averages.apply([short, doubled])
    session = started(tf)
    is_exact = session.run(adagrad.get_slot(wide, "accumulator")) == 0.1
    session.run(steps)
    session.run(follow)
    kept = [short, averages.average(short), averages.average(doubled)]
    chosen = tf.case({wide > 9: lambda: tf.constant(1)}, lambda: tf.constant(2), exclusive=True)
    restored = session.run(averages.variables_to_restore())
    return [is_exact, session.run([kept, chosen, tf.tuple([doubled], "all")]), restored]


def test_logging_follows_its_verbosity(caplog):
    logging = jtf.compat.v1.logging
    with caplog.at_level(logging.DEBUG, "jtf"):
        logging.set_verbosity(logging.WARN)
        logging.info("hidden")
        logging.warn("step %d", 3)
    assert caplog.messages == ["step 3"]
