"""Inputs that the tests of sparse and ragged ops share."""

import numpy as np

from tests.harness import i64, strings


def random_sparse(*shape, seed=0, density=0.5, dtype=np.float32, shuffled=False):
    """Indices, values and dense shape."""
    rng = np.random.default_rng(seed)
    indices = np.argwhere(rng.random(shape) < density)
    values = 3 * rng.normal(size=len(indices))
    if np.dtype(dtype).kind == "c":
        values = values + 1j * rng.normal(size=len(indices))
    values = strings(values.astype(int).astype(str)) if dtype is object else values.astype(dtype)
    return rng.permutation(indices) if shuffled else indices, values, i64(shape)


def named(prefix, components, shape="shape"):
    """Components as the keywords of a raw op."""
    return {prefix + name: x for name, x in zip(("indices", "values", shape), components)}


def described(tf, value):
    """Sparse and ragged tensors as their components, with the static shape when eager."""
    if isinstance(value, list | tuple):
        return [described(tf, item) for item in value]
    if isinstance(value, tf.SparseTensor):
        components = [value.indices, value.values, value.dense_shape]
    elif isinstance(value, tf.RaggedTensor):
        components = [value.flat_values, *value.nested_row_splits]
    else:
        return value
    return [*components, str(value.shape)] if tf.executing_eagerly() else components


def error_of(function, *args, **kwargs):
    """The class of the error that a call raises."""
    try:
        function(*args, **kwargs)
    except Exception as error:
        return type(error).__name__
    return "no error"
