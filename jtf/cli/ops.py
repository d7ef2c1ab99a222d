"""`jtf ops`: every op, whether it compiles, and whether it has a gradient."""

from argparse import Namespace
from collections.abc import Collection
from typing import NamedTuple

import jtf.ops  # noqa: F401
from jtf.core import registry
from jtf.core.dtypes import EVERY_DTYPE, DType
from jtf.core.kernels import Runs
from jtf.core.opdef import Arg, OpDef
from jtf.runtime.recorders import recorders


class Support(NamedTuple):
    op: str
    compiles: bool
    gradient: str
    """`rule`, `jax` for JAX's derivative of the kernel, `stops`, or `none`."""


def run(options: Namespace) -> None:
    rows = supported_ops()
    width = max(len(row.op) for row in rows)
    print(f"{'op':{width}}  compiles  gradient")
    for op, compiles, gradient in rows:
        print(f"{op:{width}}  {'yes' if compiles else 'no':8}  {gradient}")


def supported_ops() -> list[Support]:
    """TensorFlow's ops only: names that start with an underscore are jtf's own."""
    return [_support(registry.definition(op)) for op in registry.op_names() if op[0] != "_"]


def _support(op: OpDef) -> Support:
    kinds = [_dtypes(op, arg) for arg in (*op.inputs, *op.outputs)]
    has_strings = any({dtype.name for dtype in each} == {"string"} for each in kinds)
    compiles = not has_strings and any(
        k.runs is not Runs.HOST for k in registry.kernels_of(op.name)
    )
    rules = registry.gradient_rules()
    if rules.get(op.name) or op.name in recorders:
        return Support(op.name, compiles, "rule")
    if op.name in rules:
        return Support(op.name, compiles, "stops")
    is_smooth = all(
        any(t.is_floating or t.is_complex for arg in side for t in _dtypes(op, arg))
        for side in (op.inputs, op.outputs)
    )
    has_handles = any(all(t.numpy.hasobject for t in each) for each in kinds)
    derivable = compiles and is_smooth and not (op.effects or has_handles)
    return Support(op.name, compiles, "jax" if derivable else "none")


def _dtypes(op: OpDef, arg: Arg) -> Collection[DType]:
    return [arg.dtype] if arg.dtype else op.attrs[arg.type_attr].allowed or EVERY_DTYPE
