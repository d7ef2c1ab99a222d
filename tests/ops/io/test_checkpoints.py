import numpy as np
import pytest

import jtf as tf
from tests.model_files import EMBEDDING, FIXTURES

raw = tf.raw_ops


def test_saves_parts_merges_them_and_restores_across_them(tmp_path):
    prefixes = [
        raw.ShardedFilename(basename=f"{tmp_path}/temp/c", shard=i, num_shards=2) for i in (0, 1)
    ]
    assert prefixes[1].numpy().endswith(b"/c-00001-of-00002")
    for prefix, start in zip(prefixes, (0, 3)):
        half = {"shape_and_slices": [f"6 2 {start},3:-"], "tensors": [EMBEDDING[start:][:3]]}
        raw.SaveV2(prefix=prefix, tensor_names=["e"], **half)
    raw.MergeV2Checkpoints(
        checkpoint_prefixes=[*prefixes, f"{tmp_path}/absent"],
        destination_prefix=f"{tmp_path}/c",
        allow_missing_files=True,
    )
    whole, middle = raw.RestoreV2(
        prefix=f"{tmp_path}/c",
        tensor_names=["e", "e"],
        shape_and_slices=["", "6 2 2,2:-"],
        dtypes=[tf.float32] * 2,
    )
    np.testing.assert_array_equal(whole, EMBEDDING, strict=True)
    np.testing.assert_array_equal(middle, EMBEDDING[2:4], strict=True)


def test_restores_from_the_old_format():
    pattern = raw.ShardedFilespec(basename=f"{FIXTURES}/old_checkpoint/model-7", num_shards=2)
    assert float(raw.Restore(file_pattern=pattern, tensor_name="scale", dt=tf.float32)) == 2
    row = raw.RestoreSlice(
        file_pattern=pattern, tensor_name="embedding", shape_and_slice="6 2 4,1:-", dt=tf.float32
    )
    assert row.numpy().tolist() == [[8, 9]]


@pytest.mark.parametrize("reader", ["jtf", "tensorflow"])
def test_saves_in_the_old_format(tmp_path, reader):
    restore = pytest.importorskip(reader).raw_ops.Restore
    values = {"e": EMBEDDING, "i": np.int64([2**40]), "c": np.complex64([1j]), "b": np.array(True)}
    raw.Save(filename=f"{tmp_path}/whole", tensor_names=[*values], data=[*values.values()])
    for name, value in values.items():
        found = restore(file_pattern=f"{tmp_path}/whole", tensor_name=name, dt=value.dtype)
        np.testing.assert_array_equal(found, value)
    halves = {"shapes_and_slices": ["6 2 0,4:-", "6 2 4,2:-"], "data": np.split(EMBEDDING, [4])}
    raw.SaveSlices(filename=f"{tmp_path}/parts", tensor_names=["e", "e"], **halves)
    whole = restore(file_pattern=f"{tmp_path}/parts", tensor_name="e", dt="float32")
    np.testing.assert_array_equal(whole, EMBEDDING)


@pytest.mark.parametrize(
    ("names", "slices", "message"),
    [(["a", "b"], [""], "as many names"), (["a"], ["2 x"], "not a shape and a slice")],
)
def test_refuses_bad_names_and_slices(tmp_path, names, slices, message):
    with pytest.raises(tf.errors.InvalidArgumentError, match=message):
        raw.SaveV2(prefix=f"{tmp_path}/c", tensor_names=names, shape_and_slices=slices, tensors=[1])
