"""The fused GRU cell."""

from jtf.ops.common import require_rank, require_shape
from jtf.ops.declare import PORTABLE, Array, dt, op, types, xp
from jtf.ops.math.unary import sigmoid

_INPUTS = "x: T, h_prev: T, w_ru: T, w_c: T, b_ru: T, b_c: T"


def _require_shapes(x: Array, h: Array, w_ru: Array, w_c: Array, b_ru: Array, b_c: Array) -> None:
    require_rank(x, 2, "x")
    require_rank(h, 2, "h_prev")
    (batch, features), units = x.shape, h.shape[1]
    require_shape(h, (batch, units), "h_prev")
    require_shape(w_ru, (features + units, 2 * units), "w_ru")
    require_shape(w_c, (features + units, units), "w_c")
    require_shape(b_ru, (2 * units,), "b_ru")
    require_shape(b_c, (units,), "b_c")


@op(f"GRUBlockCell({_INPUTS}) -> r: T, u: T, c: T, h: T", runs=PORTABLE, T=types(dt.float32))
def gru_block_cell(
    x: Array, h: Array, w_ru: Array, w_c: Array, b_ru: Array, b_c: Array
) -> tuple[Array, ...]:
    """One step of a GRU: its reset and update gates, its candidate and its new state."""
    _require_shapes(x, h, w_ru, w_c, b_ru, b_c)
    reset, update = xp.split(sigmoid(xp.concatenate([x, h], axis=1) @ w_ru + b_ru), 2, axis=1)
    candidate = xp.tanh(xp.concatenate([x, h * reset], axis=1) @ w_c + b_c)
    return reset, update, candidate, update * (h - candidate) + candidate


@op(
    f"GRUBlockCellGrad({_INPUTS}, r: T, u: T, c: T, d_h: T)"
    " -> d_x: T, d_h_prev: T, d_c_bar: T, d_r_bar_u_bar: T",
    runs=PORTABLE,
    T=types(dt.float32),
)
def gru_block_cell_grad(*inputs: Array) -> tuple[Array, ...]:
    """The gradients for the input, the state, and the candidate and gates before activation."""
    _require_shapes(*inputs[:6])
    x, h, w_ru, w_c, _, _, reset, update, candidate, dh = inputs
    for each in inputs[6:]:
        require_shape(each, h.shape, "each of r, u, c and d_h")
    to_candidate = dh * (1 - update) * (1 - candidate * candidate)
    dx, to_reset_state = xp.split(to_candidate @ w_c.T, [x.shape[1]], axis=1)
    to_reset = to_reset_state * h * reset * (1 - reset)
    to_update = dh * (h - candidate) * update * (1 - update)
    to_gates = xp.concatenate([to_reset, to_update], axis=1)
    gates_dx, gates_dh = xp.split(to_gates @ w_ru.T, [x.shape[1]], axis=1)
    return dx + gates_dx, gates_dh + to_reset_state * reset + dh * update, to_candidate, to_gates
