"""The steps around a random op that do not depend on where its bits come from."""

from collections.abc import Callable
from typing import Any

import numpy as np

from jtf.api._shared.operands import shape_vector
from jtf.api.top import arrays_shapes as shapes
from jtf.core import dtypes as dt
from jtf.core.dtypes import DType
from jtf.core.emit import Operand, raw
from jtf.core.typesets import FLOAT, INDEX, Types
from jtf.runtime.conversion import convert_to_tensor
from jtf.runtime.tensor import TensorLike

Draw = Callable[..., Operand]
"""`draw(op, shape, *bounds, **attrs)` applies a stateless V2 op, or its like, with some bits."""


def dtype_among(dtype: Any, allowed: Types) -> DType:
    if (found := dt.as_dtype(dtype)) not in allowed.members:
        names = sorted(member.name for member in allowed.members)
        raise ValueError(f"Argument `dtype` is {found.name}, but must be one of {names}.")
    return found


def normal(
    draw: Draw, op: str, shape: TensorLike, mean: Any, stddev: Any, dtype: Any, name: str | None
) -> Operand:
    mean, stddev = convert_to_tensor(mean, dtype), convert_to_tensor(stddev, dtype)
    return raw.AddV2(draw(op, shape_vector(shape), dtype=dtype) * stddev, mean, name=name)


def uniform(
    draw: Draw, shape: TensorLike, minval: Any, maxval: Any, dtype: DType, name: str | None
) -> Operand:
    shape = shape_vector(shape)
    if dtype.is_integer:
        if (minval is None) != (maxval is None):
            raise ValueError(f"For {dtype.name}, give both `minval` and `maxval`, or neither.")
        if minval is None:
            return draw("StatelessRandomUniformFullIntV2", shape, dtype=dtype, name=name)
        bounds = convert_to_tensor(minval, dtype), convert_to_tensor(maxval, dtype)
        return draw("StatelessRandomUniformIntV2", shape, *bounds, name=name)
    dtype_among(dtype, FLOAT)
    if maxval is None and isinstance(minval, int) and minval == 0:
        return draw("StatelessRandomUniformV2", shape, dtype=dtype, name=name)
    low, high = (convert_to_tensor(x, dtype) for x in (minval, 1 if maxval is None else maxval))
    unit = draw("StatelessRandomUniformV2", shape, dtype=dtype)
    return raw.AddV2(unit * (high - low), low, name=name)


def gamma(sample: Draw, alpha: Any, beta: Any, dtype: Any, name: str | None) -> Operand:
    """Divides `sample(alpha)` by beta, and keeps the result above zero."""
    alpha, beta = (convert_to_tensor(x, dtype) for x in (alpha, 1 if beta is None else beta))
    both = raw.BroadcastArgs(shapes.shape(alpha), shapes.shape(beta))
    tiny = np.finfo(alpha.dtype.numpy).tiny
    return raw.Maximum(tiny, sample(raw.BroadcastTo(alpha, both)) / beta, name=name)


def class_dtype(dtype: Any) -> DType:
    return dtype_among(dtype or dt.int64, INDEX)
