"""`logging`: the levels and methods of the logger that `tf.get_logger` gives."""

import logging
from collections.abc import Callable
from typing import Any

import jtf

_LEVELS = ("DEBUG", "INFO", "WARN", "ERROR", "FATAL")
_METHODS = {name: name for name in ("debug", "info", "warning", "error", "fatal", "log")} | {
    "get_verbosity": "getEffectiveLevel",
    "set_verbosity": "setLevel",
    "warn": "warning",
}


def _of_logger(method: str) -> Callable[..., Any]:
    return lambda *args, **kwargs: getattr(jtf.get_logger(), method)(*args, **kwargs)


NAMES: dict[str, Any] = {
    **{f"logging.{level}": getattr(logging, level) for level in _LEVELS},
    **{f"logging.{name}": _of_logger(method) for name, method in _METHODS.items()},
}
