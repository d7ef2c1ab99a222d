"""Reads an op's definition from its signature string and the keyword parameters of its body."""

import collections.abc
import inspect
import re
import typing
from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np

from jtf.core.dtypes import DType, as_dtype
from jtf.core.graph import Function
from jtf.core.opdef import REQUIRED, Arg, AttrDef, Need
from jtf.core.shapes import TensorShape
from jtf.core.typesets import Types

_SIGNATURE = re.compile(r"\w+\((?P<inputs>.*)\)(?:\s*->(?P<outputs>.*))?", re.DOTALL)
_ARG = re.compile(
    r"(?P<name>\w+):\s*(?:(?P<mark>static|known|ref)\s+)?(?:(?P<count>\w+)\s*\*\s*)?(?P<type>\w+)"
)
_KINDS = {
    int: "int",
    float: "float",
    bool: "bool",
    str: "string",
    bytes: "string",
    DType: "type",
    TensorShape: "shape",
    np.ndarray: "tensor",
    Function: "func",
}
OWN = "own"
"""The keyword parameter through which a body receives its node's resource."""


def keyword_parameters(body: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    parameters = inspect.signature(body, eval_str=True).parameters
    return {name: p for name, p in parameters.items() if p.kind is p.KEYWORD_ONLY}


def element_annotation(annotation: Any) -> tuple[Any, bool]:
    """The annotation of one item, and whether the attribute is a list of them."""
    is_list = typing.get_origin(annotation) in (collections.abc.Sequence, tuple, list)
    return (typing.get_args(annotation)[0] if is_list else annotation), is_list


def parse(
    signature: str,
    body: Callable[..., Any],
    declared: Mapping[str, Types | int],
    fixed: Collection[str],
) -> tuple[list[Arg], list[Arg], dict[str, AttrDef]]:
    """Returns the inputs, outputs and attributes."""
    attrs = {
        name: _attr_of_parameter(parameter)
        for name, parameter in keyword_parameters(body).items()
        if name != OWN and name not in fixed and name not in declared
    }
    attrs |= {name: _declared_attr(name, value) for name, value in declared.items()}
    if not (match := _SIGNATURE.fullmatch(signature.strip())):
        raise ValueError(f"{signature!r} is not of the form 'Name(x: T) -> y: T'")
    inputs, outputs = (
        [_arg(text.strip(), attrs) for text in (match[side] or "").split(",") if text.strip()]
        for side in ("inputs", "outputs")
    )
    for arg in (*inputs, *outputs):
        if arg.count_attr:
            attrs.setdefault(arg.count_attr, AttrDef(arg.count_attr, "int"))
    return inputs, outputs, attrs


def _declared_attr(name: str, value: Types | int) -> AttrDef:
    if isinstance(value, int):
        return AttrDef(name, "int", default=value)
    default = REQUIRED if value.default_value is None else value.default_value
    return AttrDef(name, "type", value.is_list, default, value.members)


def _attr_of_parameter(parameter: inspect.Parameter) -> AttrDef:
    item, is_list = element_annotation(parameter.annotation)
    allowed = None
    if typing.get_origin(item) is typing.Literal:
        allowed, item = frozenset(typing.get_args(item)), str
    if item not in _KINDS:
        raise TypeError(f"attribute '{parameter.name}' has the unusable annotation {item!r}")
    attr = AttrDef(parameter.name, _KINDS[item], is_list, allowed=allowed)
    if parameter.default is parameter.empty:
        return attr
    return AttrDef(attr.name, attr.kind, is_list, attr.convert(parameter.default), allowed)


def _arg(text: str, attrs: Mapping[str, AttrDef]) -> Arg:
    if not (match := _ARG.fullmatch(text)):
        raise ValueError(f"{text!r} is not of the form 'name: [static|known|ref] [N*]type'")
    attr, mark = attrs.get(match["type"]), match["mark"] or ""
    return Arg(
        match["name"],
        dtype=None if attr else as_dtype(match["type"]),
        type_attr=attr.name if attr else "",
        count_attr=match["count"] or "",
        is_list=bool(match["count"] or (attr and attr.is_list)),
        is_ref=mark == "ref",
        need=Need.RUN_TIME if mark == "ref" else Need(mark),
    )
