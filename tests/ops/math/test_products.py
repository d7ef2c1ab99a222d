import ml_dtypes
import numpy as np

import jtf
from jtf.core import dtypes as dt
from tests.harness import Case, f32, i8, i64, normal, op_tests, program

test_products = op_tests(
    {
        "matrices": Case(
            "MatMul", a=normal(3, 2), b=normal(4, 3), transpose_a=True, transpose_b=True
        ).with_gradient(),
        "all 64 bits": Case("MatMul", a=i64([[2**40, 1]]), b=i64([[2**20], [1]])),
        "no depth": Case("MatMul", a=normal(2, 0), b=normal(0, 3)),
        "mismatch": Case("MatMul", a=normal(2, 3), b=normal(2, 3)),
        "batch": Case("BatchMatMul", x=normal(2, 2, 3), y=normal(2, 3, 1)),
        "broadcast": Case("BatchMatMulV2", x=normal(2, 1, 2, 3), y=normal(3, 3, 2)).with_gradient(
            in_jax=False
        ),
        "widening": Case("BatchMatMulV3", x=i8([[100, 100]]), y=i8([[100], [100]]), Tout=dt.int32),
        "mixed": Case("SparseMatMul", a=normal(2, 3, dtype=ml_dtypes.bfloat16), b=normal(3, 2)),
        "cross": Case("Cross", a=normal(2, 3), b=normal(2, 3)).with_gradient(in_jax=False),
        "einsum": Case(
            "Einsum", inputs=[normal(2, 3, 4), normal(2, 4, 5)], equation="bij,bjk->kbi"
        ).with_gradient(),
        "einsum never stretches a label": Case(
            "Einsum", inputs=[normal(1, 2), normal(3)], equation="ij,i->j"
        ),
    }
)


def with_gradients(tf, function, *arrays):
    inputs = [tf.constant(array) for array in arrays]
    with tf.GradientTape() as tape:
        tape.watch(inputs)
        y = function(*inputs)
    return y, tape.gradient(y, inputs, y + 1)


@program
def test_every_transposition(tf):
    a, b = normal(2, 2, dtype=np.complex64), normal(2, 2, dtype=np.complex64)
    results = []
    for p, q in np.ndindex(2, 2):
        flips = {"transpose_a": bool(p), "transpose_b": bool(q)}
        adjoints = {"adj_x": bool(p), "adj_y": bool(q)}
        results += [
            with_gradients(tf, lambda a, b, f=flips: tf.raw_ops.MatMul(a=a, b=b, **f), a, b),
            with_gradients(
                tf, lambda a, b, f=adjoints: tf.raw_ops.BatchMatMulV2(x=a, y=b, **f), a, b
            ),
        ]
    return results


EQUATIONS = {
    "ii->i": [(3, 3)],
    "i->ii": [(3,)],
    "iij->": [(2, 2, 3)],
    "a...b->b...": [(2, 3, 4, 5)],
    "i,j->ij": [(2,), (3,)],
    "ab,cd->ac": [(2, 3), (4, 5)],
    "...ij,...jk->...ik": [(2, 1, 3, 4), (5, 4, 2)],
    "i...j,jk->k...i": [(2, 3, 4), (4, 5)],
    "...i,i->": [(3,), (3,)],
    "iij,jk->ikk": [(2, 2, 3), (3, 2)],
    "ij,jk->ik": [(2, 0), (0, 3)],
}


@program
def test_einsum_equations(tf):
    return {
        equation: with_gradients(
            tf,
            lambda *inputs, e=equation: tf.raw_ops.Einsum(inputs=inputs, equation=e),
            *(normal(*shape) for shape in shapes),
        )
        for equation, shapes in EQUATIONS.items()
    }


def test_retired_versions():
    """TensorFlow runs these only in old graphs."""
    values, indices = jtf.raw_ops.TopK(input=[1, 5, 3], k=2)
    assert (values.numpy().tolist(), indices.numpy().tolist()) == ([5, 3], [1, 2])
    total = jtf.raw_ops.AccumulateNV2(inputs=[f32([1, 2]), f32([3, 4])], shape=[2])
    assert total.numpy().tolist() == [4, 6]
