"""The functions whose TF1 form does something other than today's."""

import functools
from collections.abc import Callable
from typing import Any

import jtf
from jtf.api._shared.operands import extended, require_shape
from jtf.api._shared.sizes import known_rank
from jtf.api._shared.wrapping import Name
from jtf.api.compat.v1.graphs import awaitable
from jtf.api.compat.v1.spellings import respelled
from jtf.api.top.control_flow import unpacked
from jtf.core import dtypes as dt
from jtf.core.emit import raw
from jtf.runtime import nest
from jtf.runtime.conversion import convert_to_tensor
from jtf.runtime.tensor import TensorLike
from jtf.runtime.variables import Variable


def constant(
    value: TensorLike,
    dtype: Any = None,
    shape: Any = None,
    name: str = "Const",
    verify_shape: bool = False,
) -> Any:
    """In a graph, a list that is too short for `shape` is filled with its last item."""
    if verify_shape:
        require_shape(value, shape)
    return jtf.constant(
        value if jtf.executing_eagerly() else extended(value, shape), dtype, shape, name
    )


def where(
    condition: TensorLike, x: TensorLike = None, y: TensorLike = None, name: Name = None
) -> Any:
    """A vector of conditions chooses whole rows."""
    if x is None or y is None:
        return jtf.where(condition, x, y, name)
    return raw.Select(condition, x, y, name=name)


def div(x: TensorLike, y: TensorLike, name: Name = None) -> Any:
    x = convert_to_tensor(x)
    return (raw.FloorDiv if x.dtype.is_integer else raw.RealDiv)(x, y, name=name or "div")


def while_loop(
    cond: Callable[..., Any],
    body: Callable[..., Any],
    loop_vars: Any,
    shape_invariants: Any = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    name: Name = None,
    maximum_iterations: TensorLike = None,
    return_same_structure: bool = False,
) -> Any:
    options = shape_invariants, parallel_iterations, back_prop, swap_memory, maximum_iterations
    is_bare = False

    def watched_body(*values: Any) -> Any:
        nonlocal is_bare
        result = body(*values)
        is_bare = not isinstance(result, list | tuple)
        return result

    if not jtf.executing_eagerly():
        results = jtf.while_loop(cond, body, loop_vars, *options, name)
        is_lone = not return_same_structure and len(nest.flatten(results)) == 1
        return nest.flatten(results)[0] if is_lone else results
    results = jtf.while_loop(cond, watched_body, loop_vars, *options, name)
    return results[0] if is_bare and not return_same_structure else results


@functools.wraps(jtf.cond)
def _cond(strict: bool = False, **given: Any) -> Any:
    result = jtf.cond(**given)
    return unpacked(result) if jtf.executing_eagerly() and not strict else result


def gradients(
    ys: Any,
    xs: Any,
    grad_ys: Any = None,
    name: str = "gradients",
    colocate_gradients_with_ops: bool = False,
    *args: Any,
    **kwargs: Any,
) -> list[Any]:
    xs = [x if isinstance(x, Variable) else getattr(x, "handle", x) for x in nest.flatten(xs)]
    with jtf.name_scope(name):
        return jtf.gradients(ys, xs, grad_ys, name, *args, **kwargs)


def _cast_to(dtype: dt.DType) -> Callable[..., Any]:
    return lambda x, name=None: jtf.cast(x, dtype, name)


def batch_gather(params: TensorLike, indices: TensorLike, name: Name = None) -> Any:
    indices = convert_to_tensor(indices)
    return jtf.gather(params, indices, batch_dims=known_rank(indices, "indices") - 1, name=name)


def sparse_to_dense(
    sparse_indices: TensorLike,
    output_shape: TensorLike,
    sparse_values: TensorLike,
    default_value: TensorLike = 0,
    validate_indices: bool = True,
    name: Name = None,
) -> Any:
    inputs = sparse_indices, output_shape, sparse_values, default_value
    return raw.SparseToDense(*inputs, validate_indices=validate_indices, name=name)


def string_split(
    source: TensorLike,
    sep: TensorLike = None,
    skip_empty: bool = True,
    delimiter: TensorLike = None,
    result_type: str = "SparseTensor",
    name: Name = None,
) -> Any:
    """Splits at any of the characters of the delimiter, which by default is a space."""
    if result_type not in ("SparseTensor", "RaggedTensor"):
        raise ValueError(f"result_type must be 'SparseTensor' or 'RaggedTensor': {result_type!r}")
    marks = next(each for each in (sep, delimiter, " ") if each is not None)
    tokens = jtf.SparseTensor(*raw.StringSplit(source, marks, skip_empty=skip_empty, name=name))
    return tokens if result_type == "SparseTensor" else jtf.RaggedTensor.from_sparse(tokens)


def Print(
    input_: TensorLike,
    data: list[TensorLike],
    message: str | None = None,
    first_n: int | None = None,
    summarize: int | None = None,
    name: Name = None,
) -> Any:
    return raw.Print(input_, data, message=message, first_n=first_n, summarize=summarize, name=name)


def _on_square_blocks(op: str, amounts: str) -> Callable[..., Any]:
    return respelled(
        getattr(raw, op), "input", amounts, "block_size", "name", "block_shape>block_size"
    )


NAMES: dict[str, Any] = {
    "Print": Print,
    "batch_gather": batch_gather,
    "batch_to_space": _on_square_blocks("BatchToSpace", "crops"),
    "batch_to_space_nd": jtf.batch_to_space,
    "cond": awaitable(
        respelled(
            _cond, "pred", "true_fn", "false_fn", "strict", "name", "fn1>true_fn", "fn2>false_fn"
        )
    ),
    "setdiff1d": lambda x, y, index_dtype=dt.int32, name=None: raw.ListDiff(
        x, y, out_idx=index_dtype, name=name
    ),
    "space_to_batch": _on_square_blocks("SpaceToBatch", "paddings"),
    "sparse_to_dense": sparse_to_dense,
    "string_split": string_split,
    "to_bfloat16": _cast_to(dt.bfloat16),
    "to_complex64": _cast_to(dt.complex64),
    "to_complex128": _cast_to(dt.complex128),
    "constant": constant,
    "div": div,
    "gradients": gradients,
    "random.multinomial": lambda logits, num_samples, seed=None, name=None, output_dtype=None: (
        jtf.random.categorical(logits, num_samples, output_dtype, seed, name)
    ),
    "to_double": _cast_to(dt.float64),
    "to_float": _cast_to(dt.float32),
    "to_int32": _cast_to(dt.int32),
    "to_int64": _cast_to(dt.int64),
    "where": where,
    "where_v2": jtf.where,
    "while_loop": while_loop,
}
