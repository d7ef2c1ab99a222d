"""Matrix and cross products."""

from jtf.ops.backprop import conj, unbroadcast
from jtf.ops.common import widened
from jtf.ops.declare import (
    INDEX,
    PORTABLE,
    REAL,
    SIGNED,
    UNSIGNED,
    Applied,
    Array,
    DType,
    Gradients,
    Operand,
    dt,
    gradient,
    op,
    raw,
    require,
    types,
    xp,
)
from jtf.ops.math.rows import INEXACT

_MIXED = INEXACT | SIGNED | types(dt.uint8)
_SPARSE = types(dt.float32, dt.bfloat16).default(dt.float32)


def matmul(a: Array, b: Array) -> Array:
    """`a @ b` over broadcast batches of matrices. 16-bit floats accumulate in float32."""
    if a.shape[-1] != b.shape[-2]:
        require(False, f"Matrix size-incompatible: {list(a.shape)} times {list(b.shape)}")
    wide = widened(a)
    if wide is not a:
        return matmul(wide, widened(b)).astype(a.dtype)
    if a.ndim > 2 and b.ndim == 2 and a.size:
        return (a.reshape(-1, a.shape[-1]) @ b).reshape(*a.shape[:-1], b.shape[-1])
    return a @ b


def adjoint(matrices: Array) -> Array:
    return matrices.swapaxes(-1, -2).conj()


@op("MatMul(a: T, b: T) -> product: T", runs=PORTABLE, T=INEXACT | INDEX | UNSIGNED)
def matrix_product(
    a: Array,
    b: Array,
    *,
    transpose_a: bool = False,
    transpose_b: bool = False,
    grad_a: bool = False,
    grad_b: bool = False,
) -> Array:
    """`grad_a` and `grad_b` only label the products that belong to a backward pass."""
    if a.ndim != 2 or b.ndim != 2:
        require(False, f"both inputs must be matrices, not {list(a.shape)} and {list(b.shape)}")
    return matmul(a.T if transpose_a else a, b.T if transpose_b else b)


@op("BatchMatMul(x: T, y: T) -> output: T", runs=PORTABLE, fixed={"broadcasts": False},
    T=INEXACT | INDEX)  # fmt: skip
@op("BatchMatMulV2(x: T, y: T) -> output: T", runs=PORTABLE, fixed={"broadcasts": True},
    T=INEXACT | INDEX | UNSIGNED | types(dt.int16))  # fmt: skip
def batch_product(
    x: Array,
    y: Array,
    *,
    adj_x: bool = False,
    adj_y: bool = False,
    grad_x: bool = False,
    grad_y: bool = False,
    broadcasts: bool,
) -> Array:
    require(x.ndim >= 2 and y.ndim >= 2, "both inputs must have rank 2 or more")
    require(broadcasts or x.shape[:-2] == y.shape[:-2], "the batch dimensions must be equal")
    return matmul(adjoint(x) if adj_x else x, adjoint(y) if adj_y else y)


@op("BatchMatMulV3(x: Ta, y: Tb) -> output: Tout", runs=PORTABLE,
    Ta=_MIXED, Tb=_MIXED, Tout=_MIXED - types(dt.int8, dt.uint8))  # fmt: skip
def mixed_batch_product(
    x: Array,
    y: Array,
    *,
    Tout: DType,
    adj_x: bool = False,
    adj_y: bool = False,
    grad_x: bool = False,
    grad_y: bool = False,
) -> Array:
    x, y = x.astype(Tout.numpy), y.astype(Tout.numpy)
    return batch_product(x, y, adj_x=adj_x, adj_y=adj_y, broadcasts=True)


@op("SparseMatMul(a: Ta, b: Tb) -> product: float32", runs=PORTABLE, Ta=_SPARSE, Tb=_SPARSE)
def mostly_zero_product(
    a: Array,
    b: Array,
    *,
    transpose_a: bool = False,
    transpose_b: bool = False,
    a_is_sparse: bool = False,
    b_is_sparse: bool = False,
) -> Array:
    """A dense product; the sparsity attributes are hints about speed."""
    return matrix_product(widened(a), widened(b), transpose_a=transpose_a, transpose_b=transpose_b)


def _factor_gradients(
    product: Array, a: Operand, b: Operand, grad: Operand, flips: Array, needs: Array
) -> Gradients:
    """`product(x, y, flip_x, flip_y)` multiplies as the op does."""
    flip_a, flip_b = flips
    for_a = (b, grad, flip_b, True) if flip_a else (grad, b, False, not flip_b)
    for_b = (grad, a, True, flip_a) if flip_b else (a, grad, not flip_a, False)
    return [product(*factors) if needed else None for factors, needed in zip((for_a, for_b), needs)]


@gradient("MatMul", "SparseMatMul")
def matrix_product_gradient(applied: Applied, grad: Operand) -> Gradients:
    def product(x: Operand, y: Operand, flip_x: bool, flip_y: bool) -> Operand:
        return getattr(raw, applied.op)(x, y, transpose_a=flip_x, transpose_b=flip_y)

    a, b = map(conj, applied.inputs)
    flips = applied.attrs["transpose_a"], applied.attrs["transpose_b"]
    return [
        raw.Cast(part, DstT=x.dtype) if part is not None and part.dtype is not x.dtype else part
        for part, x in zip(_factor_gradients(product, a, b, grad, flips, applied.needs), (a, b))
    ]


@gradient("BatchMatMul", "BatchMatMulV2", "BatchMatMulV3")
def batch_product_gradient(applied: Applied, grad: Operand) -> Gradients:
    def product(x: Operand, y: Operand, flip_x: bool, flip_y: bool) -> Operand:
        return raw.BatchMatMulV2(x, y, adj_x=flip_x, adj_y=flip_y)

    a, b = applied.inputs
    flips = applied.attrs["adj_x"], applied.attrs["adj_y"]
    return [
        None if part is None else unbroadcast(part, x)
        for part, x in zip(_factor_gradients(product, a, b, grad, flips, applied.needs), (a, b))
    ]


@op("Cross(a: T, b: T) -> product: T", runs=PORTABLE, T=REAL)
def cross(a: Array, b: Array) -> Array:
    require(a.shape == b.shape, f"the shapes {list(a.shape)} and {list(b.shape)} must be equal")
    require(a.shape[-1:] == (3,), "the last dimension must have size 3")
    return xp.cross(a, b)


@gradient("Cross")
def cross_gradient(applied: Applied, grad: Operand) -> Gradients:
    a, b = applied.inputs
    return [raw.Cross(b, grad), raw.Cross(grad, a)]
