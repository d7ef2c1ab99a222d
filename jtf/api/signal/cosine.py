"""Discrete cosine transforms, computed through real FFTs."""

import math

from jtf.api._shared.operands import COMPLEX_OF
from jtf.api._shared.sizes import size_of
from jtf.api._shared.wrapping import Name
from jtf.api.signal.fourier import irfft, rfft
from jtf.api.signal.framing import frame, overlap_and_add
from jtf.api.signal.sizes import Size, as_size, resized, steps
from jtf.api.signal.windows import Window, vorbis_window
from jtf.api.top.math_casts import cast
from jtf.core import dtypes as dt
from jtf.core.emit import Operand, raw
from jtf.runtime.conversion import convert_to_tensor
from jtf.runtime.tensor import TensorLike


def _half_sample_shift(length: Size, direction: int, dtype: dt.DType) -> tuple[Operand, Operand]:
    """The real and imaginary parts of the factor that moves each frequency by half a sample."""
    angles = steps(length, dtype) * (direction * math.pi / 2) / cast(length, dtype)
    return 2 * raw.Cos(angles), 2 * raw.Sin(angles)


def _orthonormal_weights(length: Size, first: float, dtype: dt.DType) -> Operand:
    squares = raw.SelectV2(steps(length) == 0, convert_to_tensor(first, dtype), 1.0)
    return raw.Sqrt(squares / cast(2 * length, dtype))


def _type_1(x: Operand, length: Size, is_orthonormal: bool) -> Operand:
    return raw.Real(rfft(raw.ConcatV2([x, x[..., -2:0:-1]], -1)), Tout=x.dtype)


def _type_2(x: Operand, length: Size, is_orthonormal: bool) -> Operand:
    spectrum = rfft(x, [2 * length])[..., :length]
    cosines, sines = _half_sample_shift(length, -1, x.dtype)
    result = raw.Real(spectrum, Tout=x.dtype) * cosines - raw.Imag(spectrum, Tout=x.dtype) * sines
    return result * _orthonormal_weights(length, 0.5, x.dtype) if is_orthonormal else result


def _type_3(x: Operand, length: Size, is_orthonormal: bool) -> Operand:
    x = x * _orthonormal_weights(length, 2.0, x.dtype) if is_orthonormal else x
    x, complex_ = x * cast(length, x.dtype), COMPLEX_OF[x.dtype]
    cosines, sines = _half_sample_shift(length, 1, x.dtype)
    return irfft(raw.Complex(x * cosines, x * sines, Tout=complex_), [2 * length])[..., :length]


def _type_4(x: Operand, length: Size, is_orthonormal: bool) -> Operand:
    result = _type_2(x, 2 * length, False)[..., 1::2]
    return result * _orthonormal_weights(length, 1.0, x.dtype) if is_orthonormal else result


_TRANSFORMS = {1: _type_1, 2: _type_2, 3: _type_3, 4: _type_4}


def dct(
    input: TensorLike,
    type: int = 2,
    n: int | None = None,
    axis: int = -1,
    norm: str | None = None,
    name: Name = None,
) -> Operand:
    """SciPy's transform of that type along the last axis, which is first cut or padded to `n`."""
    x = convert_to_tensor(input)
    x.shape.with_rank_at_least(1)
    if axis != -1:
        raise NotImplementedError(f"`axis` must be -1, but is {axis}.")
    if type not in _TRANSFORMS or norm not in ((None,) if type == 1 else (None, "ortho")):
        raise ValueError(f"There is no DCT of type {type} with norm {norm!r}.")
    least = 2 if type == 1 else 1
    if any(isinstance(size, int) and size < least for size in (n, x.shape[-1])):
        raise ValueError(f"A DCT of type {type} needs at least {least} samples.")
    x = x if n is None else resized(x, as_size(n, "n"))
    return raw.Identity(_TRANSFORMS[type](x, size_of(x, -1), norm == "ortho"), name=name)


def idct(
    input: TensorLike,
    type: int = 2,
    n: int | None = None,
    axis: int = -1,
    norm: str | None = None,
    name: Name = None,
) -> Operand:
    """Undoes `dct` exactly if the norm is "ortho", and otherwise up to a constant factor."""
    return dct(input, {2: 3, 3: 2}.get(type, type), n, axis, norm, name)


def _windowed(frames: Operand, length: Size, window_fn: Window) -> Operand:
    return frames * (math.sqrt(0.5) if window_fn is None else window_fn(length, dtype=frames.dtype))


def mdct(
    signals: TensorLike,
    frame_length: TensorLike,
    window_fn: Window = vorbis_window,
    pad_end: bool = False,
    norm: str | None = None,
    name: Name = None,
) -> Operand:
    """The modified DCT of frames that overlap by half."""
    length = as_size(frame_length, "frame_length")
    if isinstance(length, int) and length % 4:
        raise ValueError(f"`frame_length` must be a multiple of 4, but is {length}.")
    frames = _windowed(frame(signals, length, length // 2, pad_end), length, window_fn)
    a, b, c, d = raw.Split(-1, frames, num_split=4)
    folded = raw.ConcatV2([-c[..., ::-1] - d, a - b[..., ::-1]], -1)
    return dct(folded, type=4, norm=norm, name=name)


def inverse_mdct(
    mdcts: TensorLike, window_fn: Window = vorbis_window, norm: str | None = None, name: Name = None
) -> Operand:
    mdcts = convert_to_tensor(mdcts)
    mdcts.shape.with_rank_at_least(2)
    step, folded = size_of(mdcts, -1), dct(mdcts, type=4, norm=norm)
    a, b = raw.Split(-1, folded if norm else folded / cast(2 * step, mdcts.dtype), num_split=2)
    frames = raw.ConcatV2([b, -b[..., ::-1], -a[..., ::-1], -a], -1)
    return overlap_and_add(_windowed(frames, 2 * step, window_fn), step, name)
