"""A `while_loop` that can be differentiated backwards, however many trips it makes.

XLA cannot keep a state for each of an unknown number of trips. The backward pass keeps a fixed
number at each of a few levels, and recomputes those in between.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jtf.compile.embedding.exact import exactly, is_inexact

_STATES_KEPT = 24
_LEVELS = 3

Step = Callable[[list[Any], list[Any]], list[Any]]
"""From a state and the constants to the next state."""


def reversible_while(going: Callable[[Any], Any], step: Callable[[Any], Any], start: Any) -> Any:
    first, tree = jax.tree.flatten(jax.tree.map(jnp.asarray, start))
    closed = jax.make_jaxpr(lambda state: jax.tree.leaves(step(jax.tree.unflatten(tree, state))))(
        first
    )
    jaxpr = closed.jaxpr

    def advance(state: list[Any], constants: list[Any]) -> list[Any]:
        return jax.core.eval_jaxpr(jaxpr, constants, *state)

    def counted(state: list[Any], constants: list[Any]) -> tuple[list[Any], Any]:
        return lax.while_loop(
            lambda carry: going(jax.tree.unflatten(tree, carry[0])),
            lambda carry: (advance(carry[0], constants), carry[1] + 1),
            (state, np.int32(0)),
        )

    @jax.custom_jvp
    def run(state: list[Any], constants: list[Any]) -> tuple[list[Any], Any]:
        return counted(state, constants)

    @run.defjvp
    def run_jvp(primals: Any, tangents: Any) -> Any:
        last, trips = run(*primals)
        moved = _pushed_forward(
            advance, *primals, trips, _smooth(tangents[0]), _smooth(tangents[1])
        )
        still = [np.zeros(x.shape, jax.dtypes.float0) for x in (*last, trips)]
        return (last, trips), (_filled(still[:-1], moved), still[-1])

    return jax.tree.unflatten(tree, run(first, list(map(jnp.asarray, closed.consts)))[0])


def _smooth(values: list[Any]) -> dict[int, Any]:
    return {index: value for index, value in enumerate(values) if is_inexact(value)}


def _filled(values: list[Any], changes: dict[int, Any]) -> list[Any]:
    return list((dict(enumerate(values)) | changes).values())


def _after(step: Step, state: list[Any], constants: list[Any], trips: Any) -> list[Any]:
    return lax.fori_loop(0, trips, lambda _, state: step(state, constants), state)


def _of_smooth(step: Step, state: list[Any], constants: list[Any]) -> Callable[..., Any]:
    return lambda xs, cs: _smooth(step(_filled(state, xs), _filled(constants, cs)))


def _pushed_forward(step: Step, state: Any, constants: Any, trips: Any, *tangents: Any) -> Any:
    known: Any = jax.tree.structure((state, constants, trips))

    def forward(state: Any, constants: Any, trips: Any, *tangents: Any) -> Any:
        whole = _of_smooth(lambda xs, cs: _after(step, xs, cs, trips), state, constants)
        return jax.jvp(whole, (_smooth(state), _smooth(constants)), tangents)[1]

    def backward(args: Any, cotangents: Any) -> Any:
        state, constants, trips = jax.tree.unflatten(known, args[: known.num_leaves])
        zeros = jax.tree.map(jnp.zeros_like, _smooth(constants))
        grads = dict(zip(_smooth(state), cotangents)), zeros
        return jax.tree.leaves(_pulled_back(step, state, constants, trips, grads, _LEVELS))

    return exactly(forward, state, constants, trips, *tangents, transposed=backward)


def _pulled_back(step: Step, state: Any, constants: Any, trips: Any, grads: Any, level: int) -> Any:
    """Takes the gradients of the state and the constants back through `trips` steps."""

    def one_trip(done: Any, grads: Any) -> Any:
        before = _after(step, state, constants, trips - 1 - done)
        backward = jax.vjp(_of_smooth(step, before, constants), _smooth(before), _smooth(constants))
        of_state, of_constants = backward[1](grads[0])
        return of_state, jax.tree.map(jnp.add, grads[1], of_constants)

    if not level:
        return lax.fori_loop(0, trips, one_trip, grads)
    stride = jnp.maximum(-(-trips // _STATES_KEPT), 1)
    stretches = -(-trips // stride)

    def keep(index: Any, kept: Any) -> Any:
        following = _after(step, [x[index - 1] for x in kept], constants, stride)
        return [x.at[index].set(value) for x, value in zip(kept, following)]

    kept = [jnp.broadcast_to(x, (_STATES_KEPT, *x.shape)) for x in state]
    kept = lax.fori_loop(1, stretches, keep, kept)

    def one_stretch(done: Any, grads: Any) -> Any:
        index = stretches - 1 - done
        length = jnp.minimum(stride, trips - index * stride)
        return _pulled_back(step, [x[index] for x in kept], constants, length, grads, level - 1)

    return lax.fori_loop(0, stretches, one_stretch, grads)
