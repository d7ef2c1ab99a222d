"""Passes, clustering, lowering and execution.

Three passes are public, each from a GraphDef to a new one: `mark_for_compilation`,
`convert_async_io` and `encapsulate_clusters`. They are imported on first use.
"""

import importlib
from typing import Any

_MODULES = {
    "mark_for_compilation": "public.marking",
    "convert_async_io": "public.async_io",
    "encapsulate_clusters": "public.encapsulation",
    "set_async_outputs": "splitting",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
