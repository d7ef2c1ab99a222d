import numpy as np

from tests.harness import normal, program
from tests.sparse_data import error_of

X = normal(2, 40)
Z = normal(3, 4, 6, dtype=np.complex64)


@program(traced=True)
def test_fourier(tf):
    s, x = tf.signal, Z.real
    return [
        [f(Z) for f in (s.fft, s.fft2d, s.fft3d, s.ifft, s.ifft2d, s.ifft3d)],
        [f(x) for f in (s.rfft, s.rfft2d, s.rfft3d)],
        [f(Z) for f in (s.irfft, s.irfft2d, s.irfft3d)],
        [s.rfft(x, [9]), s.rfft2d(x, [6, 3]), s.irfft(Z, [15]), s.irfft2d(Z, [2, 5])],
        [s.fftshift(x), s.fftshift(x, -3), s.ifftshift(x, [0, -1])],
    ]


@program(traced=True)
def test_windows(tf):
    s = tf.signal
    shapes = (s.hann_window, s.hamming_window, s.kaiser_window, s.vorbis_window)
    return [
        [window(length) for window in shapes for length in (1, 7, 8)],
        s.hann_window(8, periodic=False, dtype=tf.float64),
        s.kaiser_bessel_derived_window(8, 4.0),
    ]


@program(traced=True)
def test_frames(tf):
    frames = tf.signal.frame(X, 7, 3)
    return [
        frames,
        frames.shape.as_list(),
        tf.signal.frame(X.T, 16, 12, pad_end=True, pad_value=-1, axis=0),
        tf.signal.frame(X, 50, 3),
        [tf.signal.overlap_and_add(frames, step) for step in (3, 7, 9)],
    ]


@program(traced=True)
def test_cosine_transforms(tf):
    x = X[:, :6].astype(np.float64)
    kinds = [(1, None)] + [(kind, norm) for kind in (2, 3, 4) for norm in (None, "ortho")]
    return [
        [tf.signal.dct(x, kind, norm=norm) for kind, norm in kinds],
        [tf.signal.idct(x, 2, n) for n in (4, 9)],
        tf.signal.inverse_mdct(tf.signal.mdct(X, 8)),
        tf.signal.inverse_mdct(tf.signal.mdct(X, 12, None, True, "ortho"), None, "ortho"),
    ]


@program(traced=True)
def test_spectral_features(tf):
    s = tf.signal
    spectra = s.stft(X, 12, 4, pad_end=True)
    mel = s.linear_to_mel_weight_matrix(4, 9, 8000, 100.0, 3900.0)
    return [
        spectra,
        s.inverse_stft(spectra, 12, 4, window_fn=s.inverse_stft_window_fn(4)),
        s.inverse_stft(s.stft(X, 12, 5, 8, None), 12, 5, 8, None),
        s.linear_to_mel_weight_matrix(),
        s.mfccs_from_log_mel_spectrograms(tf.math.log(tf.abs(spectra) @ mel + 1.0)),
    ]


@program
def test_sizes_known_only_at_run_time(tf):
    @tf.function(input_signature=[tf.TensorSpec([None, None]), tf.TensorSpec([], tf.int32)])
    def analyse(x, length):
        spectra, fixed = tf.signal.stft(x, length, length // 2), tf.signal.stft(x, 10, 5)
        return tf.signal.inverse_stft(spectra, length, 3), tf.signal.dct(x), fixed, fixed.shape[2]

    return analyse(X, 12)


@program
def test_gradient_of_a_round_trip(tf):
    x = tf.constant(X)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = tf.signal.inverse_stft(tf.signal.stft(x, 12, 4), 12, 4) ** 2
    return tape.gradient(y, x)


@program
def test_bad_arguments(tf):
    s = tf.signal
    return [
        error_of(s.rfft, tf.constant([1, 2])),
        error_of(s.irfft, Z, [0]),
        error_of(s.dct, X, 1, norm="ortho"),
        error_of(s.dct, X, axis=0),
        error_of(s.mdct, X, 6),
        error_of(s.stft, X, 0, 1),
        error_of(s.hann_window, 4, dtype=tf.int32),
        error_of(s.linear_to_mel_weight_matrix, upper_edge_hertz=4001.0),
    ]
