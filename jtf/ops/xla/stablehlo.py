"""Reads a serialised StableHLO module, and specialises it to its arguments' shapes."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import jax
import numpy as np
from jax.extend import mlir as artifacts
from jax.interpreters import mlir
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import func, stablehlo

from jtf.core import dtypes as dt
from jtf.core.errors import InvalidArgumentError, UnimplementedError
from jtf.ops.declare import require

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


def main_of(module: Any) -> Any:
    symbols = ir.SymbolTable(module.operation)
    require("main" in symbols, "the module has no function 'main'")
    return symbols["main"]


def _with_static_main(module: Any, types: Types, platform_index: int | None) -> Any:
    """A module whose `main` takes arrays of these types, and no platform index or tokens."""
    outer = ir.Module.create()
    signature = main_of(module).type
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
class Specialised:
    code: bytes
    results: tuple[Any, ...]
    calls_lapack: bool


@lru_cache(maxsize=32)
def specialise(
    serialized: bytes, types: Types, platform_index: int | None, checks_shapes: bool
) -> Specialised:
    with mlir.make_ir_context(), ir.Location.unknown():
        module = _parsed(serialized)
        _require_pure(module)
        _drop(module, _HINTS if checks_shapes else _HINTS | {"shape_assertion"})
        _drop(module, frozenset({"sdy.mesh"}))
        for operation in _operations(module):
            _forget_sharding(operation)
        code = _refined(_with_static_main(module, types, platform_index))
        module = ir.Module.parse(code)
        results = main_of(module).type.results
        calls_lapack = any(_target(each).startswith("lapack_") for each in _operations(module))
        return Specialised(code, tuple(map(_abstract_value, results)), calls_lapack)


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
