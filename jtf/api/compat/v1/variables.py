"""Making, listing, initialising and updating variables."""

from collections.abc import Callable, Sequence
from typing import Any

import jtf
from jtf.core.emit import raw
from jtf.runtime import variables
from jtf.runtime.graphs.graph import GraphKeys, get_default_graph
from jtf.runtime.graphs.variables import GraphVariable
from jtf.runtime.state import changed, lasting_graph


class _AnyVariable(type):
    def __instancecheck__(cls, instance: Any) -> bool:
        return isinstance(instance, variables.Variable)


class Variable(metaclass=_AnyVariable):
    """Makes a `tf.Variable`, and in a graph adds it to `collections`."""

    def __new__(
        cls,
        initial_value: Any = None,
        trainable: bool | None = None,
        collections: Any = None,
        *args: Any,
        use_resource: bool | None = None,
        **kwargs: Any,
    ) -> Any:
        if lasting_graph():
            return GraphVariable(initial_value, trainable, *args, collections=collections, **kwargs)
        return variables.Variable(initial_value, trainable, *args, **kwargs)


def _listing(key: str) -> Callable[..., list[Any]]:
    return lambda scope=None: get_default_graph().get_collection(key, scope)


def variables_initializer(var_list: Sequence[Any], name: str = "init") -> Any:
    waiting = [each.initializer for each in var_list if isinstance(each, GraphVariable)]
    return jtf.group(*waiting, name=name)


def _initializing(key: str) -> Callable[[], Any]:
    return lambda: variables_initializer(get_default_graph().get_collection(key))


def tables_initializer(name: str = "init_all_tables") -> Any:
    return jtf.group(*get_default_graph().get_collection(GraphKeys.TABLE_INITIALIZERS), name=name)


def assign(
    ref: Any,
    value: Any,
    validate_shape: bool | None = None,
    use_locking: bool | None = None,
    name: str | None = None,
) -> Any:
    if not isinstance(ref, variables.Variable):
        return raw.Assign(ref, value, validate_shape=validate_shape, name=name)
    return ref.assign(value, name=name)


def _update(op: str, method: str) -> Callable[..., Any]:
    def update(
        ref: Any, value: Any, use_locking: bool | None = None, name: str | None = None
    ) -> Any:
        if not isinstance(ref, variables.Variable):  # The tensor of an imported variable.
            return getattr(raw, op)(ref, value, name=name)
        return getattr(ref, method)(value, name=name)

    return update


def _scatter(method: str) -> Callable[..., Any]:
    def scatter(
        ref: Any, indices: Any, updates: Any, use_locking: bool = False, name: str | None = None
    ) -> Any:
        if "_nd_" in method:
            return getattr(ref, method)(indices, updates, name=name)
        slices = jtf.IndexedSlices(jtf.convert_to_tensor(updates, ref.dtype), indices)
        return getattr(ref, method)(slices, name=name)

    return scatter


def get_global_step(graph: Any = None) -> Any:
    return next(iter((graph or get_default_graph()).get_collection(GraphKeys.GLOBAL_STEP)), None)


def get_or_create_global_step(graph: Any = None) -> Any:
    graph = graph or get_default_graph()
    if get_global_step(graph) is None:
        keys = [GraphKeys.GLOBAL_VARIABLES, GraphKeys.GLOBAL_STEP]
        with graph.as_default(), changed(name_scope=""):
            GraphVariable(0, False, name="global_step", dtype=jtf.int64, collections=keys)
    return get_global_step(graph)


_SCATTERS = [name for name in vars(variables.Variable) if name.startswith("scatter_")]


def create_global_step(graph: Any = None) -> Any:
    if get_global_step(graph) is not None:
        raise ValueError('"global_step" already exists.')
    return get_or_create_global_step(graph)


NAMES: dict[str, Any] = {
    "model_variables": _listing(GraphKeys.MODEL_VARIABLES),
    "moving_average_variables": _listing(GraphKeys.MOVING_AVERAGE_VARIABLES),
    "train.create_global_step": create_global_step,
    **{name: _scatter(name) for name in _SCATTERS},
    "Variable": Variable,
    "assign": assign,
    "assign_add": _update("AssignAdd", "assign_add"),
    "assign_sub": _update("AssignSub", "assign_sub"),
    "global_variables": _listing(GraphKeys.GLOBAL_VARIABLES),
    "global_variables_initializer": _initializing(GraphKeys.GLOBAL_VARIABLES),
    "initialize_all_variables": _initializing(GraphKeys.GLOBAL_VARIABLES),
    "is_variable_initialized": lambda variable: variable.is_initialized(),
    "local_variables": _listing(GraphKeys.LOCAL_VARIABLES),
    "local_variables_initializer": _initializing(GraphKeys.LOCAL_VARIABLES),
    "tables_initializer": tables_initializer,
    "train.get_global_step": get_global_step,
    "train.get_or_create_global_step": get_or_create_global_step,
    "train.global_step": lambda sess, global_step_tensor: int(sess.run(global_step_tensor)),
    "trainable_variables": _listing(GraphKeys.TRAINABLE_VARIABLES),
    "variables_initializer": variables_initializer,
}
