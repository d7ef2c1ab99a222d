"""A serialised StableHLO module as a JAX primitive, specialised to its arguments' shapes."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NoReturn

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend import mlir as artifacts
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import func, stablehlo

from jtf.core import dtypes as dt
from jtf.core.errors import InvalidArgumentError, NotFoundError, UnimplementedError
from jtf.ops.declare import Array, require

# A model is data, so it may call only what is known to compute on its operands and nothing else.
_DIALECTS = frozenset({"builtin", "func", "stablehlo", "chlo", "sdy", "shape"})
_HOST_OPS = re.compile(r"stablehlo\.(infeed|outfeed|send|recv)")
_HINTS = frozenset({"Sharding", "sdy.sharding_constraint", "sdy.reshard"})
_PURE_CALLS = re.compile(
    r"lapack_[sdcz][a-z]{4,5}_ffi|(cu|hip)(solver|sparse)_[a-z0-9]+_ffi"
    r"|(cu|hip)_(lu_pivots_to_permutation|threefry2x32_ffi)|shape_assertion|Sharding"
    r"|stablehlo\.dynamic_(reduce_window|rng_bit_generator|top_k|approx_top_k)"
    r"|mhlo\.(topk|erf|tan)|TopK|ApproxTopK|Eigh|Qr|LuDecomposition"
    r"|ProductOfElementaryHouseholderReflectors"
)
_ASSERTION = re.compile(r"Input shapes do not match.*", re.DOTALL)

Types = tuple[tuple[tuple[int, ...], np.dtype], ...]


def _operations(root: Any) -> Iterator[Any]:
    pending = [root.operation]
    while pending:
        yield (operation := pending.pop())
        for region in operation.regions:
            pending += [inner.operation for block in region for inner in block]


def _target(operation: Any) -> str:
    """What a custom call calls, or else the op's own name."""
    if operation.name != "stablehlo.custom_call":
        return operation.name
    return ir.StringAttr(operation.attributes["call_target_name"]).value


def _require_pure(module: Any) -> None:
    for operation in _operations(module):
        name = _target(operation)
        if operation.name == "stablehlo.custom_call":
            is_pure = bool(_PURE_CALLS.fullmatch(name))
        else:
            is_pure = name.partition(".")[0] in _DIALECTS and not _HOST_OPS.fullmatch(name)
        if not is_pure:
            raise UnimplementedError.because(
                f"the module calls '{name}', which jtf does not run: it could reach Python or "
                "the host",
                "export the model without callbacks or custom kernels",
            )


def _drop(module: Any, targets: frozenset[str]) -> None:
    """Removes ops that give their operands back, or give nothing."""
    for operation in [each for each in _operations(module) if _target(each) in targets]:
        for result, operand in zip(operation.results, operation.operands):
            result.replace_all_uses_with(operand)
        operation.erase()


def _parsed(serialized: bytes) -> Any:
    try:
        return artifacts.deserialize_portable_artifact(serialized, ir.Context.current)
    except (jax.errors.JaxRuntimeError, ir.MLIRError, ValueError) as error:
        raise InvalidArgumentError.because(
            f"the StableHLO module cannot be read: {error}",
            "if it was exported by a newer JAX than this one, upgrade JAX",
        ) from None


def _tensor_type(shape: Sequence[int], dtype: np.dtype) -> Any:
    return ir.RankedTensorType.get(shape, mlir.dtype_to_ir_type(dtype))


def _fits(given: Any, wanted: Any) -> bool:
    return (
        isinstance(wanted, ir.RankedTensorType)
        and (given.element_type, given.rank) == (wanted.element_type, wanted.rank)
        and all(
            wanted.is_dynamic_dim(axis) or size == wanted.shape[axis]
            for axis, size in enumerate(given.shape)
        )
    )


def _main(module: Any) -> Any:
    symbols = ir.SymbolTable(module.operation)
    require("main" in symbols, "the module has no function 'main'")
    return symbols["main"]


def _with_static_main(module: Any, types: Types, platform_index: int | None) -> Any:
    """A module whose `main` takes arrays of these types, and no platform index or tokens."""
    outer = ir.Module.create()
    signature = _main(module).type
    callee = mlir.merge_mlir_modules(outer, "exported_main", module)
    wanted = list(signature.inputs)
    if any(isinstance(each, stablehlo.TokenType) for each in wanted):
        raise UnimplementedError.because(
            "the module has ordered effects", "export the model without callbacks or printing"
        )
    index_type = wanted.pop(0) if platform_index is not None and wanted else None
    given = [_tensor_type(*each) for each in types]
    require(
        len(given) == len(wanted) and all(map(_fits, given, wanted)),
        f"the module takes ({', '.join(map(str, wanted))}), not ({', '.join(map(str, given))})",
    )
    with ir.InsertionPoint(outer.body):
        main: Any = func.FuncOp("main", (given, list(signature.results)))
    with ir.InsertionPoint(main.add_entry_block()):
        args = [stablehlo.convert(t, x) for t, x in zip(wanted, main.arguments)]
        if index_type is not None:
            index: Any = mlir.ir_constant(np.array(platform_index, np.int32))
            args.insert(0, stablehlo.convert(index_type, index))
        func.ReturnOp(func.CallOp(list(signature.results), callee, args).results)
    return outer


def _refined(module: Any) -> bytes:
    """Works out every shape, and checks the module's assertions about them."""
    try:
        return artifacts.refine_polymorphic_shapes(
            mlir.module_to_bytecode(module),
            enable_shape_assertions=True,
            validate_static_shapes=True,
        )
    except jax.errors.JaxRuntimeError as error:
        found = _ASSERTION.search(str(error))
        cause = found[0] if found else f"the module does not fit its inputs' shapes: {error}"
        raise InvalidArgumentError.because(cause[:1000]) from None


@dataclass(frozen=True, eq=False, repr=False)
class _Specialised:
    code: bytes
    results: tuple[Any, ...]
    calls_lapack: bool


@lru_cache(maxsize=32)
def _specialised(
    serialized: bytes, types: Types, platform_index: int | None, checks_shapes: bool
) -> _Specialised:
    with mlir.make_ir_context(), ir.Location.unknown():
        module = _parsed(serialized)
        _require_pure(module)
        _drop(module, _HINTS if checks_shapes else _HINTS | {"shape_assertion"})
        _drop(module, frozenset({"sdy.mesh"}))
        for operation in _operations(module):
            _forget_sharding(operation)
        code = _refined(_with_static_main(module, types, platform_index))
        module = ir.Module.parse(code)
        results = _main(module).type.results
        calls_lapack = any(_target(each).startswith("lapack_") for each in _operations(module))
        return _Specialised(code, tuple(map(_abstract_value, results)), calls_lapack)


def _forget_sharding(operation: Any) -> None:
    """The annotations of a function's arguments and results name meshes, and donate buffers."""
    for name in ("arg_attrs", "res_attrs", "sdy.sharding", "mhlo.sharding"):
        if name in operation.attributes:
            del operation.attributes[name]


def _abstract_value(tensor_type: Any) -> Any:
    if isinstance(tensor_type, ir.RankedTensorType):
        for dtype in (dt.bool_, *(each for each in dt.EVERY_DTYPE if each.is_numeric)):
            if mlir.dtype_to_ir_type(dtype.numpy) == tensor_type.element_type:
                return jax.core.ShapedArray(tuple(tensor_type.shape), dtype.numpy)
    raise UnimplementedError.because(f"the module returns {tensor_type}, which jtf lacks")


@dataclass(frozen=True, repr=False)
class _Call:
    serialized: bytes
    types: Types
    platforms: tuple[str, ...]
    disabled_checks: frozenset[str]

    def specialised(self, platform_index: int) -> _Specialised:
        index = platform_index if len(self.platforms) > 1 else None
        checks_shapes = "shape_assertions" not in self.disabled_checks
        return _specialised(self.serialized, self.types, index, checks_shapes)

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
    results = list(_main(module).type.results)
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
