import numpy as np

from tests.harness import Case, f32, i32, i64, normal, op_tests

WORDS = np.array([[b"a", b"b\0"], [b"", b"dd"]], object)
COMPLEX = (normal(2, 3) + 2j * normal(3, 2).T).astype(np.complex64)
EMPTY = np.zeros((0, 4), np.float32)

SHAPES = {
    "shape": Case("Shape", input=normal(2, 0, 3), out_type="int64"),
    "shapes": Case("ShapeN", input=[normal(2, 3), f32(1)]),
    "size of strings": Case("Size", input=WORDS),
    "rank": Case("Rank", input=normal(2, 3)),
    "reshape": Case("Reshape", tensor=normal(2, 6), shape=i32([3, -1, 2])).with_gradient(),
    "reshape empty": Case("Reshape", tensor=EMPTY, shape=i64([-1, 0, 2])),
    "reshape misfit": Case("Reshape", tensor=normal(5), shape=i32([2, -1])),
    "reshape negative": Case("Reshape", tensor=normal(4), shape=i32([-2, 2])),
    "expand": Case("ExpandDims", input=normal(2, 3), axis=i32(-1)).with_gradient(),
    "expand too far": Case("ExpandDims", input=normal(2), axis=i32(2)),
    "squeeze": Case("Squeeze", input=normal(1, 2, 1), axis=[-1]).with_gradient(),
    "squeeze wide axis": Case("Squeeze", input=normal(1, 2), axis=[1]),
    "ensure": Case("EnsureShape", input=normal(2, 3), shape=[None, 3]).with_gradient(),
    "ensure fails": Case("EnsureShape", input=normal(2, 3), shape=[None, 2]),
    "transpose": Case("Transpose", x=normal(2, 3, 4), perm=i32([1, 2, 0])).with_gradient(),
    "transpose repeats": Case("Transpose", x=normal(2, 2), perm=i32([1, 1])),
    "conjugate": Case("ConjugateTranspose", x=COMPLEX, perm=i64([1, 0])),
    "broadcast": Case("BroadcastTo", input=normal(3, 1), shape=i32([2, 3, 4])).with_gradient(),
    "broadcast misfit": Case("BroadcastTo", input=normal(3), shape=i32([3, 2])),
    "broadcast args": Case("BroadcastArgs", s0=i32([2, 1, 0]), s1=i32([3, 1])),
    "broadcast args misfit": Case("BroadcastArgs", s0=i32([2]), s1=i32([3])),
    "gradient args": Case("BroadcastGradientArgs", s0=i32([2, 1, 1]), s1=i32([1, 3])),
    "gradient args equal": Case("BroadcastGradientArgs", s0=i32([1, 2]), s1=i32([1, 2])),
    "tile": Case("Tile", input=normal(2, 3), multiples=i64([2, 3])).with_gradient(),
    "tile to nothing": Case("Tile", input=WORDS, multiples=i32([0, 2])),
    "select rows": Case(
        "Select", condition=normal(3) > 0, x=normal(3, 2), y=-normal(3, 2)
    ).with_gradient(),
    "select broadcast": Case(
        "SelectV2", condition=normal(3) > 0, t=normal(2, 1), e=f32(5)
    ).with_gradient(),
    "select strings": Case(
        "SelectV2", condition=np.array(True), t=WORDS[0, 1, ...], e=WORDS[0, 0, ...]
    ),
}
test_shapes = op_tests(SHAPES)

IDENTITIES = {
    **{
        name: Case(name, input=normal(3))
        for name in (
            "Snapshot",
            "GuaranteeConst",
            "PreventGradient",
            "StopGradient",
            "DebugGradientIdentity",
        )
    },
    "copy": Case("DeepCopy", x=WORDS),
    "bitcast narrower": Case("Bitcast", input=f32([1, -1e-40]), type="uint8"),
    "bitcast wider": Case("Bitcast", input=i32([[1, 2], [3, -4]]), type="int64"),
    "bitcast from complex": Case("Bitcast", input=COMPLEX, type="int64"),
    "bitcast to complex": Case("Bitcast", input=normal(3, 2), type="complex64"),
    "bitcast misfit": Case("Bitcast", input=i32([1, 2, 3]), type="int64"),
}
test_identities = op_tests(IDENTITIES)

CREATION = {
    "fill": Case("Fill", dims=i32([2, 3]), value=f32(1.5)).with_gradient(),
    "fill strings": Case("Fill", dims=i64([2]), value=WORDS[0, 1, ...]),
    "fill negative": Case("Fill", dims=i32([-1]), value=f32(1)),
    "empty": Case("Empty", shape=i32([2, 2]), dtype="int64", init=True),
    "zeros like strings": Case("ZerosLike", x=WORDS),
    "zeros like": Case("ZerosLike", x=f32([np.nan, 1])),
    "ones like": Case("OnesLike", x=COMPLEX),
    "range": Case("Range", start=i64(2**40), limit=i64(-3), delta=i64(-(2**38))),
    "range of floats": Case("Range", start=f32(0.1), limit=f32(1), delta=f32(0.1)),
    "long range": Case("Range", start=f32(-3), limit=f32(500), delta=f32(0.1)),
    "rounded length": Case("Range", start=np.array(1.0), limit=np.array(1.3), delta=np.array(0.1)),
    "range backwards": Case("Range", start=i32(3), limit=i32(1), delta=i32(1)),
    "linspace": Case("LinSpace", start=f32(1), stop=f32(-2), num=i32(7)),
    "linspace of one": Case("LinSpace", start=f32(1), stop=f32(2), num=i32(1)),
    "one hot": Case(
        "OneHot",
        indices=i64([[0, -1], [2**32 + 1, 2]]),
        depth=i32(3),
        on_value=f32(2),
        off_value=f32(-1),
        axis=1,
    ),
    "one hot of bytes": Case(
        "OneHot", indices=np.uint8([3, 255]), depth=i32(300), on_value=i32(1), off_value=i32(0)
    ),
}
test_creation = op_tests(CREATION)
