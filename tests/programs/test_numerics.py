"""Whole programs in the styles of TensorFlow's guides: simulations, solvers and data."""

import numpy as np

from tests.harness import normal, program


@program
def test_mandelbrot(tf):
    y, x = np.mgrid[-1:1:0.25, -2:1:0.25]
    c = tf.constant((x + 1j * y).astype(np.complex64))
    z, counts = tf.Variable(c), tf.Variable(tf.zeros_like(c, tf.int32))

    @tf.function(jit_compile=True)
    def step():
        inside = tf.abs(z) < 4
        z.assign(tf.where(inside, z * z + c, z))
        counts.assign_add(tf.cast(inside, tf.int32))

    for _ in range(8):
        step()
    return counts


@program
def test_waves_on_a_pond(tf):
    stencil = tf.constant([[0.5, 1, 0.5], [1, -6, 1], [0.5, 1, 0.5]])[..., None, None]
    height, speed = tf.Variable(tf.zeros([9, 9])), tf.Variable(tf.zeros([9, 9]))
    height[4, 3:5].assign([1.0, 0.5])

    @tf.function
    def simulate(steps, dt):
        for _ in tf.range(steps):
            curve = tf.nn.depthwise_conv2d(height[None, ..., None], stencil, [1] * 4, "SAME")
            speed.assign_add(dt * (curve[0, :, :, 0] - 0.04 * speed))
            height.assign_add(dt * speed)

    simulate(20, 0.1)
    return height


@program
def test_game_of_life(tf):
    @tf.function
    def evolve(board, generations):
        for _ in tf.range(generations):
            shifts = [(i, j) for i in (-1, 0, 1) for j in (-1, 0, 1)]
            around = tf.add_n([tf.roll(board, shift, [0, 1]) for shift in shifts]) - board
            board = tf.cast((around == 3) | ((around == 2) & (board == 1)), board.dtype)
        return board

    glider = tf.scatter_nd([[0, 1], [1, 2], [2, 0], [2, 1], [2, 2]], tf.ones(5, tf.int32), [6, 6])
    return evolve(glider, tf.constant(9))


@program
def test_k_means(tf):
    points = tf.constant(normal(30, 2) + np.repeat([[0, 0], [4, 4], [-4, 4]], 10, 0), tf.float32)

    @tf.function
    def cluster(centres):
        moved = tf.constant(np.inf)
        nearest = tf.zeros([30], tf.int64)
        while moved > 1e-4:
            nearest = tf.argmin(tf.norm(points[:, None] - centres, axis=-1), axis=1)
            updated = tf.math.unsorted_segment_mean(points, nearest, 3)
            moved, centres = tf.reduce_max(tf.abs(updated - centres)), updated
        return centres, nearest

    return cluster(points[::12])


@program
def test_newtons_method(tf):
    x = tf.Variable([-1.2, 1.0], dtype=tf.float64)
    for _ in range(4):
        with tf.GradientTape() as outer:
            with tf.GradientTape() as inner:
                loss = 100 * (x[1] - x[0] ** 2) ** 2 + (1 - x[0]) ** 2
            grad = inner.gradient(loss, x)
        x.assign_sub(tf.linalg.solve(outer.jacobian(grad, x), grad[:, None])[:, 0])
    return x


@program
def test_conjugate_gradients(tf):
    m = tf.constant(normal(5, 5, dtype=np.float64))
    a, b = m @ tf.transpose(m) + tf.eye(5, dtype=tf.float64), tf.ones([5], tf.float64)

    def step(x, residual, direction):
        size = tf.tensordot(residual, residual, 1)
        image = tf.linalg.matvec(a, direction)
        alpha = size / tf.tensordot(direction, image, 1)
        residual -= alpha * image
        return (
            x + alpha * direction,
            residual,
            residual + tf.reduce_sum(residual**2) / size * direction,
        )

    def solve():
        return tf.while_loop(lambda x, r, d: tf.norm(r) > 1e-9, step, (b * 0, b, b))[0]

    return solve(), tf.function(solve)()


@program
def test_differentiating_a_pendulum(tf):
    @tf.function
    def swing(length, angle):
        def advance(state, dt):
            speed = state[1] - dt * 9.8 / length * tf.sin(state[0])
            return state[0] + dt * speed, speed

        return tf.scan(advance, tf.fill([30], 0.02), (angle, 0.0))[0]

    length, angle = tf.constant(1.5), tf.constant(0.8)
    with tf.GradientTape() as tape:
        tape.watch([length, angle])
        angles = swing(length, angle)
    return angles, tape.jacobian(angles, [length, angle])


@program
def test_low_rank_approximation(tf):
    matrix = tf.constant(normal(6, 4))
    s, u, v = tf.linalg.svd(matrix)
    approximations = [tf.einsum("k,ik,jk->ij", s[:k], u[:, :k], v[:, :k]) for k in (1, 2)]
    return approximations, tf.cumsum(s**2) / tf.reduce_sum(s**2)


@program
def test_viterbi_decoding(tf):
    @tf.function(input_signature=[tf.TensorSpec([None, 3]), tf.TensorSpec([3, 3])])
    def decode(emissions, transitions):
        count = tf.shape(emissions)[0]
        pointers, best = tf.TensorArray(tf.int32, count - 1), emissions[0]
        for t in tf.range(1, count):
            scores = best[:, None] + transitions
            pointers = pointers.write(t - 1, tf.argmax(scores, 0, tf.int32))
            best = tf.reduce_max(scores, 0) + emissions[t]
        last = tf.argmax(best, output_type=tf.int32)
        path = tf.scan(lambda tag, row: row[tag], pointers.stack(), last, reverse=True)
        return tf.concat([path, [last]], 0)

    transitions = normal(3, 3)
    return decode(normal(6, 3), transitions), decode(normal(3, 3), transitions)


@program
def test_fizz_buzz_and_collatz(tf):
    @tf.function
    def fizz_buzz(n):
        words = tf.TensorArray(tf.string, n)
        for i in tf.range(1, n + 1):
            if i % 15 == 0:
                word = "fizzbuzz"
            elif i % 3 == 0:
                word = "fizz"
            elif i % 5 == 0:
                word = "buzz"
            else:
                word = tf.strings.as_string(i)
            words = words.write(i - 1, word)
        return tf.strings.reduce_join(words.stack(), separator=" ")

    @tf.function
    def collatz(n):
        steps = 0
        while n != 1:
            n = n // 2 if n % 2 == 0 else 3 * n + 1
            steps += 1
        return steps

    return fizz_buzz(tf.constant(15)), collatz(tf.constant(27, tf.int64))


@program
def test_bag_of_words(tf):
    vocabulary = tf.constant(["the", "cat", "dog", "sat"])
    pairs = tf.lookup.KeyValueTensorInitializer(vocabulary, tf.range(4, dtype=tf.int64))
    table, embeddings = tf.lookup.StaticVocabularyTable(pairs, 2), tf.Variable(normal(6, 3))

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string)])
    def embed(sentences):
        words = tf.strings.split(tf.strings.regex_replace(tf.strings.lower(sentences), "[.!]", ""))
        ids = tf.ragged.map_flat_values(table.lookup, words)
        return ids, tf.reduce_mean(tf.gather(embeddings, ids), axis=1)

    return embed(["The cat sat.", "Dog bites!"])


@program
def test_page_rank(tf):
    edges = [[0, 2], [1, 0], [2, 0], [2, 1], [2, 3]]
    links = tf.SparseTensor(edges, [1.0, 0.5, 0.5, 1.0, 1.0], [4, 4])

    @tf.function
    def rank(links):
        scores = tf.fill([4, 1], 0.25)
        for _ in tf.range(20):
            scores = 0.15 / 4 + 0.85 * tf.sparse.sparse_dense_matmul(links, scores)
            scores.set_shape([4, 1])
        return tf.math.top_k(scores[:, 0], 3)

    return list(rank(links))


@program
def test_value_iteration(tf):
    moves, rewards = tf.nn.softmax(normal(2, 4, 4)), tf.constant(normal(2, 4))

    @tf.function
    def solve(discount):
        values = tf.zeros([4])
        while tf.constant(True):
            returns = rewards + discount * tf.linalg.matvec(moves, values)
            change = tf.reduce_max(tf.abs(tf.reduce_max(returns, 0) - values))
            values = tf.reduce_max(returns, 0)
            if change < 1e-5:
                break
        return values, tf.argmax(rewards + discount * tf.linalg.matvec(moves, values))

    return solve(tf.constant(0.5))


@program
def test_seeded_sampling(tf):
    tf.random.set_seed(7)
    eager = tf.random.uniform([3]), tf.random.normal([2], seed=1), tf.random.normal([2], seed=1)

    @tf.function
    def estimate_pi():
        points = tf.random.uniform([200, 2], seed=3)
        return 4 * tf.reduce_mean(tf.cast(tf.reduce_sum(points**2, 1) < 1, tf.float32))

    return eager, estimate_pi(), estimate_pi()
