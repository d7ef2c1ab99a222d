"""Orders sliced code into phases, between which the slices meet.

A training step has one phase of slices, which give their shares of the gradients, and then a whole
one for the update. Each batch norm adds phases, since its statistics need every slice.
"""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from jax.extend.core import JaxprEqn, Var, jaxprs_in_params

from jtf.compile.hoisting import free_variables, size, variables
from jtf.compile.tiling.slicing import Sliced

_FREE = frozenset({"reshape", "squeeze", "broadcast_in_dim", "iota", "transpose"})
_LARGEST_REPEATED = 4096


class Phase(NamedTuple):
    equations: list[JaxprEqn]
    gives: list[Any]
    joins: Sequence[Var] = ()
    """The whole values that are put together from what the slices give."""

    @property
    def is_sliced(self) -> bool:
        return bool(self.joins)


def phases_of(code: Sliced, outputs: Sequence[Any]) -> list[Phase]:
    """The last one gives the outputs."""
    return _Scheduler(code).phases(outputs)


class _Scheduler:
    def __init__(self, code: Sliced) -> None:
        self._code = code
        self._places = {v: i for i, equation in enumerate(code.equations) for v in equation.outvars}
        self._made: dict[Var, list[Any]] = {}
        """For a value that later phases may take, the list of what its own phase gives."""
        self._phases: list[Phase] = []

    def phases(self, outputs: Sequence[Any]) -> list[Phase]:
        for joins in self._rounds(outputs):
            shares = [self._code.joined[var][0] for var in joins]
            if wanted := self._closure(shares, is_sliced=True)[1]:
                self._add(self._closure(wanted, is_sliced=False)[0], wanted)
            self._add(self._closure(shares, is_sliced=True)[0], shares, joins)
        last = self._closure(variables(outputs), is_sliced=False)[0]
        self._take(free_variables(last, outputs))
        earlier = [p._replace(gives=list(dict.fromkeys(p.gives))) for p in self._phases]
        return [*earlier, Phase(last, list(outputs))]

    def _rounds(self, outputs: Sequence[Any]) -> list[list[Var]]:
        """The values that must be joined, each in the first round that can make its slices."""
        code, turns = self._code, dict[Var, int]()

        def turn(var: Var) -> int:
            var = code.cut[var][0] if var in code.cut else var
            return turns[code.joined[var][0]] + 1 if var in code.joined else turns.get(var, 0)

        for equation in code.equations:
            latest = max(map(turn, variables(equation.invars)), default=0)
            turns.update(dict.fromkeys(equation.outvars, latest))
        rounds: dict[int, list[Var]] = {}
        waiting, seen = variables(outputs), set()
        while waiting:
            if (var := waiting.pop()) in seen:
                continue
            seen.add(var)
            if var in code.joined:
                waiting.append(share := code.joined[var][0])
                rounds.setdefault(turns[share], []).append(var)
            elif var in code.cut:
                waiting.append(code.cut[var][0])
            elif var in self._places:
                waiting += variables(code.equations[self._places[var]].invars)
        return [rounds[number] for number in sorted(rounds)]

    def _is_repeated(self, equation: JaxprEqn) -> bool:
        """Whether each phase that needs the result computes it, which is cheaper than taking it."""
        atoms = [*equation.invars, *equation.outvars]
        is_small = atoms[-1] not in self._code.slices and max(map(size, atoms)) <= _LARGEST_REPEATED
        is_plain = next(jaxprs_in_params(equation.params), None) is None
        return equation.primitive.name in _FREE or (is_small and is_plain)

    def _closure(self, roots: Iterable[Var], is_sliced: bool) -> tuple[list[JaxprEqn], list[Var]]:
        """The equations still to run for `roots`, and the whole values that must come first."""
        code, waiting, chosen, first = self._code, list(roots), set(), dict[Var, None]()
        while waiting:
            var = waiting.pop()
            source = code.cut[var][0] if var in code.cut else var
            place = self._places.get(source)
            if source in self._made or source in code.joined or source in code.batched:
                continue
            if source is not var:
                first[source] = None
            elif place is not None and place not in chosen:
                equation = code.equations[place]
                if var in code.slices or not is_sliced or self._is_repeated(equation):
                    chosen.add(place)
                    waiting += variables(equation.invars)
                else:
                    first[var] = None
        return [code.equations[place] for place in sorted(chosen)], list(first)

    def _take(self, inputs: Iterable[Var]) -> None:
        for var in inputs:
            source = self._code.cut[var][0] if var in self._code.cut else var
            if source in self._made:
                self._made[source].append(source)

    def _add(self, equations: list[JaxprEqn], roots: list[Var], joins: Sequence[Var] = ()) -> None:
        self._take(free_variables(equations, roots))
        gives = list(roots)
        kept = [var for each in equations if not self._is_repeated(each) for var in each.outvars]
        self._made.update(dict.fromkeys([*kept, *roots], gives))
        self._phases.append(Phase(equations, gives, joins))
