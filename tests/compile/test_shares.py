"""Code run in slices of its batch must equal the same ops run eagerly on all of it."""

from concurrent.futures import ThreadPoolExecutor

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import jtf as tf
from jtf.compile import executable
from jtf.compile.equations import inlined
from jtf.compile.tiling import links, shares, tiles
from tests.compile.test_tiling import INDEPENDENT, MIXED
from tests.harness import assert_same, normal, plain


def every_kind_of_equation(x, ids):
    """On shapes where most axes divide in two, and several are equal."""
    image = x.reshape(4, 2, 4, 2)
    convolve = lambda a, b: lax.conv_general_dilated(a, b, (1, 1), "SAME")  # noqa: E731
    return (
        jnp.where(x > x[:1], x, 0.5) + lax.broadcasted_iota(x.dtype, x.shape, 1),
        jnp.broadcast_to(x[:, :1, None], (2, 4, 4, 2, 4)).reshape(8, 1, 32).squeeze(1),
        x.transpose(1, 2, 0)[::2, :, 1:3],
        lax.pad(x, 1.0, [(0, 0, 0), (1, -1, 0), (0, 0, 1)]),
        jnp.concatenate(jnp.split(x, 2, 1)[::-1], 1),
        jnp.stack(jnp.unstack(x, axis=1), 2),
        (x[::-1].cumsum(1), x.sum((0, 2)), x.max(1), x.min(0), x.prod(2), x.argmax(1)),
        ((x > -1).all(1), (x > 1).any(0), lax.bitcast_convert_type(x, np.int32)),
        lax.reduce_window(x, 0.0, lax.add, (1, 3, 1), (1, 1, 2), "SAME"),
        (jnp.einsum("bij,cbj->bic", x, x), lax.optimization_barrier(x)),
        jax.vjp(convolve, image, image[:2, :, :2])[1](image),
        (x[:, ids], jnp.take_along_axis(x, ids[..., None], 1), x[ids, :, 1:3]),
    )


def test_every_link_gives_the_whole_result():
    args = normal(4, 4, 4), np.array([[0, 3], [2, 2], [1, 0], [3, 1]], np.int32)
    closed = jax.make_jaxpr(every_kind_of_equation)(*args)
    values = dict(zip([*closed.jaxpr.constvars, *closed.jaxpr.invars], [*closed.consts, *args]))
    tested = set()
    for equation in inlined(closed.jaxpr.eqns):

        def run(inputs, params, primitive=equation.primitive):
            results = primitive.bind(*inputs, **params)
            return list(map(np.asarray, results if primitive.multiple_results else [results]))

        inputs = [atom.val if hasattr(atom, "val") else values[atom] for atom in equation.invars]
        values.update(zip(equation.outvars, wholes := run(inputs, equation.params)))
        for link in links.links(equation, 2):
            params = links.sliced_parameters(equation, link, 2)
            cuts = [
                [x, x] if axis is None else np.split(x, 2, axis)
                for x, axis in zip(inputs, link.inputs)
            ]
            halves = [run([cut[half] for cut in cuts], params) for half in (0, 1)]
            joined = [np.asarray(shares._joined(parts, link.output)) for parts in zip(*halves)]
            assert_same(joined, wholes)
            tested.add(links._RULES[equation.primitive.name])
    # Only some versions of JAX have a primitive for stacking.
    assert tested | {links._stack} == set(links._RULES.values())


@pytest.fixture
def rounds(monkeypatch):
    """Slices whatever can be, and lists how many rounds of slices each compiled program has."""
    monkeypatch.setattr(tiles, "row_axes", lambda *args: None)
    monkeypatch.setattr(shares, "_counts", lambda rows, cost: [] if rows % 3 else [3])
    monkeypatch.setattr(shares, "_MOST_WHOLE", np.inf)
    monkeypatch.setattr(shares, "_MOST_ADDED", np.inf)
    seen = []

    def watched(build, build_slice, sharing, *rest):
        seen.append(sum(phase.is_sliced for phase in sharing.phases))
        return shares.in_shares(build, build_slice, sharing, *rest)

    monkeypatch.setattr(executable, "in_shares", watched)
    return seen


@pytest.mark.parametrize("name", INDEPENDENT | MIXED)
def test_rows_may_meet_in_any_way(name, rounds):
    function, x = (INDEPENDENT | MIXED)[name], normal(6, 3, 4)
    got = plain(tf.function(lambda x: function(tf.tanh(x)))(x))
    assert rounds[0] >= 1
    rounds.clear()
    assert_same(got, plain(function(tf.constant(np.tanh(x)))))


def trainer(normalises):
    starts = normal(3, 3, 2, 4), normal(4), normal(7, 4), normal(4, 3)
    kernel, bias, table, dense = variables = [tf.Variable(start) for start in starts]

    def step(x, ids, labels):
        with tf.GradientTape() as tape:
            y = tf.nn.conv2d(x, kernel, 1, "SAME") + bias
            if normalises:
                y = tf.nn.batch_normalization(y, *tf.nn.moments(y, [0, 1, 2]), bias, None, 1e-3)
            y = tf.reduce_mean(tf.nn.max_pool2d(tf.nn.relu(y), 2, 2, "VALID"), [1, 2])
            y = tf.nn.experimental.stateless_dropout(y + tf.gather(table, ids), 0.25, [1, 2])
            loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels, y @ dense))
        for variable, gradient in zip(variables, tape.gradient(loss, variables)):
            variable.assign_sub(0.1 * tf.convert_to_tensor(gradient))
        return loss, y

    return step, variables, starts


BATCH = normal(6, 4, 6, 2), np.array([0, 6, 2, 2, 5, 1]), np.array([0, 1, 2, 2, 1, 0])


@pytest.mark.parametrize("normalises", [False, True])
def test_training_steps_match_eager_ones(normalises, rounds):
    step, variables, starts = trainer(normalises)
    compiled = tf.function(step)
    got = plain([[compiled(*BATCH) for _ in range(3)], [v.numpy() for v in variables]])
    assert rounds[0] >= 3 if normalises else rounds == [1]
    for variable, start in zip(variables, starts):
        variable.assign(start)
    batch = list(map(tf.constant, BATCH))
    assert_same(got, plain([[step(*batch) for _ in range(3)], [v.numpy() for v in variables]]))


@pytest.mark.parametrize(
    ("filter_shape", "stride"),
    [((3, 3, 32, 32), 1), ((3, 3, 1, 32), 2), ((3, 3, 4, 32), 1), ((1, 1, 32, 32), 2)],
)
def test_tuned_convolutions_never_need_the_whole_batch(filter_shape, stride, rounds, monkeypatch):
    monkeypatch.setattr(shares, "_LAUNCH_MICROSECONDS", 0)
    monkeypatch.setattr(shares, "_MOST_WHOLE", 0.2)

    @tf.function
    def gradient(x, w):
        with tf.GradientTape() as tape:
            tape.watch(w)
            for _ in range(2):
                x = tf.nn.avg_pool2d(tf.nn.conv2d(x, w, stride, "SAME"), 3, 1, "SAME")
        return tape.gradient(x, w, x)

    gradient(normal(6, 40, 16, 32), normal(*filter_shape))
    assert rounds == [1]


def test_a_check_that_fails_in_one_slice_leaves_the_variables_alone(rounds):
    step, variables, starts = trainer(False)
    with pytest.raises(tf.errors.InvalidArgumentError, match="7"):
        tf.function(step)(BATCH[0], np.array([0, 1, 2, 3, 7, 0]), BATCH[2])
    assert rounds
    assert_same([variable.numpy() for variable in variables], list(starts))


def test_threads_get_their_own_results(rounds):
    centred = tf.function(lambda x: x - tf.reduce_mean(x, 0))
    batches = [normal(6, 5) + number for number in range(40)]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda x: centred(x * x).numpy(), batches))
    assert rounds == [2]
    assert_same(results, [x * x - (x * x).mean(0) for x in batches])


def test_by_default_only_long_steps_are_sliced(monkeypatch):
    monkeypatch.setattr(shares, "CORES", 2)
    found = []
    monkeypatch.setattr(
        executable, "best_sharing", lambda *a: found.append(shares.best_sharing(*a))
    )
    step = tf.function(trainer(False)[0])
    for size in (4, 160):
        step(normal(12, size, size, 2), *(np.tile(each, 2) for each in BATCH[1:]))
    assert [sharing is not None for sharing in found] == [False, True]
