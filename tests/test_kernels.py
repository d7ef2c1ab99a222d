"""Kernel constraints and look-up."""

import itertools

import numpy as np
import pytest
from google.protobuf import text_format

import jtf as tf
from jtf import kernels
from jtf.errors import InvalidArgumentError, NotFoundError, UnimplementedError

_numbers = itertools.count()


def node(op="Example", **attrs):
    text = " ".join(f'attr {{ key: "{key}" value {{ {value} }} }}' for key, value in attrs.items())
    return text_format.Parse(f'name: "n" op: "{op}" {text}', tf.proto.NodeDef())


def kernel(*constraints):
    text = " ".join(
        f'constraint {{ name: "{name}" allowed_values {{ list {{ {items} }} }} }}'
        for name, items in constraints
    )
    return text_format.Parse(f'op: "Example" device_type: "CPU" {text}', tf.proto.KernelDef())


FLOAT, INT = "type: DT_FLOAT", "type: DT_INT32"
ONLY_FLOAT, FLOAT_OR_INT, SAME = ("T", FLOAT), ("T", f"{FLOAT} {INT}"), ("padding", 's: "SAME"')

MATCHES = {
    "K1": ([ONLY_FLOAT], {"T": FLOAT}, True),
    "K2": ([ONLY_FLOAT], {"dtype": FLOAT}, InvalidArgumentError),
    "K3": ([("T", "")], {"dtype": FLOAT}, UnimplementedError),
    "K4 other type": ([ONLY_FLOAT], {"T": INT}, False),
    "K4 not a type": ([ONLY_FLOAT], {"T": "i: 1"}, InvalidArgumentError),
    "K5 all allowed": ([FLOAT_OR_INT], {"T": f"list {{ {FLOAT} {INT} }}"}, True),
    "K5 empty": ([FLOAT_OR_INT], {"T": "list { }"}, True),
    "K5 one not allowed": ([FLOAT_OR_INT], {"T": f"list {{ {FLOAT} type: DT_BOOL }}"}, False),
    "K6 same": ([SAME], {"padding": 's: "SAME"'}, True),
    "K6 other": ([SAME], {"padding": 's: "VALID"'}, False),
    "K6 list": ([SAME], {"padding": 'list { s: "SAME" }'}, InvalidArgumentError),
    "K7": ([("T", f"{FLOAT} i: 1")], {"T": FLOAT}, InvalidArgumentError),
    "K8": ([ONLY_FLOAT, ("U", "")], {"T": INT}, False),
    "only floats listed": ([("alpha", "f: 1")], {"alpha": "f: 1"}, UnimplementedError),
    "a bool is not an int": ([("flag", "b: true")], {"flag": "i: 1"}, InvalidArgumentError),
    "no constraints": ([], {}, True),
}


@pytest.mark.parametrize(("constraints", "attrs", "want"), MATCHES.values(), ids=MATCHES)
def test_attrs_match(constraints, attrs, want):
    if isinstance(want, bool):
        assert kernels.attrs_match(kernel(*constraints), node(**attrs)) is want
    else:
        with pytest.raises(want):
            kernels.attrs_match(kernel(*constraints), node(**attrs))


@pytest.fixture
def op():
    """A new op whose DEFAULT kernel adds 0."""
    name = f"Example{next(_numbers)}"
    kernels.register_op(f"{name}(x: T) -> y: T", T=kernels.REAL)(lambda x: x)
    return name


def add(op, amount, *args, **options):
    return kernels.register_kernel(op, *args, **options)(lambda x: x + amount)


def test_k9_priority_decides_and_only_a_tie_for_first_fails(op):
    add(op, 1, "CPU")
    add(op, 2, "CPU")
    with pytest.raises(InvalidArgumentError, match="several"):
        kernels.find_kernel(node(op, T=FLOAT))
    best = add(op, 3, "CPU", priority=1)
    assert kernels.find_kernel(node(op, T=FLOAT)).body is best


def test_k10_default_serves_what_the_device_does_not_and_a_new_kernel_takes_effect(op):
    apply = getattr(tf.raw_ops, op)
    traced = tf.function(lambda x: apply(x=x))
    assert apply(x=1.0) == traced(tf.constant(1.0)) == 1
    add(op, 10, "CPU", T=kernels.types(tf.float32))
    assert apply(x=1.0) == traced(tf.constant(1.0)) == 11
    assert apply(x=1) == 1
    assert kernels.find_kernel(node(op, T=FLOAT), "GPU").device_type == "DEFAULT"
    with pytest.raises(NotFoundError):
        kernels.find_kernel(node(op, T=FLOAT), "XLA_CPU_JIT")


def test_k11_labels_match_exactly(op):
    plain, fast = add(op, 1, "CPU"), add(op, 2, "CPU", label="fast")
    assert kernels.find_kernel(node(op, T=FLOAT)).body is plain
    assert kernels.find_kernel(node(op, T=FLOAT, _kernel='s: "fast"')).body is fast
    with pytest.raises(NotFoundError, match="fast"):
        kernels.find_kernel(node(op, T=FLOAT, _kernel='s: "other"'))


def test_k12_a_missing_kernel_differs_from_a_forbidden_dtype():
    with pytest.raises(NotFoundError):
        tf.raw_ops.Sum(input=tf.constant(np.ones(2, np.int8), tf.qint8), axis=0)
    with pytest.raises(InvalidArgumentError):
        tf.raw_ops.Sqrt(x=tf.constant([4]))


def test_placement_prefers_priority_and_then_the_accelerator(op):
    assert kernels.place(node(op, T=FLOAT), ["CPU", "GPU"]) == "GPU"
    add(op, 1, "CPU", priority=1)
    assert kernels.place(node(op, T=FLOAT), ["CPU", "GPU"]) == "CPU"
    with pytest.raises(InvalidArgumentError):
        kernels.place(node(op, T=FLOAT, _kernel='s: "none"'), ["CPU", "GPU"])


def test_a_kernel_that_returns_another_dtype_is_an_error(op):
    kernels.register_kernel(op, "CPU")(lambda x: x.astype(np.float64))
    with pytest.raises(tf.errors.InternalError, match="float64"):
        getattr(tf.raw_ops, op)(x=1.0)
