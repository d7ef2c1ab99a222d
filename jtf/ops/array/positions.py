"""Arithmetic on permutations and positions."""

import numpy as np

from jtf.ops.array.scattering import scatter_rows
from jtf.ops.common import INDEX32, check_indices, require_rank
from jtf.ops.declare import PORTABLE, Array, check, no_gradient, op, require, xp
from jtf.ops.portable import take


@op("InvertPermutation(x: T) -> y: T", runs=PORTABLE, T=INDEX32)
def invert_permutation(x: Array) -> Array:
    require_rank(x, 1, "the permutation")
    check_indices(x, x.size)
    positions = xp.arange(x.size, dtype=x.dtype)
    inverse = scatter_rows(xp.full(x.size, -1, x.dtype), x, positions, "set")
    check(inverse >= 0, "{} is missing from the permutation, so another is duplicated", positions)
    return inverse


@op("UnravelIndex(indices: Tidx, dims: Tidx) -> output: Tidx", runs=PORTABLE, Tidx=INDEX32)
def unravel_index(indices: Array, dims: Array) -> Array:
    require(indices.ndim <= 1 and indices.size > 0, "indices must be a scalar or a filled vector")
    require_rank(dims, 1, "dims")
    check(dims > 0, "dims must be positive, but one is {}", dims)
    check(xp.prod(dims.astype(np.float64)) <= np.iinfo(dims.dtype).max, "dims' product overflows")
    total = xp.prod(dims, dtype=dims.dtype)
    check((indices >= 0) & (indices < total), "index {} is out of bound for dims", indices)
    sizes = dims.reshape(-1, *[1] * indices.ndim)
    return indices // (total // xp.cumprod(sizes, axis=0, dtype=dims.dtype)) % sizes


def _require_formats(source: str, target: str) -> None:
    require(
        len(source) == len(set(source)) in (4, 5) and sorted(source) == sorted(target),
        f"{source!r} and {target!r} must be permutations of the same 4 or 5 letters",
    )


@op("DataFormatDimMap(x: T) -> y: T", runs=PORTABLE, T=INDEX32)
def data_format_dim_map(x: Array, *, src_format: str = "NHWC", dst_format: str = "NCHW") -> Array:
    _require_formats(src_format, dst_format)
    rank = len(src_format)
    check(x >= -rank, f"dimension {{}} is below {-rank}", x)
    return take(np.array([dst_format.index(letter) for letter in src_format], x.dtype), x % rank)


@op("DataFormatVecPermute(x: T) -> y: T", runs=PORTABLE, T=INDEX32)
def data_format_vec_permute(
    x: Array, *, src_format: str = "NHWC", dst_format: str = "NCHW"
) -> Array:
    """An input that is two rows short holds only the spatial dimensions."""
    _require_formats(src_format, dst_format)
    require(x.ndim > 0 and x.shape[1:] in ((), (2,)), "x must be a vector or have two columns")
    kept = "HWD"[: len(x)] if len(x) == len(src_format) - 2 else src_format
    source = [letter for letter in src_format if letter in kept]
    require(len(source) == len(x), f"{len(x)} rows do not fit the format {src_format!r}")
    return take(x, np.array([source.index(letter) for letter in dst_format if letter in kept]))


no_gradient("InvertPermutation", "UnravelIndex", "DataFormatDimMap", "DataFormatVecPermute")
