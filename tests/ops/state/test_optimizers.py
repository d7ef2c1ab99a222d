from functools import partial

import numpy as np
import pytest

import jtf
from jtf.core import registry
from jtf.core.emit import raw
from tests.harness import assert_same, program, verify

SCALARS = {"lr_power": -0.6, "beta1": 0.8, "beta2": 0.9, "l1": 0.4, "global_step": np.int64(3)}
FLAGS = {"update_slots": False, "use_nesterov": True, "multiply_linear_by_lr": True}
UPDATES = [
    name
    for name in registry.op_names()
    if name.startswith(("ResourceApply", "ResourceSparseApply"))
]
REF_UPDATES = [name for name in registry.op_names() if name.startswith(("Apply", "SparseApply"))]


def arguments(op):
    """Initial values for an op's variables, and its other inputs. Two of the indices repeat."""
    draw, variables, others = np.random.RandomState(0).uniform, {}, {}
    for place, arg in enumerate(registry.definition(op).inputs):
        if arg.is_ref or arg.dtype is jtf.resource:
            low, high = {"var": (-1, 1), "linear": (-1, 1), "mg": (0, 0.3)}.get(arg.name, (1, 2))
            variables[arg.name] = np.float32(draw(low, high, (5, 2)))
        elif arg.name in ("grad", "delta"):
            others[arg.name] = np.float32(draw(-1, 1, (5, 2)))
        elif arg.name == "indices":
            others[arg.name] = np.int32([3, 0, 3, 1, 3])
        else:
            others[arg.name] = SCALARS.get(arg.name, 0.05 * place)
    return variables, others


def updated(tf, op, attrs=(), traced=False, **replaced):
    initial, others = arguments(op)
    variables = {name: tf.Variable(value) for name, value in initial.items()}

    def step():
        handles = {name: variable.handle for name, variable in variables.items()}
        getattr(tf.raw_ops, op)(**handles, **(others | replaced), **dict(attrs))

    (tf.function(step, autograph=False) if traced else step)()
    return {name: variable.numpy() for name, variable in variables.items()}


@pytest.mark.parametrize("op", UPDATES)
def test_update(op, recorded, request):
    def run(tf, traced=False):
        flags = [(name, FLAGS[name]) for name in FLAGS if name in registry.definition(op).attrs]
        return [updated(tf, op, traced=traced), updated(tf, op, flags)]

    want = recorded(run)
    assert isinstance(want, list)
    if not request.config.getoption("--record"):
        verify(partial(run, jtf), want)
        verify(partial(run, jtf, traced=True), want)


@pytest.mark.parametrize("op", REF_UPDATES)
def test_ref_update_agrees_with_resource_update(op):
    initial, others = arguments(op)
    variables = [jtf.Variable(value) for value in initial.values()]
    getattr(raw, op)(*(each.handle for each in variables), **others, T=jtf.float32)
    assert_same([each.numpy() for each in variables], list(updated(jtf, f"Resource{op}").values()))


@program(raises=True)
def test_index_out_of_range(tf):
    return updated(tf, "ResourceSparseApplyAdagrad", indices=np.int32([0, 1, 2, 3, 5]))


@program(raises=True)
def test_gradient_is_never_broadcast(tf):
    return updated(tf, "ResourceApplyAdam", grad=np.float32([1, 2]))


@program(raises=True)
def test_ftrl_needs_a_negative_power(tf):
    return updated(tf, "ResourceSparseApplyFtrl", lr_power=0.5)
