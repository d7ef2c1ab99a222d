import numpy as np
import pytest

import jtf
from jtf.compile.eager import eager_runner
from jtf.core import registry
from jtf.core.graph import argument
from jtf.core.resources import FileAccess, ResourceStore
from jtf.errors import PermissionDeniedError, UnimplementedError
from tests.harness import strings


@pytest.fixture
def folder(tmp_path):
    """A model's folder, with one file of its own and a link to one beside it."""
    (tmp_path / "model").mkdir()
    (tmp_path / "model/own.txt").write_text("own")
    (tmp_path / "outside.txt").write_text("outside")
    (tmp_path / "model/link").symlink_to(tmp_path / "outside.txt")
    return tmp_path / "model"


def run_in(folder, op, *inputs, **attrs):
    """Runs a node as a model loaded from `folder` would."""
    arrays = [strings(x) if isinstance(x, str) else x.array for x in inputs]
    arguments = [argument("x", getattr(x, "dtype", jtf.string)) for x in inputs]
    node = registry.make_node(op, arguments, attrs, op, ResourceStore(FileAccess(folder)))
    return [np.asarray(output).tolist() for output in eager_runner(node)(arrays)]


def test_a_model_reads_its_own_files(folder):
    assert run_in(folder, "ReadFile", "own.txt") == [b"own"]
    assert run_in(folder, "MatchingFiles", "*.txt") == [[bytes(folder / "own.txt")]]


@pytest.mark.parametrize("op", ["ReadFile", "MatchingFiles"])
@pytest.mark.parametrize("name", ["../outside.txt", "{}/outside.txt", "file://{}/*", "link"])
def test_a_model_cannot_read_elsewhere(folder, op, name):
    with pytest.raises(PermissionDeniedError):
        run_in(folder, op, name.format(folder.parent))


def test_a_pattern_cannot_follow_a_link_out(folder):
    with pytest.raises(PermissionDeniedError):
        run_in(folder, "MatchingFiles", "l*")


def test_a_vocabulary_cannot_come_from_elsewhere(folder):
    table = jtf.raw_ops.HashTableV2(key_dtype="string", value_dtype="int64")
    with pytest.raises(PermissionDeniedError):
        run_in(folder, "InitializeTableFromTextFileV2", table, "link", key_index=-2, value_index=-1)


def test_a_model_cannot_write(folder):
    with pytest.raises(PermissionDeniedError):
        run_in(folder, "WriteFile", "new.txt", "x")
    with pytest.raises(PermissionDeniedError):
        run_in(folder, "PrintV2", "x", output_stream=f"file://{folder}/new.txt")
    assert not (folder / "new.txt").exists()


def test_other_file_systems_are_named():
    with pytest.raises(UnimplementedError, match="'ram'"):
        jtf.io.read_file("ram://name")
