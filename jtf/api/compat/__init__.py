"""`tf.compat`: both versions of the API, and conversions of text."""

import importlib
import numbers
import os
from typing import Any

import numpy as np

import jtf.api

bytes_or_text_types = (bytes, str)
integral_types = (numbers.Integral, np.integer)
real_types = (numbers.Real, np.integer, np.floating)
complex_types = (numbers.Complex, np.number)


def as_bytes(bytes_or_text: Any, encoding: str = "utf-8") -> bytes:
    if isinstance(bytes_or_text, bytes | bytearray):
        return bytes(bytes_or_text)
    return as_str(bytes_or_text).encode(encoding)


def as_str(bytes_or_text: Any, encoding: str = "utf-8") -> str:
    if not isinstance(bytes_or_text, bytes_or_text_types):
        raise TypeError(f"Expected binary or unicode string, got {bytes_or_text!r}")
    return bytes_or_text if isinstance(bytes_or_text, str) else bytes_or_text.decode(encoding)


as_text = as_str


def as_str_any(value: Any, encoding: str = "utf-8") -> str:
    return as_str(value, encoding) if isinstance(value, bytes) else str(value)


def path_to_str(path: Any) -> Any:
    return os.fsdecode(path) if isinstance(path, os.PathLike) else path


def dimension_value(dimension: int | None) -> int | None:
    """A shape's items are plain ints already."""
    return dimension


def dimension_at_index(shape: Any, index: int) -> int | None:
    return shape[index]


def __getattr__(name: str) -> Any:
    if name in ("v1", "v2"):
        return importlib.import_module(f"{__name__}.{name}")
    return jtf.api.lacking("compat")(name)


__all__ = [
    "as_bytes", "as_str", "as_str_any", "as_text", "bytes_or_text_types", "complex_types",
    "dimension_at_index", "dimension_value", "integral_types", "path_to_str", "real_types", "v1",
    "v2",
]  # fmt: skip
