"""Everything that an op's declaration, kernel and gradient are written with."""

from jtf.core import dtypes as dt
from jtf.core.context import Array, check, context, is_known, require, value_of, xp
from jtf.core.dtypes import DType
from jtf.core.emit import Applied, Gradients, Operand, raw
from jtf.core.kernels import Runs
from jtf.core.opdef import Effect
from jtf.core.registry import gradient, kernel, no_gradient, op
from jtf.core.shapes import UNKNOWN_SHAPE, TensorShape
from jtf.core.typesets import (
    ANY,
    BOOL,
    COMPLEX,
    FLOAT,
    HALF,
    INDEX,
    INTEGER,
    NUMERIC,
    QUANTIZED,
    REAL,
    SIGNED,
    STRING,
    UNSIGNED,
    Types,
    types,
)

XLA, PORTABLE, STRUCTURAL, HOST = Runs.XLA, Runs.PORTABLE, Runs.STRUCTURAL, Runs.HOST

__all__ = [
    "ANY", "BOOL", "COMPLEX", "FLOAT", "HALF", "HOST", "INDEX", "INTEGER", "NUMERIC", "PORTABLE",
    "QUANTIZED", "REAL", "SIGNED", "STRING", "STRUCTURAL", "UNKNOWN_SHAPE", "UNSIGNED", "XLA",
    "Applied", "Array", "DType", "Effect", "Gradients", "Operand", "TensorShape", "Types", "check",
    "context", "dt", "gradient", "is_known", "kernel", "no_gradient", "op", "raw", "require",
    "types", "value_of", "xp",
]  # fmt: skip
