"""Which function is meant when a caller gives a whole model."""

import os
from collections.abc import Collection, Mapping
from typing import Any

from jtf.core.errors import NotFoundError
from jtf.runtime.concrete import ConcreteFunction
from jtf.runtime.function import PolymorphicFunction
from jtf.runtime.loading.graph_signatures import DEFAULT_SIGNATURE
from jtf.runtime.loading.signature import Signature


def default_name(names: Collection[str]) -> str | None:
    only = names if len(names) == 1 else ()
    return next((name for name in (DEFAULT_SIGNATURE, "default", *only) if name in names), None)


def default_among(signatures: Mapping[str, Any]) -> Any:
    if (name := default_name(signatures)) is None:
        raise NotFoundError.because(
            "the model has no default signature",
            f"choose one of {list(signatures)} from `signatures`"
            if signatures
            else "load it with jtf.saved_model.load, and use the object or one of its methods",
        )
    return signatures[name]


def function_of(subject: Any) -> Signature | ConcreteFunction | PolymorphicFunction:
    """The default signature of a model from either loader, or a function that can be traced."""
    if isinstance(subject, Signature | ConcreteFunction | PolymorphicFunction):
        return subject
    signatures = getattr(subject, "signatures", None)
    is_loaded = isinstance(signatures, Mapping)
    only_has_signatures = hasattr(type(subject), "default_signature") or not callable(subject)
    if is_loaded and (signatures or only_has_signatures):
        return default_among(subject.signatures)
    if not callable(subject):
        hint = ": pass jtf.load(path)" if isinstance(subject, str | os.PathLike) else ""
        raise TypeError(f"Expected a model, signature or function, not {subject!r}{hint}.")
    return PolymorphicFunction(subject)
