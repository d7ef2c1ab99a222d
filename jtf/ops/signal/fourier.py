"""Discrete Fourier transforms over the last axes of a tensor."""

from typing import Any

import numpy as np

from jtf.ops.backprop import shape_of
from jtf.ops.common import shape_from
from jtf.ops.declare import (
    COMPLEX,
    PORTABLE,
    UNKNOWN_SHAPE,
    Applied,
    Array,
    DType,
    Gradients,
    Operand,
    TensorShape,
    context,
    dt,
    gradient,
    op,
    raw,
    require,
    types,
    xp,
)

SUFFIXES = {1: "", 2: "2D", 3: "3D"}
"""What ends the name of the op that transforms so many axes."""

_COMPLEX = {"Tcomplex": COMPLEX.default(dt.complex64)}
_REAL = {"Treal": types(dt.float32, dt.float64).default(dt.float32), **_COMPLEX}


def _spectrum_shape(lengths: tuple[int, ...]) -> tuple[int, ...]:
    """A real signal's spectrum is symmetric, so only half of its last axis is kept."""
    return *lengths[:-1], lengths[-1] and lengths[-1] // 2 + 1


def _transform(x: Array, kind: str, lengths: tuple[int, ...], dtype: np.dtype) -> Array:
    """Applies "fft", "ifft", "rfft" or "irfft" to the last axes, cut down to `lengths`."""
    rank = len(lengths)
    require(0 < rank <= x.ndim, f"the input must have rank {rank} or more, but has {x.ndim}")
    needed = (*lengths[:-1], lengths[-1] // 2 + 1) if kind == "irfft" else lengths
    require(
        all(size == 0 or size >= least for size, least in zip(x.shape[-rank:], needed)),
        f"the input's last axes must be at least {list(needed)}, but it has shape {list(x.shape)}",
        "pad the input with zeros",
    )
    shape = x.shape[:-rank] + (_spectrum_shape(lengths) if kind == "rfft" else lengths)
    if 0 in shape or not x.size:
        return xp.zeros(shape, dtype)
    from scipy import fft

    library = xp.fft if context().tracing else fft
    return getattr(library, f"{kind}n")(x, s=lengths, axes=tuple(range(-rank, 0)))


def _lengths(fft_length: np.ndarray, rank: int) -> tuple[int, ...]:
    require(fft_length.shape == (rank,), f"fft_length must have shape [{rank}]")
    return shape_from(fft_length, "fft_length")


def _last_axes(x: Array, axes: np.ndarray) -> int:
    """How many axes the N-dimensional ops transform. They can only be the last ones."""
    require(
        axes.ndim == 1 and np.array_equal(axes + (axes < 0) * x.ndim, range(x.ndim)[-axes.size :]),
        f"axes {axes.tolist()} must be successive, ascending, and end with the last axis",
    )
    return axes.size


def complex_transform(x: Array, *, kind: str, rank: int) -> Array:
    require(x.ndim >= rank, f"the input must have rank {rank} or more, but has {x.ndim}")
    return _transform(x, kind, x.shape[-rank:], x.dtype)


def complex_transform_nd(x: Array, fft_length: Array, axes: Array, *, kind: str) -> Array:
    return _transform(x, kind, _lengths(fft_length, _last_axes(x, axes)), x.dtype)


def real_transform(
    x: Array, fft_length: Array, *axes: Array, kind: str, rank: int, Treal: DType, Tcomplex: DType
) -> Array:
    require(Tcomplex.real_dtype is Treal, f"{Treal.name} does not go with {Tcomplex.name}")
    lengths = _lengths(fft_length, _last_axes(x, *axes) if axes else rank)
    return _transform(x, kind, lengths, (Tcomplex if kind == "rfft" else Treal).numpy)


def _transformed_shape(x: Any, fft_length: Any, *axes: Any, kind: str) -> TensorShape:
    if (rank := fft_length.shape.with_rank(1)[0]) is None:
        return UNKNOWN_SHAPE
    batch = x.shape.with_rank_at_least(rank)[:-rank]
    if fft_length.value is None:
        return batch + [None] * rank
    lengths = _lengths(fft_length.value, rank)
    return batch + (_spectrum_shape(lengths) if kind == "rfft" else lengths)


def _declare(name: str, inputs: str, output: str, body: Any, rank: int | None, **more: Any) -> None:
    kind = name.removeprefix("Batch").rstrip("23ND").lower()
    op(
        f"{name}({inputs}) -> output: {output}",
        runs=PORTABLE,
        fixed={"kind": kind} if rank is None else {"kind": kind, "rank": rank},
        infer_shapes=_transformed_shape if "fft_length" in inputs else None,
        **more,
    )(body)


_LENGTH = "fft_length: static int32"
_AXES = f"{_LENGTH}, axes: static int32"
for _name in ("FFT", "IFFT"):
    for _rank, _suffix in SUFFIXES.items():
        _declare(
            _name + _suffix, "input: Tcomplex", "Tcomplex", complex_transform, _rank, **_COMPLEX
        )
        _declare(
            f"Batch{_name}{_suffix}", "input: complex64", "complex64", complex_transform, _rank
        )
    _declare(
        f"{_name}ND",
        f"input: Tcomplex, {_AXES}",
        "Tcomplex",
        complex_transform_nd,
        None,
        **_COMPLEX,
    )
for _name, _from, _to in (("RFFT", "Treal", "Tcomplex"), ("IRFFT", "Tcomplex", "Treal")):
    for _rank, _suffix in SUFFIXES.items():
        _declare(_name + _suffix, f"input: {_from}, {_LENGTH}", _to, real_transform, _rank, **_REAL)
    _declare(f"{_name}ND", f"input: {_from}, {_AXES}", _to, real_transform, 0, **_REAL)


def _family(*names: str) -> list[str]:
    return [name + suffix for name in names for suffix in SUFFIXES.values()]


def _opposite(name: str) -> Any:
    return getattr(raw, name[1:] if name.startswith("I") else f"I{name}")


def _point_count(lengths: Operand, dtype: DType) -> Operand:
    return raw.Prod(raw.Cast(lengths, DstT=dtype.real_dtype), 0)


@gradient(*_family("FFT", "IFFT"))
def complex_transform_gradient(applied: Applied, grad: Operand) -> Gradients:
    rank = int(applied.op[-2]) if applied.op.endswith("D") else 1
    count = _point_count(shape_of(grad)[-rank:], grad.dtype)
    scale = 1.0 / count if applied.op.startswith("I") else count
    return [_opposite(applied.op)(grad) * raw.Cast(scale, DstT=grad.dtype)]


@gradient(*_family("RFFT", "IRFFT"))
def real_transform_gradient(applied: Applied, grad: Operand) -> Gradients:
    (x, lengths), real, complex_ = applied.inputs, applied.attrs["Treal"], applied.attrs["Tcomplex"]
    # Each frequency also stands for its mirror image, except the lowest and an even length's top.
    frequencies = raw.Range(0, lengths[-1] // 2 + 1, 1)
    copies = 1.0 + raw.Cast(raw.FloorMod(2 * frequencies, lengths[-1]) > 0, DstT=real)
    count = _point_count(lengths, real)
    if applied.op.startswith("I"):
        spectrum = _opposite(applied.op)(grad, lengths, Tcomplex=complex_)
        result = spectrum * raw.Cast(copies / count, DstT=complex_)
    else:
        spectrum = grad * raw.Cast(count / copies, DstT=complex_)
        result = _opposite(applied.op)(spectrum, lengths, Treal=real)
    if x.shape.is_fully_defined() and x.shape == result.shape:
        return result, None
    cut_off = raw.Sub(shape_of(x), shape_of(result))
    return raw.Pad(result, raw.Pack([raw.ZerosLike(cut_off), cut_off], axis=1)), None
