"""Every registered op as a function with TensorFlow's keywords: `tf.raw_ops`."""

import typing

from jtf.core import registry
from jtf.core.emit import raw


def __getattr__(name: str) -> typing.Any:
    if name == "__all__":
        return __dir__()
    return getattr(raw, name)


def __dir__() -> list[str]:
    return [name for name in registry.op_names() if not name.startswith("_")]
