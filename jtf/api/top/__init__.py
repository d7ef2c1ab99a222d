"""The top-level names, such as `jtf.reshape`: the `__all__` of every module in this package."""

import importlib
import pkgutil
from functools import cache
from typing import Any

import jtf.api


@cache
def _exports() -> dict[str, Any]:
    found = pkgutil.iter_modules(__path__, f"{__name__}.")
    modules = [importlib.import_module(module.name) for module in found]
    return {name: getattr(module, name) for module in modules for name in module.__all__}


def find(name: str) -> Any:
    return _exports()[name] if name in _exports() else jtf.api.lacking("")(name)


def public_names() -> list[str]:
    modules = {module.name for module in pkgutil.iter_modules(jtf.api.__path__)}
    return [*_exports(), *modules - {"top", "_shared"}, "errors"]
