"""Max and average pooling."""

from collections.abc import Callable, Sequence
from typing import Any

from jtf.api._shared.wrapping import named
from jtf.api.nn.arguments import Paddings, Sizes, on_images, per_dimension, window_attrs
from jtf.api.nn.convolutions import require_undilated_or_unstrided, with_space_to_batch
from jtf.api.random.seeds import get_seed
from jtf.core import dtypes as dt
from jtf.core.emit import Operand, raw
from jtf.runtime.conversion import convert_to_tensor
from jtf.runtime.tensor import TensorLike


def _pooling(kind: str, dimensions: int | None, usual_format: str | None) -> Callable[..., Operand]:
    suffix, summary = f"{dimensions}d" if dimensions else "", "maximum" if kind == "Max" else "mean"

    @named(f"{kind.lower()}_pool{suffix}", f"The {summary} of each window, without padding.")
    def pool(
        input: TensorLike,
        ksize: Sizes,
        strides: Sizes,
        padding: Paddings,
        data_format: str | None = usual_format,
        name: str | None = None,
    ) -> Operand:
        x = convert_to_tensor(input)
        spatial = dimensions or (x.shape.rank or len(data_format or "")) - 2
        if spatial not in (1, 2, 3):
            raise ValueError(f"The input must have rank 3, 4 or 5, but has shape {x.shape}.")
        attrs = window_attrs(spatial, padding, data_format, ksize=ksize, strides=strides)
        if 0 in attrs["ksize"]:
            raise ValueError(f"ksize cannot be zero, but is {ksize}.")
        apply = getattr(raw, f"{kind}Pool3D" if spatial == 3 else f"{kind}Pool")
        return on_images(lambda x: apply(x, **attrs, name=name), x, spatial, data_format)

    return pool


_RANKS = (None, None), (1, "NWC"), (2, "NHWC"), (3, "NDHWC")
max_pool, max_pool1d, max_pool2d, max_pool3d = (_pooling("Max", *rank) for rank in _RANKS)
avg_pool, avg_pool1d, avg_pool2d, avg_pool3d = (_pooling("Avg", *rank) for rank in _RANKS)


def pool(
    input: TensorLike,
    window_shape: Sequence[int],
    pooling_type: str,
    strides: Sequence[int] | None = None,
    padding: str = "VALID",
    data_format: str | None = None,
    dilations: Sequence[int] | None = None,
    name: str | None = None,
) -> Operand:
    """MAX or AVG pooling of one to three spatial dimensions, with a window that may be dilated."""
    x, spatial = convert_to_tensor(input), len(window_shape)
    x.shape.assert_has_rank(spatial + 2)
    steps, rates = ([1] * spatial if each is None else list(each) for each in (strides, dilations))
    if len(steps) != spatial or len(rates) != spatial:
        raise ValueError(f"strides and dilations must each have {spatial} items.")
    require_undilated_or_unstrided(steps, rates)
    if padding == "SAME" and max(rates) > 1:
        raise ValueError("Pooling with SAME padding cannot be dilated.")
    if any(step > width for step, width in zip(steps, window_shape)):
        raise ValueError(f"strides {steps} cannot exceed window_shape {window_shape}.")
    if pooling_type not in ("MAX", "AVG"):
        raise ValueError(f"pooling_type must be 'MAX' or 'AVG', not {pooling_type!r}.")

    def apply(x: Operand, _: int, padding: str) -> Operand:
        plain = max_pool if pooling_type == "MAX" else avg_pool
        return plain(x, window_shape, steps, padding, data_format, name)

    return with_space_to_batch(x, rates, padding, apply, window_shape, None, data_format)


def max_pool_with_argmax(
    input: TensorLike,
    ksize: Sizes,
    strides: Sizes,
    padding: str,
    data_format: str = "NHWC",
    output_dtype: Any = dt.int64,
    include_batch_in_index: bool = False,
    name: str | None = None,
) -> tuple[Operand, Operand]:
    """Each window's maximum, and its index in the flattened image or batch."""
    if data_format != "NHWC":
        raise ValueError(f"data_format must be 'NHWC', not {data_format!r}.")
    return raw.MaxPoolWithArgmax(
        input,
        ksize=per_dimension(ksize, 2, None, "ksize"),
        strides=per_dimension(strides, 2, None, "strides"),
        padding=padding,
        Targmax=output_dtype,
        include_batch_in_index=include_batch_in_index,
        name=name,
    )


def _fractional_pooling(kind: str) -> Callable[..., Any]:
    @named(f"fractional_{kind.lower()}_pool")
    def pool(
        value: TensorLike,
        pooling_ratio: float | Sequence[float],
        pseudo_random: bool = False,
        overlapping: bool = False,
        seed: int = 0,
        name: str | None = None,
    ) -> tuple[Operand, Operand, Operand]:
        """Pools over cells of random size. Also returns the borders of the rows and columns."""
        ratios = per_dimension(pooling_ratio, 2, None, "pooling_ratio")
        if min(ratios) < 1 or ratios[0] != 1 or ratios[-1] != 1:
            raise ValueError(f"pooling_ratio {ratios} must be at least 1, and 1 at both ends.")
        seeds = (0, 0) if seed == 0 else get_seed(seed)
        return getattr(raw, f"Fractional{kind}Pool")(
            value,
            pooling_ratio=ratios,
            pseudo_random=pseudo_random,
            overlapping=overlapping,
            deterministic=seed != 0,
            seed=seeds[0],
            seed2=seeds[1],
            name=name,
        )

    return pool


fractional_max_pool = _fractional_pooling("Max")
fractional_avg_pool = _fractional_pooling("Avg")
