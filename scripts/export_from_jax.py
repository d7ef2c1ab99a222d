"""Writes the small SavedModels in tests/models/, which are exported from JAX. Needs TensorFlow."""

import os
import shutil
from pathlib import Path

os.environ["KERAS_BACKEND"] = "jax"

import jax
import jax.numpy as jnp
import keras
import numpy as np
import tensorflow as tf
from jax.experimental import jax2tf

FOLDER = Path(__file__).parents[1] / "tests" / "models"


def exported(function, shapes, specs, **options):
    options = {"with_gradient": False, "polymorphic_shapes": shapes} | options
    return tf.function(jax2tf.convert(function, **options), specs, autograph=False)


def layer(weights, x):
    return jnp.tanh(x @ weights).mean(axis=0) + jax.nn.gelu(x @ weights, approximate=False)


def by_platform(x):
    return jax.lax.platform_dependent(x, cpu=lambda x: x + 1, default=lambda x: x - 1)


def assorted(x):
    noise = jax.random.uniform(jax.random.key(0), x.shape)
    running = jax.lax.scan(lambda total, row: (total + row, total), x[0], x)[1]
    return jax.lax.top_k(x, 2), noise, running, jnp.cumsum(x, 0), x > 0


def functions():
    model, rows = tf.Module(), tf.TensorSpec([None, 3])
    model.weights = tf.Variable(np.linspace(-1, 1, 6, dtype=np.float32).reshape(3, 2), name="w")
    converted = jax2tf.convert(layer, polymorphic_shapes=[None, "b, 3"])
    model.layer = tf.function(lambda x: converted(model.weights, x), [rows], autograph=False)
    model.assorted = exported(assorted, ["b, 3"], [rows])
    model.pair = exported(jnp.add, ["b, 3", "b, 3"], [rows, rows])
    model.solve = exported(jnp.linalg.solve, None, [tf.TensorSpec([2, 2]), tf.TensorSpec([2])])
    for name, platforms in {"anywhere": ("tpu", "cpu", "cuda"), "tpu_only": ("tpu",)}.items():
        options = {"native_serialization_platforms": platforms}
        setattr(model, name, exported(by_platform, ["b, 3"], [rows], **options))
    return model


def main():
    # The module would otherwise record the paths of this machine.
    jax.config.update("jax_traceback_in_locations_limit", 0)
    for name in ("jax_functions", "jax_keras"):
        shutil.rmtree(FOLDER / name, ignore_errors=True)
    model = functions()
    tf.saved_model.save(model, FOLDER / "jax_functions", {"serving_default": model.layer})
    keras.utils.set_random_seed(0)
    layers = [keras.layers.Conv1D(2, 2, activation="relu"), keras.layers.MaxPool1D(2)]
    layers += [keras.layers.Flatten(), keras.layers.Dense(3, "softmax")]
    network = keras.Sequential([keras.Input((5, 1), name="x"), *layers])
    network(np.zeros((1, 5, 1), np.float32))
    network.export(FOLDER / "jax_keras", verbose=False)


if __name__ == "__main__":
    main()
