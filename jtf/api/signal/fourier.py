"""Discrete Fourier transforms."""

import math
from collections.abc import Callable
from typing import Any

from jtf.api._shared.operands import COMPLEX_OF, operand
from jtf.api._shared.sizes import larger, size_of
from jtf.api._shared.wrapping import Name, named
from jtf.api.signal.sizes import Size, as_size, padded_at_end
from jtf.api.top.math_casts import cast
from jtf.core import dtypes as dt
from jtf.core.emit import Operand, raw
from jtf.runtime.conversion import convert_to_tensor, static_value
from jtf.runtime.tensor import TensorLike

_NORM_EXPONENTS = {None: 0.0, "backward": 0.0, "ortho": 0.5, "forward": 1.0}


def _converted(value: TensorLike, op: str) -> tuple[Operand, dict[str, Any]]:
    """The input, and the attribute that names the output's dtype."""
    allowed = list(COMPLEX_OF if op.startswith("R") else COMPLEX_OF.values())
    x = convert_to_tensor(value, dtype_hint=allowed[0])
    if x.dtype not in allowed:
        raise ValueError(f"{op} takes {allowed[0].name} or {allowed[1].name}, not {x.dtype.name}.")
    if op.startswith("R"):
        return x, {"Tcomplex": COMPLEX_OF[x.dtype]}
    return x, {"Treal": x.dtype.real_dtype} if op.startswith("IR") else {}


def _fitted(x: Operand, op: str, rank: int, fft_length: TensorLike) -> tuple[Operand, list[Size]]:
    """The length of each transformed axis, and the input padded to suit."""
    x.shape.with_rank_at_least(rank)
    sizes, is_spectrum = [size_of(x, axis) for axis in range(-rank, 0)], op.startswith("IR")
    if fft_length is None:
        lengths = [*sizes[:-1], larger(2 * (sizes[-1] - 1), 0)] if is_spectrum else sizes
    else:
        given = convert_to_tensor(fft_length, dt.int32)
        given.shape.assert_is_compatible_with([rank])
        known = static_value(given)
        lengths = (
            [as_size(given[i], "fft_length") for i in range(rank)]
            if known is None
            else known.tolist()
        )
    if x.shape and 0 in x.shape.as_list():
        return x, lengths
    if is_spectrum and isinstance(lengths[-1], int) and lengths[-1] <= 0:
        raise ValueError(f"The last `fft_length` must be positive, but is {lengths[-1]}.")
    needed = [*lengths[:-1], lengths[-1] // 2 + 1] if is_spectrum else lengths
    return padded_at_end(x, [larger(n - size, 0) for n, size in zip(needed, sizes)]), lengths


def _complex_transform(op: str) -> Callable[..., Operand]:
    @named(op.lower())
    def transform(input: TensorLike, name: Name = None) -> Operand:
        return getattr(raw, op)(operand(input, dt.complex64), name=name)

    return transform


def _real_transform(op: str, rank: int) -> Callable[..., Operand]:
    @named(op.lower())
    def transform(
        input_tensor: TensorLike, fft_length: TensorLike = None, name: Name = None
    ) -> Operand:
        """The input is cut or padded with zeros to suit `fft_length`."""
        x, attrs = _converted(input_tensor, op)
        return getattr(raw, op)(*_fitted(x, op, rank, fft_length), **attrs, name=name)

    return transform


def _nd_transform(op: str) -> Callable[..., Operand]:
    @named(op.lower())
    def transform(
        input_tensor: TensorLike,
        fft_length: TensorLike = None,
        axes: TensorLike = None,
        norm: str | None = None,
        name: Name = None,
    ) -> Operand:
        """`axes` must be the last ones, in order; by default, all of them."""
        if norm not in _NORM_EXPONENTS:
            raise ValueError(f"`norm` must be 'backward', 'ortho' or 'forward', not {norm!r}.")
        x, attrs = _converted(input_tensor, op)
        axes = convert_to_tensor(list(range(len(x.shape))) if axes is None else axes, dt.int32)
        x, lengths = _fitted(x, op, axes.shape[0], fft_length)
        if exponent := _NORM_EXPONENTS[norm]:
            scale = cast(math.prod(lengths), x.dtype.real_dtype) ** exponent
            x = x * raw.Cast(scale if op.startswith("I") else 1 / scale, DstT=x.dtype)
        return getattr(raw, op)(x, lengths, axes, **attrs, name=name)

    return transform


fft, fft2d, fft3d = map(_complex_transform, ("FFT", "FFT2D", "FFT3D"))
ifft, ifft2d, ifft3d = map(_complex_transform, ("IFFT", "IFFT2D", "IFFT3D"))
rfft, rfft2d, rfft3d = map(_real_transform, ("RFFT", "RFFT2D", "RFFT3D"), (1, 2, 3))
irfft, irfft2d, irfft3d = map(_real_transform, ("IRFFT", "IRFFT2D", "IRFFT3D"), (1, 2, 3))
fftnd, ifftnd, rfftnd, irfftnd = map(_nd_transform, ("FFTND", "IFFTND", "RFFTND", "IRFFTND"))


def _shifted(x: TensorLike, axes: TensorLike, direction: int, name: Name) -> Operand:
    x = convert_to_tensor(x)
    rank = raw.Rank(x)
    axes = raw.Range(0, rank, 1) if axes is None else convert_to_tensor(axes, dtype_hint=dt.int32)
    sizes = raw.GatherV2(raw.Shape(x), raw.Cast(axes, DstT=dt.int32) % rank, 0)
    return raw.Roll(x, sizes // 2 * direction, axes, name=name)


def fftshift(x: TensorLike, axes: TensorLike = None, name: Name = None) -> Operand:
    """Moves the zero frequency to the centre."""
    return _shifted(x, axes, 1, name)


def ifftshift(x: TensorLike, axes: TensorLike = None, name: Name = None) -> Operand:
    return _shifted(x, axes, -1, name)
