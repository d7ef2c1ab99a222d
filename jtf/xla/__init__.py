"""Builds XLA computations op by op, and runs them. See docs/xla.md."""

from jtf.xla.builder import ComputationBuilder
from jtf.xla.computation import Computation
from jtf.xla.literal import Literal
from jtf.xla.recording import Op
from jtf.xla.shapes import (
    BF16,
    C64,
    C128,
    F16,
    F32,
    F64,
    PRED,
    S8,
    S16,
    S32,
    S64,
    U8,
    U16,
    U32,
    U64,
    Shape,
)  # fmt: skip

__all__ = [
    "BF16", "C64", "C128", "F16", "F32", "F64", "PRED", "S8", "S16", "S32", "S64", "U8", "U16",
    "U32", "U64", "Computation", "ComputationBuilder", "Literal", "Op", "Shape",
]  # fmt: skip
