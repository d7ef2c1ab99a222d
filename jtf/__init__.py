"""Run TensorFlow models and code on JAX, without TensorFlow.

Every public name is imported on first use. `jtf.X` is a module of this package, or the module
`jtf.api.X`, or one of the names that the modules of `jtf.api.top` export.
"""

import importlib
import sys
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from jtf.runtime.bridge import from_jax as from_jax
    from jtf.runtime.bridge import to_jax as to_jax
    from jtf.runtime.explain import explain as explain
    from jtf.runtime.loading import load as load

__version__ = "0.1.0"

# These do not need TensorFlow's Python surface, so they do not pay for importing it.
_RUNTIME_NAMES = {"load": "loading", "to_jax": "bridge", "from_jax": "bridge", "explain": "explain"}
_API_PATH = [f"{__path__[0]}/api"]


def _is_namespace(name: str) -> bool:
    return name != "top" and PathFinder.find_spec(name, _API_PATH) is not None


def __getattr__(name: str) -> Any:
    if name.startswith("_"):
        raise AttributeError(f"module 'jtf' has no attribute {name!r}")
    if name in _RUNTIME_NAMES:
        found = getattr(importlib.import_module(f"jtf.runtime.{_RUNTIME_NAMES[name]}"), name)
    elif PathFinder.find_spec(name, __path__) or _is_namespace(name):
        found = importlib.import_module(f"jtf.{name}")
    else:
        found = importlib.import_module("jtf.api.top").find(name)
    globals()[name] = found
    return found


def __dir__() -> list[str]:
    return sorted({*_RUNTIME_NAMES, *importlib.import_module("jtf.api.top").public_names()})


class _NamespaceImporter:
    """Makes `import jtf.nn` give the module `jtf.api.nn`."""

    @classmethod
    def find_spec(cls, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        package, _, rest = name.partition(".")
        first = rest.partition(".")[0]
        if package != "jtf" or not first or PathFinder.find_spec(first, __path__):
            return None
        if not _is_namespace(first):
            return None
        if first != rest and not PathFinder.find_spec(name, path):
            return None
        return ModuleSpec(name, cls)  # type: ignore[arg-type]

    @staticmethod
    def create_module(spec: ModuleSpec) -> None:
        return None

    @staticmethod
    def exec_module(alias: ModuleType) -> None:
        rest = alias.__name__.removeprefix("jtf.")
        sys.modules[alias.__name__] = module = importlib.import_module(f"jtf.api.{rest}")
        vars(module).setdefault("__getattr__", importlib.import_module("jtf.api").lacking(rest))


sys.meta_path.insert(0, _NamespaceImporter)
