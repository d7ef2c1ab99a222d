"""Conditionals and row-wise maps in compiled code, with state and failures passed through."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial, reduce
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jtf.compile.evaluation import Evaluator
from jtf.compile.loops import traced_loop
from jtf.compile.staging import Staged
from jtf.core.context import Array, NotCompilable, is_known
from jtf.core.errors import OpError
from jtf.core.graph import Function
from jtf.core.variants import Variant, common_form, conformed


def _are_same(a: Any, b: Any) -> bool:
    if isinstance(a, Variant):
        is_alike = len({jax.tree.structure(a), jax.tree.structure(b)}) == 1
        return is_alike and all(map(_are_same, jax.tree.leaves(a), jax.tree.leaves(b)))
    if is_known(a) and is_known(b) and not a.dtype.hasobject:
        return a.shape == b.shape and a.tobytes() == b.tobytes()
    return a is b and not isinstance(a, jax.ShapeDtypeStruct)


class Tracer(Evaluator):
    def loop(self, condition: Function, body: Function, args: Sequence[Any]) -> list[Any]:
        return traced_loop(self, condition, body, args)

    def branch(self, index: Array, functions: Sequence[Function], args: Sequence[Any]) -> list[Any]:
        if is_known(index):
            return super().branch(index, functions, args)
        cells = list(self.state)

        def run(number: int) -> list[Any]:
            inner = self.nested()
            taken = index == number
            inner.active = taken if self.active is None else taken & self.active
            return [*inner.call(functions[number], args), *inner.state.values(), inner.failure]

        try:
            branches = [Staged(partial(run, number)) for number in range(len(functions))]
        except OpError as error:
            raise NotCompilable(f"a branch would fail if it were taken: {error.cause}") from None
        results = self._switch(index, branches)
        outputs, state = results[: -len(cells) - 1], results[-len(cells) - 1 : -1]
        changes = {c: value for c, value in zip(cells, state) if value is not self.state[c]}
        self.absorb(changes, results[-1])
        return outputs

    def _switch(self, index: Array, branches: Sequence[Staged]) -> list[Any]:
        """The results of the chosen branch. Those on which all agree stay as they are."""
        results = list(branches[0].result)
        alternatives = list(zip(*(branch.result for branch in branches)))
        failure = len(results) - 1
        forms = {
            slot: None if slot == failure else reduce(common_form, values)
            for slot, values in enumerate(alternatives)
            if not all(_are_same(values[0], other) for other in values)
        }

        def differing(branch: Staged) -> Callable[[], list[Any]]:
            def run() -> list[Any]:
                values = branch()
                if values[failure] is None:
                    values[failure] = self.checks.nothing()
                return [conformed(values[slot], form) for slot, form in forms.items()]

            return run

        for slot, value in zip(forms, lax.switch(index, list(map(differing, branches)))):
            results[slot] = value
        return results

    def map_rows(self, f: Function, args: Sequence[Array], captured: Sequence[Any]) -> list[Any]:
        def run(*row: Array) -> tuple[list[Array], Array | None]:
            inner = self.nested()
            outputs = inner.call(f, [*row, *captured])
            if inner.changes(self.state):
                raise NotCompilable("its rows change state, so they run in turn")
            if not all(isinstance(x, np.ndarray | jax.Array) for x in outputs):
                raise NotCompilable("its rows give lists or resources")
            return list(map(jnp.asarray, outputs)), inner.failure

        outputs, failures = jax.vmap(run)(*args)
        if failures is not None:
            self.absorb({}, self.checks.first_of_rows(failures))
        return outputs

    def pull_back(
        self, f: Function, args: Sequence[Any], wrt: Sequence[int], grads: Mapping[int, Array]
    ) -> list[Array]:
        def forward(*varied: Array) -> list[Array]:
            given = dict(enumerate(args)) | dict(zip(wrt, varied))
            outputs = self.nested().call(f, list(given.values()))
            return [jnp.asarray(outputs[index]) for index in grads]

        # For complex numbers, TensorFlow's gradient is the conjugate of JAX's.
        backward = jax.vjp(forward, *(jnp.asarray(args[index]) for index in wrt))[1]
        return list(map(jnp.conj, backward(list(map(jnp.conj, grads.values())))))
