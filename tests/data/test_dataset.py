"""Dataset's methods, against what TensorFlow gives."""

import collections

import numpy as np

from tests.harness import program
from tests.pipelines import drained, outcome

Pair = collections.namedtuple("Pair", "left right")


def shapes(tf, dataset):
    return [spec.shape for spec in tf.nest.flatten(dataset.element_spec)]


def described(tf, *datasets):
    return [[list(each), shapes(tf, each), each.cardinality()] for each in datasets]


def uneven(tf, count=9):
    return tf.data.Dataset.range(count).map(lambda n: tf.range(n % 4 + 1))


@program
def test_sources(tf):
    data = tf.data.Dataset
    nested = {"a": ([1, 2], [[1.0], [2.0]]), "b": Pair(["x", "y"], [True, False])}
    return described(
        tf,
        data.from_tensor_slices(nested),
        data.from_tensors(nested),
        data.range(10, 0, -3),
        data.range(2, 5, output_type=tf.float32),
        data.range(3, 1),
        data.counter(5, -2).take(3),
        data.random(seed=4).take(6),
        data.range(3).enumerate(7),
        data.zip({"a": data.range(4), "b": (data.range(9), data.range(2).repeat())}),
        data.from_tensor_slices([data.range(2), data.range(3)]).flat_map(lambda inner: inner),
    )


@program
def test_cardinalities(tf):
    known = tf.data.Dataset.range(11)
    found = []
    for each in (known, known.repeat(), known.filter(lambda x: x > 1), known.take(0)):
        derived = (
            each.take(4), each.take(-1), each.skip(3), each.skip(-1), each.repeat(0), each.repeat(),
            each.repeat(2), each.batch(4), each.batch(4, True), each.shard(3, 2), each.shuffle(2),
            each.concatenate(known), each.enumerate(), each.window(3, 2, 2, True),
            each.window(3, 2),
            each.batch(2, True).unbatch(), each.batch(2).unbatch(), each.cache(), each.prefetch(1),
        )  # fmt: skip
        found.append([int(dataset.cardinality()) for dataset in derived])
    return found, len(known)


@program
def test_shuffles_follow_tensorflow(tf):
    numbers = tf.data.Dataset.range(23)
    tf.random.set_seed(None)
    datasets = [
        numbers.shuffle(5, seed=1),
        numbers.shuffle(100, seed=0, reshuffle_each_iteration=False).repeat(2),
        numbers.shuffle(tf.data.UNKNOWN_CARDINALITY, seed=2).repeat(2),
        numbers.shuffle(7, seed=3).batch(4).repeat(2).unbatch(),
        numbers.shuffle(7, seed=3).repeat().take(50),
        numbers.repeat(2).shuffle(9, seed=4),
        numbers.concatenate(numbers.shuffle(4, seed=5)),
        tf.data.Dataset.range(9000).shuffle(5000, seed=6).shard(300, 7),
    ]
    tf.random.set_seed(11)
    datasets += [numbers.shuffle(6), numbers.shuffle(6, seed=1)]
    tf.random.set_seed(None)
    return [[np.array(drained(dataset)) for _ in range(3)] for dataset in datasets]


@program
def test_each_element_has_its_own_random_numbers(tf):
    def noisy(x):
        scale = tf.random.uniform([], 1, 9, tf.int32)
        return tf.cast(x, tf.float32) + tf.random.normal([3]), tf.random.uniform([2]), scale

    def branching(x):
        return tf.random.uniform([]) if x % 2 == 0 else -1.0

    tf.random.set_seed(7)
    numbers = tf.data.Dataset.range(20)
    datasets = [
        numbers.map(noisy).batch(8),
        numbers.map(noisy).take(10).repeat(2).batch(16),
        numbers.map(branching).batch(8),
    ]
    tf.random.set_seed(None)
    return [[list(dataset), list(dataset)] for dataset in datasets]


@program
def test_sampling(tf):
    data = tf.data.Dataset
    parts = [data.range(8), data.range(100, 104), data.range(200, 220)]
    weights = data.from_tensors([0.1, 0.5, 0.4]).repeat(15)
    choices = data.range(3).repeat(6)
    return [
        np.array(drained(dataset))
        for dataset in (
            data.sample_from_datasets(parts, seed=1),
            data.sample_from_datasets(parts, [0.5, 0.0, 0.5], 2, stop_on_empty_dataset=True),
            data.sample_from_datasets(parts, weights, seed=3),
            data.choose_from_datasets(parts, choices),
            data.choose_from_datasets(parts, choices, stop_on_empty_dataset=False),
        )
    ]


@program
def test_batches(tf):
    pairs = uneven(tf).map(lambda x: {"n": x, "s": tf.strings.as_string(x), "size": tf.size(x)})
    shapes = {"n": [6], "s": [None], "size": []}
    buckets = tf.size, [2, 5], [3, 2, 1]
    return described(
        tf,
        pairs.padded_batch(4),
        pairs.padded_batch(4, shapes, {"n": np.int64(-1), "s": "?", "size": 0}, True),
        uneven(tf).ragged_batch(4),
        uneven(tf).ragged_batch(2).batch(2).unbatch().unbatch(),
        uneven(tf).bucket_by_sequence_length(*buckets),
        uneven(tf).bucket_by_sequence_length(*buckets, pad_to_bucket_boundary=True),
        tf.data.Dataset.range(10).batch(3, True).unbatch(),
    )


@program
def test_sparse_and_ragged_elements(tf):
    sparse = tf.SparseTensor([[0, 1], [2, 0], [2, 3]], [1.0, 2.0, 3.0], [3, 4])
    ragged = tf.ragged.constant([[[1], [2, 3]], [], [[4, 5, 6]]])
    rows = tf.data.Dataset.from_tensor_slices((sparse, ragged))
    doubled = rows.repeat(3).map(lambda s, r: (tf.sparse.to_dense(s), r * 2))
    return described(tf, rows, rows.batch(2), rows.batch(2).unbatch(), doubled.batch(5))


@program
def test_nested_datasets(tf):
    data = tf.data.Dataset
    numbers, pairs = data.range(11), data.range(6).map(lambda x: (x, {"twice": 2 * x}))
    return described(
        tf,
        numbers.window(3, 2, 2).flat_map(lambda window: window.batch(3)),
        numbers.window(2, 4, drop_remainder=True).flat_map(lambda window: window.batch(2, True)),
        pairs.window(4).flat_map(lambda a, b: data.zip((a, b["twice"])).batch(3)),
        numbers.take(5).flat_map(lambda n: data.range(n).map(lambda x: x + 10 * n)),
        numbers.interleave(lambda n: data.from_tensors(n).repeat(n % 4), 3, 2),
        numbers.take(5).interleave(lambda n: data.range(100 * n, 109 * n), 2, 3),
        numbers.group_by_window(lambda x: x % 3, lambda key, window: window.batch(5), 2),
    ), [list(window) for window in numbers.window(4)]


@program
def test_functions_with_state(tf):
    numbers = tf.data.Dataset.range(8, output_type=tf.int32)
    grown = numbers.reduce(tf.zeros([0], tf.int32), lambda xs, x: tf.concat([xs, [x]], 0))
    return grown, described(
        tf,
        numbers.scan((0, 1), lambda s, x: ((s[1], s[0] + s[1]), s[0] * x)),
        numbers.take_while(lambda x: x < 3),
        numbers.map(lambda x: x % 3).unique(),
    )


@program
def test_variables_are_read_when_an_element_is_asked_for(tf):
    scale, calls = tf.Variable(1, dtype=tf.int64), tf.Variable(0)

    def counted(x):
        calls.assign_add(1)
        return x

    found = []
    for batch in tf.data.Dataset.range(24).map(counted).map(lambda x: x * scale).batch(8):
        found.append([batch, calls.numpy()])
        scale.assign_add(1)
    return found


@program
def test_generators(tf):
    pulled = []

    def rows(limit):
        for size in range(limit):
            pulled.append(size)
            yield {"row": [1.5] * size, "name": f"n{size}"}

    signature = {"row": tf.TensorSpec([None]), "name": tf.TensorSpec([], tf.string)}
    dataset = tf.data.Dataset.from_generator(rows, args=[99], output_signature=signature)
    old = tf.data.Dataset.from_generator(lambda: [(1, [2])], (tf.int64, tf.int32), ([], [None]))
    wrong = tf.data.Dataset.from_generator(lambda: [[1], [1, 2]], tf.int32, [1])
    failing = tf.data.Dataset.from_generator(lambda: (1 // n for n in (1, 0)), tf.int32)
    return described(tf, dataset.take(3), old), pulled, outcome(wrong), outcome(failing)


@program
def test_errors_take_the_place_of_elements(tf):
    numbers = tf.data.Dataset.range(20)
    failing = numbers.map(lambda x: 100 // (x % 9 - 6))
    unused = numbers.map(lambda x: (x, 1 // (x - 5))).map(lambda x, _: x)
    return [
        outcome(dataset, errors=3)
        for dataset in (
            failing,
            failing.batch(4),
            failing.ignore_errors().batch(5),
            numbers.filter(lambda x: x % 9 != 6).map(lambda x: 100 // (x % 9 - 6)),
            tf.data.Dataset.zip((numbers, failing)),
            unused,
            uneven(tf, 4).batch(2),
            uneven(tf, 4).padded_batch(2, [3]),
        )
    ]


@program
def test_bad_arguments(tf):
    data, numbers = tf.data.Dataset, tf.data.Dataset.range(4)
    found = []
    for attempt in (
        lambda: numbers.batch(0),
        lambda: numbers.shuffle(0),
        lambda: numbers.shard(2, 2),
        lambda: numbers.window(0),
        lambda: numbers.filter(lambda x: x),
        lambda: numbers.unbatch(),
        lambda: numbers.concatenate(data.from_tensors(1.0)),
        lambda: numbers.get_single_element(),
        lambda: numbers.reduce(0, lambda total, x: x),
        lambda: len(numbers.repeat()),
        lambda: data.range(1, 2, 0),
        lambda: data.from_tensor_slices(([1, 2], [1])),
        lambda: data.from_tensor_slices(3),
        lambda: data.list_files("no such file*"),
        lambda: iter(numbers.take(0)).get_next(),
    ):
        try:
            found.append(repr(attempt()))
        except Exception as error:
            found.append(type(error).__name__)
    return found


@program
def test_strings_and_tables(tf):
    keys = tf.lookup.KeyValueTensorInitializer(["a1", "a2"], [10, 20])
    table = tf.lookup.StaticHashTable(keys, -1)

    def encode(line):
        name, value = tf.io.decode_csv(tf.strings.lower(line), ["", 0.5])
        words = tf.strings.split(line, ",")
        return table.lookup(name) + 1, value * 2, tf.strings.length(words), "constant"

    lines = [f"A{n % 4},{n if n % 3 else ''}" for n in range(12)]
    return list(tf.data.Dataset.from_tensor_slices(lines).map(encode).batch(5))


@program
def test_iteration_inside_functions(tf):
    numbers = tf.data.Dataset.range(10)
    total = tf.Variable(0, dtype=tf.int64)

    @tf.function
    def summed(dataset, limit):
        result = tf.constant(0, tf.int64)
        for index, x in enumerate(dataset.map(lambda x: x * limit)):
            if index >= limit:
                break
            result += x
        return result

    @tf.function
    def captured():
        for batch in numbers.batch(4):
            total.assign_add(tf.reduce_sum(batch))

    @tf.function
    def made(n):
        return tf.data.Dataset.range(n).reduce(n, lambda a, b: a + b * n)

    @tf.function
    def step(iterator):
        maybe = iterator.get_next_as_optional()
        return maybe.get_value() if maybe.has_value() else tf.constant(-1, tf.int64)

    captured()
    iterator, four = iter(numbers.take(3)), tf.constant(4, tf.int64)
    sums = [summed(numbers, four), summed(numbers.skip(8), four), made(four), total]
    return sums, summed.experimental_get_tracing_count(), [step(iterator) for _ in range(5)]


@program
def test_cache(tf, tmp_path):
    found = []
    for name in ("", str(tmp_path / "cache")):
        cached = tf.data.Dataset.range(9).shuffle(9, seed=1).cache(name)
        found.append([np.array(drained(each)) for each in (cached, cached.repeat(2))])
    partial = tf.data.Dataset.range(9).shuffle(9, seed=1).cache()
    return found, [np.array(drained(partial.take(count))) for count in (3, 9, 9)]


@program
def test_structures_that_functions_return(tf):
    numbers = tf.data.Dataset.range(9, output_type=tf.int32)
    pairs = numbers.map(lambda x: Pair(x, None))
    ordered = numbers.map(lambda x: collections.OrderedDict(b=x, a=[x, x]))
    return [
        drained(dataset.batch(8))
        for dataset in (
            numbers.map(lambda x: [x, 1.5]),
            numbers.map(lambda x: (x, x)),
            numbers.map(lambda x: tf.shape(x)),
            pairs.map(lambda pair: pair.left + 1),
            ordered.map(lambda row: row["a"] * row["b"]),
            numbers.map(lambda x: x * 2 if x > 4 else -x),
            numbers.map(lambda x: tf.one_hot(x, 9)[:3]),
            numbers.map(lambda x: tf.data.Dataset.range(3).reduce(x, lambda a, _: a + x)),
            numbers.map(lambda x: tf.py_function(lambda y: y * 2, [x], tf.int32)),
        )
    ], list(next(iter(ordered)))


@program
def test_assertions_in_functions(tf):
    def checked(x):
        tf.debugging.assert_less(x, tf.constant(6, tf.int64), "too large")
        return x

    def collatz(x):
        steps = 0
        while x > 1:
            x, steps = x // 2 if x % 2 == 0 else 3 * x + 1, steps + 1
        return steps

    numbers = tf.data.Dataset.range(9)
    guarded = numbers.map(lambda x: 12 // x if x > 0 else x)
    counted = numbers.apply(tf.data.experimental.assert_cardinality(5))
    datasets = numbers.map(checked), guarded, numbers.map(collatz), counted
    return [outcome(dataset) for dataset in datasets]


@program
def test_decoding_image_files(tf, tmp_path):
    for n in range(6):
        pixels = np.arange((n + 2) * 9, dtype=np.uint8).reshape(n + 2, 3, 3)
        tf.io.write_file(str(tmp_path / f"{n}.png"), tf.io.encode_png(pixels))

    def load(path):
        image = tf.io.decode_png(tf.io.read_file(path), channels=3)
        label = tf.strings.split(path, "/")[-1] == "2.png"
        return tf.image.resize(image, [2, 2]) / 255, label

    files = tf.data.Dataset.list_files(str(tmp_path / "*.png"), shuffle=False)
    return list(files.map(load, tf.data.AUTOTUNE).batch(6).prefetch(tf.data.AUTOTUNE))


@program
def test_long_chain_of_concatenations(tf):
    dataset = tf.data.Dataset.range(2)
    for start in range(400):
        dataset = dataset.concatenate(tf.data.Dataset.range(start, start + start % 3))
    return np.array(drained(dataset))


@program
def test_seed_that_is_traced(tf):
    def drawn(seed):
        data = tf.data.Dataset
        return data.range(6).shuffle(6, seed).concatenate(data.random(seed).take(2))

    return drained(tf.data.Dataset.range(3).flat_map(drawn))


@program
def test_rebatch_keeps_a_size_that_divides(tf):
    batches = tf.data.Dataset.range(8).batch(4, drop_remainder=True)
    return [[drained(each), shapes(tf, each)] for each in map(batches.rebatch, (2, 3))]


@program
def test_generated_values_that_differ_from_the_signature(tf):
    def generated(value, signature):
        return outcome(tf.data.Dataset.from_generator(lambda: [value], output_signature=signature))

    spec = tf.TensorSpec([], tf.int64)
    return [
        generated(1.5, spec),
        generated(1.5, tf.TensorSpec(None, tf.int64)),
        generated((tf.constant(1), True), (spec, spec)),
        generated((1, 2), {"a": spec, "b": spec}),
        generated({"a": 1, "b": 2}, (spec, spec)),
    ]


@program
def test_cache_file_of_another_dataset(tf, tmp_path):
    numbers, path = tf.data.Dataset.range(3), str(tmp_path / "cache")
    others = numbers, tf.data.Dataset.from_tensor_slices([1.5]), numbers.batch(2), numbers
    return [outcome(each.cache(path), errors=1) for each in others]
