import time

import numpy as np
import pytest

import jtf


# The expected lines are what TensorFlow printed.
@pytest.mark.parametrize(
    ("value", "summarize", "shown"),
    [
        (np.arange(12).reshape(2, 3, 2), 3, "[[[0 1][2...]]...]"),
        (np.arange(12).reshape(2, 3, 2), 4, "[[[0 1][2 3]]...]"),
        (np.arange(4).reshape(2, 2), -1, "[[0 1][2 3]]"),
        ([1.5, 1 / 3], 3, "[1.5 0.333333343]"),
        (['a"\n', "b"], 3, r"[a\"\n b]"),
        (np.zeros((0, 2)), 3, "[]"),
        (7, 0, "[...]"),
    ],
)
def test_print_forwards_its_input(capsys, value, summarize, shown):
    assert jtf.raw_ops.Print(5, [value], message="m:", summarize=summarize).numpy() == 5
    assert capsys.readouterr().err == f"m:{shown}\n"


def test_print_stops_after_first_n(capsys):
    traced = jtf.function(lambda x: jtf.raw_ops.Print(x, [x], first_n=2))
    for number in range(4):
        traced(jtf.constant(number))
    assert capsys.readouterr().err == "[0]\n[1]\n"


def test_print_passes_gradients_on():
    x = jtf.constant(3.0)
    with jtf.GradientTape() as tape:
        tape.watch(x)
        y = jtf.raw_ops.Print(x * x, [x], first_n=0)
    assert tape.gradient(y, x).numpy() == 6


def test_streams(capsys, caplog, tmp_path):
    for stream in "stdout", "stderr", "log(error)", *[f"file://{tmp_path}/out"] * 2:
        jtf.raw_ops.PrintV2("é", output_stream=stream, end="!")
    assert tuple(capsys.readouterr()) == ("é!", "é!")
    assert caplog.messages == ["é"]
    assert (tmp_path / "out").read_bytes() == "é!é!".encode()
    with pytest.raises(jtf.errors.InvalidArgumentError, match="printer"):
        jtf.raw_ops.PrintV2("x", output_stream="printer")


def test_timestamp_is_taken_on_every_call():
    traced = jtf.function(jtf.timestamp)
    traced()
    before, stamp, after = time.time(), traced(), time.time()
    assert stamp.dtype == jtf.float64
    assert before <= stamp.numpy() <= after
