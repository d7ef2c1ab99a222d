"""Input pipelines beside TensorFlow's: python -m benchmarks.data [NAME ...]

`python -m benchmarks.data memory` instead gives jtf's peak memory over 200 MB and 2 GB of records.
"""

import importlib
import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np


def arithmetic(tf, folder):
    numbers = tf.data.Dataset.range(20_000).map(lambda x: x * 2 + 1)
    return numbers.filter(lambda x: x % 3 > 0).batch(256)


def augmentation(tf, folder):
    def augment(image):
        image = tf.image.random_crop(tf.cast(image, tf.float32), [28, 28, 3], seed=1)
        return tf.image.per_image_standardization(tf.image.random_flip_left_right(image, seed=2))

    images = np.random.default_rng(0).integers(256, size=(4000, 32, 32, 3), dtype=np.uint8)
    rows = tf.data.Dataset.from_tensor_slices(images).shuffle(1000, seed=0)
    return rows.map(augment).batch(128).prefetch(2)


def _write_examples(tf, path, count, width):
    with tf.io.TFRecordWriter(str(path)) as writer:
        for row in np.random.default_rng(0).random((count, width)):
            feature = {"x": tf.train.Feature(float_list=tf.train.FloatList(value=row))}
            example = tf.train.Example(features=tf.train.Features(feature=feature))
            writer.write(example.SerializeToString())
    return {"x": tf.io.FixedLenFeature([width], tf.float32)}


def examples(tf, folder):
    features = _write_examples(tf, folder / "examples", 20_000, 16)
    records = tf.data.TFRecordDataset(str(folder / "examples"))
    return records.map(lambda r: tf.io.parse_single_example(r, features)["x"]).batch(256)


def batched_examples(tf, folder):
    features = _write_examples(tf, folder / "examples", 20_000, 16)
    records = tf.data.TFRecordDataset(str(folder / "examples"))
    return records.batch(256).map(lambda r: tf.io.parse_example(r, features)["x"])


def csv(tf, folder):
    (folder / "rows").write_text("".join(f"{n},{n / 8},name{n}\n" for n in range(20_000)))
    rows = tf.data.experimental.CsvDataset(str(folder / "rows"), [0, 0.0, ""])
    return rows.batch(256).map(lambda number, value, name: value)


def text(tf, folder):
    (folder / "text").write_text("".join(f"word{n} " * (n % 9 + 1) + "\n" for n in range(5000)))
    words = tf.data.TextLineDataset(str(folder / "text")).map(tf.strings.split)
    return words.map(lambda x: tf.strings.to_hash_bucket_fast(x, 1000)).padded_batch(64)


def windows(tf, folder):
    series = tf.data.Dataset.range(3000).window(16, 1, drop_remainder=True)
    return series.flat_map(lambda window: window.batch(16)).batch(32)


def sampling(tf, folder):
    parts = [tf.data.Dataset.range(10_000), tf.data.Dataset.range(-10_000, 0)]
    return tf.data.Dataset.sample_from_datasets(parts, [0.5, 0.5], seed=0).batch(256)


def generator(tf, folder):
    return tf.data.Dataset.from_generator(lambda: range(3000), tf.int64, []).batch(32)


def single_elements(tf, folder):
    return tf.data.Dataset.range(10_000).shuffle(100, seed=0).map(lambda x: x + 1)


PIPELINES = {
    each.__name__: each
    for each in (arithmetic, augmentation, examples, batched_examples, csv, text, windows,
                 sampling, generator, single_elements)
}  # fmt: skip


def _measure(library, *names):
    tf, results = importlib.import_module(library), {}
    for name in names:
        with tempfile.TemporaryDirectory() as folder:
            dataset, seconds = PIPELINES[name](tf, Path(folder)), []
            for _ in range(3):
                start = time.perf_counter()
                batches = enumerate(dataset.as_numpy_iterator(), 1)
                checksum = sum(at * float(batch.flat[-1]) for at, batch in batches)
                seconds.append(time.perf_counter() - start)
        results[name] = min(seconds[1:]) * 1e3, checksum
    return results


def _peak_megabytes(megabytes):
    import jtf as tf

    with tempfile.TemporaryDirectory() as folder:
        features = _write_examples(tf, path := Path(folder, "examples"), 5000, 1000)
        records = tf.data.TFRecordDataset([path] * (int(megabytes) // 20)).shuffle(1000)
        rows = records.map(lambda r: tf.io.parse_single_example(r, features)["x"] * 2)
        for _ in rows.batch(128).prefetch(2):
            pass
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024


def _in_new_process(function, *args):
    command = [sys.executable, "-m", "benchmarks.data", function.__name__, *args]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)


def main():
    first, *rest = arguments = sys.argv[1:] or list(PIPELINES)
    if first in ("_measure", "_peak_megabytes"):
        print(json.dumps(globals()[first](*rest)))
    elif first == "memory":
        for size in ("200", "2000"):
            print(f"{size:>5} MB of records: peak {_in_new_process(_peak_megabytes, size)} MB")
    else:
        theirs, ours = (_in_new_process(_measure, x, *arguments) for x in ("tensorflow", "jtf"))
        print(f"{'pipeline':18}{'TensorFlow, ms':>16}{'jtf, ms':>10}{'speed-up':>10}  checksums")
        for name in arguments:
            (slow, expected), (fast, found) = theirs[name], ours[name]
            verdict = "match" if np.isclose(found, expected, rtol=1e-4) else "DIFFER"
            print(f"{name:18}{slow:16.1f}{fast:10.1f}{slow / fast:10.1f}  {verdict}")


if __name__ == "__main__":
    main()
