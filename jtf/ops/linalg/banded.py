"""Products and solves with tridiagonal and banded matrices, in time linear in their size."""

import jax.numpy as jnp
import numpy as np
from jax import lax

from jtf.ops.declare import PORTABLE, Array, check, op, require, xp
from jtf.ops.linalg.matrices import (
    MATRIX,
    WIDE,
    broadcast_batches,
    on_matrices,
    require_equal_batches,
    require_equations,
)


@op("TridiagonalMatMul(superdiag: T, maindiag: T, subdiag: T, rhs: T) -> output: T",
    runs=PORTABLE, T=WIDE)  # fmt: skip
@on_matrices
def tridiagonal_product(above: Array, main: Array, below: Array, rhs: Array) -> Array:
    expected = (*rhs.shape[:-2], 1, rhs.shape[-2])
    require(
        above.shape == main.shape == below.shape == expected,
        f"each diagonal must have shape {list(expected)}",
    )
    above, main, below = (x.swapaxes(-1, -2) for x in (above, main, below))
    edge = xp.zeros_like(rhs[..., :1, :])
    from_next = xp.concatenate([above[..., :-1, :] * rhs[..., 1:, :], edge], -2)
    from_previous = xp.concatenate([edge, below[..., 1:, :] * rhs[..., :-1, :]], -2)
    return main * rhs + from_next + from_previous


def _substitute(bands: Array, rhs: Array, upper: bool) -> Array:
    """Solves a triangular system whose `bands[..., d, i]` lies in row i, d from the diagonal.

    Entries that would fall outside the matrix must be zero.
    """

    def solve_row(recent: Array, equation: Array) -> tuple[Array, Array]:
        row, target = equation
        solved = (target - (row[..., 1:, None] * recent).sum(-2)) / row[..., :1]
        return jnp.concatenate([solved[..., None, :], recent], -2)[..., :-1, :], solved

    recent = jnp.zeros((*rhs.shape[:-2], bands.shape[-2] - 1, rhs.shape[-1]), rhs.dtype)
    equations = jnp.moveaxis(bands, -1, 0), jnp.moveaxis(rhs, -2, 0)
    return jnp.moveaxis(lax.scan(solve_row, recent, equations, reverse=upper)[1], 0, -2)


def _eliminate(diagonals: Array, rhs: Array, pivoting: bool) -> tuple[Array, Array]:
    """Gaussian elimination: the three bands of the upper factor, and the new right-hand sides."""

    def clear_column(current: Array, following: Array) -> tuple[Array, Array]:
        """A row is its three coefficients from the column on, then its right-hand sides."""
        swap = (abs(following[..., :1]) > abs(current[..., :1])) & pivoting
        pivot, other = jnp.where(swap, following, current), jnp.where(swap, current, following)
        rest = other - other[..., :1] / jnp.where(pivot[..., :1] == 0, 1, pivot[..., :1]) * pivot
        return jnp.concatenate([rest[..., 1:3], 0 * pivot[..., :1], rest[..., 3:]], -1), pivot

    coefficients = diagonals.at[..., 0, -1].set(0).at[..., 2, 0].set(0)[..., ::-1, :]
    rows = jnp.moveaxis(jnp.concatenate([coefficients.swapaxes(-1, -2), rhs], -1), -2, 0)
    first = jnp.concatenate([jnp.roll(rows[0, ..., :3], -1, -1), rows[0, ..., 3:]], -1)
    last, pivots = lax.scan(clear_column, first, rows[1:])
    reduced = jnp.moveaxis(jnp.concatenate([pivots, last[None]]), 0, -2)
    return reduced[..., :3].swapaxes(-1, -2), reduced[..., 3:]


@op("TridiagonalSolve(diagonals: T, rhs: T) -> output: T", T=WIDE)
@on_matrices
def tridiagonal_solve(
    diagonals: Array, rhs: Array, *, partial_pivoting: bool = True, perturb_singular: bool = False
) -> Array:
    """A zero pivot makes the solution NaN, unless `perturb_singular` replaces it."""
    require(partial_pivoting or not perturb_singular, "perturb_singular needs partial_pivoting")
    require(diagonals.shape[-2] == 3, f"there must be 3 diagonals, not {diagonals.shape[-2]}")
    require_equal_batches(diagonals, rhs)
    require_equations(diagonals.shape[-1], rhs)
    if not rhs.size:
        return rhs
    bands, targets = _eliminate(diagonals, rhs, partial_pivoting)
    is_zero = bands[..., :1, :] == 0
    if perturb_singular:
        limits = jnp.finfo(rhs.dtype)
        nudge = jnp.maximum(limits.eps * abs(bands).max((-2, -1), keepdims=True), limits.tiny)
        bands = bands.at[..., :1, :].add(jnp.where(is_zero, nudge, 0))
        return _substitute(bands, targets, upper=True)
    solution = _substitute(bands, targets, upper=True)
    return jnp.where(is_zero.any(-1, keepdims=True), np.nan, solution)


@op("BandedTriangularSolve(matrix: T, rhs: T) -> output: T", T=MATRIX)
@on_matrices
def banded_triangular_solve(
    bands: Array, rhs: Array, *, lower: bool = True, adjoint: bool = False
) -> Array:
    count, size = bands.shape[-2:]
    require(bands.size and rhs.size, "the inputs must not be empty")
    require(count <= size, f"a matrix of size {size} cannot have {count} bands")
    require_equations(size, rhs)
    bands, rhs = broadcast_batches(bands if lower else bands[..., ::-1, :], rhs)
    check(bands[..., 0, :] != 0, "Input matrix is not invertible.")
    offsets, upper = np.arange(count)[:, None], lower == adjoint
    columns = np.arange(size) + (offsets if upper else -offsets)
    if adjoint:
        bands = bands[..., offsets, columns % size].conj()
    return _substitute(jnp.where((columns >= 0) & (columns < size), bands, 0), rhs, upper)
