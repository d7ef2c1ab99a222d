"""While loops in compiled code: a `scan` where the trips can be counted, else a `while_loop`.

What a loop carries is found by tracing its body, widening the carry to hold what came out, and
tracing again until the two agree.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jtf.compile.counting import Count, count, invariants
from jtf.compile.evaluation import Evaluator
from jtf.compile.recurrence import with_products_first
from jtf.compile.staging import Staged, described
from jtf.core.context import Array, Context, NotCompilable, is_known, truth
from jtf.core.errors import OpError
from jtf.core.graph import Function
from jtf.core.resources import Cell, Resource
from jtf.core.variants import common_form, conformed
from jtf.ops.lists.tensor_list import TensorList

_MOST_TRIPS_UNROLLED = 32
_MOST_WIDENINGS = 8


class Carry(NamedTuple):
    values: dict[int, Any]
    """By the loop variable's index."""
    state: dict[int, Any]
    """By the cell's position in the evaluator's state."""


def traced_loop(
    outer: Evaluator, condition: Function, body: Function, args: Sequence[Any]
) -> list[Any]:
    counted = count(outer, condition, body, args)
    if counted and counted.trips == 0:
        return list(args)
    loop = _Loop(outer, condition, body, args, counted)
    try:
        return loop.scanned(counted) if counted else loop.repeated()
    except NotCompilable:
        if counted and counted.trips <= _MOST_TRIPS_UNROLLED:
            return Context.loop(outer, condition, body, args)
        raise
    except OpError as error:
        raise NotCompilable(f"its body would fail if it ran: {error.cause}") from None


class _Loop:
    def __init__(
        self,
        outer: Evaluator,
        condition: Function,
        body: Function,
        args: Sequence[Any],
        counted: Count | None,
    ) -> None:
        self.outer, self.condition, self.body = outer, condition, body
        self.args, self.counted = list(args), counted
        self.cells: list[Cell] = list(outer.state)
        self.growth: dict[int, int] = {}
        """For a list that each trip lengthens or shortens, by how much."""
        fixed = invariants(body) | set(counted.counters if counted else ())
        self.carried = [i for i, x in enumerate(args) if i not in fixed and not _is_handle(x)]

    def _trip(self, carry: Carry, counters: dict[int, Array], trip: Array) -> tuple[Any, ...]:
        """One pass through the body. Gives the new values, state, failure and predicate."""
        inner = self.outer.nested({self.cells[i]: value for i, value in carry.state.items()})
        args = [*({**dict(enumerate(self.args)), **carry.values, **counters}).values()]
        for slot, counter in counters.items():
            assert self.counted
            seen = self.counted.counters[slot][:-1]
            inner.bounds = {**inner.bounds, id(counter): (counter, seen.min(), seen.max())}
        for slot, growth in self.growth.items():
            args[slot] = args[slot].starting_at(self.args[slot].length + trip * growth)
        results = inner.call(self.body, args)
        going = None if self.counted else truth(*inner.call(self.condition, results))
        for slot, (before, after) in enumerate(zip(args, results)):
            if _is_handle(before) and after is not before:
                raise NotCompilable("which resource it uses changes from trip to trip")
            if slot in self.growth:
                results[slot] = after.grown_from(before, self.growth[slot])
        changes = inner.changes(self.outer.state)
        state = {i: changes[cell] for i, cell in enumerate(self.cells) if cell in changes}
        return Carry({slot: results[slot] for slot in self.carried}, state), inner.failure, going

    def _settled(self) -> tuple[Carry, Staged]:
        """The first carry, and the body staged for it."""
        carry = Carry({slot: self.args[slot] for slot in self.carried}, {})
        counters = {s: v[0] for s, v in self.counted.counters.items()} if self.counted else {}
        for _ in range(_MOST_WIDENINGS):
            # Lists enter in one array, and strings not at all.
            carry = jax.tree.map(_own_form, carry, is_leaf=lambda x: isinstance(x, TensorList))
            staged = Staged(self._trip, carry, counters, np.int32(0))
            after: Carry = staged.result[0]
            state = {i: self.outer.state[self.cells[i]] for i in after.state} | carry.state
            widened = Carry(
                {s: self._widened(s, value, after.values[s]) for s, value in carry.values.items()},
                {i: common_form(value, after.state.get(i, value)) for i, value in state.items()},
            )
            if jax.tree.flatten(described(widened)) == jax.tree.flatten(described(carry)):
                return carry, staged
            carry = widened
        raise NotCompilable("what it carries keeps changing shape")

    def _widened(self, slot: int, before: Any, after: Any) -> Any:
        is_list = isinstance(before, TensorList) and isinstance(after, TensorList)
        if is_list and self.counted and (growth := after.offset - before.offset):
            self.growth[slot] = growth
            return before.with_room(after, self.counted.trips * growth)
        return conformed(before, common_form(before, after))

    def _stepped(self, carry: Carry, failure: Array, result: Sequence[Any]) -> tuple[Carry, Array]:
        after, failed, _ = result
        values = {slot: conformed(after.values[slot], form) for slot, form in carry.values.items()}
        state = carry.state | after.state
        checks = self.outer.checks
        if self.outer.guarded and failure is not None:
            stopped = checks.has_failed(failure)
            state = {i: jnp.where(stopped, carry.state[i], value) for i, value in state.items()}
        return Carry(values, state), checks.first(failure, failed)

    def scanned(self, counted: Count) -> list[Any]:
        first, staged = self._settled()

        counters = {slot: values[:-1] for slot, values in counted.counters.items()}
        trips = np.arange(counted.trips, dtype=np.int32)
        xs = jax.tree.leaves((counters, trips))
        xs, trip = with_products_first(staged, xs, self.outer.device_type)

        def step(before: tuple[Carry, Array], xs: Any) -> tuple[Any, None]:
            return self._stepped(*before, trip(jax.tree.leaves(before[0]), xs)), None

        (last, failure), _ = lax.scan(step, (first, self._no_failure(staged)), xs)
        values = dict(last.values)
        values.update({slot: np.asarray(seen[-1]) for slot, seen in counted.counters.items()})
        for slot, growth in self.growth.items():
            values[slot] = values[slot].sized_like(self.args[slot], counted.trips * growth)
        return self._finish(Carry(values, last.state), failure)

    def repeated(self) -> list[Any]:
        outer = self.outer
        going = truth(*outer.call(self.condition, self.args))
        if is_known(going) and not going:
            return self.args
        first, staged = self._settled()
        # After a failure, or in a branch not taken, the data may never let the loop end.
        if outer.failure is not None:
            going = going & ~outer.checks.has_failed(outer.failure)
        if outer.active is not None:
            going = going & outer.active

        def step(before: tuple[Array, tuple[Carry, Array]]) -> Any:
            result = staged(before[1][0], {}, np.int32(0))
            carry, failure = self._stepped(*before[1], result)
            going = result[2] if failure is None else result[2] & ~outer.checks.has_failed(failure)
            return going, (carry, failure)

        start = going, (first, self._no_failure(staged))
        return self._finish(*outer.repeat(lambda carry: carry[0], step, start)[1])

    def _no_failure(self, staged: Staged) -> Array | None:
        return None if staged.result[1] is None else self.outer.checks.nothing()

    def _finish(self, last: Carry, failure: Array | None) -> list[Any]:
        self.outer.absorb({self.cells[i]: value for i, value in last.state.items()}, failure)
        return [last.values.get(slot, value) for slot, value in enumerate(self.args)]


def _is_handle(value: Any) -> bool:
    return isinstance(value, Resource)


def _own_form(value: Any) -> Any:
    return conformed(value, common_form(value, value))
