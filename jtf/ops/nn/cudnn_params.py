"""The flat buffer in which CudnnRNN keeps its weights, and conversion to and from matrices.

The buffer holds every matrix and then every bias, both ordered by layer and then by direction.
Within one of those come the input's gates, the state's gates and any projection. A matrix is
[outputs, inputs]. The gates are i, f, c, o for an LSTM, and reset, update, candidate for a GRU.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from jtf.core.errors import UnimplementedError
from jtf.ops.common import require_rank, require_shape
from jtf.ops.declare import FLOAT, INDEX, PORTABLE, Array, DType, op, require, xp
from jtf.ops.nn.windows import Shape

Mode = Literal["rnn_relu", "rnn_tanh", "lstm", "gru"]
InputMode = Literal["linear_input", "skip_input", "auto_select"]
Direction = Literal["unidirectional", "bidirectional"]

_GATES = {"rnn_relu": 1, "rnn_tanh": 1, "lstm": 4, "gru": 3}


@dataclass(frozen=True)
class Network:
    """The sizes of a stack of recurrent layers."""

    mode: str
    input_mode: str
    directions: int
    layers: int
    units: int
    features: int
    projection: int = 0

    def __post_init__(self) -> None:
        require(min(self.layers, self.units, self.features) > 0, f"{self} has an empty dimension")
        require(
            self.projection == 0 or (self.mode == "lstm" and 0 < self.projection <= self.units),
            f"num_proj {self.projection} needs an LSTM with at least that many units",
        )
        selected = self.input_mode == "auto_select" and self.features == self.units
        if selected or self.input_mode == "skip_input":
            raise UnimplementedError.because(
                f"input_mode {self.input_mode} skips the input's weights", "use linear_input"
            )

    @property
    def gates(self) -> int:
        return _GATES[self.mode]

    @property
    def outputs(self) -> int:
        return self.projection or self.units

    def weight_shapes(self) -> list[Shape]:
        shapes: list[Shape] = []
        for layer, _ in itertools.product(range(self.layers), range(self.directions)):
            features = self.directions * self.outputs if layer else self.features
            shapes += [(self.units, features)] * self.gates
            shapes += [(self.units, self.outputs)] * self.gates
            shapes += [(self.projection, self.units)] * bool(self.projection)
        return shapes

    def bias_shapes(self) -> list[Shape]:
        return [(self.units,)] * (2 * self.gates * self.directions * self.layers)

    def size(self) -> int:
        return sum(map(math.prod, self.weight_shapes() + self.bias_shapes()))

    def unpack(self, params: Array) -> tuple[list[Array], list[Array]]:
        require_shape(params, (self.size(),), "params")
        shapes, count = self.weight_shapes() + self.bias_shapes(), len(self.weight_shapes())
        ends = list(itertools.accumulate(map(math.prod, shapes)))
        parts = [part.reshape(shape) for part, shape in zip(xp.split(params, ends[:-1]), shapes)]
        return parts[:count], parts[count:]


def direction_count(direction: str) -> int:
    return 2 if direction == "bidirectional" else 1


def convert(
    *inputs: Any,
    rnn_mode: Mode = "lstm",
    input_mode: InputMode = "linear_input",
    direction: Direction = "unidirectional",
    dropout: float = 0.0,
    seed: int = 0,
    seed2: int = 0,
    num_proj: int = 0,
    method: Callable[..., Any],
    S: DType,
) -> Any:
    """Measures, packs or unpacks a parameter buffer. Dropout has no bearing on its layout."""
    for name, size in zip(("num_layers", "num_units", "input_size"), inputs):
        require_rank(size, 0, name)
    layers, units, features = map(int, inputs[:3])
    directions = direction_count(direction)
    network = Network(rnn_mode, input_mode, directions, layers, units, features, num_proj)
    return method(network, *inputs[3:]) if inputs[3:] else np.array(method(network), S.numpy)


def _pack(network: Network, weights: Sequence[Array], biases: Sequence[Array]) -> Array:
    given = [[each.size for each in arrays] for arrays in (weights, biases)]
    wanted = [list(map(math.prod, s)) for s in (network.weight_shapes(), network.bias_shapes())]
    require(given == wanted, f"weights and biases must have sizes {wanted}, but have {given}")
    return xp.concatenate([each.reshape(-1) for each in (*weights, *biases)])


def _declare(name: str, rest: str, method: Any, fixed: dict[str, Any], **declared: Any) -> None:
    sizes = "num_layers: static int32, num_units: static int32, input_size: static int32"
    fixed = {"method": method, **fixed} | ({} if "S" in declared else {"S": None})
    op(f"CudnnRNN{name}({sizes}{rest}", runs=PORTABLE, fixed=fixed, T=FLOAT, **declared)(convert)


_V1 = "weights: num_params*T, biases: num_params*T"
_V2 = "weights: num_params_weights*T, biases: num_params_biases*T"

_declare("ParamsSize", ") -> params_size: S", Network.size, {}, S=INDEX)
_declare("CanonicalToParams", f", {_V1}) -> params: T", _pack, {"num_proj": 0})
_declare("CanonicalToParamsV2", f", {_V2}) -> params: T", _pack, {})
_declare("ParamsToCanonical", f", params: T) -> {_V1}", Network.unpack, {"num_proj": 0})
_declare("ParamsToCanonicalV2", f", params: T) -> {_V2}", Network.unpack, {})
