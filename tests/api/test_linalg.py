import numpy as np

from tests.harness import f32, normal, program

SQUARE = normal(2, 3, 3) + 3 * np.eye(3, dtype=np.float32)
POSITIVE = SQUARE @ SQUARE.swapaxes(1, 2)
RHS = normal(2, 3, 2)


@program(traced=True)
def test_products(tf):
    a, z = tf.constant(normal(2, 3, 4)), tf.constant(normal(2, 3, 3, dtype=np.complex64))
    return [
        tf.matmul(z, z, transpose_a=True, adjoint_b=True),
        tf.matmul(z[0], z[1], adjoint_a=True),
        tf.matmul(np.int8([[100]]), np.int8([[100]]), output_type=tf.int32),
        tf.linalg.matvec(a, [1.0, 2.0, 3.0], transpose_a=True),
        tf.tensordot(a, normal(3, 4, 2), 2),
        tf.tensordot(a, a, [[-1, 0], [2, 0]]),
        tf.tensordot(a[0, 0], a[0, 1], 0),
        tf.einsum("bij, bkj", a, a),
        tf.einsum("...ij,...kj,k,i->...", a, a, f32([1, 2, 3]), f32([4, 5, 6])),
        tf.linalg.cross(SQUARE[0], SQUARE[1]),
    ]


@program
def test_products_with_unknown_sizes(tf):
    @tf.function(input_signature=[tf.TensorSpec([None, None, 4]), tf.TensorSpec(None)])
    def multiply(a, b):
        known = tf.tensordot(a, tf.ones([4, 5]), 1)
        assert known.shape.as_list() == [None, None, 5]
        return known, tf.tensordot(b, a, [[0], [0]]), tf.linalg.matrix_transpose(b)

    return multiply(normal(2, 3, 4), normal(2, 5))


@program(traced=True)
def test_structure_and_norms(tf):
    x, la = tf.constant(SQUARE), tf.linalg
    return [
        la.diag(x[0], k=1, padding_value=7),
        la.diag_part(x, k=(-1, 0), align="LEFT_LEFT"),
        la.set_diag(x, tf.zeros([2, 3])),
        la.band_part(x, 1, 0),
        la.tensor_diag_part(la.tensor_diag(x[0])),
        la.trace(x),
        la.adjoint(tf.complex(x, x)),
        [tf.norm(x, order, axis) for order in (1, 2, 3, np.inf) for axis in (None, 1)],
        [tf.norm(x, order, (-1, 0), True) for order in ("fro", 1, 2, np.inf)],
        la.normalize(x, axis=-1),
        la.global_norm([x, RHS]),
    ]


@program(traced=True)
def test_solvers(tf):
    la, square, rhs = tf.linalg, tf.constant(SQUARE), tf.constant(RHS)
    factors, order = la.lu(square[:, ::-1])
    return [
        la.solve(square, rhs),
        la.cholesky_solve(la.cholesky(POSITIVE), rhs),
        la.lstsq(rhs, square, 0.5),
        la.lstsq(la.adjoint(rhs), rhs[:, :2]),
        la.lu_solve(factors, order, rhs),
        la.lu_matrix_inverse(factors, order),
        la.lu_reconstruct(factors, order),
        la.tridiagonal_solve(square, rhs[..., 0], "matrix"),
        la.tridiagonal_solve((rhs[0, 0], square[0, 0], rhs[0, 1]), rhs[0], "sequence"),
        la.tridiagonal_matmul(square, rhs, "matrix"),
        la.logdet(POSITIVE),
        la.pinv(rhs),
        la.matrix_rank([[1.0, 2.0], [2.0, 4.0]]),
        la.eigh_tridiagonal(tf.range(3.0), tf.ones(2), select="i", select_range=(1, 2)),
    ]


@program(traced=True)
def test_matrix_exponential(tf):
    x = tf.constant(np.float64(SQUARE) * [[[0.1]], [[3]]])
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = tf.linalg.expm(x)
    return y, tape.gradient(y, x)
