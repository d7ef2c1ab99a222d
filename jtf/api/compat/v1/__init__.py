"""`tf.compat.v1`. A name is the first of: TF1's own, one that was respelled since, today's."""

import functools
import re
from typing import Any

import jtf
from jtf import proto
from jtf.api.compat.v1 import (
    files,
    first_values,
    freezing,
    graphs,
    loading,
    logs,
    networks,
    ops,
    optimizers,
    resizing,
    saver,
    schedules,
    scopes,
    spellings,
    variables,
    weighted_losses,
    wrapped,
)

_MESSAGES = (
    "AttrValue", "GraphDef", "MetaGraphDef", "NameAttrList", "NodeDef", "TensorInfo",
)  # fmt: skip

# No module here may be named as one of TF1's namespaces is, or it would hide that.
_MODULES = (
    files, first_values, freezing, graphs, loading, logs, networks, ops, optimizers, resizing,
    saver, schedules, scopes, variables, weighted_losses, wrapped,
)  # fmt: skip
_OWN: dict[str, Any] = {
    **{name: getattr(proto, name) for name in _MESSAGES},
    **{path: value for module in _MODULES for path, value in module.NAMES.items()},
}
_PATHS = (*_OWN, *spellings.MOVED, *spellings.RESPELLED, *spellings.UNLIKE)
_NAMESPACES = {path.rsplit(".", n)[0] for path in _PATHS for n in range(1, path.count(".") + 1)}
_MAY_GIVE_NOTHING = re.compile(r"print|(switch_)?case|(py|numpy)_function|debugging.assert_.*")


class _Namespace:
    def __init__(self, path: str) -> None:
        self._path = path

    def __getattr__(self, name: str) -> Any:
        return _find(f"{self._path}.{name}")

    def __repr__(self) -> str:
        return f"<namespace jtf.compat.v1.{self._path}>"


@functools.cache
def _find(path: str) -> Any:
    if path in _OWN:
        return _OWN[path]
    if path in spellings.MOVED:
        return _find(spellings.MOVED[path])
    if path in _NAMESPACES:
        return _Namespace(path)
    try:
        found: Any = functools.reduce(getattr, path.split("."), jtf)
    except AttributeError:
        found = jtf.api.lacking("compat.v1")(path)
    if path in spellings.UNLIKE:
        raise AttributeError(f"jtf lacks tf.compat.v1.{path}. It has tf.{path}, which differs")
    if path in spellings.RESPELLED:
        found = spellings.respelled(found, *spellings.RESPELLED[path])
    return graphs.awaitable(found) if _MAY_GIVE_NOTHING.fullmatch(path) else found


def __getattr__(name: str) -> Any:
    if name.startswith("_") and name != "__version__":
        raise AttributeError(name)
    return _find(name)
