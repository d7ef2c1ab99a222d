"""Isotonic regression."""

from jtf.api._shared.sizes import swapped_with_last
from jtf.api.nn.arguments import as_rows
from jtf.core import dtypes as dt
from jtf.core.emit import Operand, raw
from jtf.ops.backprop import shape_of
from jtf.runtime.conversion import convert_to_tensor
from jtf.runtime.tensor import TensorLike


def isotonic_regression(
    inputs: TensorLike, decreasing: bool = True, axis: int = -1
) -> tuple[Operand, Operand]:
    """The nearest monotonic values along `axis`, and which constant run each is in."""
    x = convert_to_tensor(inputs)
    dtype = dt.float32 if x.dtype in (dt.int8, dt.int16) else dt.float64
    dtype = x.dtype if x.dtype.is_floating else dtype
    x = swapped_with_last(x if decreasing else -x, axis)
    values, segments = (
        swapped_with_last(raw.Reshape(each, shape_of(x)), axis)
        for each in raw.IsotonicRegression(as_rows(x), output_dtype=dtype)
    )
    return values if decreasing else -values, segments
