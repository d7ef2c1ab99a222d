"""What the linear algebra ops share: dtypes, shape checks and triangular solves."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jtf.ops.backprop import conj
from jtf.ops.common import widened
from jtf.ops.declare import COMPLEX, Array, Operand, dt, raw, require, types
from jtf.ops.math.products import adjoint

F = TypeVar("F", bound=Callable[..., Any])

WIDE_REAL = types(dt.float32, dt.float64)
WIDE = WIDE_REAL | COMPLEX
MATRIX = WIDE | types(dt.float16)


def on_matrices(body: F) -> F:
    """Requires batches of matrices as inputs, and computes 16-bit floats in float32."""

    @functools.wraps(body)
    def run(*inputs: Array, **attrs: Any) -> Any:
        for x in inputs:
            require(x.ndim >= 2, f"an input must have rank 2 or more, not shape {list(x.shape)}")
        results, dtype = body(*map(widened, inputs), **attrs), inputs[0].dtype
        if dtype.itemsize >= 4:
            return results
        return jax.tree.map(lambda y: y.astype(dtype) if y.dtype == np.float32 else y, results)

    return run  # type: ignore[return-value]


def require_square(x: Array) -> None:
    require(x.shape[-1] == x.shape[-2], f"Input matrix must be square, not {list(x.shape)}")


def require_equal_batches(matrix: Array, rhs: Array) -> None:
    require(
        matrix.shape[:-2] == rhs.shape[:-2],
        f"{list(matrix.shape)} and {list(rhs.shape)} must have the same batch dimensions",
    )


def require_equations(count: int, rhs: Array) -> None:
    require(
        count == rhs.shape[-2], f"there are {count} equations, but rhs has {rhs.shape[-2]} rows"
    )


def broadcast_batches(*inputs: Array) -> list[Array]:
    batch = jnp.broadcast_shapes(*(x.shape[:-2] for x in inputs))
    return [jnp.broadcast_to(x, batch + x.shape[-2:]) for x in inputs]


def diagonal_of(x: Array) -> Array:
    return jnp.diagonal(x, axis1=-2, axis2=-1)


def identity_like(x: Array, size: int | None = None) -> Array:
    size = x.shape[-1] if size is None else size
    return jnp.broadcast_to(jnp.eye(size, dtype=x.dtype), (*x.shape[:-2], size, size))


def hermitian_from_lower(x: Array) -> Array:
    below = jnp.tril(x, -1)
    return below + adjoint(below) + jnp.where(jnp.eye(x.shape[-1], dtype=bool), x.real, 0)


def solve_triangular(
    matrix: Array, rhs: Array, lower: bool, transposed: bool = False, unit_diagonal: bool = False
) -> Array:
    return lax.linalg.triangular_solve(
        matrix,
        rhs,
        left_side=True,
        lower=lower,
        transpose_a=transposed,
        conjugate_a=transposed,
        unit_diagonal=unit_diagonal,
    )


def product(x: Operand, y: Operand, adj_x: bool = False, adj_y: bool = False) -> Operand:
    """The batched matrix product, for gradient rules."""
    return raw.BatchMatMulV2(x, y, adj_x=adj_x, adj_y=adj_y)


def adjoint_of(x: Operand) -> Operand:
    """The conjugate transpose, for gradient rules."""
    return conj(raw.Einsum([x], equation="...ij->...ji"))


def lower_with_half_diagonal(x: Operand) -> Operand:
    return raw.MatrixBandPart(x, -1, 0) - 0.5 * raw.MatrixBandPart(x, 0, 0)
