"""Attribute values, to and from AttrValue messages."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from jtf import proto
from jtf.core.dtypes import DType
from jtf.core.errors import InvalidArgumentError, NotFoundError
from jtf.core.graph import Attrs, Function
from jtf.core.shapes import TensorShape
from jtf.formats.tensors import (
    Allowance,
    decode_dtype,
    decode_shape,
    decode_tensor,
    encode_shape,
    encode_tensor,
)

FindFunction = Callable[[str, Attrs], Function]
"""Instantiates a function, given its name and the attributes of the reference to it."""

ReferToFunction = Callable[[Function], Any]
"""Gives the NameAttrList that stands for a function."""

_DECODERS: dict[str, Callable[[Any], Any]] = {
    "s": lambda text: text.decode(errors="surrogateescape"),
    "i": int,
    "f": float,
    "b": bool,
    "type": decode_dtype,
    "shape": decode_shape,
}
# bool comes before int, of which it is a subclass.
_ENCODERS: list[tuple[Any, str, Callable[[Any], Any]]] = [
    (bool | np.bool_, "b", bool),
    (int | np.integer, "i", int),
    (float | np.floating, "f", float),
    (str, "s", lambda text: text.encode(errors="surrogateescape")),
    (bytes, "s", bytes),
    (DType, "type", lambda dtype: dtype.as_datatype_enum),
    (TensorShape, "shape", encode_shape),
    (np.ndarray, "tensor", encode_tensor),
]


def _no_library(name: str, attrs: Attrs) -> Function:
    raise NotFoundError.because(f"function '{name}' is not defined")


def _name_only(function: Function) -> Any:
    return proto.NameAttrList(name=function.name)


def decode_attr(
    value: Any,
    find_function: FindFunction = _no_library,
    bindings: Attrs | None = None,
    allowance: Allowance | None = None,
) -> Any:
    """An AttrValue in the IR's form. `bindings` fill placeholders such as `$T`."""

    def decode_item(field: str, item: Any) -> Any:
        if field == "func":
            attrs = decode_attrs(item.attr, find_function, bindings, allowance)
            return find_function(item.name, attrs)
        return decode_tensor(item, allowance) if field == "tensor" else _DECODERS[field](item)

    field = value.WhichOneof("value")
    if field is None:
        # Early versions of TensorFlow wrote an empty list as a value with nothing set.
        return ()
    if field == "list":
        fields = value.list.ListFields()
        return tuple(decode_item(each.name, item) for each, items in fields for item in items)
    if field == "placeholder":
        if not bindings or value.placeholder not in bindings:
            raise NotFoundError.because(
                f"the placeholder ${value.placeholder} has no value",
                f"set the attribute '{value.placeholder}' where the function is referred to",
            )
        return bindings[value.placeholder]
    return decode_item(field, getattr(value, field))


def decode_attrs(
    values: Mapping[str, Any],
    find_function: FindFunction = _no_library,
    bindings: Attrs | None = None,
    allowance: Allowance | None = None,
) -> dict[str, Any]:
    names = sorted(values)
    return {name: decode_attr(values[name], find_function, bindings, allowance) for name in names}


def is_encodable(value: Any) -> bool:
    """Whether this is an attribute that files can hold, and not a private Python object."""
    kinds = (Function, proto.AttrValue, *(kind for kind, _, _ in _ENCODERS))
    items = value if isinstance(value, tuple) else (value,)
    return all(isinstance(item, kinds) for item in items)


def encode_attr(value: Any, refer: ReferToFunction = _name_only) -> Any:
    """An AttrValue. One that was never decoded is returned as it is."""
    if isinstance(value, proto.AttrValue):
        return value
    if not isinstance(value, tuple):
        field, item = _encode_item(value, refer)
        return proto.AttrValue(**{field: item})
    fields: dict[str, list[Any]] = {}
    for each in value:
        field, item = _encode_item(each, refer)
        fields.setdefault(field, []).append(item)
    return proto.AttrValue(list=proto.AttrValue.ListValue(**fields))


def _encode_item(value: Any, refer: ReferToFunction) -> tuple[str, Any]:
    if isinstance(value, Function):
        return "func", refer(value)
    for kind, field, encode in _ENCODERS:
        if isinstance(value, kind):
            return field, encode(value)
    raise InvalidArgumentError.because(f"{value!r} cannot be stored as an attribute")
