"""A process that is killed while it saves leaves the previous save or the new one, whole."""

import subprocess
import sys
from pathlib import Path

import pytest

import jtf as tf
from tests.security.killed_saves import KINDS, SIZE

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="forks, and swaps folders")


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    command = [
        sys.executable,
        "-m",
        "tests.security.killed_saves",
        tmp_path_factory.mktemp("kills"),
    ]
    subprocess.run(command, check=True, cwd=Path(__file__).parents[2], timeout=600)
    return command[-1]


def saved_values(kind, folder):
    if kind.endswith("model"):
        members = vars(tf.saved_model.load(folder))
        return {name: each.numpy() for name, each in members.items() if name[0] in "ab"}
    reader = tf.train.load_checkpoint(folder if kind == "managed" else folder / "saved")
    keys = [key for key in reader.get_variable_to_shape_map() if key[0] in "ab"]
    return {key.partition("/")[0]: reader.get_tensor(key) for key in keys}


def which_save(kind, folder):
    found = {name: value.tolist() for name, value in saved_values(kind, folder).items()}
    number = found["a"][0]
    assert found == dict.fromkeys(["a", f"b{number}"], [number] * (SIZE + number))
    return number


@pytest.mark.parametrize("kind", KINDS)
def test_a_kill_at_any_step_leaves_a_whole_save(root, kind):
    folders = sorted((root / kind).glob("[0-9]*"), key=lambda folder: int(folder.name))
    found = [which_save(kind, folder) for folder in folders]
    assert found == sorted(found) and found.count(1) > 3 and found[-1] == 2
    for folder in folders:
        KINDS[kind](3, folder)()
        assert which_save(kind, folder) == 3
