import tracemalloc

import ml_dtypes
import numpy as np
import pytest

from jtf import errors
from jtf.core import dtypes as dt
from jtf.core.resources import FileAccess
from jtf.formats.checkpoints import snappy
from jtf.formats.checkpoints.reader import open_checkpoint
from jtf.formats.checkpoints.slices import Part
from jtf.formats.checkpoints.state import find_checkpoint
from jtf.formats.checkpoints.writer import Saved, merge_checkpoints, write_checkpoint
from tests.model_files import EMBEDDING, FIXTURES

VALUES = {
    "float": np.float32([[1.5, -2], [3, np.inf]]),
    "transposed": np.arange(6.0).reshape(2, 3).T,
    "wide": np.array(2**60 + 1),
    "half": np.array([1.5, 2], ml_dtypes.bfloat16),
    "flags": np.array([True, False]),
    "complex": np.complex64([1 + 2j]),
    "empty": np.zeros((0, 3), np.int8),
    "strings": np.array([[b"a\0", b""], [b"\xff" * 200, b"z"]], object),
}


@pytest.mark.parametrize("folder", ["meta_graph", "old_checkpoint"])
def test_reads_sharded_and_partitioned_variables(folder):
    checkpoint = open_checkpoint(find_checkpoint(FIXTURES / folder))
    assert sorted(checkpoint.tensors) == ["embedding", "scale"]
    assert checkpoint.read("scale") == 2
    np.testing.assert_array_equal(checkpoint.read("embedding"), EMBEDDING, strict=True)
    across_parts = checkpoint.read("embedding", Part.parse("6 2 2,3:1,1"))
    np.testing.assert_array_equal(across_parts, EMBEDDING[2:5, 1:])


def test_reads_strings_that_tensorflow_wrote():
    checkpoint = open_checkpoint(FIXTURES / "object_checkpoint" / "ckpt-1")
    assert checkpoint.read("notes/.ATTRIBUTES/VARIABLE_VALUE").tolist() == [b"a\0b", b""]


def test_round_trip_gives_aligned_arrays(tmp_path):
    write_checkpoint(tmp_path / "c", [Saved(name, value) for name, value in VALUES.items()])
    checkpoint = open_checkpoint(tmp_path / "c")
    for name, value in VALUES.items():
        np.testing.assert_array_equal(checkpoint.read(name), value, strict=True)
    assert checkpoint.read("float").ctypes.data % 64 == 0


def write_in_halves(folder):
    for index, text in enumerate(["6 2 0,4:-", "6 2 4,2:-"]):
        part = Part.parse(text)
        write_checkpoint(folder / f"{index}/c", [Saved("e", EMBEDDING[part.spans[0]], part=part)])
    merge_checkpoints([f"{folder}/0/c", f"{folder}/1/c"], f"{folder}/all", delete_folders=True)


def test_merges_parts_from_several_bundles(tmp_path):
    write_in_halves(tmp_path)
    np.testing.assert_array_equal(open_checkpoint(tmp_path / "all").read("e"), EMBEDDING)
    assert not (tmp_path / "0").exists()


def test_tensorflow_reads_what_is_written(tmp_path):
    tf = pytest.importorskip("tensorflow")
    many = {f"v{index}": np.array(index) for index in range(200)}
    write_checkpoint(tmp_path / "c", [Saved(*item) for item in (VALUES | many).items()])
    reader = tf.train.load_checkpoint(str(tmp_path / "c"))
    for name, value in (VALUES | many).items():
        np.testing.assert_array_equal(reader.get_tensor(name), value)
    write_in_halves(tmp_path)
    np.testing.assert_array_equal(tf.train.load_variable(str(tmp_path / "all"), "e"), EMBEDDING)


def test_refuses_another_dtype_shape_or_name():
    checkpoint = open_checkpoint(FIXTURES / "meta_graph" / "model-7")
    with pytest.raises(errors.InvalidArgumentError, match="float32 in the checkpoint"):
        checkpoint.read_as("scale", dt.float64)
    with pytest.raises(errors.InvalidArgumentError, match=r"\[6, 2\] in the checkpoint"):
        checkpoint.read("embedding", Part.whole([5, 2]))
    with pytest.raises(errors.NotFoundError, match="Key other not found"):
        checkpoint.read("other")


@pytest.mark.parametrize(
    ("suffix", "damage", "message"),
    [
        ("data-00000-of-00001", lambda data: b"\1" + data[1:], "fails its checksum"),
        ("data-00000-of-00001", lambda data: data[:-1], "cut short"),
        ("index", lambda data: b"\1" + data[1:], "fails its checksum"),
        ("index", lambda data: data[:-1], "cut short"),
        ("index", lambda data: b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    ],
)
def test_notices_damage(tmp_path, suffix, damage, message):
    write_checkpoint(tmp_path / "c", [Saved("x", VALUES["float"])])
    file = tmp_path / f"c.{suffix}"
    file.write_bytes(damage(file.read_bytes()))
    with pytest.raises(errors.DataLossError, match=message):
        open_checkpoint(tmp_path / "c").read("x")


def write_rows(prefix, total, starts, rows):
    parts = [Part((total, 1024), ((start, rows), (0, 1024))) for start in starts]
    values = [np.full((rows, 1024), start, np.float32) for start in starts]
    write_checkpoint(prefix, [Saved("v", *pair) for pair in zip(values, [None] * total, parts)])


def test_parts_are_joined_in_little_more_than_their_size(tmp_path):
    write_rows(tmp_path / "c", 4096, range(0, 4096, 512), 512)
    tracemalloc.start()
    try:
        value = open_checkpoint(tmp_path / "c").read("v")
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 1.2 * value.nbytes
    assert value[:, -1].tolist() == [row - row % 512 for row in range(4096)]


@pytest.mark.parametrize("starts", [[0], [0, 1, 2], [1, 2, 3]])
def test_parts_that_leave_a_gap_are_noticed_even_if_they_overlap(tmp_path, starts):
    write_rows(tmp_path / "c", 6, starts, 3)
    with pytest.raises(errors.InvalidArgumentError, match="only some parts"):
        open_checkpoint(tmp_path / "c").read("v")


def test_a_shard_may_not_link_outside_the_folder(tmp_path):
    write_checkpoint(tmp_path / "model" / "c", [Saved("x", VALUES["float"])])
    shard = tmp_path / "model" / "c.data-00000-of-00001"
    shard.symlink_to(shard.rename(tmp_path / "outside"))
    with pytest.raises(errors.PermissionDeniedError, match="outside its folder"):
        open_checkpoint("c", FileAccess(tmp_path / "model")).read("x")


def test_snappy_repeats_a_copy_that_overlaps_its_output():
    literal, copy_of_7_from_2_back = b"\x04ab", bytes([(7 - 4) << 2 | 1, 2])
    assert snappy.decompress(b"\x09" + literal + copy_of_7_from_2_back) == b"ababababa"
    with pytest.raises(errors.DataLossError):
        snappy.decompress(b"\x07" + copy_of_7_from_2_back)
