"""A batch run in tiles must equal the same ops run eagerly on all of it."""

import numpy as np
import pytest

import jtf as tf
from jtf.compile.tiling import tiles
from tests.harness import assert_same, f32, i32, normal, plain

W, TABLE, FILTER = normal(4, 4), normal(5, 3), normal(3, 3, 1, 2)


def rows(x):
    return tf.shape(x)[0]


def recurrent(x):
    steps = tf.transpose(x, [1, 0, 2])
    return tf.scan(lambda h, row: tf.tanh(h @ W + row @ W), steps, tf.zeros([rows(x), 4]))


INDEPENDENT = {
    "dense": lambda x: tf.nn.softmax(tf.reshape(x, [-1, 4]) @ W + W[0]),
    "image": lambda x: tf.reduce_mean(tf.nn.conv2d(x[..., None], FILTER, 1, "SAME"), [1, 2]),
    "dilated": lambda x: tf.raw_ops.BatchToSpaceND(
        input=tf.nn.conv1d(tf.space_to_batch(x, [3], [[1, 2]]), W[None], 1, "VALID"),
        block_shape=[3],
        crops=[[1, 0]],
    ),
    "attention": lambda x: tf.einsum("btc,bsc->bts", x, x) @ tf.concat([x, x[:, :, :1]], 2),
    "rows second": lambda x: tf.stack([x[:, 0], tf.roll(x, 1, 2)[:, 1]]),
    "shared token": lambda x: tf.concat([tf.tile(W[None], [rows(x), 1, 1]), x], 1),
    "shared output": lambda x: (tf.reshape(x, [rows(x), 12]), tf.shape(x)[1]),
    "embedding": lambda x: tf.gather(TABLE, tf.argmax(x, 2)),
    "recurrent": recurrent,
}
MIXED = {
    "mean over rows": lambda x: x - tf.reduce_mean(x, 0),
    "scaled by their number": lambda x: x / tf.cast(rows(x), tf.float32),
    "their number": lambda x: (x + 1, rows(x)),
    "numbered": lambda x: tf.range(rows(x)) + tf.argmax(x[:, 0], 1, tf.int32),
    "pairs": lambda x: tf.matmul(x[:, 0], x[:, 0], transpose_b=True),
    "outer sum": lambda x: x[:, None, 0, 0] + x[:, 0, 0],
    "reversed": lambda x: x[::-1] + 1,
    "all but the first": lambda x: x[1:] + 1,
    "dealt out": lambda x: tf.space_to_batch(x, [3], [[0, 0]]) + 1,
    "joined": lambda x: tf.concat([x, x * 2], 0),
    "running sum": lambda x: tf.cumsum(x) + 1,
    "scrambled": lambda x: tf.reshape(x, [3, -1]) + 1,
    "flattened by column": lambda x: tf.reshape(tf.transpose(x), [-1]),
    "softmax over rows": lambda x: tf.nn.softmax(x[:, 0, 0]),
    "scan over rows": lambda x: tf.scan(lambda a, b: a + b, x),
}


@pytest.fixture
def tiled(monkeypatch):
    """Makes tiles tiny, and lists the batch sizes that were split."""
    monkeypatch.setattr(tiles.Tiling, "_tile_size", lambda self, rows: 2)
    seen, run = [], tiles.Tiling.run
    monkeypatch.setattr(tiles.Tiling, "run", lambda *args: seen.append(args[2]) or run(*args))
    return seen


@pytest.mark.parametrize("name", INDEPENDENT | MIXED)
def test_only_independent_rows_are_tiled(name, tiled):
    function = (INDEPENDENT | MIXED)[name]
    traced = tf.function(function, input_signature=[tf.TensorSpec([None, 3, 4])])
    # A proof made at one row, where much is ambiguous, must hold for more.
    for x in (normal(1, 3, 4), normal(5, 3, 4)):
        assert_same(plain(traced(x)), plain(function(tf.constant(x))))
    assert tiled == ([5] if name in INDEPENDENT else [])


def test_a_check_fails_in_any_tile(tiled):
    look_up = tf.function(lambda ids: tf.gather(TABLE, ids) + 1)
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"(?s) 9 .*int32\[7\]"):
        look_up(i32([0, 1, 2, 3, 4, 9, 8]))
    assert tiled == [7]


def test_new_batch_sizes_soon_need_no_new_code(compiles):
    traced = tf.function(lambda x: x * 2 + 1, input_signature=[tf.TensorSpec([None, 2])])
    for count in range(1, 65):
        x = f32(np.arange(count * 2).reshape(count, 2))
        assert_same(traced(x).numpy(), x * 2 + 1)
    assert len(compiles) <= 9
