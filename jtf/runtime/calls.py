"""Calling a function of the IR on tensors."""

from collections.abc import Sequence
from typing import Any

from jtf.compile.program import program_for
from jtf.core.graph import Function
from jtf.runtime.dispatch import apply, arrays_of
from jtf.runtime.state import state
from jtf.runtime.tensor import EagerTensor


def call_function(function: Function, tensors: Sequence[Any]) -> list[Any]:
    """Runs or traces a call. `tensors` has a Tensor of the right dtype for each input."""
    dtypes = tuple(value.dtype for value in function.outputs)
    if state.graph is None and not state.tapes:
        return [*map(EagerTensor, program_for(function)(arrays_of(tensors)), dtypes)]
    attrs = {"Tin": tuple(tensor.dtype for tensor in tensors), "Tout": dtypes, "f": function}
    attrs |= {"config": "", "config_proto": "", "executor_type": ""}
    return apply("StatefulPartitionedCall", tensors, attrs)
