import os

import jax
import pytest

from jtf.api.random import seeds
from jtf.compile.clients import Client
from tests.recording import Recording

# Tests must compile for themselves, and leave the user's cache alone.
os.environ["JTF_CACHE_DIR"] = ""


def pytest_addoption(parser):
    parser.addoption(
        "--record", action="store_true", help="run TensorFlow and rewrite the expected values"
    )


@pytest.fixture(scope="module")
def recording(request):
    recording = Recording(request.path, request.config.getoption("--record"))
    yield recording
    recording.save()


@pytest.fixture
def recorded(request, recording):
    """`recorded(run)` is what `run(tensorflow)` gave, or the name of the error that it raised."""
    return lambda run, key=None: recording.of(key or request.node.name, run)


@pytest.fixture
def compiles(monkeypatch):
    """A list that grows by one whenever XLA compiles a cluster."""
    seen, compile_ = [], jax.stages.Lowered.compile
    monkeypatch.setattr(jax.stages.Lowered, "compile", lambda *a: seen.append(a) or compile_(*a))
    switched = Client.compiled
    monkeypatch.setattr(Client, "compiled", lambda *a: seen.append(a) or switched(*a))
    return seen


@pytest.fixture(autouse=True)
def _no_global_seed():
    """A global seed that one test sets would change the numbers of the next."""
    yield
    if seeds.get_seed(None) != (None, None):
        seeds.set_seed(None)
