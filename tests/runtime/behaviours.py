"""Tables of small expressions, each of which must give what it gave in TensorFlow."""

import pytest

import jtf
from tests.harness import assert_same
from tests.recording import plain


def outcome(run):
    """What `run()` returns, or the name of the public error class that it raises."""
    try:
        return run()
    except Exception as error:
        classes = type(error).__mro__
        names = [
            c.__name__ for c in classes if c.__module__ == "builtins" or "errors" in c.__module__
        ]
        print(repr(error))
        return f"raises {names[0]}"


def behaviours(table):
    """One test for each function of either library."""

    @pytest.mark.parametrize("name", table)
    def test(name, recorded, request):
        want = recorded(lambda tf: outcome(lambda: table[name](tf)))
        if not request.config.getoption("--record"):
            assert_same(plain(outcome(lambda: table[name](jtf))), want)

    return test
