"""TensorFlow's Python surface, thin over the ops."""

from collections.abc import Callable
from typing import NoReturn

import jtf.runtime  # noqa: F401  (connects `raw` to dispatch)

_KERAS = (
    "Keras 3 runs on JAX by itself: set KERAS_BACKEND=jax and import keras. "
    "jtf.load runs models that Keras exported"
)
_TF1 = "as in TensorFlow 2, it is in compat.v1: import jtf.compat.v1 as tf"
_HINTS = {
    **dict.fromkeys(("keras", "losses", "metrics", "initializers"), _KERAS),
    **dict.fromkeys(("Session", "placeholder", "GraphDef", "get_variable", "gfile"), _TF1),
    "optimizers": "use Optax with jtf.to_jax, or the optimisers of tf.compat.v1.train",
}


def lacking(namespace: str) -> Callable[[str], NoReturn]:
    """A module's `__getattr__`, which says that jtf lacks a name."""

    def refuse(name: str) -> NoReturn:
        path = f"{namespace}.{name}".lstrip(".")
        hint = _HINTS.get(path, "tf.raw_ops has every op that it does have")
        raise AttributeError(f"jtf lacks tf.{path}; {hint}")

    return refuse
