import numpy as np
import pytest
import scipy.linalg

import jtf
from jtf.core import dtypes as dt
from tests.harness import Case, f32, f64, normal, op_tests, program

SQUARE = normal(2, 3, 3) + 3 * np.eye(3, dtype=np.float32)
COMPLEX = normal(3, 3, dtype=np.complex64)
POSITIVE = SQUARE @ SQUARE.swapaxes(1, 2)
RHS, SINGULAR = normal(2, 3, 2), f32([[1, 2], [2, 4]])

test_solvers = op_tests(
    {
        "solve": Case("MatrixSolve", matrix=SQUARE, rhs=RHS, adjoint=True).with_gradient(),
        "inverse": Case("MatrixInverse", input=COMPLEX, adjoint=True).with_gradient(in_jax=False),
        "singular": Case("MatrixInverse", input=SINGULAR),
        "triangular": Case(
            "MatrixTriangularSolve", matrix=SQUARE[0], rhs=RHS, lower=False
        ).with_gradient(in_jax=False),
        "least squares": Case(
            "MatrixSolveLs", matrix=RHS, rhs=SQUARE, l2_regularizer=f64(0.1)
        ).with_gradient(in_jax=False),
        "deficient": Case(
            "MatrixSolveLs",
            matrix=f32([[1, 0], [2, 0]]),
            rhs=SINGULAR,
            l2_regularizer=f64(0),
            fast=False,
        ),
        "determinant": Case("MatrixDeterminant", input=SQUARE).with_gradient(in_jax=False),
        "log determinant": Case("LogMatrixDeterminant", input=-SQUARE).with_gradient(in_jax=False),
        "empty determinant": Case("MatrixDeterminant", input=normal(2, 0, 0)),
        "lu": Case("Lu", input=normal(4, 4), output_idx_type=dt.int64),
        "tridiagonal": Case("TridiagonalSolve", diagonals=normal(2, 3, 3), rhs=RHS).with_gradient(
            in_jax=False
        ),
        "zero pivot": Case(
            "TridiagonalSolve",
            diagonals=f32([[1, 0], [0, 1], [0, 1]]),
            rhs=SINGULAR,
            partial_pivoting=False,
        ),
        "tridiagonal product": Case(
            "TridiagonalMatMul",
            superdiag=normal(1, 3),
            maindiag=normal(1, 3),
            subdiag=normal(1, 3),
            rhs=RHS[0],
        ).with_gradient(in_jax=False),
        "banded": Case(
            "BandedTriangularSolve", matrix=normal(2, 3) + 3, rhs=RHS, lower=False, adjoint=True
        ).with_gradient(in_jax=False),
    }
)


def unsigned(outputs):
    return [abs(output) for output in outputs]


def by_size(outputs):
    order = np.lexsort([outputs[0].imag, outputs[0].real.round(3)])
    return [outputs[0][order], abs(outputs[1][:, order])]


test_decompositions = op_tests(
    {
        "cholesky": Case("Cholesky", input=np.tril(POSITIVE)).with_gradient(),
        "not positive": Case("Cholesky", input=f32([[1, 2], [2, 1]])),
        "cholesky gradient": Case("CholeskyGrad", l=SQUARE, grad=normal(2, 3, 3)),
        "qr": Case("Qr", input=RHS).with_gradient(in_jax=False),
        "wide qr": Case("Qr", input=normal(2, 4)).with_gradient(in_jax=False),
        "svd": Case("Svd", input=RHS, full_matrices=True).comparing(unsigned),
        "eigh": Case("SelfAdjointEigV2", input=COMPLEX).comparing(unsigned),
        "eig": Case("Eig", input=normal(3, 3), Tout=dt.complex64).comparing(by_size),
        "not square": Case("Cholesky", input=RHS),
        "root": Case("MatrixSquareRoot", input=SQUARE).with_gradient(in_jax=False),
        "logarithm": Case("MatrixLogarithm", input=COMPLEX),
    }
)


@program
def test_spectral_gradients(tf):
    x = tf.constant(f64(SQUARE[0]))
    losses = {
        "svd": lambda: tf.linalg.svd(x)[1] ** 2 * tf.linalg.svd(x)[0],
        "singular values": lambda: tf.linalg.svd(x, compute_uv=False),
        "eigh": lambda: tf.linalg.eigh(x)[1] ** 4,
        "eigvalsh": lambda: tf.linalg.eigvalsh(x) ** 2,
        "eig": lambda: tf.abs(tf.linalg.eig(x)[1]) ** 4 * tf.abs(tf.linalg.eig(x)[0]),
    }
    gradients = {}
    for name, loss in losses.items():
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = loss()
        gradients[name] = tape.gradient(y, x)
    return gradients


A, B = f64([[4, 2], [2, 5]]), f64([[1], [2]])
ROOT, (VALUES, _) = np.linalg.cholesky(A), np.linalg.eigh(A)

RETIRED = {
    "BatchCholesky": ([A], ROOT),
    "BatchCholeskyGrad": ([ROOT, np.diag(2 / np.diag(ROOT))], np.linalg.inv(A)),
    "BatchMatrixDeterminant": ([A], 16),
    "BatchMatrixInverse": ([A], np.linalg.inv(A)),
    "BatchMatrixSolve": ([A, B], np.linalg.solve(A, B)),
    "BatchMatrixSolveLs": ([A, B, f64(0)], np.linalg.solve(A, B)),
    "BatchMatrixTriangularSolve": ([A, B], np.linalg.solve(np.tril(A), B)),
    "BatchSelfAdjointEigV2": ([A], VALUES),
    "BatchSvd": ([A], VALUES[::-1]),
    "MatrixExponential": ([A], scipy.linalg.expm(A)),
}


@pytest.mark.parametrize("op", RETIRED)
def test_ops_that_tensorflow_runs_only_in_old_graphs(op):
    inputs, expected = RETIRED[op]
    first = jtf.nest.flatten(getattr(jtf.raw_ops, op)(*inputs))[0]
    np.testing.assert_allclose(first.numpy(), expected, rtol=1e-10)


@pytest.mark.parametrize("op", ["SelfAdjointEig", "BatchSelfAdjointEig"])
def test_packed_eigenvectors(op):
    packed = getattr(jtf.raw_ops, op)(input=A).numpy()
    np.testing.assert_allclose(packed[0], VALUES)
    np.testing.assert_allclose(A @ packed[1:], packed[1:] * VALUES)
