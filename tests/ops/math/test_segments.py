import numpy as np
import pytest

import jtf
from tests.harness import Case, f32, i32, i64, normal, op_tests

DATA = f32([[1, 0], [1, 3], [-2, 0], [5, 0]])
SORTED, UNSORTED, PICKS = i32([0, 0, 2, 2]), i64([2, 2, -1, 0]), i32([3, 0, 3, 1])
MANY = np.arange(3000, dtype=np.int32) * 7 % 11 - 1

test_segments = op_tests(
    {
        name: Case(
            f"Segment{name}", data=DATA + (name == "Prod"), segment_ids=SORTED
        ).with_gradient(in_jax=False)
        for name in ["Sum", "Prod", "Mean", "Max", "Min"]
    }
    | {
        f"unsorted {name}": Case(
            f"UnsortedSegment{name}", data=DATA, segment_ids=UNSORTED, num_segments=i32(4)
        ).with_gradient()
        for name in ["Sum", "Prod", "Max", "Min"]
    }
    | {
        "large": Case(
            "UnsortedSegmentSum", data=normal(3000, 3), segment_ids=MANY, num_segments=i32(10)
        ),
        "NaN": Case(
            "UnsortedSegmentMax",
            data=f32([np.nan, 1, 2]),
            segment_ids=i32([0, 0, 1]),
            num_segments=i32(2),
        ),
        "id too large": Case(
            "UnsortedSegmentSum", data=DATA, segment_ids=UNSORTED, num_segments=i32(2)
        ),
        "many short runs": Case(
            "SegmentMax", data=normal(1500, 3), segment_ids=np.sort(np.arange(1500) ** 2 % 401)
        ),
        "not sorted": Case("SegmentSum", data=DATA, segment_ids=PICKS),
        "no rows": Case("SegmentMean", data=DATA[:0], segment_ids=i32([])),
    }
)

PAIRS = {"indices": PICKS, "segment_ids": SORTED}

test_sparse_segments = op_tests(
    {
        case.op: case
        for name in ["SparseSegmentSum", "SparseSegmentMean", "SparseSegmentSqrtN"]
        for case in [
            Case(name, data=DATA, **PAIRS).with_gradient(in_jax=False),
            Case(f"{name}WithNumSegments", data=DATA, **PAIRS, num_segments=i32(4)),
            Case(f"{name}Grad", grad=DATA[:3], **PAIRS, output_dim0=i32(5)),
            Case(f"{name}GradV2", grad=DATA[:3], **PAIRS, dense_output_dim0=i32(5)),
        ]
    }
    | {"bad index": Case("SparseSegmentSum", data=DATA[:3], **PAIRS)}
)

LOWEST = np.iinfo(np.int32).min


# TensorFlow has no CPU kernel for these ops; the values follow from their definition.
@pytest.mark.parametrize(
    ("op", "expected"),
    [
        ("SegmentSumV2", [5, 0, 4]),
        ("SegmentProdV2", [6, 1, 4]),
        ("SegmentMaxV2", [3, LOWEST, 4]),
        ("SegmentMinV2", [2, ~LOWEST, 4]),
    ],
)
def test_counted_segments(op, expected):
    reduce = getattr(jtf.raw_ops, op)
    result = reduce(data=[2, 3, 4, 9], segment_ids=[0, 0, 2, 3], num_segments=3)
    assert result.numpy().tolist() == expected
