"""The functions of TF1's `nn` that today's lacks, or that did something else."""

import functools
from collections.abc import Callable
from typing import Any

import jtf
from jtf.api._shared.wrapping import Name
from jtf.api.compat.v1.spellings import respelled
from jtf.api.nn.arguments import at_least_single, window_attrs
from jtf.api.nn.ctc import beam_search
from jtf.core.emit import raw
from jtf.runtime.conversion import convert_to_tensor
from jtf.runtime.sparse_tensor import as_sparse
from jtf.runtime.tensor import TensorLike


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


def _on_shards(function: Callable[..., Any], parameters: str, usual: str = "mod") -> Any:
    """TF1's form of a function whose first argument is a table, or the shards of one."""

    @functools.wraps(function)
    def call(partition_strategy: str = usual, **given: Any) -> Any:
        table = given.get(parameters.split()[0])
        if isinstance(table, list | tuple) and len(table) > 1 and partition_strategy != "div":
            raise NotImplementedError(f"jtf lacks the partition_strategy {partition_strategy!r}.")
        return function(**given)

    return respelled(call, *parameters.split())


def fused_batch_norm(
    x: TensorLike,
    scale: TensorLike,
    offset: TensorLike,
    mean: TensorLike = None,
    variance: TensorLike = None,
    epsilon: float = 0.001,
    data_format: str = "NHWC",
    is_training: bool = True,
    name: Name = None,
    exponential_avg_factor: float = 1.0,
) -> tuple[Any, Any, Any]:
    """The normalised input, and the running mean and variance."""
    if (not is_training or exponential_avg_factor != 1) and (mean is None or variance is None):
        raise ValueError("Give `mean` and `variance`, unless training with a factor of 1.")
    statistics = [jtf.constant([]) if each is None else each for each in (mean, variance)]
    y, running_mean, running_variance, *_ = raw.FusedBatchNormV3(
        *map(convert_to_tensor, (x, scale, offset)),
        *statistics,
        epsilon=epsilon,
        exponential_avg_factor=exponential_avg_factor,
        data_format=data_format,
        is_training=is_training,
        name=name,
    )
    return y, running_mean, running_variance


def ctc_loss(
    labels: Any,
    inputs: TensorLike = None,
    sequence_length: TensorLike = None,
    preprocess_collapse_repeated: bool = False,
    ctc_merge_repeated: bool = True,
    ignore_longer_outputs_than_inputs: bool = False,
    time_major: bool = True,
    logits: TensorLike = None,
) -> Any:
    """The last class is blank."""
    if (inputs is None) == (logits is None):
        raise ValueError("Give ctc_loss either `inputs` or `logits`.")
    given = convert_to_tensor(logits if inputs is None else inputs)
    losses, _ = raw.CTCLoss(
        at_least_single(given if time_major else raw.Transpose(given, [1, 0, 2])),
        *as_sparse(labels).components[:2],
        sequence_length,
        preprocess_collapse_repeated=preprocess_collapse_repeated,
        ctc_merge_repeated=ctc_merge_repeated,
        ignore_longer_outputs_than_inputs=ignore_longer_outputs_than_inputs,
    )
    return jtf.cast(losses, given.dtype)


def _conv2d_gradient(op: str, parameters: str) -> Any:
    first, second = parameters.split()

    def gradient(padding: Any, data_format: str = "NHWC", name: Name = None, **given: Any) -> Any:
        inputs = [given.pop(key) for key in (first, second, "out_backprop")]
        return getattr(raw, op)(
            *inputs, **window_attrs(2, padding, data_format, **given), name=name
        )

    rest = "out_backprop strides padding -use_cudnn_on_gpu data_format dilations name"
    return respelled(gradient, first, second, *rest.split(), "filters>filter")


_SAMPLED = (
    "weights biases labels inputs num_sampled num_classes num_true sampled_values "
    "remove_accidental_hits partition_strategy name"
)


NAMES: dict[str, Any] = {
    "nn.dropout": dropout,
    "nn.softmax_cross_entropy_with_logits": cross_entropy,
    "nn.softmax_cross_entropy_with_logits_v2": cross_entropy_v2,
    "nn.xw_plus_b": xw_plus_b,
    **{
        f"nn.{name}_v2": getattr(jtf.nn, name)
        for name in ("avg_pool", "max_pool", "ctc_loss", "ctc_beam_search_decoder")
    },
    "nn.conv2d_backprop_filter": _conv2d_gradient("Conv2DBackpropFilter", "input filter_sizes"),
    "nn.conv2d_backprop_input": _conv2d_gradient("Conv2DBackpropInput", "input_sizes filter"),
    "nn.ctc_beam_search_decoder": beam_search,
    "nn.ctc_loss": ctc_loss,
    "nn.embedding_lookup": _on_shards(
        jtf.nn.embedding_lookup, "params ids partition_strategy name -validate_indices max_norm"
    ),
    "nn.embedding_lookup_sparse": _on_shards(
        jtf.nn.embedding_lookup_sparse,
        "params sp_ids sp_weights partition_strategy name combiner max_norm",
    ),
    "nn.fused_batch_norm": fused_batch_norm,
    "nn.nce_loss": _on_shards(jtf.nn.nce_loss, _SAMPLED),
    "nn.relu_layer": lambda x, weights, biases, name=None: jtf.nn.relu(
        xw_plus_b(x, weights, biases), name
    ),
    "nn.safe_embedding_lookup_sparse": _on_shards(
        jtf.nn.safe_embedding_lookup_sparse,
        "embedding_weights sparse_ids sparse_weights combiner default_id name partition_strategy "
        "max_norm",
        "div",
    ),
    "nn.sampled_softmax_loss": _on_shards(jtf.nn.sampled_softmax_loss, f"{_SAMPLED} seed"),
}
