"""Positions and blocks as bytes: a JSON outline, followed by the contents of its arrays."""

import json
import math
from typing import Any

import numpy as np

from jtf.core import dtypes as dt
from jtf.core import errors
from jtf.data.blocks import Block
from jtf.data.cursors.sources import Slices
from jtf.data.stages import Stage
from jtf.ops.strings.common import strings

_MAGIC = b"jtf.data 1\n"


def encode(value: Any) -> bytes:
    contents: list[bytes] = []

    def outline(item: Any) -> Any:
        if isinstance(item, Block):
            return {"block": outline(list(item))}
        if isinstance(item, list | tuple):
            return [*map(outline, item)]
        if isinstance(item, dict):
            return {"dict": outline(list(item.items()))}
        if isinstance(item, errors.OpError):
            return {"error": [type(item).__name__, item.message]}
        if isinstance(item, Stage):
            if item.kind is not Slices:
                raise errors.UnimplementedError.because(
                    f"a dataset that ends in {item.label} is an element here, and cannot be saved",
                    "make it inside the function of flat_map or interleave",
                )
            return {"window": outline(item["components"])}
        if not hasattr(item, "__array__"):
            return item
        array = np.asarray(item)
        if array.dtype.hasobject:
            contents.extend(array.flat)
            return {"strings": [array.shape, [*map(len, array.flat)]]}
        contents.append(array.tobytes())
        return {"array": [array.shape, dt.as_dtype(array.dtype).name]}

    return b"".join([_MAGIC, json.dumps(outline(value)).encode(), b"\n", *contents])


def decode(data: bytes) -> Any:
    at = data.find(b"\n", len(_MAGIC)) + 1

    def read(size: int) -> bytes:
        nonlocal at
        at += size
        return data[at - size : at]

    def rebuilt(item: Any) -> Any:
        match item:
            case list():
                return [*map(rebuilt, item)]
            case {"block": fields}:
                return Block(*rebuilt(fields))
            case {"dict": pairs}:
                return dict(rebuilt(pairs))
            case {"error": [name, message]}:
                kinds = {kind.__name__: kind for kind in errors.OpError.__subclasses__()}
                return kinds.get(name, errors.UnknownError).because(message)
            case {"window": columns}:
                return Stage(Slices, "window", components=rebuilt(columns))
            case {"strings": [shape, lengths]}:
                return strings([*map(read, lengths)], shape)
            case {"array": [shape, name]}:
                dtype = dt.as_dtype(name).numpy
                return np.frombuffer(read(math.prod(shape) * dtype.itemsize), dtype).reshape(shape)
        return item

    if not data.startswith(_MAGIC):
        raise errors.DataLossError.because("the saved state was not written by jtf.data")
    return rebuilt(json.loads(data[len(_MAGIC) : at]))
