"""Cross entropies and other losses."""

import math

from jtf.api._shared.sizes import known_ints, known_rank, size_of
from jtf.api._shared.wrapping import on_flat_values
from jtf.api.math.reductions import reduce_sum
from jtf.api.nn.arguments import as_rows, at_least_single
from jtf.api.top.math_casts import cast
from jtf.core import dtypes as dt
from jtf.core.emit import Operand, raw
from jtf.core.errors import InvalidArgumentError
from jtf.ops.backprop import shape_of
from jtf.runtime.conversion import convert_to_tensor
from jtf.runtime.state import state
from jtf.runtime.tensor import TensorLike


def _alike(labels: TensorLike, logits: TensorLike) -> tuple[Operand, Operand]:
    if labels is None or logits is None:
        raise ValueError("Both labels and logits must be provided.")
    labels, logits = convert_to_tensor(labels), convert_to_tensor(logits)
    if not labels.shape.is_compatible_with(logits.shape):
        raise ValueError(f"labels have shape {labels.shape}, but logits {logits.shape}.")
    return labels, logits


def _moved_to_last(x: Operand, axis: int) -> Operand:
    order = list(range(known_rank(x)))
    if not -len(order) <= axis < len(order):
        raise InvalidArgumentError.because(f"axis {axis} is not one of a tensor of shape {x.shape}")
    order.append(order.pop(axis))
    return raw.Transpose(x, order)


def _without_last(rows: Operand, like: Operand) -> Operand:
    return rows if like.shape.rank == 2 else raw.Reshape(rows, shape_of(like)[:-1])


def softmax_cross_entropy_with_logits(
    labels: TensorLike, logits: TensorLike, axis: int | None = -1, name: str | None = None
) -> Operand:
    """The cross entropy between distributions in `labels` and the softmax of `logits`."""
    logits = convert_to_tensor(logits)
    x = at_least_single(logits)
    labels = cast(convert_to_tensor(labels), x.dtype)
    if axis not in (None, -1):
        x, labels = (_moved_to_last(each, known_ints(axis, "axis")) for each in (x, labels))
    loss, _ = raw.SoftmaxCrossEntropyWithLogits(as_rows(x), as_rows(labels), name=name)
    return cast(_without_last(loss, x), logits.dtype)


def sparse_softmax_cross_entropy_with_logits(
    labels: TensorLike, logits: TensorLike, name: str | None = None
) -> Operand:
    """The negative log probability of each class in `labels`, under the softmax of `logits`."""
    labels, logits = convert_to_tensor(labels), convert_to_tensor(logits)
    ranked = logits.shape.rank is not None
    if ranked and not (logits.shape.rank and labels.shape.is_compatible_with(logits.shape[:-1])):
        raise ValueError(
            f"labels must have the shape of logits without its last dimension, "
            f"but the shapes are {labels.shape} and {logits.shape}."
        )
    flat = labels if labels.shape.rank == 1 else raw.Reshape(labels, [-1])
    loss, _ = raw.SparseSoftmaxCrossEntropyWithLogits(as_rows(logits), flat, name=name)
    return _without_last(loss, logits)


@on_flat_values
def sigmoid_cross_entropy_with_logits(
    labels: TensorLike = None, logits: TensorLike = None, name: str | None = None
) -> Operand:
    """The cross entropy between each label and the sigmoid of its logit."""
    labels, logits = _alike(labels, logits)
    # Selecting keeps the slope at zero right, which Relu and Abs would not.
    positive = logits >= 0
    linear = raw.SelectV2(positive, logits, raw.ZerosLike(logits)) - logits * labels
    return raw.AddV2(linear, raw.Log1p(raw.Exp(raw.SelectV2(positive, -logits, logits))), name=name)


def weighted_cross_entropy_with_logits(
    labels: TensorLike, logits: TensorLike, pos_weight: TensorLike, name: str | None = None
) -> Operand:
    """Sigmoid cross entropy, with the term for positive labels scaled by `pos_weight`."""
    labels, logits = _alike(labels, logits)
    surprise = raw.Log1p(raw.Exp(-raw.Abs(logits))) + raw.Relu(-logits)
    weight = 1 + labels * (convert_to_tensor(pos_weight, labels.dtype) - 1)
    return raw.AddV2((1 - labels) * logits, weight * surprise, name=name)


def log_poisson_loss(
    targets: TensorLike,
    log_input: TensorLike,
    compute_full_loss: bool = False,
    name: str | None = None,
) -> Operand:
    """The negative log likelihood of counts. The full loss adds Stirling's `log(targets!)`."""
    counts, log_rates = _alike(targets, log_input)
    loss = raw.Exp(log_rates) - log_rates * counts
    if not compute_full_loss:
        return loss
    stirling = counts * raw.Log(counts) - counts + 0.5 * raw.Log(2 * math.pi * counts)
    return loss + raw.SelectV2((counts >= 0) & (counts <= 1), raw.ZerosLike(counts), stirling)


def l2_loss(t: TensorLike, name: str | None = None) -> Operand:
    """Half the sum of squares."""
    return raw.L2Loss(t, name=name)


def _replicas() -> int:
    return state.replica_context.num_replicas_in_sync if state.replica_context else 1


def compute_average_loss(
    per_example_loss: TensorLike,
    sample_weight: TensorLike = None,
    global_batch_size: TensorLike = None,
) -> Operand:
    """The weighted sum of losses, divided by the size of all the replicas' batches together."""
    loss = convert_to_tensor(per_example_loss)
    dtype = loss.dtype
    if sample_weight is not None:
        weights = convert_to_tensor(sample_weight)
        extra = weights.shape.rank and known_rank(weights, "sample_weight") - known_rank(
            loss, "the loss"
        )
        if extra == 1:
            weights = raw.Squeeze(weights, axis=[-1])
        elif extra == -1:
            weights = raw.ExpandDims(weights, -1)
        loss = cast(cast(loss, dt.float32) * cast(weights, dt.float32), dtype)
    if global_batch_size is None:
        global_batch_size = size_of(loss, 0) * _replicas()
    size = convert_to_tensor(global_batch_size)
    size.shape.assert_has_rank(0)
    if not size.dtype.is_integer:
        raise TypeError(f"global_batch_size must be an integer, not {size.dtype.name}.")
    raw.Assert(size >= 0, ["global_batch_size must not be negative:", size])
    return raw.DivNoNan(reduce_sum(loss), cast(size, dtype))


def scale_regularization_loss(regularization_loss: TensorLike) -> Operand:
    """The sum of the losses, divided among the replicas."""
    return reduce_sum(regularization_loss) / _replicas()
