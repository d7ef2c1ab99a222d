"""The fused LSTM cell, and the same cell run over a sequence."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from jtf.ops.common import require_rank, require_shape, widened
from jtf.ops.declare import Applied, Array, Gradients, Operand, check, dt, gradient, op, raw, types

_TYPES = types(dt.float16, dt.float32)


class Step(NamedTuple):
    """What a step computes: gates, cell state, the cell's input and output, and hidden state."""

    i: Array
    cs: Array
    f: Array
    o: Array
    ci: Array
    co: Array
    h: Array


@jax.custom_jvp
def _clip(x: Array, limit: float) -> Array:
    return jnp.clip(x, -limit, limit)


# TensorFlow's gradient passes through the clipping unchanged.
_clip.defjvp(lambda primals, tangents: (_clip(*primals), tangents[0]))


class Cell(NamedTuple):
    """An LSTM's weights, in float32."""

    input_weights: Array
    state_weights: Array
    peepholes: tuple[Array, ...] | None
    bias: Array
    gate_order: str

    @classmethod
    def of(cls, inputs: Any, rank: int, use_peephole: bool, gate_order: str) -> "Cell":
        x, cs_prev, h_prev, w, *peepholes, bias = inputs
        require_rank(x, rank, "x")
        require_rank(cs_prev, 2, "cs_prev")
        (batch, features), units = x.shape[-2:], cs_prev.shape[1]
        require_shape(cs_prev, (batch, units), "cs_prev")
        require_shape(h_prev, (batch, units), "h_prev")
        require_shape(w, (features + units, 4 * units), "w")
        require_shape(bias, (4 * units,), "b")
        for name, each in zip(("wci", "wcf", "wco"), peepholes if use_peephole else ()):
            require_shape(each, (units,), name)
        used = tuple(peepholes) if use_peephole else None
        return cls(w[:features], w[features:], used, bias, gate_order)

    def from_input(self, x: Array) -> Array:
        return x @ self.input_weights + self.bias

    def step(self, given: Array, cs: Array, h: Array, forget_bias: float, clip: float) -> Step:
        gates = dict(zip(self.gate_order, jnp.split(given + h @ self.state_weights, 4, axis=1)))
        i, f, o = gates["i"], gates["f"] + forget_bias, gates["o"]
        if self.peepholes:
            i, f = i + cs * self.peepholes[0], f + cs * self.peepholes[1]
        i, f, ci = lax.logistic(i), lax.logistic(f), jnp.tanh(gates["c"])
        cs = i * ci + f * cs
        cs = _clip(cs, clip) if clip > 0 else cs
        o, co = lax.logistic(o + cs * self.peepholes[2] if self.peepholes else o), jnp.tanh(cs)
        return Step(i, cs, f, o, ci, co, o * co)

    def step_back(self, seen: Step, cs_prev: Array, dcs: Array, dh: Array) -> tuple[Array, Array]:
        """The gradients for the previous cell state and for the gates before their activations."""
        i, _, f, o, ci, co, _ = seen
        gates = {"o": o * (1 - o) * dh * co}
        dcs = dcs + (1 - co * co) * dh * o
        if self.peepholes:
            dcs += gates["o"] * self.peepholes[2]
        gates |= {"i": i * (1 - i) * ci * dcs, "f": f * (1 - f) * cs_prev * dcs}
        gates["c"] = (1 - ci * ci) * i * dcs
        dcs *= f
        if self.peepholes:
            dcs += gates["i"] * self.peepholes[0] + gates["f"] * self.peepholes[1]
        return dcs, jnp.concatenate([gates[name] for name in self.gate_order], axis=1)

    def peephole_gradients(self, dgates: Array, cs_prev: Array, cs: Array, like: Any) -> list[Any]:
        if not self.peepholes:
            return [jnp.zeros_like(each) for each in like]
        gates = dict(zip(self.gate_order, jnp.split(dgates, 4, axis=-1)))
        products = gates["i"] * cs_prev, gates["f"] * cs_prev, gates["o"] * cs
        return [each.sum(tuple(range(each.ndim - 1))) for each in products]


def _typed(names: str) -> str:
    return ", ".join(f"{name}: T" for name in names.split())


def _narrowed(arrays: Any, like: Array) -> tuple[Array, ...]:
    return tuple(each.astype(like.dtype) for each in arrays)


_INPUTS = _typed("x cs_prev h_prev w wci wcf wco b")
_STEP = _typed(" ".join(Step._fields))


@op(f"LSTMBlockCell({_INPUTS}) -> {_STEP}", T=_TYPES)
def lstm_block_cell(
    *inputs: Array, forget_bias: float = 1.0, cell_clip: float = 3.0, use_peephole: bool = False
) -> tuple[Array, ...]:
    """One step of an LSTM."""
    x, cs, h, *_ = wide = [widened(each) for each in inputs]
    cell = Cell.of(wide, 2, use_peephole, "icfo")
    return _narrowed(cell.step(cell.from_input(x), cs, h, forget_bias, cell_clip), inputs[0])


@op(
    f"LSTMBlockCellGrad({_INPUTS}, {_typed('i cs f o ci co cs_grad h_grad')})"
    f" -> {_typed('cs_prev_grad dicfo wci_grad wcf_grad wco_grad')}",
    T=_TYPES,
)
def lstm_block_cell_grad(*inputs: Array, use_peephole: bool) -> tuple[Array, ...]:
    wide = [widened(each) for each in inputs]
    cell, cs_prev = Cell.of(wide[:8], 2, use_peephole, "icfo"), wide[1]
    for each in wide[8:]:
        require_shape(each, cs_prev.shape, "each gate, state and gradient")
    seen = Step._make([*wide[8:14], None])
    dcs, dgates = cell.step_back(seen, cs_prev, *wide[14:])
    peepholes = cell.peephole_gradients(dgates, cs_prev, seen.cs, wide[4:7])
    return _narrowed([dcs, dgates, *peepholes], inputs[0])


def _live_steps(length: Array, x: Array) -> Array:
    require_rank(length, 0, "seq_len_max")
    check((length >= 0) & (length <= len(x)), f"seq_len_max {{}} is not in [0, {len(x)}]", length)
    return (jnp.arange(len(x)) < length)[:, None, None]


def _run(
    length: Array, inputs: Any, forget_bias: float, clip: float, use_peephole: bool, order: str
) -> tuple[Array, ...]:
    x, cs, h, *_ = wide = [widened(each) for each in inputs]
    cell = Cell.of(wide, 3, use_peephole, order)

    def advance(state: Any, given: Array) -> Any:
        step = cell.step(given, state[0], state[1], forget_bias, clip)
        return (step.cs, step.h), step

    live = _live_steps(length, x)
    _, steps = lax.scan(advance, (cs, h), cell.from_input(jnp.where(live, x, 0)))
    # As in TensorFlow, gradients flow only from the two states.
    steps = lax.stop_gradient(steps)._replace(cs=steps.cs, h=steps.h)
    return _narrowed((jnp.where(live, each, 0) for each in steps), inputs[0])


@op(f"BlockLSTM(seq_len_max: int64, {_INPUTS}) -> {_STEP}", T=_TYPES)
def block_lstm(
    length: Array,
    *inputs: Array,
    forget_bias: float = 1.0,
    cell_clip: float = 3.0,
    use_peephole: bool = False,
) -> tuple[Array, ...]:
    """An LSTM over a time-major sequence. Steps from `seq_len_max` on are zero."""
    return _run(length, inputs, forget_bias, cell_clip, use_peephole, "icfo")


@op(f"BlockLSTMV2(seq_len_max: int64, {_INPUTS}) -> {_STEP}", T=_TYPES)
def block_lstm_v2(
    length: Array, *inputs: Array, cell_clip: float = 0.0, use_peephole: bool = False
) -> tuple[Array, ...]:
    """BlockLSTM with the gates in Keras's order, and no forget bias."""
    return _run(length, inputs, 0.0, cell_clip, use_peephole, "ifco")


_BLOCK_GRADIENT = (
    f"(seq_len_max: int64, {_INPUTS}, {_STEP}, cs_grad: T, h_grad: T) -> "
    f"{_typed('x_grad cs_prev_grad h_prev_grad w_grad wci_grad wcf_grad wco_grad b_grad')}"
)


@op(f"BlockLSTMGrad{_BLOCK_GRADIENT}", fixed={"gate_order": "icfo"}, T=_TYPES)
@op(f"BlockLSTMGradV2{_BLOCK_GRADIENT}", fixed={"gate_order": "ifco"}, T=_TYPES)
def block_lstm_grad(
    length: Array, *inputs: Array, use_peephole: bool, gate_order: str
) -> tuple[Array, ...]:
    x, cs, h, *_ = wide = [widened(each) for each in inputs]
    cell = Cell.of(wide[:8], 3, use_peephole, gate_order)
    for each in wide[8:]:
        require_shape(each, (len(x), *cs.shape), "each gate, state and gradient")
    live = _live_steps(length, x)
    x, *sequences, cs_grads, h_grads = (jnp.where(live, each, 0) for each in (x, *wide[8:]))
    seen = Step(*sequences)
    cs_before = jnp.concatenate([cs[None], seen.cs])[:-1]
    h_before = jnp.concatenate([h[None], seen.h])[:-1]

    def retreat(flowing: Any, given: Any) -> Any:
        step, cs_prev, dcs, dh = given
        dcs, dgates = cell.step_back(step, cs_prev, dcs + flowing[0], dh + flowing[1])
        return (dcs, dgates @ cell.state_weights.T), dgates

    last = jnp.zeros_like(cs), jnp.zeros_like(h)
    first, dgates = lax.scan(retreat, last, (seen, cs_before, cs_grads, h_grads), reverse=True)
    dw = jnp.einsum("tbi,tbg->ig", jnp.concatenate([x, h_before], axis=2), dgates)
    peepholes = cell.peephole_gradients(dgates, cs_before, seen.cs, wide[4:7])
    results = dgates @ cell.input_weights.T, *first, dw, *peepholes, dgates.sum((0, 1))
    return _narrowed(results, inputs[0])


@gradient("BlockLSTM", "BlockLSTMV2")
def block_lstm_gradient(applied: Applied, *grads: Operand) -> Gradients:
    backward, flowing = getattr(raw, applied.op.replace("LSTM", "LSTMGrad")), Step(*grads)
    seen = *applied.inputs, *applied.outputs
    return None, *backward(*seen, flowing.cs, flowing.h, use_peephole=applied.attrs["use_peephole"])
