"""`losses`: weighted losses, which also join a collection of the graph."""

from typing import Any

import jtf
from jtf.api._shared.checks import insist_all
from jtf.api._shared.wrapping import Name
from jtf.core import dtypes as dt
from jtf.runtime.graphs.graph import GraphKeys, get_default_graph
from jtf.runtime.tensor import TensorLike


class Reduction:
    NONE = "none"
    SUM = "weighted_sum"
    MEAN = "weighted_mean"
    SUM_OVER_BATCH_SIZE = "weighted_sum_over_batch_size"
    SUM_BY_NONZERO_WEIGHTS = SUM_OVER_NONZERO_WEIGHTS = "weighted_sum_by_nonzero_weights"


_SHARES: dict[str, Any] = {
    Reduction.MEAN: lambda weights: weights,
    Reduction.SUM_OVER_BATCH_SIZE: jtf.ones_like,
    Reduction.SUM_BY_NONZERO_WEIGHTS: lambda w: jtf.cast(jtf.not_equal(w, 0), dt.float32),
}
"""For the reductions that divide, how much each loss adds to the divisor."""


def add_loss(loss: Any, loss_collection: str | None = GraphKeys.LOSSES) -> None:
    if loss_collection and not jtf.executing_eagerly():
        get_default_graph().add_to_collection(loss_collection, loss)


def compute_weighted_loss(
    losses: TensorLike,
    weights: TensorLike = 1.0,
    scope: Name = None,
    loss_collection: str | None = GraphKeys.LOSSES,
    reduction: str = Reduction.SUM_BY_NONZERO_WEIGHTS,
) -> Any:
    if reduction not in (Reduction.NONE, Reduction.SUM, *_SHARES):
        raise ValueError(f"`reduction` must be one of losses.Reduction, not {reduction!r}.")
    with jtf.name_scope(scope or "weighted_loss"):
        losses, weights = jtf.convert_to_tensor(losses), jtf.cast(weights, dt.float32)
        rank = jtf.rank(weights)
        insist_all(
            jtf.equal(rank, 0) | jtf.equal(rank, jtf.rank(losses)),
            "The weights must be a scalar, or have the rank of the losses.",
        )
        weights = jtf.broadcast_to(weights, jtf.shape(losses))
        loss = jtf.cast(losses, dt.float32) * weights
        if reduction != Reduction.NONE:
            loss = jtf.reduce_sum(loss)
        if reduction in _SHARES:
            loss = jtf.math.divide_no_nan(loss, jtf.reduce_sum(_SHARES[reduction](weights)))
        add_loss(loss := jtf.cast(loss, losses.dtype), loss_collection)
    return loss


def _alike(labels: TensorLike, predictions: TensorLike, dtype: Any = None) -> tuple[Any, Any]:
    if labels is None or predictions is None:
        raise ValueError("A loss needs both labels and predictions.")
    predictions = jtf.convert_to_tensor(predictions)
    labels, predictions = (jtf.cast(x, dtype or predictions.dtype) for x in (labels, predictions))
    predictions.shape.assert_is_compatible_with(labels.shape)
    return labels, predictions


def absolute_difference(
    labels: TensorLike,
    predictions: TensorLike,
    weights: TensorLike = 1.0,
    scope: Name = None,
    loss_collection: str | None = GraphKeys.LOSSES,
    reduction: str = Reduction.SUM_BY_NONZERO_WEIGHTS,
) -> Any:
    losses = jtf.abs(jtf.subtract(*_alike(labels, predictions, dt.float32)))
    return compute_weighted_loss(losses, weights, scope, loss_collection, reduction)


def mean_squared_error(
    labels: TensorLike,
    predictions: TensorLike,
    weights: TensorLike = 1.0,
    scope: Name = None,
    loss_collection: str | None = GraphKeys.LOSSES,
    reduction: str = Reduction.SUM_BY_NONZERO_WEIGHTS,
) -> Any:
    losses = jtf.math.squared_difference(*_alike(labels, predictions, dt.float32))
    return compute_weighted_loss(losses, weights, scope, loss_collection, reduction)


def huber_loss(
    labels: TensorLike,
    predictions: TensorLike,
    weights: TensorLike = 1.0,
    delta: TensorLike = 1.0,
    scope: Name = None,
    loss_collection: str | None = GraphKeys.LOSSES,
    reduction: str = Reduction.SUM_BY_NONZERO_WEIGHTS,
) -> Any:
    error = jtf.abs(jtf.subtract(*_alike(labels, predictions, dt.float32)))
    near = jtf.minimum(error, delta)
    losses = 0.5 * near * near + delta * (error - near)
    return compute_weighted_loss(losses, weights, scope, loss_collection, reduction)


def hinge_loss(
    labels: TensorLike,
    logits: TensorLike,
    weights: TensorLike = 1.0,
    scope: Name = None,
    loss_collection: str | None = GraphKeys.LOSSES,
    reduction: str = Reduction.SUM_BY_NONZERO_WEIGHTS,
) -> Any:
    labels, logits = _alike(labels, logits, dt.float32)
    losses = jtf.nn.relu(1 - (2 * labels - 1) * logits)
    return compute_weighted_loss(losses, weights, scope, loss_collection, reduction)


def log_loss(
    labels: TensorLike,
    predictions: TensorLike,
    weights: TensorLike = 1.0,
    epsilon: float = 1e-7,
    scope: Name = None,
    loss_collection: str | None = GraphKeys.LOSSES,
    reduction: str = Reduction.SUM_BY_NONZERO_WEIGHTS,
) -> Any:
    labels, chances = _alike(labels, predictions, dt.float32)
    if_true, if_false = (jtf.math.log(each + epsilon) for each in (chances, 1 - chances))
    losses = -labels * if_true - (1 - labels) * if_false
    return compute_weighted_loss(losses, weights, scope, loss_collection, reduction)


def sigmoid_cross_entropy(
    multi_class_labels: TensorLike,
    logits: TensorLike,
    weights: TensorLike = 1.0,
    label_smoothing: float = 0,
    scope: Name = None,
    loss_collection: str | None = GraphKeys.LOSSES,
    reduction: str = Reduction.SUM_BY_NONZERO_WEIGHTS,
) -> Any:
    labels, logits = _alike(multi_class_labels, logits)
    if label_smoothing > 0:
        labels = labels * (1 - label_smoothing) + label_smoothing / 2
    losses = jtf.nn.sigmoid_cross_entropy_with_logits(labels, logits)
    return compute_weighted_loss(losses, weights, scope, loss_collection, reduction)


def softmax_cross_entropy(
    onehot_labels: TensorLike,
    logits: TensorLike,
    weights: TensorLike = 1.0,
    label_smoothing: float = 0,
    scope: Name = None,
    loss_collection: str | None = GraphKeys.LOSSES,
    reduction: str = Reduction.SUM_BY_NONZERO_WEIGHTS,
) -> Any:
    labels, logits = _alike(onehot_labels, logits)
    if label_smoothing > 0:
        classes = jtf.cast(jtf.shape(labels)[-1], labels.dtype)
        labels = labels * (1 - label_smoothing) + label_smoothing / classes
    losses = jtf.nn.softmax_cross_entropy_with_logits(jtf.stop_gradient(labels), logits)
    return compute_weighted_loss(losses, weights, scope, loss_collection, reduction)


def _as_one_per_row(x: TensorLike, logits: Any) -> Any:
    """Labels and weights may have a last axis of size 1."""
    x = jtf.convert_to_tensor(x)
    return jtf.squeeze(x, [-1]) if x.shape.rank and x.shape.rank == logits.shape.rank else x


def sparse_softmax_cross_entropy(
    labels: TensorLike,
    logits: TensorLike,
    weights: TensorLike = 1.0,
    scope: Name = None,
    loss_collection: str | None = GraphKeys.LOSSES,
    reduction: str = Reduction.SUM_BY_NONZERO_WEIGHTS,
) -> Any:
    logits = jtf.convert_to_tensor(logits)
    labels, weights = _as_one_per_row(labels, logits), _as_one_per_row(weights, logits)
    losses = jtf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits)
    return compute_weighted_loss(losses, weights, scope, loss_collection, reduction)


def get_losses(scope: Name = None, loss_collection: str = GraphKeys.LOSSES) -> list[Any]:
    return get_default_graph().get_collection(loss_collection, scope)


def get_regularization_losses(scope: Name = None) -> list[Any]:
    return get_losses(scope, GraphKeys.REGULARIZATION_LOSSES)


def get_regularization_loss(scope: Name = None, name: str = "total_regularization_loss") -> Any:
    return jtf.add_n(get_regularization_losses(scope) or [0.0], name)


def get_total_loss(
    add_regularization_losses: bool = True, name: str = "total_loss", scope: Name = None
) -> Any:
    penalties = get_regularization_losses(scope) if add_regularization_losses else []
    return jtf.add_n(get_losses(scope) + penalties, name)


_PUBLIC: list[Any] = [
    Reduction, absolute_difference, add_loss, compute_weighted_loss, get_losses,
    get_regularization_loss, get_regularization_losses, get_total_loss, hinge_loss, huber_loss,
    log_loss, mean_squared_error, sigmoid_cross_entropy, softmax_cross_entropy,
    sparse_softmax_cross_entropy,
]  # fmt: skip
NAMES: dict[str, Any] = {f"losses.{each.__name__}": each for each in _PUBLIC}
