"""Spectrograms and mel-frequency cepstral coefficients, computed in double precision."""

from functools import lru_cache
from typing import Any

import numpy as np

from jtf.ops.common import require_rank
from jtf.ops.declare import PORTABLE, Array, TensorShape, op, require, xp

_LEAST_ENERGY = 1e-12


def _fft_length(window_size: int) -> int:
    return 1 << (window_size - 1).bit_length()


def _frame_count(length: int, window_size: int, stride: int) -> int:
    require(window_size > 1 and stride > 0, "window_size must be above 1, and stride above 0")
    return max(0, 1 + (length - window_size) // stride)


def _spectrogram_shape(audio: Any, *, window_size: int, stride: int) -> TensorShape:
    length, channels = audio.shape.with_rank(2)
    frames = None if length is None else _frame_count(length, window_size, stride)
    return TensorShape([channels, frames, _fft_length(window_size) // 2 + 1])


@op(
    "AudioSpectrogram(input: float32) -> spectrogram: float32",
    runs=PORTABLE,
    infer_shapes=_spectrogram_shape,
)
def audio_spectrogram(
    audio: Array, *, window_size: int, stride: int, magnitude_squared: bool = False
) -> Array:
    """Takes [samples, channels] to [channels, frames, frequencies], with a periodic Hann window."""
    require_rank(audio, 2, "input")
    frame_count, length = _frame_count(len(audio), window_size, stride), _fft_length(window_size)
    if not (frame_count and audio.size):
        return xp.zeros((audio.shape[1], frame_count, length // 2 + 1), np.float32)
    window = 0.5 - 0.5 * np.cos(2 * np.pi * np.arange(window_size) / window_size)
    samples = stride * xp.arange(frame_count)[:, None] + xp.arange(window_size)
    frames = xp.take(audio.T, samples, axis=1, mode="clip").astype(np.float64)
    spectrum = xp.fft.rfft(frames * window, length)
    power = (spectrum.real**2 + spectrum.imag**2).astype(np.float32)
    return power if magnitude_squared else xp.sqrt(power)


def _mel(hertz: Any) -> Any:
    return 1127.0 * np.log1p(hertz / 700.0)


@lru_cache(maxsize=8)
def _mel_weights(bins: range, bin_width: float, low: float, high: float, channels: int) -> Array:
    """[bins, channels]: triangles that are evenly spaced in mels, each ending at the next peak."""
    spacing = (_mel(high) - _mel(low)) / (channels + 1)
    places = (_mel(np.array(bins) * bin_width) - _mel(low)) / spacing
    return np.maximum(0.0, 1.0 - np.abs(places[:, None] - np.arange(1, channels + 1)))


def _mfcc_shape(spectrogram: Any, rate: Any, *, dct_coefficient_count: int) -> TensorShape:
    return spectrogram.shape.with_rank(3)[:2].concatenate([dct_coefficient_count])


@op(
    "Mfcc(spectrogram: float32, sample_rate: static int32) -> output: float32",
    runs=PORTABLE,
    infer_shapes=_mfcc_shape,
)
def mfcc(
    power: Array,
    sample_rate: np.ndarray,
    *,
    upper_frequency_limit: float = 4000.0,
    lower_frequency_limit: float = 20.0,
    filterbank_channel_count: int = 40,
    dct_coefficient_count: int = 13,
) -> Array:
    """Takes a spectrogram of squared magnitudes."""
    low, high, channels = lower_frequency_limit, upper_frequency_limit, filterbank_channel_count
    require_rank(power, 3, "spectrogram")
    require_rank(sample_rate, 0, "sample_rate")
    require(power.shape[2] > 1 and sample_rate > 0, "Mfcc needs two bins and a positive rate")
    require(0 <= low < high, f"the frequency limits {low} and {high} must rise from 0 or more")
    require(
        0 < dct_coefficient_count <= channels,
        f"dct_coefficient_count must be in [1, {channels}], the number of filterbank channels",
    )
    bin_width = 0.5 * int(sample_rate) / (power.shape[2] - 1)
    bins = range(int(1.5 + low / bin_width), int(high / bin_width) + 1)
    if bins.stop > power.shape[2]:
        # TensorFlow gives zeros when the upper limit is beyond the spectrogram's last bin.
        return xp.zeros((*power.shape[:2], dct_coefficient_count), np.float32)
    magnitudes = xp.sqrt(power[..., bins.start : bins.stop].astype(np.float64))
    energies = magnitudes @ _mel_weights(bins, bin_width, low, high, channels)
    angles = np.outer(np.arange(channels) + 0.5, np.arange(dct_coefficient_count)) * np.pi
    cosines = np.sqrt(2 / channels) * np.cos(angles / channels)
    return (xp.log(xp.maximum(energies, _LEAST_ENERGY)) @ cosines).astype(np.float32)
