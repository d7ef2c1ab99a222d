"""Graph passes, which bring a function into the form that the executor runs.

A prepared function has no TF1 control flow, no plain calls, no identities and no control edges.
What must run for its effects is in its targets, and runs in program order.
"""

from jtf.compile.passes import capturing, idioms  # noqa: F401
from jtf.compile.passes.array_gradients import store_arrays
from jtf.compile.passes.conditionals import structure_conditionals
from jtf.compile.passes.frames import structure_loops
from jtf.compile.passes.pruning import drop_unused_results
from jtf.compile.passes.rewriting import rewritten
from jtf.compile.passes.simplifying import simplify
from jtf.compile.settings import default_device_type
from jtf.compile.support import generation, host_reason, require_support
from jtf.core.collector import collector_paused
from jtf.core.graph import Body, Function


def prepared(function: Function) -> Function:
    """The prepared form of a function. It is built on first use, so functions may be recursive."""
    if prepared not in function.derived:

        def body() -> Body:
            try:
                structured = structure_conditionals(structure_loops(store_arrays(function)))
                return drop_unused_results(simplify(structured, prepared), prepared).body
            except LookupError:
                # An op that jtf lacks has no known outputs, so its readers' inputs went unchecked.
                require_support(function.nodes, default_device_type())
                raise

        result = Function(function.name, body, function.attrs)
        function.derived[prepared] = result.derived[prepared] = result
    return function.derived[prepared]


@collector_paused()
def executed(function: Function) -> Function:
    """The form that the executor plans, which may hold ops that only jtf has.

    A function that compiles whole is not rewritten, since XLA folds and shares for itself.
    """
    key = executed, generation[0]
    if key not in function.derived:
        result, device_type = prepared(function), default_device_type()
        require_support(result.nodes, device_type)
        if any(host_reason(node, device_type) for node in result.nodes):
            result = rewritten(result)
        function.derived[key] = result
    return function.derived[key]
