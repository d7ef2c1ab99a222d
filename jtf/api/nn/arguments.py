"""How the functions of this package read their arguments."""

from collections.abc import Callable, Collection, Sequence
from typing import Any

from jtf.api.top.math_casts import cast
from jtf.core import dtypes as dt
from jtf.core.emit import Operand, raw
from jtf.ops.backprop import shape_of

Sizes = int | Sequence[int] | None
Paddings = str | Sequence[Sequence[int]]


def is_channels_first(data_format: str | None) -> bool:
    return data_format is not None and data_format.startswith("NC")


def per_dimension(value: Any, spatial: int, data_format: str | None, name: str) -> list[Any]:
    """One item for every dimension, from one for all the spatial dimensions or one for each."""
    items = list(value) if hasattr(value, "__len__") else [1 if value is None else value]
    if len(items) == spatial + 2:
        return items
    if len(items) not in (1, spatial):
        raise ValueError(f"{name} should be of length 1, {spatial} or {spatial + 2}: {value}")
    items *= spatial // len(items)
    return [1, 1, *items] if is_channels_first(data_format) else [1, *items, 1]


def window_attrs(
    spatial: int, padding: Paddings, data_format: str | None, **sizes: Sizes
) -> dict[str, Any]:
    """The attributes of a windowed op. One spatial dimension becomes two, the first of size 1."""
    if spatial == 1 and data_format not in (None, "NWC", "NCW", "NHWC", "NCHW"):
        raise ValueError(f"data_format must be 'NWC' or 'NCW', not {data_format!r}")
    if spatial == 1 or data_format is None:
        letters = "DHW" if spatial == 3 else "HW"
        data_format = f"NC{letters}" if is_channels_first(data_format) else f"N{letters}C"
    lists = {key: per_dimension(value, spatial, data_format, key) for key, value in sizes.items()}
    attrs: dict[str, Any] = {"data_format": data_format, "padding": padding}
    added = 1 if spatial == 1 else 0
    if not isinstance(padding, str | bytes):
        if spatial == 3 or any(not isinstance(p, Collection) or len(p) != 2 for p in padding):
            raise ValueError(f"padding must be a string or, below rank 5, pairs: {padding}")
        amounts = [0, 0] * added + [amount for pair in padding for amount in pair]
        attrs |= {"padding": "EXPLICIT", "explicit_paddings": amounts}
    elif padding == "EXPLICIT":
        raise ValueError("For explicit padding, pass a list of pairs as padding.")
    return attrs | {key: [1] * added + items for key, items in lists.items()}


def on_images(
    apply: Callable[[Operand], Operand], x: Operand, spatial: int, data_format: str | None
) -> Operand:
    """Applies an op that takes `window_attrs` to an input with 1 to 3 spatial dimensions."""
    if spatial != 1:
        return apply(x)
    axis = -2 if is_channels_first(data_format) else -3
    return raw.Squeeze(apply(raw.ExpandDims(x, axis)), axis=[axis])


def at_least_single(x: Operand) -> Operand:
    return cast(x, dt.float32) if x.dtype in (dt.float16, dt.bfloat16) else x


def as_rows(x: Operand) -> Operand:
    return x if x.shape.rank == 2 else raw.Reshape(x, [-1, shape_of(x)[-1]])
