"""Compiles a very long program in pieces, since XLA's time grows faster than its length."""

from collections.abc import Callable, Sequence
from typing import Any

from jax.extend.core import JaxprEqn

from jtf.compile.backends import Launch
from jtf.compile.hoisting import free_variables, variables

MOST_EQUATIONS = 4000

Build = Callable[[Sequence[JaxprEqn], Sequence[Any], Sequence[Any]], Launch]
"""Compiles equations, from the given input variables to the given outputs."""


def in_pieces(
    build: Build,
    equations: Sequence[JaxprEqn],
    args: Sequence[Any],
    weights: Sequence[Any],
    outputs: Sequence[Any],
) -> Launch:
    if len(equations) <= MOST_EQUATIONS:
        return build(equations, [*args, *weights], outputs)
    stretches = [
        equations[i : i + MOST_EQUATIONS] for i in range(0, len(equations), MOST_EQUATIONS)
    ]
    changing = {*args, *(var for equation in equations for var in equation.outvars)}
    places = {var: place for place, var in enumerate(weights)}
    pieces: list[Any] = []
    wanted = outputs
    for stretch in reversed(stretches):
        # The last piece gives every output. The others give what they make that is read later.
        made = {var for equation in stretch for var in equation.outvars}
        gives = [var for var in wanted if var in made] if pieces else outputs
        used = free_variables(stretch, gives)
        takes, fixed = [v for v in used if v in changing], [v for v in used if v in places]
        pieces.append((build(stretch, [*takes, *fixed], gives), takes, fixed, gives))
        wanted = list(dict.fromkeys([*takes, *(v for v in variables(wanted) if v not in made)]))
    latest: list[Any] = [None]

    def launch(given: Sequence[Any], held: Sequence[Any]) -> list[Any]:
        if (shares := latest[0]) is None or shares[0] is not held:
            shares = latest[0] = held, [[held[places[v]] for v in piece[2]] for piece in pieces]
        values = dict(zip(args, given))
        for (run, takes, _, gives), share in zip(pieces[:0:-1], shares[1][:0:-1]):
            values.update(zip(gives, run([values[var] for var in takes], share)))
        return pieces[0][0]([values[var] for var in pieces[0][1]], shares[1][0])

    return launch
