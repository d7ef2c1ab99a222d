"""Models written in plain TensorFlow 2."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from scripts.architectures.cases import Case, Feed, architecture, floats, saved_model, tokens


def weights(**shapes: tuple[int, ...]) -> Any:
    module = tf.Module()
    for name, shape in shapes.items():
        setattr(module, name, tf.Variable(floats(*shape) / 2))
    return module


def saved(folder: Path, module: Any, serve: Callable[..., Any], feed: Feed, **more: Any) -> Case:
    specs = [tf.TensorSpec([None, *x.shape[1:]], x.dtype, name) for name, x in feed(1).items()]
    module.serve = tf.function(serve, input_signature=specs)
    tf.saved_model.save(module, str(folder / "model"), signatures=module.serve)
    return saved_model(feed, **more)


@architecture
def tf2_detector(folder: Path) -> Case:
    w = weights(head=(3, 3, 3, 7))

    def pixels(file: Any) -> Any:
        image = tf.io.decode_image(file, 3, expand_animations=False)
        return tf.image.resize_with_pad(tf.image.convert_image_dtype(image, tf.float32), 8, 8)

    def best(found: Any) -> Any:
        image, boxes, scores = found
        kept, _ = tf.image.non_max_suppression_with_scores(boxes, scores, 3, soft_nms_sigma=0.5)
        crops = tf.image.crop_and_resize(image[None], tf.gather(boxes, kept), kept * 0, [2, 2])
        return tf.pad(crops, [[0, 3 - tf.size(kept)], [0, 0], [0, 0], [0, 0]])

    def serve(files: Any) -> Any:
        images = tf.map_fn(pixels, files, fn_output_signature=tf.float32)
        head = tf.reshape(tf.nn.conv2d(images - 0.5, w.head, 2, "SAME"), [-1, 16, 7])
        anchors = tf.reshape(tf.stack(tf.meshgrid(*[tf.linspace(0.1, 0.9, 4)] * 2), -1), [16, 2])
        offsets, sizes, logits = tf.split(head, [2, 2, 3], -1)
        centres, half = anchors + offsets / 10, tf.exp(sizes / 5) / 4
        boxes = tf.clip_by_value(tf.concat([centres - half, centres + half], -1), 0, 1)
        scores = tf.sigmoid(logits)
        return [
            *tf.image.combined_non_max_suppression(boxes[:, :, None], scores, 2, 5, 0.3, 0.4),
            *tf.image.non_max_suppression_padded(
                boxes, scores[..., 0], 4, 0.3, 0.2, True, tile_size=8
            ),
            tf.map_fn(best, (images, boxes, scores[..., 1]), fn_output_signature=tf.float32),
        ]

    def feed(n: int) -> dict[str, Any]:
        images = [np.random.randint(0, 256, (9, 7 + i, 3), np.uint8) for i in range(n)]
        files = [
            (tf.io.encode_png if i % 2 else tf.io.encode_jpeg)(x) for i, x in enumerate(images)
        ]
        return {"files": tf.stack(files).numpy()}

    return saved(folder, w, serve, feed)


@architecture
def tf2_beam_search(folder: Path) -> Case:
    w = weights(embedding=(12, 4), cell=(8, 4), head=(4, 12))

    def serve(source: Any) -> Any:
        memory, batch = tf.nn.embedding_lookup(w.embedding, source), tf.shape(source)[0]
        ids, scores = tf.ones([batch, 2, 1], tf.int32), tf.tile([[0.0, -1e9]], [batch, 1])
        state = tf.repeat(tf.reduce_mean(memory, 1, keepdims=True), 2, 1)
        history = tf.TensorArray(tf.float32, 0, dynamic_size=True)
        for step in tf.range(5):
            tf.autograph.experimental.set_loop_options(
                shape_invariants=[(ids, tf.TensorShape([None, 2, None]))]
            )
            seen = tf.nn.softmax(tf.einsum("bkd,btd->bkt", state, memory)) @ memory
            state = tf.tanh(tf.concat([tf.gather(w.embedding, ids[..., -1]), seen], -1) @ w.cell)
            totals = scores[..., None] + tf.nn.log_softmax(state @ w.head)
            scores, chosen = tf.math.top_k(tf.reshape(totals, [batch, 24]), 2)
            state, ids = (tf.gather(x, chosen // 12, batch_dims=1) for x in (state, ids))
            ids, history = tf.concat([ids, chosen[..., None] % 12], -1), history.write(step, scores)
            if tf.reduce_all(scores < -6):
                break
        return ids, history.stack()

    return saved(folder, w, serve, lambda n: {"source": tokens(n, 4)})


@architecture
def tf2_cached_decoder(folder: Path) -> Case:
    w = weights(embedding=(12, 4), project=(4, 8))

    def serve(prompt: Any) -> Any:
        token, cache = prompt[:, 0], tf.zeros([5, tf.shape(prompt)[0], 4])
        written = tf.TensorArray(tf.int32, 5)
        for step in tf.range(5):
            query, key = tf.split(tf.gather(w.embedding, token) @ w.project, 2, -1)
            cache = tf.tensor_scatter_nd_update(cache, [[step]], key[None])
            logits = tf.where(tf.range(5) <= step, tf.einsum("bd,tbd->bt", query, cache), -1e9)
            x = tf.einsum("bt,tbd->bd", tf.nn.softmax(logits), cache)
            if step < 1:
                token = prompt[:, step + 1]
            else:
                odds = tf.matmul(x, w.embedding, transpose_b=True)
                token = tf.random.stateless_categorical(odds, 1, [step, 7], tf.int32)[:, 0]
            written = written.write(step, token)
        return tf.transpose(written.stack())

    return saved(folder, w, serve, lambda n: {"prompt": tokens(n, 2)})


@architecture
def tf2_denoiser(folder: Path) -> Case:
    w = weights(mask=(6, 17))

    def serve(wave: Any) -> Any:
        spectrum = tf.signal.stft(wave, 24, 8, 32, pad_end=True)
        mel = tf.tensordot(tf.abs(spectrum), tf.signal.linear_to_mel_weight_matrix(6, 17), 1)
        mfccs = tf.signal.mfccs_from_log_mel_spectrograms(tf.math.log(mel + 1e-3))
        masked = spectrum * tf.cast(tf.sigmoid(mfccs @ w.mask), tf.complex64)
        return mfccs, tf.signal.inverse_stft(masked, 24, 8, 32, tf.signal.inverse_stft_window_fn(8))

    return saved(folder, w, serve, lambda n: {"wave": floats(n, 60)})


@architecture
def tf2_rnn_training(folder: Path) -> Case:
    w = weights(embedding=(12, 3), cell=(3, 3), head=(3, 12))

    def step(state: Any, x: Any) -> Any:
        state = tf.tanh(state @ w.cell + x)
        return tf.cond(tf.reduce_sum(state) > 0, lambda: state * state, lambda: -state)

    def serve(ids: Any) -> Any:
        with tf.GradientTape() as tape:
            x = tf.gather(w.embedding, tf.transpose(ids))
            logits = tf.scan(step, x[:-1], tf.zeros_like(x[0])) @ w.head
            loss = tf.nn.sparse_softmax_cross_entropy_with_logits(tf.transpose(ids)[1:], logits)
        grads, norm = tf.clip_by_global_norm(tape.gradient(loss, w.trainable_variables), 1.0)
        for variable, grad in zip(w.trainable_variables, grads):
            (variable.scatter_sub if isinstance(grad, tf.IndexedSlices) else variable.assign_sub)(
                grad
            )
        return [loss, norm, *map(tf.identity, w.trainable_variables)]

    return saved(folder, w, serve, lambda n: {"ids": tokens(n, 4)}, stateful=True)


@architecture
def tf2_graph_process(folder: Path) -> Case:
    """Message passing over nearest neighbours, then a Gaussian process on the result."""
    w = weights(message=(6, 3))

    def serve(points: Any) -> Any:
        count = tf.shape(points)[0] * 4
        x = tf.reshape(points, [count, 3])
        distance = tf.norm(x[:, None] - x, axis=-1)
        senders = tf.reshape(tf.argsort(distance)[:, 1:3], [-1])
        receivers = tf.repeat(tf.range(count), 2)
        pairs = tf.concat([tf.gather(x, senders), tf.gather(x, receivers)], 1)
        x = tf.math.unsorted_segment_mean(tf.nn.softplus(pairs @ w.message), senders, count)
        root = tf.linalg.cholesky(tf.exp(-distance) + tf.eye(count))
        return tf.linalg.cholesky_solve(root, x), tf.cumsum(tf.linalg.diag_part(root))

    return saved(folder, w, serve, lambda n: {"points": floats(n, 4, 3)})
