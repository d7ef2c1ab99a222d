"""The functions whose TF1 form does something other than today's."""

from collections.abc import Callable
from typing import Any

import numpy as np

import jtf
from jtf.api._shared.wrapping import Name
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
    if shape is not None and verify_shape and np.shape(value) != tuple(shape):
        raise TypeError(f"Expected Tensor's shape: {tuple(shape)}, got {np.shape(value)}.")
    if shape is not None and isinstance(value, list) and not jtf.executing_eagerly():
        items = nest.flatten(value)
        value = items + items[-1:] * (int(np.prod(shape)) - len(items))
    return jtf.constant(value, dtype, shape, name)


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
    results = jtf.while_loop(cond, body, loop_vars, *options, name)
    is_lone = not return_same_structure and len(nest.flatten(results)) == 1
    return nest.flatten(results)[0] if is_lone and not jtf.executing_eagerly() else results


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


def dropout(
    x: TensorLike,
    keep_prob: TensorLike = None,
    noise_shape: Any = None,
    seed: int | None = None,
    name: Name = None,
    rate: TensorLike = None,
) -> Any:
    if (keep_prob is None) == (rate is None):
        raise ValueError("Give dropout either `rate` or `keep_prob`.")
    return jtf.nn.dropout(x, 1.0 - keep_prob if rate is None else rate, noise_shape, seed, name)


def embedding_lookup(
    params: Any,
    ids: TensorLike,
    partition_strategy: str = "mod",
    name: Name = None,
    validate_indices: bool = True,
    max_norm: TensorLike = None,
) -> Any:
    if isinstance(params, list | tuple) and len(params) > 1 and partition_strategy != "div":
        raise NotImplementedError(f"jtf lacks the partition_strategy {partition_strategy!r}.")
    return jtf.nn.embedding_lookup(params, ids, max_norm, name)


def cross_entropy_v2(
    labels: TensorLike, logits: TensorLike, axis: Any = None, name: Name = None, dim: Any = None
) -> Any:
    axis = next(each for each in (axis, dim, -1) if each is not None)
    return jtf.nn.softmax_cross_entropy_with_logits(labels, logits, axis, name)


def cross_entropy(
    labels: Any = None, logits: Any = None, dim: int = -1, name: Name = None, axis: Any = None
) -> Any:
    return cross_entropy_v2(jtf.stop_gradient(labels), logits, axis, name, dim)


def xw_plus_b(x: TensorLike, weights: TensorLike, biases: TensorLike, name: Name = None) -> Any:
    return raw.BiasAdd(raw.MatMul(x, weights), biases, name=name or "xw_plus_b")


class ResizeMethod:
    BILINEAR, NEAREST_NEIGHBOR, BICUBIC, AREA = range(4)


def _resizing(op: str) -> Callable[..., Any]:
    def resize(
        images: TensorLike,
        size: TensorLike,
        align_corners: bool = False,
        name: Name = None,
        half_pixel_centers: bool = False,
    ) -> Any:
        more = {"half_pixel_centers": True} if half_pixel_centers else {}
        return getattr(raw, op)(images, size, align_corners=align_corners, name=name, **more)

    return resize


_RESIZES = {
    "bilinear": _resizing("ResizeBilinear"),
    "nearest_neighbor": _resizing("ResizeNearestNeighbor"),
    "bicubic": _resizing("ResizeBicubic"),
    "area": _resizing("ResizeArea"),
}


def resize_images(
    images: TensorLike,
    size: TensorLike,
    method: int = 0,
    align_corners: bool = False,
    *,
    name: Name = None,
) -> Any:
    """Samples at the corners of pixels. Images that are known to have the size stay as they are."""
    if method not in range(len(_RESIZES)):
        raise ValueError(f"method must be one of compat.v1.image.ResizeMethod, not {method!r}.")
    images, known = convert_to_tensor(images), jtf.get_static_value(convert_to_tensor(size))
    if known is not None and images.shape.as_list()[-3:-1] == known.tolist():
        return images
    resize = list(_RESIZES.values())[method]
    if images.shape.rank == 3:
        return raw.Squeeze(resize(images[None], size, align_corners), [0], name=name)
    return resize(images, size, align_corners, name)


def _cast_to(dtype: dt.DType) -> Callable[..., Any]:
    return lambda x, name=None: jtf.cast(x, dtype, name)


NAMES: dict[str, Any] = {
    **{f"image.resize_{kind}": resize for kind, resize in _RESIZES.items()},
    "constant": constant,
    "div": div,
    "gradients": gradients,
    "image.ResizeMethod": ResizeMethod,
    "image.resize": resize_images,
    "image.resize_images": resize_images,
    "nn.dropout": dropout,
    "nn.embedding_lookup": embedding_lookup,
    "nn.softmax_cross_entropy_with_logits": cross_entropy,
    "nn.softmax_cross_entropy_with_logits_v2": cross_entropy_v2,
    "nn.xw_plus_b": xw_plus_b,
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
