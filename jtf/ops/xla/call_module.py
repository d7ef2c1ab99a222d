"""XlaCallModule: a StableHLO module, which is how a model exported from JAX holds its code."""

from collections.abc import Sequence
from typing import Any

from jtf.core.errors import UnimplementedError
from jtf.core.graph import Function
from jtf.ops.declare import ANY, Array, DType, TensorShape, op, require
from jtf.ops.xla import primitive

_VERSIONS = range(4, 11)


def _stated_shapes(args: Any, *, Sout: Sequence[TensorShape]) -> list[TensorShape]:
    return list(Sout)


@op("XlaCallModule(args: Tin) -> output: Tout", infer_shapes=_stated_shapes, Tin=ANY.listed(),
    Tout=ANY.listed())  # fmt: skip
def call_module(
    args: Sequence[Array],
    *,
    version: int,
    module: bytes,
    Sout: Sequence[TensorShape],
    Tout: Sequence[DType],
    dim_args_spec: Sequence[str] = (),
    platforms: Sequence[str] = (),
    function_list: Sequence[Function] = (),
    has_token_input_output: bool = False,
    disabled_checks: Sequence[str] = (),
    use_shardy_partitioner: bool = False,
) -> list[Array]:
    """Runs the module on one device, whichever partitioner its sharding hints were meant for."""
    if version not in _VERSIONS or dim_args_spec:
        raise UnimplementedError.because(
            f"jtf lacks XlaCallModule with {version=} and {dim_args_spec=}",
            "export the model again with a current JAX",
        )
    if function_list or has_token_input_output:
        raise UnimplementedError.because(
            "the module calls back into TensorFlow", "export it without jax2tf.call_tf"
        )
    require(len(Sout) == len(Tout), f"it has {len(Tout)} output types but {len(Sout)} shapes")
    outputs = primitive.call(module, args, tuple(platforms), frozenset(disabled_checks))
    found = [f"{output.dtype}{list(output.shape)}" for output in outputs]
    fits = len(outputs) == len(Tout) and all(
        output.dtype == dtype.numpy and shape.is_compatible_with(output.shape)
        for output, dtype, shape in zip(outputs, Tout, Sout)
    )
    require(fits, f"the module returns {found}, which is not what Tout and Sout say")
    return outputs
