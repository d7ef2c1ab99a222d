"""`ComputationBuilder`, with the ops on tuples, control flow, random numbers and batch norm."""

from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
from jax import lax

from jtf.core.context import Array, require
from jtf.core.graph import CALL, Value
from jtf.xla.computation import Computation
from jtf.xla.recording import Op, array_shape, checked_dimensions, deferred, require_one_type
from jtf.xla.reductions import ReductionOps, require_signature
from jtf.xla.shapes import F32, PRED, S64, Shape


def _constant_of_rank(rank: int) -> Any:
    def constant(self: "ComputationBuilder", value: Any, dtype: Any = None) -> Op:
        result = self.constant(value, dtype)
        require(array_shape(result).rank == rank, f"{result.shape} does not have rank {rank}")
        return result

    constant.__name__ = f"constant_r{rank}"
    return deferred(constant)


def _values(operands: Sequence[Op]) -> list[Value]:
    require(all(isinstance(each, Op) for each in operands), "wrap each value with `constant`")
    return [value for each in operands for value in each.values]


def _dtypes(values: Sequence[Value]) -> tuple[Any, ...]:
    return tuple(value.dtype for value in values)


class ComputationBuilder(ReductionOps):
    """Builds a statically shaped computation. Its result is the op added last.

    Each op's shape is inferred at once. A bad call gives a dummy op, and `build` raises the first
    such error, unless `die_immediately_on_error` is set.
    """

    constant_r0, constant_r1, constant_r2 = map(_constant_of_rank, range(3))

    @deferred
    def tuple(self, elements: Sequence[Op]) -> Op:
        values = _values(elements)
        return Op(self, Shape.of((*elements,)), values)

    @deferred
    def get_tuple_element(self, operand: Op, index: int) -> Op:
        shapes = Shape.of(operand).elements
        require(0 <= index < len(shapes), f"{operand.shape} has no tuple element {index}")
        start = sum(len(shape.leaves) for shape in shapes[:index])
        return Op(self, shapes[index], operand.values[start : start + len(shapes[index].leaves)])

    @deferred
    def call(self, computation: Computation, operands: Sequence[Op]) -> Op:
        inputs = _values(operands)
        function = require_signature(computation, [each.shape for each in operands]).function
        attrs = {"f": function, "Tin": _dtypes(inputs), "Tout": _dtypes(function.outputs)}
        return Op(self, computation.result_shape, self._node(CALL, inputs, attrs, "call"))

    @deferred
    def while_(self, condition: Computation, body: Computation, init: Op) -> Op:
        inputs = _values([init])
        attrs = {
            "cond": require_signature(condition, [init.shape], Shape(PRED)).function,
            "body": require_signature(body, [init.shape], init.shape).function,
            "T": _dtypes(inputs),
        }
        return Op(self, init.shape, self._node("While", inputs, attrs, "while"))

    @deferred
    def cross_replica_sum(self, operand: Op) -> Op:
        """A computation has one replica, so this is the operand."""
        return Op(self, array_shape(operand), operand.values)

    def _drawn(self, op: str, shape: Shape) -> Op:
        sizes = self.constant(list(shape.dimensions), S64).values
        return Op(self, shape, self._node(op, sizes, {"T": S64, "dtype": shape.dtype}, "rng"))

    @deferred
    def rng_normal(self, mu: Op, sigma: Op, shape: Any) -> Op:
        shape = _random_shape(shape, mu, sigma)
        require(shape.dtype.is_floating, f"{shape} is not floating-point")
        return self.add(self.mul(self._drawn("RandomStandardNormal", shape), sigma), mu)

    @deferred
    def rng_uniform(self, a: Op, b: Op, shape: Any) -> Op:
        """In [a, b)."""
        shape = _random_shape(shape, a, b)
        require(shape.dtype.is_floating or shape.dtype.is_integer, f"{shape} is not a real type")
        if shape.dtype.is_floating:
            return self._lowered("rng", _stretched, self._drawn("RandomUniform", shape), a, b)
        halves = self._drawn("RandomUniform", Shape("f64", (2, *shape.dimensions)))
        return self._lowered("rng", _whole_numbers, halves, a, b)

    @deferred
    def rng_bernoulli(self, mean: Op, shape: Any) -> Op:
        """Ones with the probability `mean`, and otherwise zeros."""
        shape = Shape.of(shape)
        require(not array_shape(mean).rank, f"the mean is {mean.shape}, not a scalar")
        draws = self._drawn("RandomUniform", Shape(F32, shape.dimensions))
        hits = self.lt(draws, self.convert_element_type(mean, F32))
        return self.convert_element_type(hits, shape.dtype)

    @deferred
    def batch_norm_training(
        self, operand: Op, scale: Op, offset: Op, epsilon: float, feature_index: int
    ) -> Op:
        """The tuple (output, mean, variance)."""
        axes = _other_axes(operand, feature_index, scale, offset)

        def lowering(x: Array, scale: Array, offset: Array) -> Any:
            mean, variance = x.mean(axes), x.var(axes)
            return _normalized(x, (scale, offset, mean, variance), epsilon, axes), mean, variance

        return self._lowered("batch_norm_training", lowering, operand, scale, offset)

    @deferred
    def batch_norm_inference(
        self,
        operand: Op,
        scale: Op,
        offset: Op,
        mean: Op,
        variance: Op,
        epsilon: float,
        feature_index: int,
    ) -> Op:
        vectors = scale, offset, mean, variance
        axes = _other_axes(operand, feature_index, *vectors)
        return self._lowered(
            "batch_norm", lambda x, *rest: _normalized(x, rest, epsilon, axes), operand, *vectors
        )

    @deferred
    def batch_norm_grad(
        self,
        operand: Op,
        scale: Op,
        batch_mean: Op,
        batch_var: Op,
        grad_output: Op,
        epsilon: float,
        feature_index: int,
    ) -> Op:
        """The gradients of training's (operand, scale, offset)."""
        vectors = scale, batch_mean, batch_var
        axes = _other_axes(operand, feature_index, *vectors)
        require(array_shape(grad_output) == operand.shape, f"the gradient must be {operand.shape}")

        def lowering(x: Array, grad: Array, *per_feature: Array) -> Any:
            scale, mean, variance = (jnp.expand_dims(v, axes) for v in per_feature)
            factor = lax.rsqrt(variance + epsilon)
            unit = (x - mean) * factor
            through_statistics = grad.mean(axes, keepdims=True)
            through_statistics += unit * (grad * unit).mean(axes, keepdims=True)
            grad_x = scale * factor * (grad - through_statistics)
            return grad_x, (grad * unit).sum(axes), grad.sum(axes)

        return self._lowered("batch_norm_grad", lowering, operand, grad_output, *vectors)


def _random_shape(given: Any, *parameters: Op) -> Shape:
    shape = Shape.of(given)
    fits = all(array_shape(each) == Shape(shape.dtype) for each in parameters)
    require(fits, f"the parameters of a random {shape} must be scalars of its element type")
    return shape


def _stretched(unit: Array, low: Array, high: Array) -> Array:
    """Rounding could otherwise reach the upper bound."""
    return jnp.minimum(low + unit * (high - low), jnp.nextafter(high, low))


def _whole_numbers(halves: Array, low: Array, high: Array) -> Array:
    upper, lower = (halves * 2.0**32).astype(jnp.uint64)
    span = high.astype(jnp.uint64) - low.astype(jnp.uint64)
    return low + ((upper << 32 | lower) % jnp.maximum(span, 1)).astype(low.dtype)


def _other_axes(operand: Op, feature_index: int, *vectors: Op) -> tuple[int, ...]:
    require_one_type(operand, *vectors)
    shape = operand.shape
    require(shape.dtype.is_floating, f"{shape} is not floating-point")
    checked_dimensions([feature_index], shape)
    expected = Shape(shape.dtype, (shape.dimensions[feature_index],))
    require(
        all(v.shape == expected for v in vectors), f"each per-feature operand must be {expected}"
    )
    return tuple(axis for axis in range(shape.rank) if axis != feature_index)


def _normalized(x: Array, vectors: Sequence[Array], epsilon: float, axes: Sequence[int]) -> Array:
    scale, offset, mean, variance = (jnp.expand_dims(v, axes) for v in vectors)
    return (x - mean) * lax.rsqrt(variance + epsilon) * scale + offset
