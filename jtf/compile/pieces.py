"""Compiles a very long program in pieces, since XLA's time grows faster than its length."""

from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import Future
from typing import Any

from jax.extend.core import JaxprEqn

from jtf.compile.backends import Launch
from jtf.compile.hoisting import free_variables, variables

MOST_EQUATIONS = 4000

Build = Callable[[Sequence[JaxprEqn], Sequence[Any], Sequence[Any]], Future[Launch]]
"""Starts compiling equations, from the given input variables to the given outputs."""


class Piece:
    """Some equations, compiled. A call picks what they read from all the values and weights."""

    def __init__(
        self,
        build: Build,
        equations: Sequence[JaxprEqn],
        gives: Sequence[Any],
        changing: Collection[Any],
        weights: Sequence[Any],
    ) -> None:
        used = free_variables(equations, gives)
        places = {var: place for place, var in enumerate(weights)}
        fixed = [var for var in used if var in places]
        self.takes, self.gives = [var for var in used if var in changing], gives
        self._launch = build(equations, [*self.takes, *fixed], gives)
        self._places = [places[var] for var in fixed]
        self._latest: tuple[Any, list[Any]] = None, []

    def __call__(self, values: Mapping[Any, Any], weights: Sequence[Any]) -> list[Any]:
        source, share = self._latest
        if source is not weights:
            self._latest = _, share = weights, [weights[place] for place in self._places]
        return self._launch.result()([values[var] for var in self.takes], share)


def in_pieces(
    build: Build,
    equations: Sequence[JaxprEqn],
    args: Sequence[Any],
    weights: Sequence[Any],
    outputs: Sequence[Any],
) -> Callable[[], Launch]:
    """What is returned gives the launch, and may wait for it."""
    if len(equations) <= MOST_EQUATIONS:
        return build(equations, [*args, *weights], outputs).result
    stretches = [
        equations[i : i + MOST_EQUATIONS] for i in range(0, len(equations), MOST_EQUATIONS)
    ]
    changing = {*args, *(var for equation in equations for var in equation.outvars)}
    pieces: list[Piece] = []
    wanted = outputs
    for stretch in reversed(stretches):
        # The last piece gives every output. The others give what they make that is read later.
        made = {var for equation in stretch for var in equation.outvars}
        gives = [var for var in wanted if var in made] if pieces else outputs
        pieces.append(Piece(build, stretch, gives, changing, weights))
        earlier = (var for var in variables(wanted) if var not in made)
        wanted = list(dict.fromkeys([*pieces[-1].takes, *earlier]))

    def launch(given: Sequence[Any], held: Sequence[Any]) -> list[Any]:
        values = dict(zip(args, given))
        for piece in pieces[:0:-1]:
            values.update(zip(piece.gives, piece(values, held)))
        return pieces[0](values, held)

    return lambda: launch
