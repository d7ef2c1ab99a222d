"""`tf.compat.v2`: the names of `jtf` itself."""

from typing import Any

import jtf
from jtf.runtime.graphs.graph import set_eager


def enable_v2_behavior() -> None:
    set_eager(True)


def __getattr__(name: str) -> Any:
    if name.startswith("_"):
        raise AttributeError(name)
    return getattr(jtf, name)
