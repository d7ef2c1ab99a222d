"""What jtf adds: vectorising and its explanation, threads, checkpoints and bounded memory."""

import functools
import gc
import gzip
import threading
import tracemalloc
from pathlib import Path

import jax
import numpy as np
import pytest

import jtf
from tests.pipelines import drained

Dataset = jtf.data.Dataset


def details(dataset):
    return [stage.detail for stage in dataset.explain().stages if stage.detail]


def test_neighbours_fuse_and_run_once_a_block(monkeypatch):
    monkeypatch.setattr("jtf.data.functions.Traced.__call__", None)
    rows = np.arange(600.0).reshape(200, 3)
    dataset = Dataset.from_tensor_slices(rows).map(jtf.reduce_sum).map(lambda x: x + 1)
    dataset = dataset.filter(lambda x: x % 2 > 0).batch(200)
    assert details(dataset) == ["fused with the next"] * 2 + ["vectorised (compiled)"]
    sums = rows.sum(axis=1) + 1
    np.testing.assert_array_equal(drained(dataset), [sums[sums % 2 > 0]])


def test_augmentation_is_vectorised(monkeypatch):
    monkeypatch.setattr("jtf.data.functions.Traced.__call__", None)

    def augment(image):
        image = jtf.image.random_flip_left_right(jtf.image.random_crop(image, [3, 3, 1]))
        return jtf.image.random_brightness(image, 0.5)

    dataset = Dataset.from_tensor_slices(np.ones((16, 5, 5, 1), np.float32)).map(augment).batch(16)
    assert details(dataset) == ["vectorised (compiled)"]
    assert len(np.unique(drained(dataset))) == 16


def test_explanations_give_reasons():
    numbers, count = Dataset.range(8), jtf.Variable(0)
    features = {"x": jtf.io.FixedLenFeature([], jtf.int64, 1)}
    parsed = Dataset.from_tensor_slices([b""] * 8).map(lambda r: jtf.io.parse_example(r, features))
    assert details(parsed) == ["vectorised (batch parse)"]
    assert "has side effects" in details(numbers.map(lambda x: count.assign_add(1)))[0]
    (partly,) = details(numbers.map(lambda x: jtf.range(x + 1)))
    assert partly.startswith("partly vectorised")
    assert "(Range): its input 'limit' decides a shape" in partly


def test_reprs_are_escaped():
    dataset = Dataset.from_tensor_slices({"<i>": [1, 2]}).map(lambda x: x).batch(2)
    assert "from_tensor_slices -> map(<lambda>) -> batch(2), length 1" in repr(dataset)
    for html in (dataset._repr_html_(), dataset.explain()._repr_html_()):
        assert "&lt;lambda&gt;" in html
        assert "<i>" not in html
    assert "&lt;i&gt;" in dataset._repr_html_()


def test_map_defun():
    x, scale = np.arange(6.0).reshape(3, 2), jtf.constant(2.0, jtf.float64)
    (y,) = jtf.data.map_defun(lambda row: jtf.reduce_sum(row) * scale, [x], [jtf.float64], [()])
    assert y.numpy().tolist() == [2, 10, 18]
    with pytest.raises(jtf.errors.InvalidArgumentError):
        jtf.data.map_defun(lambda row: row, [x], [jtf.int32], [(2,)])


def test_parallel_calls_overlap_and_keep_their_order():
    barrier = threading.Barrier(2, timeout=20)

    def meet(x):
        barrier.wait()
        return x

    dataset = Dataset.range(6).map(lambda x: jtf.numpy_function(meet, [x], jtf.int64), 2)
    assert drained(dataset) == list(range(6))


def test_prefetching_runs_ahead_and_ends_with_its_iterator():
    is_ahead, workers = threading.Event(), set()

    def numbers():
        workers.add(threading.current_thread())
        yield from (0, 1)
        is_ahead.set()
        yield from range(2, 10**9)

    iterator = iter(Dataset.from_generator(numbers, jtf.int64).prefetch(3).map(lambda x: x + 1))
    assert next(iterator) == 1
    assert is_ahead.wait(20)
    del iterator
    gc.collect()
    (worker,) = workers
    assert not worker.is_alive()


def test_prefetching_to_a_device_keeps_dtypes():
    dataset = Dataset.range(2**40, 2**40 + 4).batch(2).map(lambda x: (x, "label"))
    batches = list(dataset.apply(jtf.data.experimental.prefetch_to_device("/cpu:0")))
    assert isinstance(batches[1][0].array, jax.Array)
    assert batches[1][0].numpy().tolist() == [2**40 + 2, 2**40 + 3]


def test_a_checkpoint_resumes_exactly(tmp_path):
    for part in range(3):
        (tmp_path / f"{part}.txt").write_text("\n".join(f"{part}{n}" for n in range(30)))

    def start():
        lines = Dataset.list_files(tmp_path / "*.txt").interleave(jtf.data.TextLineDataset, 2)
        noisy = lines.map(lambda line: jtf.strings.to_number(line) + jtf.random.uniform([]))
        iterator = iter(noisy.shuffle(20).repeat(3).batch(8).prefetch(2))
        return iterator, jtf.train.Checkpoint(iterator=iterator)

    first, checkpoint = start()
    for _ in range(13):
        next(first)
    path = checkpoint.save(str(tmp_path / "ckpt"))
    second, checkpoint = start()
    checkpoint.restore(path).assert_consumed()
    expected = np.concatenate(list(first))
    assert len(expected) == 270 - 13 * 8
    np.testing.assert_array_equal(np.concatenate(list(second)), expected)


def test_what_cannot_be_resumed_says_so():
    with pytest.raises(jtf.errors.FailedPreconditionError, match="generator"):
        Dataset.from_generator(lambda: [1], jtf.int32).as_numpy_iterator().save()
    saved = Dataset.range(9).batch(2).as_numpy_iterator().save()
    with pytest.raises(jtf.errors.InvalidArgumentError, match="same pipeline"):
        Dataset.range(9).batch(3).as_numpy_iterator().restore(saved)


def test_numpy_elements_cannot_change_the_dataset():
    (row,) = drained(Dataset.from_tensor_slices([[1, 2]]))
    with pytest.raises(ValueError, match="read-only"):
        row[0] = 5


def test_memory_does_not_grow_with_the_stream(tmp_path):
    with jtf.io.TFRecordWriter(tmp_path / "file") as writer:
        for _ in range(500):
            writer.write(bytes(4000))

    def peak(copies):
        records = jtf.data.TFRecordDataset([tmp_path / "file"] * copies).shuffle(100)
        dataset = records.map(lambda record: jtf.io.decode_raw(record, jtf.uint8)).batch(50)
        tracemalloc.start()
        assert sum(map(len, dataset.as_numpy_iterator())) == 500 * copies
        _, found = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return found

    assert peak(40) < 1.5 * peak(4)


def test_an_unraised_error_does_not_keep_the_thread():
    before = set(threading.enumerate())
    iterator = iter(Dataset.range(10**6).prefetch(1).map(lambda x: 1 // x))
    assert iterator.handle.array.has_next()
    assert set(threading.enumerate()) - before
    del iterator
    gc.collect()
    assert not {thread for thread in threading.enumerate() if thread.name == "jtf.data"} - before


def test_a_position_in_a_long_chain_that_version_0_1_0_saved():
    saved = Path(__file__).parents[1] / "fixtures/jtf/0.1.0/concatenated.iterator.gz"
    parts = [jtf.data.Dataset.range(3 * i, 3 * i + 3) for i in range(110)]
    iterator = functools.reduce(jtf.data.Dataset.concatenate, parts).as_numpy_iterator()
    iterator.restore(gzip.decompress(saved.read_bytes()))
    assert next(iterator) == 10
    iterator.restore(iterator.save())
    assert list(iterator) == list(range(11, 330))
