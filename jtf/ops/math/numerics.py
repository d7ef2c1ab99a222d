"""Ops that fail on NaN and infinity."""

from typing import Any

import numpy as np

from jtf.ops.declare import (
    FLOAT,
    PORTABLE,
    Applied,
    Array,
    Effect,
    Gradients,
    Operand,
    check,
    gradient,
    op,
    raw,
    xp,
)

_OPTIONS: dict[str, Any] = {"runs": PORTABLE, "effects": Effect.ASSERT, "T": FLOAT}


@op("CheckNumerics(tensor: T) -> output: T", fixed={"signed": False}, **_OPTIONS)
@op("CheckNumericsV2(tensor: T) -> output: T", fixed={"signed": True}, **_OPTIONS)
def check_numerics(x: Array, *, message: str, signed: bool) -> Array:
    def describe(negative: bool, positive: bool, nan: bool) -> str:
        infinities = (
            {"-Inf": negative, "+Inf": positive} if signed else {"Inf": negative | positive}
        )
        found = [name for name, present in (infinities | {"NaN": nan}).items() if present]
        listed = " and ".join(found) if len(found) < 3 else "-Inf, +Inf, and NaN"
        return f"{message} : Tensor had {listed} values"

    negative, positive, nan = (x == -np.inf).any(), (x == np.inf).any(), xp.isnan(x).any()
    check(
        ~(negative | positive | nan),
        describe,
        negative,
        positive,
        nan,
        remedy="look for overflow, or a division by zero, before this node",
    )
    return x


@gradient("CheckNumerics", "CheckNumericsV2")
def check_numerics_gradient(applied: Applied, grad: Operand) -> Gradients:
    message = f"the gradient is not finite: {applied.attrs['message']}"
    return [getattr(raw, applied.op)(grad, message=message)]
