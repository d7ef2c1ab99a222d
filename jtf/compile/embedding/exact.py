"""A JAX primitive that keeps 64-bit types inside it, whatever the setting outside.

Entering `jax.enable_x64` while tracing is not enough, since JAX differentiates, batches and lowers
later. Each of this primitive's rules enters it again.
"""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from jtf.compile.settings import exact_jax

Flat = Callable[..., Sequence[Any]]
Transposed = Callable[[Sequence[Any], Sequence[Any]], Sequence[Any]]

_exact_p = Primitive("jtf_exact")
_exact_p.multiple_results = True


class _Body:
    def __init__(self, jaxpr: Any, transposed: Transposed | None) -> None:
        self.jaxpr, self.transposed = jaxpr, transposed

    def __call__(self, *args: Any) -> list[Any]:
        count = len(self.jaxpr.constvars)
        with exact_jax():
            return jax.core.eval_jaxpr(self.jaxpr, args[:count], *args[count:])

    def __repr__(self) -> str:
        return str(self.jaxpr)


def exactly(function: Callable[..., Any], *args: Any, transposed: Transposed | None = None) -> Any:
    """`function(*args)`, on pytrees of arrays.

    For a linear function that JAX cannot transpose, `transposed(flat_args, cotangents)` gives the
    cotangents of its linear arguments. They come last, and are left out of `flat_args`.
    """
    with exact_jax():
        closed, shapes = jax.make_jaxpr(function, return_shape=True)(*args)
        count = len(closed.consts)
        adapted = transposed and (lambda known, cotangents: transposed(known[count:], cotangents))
        body = _Body(closed.jaxpr, adapted)
        outputs = _exact_p.bind(*closed.consts, *jax.tree.leaves(args), body=body)
    return jax.tree.unflatten(jax.tree.structure(shapes), outputs)


def _with(values: Sequence[Any], changes: dict[int, Any]) -> list[Any]:
    return [changes.get(index, value) for index, value in enumerate(values)]


def is_inexact(value: Any) -> bool:
    return jnp.issubdtype(value.dtype, jnp.inexact)


def _jvp(primals: Sequence[Any], tangents: Sequence[Any], *, body: _Body) -> Any:
    """Two calls, so that a gradient keeps the first one's results and does not compute it again."""
    moving = {i: t for i, t in enumerate(tangents) if type(t) is not ad.Zero}
    smooth = [i for i, var in enumerate(body.jaxpr.outvars) if is_inexact(var.aval)]

    def linearized(*args: Any) -> Any:
        def of_moving(varied: dict[int, Any]) -> Any:
            outputs = body(*_with(args, varied))
            return {index: outputs[index] for index in smooth}, outputs

        return jax.linearize(of_moving, {i: args[i] for i in moving}, has_aux=True)[1:]

    linear, outputs = exactly(linearized, *primals)
    moved = exactly(lambda linear, moving: linear(moving), linear, moving)
    return outputs, _with([ad.Zero(jax.typeof(y).to_tangent_aval()) for y in outputs], moved)


def _transpose(cotangents: Sequence[Any], *args: Any, body: _Body) -> list[Any]:
    linear = {i: x.aval for i, x in enumerate(args) if ad.is_undefined_primal(x)}
    known = {i: x for i, x in enumerate(args) if i not in linear}
    given = {i: ct for i, ct in enumerate(cotangents) if type(ct) is not ad.Zero}

    def backward(known: dict[int, Any], given: dict[int, Any]) -> dict[int, Any]:
        avals = [var.aval for var in body.jaxpr.outvars]
        filled = [
            jnp.asarray(given[i], aval.dtype) if i in given else jnp.zeros(aval.shape, aval.dtype)
            for i, aval in enumerate(avals)
        ]
        if body.transposed:
            results = body.transposed([known.get(i) for i in range(len(args))], filled)
            return {index: results[index - len(args)] for index in linear}
        return jax.linear_transpose(lambda xs: body(*_with(args, known | xs)), linear)(filled)[0]

    return _with([None] * len(args), exactly(backward, known, given))


def _batch(args: Sequence[Any], axes: Sequence[int | None], *, body: _Body) -> Any:
    def row(*values: Any) -> tuple[dict[int, Any], dict[int, Any]]:
        outputs = dict(enumerate(body(*values)))
        # Results that are the same for every row, such as weights, must not be repeated.
        varies = {i for i, y in outputs.items() if getattr(y, "batch_dim", None) is not None}
        return {i: outputs.pop(i) for i in sorted(varies)}, outputs

    if body.transposed:
        size = next(x.shape[axis] for x, axis in zip(args, axes) if axis is not None)
        with exact_jax():
            args = [
                jnp.broadcast_to(x, (size, *x.shape)) if axis is None else jnp.moveaxis(x, axis, 0)
                for x, axis in zip(args, axes)
            ]
        outputs = exactly(jax.vmap(body), *args, transposed=jax.vmap(body.transposed))
        return outputs, [0] * len(outputs)
    varying, shared = exactly(jax.vmap(row, tuple(axes), (0, None)), *args)
    places = range(len(varying) + len(shared))
    return [(varying | shared)[i] for i in places], [0 if i in varying else None for i in places]


def _lower(context: Any, *args: Any, body: _Body) -> Any:
    with exact_jax():
        return mlir.lower_fun(body, multiple_results=True)(context, *args)


_exact_p.def_impl(lambda *args, body: body(*args))
_exact_p.def_abstract_eval(lambda *args, body: [var.aval for var in body.jaxpr.outvars])
ad.primitive_jvps[_exact_p] = _jvp
ad.primitive_transposes[_exact_p] = _transpose
batching.primitive_batchers[_exact_p] = _batch
mlir.register_lowering(_exact_p, _lower)
