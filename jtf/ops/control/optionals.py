"""Tensors that may be absent. A conditional's gradient gets each branch's values this way."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import jax
import numpy as np

from jtf.core.variants import Variant, common_form, conformed
from jtf.ops.declare import ANY, STRUCTURAL, Array, DType, TensorShape, check, op, require, xp


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False)
class Optional(Variant):
    is_present: Array
    components: tuple[Any, ...] = ()

    def common_form(self, other: Self) -> Self:
        ours, theirs = self.components or other.components, other.components or self.components
        return type(self)(self.is_present, tuple(map(common_form, ours, theirs)))

    def conformed(self, form: Self) -> Self:
        filler = jax.tree.map(lambda x: np.zeros(x.shape, x.dtype), form.components)
        components = map(conformed, self.components or filler, form.components)
        return type(self)(self.is_present, tuple(components))

    def zeros_like(self) -> Self:
        return type(self)(self.is_present, tuple(map(zeros_like, self.components)))

    def __add__(self, other: Self) -> Self:
        return type(self)(self.is_present, tuple(map(xp.add, self.components, other.components)))


def zeros_like(value: Any) -> Any:
    return value.zeros_like() if isinstance(value, Variant) else xp.zeros_like(value)


@op("OptionalFromValue(components: known Toutput_types) -> optional: variant", runs=STRUCTURAL,
    Toutput_types=ANY.listed())  # fmt: skip
def optional_from_value(components: Sequence[Any]) -> Optional:
    return Optional(np.asarray(True), tuple(components))


@op("OptionalNone() -> optional: variant", runs=STRUCTURAL)
def optional_none() -> Optional:
    return Optional(np.asarray(False))


@op("OptionalHasValue(optional: variant) -> has_value: bool", runs=STRUCTURAL)
def optional_has_value(optional: Optional) -> Array:
    return optional.is_present


@op("OptionalGetValue(optional: variant) -> components: output_types", runs=STRUCTURAL,
    infer_shapes=lambda optional, *, output_shapes: output_shapes,
    output_types=ANY.listed())  # fmt: skip
def optional_get_value(
    optional: Optional, *, output_types: Sequence[DType], output_shapes: Sequence[TensorShape]
) -> list[Any]:
    check(optional.is_present, "the optional has no value")
    count = len(optional.components)
    require(count == len(output_types), f"the optional has {count} values, not {len(output_types)}")
    return list(optional.components)
