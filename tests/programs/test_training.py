"""Whole programs in the styles of TensorFlow's guides: models, optimisers and training loops."""

import numpy as np

from tests.harness import normal, program


def dense_class(tf):
    class Dense(tf.Module):
        def __init__(self, width, activation=None, name=None):
            super().__init__(name=name)
            self.width, self.activation, self.built = width, activation, False

        def __call__(self, x):
            if not self.built:
                self.w = tf.Variable(normal(x.shape[-1], self.width) * 0.4, name="w")
                self.b = tf.Variable(tf.zeros([self.width]), name="b")
                self.built = True
            y = tf.matmul(x, self.w) + self.b
            return self.activation(y) if self.activation else y

    return Dense


def adam_class(tf):
    class Adam(tf.Module):
        def __init__(self, rate=0.02):
            self.rate, self.step, self.moments = rate, tf.Variable(0.0), []

        def apply(self, grads, variables):
            if not self.moments:
                self.moments = [[tf.Variable(tf.zeros(v.shape)) for _ in "mv"] for v in variables]
            t = self.step.assign_add(1.0)
            for grad, variable, (m, v) in zip(grads, variables, self.moments):
                m.assign(0.9 * m + 0.1 * grad)
                v.assign(0.999 * v + 0.001 * tf.square(grad))
                change = (m / (1 - 0.9**t)) / (tf.sqrt(v / (1 - 0.999**t)) + 1e-3)
                variable.assign_sub(self.rate * change)

    return Adam


def descend(tf, loss_of, variables, steps, rate):
    @tf.function
    def step():
        with tf.GradientTape() as tape:
            loss = loss_of()
        for variable, grad in zip(variables, tape.gradient(loss, variables)):
            variable.assign_sub(rate * tf.convert_to_tensor(grad))
        return loss

    return [step() for _ in range(steps)], variables


@program
def test_linear_regression(tf):
    x = tf.linspace(-2.0, 2.0, 41)
    y = 3 * x + 2 + normal(41) * 0.1
    w, b, history = tf.Variable(5.0), tf.Variable(0.0), []
    for _ in range(10):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.square(y - (w * x + b)))
        dw, db = tape.gradient(loss, [w, b])
        w.assign_sub(0.1 * dw)
        b.assign_sub(0.1 * db)
        history.append(f"{loss:.3f}")
    return history, w, b


@program
def test_logistic_regression(tf):
    features = tf.constant(normal(32, 4))
    labels = tf.cast(features[:, 0] - features[:, 2] > 0, tf.float32)
    mean, variance = tf.nn.moments(features, axes=0)
    x = (features - mean) / tf.sqrt(variance)
    w, b = tf.Variable(tf.zeros([4])), tf.Variable(0.0)

    def loss():
        logits = tf.linalg.matvec(x, w) + b
        return tf.reduce_mean(tf.nn.sigmoid_cross_entropy_with_logits(labels, logits))

    result = descend(tf, loss, [w, b], 8, 0.5)
    correct = tf.equal(tf.round(tf.sigmoid(tf.linalg.matvec(x, w) + b)), labels)
    return result, tf.math.count_nonzero(correct)


@program
def test_perceptron_with_adam(tf):
    dense = dense_class(tf)

    class Model(tf.Module):
        def __init__(self):
            self.layers = [dense(8, tf.nn.relu), dense(3)]

        @tf.function
        def __call__(self, x):
            for layer in self.layers:
                x = layer(x)
            return x

    model, optimiser = Model(), adam_class(tf)()

    @tf.function(input_signature=[tf.TensorSpec([None, 5]), tf.TensorSpec([None], tf.int64)])
    def train(x, y):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(y, model(x)))
        optimiser.apply(tape.gradient(loss, model.variables), model.variables)
        return loss

    x = normal(20, 5)
    y = x[:, :3].argmax(1)
    losses = [train(x[i : i + 8], y[i : i + 8]) for _ in range(2) for i in range(0, 20, 8)]
    return losses, model.variables, model(x)


@program
def test_convolutional_classifier(tf):
    images, labels = normal(4, 8, 8, 1), tf.one_hot([0, 1, 1, 0], 2)
    kernel, head = tf.Variable(normal(3, 3, 1, 4) * 0.3), tf.Variable(normal(64, 2) * 0.1)

    def loss():
        x = tf.nn.relu(tf.nn.conv2d(images, kernel, strides=1, padding="SAME"))
        x = tf.reshape(tf.nn.max_pool2d(x, 2, 2, "VALID"), [-1, 64])
        error = tf.nn.softmax_cross_entropy_with_logits(labels, x @ head)
        return tf.reduce_mean(error) + 0.01 * tf.nn.l2_loss(kernel)

    return descend(tf, loss, [kernel, head], 4, 0.05)


@program
def test_batch_normalisation_with_moving_averages(tf):
    class Norm(tf.Module):
        def __init__(self):
            self.scale = tf.Variable(tf.ones([3]))
            self.mean = tf.Variable(tf.zeros([3]), trainable=False)
            self.variance = tf.Variable(tf.ones([3]), trainable=False)

        @tf.function
        def __call__(self, x, training):
            if training:
                mean, variance = tf.nn.moments(x, [0])
                self.mean.assign_add(0.1 * (mean - self.mean))
                self.variance.assign_add(0.1 * (variance - self.variance))
            else:
                mean, variance = self.mean, self.variance
            return tf.nn.batch_normalization(x, mean, variance, None, self.scale, 1e-3)

    norm, x, results = Norm(), tf.constant(normal(6, 3)), []
    for training in (True, tf.constant(True), tf.constant(False)):
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(norm(x, training) ** 3)
        results.append((loss, tape.gradient(loss, norm.trainable_variables)))
    return results, norm.variables


@program
def test_recurrent_network(tf):
    shapes = (3, 16), (4, 16), (16,)
    wx, wh, b = weights = [tf.Variable(normal(*shape) * 0.3) for shape in shapes]
    inputs, lengths = tf.constant(normal(2, 5, 3)), tf.constant([5, 3])

    def loss():
        steps = tf.transpose(inputs, [1, 0, 2])
        states = tf.TensorArray(tf.float32, size=tf.shape(steps)[0])
        h = c = tf.zeros([2, 4])
        for t in tf.range(tf.shape(steps)[0]):
            i, f, g, o = tf.split(steps[t] @ wx + h @ wh + b, 4, axis=1)
            c = tf.sigmoid(f) * c + tf.sigmoid(i) * tf.tanh(g)
            h = tf.where((t < lengths)[:, tf.newaxis], tf.sigmoid(o) * tf.tanh(c), h)
            states = states.write(t, h)
        return tf.reduce_mean((states.stack() - 0.5) ** 2)

    return descend(tf, loss, weights, 3, 1.0)


@program
def test_causal_attention(tf):
    x = tf.constant(normal(2, 4, 6))
    qkv, out = tf.Variable(normal(3, 6, 2, 3) * 0.4), tf.Variable(normal(2, 3, 6) * 0.4)

    def loss():
        q, k, v = (tf.einsum("btd,dhe->bhte", x, w) for w in tf.unstack(qkv))
        mask = tf.linalg.band_part(tf.ones([4, 4]), -1, 0)
        scores = tf.matmul(q, k, transpose_b=True) / tf.sqrt(3.0) - 1e9 * (1 - mask)
        y = x + tf.einsum("bhte,hed->btd", tf.nn.softmax(scores) @ v, out)
        return tf.reduce_mean(tf.nn.gelu(y)[:, :-1] * x[:, 1:])

    return descend(tf, loss, [qkv, out], 3, 0.5)


@program
def test_matrix_factorisation(tf):
    users, items = tf.Variable(normal(4, 2)), tf.Variable(normal(5, 2))
    who, what, ratings = [0, 0, 1, 3, 3], [1, 4, 1, 0, 2], [5.0, 3, 4, 1, 2]

    def loss():
        pairs = tf.nn.embedding_lookup(users, who) * tf.gather(items, what)
        return tf.reduce_mean(tf.math.squared_difference(tf.reduce_sum(pairs, -1), ratings))

    return descend(tf, loss, [users, items], 5, 0.05)


@program
def test_adversarial_training_with_a_gradient_penalty(tf):
    dense = dense_class(tf)
    generator, hidden, head = dense(2), dense(4, tf.tanh), dense(1)
    real, noise = tf.constant(normal(6, 2)), tf.constant(normal(6, 3))

    @tf.function
    def step():
        with tf.GradientTape() as for_generator, tf.GradientTape() as for_critic:
            fake = generator(noise)
            mixed = 0.3 * real + 0.7 * fake
            with tf.GradientTape() as inner:
                inner.watch(mixed)
                score = head(hidden(mixed))
            penalty = tf.reduce_mean((tf.norm(inner.gradient(score, mixed), axis=1) - 1) ** 2)
            fooled = tf.reduce_mean(head(hidden(fake)))
            losses = -fooled, fooled - tf.reduce_mean(head(hidden(real))) + penalty
        groups = generator.variables, hidden.variables + head.variables
        grads = [t.gradient(*p) for t, *p in zip((for_generator, for_critic), losses, groups)]
        for variable, grad in zip(tf.nest.flatten(groups), tf.nest.flatten(grads)):
            variable.assign_sub(0.1 * grad)
        return losses

    return [step() for _ in range(3)], generator.variables


@program
def test_variational_autoencoder(tf):
    dense = dense_class(tf)
    encoder, decoder, x = dense(4), dense(5), tf.constant(normal(6, 5))
    decoder(encoder(x)[:, :2])

    def loss():
        mean, log_variance = tf.split(encoder(x), 2, axis=1)
        z = mean + tf.exp(log_variance / 2) * tf.random.stateless_normal(tf.shape(mean), [1, 2])
        divergence = tf.reduce_sum(mean**2 + tf.exp(log_variance) - log_variance - 1, 1) / 2
        return tf.reduce_mean(tf.reduce_sum((decoder(z) - x) ** 2, 1) + divergence)

    return descend(tf, loss, encoder.variables + decoder.variables, 4, 0.02)


@program
def test_a_whole_training_loop_in_one_function(tf):
    x, w = tf.constant(normal(16, 3)), tf.Variable(tf.zeros([3, 1]))
    y = x @ [[1.0], [-2.0], [0.5]]

    @tf.function
    def fit(epochs):
        history = tf.TensorArray(tf.float32, 0, dynamic_size=True)
        for epoch in tf.range(epochs):
            with tf.GradientTape() as tape:
                loss = tf.reduce_mean((x @ w - y) ** 2)
            (grad,), _ = tf.clip_by_global_norm([tape.gradient(loss, w)], 2.0)
            w.assign_sub(0.2 * grad)
            history = history.write(epoch, loss)
            if loss < 0.05:
                break
        return history.stack()

    return fit(tf.constant(100)), w


@program
def test_meta_learning(tf):
    w = tf.Variable(normal(3))
    tasks = [(normal(5, 3), normal(5)) for _ in range(2)]

    @tf.function
    def error(weights, x, y):
        return tf.reduce_mean((tf.tanh(tf.linalg.matvec(x, weights)) - y) ** 2)

    with tf.GradientTape() as outer:
        total = 0.0
        for x, y in tasks:
            with tf.GradientTape() as inner:
                loss = error(w, x, y)
            total += error(w - 0.5 * inner.gradient(loss, w), x, y)
    return total, outer.gradient(total, w)


@program
def test_per_example_gradients(tf):
    w, x, y = tf.Variable(normal(3, 2)), normal(5, 3), normal(5, 2)

    def clipped_gradient(example):
        with tf.GradientTape() as tape:
            loss = tf.nn.l2_loss(example[0][None] @ w - example[1])
        return tf.clip_by_norm(tape.gradient(loss, w), 1.0)

    return tf.vectorized_map(clipped_gradient, (x, y))


@program
def test_quantisation_aware_training(tf):
    @tf.custom_gradient
    def quantise(w):
        return tf.round(w * 4) / 4, lambda grad: grad * tf.cast(tf.abs(w) < 1, grad.dtype)

    w, x = tf.Variable(normal(4, 1)), tf.constant(normal(8, 4))
    return descend(tf, lambda: tf.reduce_mean((x @ quantise(w) - x[:, :1]) ** 2), [w], 5, 0.1)


@program
def test_integrated_gradients(tf):
    dense = dense_class(tf)
    hidden, head, example = dense(6, tf.nn.softplus), dense(3, tf.nn.softmax), normal(1, 4)
    path = tf.linspace(0.0, 1.0, 9)[:, tf.newaxis] * example
    with tf.GradientTape() as tape:
        tape.watch(path)
        probability = head(hidden(path))[:, 1]
    grads = tape.gradient(probability, path)
    return example * tf.reduce_mean((grads[:-1] + grads[1:]) / 2, axis=0), np.sign(grads)
