"""Short-time Fourier transforms, and mel features."""

from collections.abc import Callable
from typing import Any

from jtf.api._shared.sizes import size_of
from jtf.api._shared.wrapping import Name
from jtf.api.signal.cosine import dct
from jtf.api.signal.fourier import irfft, rfft
from jtf.api.signal.framing import frame, overlap_and_add
from jtf.api.signal.sizes import Size, as_size, resized, steps
from jtf.api.signal.windows import Window, hann_window
from jtf.api.top.math_casts import cast
from jtf.core import dtypes as dt
from jtf.core.emit import Operand, raw
from jtf.runtime.conversion import convert_to_tensor, static_value
from jtf.runtime.tensor import TensorLike


def _lengths(frame_length: TensorLike, fft_length: TensorLike) -> tuple[Size, Size]:
    """The FFT's length defaults to the smallest power of two that holds a frame."""
    length = as_size(frame_length, "frame_length")
    if fft_length is not None:
        fft_length = as_size(fft_length, "fft_length")
    elif isinstance(length, int):
        fft_length = 1 << (length - 1).bit_length()
    else:
        powers = 2 ** steps(31)
        fft_length = raw.Min(raw.SelectV2(powers >= length, powers, dt.int32.max), 0)
    if any(isinstance(size, int) and size <= 0 for size in (length, fft_length)):
        raise ValueError("`frame_length` and `fft_length` must be positive.")
    return length, fft_length


def _windowed(frames: Operand, length: Size, window_fn: Window) -> Operand:
    return frames if window_fn is None else frames * window_fn(length, dtype=frames.dtype)


def stft(
    signals: TensorLike,
    frame_length: TensorLike,
    frame_step: TensorLike,
    fft_length: TensorLike = None,
    window_fn: Window = hann_window,
    pad_end: bool = False,
    name: Name = None,
) -> Operand:
    """Takes [..., samples] to [..., frames, fft_length // 2 + 1]."""
    length, fft_length = _lengths(frame_length, fft_length)
    frames = frame(signals, length, frame_step, pad_end)
    return rfft(_windowed(frames, length, window_fn), [fft_length], name)


def inverse_stft(
    stfts: TensorLike,
    frame_length: TensorLike,
    frame_step: TensorLike,
    fft_length: TensorLike = None,
    window_fn: Window = hann_window,
    name: Name = None,
) -> Operand:
    """Undoes `stft` if the window comes from `inverse_stft_window_fn`."""
    length, fft_length = _lengths(frame_length, fft_length)
    frames = resized(irfft(convert_to_tensor(stfts), [fft_length]), length)
    return overlap_and_add(_windowed(frames, length, window_fn), frame_step, name)


def inverse_stft_window_fn(
    frame_step: TensorLike,
    forward_window_fn: Callable[..., Operand] = hann_window,
    name: Name = None,
) -> Window:
    """The window that cancels the forward one, given how the frames overlap."""

    def inverse_window(frame_length: TensorLike, dtype: Any) -> Operand:
        length, step = as_size(frame_length, "frame_length"), as_size(frame_step, "frame_step")
        window, phases = forward_window_fn(length, dtype=dtype), steps(length) % step
        power = raw.GatherV2(raw.UnsortedSegmentSum(raw.Square(window), phases, step), phases, 0)
        return raw.DivNoNan(window, power, name=name)

    return inverse_window


def _mel(hertz: Operand) -> Operand:
    return 1127.0 * raw.Log(1.0 + hertz / 700.0)


def _evenly_spaced(first: Operand, last: Operand, count: Size) -> Operand:
    inner = first + (last - first) / cast(count - 1, first.dtype) * steps(count - 1, first.dtype)
    return raw.ConcatV2([inner, last[None]], 0)


def linear_to_mel_weight_matrix(
    num_mel_bins: int = 20,
    num_spectrogram_bins: TensorLike = 129,
    sample_rate: TensorLike = 8000,
    lower_edge_hertz: float = 125.0,
    upper_edge_hertz: float = 3800.0,
    dtype: Any = dt.float32,
    name: Name = None,
) -> Operand:
    """[spectrogram bins, mel bins]: triangles evenly spaced on HTK's mel scale, without DC."""
    dtype, rate = dt.as_dtype(dtype), static_value(sample_rate)
    if num_mel_bins <= 0 or not dtype.is_floating:
        raise ValueError("`num_mel_bins` must be positive, and `dtype` floating-point.")
    if not 0 <= lower_edge_hertz < upper_edge_hertz:
        raise ValueError("The edges must rise from 0 or more.")
    if rate is not None and upper_edge_hertz > rate / 2:
        raise ValueError(f"`upper_edge_hertz` may be at most half the sample rate, {rate / 2}.")
    zero, low, high = (convert_to_tensor(x, dtype) for x in (0, lower_edge_hertz, upper_edge_hertz))
    count = as_size(num_spectrogram_bins, "num_spectrogram_bins")
    bins = _mel(_evenly_spaced(zero, cast(sample_rate, dtype) / 2, count))[1:, None]
    edges = _evenly_spaced(_mel(low), _mel(high), num_mel_bins + 2)
    rising = (bins - edges[:-2]) / (edges[1:-1] - edges[:-2])
    falling = (edges[2:] - bins) / (edges[2:] - edges[1:-1])
    return raw.Pad(raw.Maximum(zero, raw.Minimum(rising, falling)), [[1, 0], [0, 0]], name=name)


def mfccs_from_log_mel_spectrograms(log_mel_spectrograms: TensorLike, name: Name = None) -> Operand:
    """Every coefficient, scaled as HTK does. Most models keep the first 13."""
    cosines = dct(log_mel_spectrograms)
    return raw.Mul(cosines, raw.Rsqrt(cast(2 * size_of(cosines, -1), cosines.dtype)), name=name)
