"""A StableHLO module as a JAX primitive."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import func

from jtf.core.errors import NotFoundError
from jtf.ops.declare import Array
from jtf.ops.xla.stablehlo import Specialised, Types, main_of, specialise


@dataclass(frozen=True, repr=False)
class _Call:
    serialized: bytes
    types: Types
    platforms: tuple[str, ...]
    disabled_checks: frozenset[str]

    def specialised(self, platform_index: int) -> Specialised:
        index = platform_index if len(self.platforms) > 1 else None
        checks_shapes = "shape_assertions" not in self.disabled_checks
        return specialise(self.serialized, self.types, index, checks_shapes)

    def index_of(self, platform: str) -> int:
        if platform.upper() in self.platforms:
            return self.platforms.index(platform.upper())
        if self.platforms and "platform" not in self.disabled_checks:
            raise NotFoundError.because(
                f"the module was exported for {', '.join(self.platforms)}, not {platform.upper()}",
                f"export it with native_serialization_platforms that include '{platform}'",
            )
        return 0


def _lower(context: Any, *args: Any, call: _Call) -> Any:
    (platform,) = context.module_context.platforms
    specialised = call.specialised(call.index_of(platform))
    module = ir.Module.parse(specialised.code)
    results = list(main_of(module).type.results)
    outer = context.module_context
    name = mlir.merge_mlir_modules(outer.module, "module", module, dst_symtab=outer.symbol_table)
    return func.CallOp(results, name, list(args)).results


def _batch(args: Sequence[Any], axes: Sequence[int | None], *, call: _Call) -> Any:
    rows = {i: jnp.moveaxis(args[i], axis, 0) for i, axis in enumerate(axes) if axis is not None}
    outputs = jax.lax.map(
        lambda row: _call_p.bind(*(row.get(i, x) for i, x in enumerate(args)), call=call), rows
    )
    return outputs, [0] * len(outputs)


def _jvp(primals: Any, tangents: Any, *, call: _Call) -> Any:
    """The tangents fail only if they are used, which a saved gradient makes unnecessary."""
    outputs = _call_p.bind(*primals, call=call)
    moving = [tangent for tangent in tangents if type(tangent) is not ad.Zero]
    avals = [jax.typeof(output).to_tangent_aval() for output in outputs]
    return outputs, [
        ad.Zero(aval) if aval.dtype == jax.dtypes.float0 else _unknown_p.bind(*moving, aval=aval)
        for aval in avals
    ]


def _no_derivative(*args: Any, aval: Any) -> NoReturn:
    raise LookupError(
        "A module exported from JAX has only the reverse-mode gradient that was saved with it. "
        "Export it with jax2tf.convert(with_gradient=True)."
    )


_unknown_p = Primitive("jtf_unknown_tangent")
_unknown_p.def_abstract_eval(lambda *args, aval: aval)
_unknown_p.def_impl(_no_derivative)
ad.primitive_transposes[_unknown_p] = batching.primitive_batchers[_unknown_p] = _no_derivative
mlir.register_lowering(_unknown_p, _no_derivative)

_call_p = Primitive("jtf_call_module")
_call_p.multiple_results = True
_call_p.def_abstract_eval(lambda *args, call: call.specialised(0).results)
_call_p.def_impl(lambda *args, call: jax.jit(lambda: _call_p.bind(*args, call=call))())
ad.primitive_jvps[_call_p] = _jvp
batching.primitive_batchers[_call_p] = _batch
mlir.register_lowering(_call_p, _lower)


def call(
    serialized: bytes, args: Sequence[Array], platforms: tuple[str, ...], disabled: frozenset[str]
) -> list[Array]:
    types = tuple((tuple(x.shape), np.dtype(x.dtype)) for x in args)
    described = _Call(serialized, types, platforms, disabled)
    if described.specialised(0).calls_lapack:
        # JAX connects LAPACK's routines only when it lowers one itself.
        jax.jit(jnp.linalg.cholesky).lower(jax.ShapeDtypeStruct((2, 2), np.float32))
    return list(_call_p.bind(*args, call=described))
