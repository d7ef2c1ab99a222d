"""The simple optimisers of `tf.compat.v1.train`."""

from collections.abc import Iterable, Sequence
from typing import Any, ClassVar

import jtf
from jtf.api.compat.v1.variables import Variable
from jtf.core.emit import raw
from jtf.runtime import nest
from jtf.runtime.graphs.graph import GraphKeys, get_default_graph
from jtf.runtime.state import changed, lasting_graph

Pairs = Iterable[tuple[Any, Any]]


class Optimizer:
    """A subclass names its op, which takes a variable, its slots, and then `_operands`."""

    _op: str
    _skips_rows: ClassVar[bool] = False
    """Whether a row that a batch did not look up differs from one whose gradient is zero."""

    def __init__(self, name: str, slots: dict[str, float], *settings: Any, **attrs: Any) -> None:
        self._name, self._first_values, self._settings, self._attrs = name, slots, settings, attrs
        self._slots: dict[tuple[Any, str], Any] = {}
        # Slots are numbered in checkpoints in the order of `slots`, which may not be the op's.
        self._op_slots = list(slots)

    def get_name(self) -> str:
        return self._name

    def get_slot_names(self) -> list[str]:
        return sorted(self._first_values)

    def get_slot(self, var: Any, name: str) -> Any:
        return self._slots.get((var.ref(), name))

    def variables(self) -> list[Any]:
        return sorted(self._slots.values(), key=lambda slot: slot.name)

    def minimize(
        self, loss: Any, global_step: Any = None, var_list: Any = None, *, name: str | None = None
    ) -> Any:
        return self.apply_gradients(self.compute_gradients(loss, var_list), global_step, name)

    def compute_gradients(self, loss: Any, var_list: Any = None) -> list[tuple[Any, Any]]:
        if callable(loss):
            with jtf.GradientTape() as tape:
                tape.watch(var_list or [])
                value = loss()
            sources = nest.flatten(var_list or tape.watched_variables())
            return list(zip(tape.gradient(value, sources), sources))
        trainable = get_default_graph().get_collection(GraphKeys.TRAINABLE_VARIABLES)
        if not (sources := trainable if var_list is None else nest.flatten(var_list)):
            raise ValueError("No variables to optimize.")
        with jtf.name_scope("gradients"):
            return list(zip(jtf.gradients(loss, sources), sources))

    def apply_gradients(
        self, grads_and_vars: Pairs, global_step: Any = None, name: str | None = None
    ) -> Any:
        pairs = [(grad, var) for grad, var in grads_and_vars if grad is not None]
        if not pairs:
            raise ValueError("No gradients provided for any variable.")
        self._make_slots([var for _, var in pairs])
        with jtf.name_scope(name or self._name) as scope:
            updates = self._finish([self._update(grad, var) for grad, var in pairs])
            if global_step is not None:
                with jtf.control_dependencies(updates):
                    updates = [global_step.assign_add(1, read_value=False)]
            return jtf.group(*updates, name=scope)

    def _make_slots(self, variables: Sequence[Any]) -> None:
        for var in variables:
            for slot, value in self._first_values.items():
                label = f"{var.name.partition(':')[0]}/{self._name}"
                self._add_slot((var.ref(), slot), label, value, var.shape, var.dtype)

    def _add_slot(self, key: Any, name: str, value: float, shape: Any, dtype: Any) -> None:
        if key not in self._slots:
            with changed(name_scope=""):
                self._slots[key] = Variable(
                    lambda: jtf.constant(value, dtype, shape.as_list()), False, name=name
                )

    def _operands(self, settings: list[Any], gradient: list[Any]) -> list[Any]:
        return [*settings, *gradient]

    def _update(self, grad: Any, var: Any) -> Any:
        slots = [self._slots[var.ref(), slot] for slot in self._op_slots]
        values = [each() if callable(each) else each for each in self._settings]
        settings = [jtf.cast(each, var.dtype) for each in values]
        op, gradient = f"ResourceApply{self._op}", [jtf.convert_to_tensor(grad)]
        if self._skips_rows and (rows := _rows_looked_up(gradient[0], var)) is not None:
            op, gradient = f"ResourceSparseApply{self._op}", [jtf.gather(gradient[0], rows), rows]
        update = getattr(raw, op)(var, *slots, *self._operands(settings, gradient), **self._attrs)
        if var.constraint is None:
            return update
        with jtf.control_dependencies([update]):
            return var.assign(var.constraint(var))

    def _finish(self, updates: list[Any]) -> list[Any]:
        return updates


def _rows_looked_up(grad: Any, var: Any) -> Any:
    """The rows used of a variable that is only gathered from: its gradient is sparse."""
    if not (graph := lasting_graph()):
        return None
    applied = [graph.applied[node] for node in graph.nodes_run_with([grad])]
    uses = [each for each in applied if any(x is var.handle for x in each.inputs)]
    indices = [each.inputs[1] for each in uses if each.op == "ResourceGather"]
    if not indices or any(each.op not in ("ResourceGather", "VariableShape") for each in uses):
        return None
    flat = [jtf.cast(jtf.reshape(each, [-1]), jtf.int64) for each in indices]
    return jtf.unique(jtf.concat(flat, 0))[0]


class GradientDescentOptimizer(Optimizer):
    _op = "GradientDescent"

    def __init__(
        self, learning_rate: Any, use_locking: bool = False, name: str = "GradientDescent"
    ) -> None:
        super().__init__(name, {}, learning_rate)


class MomentumOptimizer(Optimizer):
    _op, _skips_rows = "Momentum", True

    def __init__(
        self,
        learning_rate: Any,
        momentum: Any,
        use_locking: bool = False,
        name: str = "Momentum",
        use_nesterov: bool = False,
    ) -> None:
        super().__init__(name, {"momentum": 0}, learning_rate, momentum, use_nesterov=use_nesterov)

    def _operands(self, settings: list[Any], gradient: list[Any]) -> list[Any]:
        return [settings[0], *gradient, settings[1]]


class AdagradOptimizer(Optimizer):
    _op = "Adagrad"

    def __init__(
        self,
        learning_rate: Any,
        initial_accumulator_value: float = 0.1,
        use_locking: bool = False,
        name: str = "Adagrad",
    ) -> None:
        if initial_accumulator_value <= 0:
            raise ValueError("initial_accumulator_value must be positive.")
        super().__init__(name, {"accumulator": initial_accumulator_value}, learning_rate)


class AdadeltaOptimizer(Optimizer):
    _op, _skips_rows = "Adadelta", True

    def __init__(
        self,
        learning_rate: Any = 0.001,
        rho: Any = 0.95,
        epsilon: Any = 1e-8,
        use_locking: bool = False,
        name: str = "Adadelta",
    ) -> None:
        super().__init__(name, {"accum": 0, "accum_update": 0}, learning_rate, rho, epsilon)


class RMSPropOptimizer(Optimizer):
    _op, _skips_rows = "RMSProp", True

    def __init__(
        self,
        learning_rate: Any,
        decay: Any = 0.9,
        momentum: Any = 0.0,
        epsilon: Any = 1e-10,
        use_locking: bool = False,
        centered: bool = False,
        name: str = "RMSProp",
    ) -> None:
        slots: dict[str, float] = {"rms": 1, **({"mg": 0} if centered else {}), "momentum": 0}
        super().__init__(name, slots, learning_rate, decay, momentum, epsilon)
        if centered:
            self._op, self._op_slots = "CenteredRMSProp", ["mg", "rms", "momentum"]


class AdamOptimizer(Optimizer):
    _op = "Adam"

    def __init__(
        self,
        learning_rate: Any = 0.001,
        beta1: Any = 0.9,
        beta2: Any = 0.999,
        epsilon: Any = 1e-8,
        use_locking: bool = False,
        name: str = "Adam",
    ) -> None:
        super().__init__(name, {"m": 0, "v": 0}, learning_rate, beta1, beta2, epsilon)
        self._betas = {"beta1_power": beta1, "beta2_power": beta2}

    def _make_slots(self, variables: Sequence[Any]) -> None:
        for name, beta in self._betas.items():
            if (None, name) not in self._slots:
                self._slots[None, name] = Variable(beta, False, name=name)
        super()._make_slots(variables)

    def _operands(self, settings: list[Any], gradient: list[Any]) -> list[Any]:
        powers = [jtf.cast(self._slots[None, name], settings[0].dtype) for name in self._betas]
        return [*powers, *settings, *gradient]

    def _finish(self, updates: list[Any]) -> list[Any]:
        with jtf.control_dependencies(updates):
            powers = [self._slots[None, name] for name in self._betas]
            return [power.assign(power * b) for power, b in zip(powers, self._betas.values())]


NAMES: dict[str, Any] = {
    **{f"train.{kind.__name__}": kind for kind in Optimizer.__subclasses__()},
}
