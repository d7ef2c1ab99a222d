"""PRED, broadcasting, deferred errors and literals: cases P1 to P18, and their neighbours."""

import numpy as np
import pytest

from jtf.core.errors import InvalidArgumentError
from jtf.xla import ComputationBuilder, Literal, Shape

T, F = True, False


@pytest.fixture
def b():
    return ComputationBuilder("test")


def assert_gives(b, expected, dtype=None):
    np.testing.assert_array_equal(b.build()().numpy(), np.array(expected, dtype), strict=True)


@pytest.mark.parametrize("value", [T, F, [T, F, F, T]], ids=["P1", "P2", "P9"])
def test_constants(b, value):
    b.constant(value)
    assert_gives(b, value)


@pytest.mark.parametrize(
    ("op", "expected"),
    [("eq", F), ("ne", T), ("le", F), ("lt", F), ("ge", T), ("gt", T)],
    ids=["P3", "P4", "P5", "P6", "P7", "P8"],
)
def test_comparisons(b, op, expected):
    getattr(b, op)(b.constant(T), b.constant(F), [])
    assert_gives(b, expected)


def test_p10_a_matrix_prints(b):
    b.constant_r2([[F, T, T], [T, F, F]])
    assert str(b.build()()) == "pred[2,3] {\n  { 011 },\n  { 100 }\n}"


@pytest.mark.parametrize(
    ("value", "expected"),
    [([T, F], T), ([F, F], F), ([], F), ([[F] * 3, [F] * 3, [F, F, T]], T), ([[F] * 3] * 3, F)],
    ids=["P11", "P12", "P13", "P14", "P15"],
)
def test_any(b, value, expected):
    b.any(b.constant(value, "pred"))
    assert_gives(b, expected)


def test_p16_a_vector_lines_up_with_one_dimension(b):
    b.add(b.constant([[1, 2, 3], [4, 5, 6]]), b.constant([7, 8, 9]), [1])
    assert_gives(b, [[8, 10, 12], [11, 13, 15]], np.int32)


def test_p17_both_sides_stretch(b):
    b.add(b.constant([1, 2, 3]), b.constant([[5, 6]]), broadcast_dimensions=[0])
    assert_gives(b, [[6, 7], [7, 8], [8, 9]], np.int32)


@pytest.mark.parametrize(
    ("op", "lhs", "rhs", "dimensions"),
    [
        pytest.param("add", "s32[2,3]", "s32[3]", [0], id="P16 sizes"),
        pytest.param("add", "s32[2,3]", "s32[3]", [], id="P16 no list"),
        pytest.param("add", "f32[8,8,8]", "f32[8,8]", [1, 0], id="P18 order"),
        pytest.param("add", "f32[8,8,8]", "f32[8,8]", [0, 0], id="P18 repeat"),
        pytest.param("add", "s32[]", "f32[]", [], id="P18 types"),
        pytest.param("and_", "f32[]", "f32[]", [], id="P18 and"),
        ("add", "f32[2,2]", "f32[2,2]", [1, 0]),
        ("add", "f32[2,2]", "f32[2]", [2]),
        ("add", "f32[2,2]", "f32[2]", [-1]),
        ("add", "f32[2]", "f32[]", [0]),
        ("add", "(f32[])", "(f32[])", []),
        ("sub", "pred[]", "pred[]", []),
    ],
)
def test_build_reports_a_bad_call(b, op, lhs, rhs, dimensions):
    result = getattr(b, op)(b.parameter(0, lhs), b.parameter(1, rhs), dimensions)
    b.neg(result)
    b.constant(1)
    with pytest.raises(InvalidArgumentError, match=f"{op.rstrip('_')} in computation 'test'"):
        b.build()


def test_errors_can_be_immediate_and_pass_to_the_parent(b):
    with pytest.raises(InvalidArgumentError, match="cannot hold"):
        ComputationBuilder("strict", die_immediately_on_error=True).constant(2**40)
    inner = b.create_sub_builder("inner")
    inner.neg(b.constant(1))
    b.call(inner.build_and_note_error(), [])
    with pytest.raises(InvalidArgumentError, match="an op of 'test' is used in 'inner'"):
        b.build()


def test_the_result_can_be_chosen_and_parameters_have_no_gaps(b):
    with pytest.raises(InvalidArgumentError, match="no op"):
        b.build()
    b.set_return_value(b.constant(1))
    b.constant(2)
    assert_gives(b, 1, np.int32)
    b.parameter(1, "f32[]")
    with pytest.raises(InvalidArgumentError, match="no gaps"):
        b.build()


@pytest.mark.parametrize("text", ["f32[]", "pred[0,3]", "()", "(bf16[2], (u64[1,2], c64[]))"])
def test_shapes_read_as_they_print(text):
    assert str(Shape.of(text)) == text


@pytest.mark.parametrize(
    ("value", "old", "new"),
    [
        (T, "true", "pred[] true"),
        (-999, "-999", "s32[] -999"),
        (3.14, "3.14", "f32[] 3.14"),
        (1.0, "1", "f32[] 1"),
        (1 / 3, "0.333333343", "f32[] 0.333333343"),
        (1 - 2j, "(1, -2)", "c64[] (1, -2)"),
        ([T, F, T], "{101}", "pred[3] {1, 0, 1}"),
        ([1, 2], "{1, 2}", "s32[2] {1, 2}"),
        (
            [[F, T, T], [T, F, F]],
            "pred[2,3] {\n  { 011 },\n  { 100 }\n}",
            "pred[2,3] {\n  { 0, 1, 1 },\n  { 1, 0, 0 }\n}",
        ),
        ([[1, 2], [3, 4]], *["s32[2,2] {\n  { 1, 2 },\n  { 3, 4 }\n}"] * 2),
        (
            [[[1], [2]], [[3], [4]]],
            "s32[2,2,1] {\n{ { 1 },\n  { 2 } },\n{ { 3 },\n  { 4 } }\n}",
            "s32[2,2,1] {\n{\n  {1},\n  {2}\n},\n{\n  {3},\n  {4}\n}\n}",
        ),
        (
            [[[[1.0, 2], [3, 4]]]],
            "f32[1,1,2,2] {\n  {  /*i0=0*/\n    {  /*i1=0*/\n"
            "      {1, 2},\n      {3, 4}\n    }\n  }\n}",
            "f32[1,1,2,2] {\n{ /*i0=0*/\n{ /*i1=0*/\n  { 1, 2 },\n  { 3, 4 }\n}\n}\n}",
        ),
        ((1.0, 2), "(f32[], s32[]) (\n1,\n2\n)", "(\nf32[] 1,\ns32[] 2\n)"),
    ],
)
def test_literals_print_in_both_forms(value, old, new):
    assert (str(Literal(value)), repr(Literal(value))) == (old, new)
