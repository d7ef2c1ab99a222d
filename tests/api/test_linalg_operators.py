import numpy as np

from tests.harness import f32, normal, program

SHIFT = 4 * np.eye(4, dtype=np.float32)


def operators(tf):
    """One operator of every class, each of size 4."""
    la = tf.linalg
    full = la.LinearOperatorFullMatrix(normal(2, 4, 4) + SHIFT)
    small = la.LinearOperatorFullMatrix(normal(2, 2) + SHIFT[:2, :2])
    pair = la.LinearOperatorDiag(f32([[2, -3], [1, 5]]))
    return [
        full,
        la.LinearOperatorDiag(normal(4)),
        la.LinearOperatorLowerTriangular(normal(4, 4) + SHIFT),
        la.LinearOperatorIdentity(4, batch_shape=[2]),
        la.LinearOperatorScaledIdentity(4, f32([2, -3])),
        la.LinearOperatorHouseholder(normal(4)),
        la.LinearOperatorPermutation([[2, 0, 1, 3], [0, 1, 3, 2]]),
        la.LinearOperatorToeplitz(f32([5, 1, 2, 0]), f32([5, -1, 0, 2])),
        la.LinearOperatorTridiag(normal(2, 3, 4) + f32([[0], [4], [0]])),
        la.LinearOperatorCirculant(f32([3, 2, 5, 2]), tf.float32),
        la.LinearOperatorCirculant2D(normal(2, 2, 2), tf.float32),
        la.LinearOperatorCirculant3D(normal(2, 1, 2), tf.float32),
        la.LinearOperatorAdjoint(full),
        la.LinearOperatorInversion(full),
        la.LinearOperatorComposition([full, la.LinearOperatorDiag(normal(4))]),
        la.LinearOperatorKronecker([small, pair]),
        la.LinearOperatorBlockDiag([small, pair]),
        la.LinearOperatorBlockLowerTriangular([[small], [small, pair]]),
        la.LinearOperatorLowRankUpdate(full, normal(4, 2), normal(2), normal(4, 2)),
    ]


@program
def test_every_operator(tf):
    x = tf.constant(normal(2, 4, 3))
    return {
        type(operator).__name__: [
            operator.shape.as_list(),
            [operator.is_self_adjoint, operator.is_square],
            operator.to_dense(),
            operator.trace(),
            operator.determinant(),
            operator.log_abs_determinant(),
            [operator.matmul(x, adjoint) for adjoint in (False, True)],
            [operator.solve(x, adjoint) for adjoint in (False, True)],
            operator.matvec(x[..., 0]),
        ]
        for operator in operators(tf)
    }


@program(traced=True)
def test_derived_operators(tf):
    la = tf.linalg
    scale = la.LinearOperatorDiag([1.0, 4.0], is_positive_definite=True)
    wide = la.LinearOperatorFullMatrix(normal(2, 3))
    return [
        scale.cholesky().to_dense(),
        scale.inverse().eigvals(),
        scale.cond(),
        scale.solve(wide).matmul(wide, adjoint_arg=True).to_dense(),
        la.matmul(scale, tf.ones([2, 1])),
        la.LinearOperatorZeros(2, 3, is_square=False, is_self_adjoint=False).matmul(
            tf.ones([3, 1])
        ),
        la.LinearOperatorBlockDiag([scale, scale]).solvevec([tf.ones(2), tf.zeros(2)]),
    ]
