"""`jtf inspect`: what is in a model, and whether jtf can run it. It is run only if given inputs."""

import textwrap
from argparse import Namespace
from collections import Counter, defaultdict
from collections.abc import Iterable

from jtf.cli.choose import signature_named
from jtf.cli.inputs import read_inputs
from jtf.compile.support import unsupported_nodes
from jtf.core.errors import InvalidArgumentError, OpError
from jtf.core.graph import CALL, Function, nested_nodes
from jtf.runtime.explain import explain
from jtf.runtime.loading import Model
from jtf.runtime.loading.signature import describe
from jtf.runtime.loading.source import Source


def run(options: Namespace) -> None:
    if options.scope and not options.graph:
        raise InvalidArgumentError.because("--scope needs --graph")
    source = Source(options.model, options.tags, options.trusted)
    model = Model(source, options.feed, options.fetch)
    names = list(model.signatures)
    if options.signature or options.feed or options.fetch:
        names = [signature_named(model, options.signature).name]
    _print_header(model)
    for name in names:
        print(f"\nsignature {name}")
        try:
            _print_signature(model, name)
        except OpError as error:
            print(textwrap.indent(f"cannot run: {error}", "  "))
    if not names:
        print("\nThe model has no signatures; jtf.saved_model.load gives its objects and methods.")
    if options.nodes:
        print("\nnodes")
        for node in source.importer.table.node_defs:
            print(f"  {node.name} = {node.op}({', '.join(node.input)})")
    if options.graph or options.values:
        _explain(model, options)


def _explain(model: Model, options: Namespace) -> None:
    signature, inputs = signature_named(model, options.signature), {}
    if options.values:
        model.restored(options.checkpoint)
        inputs = read_inputs(options.values, signature)
    explanation = explain(signature, **inputs)
    print(f"\n{explanation}")
    if options.graph:
        try:
            explanation.save(options.graph, scope=options.scope)
        except (ImportError, OSError, ValueError) as error:
            raise InvalidArgumentError.because(f"cannot write {options.graph}: {error}") from None


def _print_header(model: Model) -> None:
    source = model.source
    version = source.meta_graph.meta_info_def.tensorflow_version
    print(f"{source.kind} {source.path}" + (f", from TensorFlow {version}" if version else ""))
    if source.tag_sets:
        ours = sorted(source.meta_graph.meta_info_def.tags)
        others = [",".join(tags) for tags in source.tag_sets if tags != ours]
        _print_row("tags", ",".join(ours) + (f" (others: {' | '.join(others)})" if others else ""))
    graph = source.meta_graph.graph_def
    _print_row("graph", f"{len(graph.node):,} nodes, {len(graph.library.function):,} functions")
    if model.variables:
        _print_row("variables", model.variables_summary)


def _print_signature(model: Model, name: str) -> None:
    signature = model.signatures[name]
    for label, specs in (("input", signature.inputs), ("output", signature.outputs)):
        for key, spec in specs.items():
            _print_row(label, f"{key}: {describe(spec)}")
    functions = [signature.graph, model.initializers.function_for(signature.graph)]
    ops = Counter(
        "(function call)" if node.op == CALL else node.op
        for function in functions
        for node in nested_nodes(function.nodes)
    )
    _print_row("ops", ", ".join(f"{op}\0{count}" for op, count in sorted(ops.items())))
    _print_support(functions)


def _print_support(functions: Iterable[Function]) -> None:
    places = defaultdict(list)
    for function in functions:
        for node, error in unsupported_nodes(function):
            places[node.op].append((node.name, error.cause.splitlines()[0]))
    if not places:
        _print_row("support", "every op is supported")
    for op, found in sorted(places.items()):
        (name, cause), more = found[0], f" and {len(found) - 1} more" if len(found) > 1 else ""
        _print_row("unsupported", f"{op} at '{name}'{more}: {cause}")


def _print_row(label: str, text: str) -> None:
    """A NUL in `text` is a space at which the line must not break."""
    lines = textwrap.wrap(text, 86, break_long_words=False, break_on_hyphens=False) or ["none"]
    print(f"  {label:12}" + f"\n{'':14}".join(lines).replace("\0", " "))
