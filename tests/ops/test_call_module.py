"""Models exported from JAX. scripts/export_from_jax.py writes them."""

from pathlib import Path

import jax
import numpy as np
import pytest
from jax.extend import mlir as artifacts
from jaxlib.mlir.dialects import stablehlo

import jtf
from tests.harness import program

MODELS = Path(__file__).parents[1] / "models"


def rows(count):
    return np.cos(np.arange(count * 3, dtype=np.float32)).reshape(count, 3)


def functions(tf):
    return tf.saved_model.load(str(MODELS / "jax_functions"))


@program
def test_any_batch_size(tf):
    model = functions(tf)
    return [model.layer(rows(1)), model.signatures["serving_default"](x=tf.constant(rows(4)))]


@program
def test_loops_sorting_and_random_bits(tf):
    return tf.nest.flatten(functions(tf).assorted(rows(3)))


def test_lapack():
    solution = functions(jtf).solve([[3.0, 1.0], [1.0, 2.0]], [9.0, 8.0])
    np.testing.assert_allclose(solution, [2, 3], rtol=1e-6)


@program
def test_several_platforms(tf):
    with tf.device("CPU"):
        return functions(tf).anywhere(rows(2))


@program(raises=True)
def test_another_platform(tf):
    return functions(tf).tpu_only(rows(2))


@program(raises=True)
def test_sizes_that_must_agree(tf):
    return functions(tf).pair(rows(2), rows(3))


@program(raises=True)
def test_a_size_must_be_positive(tf):
    model = functions(tf)
    return model.layer(rows(0))


@program
def test_saved_gradient(tf):
    model, x = functions(tf), tf.constant(rows(4))
    with tf.GradientTape() as tape:
        tape.watch(x)
        loss = tf.reduce_sum(model.layer(x) ** 2)
    return tape.gradient(loss, [x, model.weights])


@program
def test_keras(tf):
    model = tf.saved_model.load(str(MODELS / "jax_keras"))
    return model.serve(rows(5).reshape(3, 5, 1))


def test_back_in_jax():
    def layer(w, x):
        return jax.numpy.tanh(x @ w).mean(axis=0) + jax.nn.gelu(x @ w, approximate=False)

    def gradients(function):
        return jax.vmap(jax.value_and_grad(lambda w, x: function(w, x).sum(), (0, 1)), (None, 0))

    fn, params = jtf.to_jax(jtf.load(MODELS / "jax_functions"))
    ours = jax.jit(gradients(lambda w, x: fn({"w": w}, x)[0]["output_0"]))
    args = params["w"], rows(8).reshape(2, 4, 3)
    for got, want in zip(*map(jax.tree.leaves, (ours(*args), gradients(layer)(*args)))):
        np.testing.assert_allclose(got, want, rtol=1e-5, atol=1e-6)


def run_module(module):
    attrs = {"version": 9, "module": module, "Sout": [[]], "Tout": [jtf.float32]}
    return jtf.raw_ops.XlaCallModule(args=[jtf.constant(1.0)], platforms=["CPU"], **attrs)


@pytest.mark.parametrize("target", ["xla_ffi_python_cpu_callback", "tf.call_tf_function"])
def test_callbacks_are_refused(target):
    text = f"""func.func @main(%x: tensor<f32>) -> tensor<f32> {{
        %y = stablehlo.custom_call @{target}(%x) : (tensor<f32>) -> tensor<f32>
        return %y : tensor<f32>
    }}"""
    module = artifacts.serialize_portable_artifact(text, stablehlo.get_minimum_version())
    with pytest.raises(jtf.errors.UnimplementedError, match=f"calls '{target}'"):
        run_module(module)


def test_a_damaged_module_is_an_error():
    with pytest.raises(jtf.errors.InvalidArgumentError, match="cannot be read"):
        run_module(b"not a module")
