"""`jtf.explain`: how a function or signature is run. See docs/compiler.md."""

from collections.abc import Sequence
from typing import Any

from jtf.runtime import nest
from jtf.runtime.composite import TypeSpec
from jtf.runtime.concrete import ConcreteFunction
from jtf.runtime.dispatch import arrays_of
from jtf.runtime.explain.report import Explanation
from jtf.runtime.loading.choosing import function_of
from jtf.runtime.loading.signature import Signature

__all__ = ["Explanation", "explain"]


def explain(subject: Any, /, *args: Any, **kwargs: Any) -> Any:
    """The clusters and host ops of a model, signature or function, or the plan of a dataset.

    Given a value for every input, it runs the graph several times, to time each part and to find
    the cuts that depend on shapes. Variables and random state are put back afterwards, but other
    effects, such as printing, happen each time. Given TensorSpecs or nothing, it only plans.
    """
    if hasattr(type(subject), "explain"):
        return subject.explain()
    subject = function_of(subject)
    if isinstance(subject, Signature):
        given = nest.flatten((args, kwargs))
        if (subject.inputs and not given) or _has_specs(given):
            return Explanation(
                subject.name, subject.graph, None, [*subject.inputs], [*subject.outputs]
            )
        arrays = arrays_of(subject.tensors_for(*args, **kwargs))
        return Explanation(
            subject.name, subject.function, arrays, [*subject.inputs], [*subject.outputs]
        )
    return _of_function(subject, args, kwargs)


def _has_specs(values: Sequence[Any]) -> bool:
    return any(isinstance(value, TypeSpec) for value in values)


def _of_function(subject: Any, args: Any, kwargs: Any) -> Explanation:
    concrete = subject
    if not isinstance(subject, ConcreteFunction):
        concrete = subject.get_concrete_function(*args, **kwargs)
    function, given = concrete.function, nest.flatten((args, kwargs))
    if (function.inputs and not given) or _has_specs(given):
        return Explanation(concrete.name, function, None)
    return Explanation(concrete.name, function, arrays_of(concrete.tensors_for(*args, **kwargs)))
