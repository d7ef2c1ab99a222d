"""The model and signature that a command's options name."""

from argparse import Namespace

from jtf.core.errors import NotFoundError
from jtf.runtime.loading import Model, Signature, load
from jtf.runtime.loading.choosing import default_name


def signature_named(model: Model, name: str | None) -> Signature:
    if name is None and (len(model.signatures) < 2 or default_name(model.signatures)):
        return model.default_signature
    if name is None or name not in model.signatures:
        raise NotFoundError.because(
            f"the model has no signature named '{name}'" if name else "the model has no default",
            f"pass --signature with one of: {', '.join(model.signatures)}",
        )
    return model.signatures[name]


def load_signature(options: Namespace) -> Signature:
    named = (options.tags, options.feed, options.fetch, options.checkpoint)
    return signature_named(load(options.model, *named, trusted=options.trusted), options.signature)
