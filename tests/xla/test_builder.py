"""The builder's ops, against values worked by hand, and what a built computation can do."""

import jax
import numpy as np
import pytest

from jtf.core.errors import InvalidArgumentError
from jtf.xla import ComputationBuilder, Literal

T, F = True, False
M = [[1, 2, 3], [4, 5, 6]]
IMAGE = [[[[1.0, 2, 3], [4, 5, 6]]]]


def binary(op, dtype="s32"):
    b = ComputationBuilder(op)
    getattr(b, op)(b.parameter(0, f"{dtype}[]"), b.parameter(1, f"{dtype}[]"))
    return b.build()


def larger_magnitude():
    b = ComputationBuilder("larger")
    b.max(b.abs(b.parameter(0, "s32[]")), b.abs(b.parameter(1, "s32[]")))
    return b.build()


# Each gives pairs of an op and its value. `c` makes constants.
GROUPS = {
    "arithmetic": lambda b, c: [
        (b.div(c([7, -7]), c(2)), [3, -3]),
        (b.rem(c([7, -7]), c(2)), [1, -1]),
        (b.pow(c([2, -1, 2, 3]), c([10, -3, -1, 0])), [1024, -1, 0, 1]),
        (b.pow(c(2.0), c(3.0)), 8.0),
        (b.add(c(2**40, "s64"), c(1, "s64")), np.int64(2**40 + 1)),
        (b.add(c([T, T, F]), c([T, F, F])), [T, T, F]),
        (b.min(c([T, T]), c([T, F])), [T, F]),
        (b.mul(c(np.zeros((0, 1), np.int32)), c([[1, 2]])), np.zeros((0, 2), np.int32)),
        (b.and_(c(6), b.not_(c(2))), 4),
        (b.shift_right_logical(c(-1), c(28)), 15),
        (b.shift_right_arithmetic(c(-16), c(2)), -4),
        (b.round(c([0.5, -2.5, 1.4])), [1.0, -3.0, 1.0]),
        (b.abs(b.conj(b.complex(c(3.0), c(4.0)))), 5.0),
        (b.is_finite(b.reciprocal_f32(c([0.0, 2.0]))), [F, T]),
        (b.convert_element_type(c([0.0, 0.5]), "pred"), [F, T]),
        (b.bitcast_convert_type(c(1.0), "s32"), 0x3F800000),
        (b.reduce_precision(c(1.0625), 8, 2), 1.0),
        (b.clamp(c(2), c(M), c(5)), [[2, 2, 3], [4, 5, 5]]),
        (b.select(c([T, F]), c([1, 2]), c([3, 4])), [1, 4]),
        (b.select(c(F), c((1, [2.0])), c((3, [4.0]))), (3, [4.0])),
    ],
    "shapes": lambda b, c: [
        (b.broadcast(c([1, 2]), [2]), [[1, 2], [1, 2]]),
        (b.reshape(c(M), [3, 2]), [[1, 2], [3, 4], [5, 6]]),
        (b.reshape(c(M), [1, 0], [6]), [1, 4, 2, 5, 3, 6]),
        (b.collapse(c([M]), [1, 2]), [[1, 2, 3, 4, 5, 6]]),
        (b.rev(b.transpose(c(M), [1, 0]), [0]), [[3, 6], [2, 5], [1, 4]]),
        (b.pad(c([1, 2, 3]), c(0), [(1, -1, 1)]), [0, 1, 0, 2, 0]),
        (b.slice_in_dim(c(M), 0, 3, 2, 1), [[1, 3], [4, 6]]),
        (b.dynamic_slice(c(M), c([-1, 5]), [1, 2]), [[2, 3]]),
        (b.dynamic_update_slice(c([1, 2, 3]), c([9]), [c(1)]), [1, 9, 3]),
        (b.concat_in_dim([c([1]), c([2, 3])], 0), [1, 2, 3]),
        (b.sort(c([3, 1, 2])), [1, 2, 3]),
        (b.get_tuple_element(b.tuple([c((1, 2)), c((3, (4,)))]), 1), (3, (4,))),
    ],
    "products": lambda b, c: [
        (b.dot(c(M), c([1, 0, 1])), [4, 10]),
        (b.conv(c(IMAGE), c([[[[1.0, -2]]]]), [1, 1], "VALID"), [[[[-3.0, -4], [-6, -7]]]]),
        (b.conv(c(IMAGE), c([[[[1.0, 1]]]]), [2, 1], "SAME"), [[[[3.0, 5, 3]]]]),
        (
            b.conv_general_dilated(c([[[1.0, 2]]]), c([[[1.0]]]), [1], [(1, 0)], [2]),
            [[[0.0, 1, 0, 2]]],
        ),
        (
            b.batch_norm_training(c([[1.0], [5]]), c([3.0]), c([1.0]), 0, 1),
            ([[-2.0], [4]], [3.0], [4.0]),
        ),
        (b.batch_norm_inference(c([[5.0]]), c([3.0]), c([1.0]), c([3.0]), c([3.0]), 1, 1), [[4.0]]),
        (
            b.batch_norm_grad(c([[2.0], [4]]), c([8.0]), c([3.0]), c([1.0]), c([[0.0], [2]]), 3, 1),
            ([[-3.0], [3]], [1.0], [2.0]),
        ),
    ],
    "reductions": lambda b, c: [
        (b.reduce(c(M), c(0), binary("add"), [0]), [5, 7, 9]),
        (b.reduce_all(c([3, -9]), c(0), larger_magnitude()), 9),
        (b.reduce_all(c([], "f32"), c(7.0), binary("max", "f32")), 7.0),
        (b.is_finite(b.reduce_all(c([np.nan] + [1.0] * 5000), c(0.0), binary("max", "f32"))), F),
        (b.reduce_window(c([1, 2, 3]), c(0), binary("add"), [2], [1], "SAME"), [3, 5, 3]),
        (b.reduce_window(c([1, -5, 3]), c(0), larger_magnitude(), [2], [1], "VALID"), [5, 5]),
        (b.map([c(M), c(M)], binary("eq")), [[T] * 3] * 2),
        (b.call(binary("sub"), [c(5), c(3)]), 2),
        (
            b.select_and_scatter(
                c([-1, -9, -3, -2]),
                binary("ge"),
                [3],
                [1],
                "SAME",
                c([1, 2, 4, 8]),
                c(0),
                binary("add"),
            ),
            [3, 0, 0, 12],
        ),
    ],
}


@pytest.mark.parametrize("group", GROUPS)
def test_values_and_shapes(group):
    b = ComputationBuilder(group, die_immediately_on_error=True)
    ops, expected = zip(*GROUPS[group](b, b.constant))
    assert [op.shape for op in ops] == [Literal(value).shape for value in expected]
    b.tuple(ops)
    assert list(b.build()()) == [Literal(value) for value in expected]


@pytest.mark.parametrize(
    "call",
    [
        lambda b, c: b.reshape(c(M), [4]),
        lambda b, c: b.collapse(c([M]), [0, 2]),
        lambda b, c: b.slice(c([1]), [0], [2]),
        lambda b, c: b.dot(c(M), c(M)),
        lambda b, c: b.dot(c([1]), c([1.0])),
        lambda b, c: b.exp(c(1)),
        lambda b, c: b.neg(1),
        lambda b, c: b.select(c(1), c(1), c(1)),
        lambda b, c: b.any(c([1])),
        lambda b, c: b.constant_r1(1),
        lambda b, c: b.constant("text"),
        lambda b, c: b.get_tuple_element(c((1,)), 1),
        lambda b, c: b.reduce(c(M), c(0), binary("add"), [2]),
        lambda b, c: b.reduce(c(M), c(0), binary("lt"), [0]),
        lambda b, c: b.while_(binary("lt"), binary("add"), c(0)),
        lambda b, c: b.rng_normal(c(0), c(1), "s32[2]"),
        lambda b, c: b.parameter(0, "f33[2]"),
    ],
)
def test_bad_calls_are_deferred(call):
    b = ComputationBuilder("bad")
    call(b, b.constant)
    with pytest.raises(InvalidArgumentError, match="in computation 'bad'"):
        b.build()


def power():
    """x ** n, by a loop."""
    b, state = ComputationBuilder("power"), "(s64[], f32[], f32[])"
    test = b.create_sub_builder("test")
    test.gt(test.get_tuple_element(test.parameter(0, state), 0), test.constant(0, "s64"))
    body = b.create_sub_builder("body")
    parameter = body.parameter(0, state)
    n, x, product = (body.get_tuple_element(parameter, index) for index in range(3))
    body.tuple([body.sub(n, body.constant(1, "s64")), x, body.mul(product, x)])
    init = b.tuple([b.parameter(1, "s64[]"), b.parameter(0, "f32[]", "x"), b.constant(1.0)])
    b.get_tuple_element(b.while_(test.build(), body.build(), init), 2)
    return b.build()


def test_a_loop_runs_and_shows_its_stablehlo():
    computation = power()
    assert repr(computation) == "power(f32[], s64[]) -> f32[]"
    assert computation(2, 10) == Literal(1024.0)
    text = computation.stablehlo()
    assert "stablehlo.while" in text
    assert "tensor<i64>" in text
    for args in [(2,), (np.float64(2), 1), ([2], 1), (2, 0.5)]:
        with pytest.raises(InvalidArgumentError):
            computation(*args)


def test_jax_can_call_batch_and_differentiate():
    computation = power()
    assert jax.jit(computation)(2.0, 3) == 8
    assert jax.grad(computation)(2.0, 3) == 12
    assert jax.vmap(computation, (None, 0))(2.0, np.int32([1, 4])).tolist() == [2, 16]
    b = ComputationBuilder("pool")
    pooled = b.reduce_window(
        b.parameter(0, "f32[3]"), b.constant(-np.inf), binary("max", "f32"), [2], [1], "VALID"
    )
    b.reduce_all(pooled, b.constant(0.0), binary("add", "f32"))
    assert jax.grad(b.build().jax_function)(np.float32([1, 5, 2])).tolist() == [0, 2, 0]


def test_random_ops():
    b = ComputationBuilder("random")
    c = b.constant
    normal = b.rng_normal(c(5.0), c(2.0), "f32[4000]")
    whole, real = (
        b.rng_uniform(c(-2), c(2), "s32[4000]"),
        b.rng_uniform(c(1.0), c(3.0), "f32[4000]"),
    )
    b.tuple([normal, whole, real, b.rng_bernoulli(c(0.25), "s32[4000]")])
    assert not b.is_constant(normal)
    computation = b.build()
    normal, whole, real, coins = computation().numpy()
    found = [normal.mean(), normal.std(), real.mean(), 4 * coins.mean()]
    np.testing.assert_allclose(found, [5, 2, 2, 1], atol=0.25)
    assert set(whole.tolist()) == {-2, -1, 0, 1}
    assert 1 <= real.min() <= real.max() < 3
    assert not np.array_equal(computation().numpy()[0], normal)


def test_constants_can_be_computed_while_building():
    b = ComputationBuilder("queries")
    known, x = b.neg(b.constant(3)), b.parameter(0, "s32[]")
    assert b.compute_constant(known) == Literal(-3)
    assert [b.is_constant(op) for op in (known, x, b.add(known, x))] == [T, F, F]
