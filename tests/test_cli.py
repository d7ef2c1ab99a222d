import io
import json
import re
import subprocess
import sys

import numpy as np
import pytest

from jtf.cli import main
from tests.model_files import DIFFERENCE, FIXTURES, node, placeholder, write_graph

OBJECTS = FIXTURES / "objects"
X = np.float32([[1, 0], [1, 1]])
Y = [[1.5, 1.5], [4.5, 5.5]]


@pytest.fixture
def jtf(capsys, tmp_path, monkeypatch):
    """Runs the command in an empty folder, and gives what it printed."""
    monkeypatch.chdir(tmp_path)

    def command(*words, fails=False):
        assert main(list(map(str, words))) == fails
        printed = capsys.readouterr()
        return printed.err if fails else printed.out

    return command


def test_demo_reads_the_digits():
    done = subprocess.run([sys.executable, "-m", "jtf", "demo"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert int(re.search(r"read (\d+) of 500", done.stdout)[1]) >= 490


def test_inspect_lists_signatures_and_ops(jtf):
    text = " ".join(jtf("inspect", OBJECTS).split())
    assert "variables 5, holding 9 values" in text
    assert "signature serving_default input x: float32[?, 2]" in text
    assert "MatMul 1" in text
    assert "unsupported" not in text


def test_inspect_lists_all_that_is_unsupported(jtf, tmp_path):
    odd = node("first", "Frobnicate", "squared"), node("second", "Twiddle", "first")
    text = jtf("inspect", write_graph(tmp_path, *DIFFERENCE, *odd), "--nodes")
    assert re.findall(r"unsupported (\w+) at '(\w+)'", text) == [
        ("Frobnicate", "first"),
        ("Twiddle", "second"),
    ]
    assert "gap = Sub(a, b)" in text


@pytest.mark.parametrize(
    "word", ["x.npy", "x=x.npy", "all.npz", "x.json", "all.json", "x=[[1, 0], [1, 1]]", "-"]
)
def test_run_reads_every_format(jtf, tmp_path, monkeypatch, word):
    np.save("x.npy", X), np.savez("all.npz", x=X)
    (tmp_path / "x.json").write_text(json.dumps(X.tolist()))
    (tmp_path / "all.json").write_text(json.dumps({"x": X.tolist()}))
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"[[1, 0], [1, 1]]")))
    assert "y: float32[2, 2]" in jtf("run", OBJECTS, "-o", "out.npz", word)
    np.testing.assert_array_equal(np.load("out.npz")["y"], np.float32(Y), strict=True)


def test_run_shows_small_results_and_summarises_large_ones(jtf, tmp_path):
    graph = write_graph(tmp_path, *DIFFERENCE)
    assert jtf("run", graph, "a=[3, 4]", "b=1") == "squared:0: float32[2]\n  [4. 9.]\n"
    np.save("gap.npy", np.arange(101))
    text = jtf("run", graph, "--feed", "gap", "--fetch", "squared", "gap.npy")
    assert "min 0  mean 3350  max 10000" in text


def test_run_keeps_every_byte_of_a_string(jtf, tmp_path):
    same = node("y", "Identity", "x", attrs="attr { key: 'T' value { type: DT_STRING } }")
    graph = write_graph(tmp_path, placeholder("x", "dim { size: -1 }", "DT_STRING"), same)
    (tmp_path / "photo").write_bytes(b"\xff\0")
    for word in ("@photo", '[{"b64": "/wA="}]'):
        jtf("run", graph, word, "-o", "out.json")
        assert json.loads((tmp_path / "out.json").read_text()) == {"y:0": [{"b64": "/wA="}]}
    assert "write to a .json" in jtf("run", graph, "@photo", "-o", "out.npz", fails=True)


def test_bench(jtf):
    text = jtf("bench", OBJECTS, "--batch", 3, "--seconds", 0.01)
    assert "x [3, 2], made up" in text
    assert re.search(r"warm call +[\d.]+ ms", text)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["inspect", "nowhere"], "there is no model at"),
        (["inspect", OBJECTS, "--scope", "dense"], "--scope needs --graph"),
        (["bench", OBJECTS, "x=[[1, 0]]", "--batch", 3], "--batch sizes made-up inputs"),
        (["run", OBJECTS], "no value was given for input 'x'"),
        (["run", OBJECTS, "x=missing.npy"], "No such file"),
        (["run", OBJECTS, "x=[[1, 2"], "cannot read the input"),
        (["run", OBJECTS, "x=[1, 2]"], "must be float32[?, 2]"),
        (["run", OBJECTS, "pickled.npy"], "cannot read the input"),
        (["run", OBJECTS, "-s", "other"], "one of: count, rounded, serving_default"),
        (["run", OBJECTS, "-o", "out.txt"], ".npz or .json"),
        (["bench", FIXTURES / "tf1", "--tags", "eval,gpu"], "cannot make up a value"),
    ],
)
def test_a_failure_is_one_message(jtf, words, message):
    np.save("pickled.npy", np.array([None]))
    text = jtf(*words, fails=True)
    assert message in text
    assert text.startswith("jtf: ") and len(text.splitlines()) <= 2
