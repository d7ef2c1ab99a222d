"""Slow work is shown to someone who is watching, and to nobody else."""

import io
import subprocess
import sys
import threading

import numpy as np
import pytest

import jtf
from jtf.core import progress
from jtf.demo import MODEL


class Terminal(io.StringIO):
    def __init__(self):
        super().__init__()
        self.changed = threading.Condition()

    def isatty(self):
        return True

    def write(self, text):
        with self.changed:
            self.changed.notify_all()
            return super().write(text)

    def wait_for(self, text):
        with self.changed:
            assert self.changed.wait_for(lambda: text in self.getvalue(), 60), self.getvalue()

    def last_line(self):
        """What is left to see, as each carriage return writes over what came before."""
        line = ""
        for part in self.getvalue().split("\r"):
            line = part + line[len(part) :]
        return line.strip()


@pytest.fixture
def watch(monkeypatch):
    """Called in the test itself, since pytest swaps the streams after the fixtures are made."""

    def start(patience=0, name="stderr", kind=Terminal):
        monkeypatch.setattr(progress, "PATIENCE_SECONDS", patience)
        monkeypatch.setattr(sys, name, kind())
        return getattr(sys, name)

    return start


def test_slow_work_is_shown_and_then_erased(watch):
    terminal = watch()
    with progress.working_on("Loading"):
        terminal.wait_for("Loading: ")
        progress.count_bytes(2_500_000)
        terminal.wait_for("2.50MB read")
        with progress.working_on("Compiling"):
            terminal.wait_for("Compiling: ")
    assert terminal.last_line() == ""
    assert "\n" not in terminal.getvalue()


def test_an_error_erases_the_line_and_leaves_room_for_the_next(watch):
    terminal = watch()
    for label in ("first", "second"):
        with pytest.raises(KeyboardInterrupt), progress.working_on(label):
            terminal.wait_for(label)
            raise KeyboardInterrupt
        assert terminal.last_line() == ""


def test_names_cannot_steer_the_terminal(watch):
    terminal = watch()
    with progress.working_on("a\x1b[2J\nb"):
        terminal.wait_for("a?[2J?b")


def test_a_notebook_gets_it_on_stdout(watch):
    kind = type("OutStream", (Terminal,), {"__module__": "ipykernel.iostream"})
    cell = watch(name="stdout", kind=kind)
    with progress.working_on("Loading"):
        cell.wait_for("Loading: ")


def test_quick_work_shows_nothing(watch):
    terminal = watch(patience=3600)
    jtf.load(MODEL)
    assert terminal.getvalue() == ""


def test_a_pipe_gets_nothing():
    code = (
        "import sys, time; from jtf.core import progress; progress.PATIENCE_SECONDS = 0\n"
        "with progress.working_on('Loading'): time.sleep(0.5)\n"
        "assert 'tqdm' not in sys.modules"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")


@pytest.mark.parametrize("load", [jtf.load, jtf.saved_model.load])
def test_loads_and_compiles_report(watch, monkeypatch, load):
    watch(patience=3600)
    labels, lines = [], set()

    def note(line, name, value):
        object.__setattr__(line, name, value)
        if name == "label":
            labels.append(value)
            lines.add(line)

    monkeypatch.setattr(progress._Line, "__setattr__", note)
    signature = load(MODEL).signatures["serving_default"]
    assert labels[0] == "Loading the model"
    assert sum(line.bytes_read for line in lines) >= 4 * 384 * 10

    signature(images=np.zeros((1, 16, 16), np.float32))
    assert any(label.startswith("Compiling") for label in labels)
    assert load is not jtf.load or "First call of serving_default" in labels

    labels.clear()
    signature(images=np.zeros((1, 16, 16)))
    assert not labels
