import subprocess
import sys

import pytest

import jtf


def run(code):
    return subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout


def test_importing_jtf_imports_nothing_heavy():
    assert run("import jtf, sys; print({'jax', 'numpy'} & set(sys.modules))") == "set()\n"


_IMPORT_EACH_FIRST = """
import importlib, pkgutil, sys
import jtf.api, jtf.api.top, jtf.ops

packages = jtf.api, jtf.api.top
names = [m.name for p in packages for m in pkgutil.iter_modules(p.__path__, p.__name__ + ".")]
for name in names:
    for loaded in [module for module in sys.modules if module.startswith("jtf.api.")]:
        del sys.modules[loaded]
    try:
        importlib.import_module(name)
    except ImportError as error:
        print(name, error)
"""


def test_any_namespace_can_be_imported_first():
    assert run(_IMPORT_EACH_FIRST) == ""


def test_namespaces_can_be_imported():
    import jtf.experimental.dlpack as dlpack
    from jtf.math import reduce_sum

    import jtf.api.experimental.dlpack

    assert dlpack is jtf.api.experimental.dlpack
    assert reduce_sum is jtf.reduce_sum


def test_a_missing_namespace_is_an_import_error():
    with pytest.raises(ModuleNotFoundError):
        import jtf.experimental.nothing  # noqa: F401


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("estimator", "jtf lacks tf.estimator"),
        ("nest.nothing", "jtf lacks tf.nest.nothing"),
        ("experimental.dlpack.nothing", "jtf lacks tf.experimental.dlpack.nothing"),
        ("raw_ops.Nothing", "jtf lacks the op Nothing"),
        ("keras", "KERAS_BACKEND=jax"),
    ],
)
def test_a_missing_name_says_so(path, message):
    with pytest.raises(AttributeError, match=message):
        eval(f"jtf.{path}", {"jtf": jtf})
