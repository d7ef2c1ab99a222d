"""`tf.train.ExponentialMovingAverage`."""

from collections.abc import Iterable
from typing import Any

import jtf
from jtf.core import dtypes as dt
from jtf.runtime.graphs.graph import GraphKeys, get_default_graph
from jtf.runtime.state import changed, lasting_graph
from jtf.runtime.variables import Variable


class ExponentialMovingAverage:
    """Keeps a shadow of each variable, which every `apply` moves towards its value."""

    def __init__(
        self,
        decay: Any,
        num_updates: Any = None,
        zero_debias: bool = False,
        name: str = "ExponentialMovingAverage",
    ) -> None:
        self._decay, self._num_updates, self._zero_debias = decay, num_updates, zero_debias
        self.name = name
        self._averages: dict[Any, Any] = {}

    def apply(self, var_list: Iterable[Any] | None = None) -> Any:
        if var_list is None:
            var_list = get_default_graph().get_collection(GraphKeys.TRAINABLE_VARIABLES)
        sources = list(var_list)
        for var in sources:
            if var.ref() not in self._averages:
                self._averages[var.ref()] = self._shadow_of(var)
        decay = jtf.convert_to_tensor(self._decay, dt.float32)
        if self._num_updates is not None:
            count = jtf.cast(self._num_updates, dt.float32)
            decay = jtf.minimum(decay, (1 + count) / (10 + count))
        updates = [
            shadow.assign_sub((shadow - var) * jtf.cast(1 - decay, var.dtype), read_value=False)
            for var, shadow in ((var, self._averages[var.ref()]) for var in sources)
        ]
        return jtf.group(*updates, name=self.name)

    def _shadow_of(self, var: Any) -> Variable:
        """A variable's starts at its value. A TF1 graph's tensor may have one too, from zero."""
        graph, is_variable = lasting_graph(), isinstance(var, Variable)
        if not var.dtype.is_floating or not (is_variable or graph):
            raise TypeError(f"Only floating-point variables can be averaged, not {var!r}.")
        if self._zero_debias and not is_variable:
            raise NotImplementedError("jtf lacks `zero_debias` for the averages of tensors.")
        with jtf.init_scope(), changed(name_scope=""):
            if not is_variable:
                first = jtf.zeros(var.shape, var.dtype)
            elif graph:
                first = var.initial_value
                graph.add_to_collection(GraphKeys.MOVING_AVERAGE_VARIABLES, var)
            else:
                first = var.read_value()
            return jtf.compat.v1.Variable(first, False, name=self.average_name(var))

    def average(self, var: Any) -> Variable | None:
        return self._averages.get(var.ref())

    def average_name(self, var: Any) -> str:
        if (shadow := self.average(var)) is not None:
            return shadow.name.removesuffix(":0")
        return f"{var.name.partition(':')[0]}/{self.name}"

    def variables_to_restore(self, moving_avg_variables: Any = None) -> dict[str, Any]:
        """For a Saver: every global variable by its name, or by that of its average."""
        listed = get_default_graph().get_collection
        if moving_avg_variables is None:
            keys = GraphKeys.TRAINABLE_VARIABLES, GraphKeys.MOVING_AVERAGE_VARIABLES
            moving_avg_variables = [var for key in keys for var in listed(key)]
        averaged = {self.average_name(var): var for var in moving_avg_variables}
        taken = {var.ref() for var in averaged.values()}
        rest = {v.op.name: v for v in listed(GraphKeys.GLOBAL_VARIABLES) if v.ref() not in taken}
        return rest | averaged
