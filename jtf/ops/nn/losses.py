"""Cross entropies, and the L2 loss."""

from jtf.ops.backprop import unbroadcast
from jtf.ops.common import check_indices, require_rank, widened
from jtf.ops.declare import (
    FLOAT,
    INDEX,
    PORTABLE,
    Applied,
    Array,
    Gradients,
    Operand,
    context,
    dt,
    gradient,
    op,
    raw,
    require,
    xp,
)
from jtf.ops.derivatives import held
from jtf.ops.nn.softmax import normalised, shifted_logits, through_softmax


@op(
    "SoftmaxCrossEntropyWithLogits(features: T, labels: T) -> loss: T, backprop: T",
    runs=PORTABLE,
    T=FLOAT,
)
def cross_entropy(logits: Array, labels: Array) -> tuple[Array, Array]:
    """Each row's loss, and its derivative for labels that sum to 1."""
    dtype = logits.dtype
    logits, labels = xp.broadcast_arrays(logits, widened(labels))
    require_rank(logits, 2, "logits and labels, broadcast together,")
    shifted = shifted_logits(logits)
    probabilities, log_total = normalised(shifted)
    fixed_total = held(log_total)
    loss = (labels * (fixed_total - shifted)).sum(axis=-1)
    if context().tracing and logits.size:
        # Adds zero, and makes JAX's derivative `backprop` whatever the labels sum to.
        loss += (log_total - fixed_total)[:, 0]
    return loss.astype(dtype), (probabilities - held(labels)).astype(dtype)


@op(
    "SparseSoftmaxCrossEntropyWithLogits(features: T, labels: Tlabels) -> loss: T, backprop: T",
    runs=PORTABLE,
    T=FLOAT,
    Tlabels=INDEX.default(dt.int64),
)
def sparse_cross_entropy(logits: Array, labels: Array) -> tuple[Array, Array]:
    """Each row's loss against one class, and its derivative."""
    require_rank(logits, 2, "logits")
    require_rank(labels, 1, "labels")
    rows, classes = logits.shape
    require(len(labels) == rows, f"there are {len(labels)} labels for {rows} rows of logits")
    require(classes > 0, "logits must have at least one class")
    check_indices(labels, classes, "label")
    shifted = shifted_logits(logits)
    probabilities, log_total = normalised(shifted)
    is_label = labels[:, None] == xp.arange(classes, dtype=labels.dtype)
    loss = log_total[:, 0] - xp.where(is_label, shifted, 0).sum(axis=-1)
    return loss.astype(logits.dtype), (probabilities - is_label).astype(logits.dtype)


@op("L2Loss(t: T) -> output: T", runs=PORTABLE, T=FLOAT)
def l2_loss(x: Array) -> Array:
    """Half the sum of squares."""
    return (xp.square(widened(x)) * 0.5).sum().astype(x.dtype)


@gradient("SoftmaxCrossEntropyWithLogits", "SparseSoftmaxCrossEntropyWithLogits")
def cross_entropy_gradient(applied: Applied, grad: Operand, backprop_grad: Operand) -> Gradients:
    logits, labels = applied.inputs
    grad = raw.ExpandDims(grad, -1)
    to_logits = grad * applied.outputs[1] + through_softmax(backprop_grad, raw.Softmax(logits))
    if applied.op.startswith("Sparse"):
        return to_logits, None
    to_labels = unbroadcast(-grad * raw.LogSoftmax(logits), labels) if applied.needs[1] else None
    return unbroadcast(to_logits, logits), to_labels


@gradient("L2Loss")
def l2_loss_gradient(applied: Applied, grad: Operand) -> Gradients:
    return [applied.inputs[0] * grad]
