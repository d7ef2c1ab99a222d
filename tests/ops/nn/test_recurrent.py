import numpy as np
import pytest
from scipy.special import expit

import jtf
from jtf.core.emit import raw
from tests.harness import Case, assert_same, i32, i64, normal, op_tests

X = normal(4, 2, 3)
LSTM = {"cs_prev": normal(2, 2), "h_prev": normal(2, 2), "w": normal(5, 8), "b": normal(8)}
LSTM |= {name: normal(2) for name in ("wci", "wcf", "wco")} | {"use_peephole": True}
SEEN = ("i", "cs", "f", "o", "ci", "co", "cs_grad", "h_grad")
GRU = {"x": X[0], "h_prev": normal(2, 2), "w_ru": normal(5, 4), "w_c": normal(5, 2)}
GRU |= {"b_ru": normal(4), "b_c": normal(2)}


def block_grad(op, length):
    seen = {name: normal(4, 2, 2) for name in (*SEEN, "h")}
    return Case(op, seq_len_max=i64(length), x=X, **LSTM, **seen)


test_blocks = op_tests(
    {
        "cell": Case("LSTMBlockCell", x=X[0], **LSTM, forget_bias=0.5, cell_clip=0.4),
        "cell grad": Case(
            "LSTMBlockCellGrad", x=X[0], **LSTM, **{name: normal(2, 2) for name in SEEN}
        ),
        "wrong weights": Case("LSTMBlockCell", x=X[0, :, :2], **LSTM),
        "sequence": Case(
            "BlockLSTM", seq_len_max=i64(4), x=X, **LSTM, cell_clip=0.5
        ).with_gradient(),
        # TensorFlow leaves the other outputs of the unused steps uninitialised.
        "short V2": Case("BlockLSTMV2", seq_len_max=i64(2), x=X, **LSTM).comparing(
            lambda y: [y[1], y[6]]
        ),
        "too long": Case("BlockLSTM", seq_len_max=i64(5), x=X, **LSTM),
        "sequence grad": block_grad("BlockLSTMGrad", 3),
        "sequence grad V2": block_grad("BlockLSTMGradV2", 4),
        "gru": Case("GRUBlockCell", **GRU),
        "gru grad": Case(
            "GRUBlockCellGrad", **GRU, **{name: normal(2, 2) for name in ("r", "u", "c", "d_h")}
        ),
    }
)


def test_second_version_has_the_gradient_of_the_first_with_reordered_gates():
    """TensorFlow's own gradient for BlockLSTMV2 reads the gates in the wrong order."""
    x, ifco = jtf.constant(X), [0, 1, 4, 5, 2, 3, 6, 7]
    reordered = LSTM | {"w": LSTM["w"][:, ifco], "b": LSTM["b"][ifco]}
    with jtf.GradientTape(persistent=True) as tape:
        tape.watch(x)
        first = raw.BlockLSTM(seq_len_max=3, x=x, **LSTM, forget_bias=0.0, cell_clip=0.0).h
        second = raw.BlockLSTMV2(seq_len_max=3, x=x, **reordered).h
    assert_same(tape.gradient(second, x).numpy(), tape.gradient(first, x).numpy())


def cudnn_step(mode, weights, biases, x, h, c):
    """cuDNN's published equations. TensorFlow has no CPU kernel to record."""
    gates = len(biases) // 2
    given = [weights[k] @ x + biases[k] for k in range(gates)]
    state = [weights[k] @ h + biases[k] for k in range(gates, 2 * gates)]
    total = np.add(given, state)
    if mode == "gru":
        reset, update = expit(total[:2])
        return (1 - update) * np.tanh(given[2] + reset * state[2]) + update * h, c
    if mode == "lstm":
        c = expit(total[1]) * c + expit(total[0]) * np.tanh(total[2])
        h = expit(total[3]) * np.tanh(c)
        return (weights[8] @ h if len(weights) == 9 else h), c
    return (np.tanh if mode == "rnn_tanh" else lambda y: y.clip(0))(total[0]), c


def cudnn_reference(mode, weights, biases, x, h, c, lengths, directions):
    h, c, count = h.copy(), c.copy(), len(h)
    for first in range(0, count, directions):
        y = np.zeros((*x.shape[:2], directions, h.shape[2]))
        for backward, item in np.ndindex(directions, x.shape[1]):
            at = first + backward
            own = [
                each[at * len(each) // count :][: len(each) // count] for each in (weights, biases)
            ]
            for t in range(lengths[item])[:: -1 if backward else 1]:
                h[at, item], c[at, item] = cudnn_step(
                    mode, *own, x[t, item], h[at, item], c[at, item]
                )
                y[t, item, backward] = h[at, item]
        x = y.reshape(*x.shape[:2], -1)
    return [x, h, c] if mode == "lstm" else [x, h]


@pytest.mark.parametrize(
    ("version", "mode", "layers", "directions", "projection"),
    [
        ("", "rnn_relu", 1, 1, 0),
        ("", "lstm", 1, 1, 0),
        ("V2", "rnn_tanh", 2, 1, 0),
        ("V3", "gru", 1, 2, 0),
        ("V3", "lstm", 2, 2, 2),
    ],
)
def test_cudnn_rnn(version, mode, layers, directions, projection):
    units, gates, count = 4, {"lstm": 4, "gru": 3}.get(mode, 1), layers * directions
    outputs, weights, draw = projection or units, [], np.random.RandomState(0).standard_normal
    for index in range(count):
        features = 3 if index < directions else outputs * directions
        weights += [*draw((gates, units, features)), *draw((gates, units, outputs))]
        weights += [draw((projection, units))] if projection else []
    biases = list(draw((2 * gates * count, units)))
    attrs = {
        "rnn_mode": mode,
        "direction": "bidirectional" if directions == 2 else "unidirectional",
    }
    sizes, lengths = (layers, units, 3), [4, 2] if version == "V3" else [4, 4]

    if version == "V3":
        attrs["num_proj"] = projection
        params = raw.CudnnRNNCanonicalToParamsV2(*sizes, weights, biases, **attrs)
        counts = {"num_params_weights": len(weights), "num_params_biases": len(biases)}
        unpacked = raw.CudnnRNNParamsToCanonicalV2(*sizes, params, **counts, **attrs)
    else:
        params = raw.CudnnRNNCanonicalToParams(*sizes, weights, biases, **attrs)
        unpacked = raw.CudnnRNNParamsToCanonical(*sizes, params, num_params=len(weights), **attrs)
    assert_same([[each.numpy() for each in part] for part in unpacked], [weights, biases])
    size = raw.CudnnRNNParamsSize(*sizes, T=jtf.float64, S=jtf.int32, **attrs)
    assert size.numpy() == sum(each.size for each in weights + biases)

    x, h, c = draw((4, 2, 3)), draw((count, 2, outputs)), draw((count, 2, units))
    extra, source = [i32(lengths)] * (version == "V3"), jtf.constant(x)
    with jtf.GradientTape() as tape:
        tape.watch(source)
        got = getattr(raw, f"CudnnRNN{version}")(source, h, c, params, *extra, **attrs)

    def reference(x):
        return cudnn_reference(mode, weights, biases, x, h, c, lengths, directions)

    want = reference(x)
    assert_same([each.numpy() for each in got[: len(want)]], want)
    nudge = draw(x.shape) * 1e-6
    change = (reference(x + nudge)[0] - reference(x - nudge)[0]).sum() / 2
    assert np.vdot(tape.gradient(got[0], source).numpy(), nudge) == pytest.approx(change, rel=1e-5)


def keras_layers(tf, kind, layers, x):
    """Keras's plain recurrent layers, one for each layer and direction, with these weights."""
    for directions in layers:
        outputs = []
        for backwards, weights in enumerate(directions):
            options = {"return_sequences": True, "go_backwards": bool(backwards)}
            layer = getattr(tf.keras.layers, kind)(len(weights[1]), use_cudnn=False, **options)
            layer.build(x.shape)
            layer.set_weights(weights)
            outputs.append(layer(x)[:, :: -1 if backwards else 1])
        x = tf.concat(outputs, 2)
    return x


def flat_buffer(kind, layers):
    """The `params` that Keras makes of its weights on a GPU. A stack has all its biases last."""
    order = [0, 1, 2, 3] if kind == "LSTM" else [1, 0, 2]
    matrices, biases = [], []
    for kernel, recurrent, bias in (weights for directions in layers for weights in directions):
        for whole in kernel, recurrent:
            matrices += [np.split(whole, len(order), axis=1)[gate].T for gate in order]
        for whole in (0 * bias, bias) if kind == "LSTM" else bias:
            biases += [np.split(whole, len(order))[gate] for gate in order]
    return np.concatenate([part.ravel() for part in matrices + biases])


@pytest.mark.parametrize(("depth", "directions"), [(1, 1), (2, 2)])
@pytest.mark.parametrize("kind", ["LSTM", "GRU"])
def test_cudnn_rnn_reads_the_weights_of_keras(kind, depth, directions, recorded):
    def draw(*shape):
        return random.standard_normal(shape).astype(np.float32)

    random, units = np.random.RandomState(0), 4
    width, bias = (4 * units, ()) if kind == "LSTM" else (3 * units, (2,))
    layers = [
        [[draw(size, width), draw(units, width), draw(*bias, width)] for _ in range(directions)]
        for size in [3, directions * units][:depth]
    ]
    x = draw(2, 5, 3)
    want = recorded(lambda tf: keras_layers(tf, kind, layers, x))

    # Keras passes its one layer batch first, and a scalar for the state that a GRU lacks.
    time_major = depth > 1
    h = np.zeros((depth * directions, 2, units) if time_major else (2, 1, units), np.float32)
    got = raw.CudnnRNNV3(
        x.swapaxes(0, 1) if time_major else x,
        h,
        h if kind == "LSTM" else 0,
        flat_buffer(kind, layers),
        [5, 5],
        rnn_mode=kind.lower(),
        direction="bidirectional" if directions == 2 else "unidirectional",
        time_major=time_major,
    )[0].numpy()
    assert_same(got.swapaxes(0, 1) if time_major else got, want)


def test_cudnn_dropout_between_layers_is_refused():
    state, params = normal(2, 2, 3), normal(48)
    with pytest.raises(jtf.errors.UnimplementedError, match="dropout"):
        raw.CudnnRNN(X, state, state, params, rnn_mode="rnn_tanh", dropout=0.5)
