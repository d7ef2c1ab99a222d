"""Conversions between dtypes, and between complex numbers and their parts."""

import ml_dtypes
import numpy as np
from jax import lax

from jtf.core.errors import UnimplementedError
from jtf.core.typesets import HANDLE
from jtf.ops.backprop import unbroadcast
from jtf.ops.declare import (
    ANY,
    COMPLEX,
    NUMERIC,
    PORTABLE,
    QUANTIZED,
    STRUCTURAL,
    Applied,
    Array,
    DType,
    Gradients,
    Operand,
    context,
    dt,
    gradient,
    kernel,
    no_gradient,
    op,
    raw,
    require,
    types,
    xp,
)
from jtf.ops.derivatives import with_tangents
from jtf.ops.math.rows import portable

_OPAQUE = QUANTIZED | HANDLE
_WHOLE = COMPLEX.default(dt.complex64)
_PART = types(dt.float32, dt.float64).default(dt.float32)


def make_complex(real: Array, imag: Array) -> Array:
    """Unlike `real + 1j * imag`, keeps an infinite part from making the other NaN."""
    real, imag = xp.broadcast_arrays(real, imag)
    if context().tracing:
        return lax.complex(real, imag)
    whole = real.astype(np.result_type(real, np.complex64))
    whole.imag = imag
    return whole


def _truncated(x: Array, target: DType) -> Array:
    """Clears the bits of the fraction that `target` has no room for."""
    if x.dtype.kind == "c":
        return make_complex(_truncated(x.real, target), _truncated(x.imag, target))
    extra = ml_dtypes.finfo(x.dtype).nmant - ml_dtypes.finfo(target.real_dtype.numpy).nmant
    if extra <= 0:
        return x

    def clear(x: Array) -> Array:
        bits = x.view(f"uint{8 * x.dtype.itemsize}")
        return xp.where(xp.isnan(x), x, (bits >> extra << extra).view(x.dtype))

    return with_tangents(clear, lambda t, x, y: t)(x)


def _is_inexact(dtype: DType) -> bool:
    return dtype.is_floating or dtype.is_complex


@op("Cast(x: SrcT) -> y: DstT", runs=PORTABLE, SrcT=ANY, DstT=ANY)
@kernel("Cast", runs=STRUCTURAL, SrcT=_OPAQUE)
@kernel("Cast", runs=STRUCTURAL, SrcT=ANY - _OPAQUE, DstT=_OPAQUE)
def cast(x: Array, *, SrcT: DType, DstT: DType, Truncate: bool = False) -> Array:
    if SrcT is DstT:
        return x
    if SrcT.numpy.hasobject or DstT.numpy.hasobject:
        raise UnimplementedError.because(
            f"Cast {SrcT.name} to {DstT.name} is not supported",
            "convert strings with strings.as_string and strings.to_number",
        )
    if SrcT.is_complex and not DstT.is_complex:
        x = x.real
    if Truncate and _is_inexact(SrcT) and _is_inexact(DstT):
        x = _truncated(x, DstT)
    if DstT.is_floating and DstT.size < 4:
        x = x.astype(np.float32)  # TensorFlow rounds twice.
    return x.astype(DstT.numpy)


@gradient("Cast")
def cast_gradient(applied: Applied, grad: Operand) -> Gradients:
    source = applied.inputs[0].dtype
    flows = _is_inexact(source) and _is_inexact(grad.dtype)
    return [raw.Cast(grad, DstT=source) if flows else None]


@op("Complex(real: T, imag: T) -> out: Tout", runs=PORTABLE, T=_PART, Tout=_WHOLE)
def complex_(real: Array, imag: Array, *, T: DType, Tout: DType) -> Array:
    require(Tout.real_dtype is T, f"the parts of a {Tout.name} are not {T.name}")
    return make_complex(real, imag)


def _declare_part(signature: str, name: str) -> None:
    @op(signature, runs=PORTABLE, T=_WHOLE, Tout=_PART)
    def part(x: Array, *, T: DType, Tout: DType) -> Array:
        require(T.real_dtype is Tout, f"the parts of a {T.name} are not {Tout.name}")
        return getattr(xp, name)(x)


_declare_part("Real(input: T) -> output: Tout", "real")
_declare_part("Imag(input: T) -> output: Tout", "imag")
_declare_part("Angle(input: T) -> output: Tout", "angle")
_declare_part("ComplexAbs(x: T) -> y: Tout", "abs")
op("Conj(input: T) -> output: T", runs=PORTABLE,
   T=(COMPLEX | types(dt.variant)).default(dt.complex64))(portable("conj"))  # fmt: skip


@gradient("Complex")
def complex_gradient(applied: Applied, grad: Operand) -> Gradients:
    return [
        unbroadcast(part(grad, Tout=x.dtype), x)
        for part, x in zip((raw.Real, raw.Imag), applied.inputs)
    ]


@gradient("Real", "Imag", "Angle", "ComplexAbs")
def part_gradient(applied: Applied, grad: Operand) -> Gradients:
    (x,), zero = applied.inputs, np.zeros((), grad.dtype.numpy)
    parts = (grad, zero) if applied.op in ("Real", "ComplexAbs") else (zero, grad)
    whole = raw.Complex(*parts, Tout=x.dtype)
    if applied.op == "Angle":
        return [whole / raw.Conj(x)]
    if applied.op == "ComplexAbs":
        return [raw.DivNoNan(whole * x, raw.Complex(applied.outputs[0], zero, Tout=x.dtype))]
    return [whole]


@gradient("Conj")
def conj_gradient(applied: Applied, grad: Operand) -> Gradients:
    return [raw.Conj(grad)]


@op("Bitcast(input: T) -> output: type", runs=STRUCTURAL, T=NUMERIC, type=NUMERIC)
def bitcast(x: Array, *, type: DType) -> Array:
    """A narrower type adds a last dimension, and a wider one uses it up."""
    old, new = x.dtype.itemsize, type.size
    shape = (*x.shape, old // new) if old > new else x.shape
    if old < new:
        require(
            x.shape[-1:] == (new // old,),
            f"a bitcast to {type.name} needs a last dimension of {new // old}, "
            f"but the shape is {list(x.shape)}",
        )
        shape = x.shape[:-1]
    if not context().tracing:
        return np.ascontiguousarray(x).reshape(-1).view(type.numpy).reshape(shape)
    # XLA cannot bitcast complex numbers, so they pass through pairs of reals.
    if x.dtype.kind == "c":
        x = xp.stack([x.real, x.imag], axis=-1)
    part = type.real_dtype
    grouped = x.reshape(-1, part.size // x.dtype.itemsize) if part.size > x.dtype.itemsize else x
    parts = lax.bitcast_convert_type(grouped, part.numpy)
    if type.is_complex:
        pairs = parts.reshape(*shape, 2)
        return lax.complex(pairs[..., 0], pairs[..., 1])
    return parts.reshape(shape)


no_gradient("Bitcast")
