"""Forward and reverse differentiation: `tf.autodiff`."""

from typing import Any, Self

from jtf.runtime import nest
from jtf.runtime.conversion import convert_to_tensor
from jtf.runtime.derivatives import zeros_for
from jtf.runtime.gradient_tape import GradientTape, UnconnectedGradients


class ForwardAccumulator:
    """Products of Jacobians with `tangents`, for what is computed from `primals` in its block.

    A backward pass is linear in its seed, so differentiating it gives the forward product.
    """

    def __init__(self, primals: Any, tangents: Any) -> None:
        self._primals = nest.flatten(primals)
        if len(set(map(id, self._primals))) < len(self._primals):
            raise ValueError("A tensor was given as a primal more than once.")
        pairs = zip(self._primals, nest.flatten(tangents), strict=True)
        self._tangents = [convert_to_tensor(tangent, primal.dtype) for primal, tangent in pairs]
        self._tape = GradientTape(persistent=True, watch_accessed_variables=False)
        self._tape.watch(self._primals)

    def __enter__(self) -> Self:
        self._tape.__enter__()
        return self

    def __exit__(self, *exception: object) -> None:
        self._tape.__exit__()

    def jvp(self, primals: Any, unconnected_gradients: Any = UnconnectedGradients.NONE) -> Any:
        def product(value: Any) -> Any:
            seed = zeros_for(convert_to_tensor(value))
            with GradientTape(watch_accessed_variables=False) as tape:
                tape.watch(seed)
                grads = self._tape.gradient(value, self._primals, seed)
            pairs = [pair for pair in zip(grads, self._tangents) if pair[0] is not None]
            targets, tangents = [grad for grad, _ in pairs], [tangent for _, tangent in pairs]
            return tape.gradient(targets, seed, tangents, unconnected_gradients)

        return nest.map_structure(product, primals)


__all__ = ["ForwardAccumulator", "GradientTape"]
