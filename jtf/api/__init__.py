"""TensorFlow's Python surface, thin over the ops."""

from collections.abc import Callable
from typing import NoReturn

import jtf.runtime  # noqa: F401  (connects `raw` to dispatch)


def lacking(namespace: str) -> Callable[[str], NoReturn]:
    """A module's `__getattr__`, which says that jtf lacks a name."""

    def refuse(name: str) -> NoReturn:
        path = f"{namespace}.{name}".lstrip(".")
        raise AttributeError(f"jtf lacks tf.{path}; tf.raw_ops has every op that it does have")

    return refuse
