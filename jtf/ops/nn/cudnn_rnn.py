"""CudnnRNN on any device, so that models saved on a GPU run anywhere."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from jtf.core.errors import UnimplementedError
from jtf.ops.common import require_rank, require_shape, widened
from jtf.ops.declare import (
    FLOAT,
    Applied,
    Array,
    Gradients,
    Operand,
    check,
    gradient,
    op,
    raw,
    require,
)
from jtf.ops.nn.cudnn_params import Direction, InputMode, Mode, Network, direction_count


def _lstm(given: Array, recurrent: Array, h: Array, c: Array) -> tuple[Array, Array]:
    i, f, candidate, o = jnp.split(given + recurrent, 4, axis=1)
    c = lax.logistic(f) * c + lax.logistic(i) * jnp.tanh(candidate)
    return lax.logistic(o) * jnp.tanh(c), c


def _gru(given: Array, recurrent: Array, h: Array, c: None) -> tuple[Array, None]:
    (x_reset, x_update, x_new), (h_reset, h_update, h_new) = (
        jnp.split(each, 3, axis=1) for each in (given, recurrent)
    )
    update = lax.logistic(x_update + h_update)
    candidate = jnp.tanh(x_new + lax.logistic(x_reset + h_reset) * h_new)
    return update * h + (1 - update) * candidate, None


_CELLS: dict[str, Callable[..., Any]] = {
    "lstm": _lstm,
    "gru": _gru,
    "rnn_tanh": lambda given, recurrent, h, c: (jnp.tanh(given + recurrent), None),
    "rnn_relu": lambda given, recurrent, h, c: (jax.nn.relu(given + recurrent), None),
}


def _run_direction(
    network: Network,
    weights: Sequence[Array],
    biases: Sequence[Array],
    x: Array,
    state: Any,
    live: Array | None,
    reverse: bool,
) -> tuple[Any, Array]:
    gates = network.gates
    input_weights, state_weights = (jnp.concatenate(weights[k : k + gates]).T for k in (0, gates))
    input_bias, state_bias = (jnp.concatenate(biases[k : k + gates]) for k in (0, gates))

    def advance(old: Any, step: Any) -> Any:
        given, is_live = step
        h, c = _CELLS[network.mode](given, old[0] @ state_weights + state_bias, *old)
        h = h @ weights[-1].T if network.projection else h
        if is_live is None:
            return (h, c), h
        kept = jax.tree.map(lambda new, before: jnp.where(is_live, new, before), (h, c), old)
        return kept, jnp.where(is_live, h, 0)

    return lax.scan(advance, state, (x @ input_weights + input_bias, live), reverse=reverse)


def _run_layers(
    network: Network, x: Array, h: Array, c: Array | None, params: Array, live: Array | None
) -> tuple[Array, Array, Array | None]:
    weights, biases = network.unpack(params)
    weight_count, bias_count = len(weights) // len(h), len(biases) // len(h)
    finals = []
    for layer in range(network.layers):
        outputs = []
        for direction in range(network.directions):
            index = layer * network.directions + direction
            own = weights[index * weight_count :][:weight_count], biases[index * bias_count :]
            state = h[index], None if c is None else c[index]
            final, y = _run_direction(network, *own, x, state, live, reverse=direction == 1)
            finals.append(final)
            outputs.append(y)
        x = jnp.concatenate(outputs, axis=2)
    h, c = jax.tree.map(lambda *states: jnp.stack(states), *finals)
    return x, h, c


@dataclass(frozen=True)
class Recurrence:
    """A node's attributes, and the function that they describe."""

    mode: str
    input_mode: str
    directions: int
    projection: int
    time_major: bool
    drops: bool
    lengths: Array | None

    def __call__(self, x: Array, h: Array, c: Array, params: Array) -> tuple[Array, Array, Array]:
        """The output sequence and the final states. Only an LSTM has a `c`."""
        dtype, is_lstm = x.dtype, self.mode == "lstm"
        x, h = self._time_major(x, "input"), self._time_major(h, "input_h")
        c = self._time_major(c, "input_c") if is_lstm else None
        network = self._network(x, h, c)
        y, h, c = _run_layers(network, x, h, c, widened(params), self._live(x))
        y, h = self._time_major(y, "output"), self._time_major(h, "output_h")
        c = self._time_major(c, "output_c") if is_lstm else jnp.zeros(())
        return y.astype(dtype), h.astype(dtype), c.astype(dtype)

    def _time_major(self, x: Array, name: str) -> Array:
        require_rank(x, 3, name)
        return widened(x if self.time_major else x.swapaxes(0, 1))

    def _network(self, x: Array, h: Array, c: Array | None) -> Network:
        (_, batch, features), units = x.shape, (h if c is None else c).shape[2]
        layers, spare = divmod(len(h), self.directions)
        require(spare == 0, f"input_h has {len(h)} states for {self.directions} directions")
        network = Network(
            self.mode, self.input_mode, self.directions, layers, units, features, self.projection
        )
        require_shape(h, (len(h), batch, network.outputs), "input_h (with layers first)")
        if c is not None:
            require_shape(c, (len(h), batch, units), "input_c (with layers first)")
        if self.drops and layers > 1:
            raise UnimplementedError.because(
                "dropout between layers needs cuDNN's generator", "set dropout=0 or stop training"
            )
        if len(h) > 1 and not self.time_major:
            raise UnimplementedError.because(
                "time_major=False is supported only for one layer in one direction",
                "transpose the input and the states, and use time_major=True",
            )
        return network

    def _live(self, x: Array) -> Array | None:
        if self.lengths is None:
            return None
        require_shape(self.lengths, (x.shape[1],), "sequence_lengths")
        fits = (self.lengths >= 0) & (self.lengths <= len(x))
        check(fits, f"sequence length {{}} is not in [0, {len(x)}]", self.lengths)
        return (jnp.arange(len(x))[:, None] < self.lengths)[..., None]


def cudnn_rnn(
    *inputs: Array,
    rnn_mode: Mode = "lstm",
    input_mode: InputMode = "linear_input",
    direction: Direction = "unidirectional",
    dropout: float = 0.0,
    seed: int = 0,
    seed2: int = 0,
    num_proj: int = 0,
    is_training: bool = True,
    time_major: bool = True,
    version: int,
    backward: bool,
) -> tuple[Array, ...]:
    """Stacked recurrent layers, or their gradients. Those recompute, so the reserves are empty."""
    primals, rest = inputs[:4], list(inputs[4:])
    lengths = rest.pop(0) if version == 3 else None
    drops, directions = is_training and dropout != 0, direction_count(direction)
    run = Recurrence(rnn_mode, input_mode, directions, num_proj, time_major, drops, lengths)
    if not backward:
        reserves = jnp.zeros(0, inputs[0].dtype), jnp.zeros(0, jnp.int8)
        return *run(*primals), *reserves[:version]
    (*_, c), pull_back = jax.vjp(run, *primals)
    dy, dh, dc = rest[3:6]
    return pull_back((dy, dh, dc if rnn_mode == "lstm" else jnp.zeros_like(c)))


def _declare(version: int, suffix: str) -> None:
    inputs = "input: T, input_h: T, input_c: T, params: T"
    inputs += ", sequence_lengths: int32" if version == 3 else ""
    outputs = "output: T, output_h: T, output_c: T"
    reserves = "reserve_space: T" + (", host_reserved: int8" if version > 1 else "")
    fixed = {"version": version} | ({} if version == 3 else {"num_proj": 0, "time_major": True})
    op(
        f"CudnnRNN{suffix}({inputs}) -> {outputs}, {reserves}",
        fixed=fixed | {"backward": False},
        T=FLOAT,
    )(cudnn_rnn)
    op(
        f"CudnnRNNBackprop{suffix}({inputs}, {outputs}, {outputs.replace(':', '_backprop:')},"
        f" {reserves}) -> input_backprop: T, input_h_backprop: T, input_c_backprop: T,"
        " params_backprop: T",
        fixed=fixed | {"backward": True, "is_training": True},
        T=FLOAT,
    )(cudnn_rnn)


_declare(1, "")
_declare(2, "V2")
_declare(3, "V3")


@gradient("CudnnRNN", "CudnnRNNV2", "CudnnRNNV3")
def cudnn_rnn_gradient(applied: Applied, *grads: Operand) -> Gradients:
    if not applied.attrs["is_training"]:
        raise ValueError(f"{applied.op} has a gradient only when is_training is True.")
    attrs = {k: v for k, v in applied.attrs.items() if k[0].islower() and k != "is_training"}
    backward = getattr(raw, applied.op.replace("RNN", "RNNBackprop"))
    outputs, reserves = applied.outputs[:3], applied.outputs[3:]
    results = backward(*applied.inputs, *outputs, *grads[:3], *reserves, **attrs)
    return *results, *[None for _ in applied.inputs[4:]]
