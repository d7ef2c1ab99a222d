"""The part of the builder that records ops in the IR, infers their shapes and defers errors."""

import functools
import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

import jax

from jtf.compile.settings import exact_jax
from jtf.compile.support import effects_of
from jtf.core import registry
from jtf.core.context import require
from jtf.core.errors import InvalidArgumentError, OpError
from jtf.core.graph import ARGUMENT, Attrs, Body, Function, Value, argument
from jtf.core.resources import ResourceStore
from jtf.ops.control.jax_call import holding
from jtf.xla.computation import Computation
from jtf.xla.literal import Literal
from jtf.xla.shapes import Shape

P = ParamSpec("P")
B = TypeVar("B", bound="Recorder")


@dataclass(frozen=True, eq=False)
class Op:
    """A handle to a value in a builder. One that comes from a failed call has no shape to give."""

    builder: "Recorder"
    known_shape: Shape | None = None
    values: Sequence[Value] = ()
    """One for each array in the shape."""

    @property
    def shape(self) -> Shape:
        if self.known_shape is None:
            raise self.builder.first_error or InvalidArgumentError.because("the op is not valid")
        return self.known_shape

    def __repr__(self) -> str:
        return f"<xla.Op {self.known_shape or 'in error'} of '{self.builder.name}'>"


def deferred(method: Callable[Concatenate[B, P], Op]) -> Callable[Concatenate[B, P], Op]:
    """Makes an op's result the builder's latest, or keeps its error for `build`."""

    @functools.wraps(method)
    def record(self: B, /, *args: P.args, **kwargs: P.kwargs) -> Op:
        if self.first_error is None:
            try:
                for each in jax.tree.leaves((args, tuple(kwargs.values()))):
                    self._require_own(each)
                self._latest = method(self, *args, **kwargs)
                return self._latest
            except (OpError, TypeError, ValueError, IndexError, OverflowError) as error:
                known = error if isinstance(error, OpError) else None
                place = f"  op:     {method.__name__.rstrip('_')} in computation '{self.name}'"
                found = known or InvalidArgumentError.because(str(error))
                self.note_error(
                    type(found).because(found.cause, found.remedy, found.place or place)
                )
        return Op(self)

    return record


def array_shape(operand: Op) -> Shape:
    require(isinstance(operand, Op), f"{operand!r} is not an op", "wrap a value with `constant`")
    require(not operand.shape.is_tuple, f"an array is needed, not the tuple {operand.shape}")
    return operand.shape


def require_one_type(*operands: Op) -> None:
    shapes = list(map(array_shape, operands))
    require(
        len({shape.dtype for shape in shapes}) == 1,
        f"the operands {', '.join(map(str, shapes))} differ in element type",
        "nothing is promoted: use convert_element_type",
    )


def checked_dimensions(dimensions: Iterable[int], shape: Shape) -> tuple[int, ...]:
    found = tuple(dimensions)
    are_valid = len(set(found)) == len(found) and all(0 <= each < shape.rank for each in found)
    require(are_valid, f"{list(found)} are not distinct dimensions of {shape}")
    return found


class Recorder:
    def __init__(self, name: str, die_immediately_on_error: bool = False) -> None:
        self.name, self.die_immediately_on_error = name, die_immediately_on_error
        self.first_error: OpError | None = None
        self._parent: Recorder | None = None
        self._parameters: dict[int, Op] = {}
        self._latest: Op | None = None
        self._result: Op | None = None
        self._numbers = itertools.count()

    def create_sub_builder(self, name: str) -> Self:
        """A builder for a reducer or a loop's body."""
        builder = type(self)(name, self.die_immediately_on_error)
        builder._parent = self
        return builder

    def note_error(self, error: OpError) -> None:
        if self.die_immediately_on_error:
            raise error from None
        self.first_error = self.first_error or error

    def set_return_value(self, operand: Op) -> None:
        """Chooses the result, which is otherwise the op added last."""
        self._result = operand

    def build(self, root: Op | None = None) -> Computation:
        """The computation so far. Raises the first error of any call."""
        if self.first_error:
            raise self.first_error
        numbers = sorted(self._parameters)
        require(
            numbers == list(range(len(numbers))),
            f"the parameters of '{self.name}' are numbered {numbers}",
            "number them from 0, with no gaps",
        )
        parameters = [self._parameters[number] for number in numbers]
        return self._computation(parameters, root or self._result or self._latest)

    def build_and_note_error(self) -> Computation | None:
        """Builds a sub-builder. An error goes to the parent, whose `build` will report it."""
        try:
            return self.build()
        except OpError as error:
            if self._parent is None:
                raise
            self._parent.note_error(error)
            return None

    def _computation(self, parameters: Sequence[Op], result: Op | None) -> Computation:
        if not isinstance(result, Op):
            raise InvalidArgumentError.because(f"computation '{self.name}' has no op as its result")
        self._require_own(result)
        body = Body([value for each in parameters for value in each.values], result.values)
        return Computation(Function(self.name, body), [p.shape for p in parameters], result.shape)

    def _require_own(self, operand: Any) -> None:
        if isinstance(operand, Op) and operand.builder is not self:
            raise InvalidArgumentError.because(
                f"an op of '{operand.builder.name}' is used in '{self.name}'",
                "pass the value in as a parameter",
            )

    def get_shape(self, operand: Op) -> Shape:
        return operand.shape

    def is_constant(self, operand: Op) -> bool:
        """Whether the value depends on no parameter and no random op."""
        nodes = self._computation([], operand).function.nodes
        sources = [*operand.values, *(value for node in nodes for value in node.inputs)]
        return not any(v.node.op == ARGUMENT or effects_of(v.node) for v in sources)

    def compute_constant(self, operand: Op) -> Literal:
        require(self.is_constant(operand), "the op depends on a parameter or on a random op")
        return self._computation([], operand)()

    def _node(self, op: str, inputs: Iterable[Value], attrs: Attrs, name: str) -> list[Value]:
        name = f"{name}.{next(self._numbers)}"
        origin = f"in computation '{self.name}'"
        return registry.make_node(op, inputs, attrs, name, ResourceStore(), origin=origin).outputs

    def _lowered(self, name: str, lowering: Callable[..., Any], *operands: Op) -> Op:
        """An op given as a JAX function from arrays to an array or a tuple."""
        shapes = list(map(array_shape, operands))
        with exact_jax():
            shape = Shape.of(jax.eval_shape(lowering, *(each.described() for each in shapes)))
        attrs = {
            "Tin": tuple(each.dtype for each in shapes),
            "Tout": tuple(leaf.dtype for leaf in shape.leaves),
            "f": holding(name, lowering),
        }
        return Op(self, shape, self._node("_JaxCall", (o.values[0] for o in operands), attrs, name))

    @deferred
    def parameter(self, number: int, shape: Any, name: str = "") -> Op:
        """`shape` is a Shape, text such as `f32[2,3]`, or an array to take the shape of."""
        require(number not in self._parameters, f"there is already a parameter {number}")
        shape = Shape.of(shape)
        values = [argument(name or f"parameter.{number}", leaf.dtype) for leaf in shape.leaves]
        self._parameters[number] = Op(self, shape, values)
        return self._parameters[number]

    @deferred
    def constant(self, value: Any, dtype: Any = None) -> Op:
        """From an array, nested lists or a Literal. A Python tuple makes a tuple."""
        literal = Literal(value, dtype)
        values = [
            self._node("Const", (), {"value": array, "dtype": leaf.dtype}, "constant")[0]
            for array, leaf in zip(jax.tree.leaves(literal.numpy()), literal.shape.leaves)
        ]
        return Op(self, literal.shape, values)

    constant_literal = constant_from_array = constant
