"""Circular convolutions, which the Fourier transform makes diagonal."""

from collections.abc import Callable
from typing import Any

from jtf.api._shared.operands import COMPLEX_OF, operand
from jtf.api._shared.wrapping import Name
from jtf.api.linalg.operators.base import Structured, log_abs_product
from jtf.api.linalg.structure import matrix_transpose
from jtf.api.math import elementwise
from jtf.core import dtypes as dt
from jtf.core.emit import Operand, raw
from jtf.core.shapes import TensorShape
from jtf.runtime.tensor import TensorLike


class _Circulant(Structured):
    block_depth: int

    def __init__(
        self,
        spectrum: TensorLike,
        input_output_dtype: Any = dt.complex64,
        *hints: Any,
        **named: Any,
    ) -> None:
        super().__init__(input_output_dtype, *hints, **named)
        self.spectrum = operand(spectrum)
        self.spectrum.shape.with_rank_at_least(self.block_depth)
        self._axes = list(range(-self.block_depth, 0))
        self._assume(is_self_adjoint=None if self.spectrum.dtype.is_complex else True)

    @property
    def block_shape(self) -> TensorShape:
        return self.spectrum.shape[-self.block_depth :]

    def block_shape_tensor(self) -> Operand:
        return raw.Shape(self.spectrum)[-self.block_depth :]

    def convolution_kernel(self, name: Name = "convolution_kernel") -> Operand:
        return raw.Cast(self._transform("IFFT", self.spectrum), DstT=self.dtype)

    def _transform(self, op: str, x: Operand) -> Operand:
        whole = COMPLEX_OF.get(x.dtype.real_dtype, dt.complex64)
        suffix = f"{self.block_depth}D" if self.block_depth > 1 else ""
        return getattr(raw, op + suffix)(raw.Cast(x, DstT=whole))

    def _shape(self) -> TensorShape:
        return self.spectrum.shape[: -self.block_depth] + [self.block_shape.num_elements()] * 2

    def _shape_tensor(self) -> Operand:
        shape = raw.Shape(self._flattened(self.spectrum))
        return raw.ConcatV2([shape, shape[-1:]], 0)

    def _flattened(self, blocks: Operand) -> Operand:
        size = raw.Prod(self.block_shape_tensor(), 0, keep_dims=True)
        return raw.Reshape(blocks, raw.ConcatV2([raw.Shape(blocks)[: -self.block_depth], size], 0))

    def _filtered(self, x: Operand, adjoint: bool, combine: Callable[..., Operand]) -> Operand:
        columns = matrix_transpose(x)
        shape = raw.ConcatV2([raw.Shape(columns)[:-1], self.block_shape_tensor()], 0)
        waves = self._transform("FFT", raw.Reshape(columns, shape))
        gains = raw.Cast(raw.ExpandDims(self.spectrum, -self.block_depth - 1), DstT=waves.dtype)
        result = self._transform("IFFT", combine(waves, raw.Conj(gains) if adjoint else gains))
        return raw.Cast(matrix_transpose(self._flattened(result)), DstT=self.dtype)

    def _times(self, x: Operand, adjoint: bool) -> Operand:
        return self._filtered(x, adjoint, elementwise.multiply)

    def _divide(self, rhs: Operand, adjoint: bool) -> Operand:
        return self._filtered(rhs, adjoint, elementwise.truediv)

    def _eigvals(self) -> Operand:
        return self._flattened(self.spectrum)

    def _determinant(self) -> Operand:
        return raw.Cast(raw.Prod(self.spectrum, self._axes), DstT=self.dtype)

    def _log_abs_determinant(self) -> Operand:
        return raw.Cast(log_abs_product(self.spectrum, self._axes), DstT=self.dtype)


class LinearOperatorCirculant(_Circulant):
    block_depth = 1


class LinearOperatorCirculant2D(_Circulant):
    block_depth = 2


class LinearOperatorCirculant3D(_Circulant):
    block_depth = 3
