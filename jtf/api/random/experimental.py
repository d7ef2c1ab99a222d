"""The older names of some random functions, and two that have no others."""

from jtf.api.random.generator import (
    Generator,
    create_rng_state,
    get_global_generator,
    set_global_generator,
)
from jtf.api.random.stateless import Algorithm, index_shuffle, stateless_shuffle
from jtf.api.random.stateless import fold_in as stateless_fold_in
from jtf.api.random.stateless import split as stateless_split

__all__ = [
    "Algorithm", "Generator", "create_rng_state", "get_global_generator", "index_shuffle",
    "set_global_generator", "stateless_fold_in", "stateless_shuffle", "stateless_split",
]  # fmt: skip
