import numpy as np

from tests.harness import Case, f32, i32, i64, normal, op_tests

WORDS = np.array([[b"a", b"b\0"], [b"", b"dd"]], object)

JOINING = {
    "concat": Case(
        "ConcatV2", values=[normal(2, 1), normal(2, 0), normal(2, 3)], axis=i32(-1)
    ).with_gradient(),
    "concat misfit": Case("ConcatV2", values=[normal(2, 1), normal(3, 1)], axis=i32(1)),
    "old concat": Case(
        "Concat", concat_dim=i32(0), values=[normal(1, 2), normal(2, 2)]
    ).with_gradient(),
    "offsets": Case(
        "ConcatOffset", concat_dim=i32(1), shape=[i32([2, 3]), i32([2, 4]), i32([2, 1])]
    ),
    "pack": Case("Pack", values=[normal(2, 3), -normal(2, 3)], axis=-1).with_gradient(),
    "pack strings": Case("Pack", values=[WORDS[0, 0, ...], WORDS[0, 1, ...]]),
    "unpack": Case("Unpack", value=normal(2, 3), num=3, axis=1).with_gradient(),
    "unpack strings": Case("Unpack", value=WORDS[0], num=2),
    "split": Case("Split", axis=i32(1), value=normal(2, 6), num_split=3).with_gradient(),
    "split unevenly": Case("Split", axis=i32(0), value=normal(5), num_split=2),
    "split by sizes": Case(
        "SplitV", value=normal(6, 2), size_splits=i64([1, -1, 0]), axis=i32(0), num_split=3
    ).with_gradient(),
    "sizes fall short": Case(
        "SplitV", value=normal(6), size_splits=i32([1, 2]), axis=i32(0), num_split=2
    ),
}
test_joining = op_tests(JOINING)

PADDING = {
    "pad": Case("Pad", input=normal(2, 3), paddings=i32([[1, 0], [2, 1]])).with_gradient(),
    "pad strings": Case("Pad", input=WORDS, paddings=i64([[1, 0], [0, 1]])),
    "pad negative": Case("Pad", input=normal(3), paddings=i32([[-1, 0]])),
    "pad with value": Case(
        "PadV2", input=i64([2**40]), paddings=i32([[1, 2]]), constant_values=i64(-1)
    ),
    "value has no gradient": Case(
        "PadV2", input=normal(2), paddings=i32([[1, 2]]), constant_values=f32(3)
    ).with_gradient(),
    "reflect": Case(
        "MirrorPad", input=normal(3, 4), paddings=i32([[2, 1], [0, 3]]), mode="REFLECT"
    ).with_gradient(),
    "symmetric": Case(
        "MirrorPad", input=normal(2, 3), paddings=i32([[2, 2], [1, 0]]), mode="SYMMETRIC"
    ).with_gradient(),
    "reflect too far": Case("MirrorPad", input=normal(2), paddings=i32([[2, 0]]), mode="REFLECT"),
    "fold": Case(
        "MirrorPadGrad", input=normal(6, 5), paddings=i32([[2, 1], [1, 1]]), mode="REFLECT"
    ).with_gradient(),
}
test_padding = op_tests(PADDING)

REORDERING = {
    "reverse": Case("ReverseV2", tensor=normal(2, 3, 2), axis=i32([0, -2])).with_gradient(),
    "reverse twice": Case("ReverseV2", tensor=normal(2, 3), axis=i32([1, -1])),
    "old reverse": Case(
        "Reverse", tensor=normal(2, 3), dims=np.array([False, True])
    ).with_gradient(),
    "sequences": Case(
        "ReverseSequence", input=normal(4, 2, 3), seq_lengths=i64([0, 4, 2]), seq_dim=0, batch_dim=2
    ).with_gradient(),
    "sequence too long": Case(
        "ReverseSequence", input=normal(1, 2), seq_lengths=i32([3]), seq_dim=1
    ),
    "roll": Case(
        "Roll", input=normal(3, 5), shift=i32([-7, 1, 3]), axis=i32([1, 0, -1])
    ).with_gradient(),
    "invert": Case("InvertPermutation", x=i32([2, 0, 3, 1])),
    "invert duplicates": Case("InvertPermutation", x=i32([0, 0])),
    "unravel": Case("UnravelIndex", indices=i32([5, 23, 0]), dims=i32([2, 3, 4])),
    "unravel past the end": Case("UnravelIndex", indices=i64(6), dims=i64([2, 3])),
    "unravel negative": Case("UnravelIndex", indices=i32([-1]), dims=i32([2, 3])),
    "map dimensions": Case("DataFormatDimMap", x=i32([0, 1, -1, -4])),
    "map past the end": Case("DataFormatDimMap", x=i32([4, 5])),
    "permute": Case("DataFormatVecPermute", x=i32([[1, 2], [3, 4], [5, 6], [7, 8]])),
    "permute spatial": Case(
        "DataFormatVecPermute", x=i32([1, 2, 3]), src_format="NDHWC", dst_format="NCWDH"
    ),
}
test_reordering = op_tests(REORDERING)

BLOCKS = {
    "to batch": Case(
        "SpaceToBatchND",
        input=normal(2, 3, 4, 2),
        block_shape=i32([2, 3]),
        paddings=i32([[1, 0], [1, 1]]),
    ).with_gradient(),
    "from batch": Case(
        "BatchToSpaceND", input=normal(6, 2, 2), block_shape=i64([3]), crops=i32([[1, 2]])
    ).with_gradient(),
    "indivisible": Case(
        "SpaceToBatchND", input=normal(1, 3), block_shape=i32([2]), paddings=i32([[0, 0]])
    ),
    "old to batch": Case(
        "SpaceToBatch", input=normal(1, 4, 3, 1), paddings=i32([[0, 0], [1, 0]]), block_size=2
    ).with_gradient(),
    "old from batch": Case(
        "BatchToSpace", input=normal(4, 2, 2, 1), crops=i32([[0, 1], [0, 0]]), block_size=2
    ),
    "to depth": Case("SpaceToDepth", input=normal(1, 4, 2, 3), block_size=2).with_gradient(),
    "from depth": Case("DepthToSpace", input=normal(2, 1, 2, 8), block_size=2).with_gradient(),
}
test_blocks = op_tests(BLOCKS)


def _diag(op, diagonal, k, rows=-1, cols=-1, **attrs):
    sizes = {"num_rows": i32(rows), "num_cols": i32(cols)}
    return Case(op, diagonal=diagonal, k=i32(k), padding_value=f32(9), **sizes, **attrs)


DIAGONALS = {
    "diag": Case("Diag", diagonal=normal(2, 2)).with_gradient(),
    "diag part": Case("DiagPart", input=normal(2, 3, 2, 3)).with_gradient(),
    "main": Case("MatrixDiag", diagonal=normal(2, 3)).with_gradient(),
    "one above": _diag("MatrixDiagV2", normal(2, 2), 1, cols=5, rows=2),
    "one below": _diag("MatrixDiagV3", normal(3), -2),
    "band": _diag(
        "MatrixDiagV3", normal(2, 4, 3), [-1, 2], 3, 4, align="LEFT_RIGHT"
    ).with_gradient(),
    "too few rows": _diag("MatrixDiagV3", normal(3), 0, 2, 3),
    "main part": Case("MatrixDiagPart", input=normal(2, 3, 4)).with_gradient(),
    "left parts": Case(
        "MatrixDiagPartV2", input=normal(3, 4), k=i32([-2, 1]), padding_value=f32(7)
    ),
    "parts": Case(
        "MatrixDiagPartV3", input=normal(2, 4, 3), k=i32([-2, 2]), padding_value=f32(7)
    ).with_gradient(),
    "no such diagonal": Case(
        "MatrixDiagPartV3", input=normal(2, 2), k=i32(2), padding_value=f32(0)
    ),
    "set main": Case("MatrixSetDiag", input=normal(2, 3, 2), diagonal=normal(2, 2)).with_gradient(),
    "set one": Case("MatrixSetDiagV2", input=normal(3, 4), diagonal=normal(2), k=i32(2)),
    "set band": Case(
        "MatrixSetDiagV3",
        input=normal(3, 4),
        diagonal=normal(3, 3),
        k=i32([0, 2]),
        align="RIGHT_RIGHT",
    ).with_gradient(),
    "band part": Case(
        "MatrixBandPart", input=normal(2, 3, 4), num_lower=i64(-1), num_upper=i64(1)
    ).with_gradient(),
    "band too wide": Case("MatrixBandPart", input=normal(2, 2), num_lower=i32(3), num_upper=i32(0)),
}
test_diagonals = op_tests(DIAGONALS)
