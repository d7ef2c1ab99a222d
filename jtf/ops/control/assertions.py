"""The Assert op."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from jtf.ops.declare import (
    ANY,
    STRUCTURAL,
    Array,
    Effect,
    check,
    is_known,
    no_gradient,
    op,
    require,
)


def _shown(item: Any) -> str:
    return item.decode(errors="replace") if isinstance(item, bytes) else str(item)


@op("Assert(condition: known bool, data: known T)", runs=STRUCTURAL, effects=Effect.ASSERT,
    T=ANY.listed())  # fmt: skip
def assert_true(condition: Array, data: Sequence[Array], *, summarize: int = 3) -> None:
    require(condition.ndim == 0, f"the condition must be a scalar, not {list(condition.shape)}")
    if is_known(condition) and condition:
        return
    heads = [
        list(x.reshape(-1)[: summarize if summarize >= 0 else None])
        if hasattr(x, "flatten")
        else []
        for x in data
    ]
    # Strings are constants here, and only numbers can come back from compiled code.
    texts = [[_shown(item) if is_known(x) else None for item in h] for x, h in zip(data, heads)]
    cut = ["..." if len(head) < np.prod(x.shape) else "" for x, head in zip(data, heads)]

    def message(*numbers: Any) -> str:
        rest = map(_shown, numbers)
        parts = [" ".join(next(rest) if t is None else t for t in each) for each in texts]
        return "assertion failed: " + " ".join(f"[{p}{end}]" for p, end in zip(parts, cut))

    traced = [item for x, head in zip(data, heads) if not is_known(x) for item in head]
    check(condition, message, *traced, remedy="pass inputs that meet the graph's own assertion")


no_gradient("Assert")
