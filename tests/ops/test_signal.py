import struct

import numpy as np
import pytest

import jtf
from tests.harness import Case, f32, i32, normal, op_tests, program


def signal(*shape, dtype=np.complex64):
    return normal(*shape, dtype=dtype)


def real(op, x, lengths, **more):
    return Case(op, input=x, fft_length=i32(lengths), **more)


test_fourier = op_tests({
    "fft": Case("FFT", input=signal(2, 7)).with_gradient(),
    "fft empty": Case("FFT", input=signal(0, 4)),
    "fft 2d": Case("FFT2D", input=signal(2, 3, 4, dtype=np.complex128)).with_gradient(),
    "fft 3d": Case("FFT3D", input=signal(2, 3, 4)),
    "fft 3d of a matrix": Case("FFT3D", input=signal(3, 4)),
    "ifft": Case("IFFT", input=signal(5000)),
    "ifft 2d": Case("IFFT2D", input=signal(3, 4)),
    "ifft 3d": Case("IFFT3D", input=signal(2, 2, 3, 4)).with_gradient(),
    "rfft even": real("RFFT", normal(2, 8), [8]).with_gradient(),
    "rfft odd": real("RFFT", normal(7), [7]).with_gradient(),
    "rfft cut": real("RFFT", normal(2, 8).astype(np.float64), [5], Tcomplex="complex128"),
    "rfft too short": real("RFFT", normal(2, 8), [9]),
    "rfft mixed precision": real("RFFT", normal(8), [8], Tcomplex="complex128"),
    "rfft 2d": real("RFFT2D", normal(2, 3, 4), [3, 4]).with_gradient(),
    "rfft 3d": real("RFFT3D", normal(3, 4, 5), [2, 4, 3]),
    "irfft even": real("IRFFT", signal(2, 5), [8]).with_gradient(),
    "irfft odd": real("IRFFT", signal(4), [7]).with_gradient(),
    "irfft cut": real("IRFFT", signal(9, dtype=np.complex128), [4], Treal="float64"),
    "irfft 2d": real("IRFFT2D", signal(3, 3), [3, 4]).with_gradient(),
    "irfft 3d": real("IRFFT3D", signal(3, 4, 5), [2, 4, 7]),
})  # fmt: skip


@pytest.mark.parametrize(("rank", "suffix"), [(1, ""), (2, "2D"), (3, "3D")])
def test_retired_batch_ops(rank, suffix):
    """TensorFlow no longer runs these, so NumPy is the reference."""
    x, axes = signal(2, 3, 4), range(-rank, 0)
    for name, reference in (("BatchFFT", np.fft.fftn), ("BatchIFFT", np.fft.ifftn)):
        result = getattr(jtf.raw_ops, name + suffix)(input=x)
        np.testing.assert_allclose(result, reference(x, axes=axes), atol=1e-5)


@pytest.mark.parametrize("kind", ["fft", "ifft", "rfft", "irfft"])
@pytest.mark.parametrize("norm", [None, "ortho", "forward"])
def test_transforms_of_any_rank(kind, norm):
    """TensorFlow runs these only on GPUs, so NumPy is the reference."""
    x = np.cos(np.arange(72.0)).reshape(2, 3, 3, 4)
    x = jtf.constant(x if kind == "rfft" else x + 1j * x**2)
    transform, reference = getattr(jtf.signal, f"{kind}nd"), getattr(np.fft, f"{kind}n")
    compiled = jtf.function(lambda x: transform(x, norm=norm))
    np.testing.assert_allclose(compiled(x), reference(x, norm=norm), atol=1e-9)
    resized = reference(x, [2, 7], [2, 3], norm)
    np.testing.assert_allclose(transform(x, [2, 7], [2, 3], norm), resized, atol=1e-9)
    with pytest.raises(jtf.errors.InvalidArgumentError, match="last axis"):
        transform(x, [2], [0])


def wav(before=b"", between=b"", bits=16, cut=0):
    """Three frames of stereo, with other chunks before and after the format."""
    layout = b"fmt " + struct.pack("<IHHIIHH", 16, 1, 2, 8000, 32000, 4, bits)
    samples = b"data" + struct.pack("<I6h", 12, 0, 1, -32768, 32767, 500, -500)
    body = b"WAVE" + before + layout + between + samples
    return np.array((b"RIFF" + struct.pack("<I", len(body)) + body)[: -cut or None], object)


def mfcc(shape, rate, **attrs):
    return Case("Mfcc", spectrogram=normal(*shape) ** 2, sample_rate=i32(rate), **attrs)


test_audio = op_tests({
    "decode": Case("DecodeWav", contents=wav()),
    "decode more": Case("DecodeWav", contents=wav(), desired_channels=3, desired_samples=5),
    "decode less": Case("DecodeWav", contents=wav(), desired_channels=1, desired_samples=2),
    "decode metadata": Case("DecodeWav", contents=wav(b"JUNK\2\0\0\0ab", b"LIST\2\0\0\0cd")),
    "decode unknown chunk": Case("DecodeWav", contents=wav(b"what\0\0\0\0")),
    "decode 8 bits": Case("DecodeWav", contents=wav(bits=8)),
    "decode cut short": Case("DecodeWav", contents=wav(cut=3)),
    "encode": Case("EncodeWav", audio=normal(50, 2), sample_rate=i32(44100)),
    "encode ties": Case(
        "EncodeWav", audio=f32([[0.5], [-0.5], [2.5], [0.49999997]]) / 2**15, sample_rate=i32(1)
    ),
    "encode no rate": Case("EncodeWav", audio=normal(5, 1), sample_rate=i32(0)),
    "spectrogram": Case("AudioSpectrogram", input=normal(100, 2), window_size=30, stride=16),
    "spectrogram with gaps": Case(
        "AudioSpectrogram", input=normal(50, 1), window_size=8, stride=11, magnitude_squared=True
    ),
    "spectrogram too short": Case("AudioSpectrogram", input=normal(5, 1), window_size=8, stride=2),
    "mfcc": mfcc((2, 3, 257), 16000),
    "mfcc with empty bands": mfcc((1, 2, 17), 8000, dct_coefficient_count=40),
    "mfcc limits": mfcc(
        (1, 2, 129), 22050, lower_frequency_limit=300.0, upper_frequency_limit=7600.0,
        filterbank_channel_count=20,
    ),
    "mfcc beyond the last bin": mfcc((1, 2, 65), 4000),
    "mfcc of no frames": mfcc((1, 0, 65), 16000),
    "mfcc too many coefficients": mfcc((1, 2, 65), 16000, dct_coefficient_count=41),
})  # fmt: skip


@program(traced=True)
def test_wav_round_trip(tf):
    decoded = tf.audio.decode_wav(tf.audio.encode_wav(normal(20, 2) / 4, 16000), desired_samples=8)
    return decoded.audio, decoded.sample_rate, decoded.audio.shape[0]
