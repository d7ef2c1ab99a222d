"""`if`, `while` and `for` on tensors.

malt passes each statement's blocks as functions, with two more that get and set the variables
that the blocks change.
"""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import partial
from typing import Any

from malt.operators.variables import Undefined, UndefinedReturnValue

from jtf.core import dtypes as dt
from jtf.core.emit import Applied, raw
from jtf.runtime import branches, loops, nest
from jtf.runtime.autograph.expressions import Thunk, and_, condition, is_staged, length
from jtf.runtime.composite import CompositeTensor
from jtf.runtime.conversion import convert_to_tensor, static_value
from jtf.runtime.operators import Operators
from jtf.runtime.state import state
from jtf.runtime.structures import as_tensors, assemble, components, filler, specs_of
from jtf.runtime.tracing import Graph

Setter = Callable[[Sequence[Any]], None]
_RESULT, _FLAG = "retval_", "do_return"


def _is_unset(value: Any) -> bool:
    return type(value) in (Undefined, UndefinedReturnValue)


def _stand_in(like: Any) -> Any:
    """A value of the same types, for a path that never uses it."""
    specs = specs_of(like)
    return assemble(specs, [*map(filler, components(specs))])


def if_stmt(
    test: Any,
    body: Thunk,
    orelse: Thunk,
    get_state: Thunk,
    set_state: Setter,
    names: Sequence[str],
    output_count: int,
) -> None:
    """The first `output_count` variables are used afterwards."""
    if not is_staged(test):
        (body if test else orelse)()
        return
    test, before = condition(test), get_state()

    source = _producer(test)
    negated = source.inputs[0] if source and source.op == "LogicalNot" else None

    def run(block: Thunk) -> list[Any]:
        # Under `if not do_return` the flag is known, which proves that every path returns.
        flags = (x is negated and name.startswith(_FLAG) for x, name in zip(before, names))
        set_state([block is orelse if known else x for x, known in zip(before, flags)])
        block()
        return list(get_state()[:output_count])

    traced = [branches.trace_branch(partial(run, block), "cond_branch") for block in (body, orelse)]
    graphs, results = [graph for graph, _ in traced], [result for _, result in traced]
    after = [*results[0], *before[output_count:]]
    slots = [slot for slot in range(output_count) if results[0][slot] is not results[1][slot]]
    slots = [slot for slot in slots if not all(_is_unset(result[slot]) for result in results)]
    for slot in slots:
        for graph, ours, theirs in zip(graphs, results, results[::-1]):
            with graph.as_default():
                ours[slot] = _matched(ours[slot], theirs[slot], names[slot])
    changing = [[result[slot] for slot in slots] for result in results]
    for slot, value in zip(slots, branches.join("If", test, graphs, changing, "cond")):
        after[slot] = value
    set_state(after)


def _producer(tensor: Any) -> Applied | None:
    return tensor.graph.applied.get(tensor.value.node) if hasattr(tensor, "graph") else None


def checked_result(scope: Any, value: Any, did_return: Any) -> Any:
    """What a rewritten function returns."""
    if is_staged(did_return):
        raise ValueError(
            "A function that returns under a condition on a tensor must return on every path."
        )
    return None if type(value) is UndefinedReturnValue else value


def _matched(ours: Any, theirs: Any, name: str) -> Any:
    """One branch's value of a variable, made to agree with the other branch's where it can."""
    if type(ours) is UndefinedReturnValue:
        return _stand_in(theirs)
    if type(ours) is Undefined:
        raise ValueError(f"'{name}' must be given a value in both branches, or before the `if`.")
    if ours is None and theirs is not None:
        subject = "The function returns" if name == _RESULT else f"'{name}' is"
        raise ValueError(f"{subject} None in one branch of an `if` on a tensor, but not the other.")
    if isinstance(ours, int | float) and isinstance(theirs, Operators):
        return convert_to_tensor(ours, dtype_hint=theirs.dtype)
    return ours


def while_stmt(
    test: Thunk, body: Thunk, get_state: Thunk, set_state: Setter, names: Any, options: Any
) -> None:
    # The test is tried in a graph of its own, so that if it is staged its effects do not count.
    with Graph("while_test", is_inline=True).as_default() if state.graph else nullcontext():
        going = test()
    while not is_staged(going):
        if not going:
            return
        body()
        going = test()
    staged_loop(test, body, get_state, set_state, names, options)


def for_stmt(
    items: Any,
    extra_test: Thunk | None,
    body: Callable[[Any], None],
    get_state: Thunk,
    set_state: Setter,
    names: Any,
    options: Any,
) -> None:
    """`extra_test` is false after a `break` or `return`.

    An object stages its own loop, such as over a dataset, by having a method `autograph_for` that
    takes the other arguments. It can build on `staged_loop`.
    """
    rest = get_state, set_state, names, options
    if state.graph is not None and hasattr(items, "autograph_for"):
        items.autograph_for(extra_test, body, *rest)
    elif is_staged(items):
        _tensor_for(items, extra_test, body, *rest)
    elif _still_going(extra_test):
        for item in items:
            body(item)
            if not _still_going(extra_test):
                break


def _still_going(extra_test: Thunk | None) -> bool:
    going = extra_test is None or extra_test()
    if is_staged(going):
        raise NotImplementedError(
            "A `break` or `return` that depends on a tensor cannot end a loop over a Python "
            "value. Loop over a tensor, such as tf.range."
        )
    return going


def _tensor_for(
    items: Any, extra_test: Any, body: Any, get_state: Any, set_state: Any, names: Any, options: Any
) -> None:
    count, item_at = _counted(
        items if isinstance(items, CompositeTensor) else convert_to_tensor(items)
    )
    index: Any = convert_to_tensor(0, getattr(count, "dtype", dt.int32))

    def set_all(values: Sequence[Any]) -> None:
        nonlocal index
        index = values[0]
        set_state(values[1:])

    def step() -> None:
        nonlocal index
        body(item_at(index))
        index += 1

    def test() -> Any:
        return and_(lambda: index < count, extra_test) if extra_test else index < count

    staged_loop(test, step, lambda: (index, *get_state()), set_all, ("the index", *names), options)


def _counted(items: Any) -> tuple[Any, Callable[[Any], Any]]:
    """The number of items, and how to get one. An integer range is never built."""
    if hasattr(items, "type_spec"):
        return length(items), items.__getitem__
    source = _producer(items)
    if not (source and source.op == "Range" and items.dtype.is_integer):
        return length(items), lambda index: raw.GatherV2(items, index, 0)
    start, limit, delta = source.inputs
    if static_value(start) == 0 and static_value(delta) == 1:
        return limit, lambda index: index
    return -((start - limit) // delta), lambda index: start + index * delta


def staged_loop(
    test: Thunk, body: Thunk, get_state: Thunk, set_state: Setter, names: Any, options: Any
) -> None:
    """Traces `while test(): body()`, carrying the variables that the body changes."""
    before = _with_stand_ins(body, get_state, set_state, names)
    slots = [slot for slot, value in enumerate(before) if not (value is None or _is_unset(value))]
    template = [before[slot] for slot in slots]
    labels = [f"'{names[slot]}'" for slot in slots for _ in nest.flatten(before[slot])]
    given = {id(value): shape for value, shape in options.get("shape_invariants", ())}

    def restore(leaves: list[Any]) -> None:
        values = dict(zip(slots, nest.pack_sequence_as(template, leaves)))
        set_state([values.get(slot, value) for slot, value in enumerate(before)])

    def going(leaves: list[Any]) -> Any:
        restore(leaves)
        return condition(test())

    def step(leaves: list[Any]) -> list[Any]:
        restore(leaves)
        body()
        after = get_state()
        for slot in slots:
            nest.assert_same_structure(before[slot], after[slot], check_types=False)
        return nest.flatten([after[slot] for slot in slots])

    initial = nest.flatten(template)
    invariants = [given.get(id(leaf)) for leaf in initial]
    limit = options.get("maximum_iterations")
    restore(loops.trace_limited_loop(going, step, initial, invariants, labels, limit))


def _with_stand_ins(body: Thunk, get_state: Thunk, set_state: Setter, names: Any) -> list[Any]:
    """The variables before a loop, with a value for each that only the loop's body sets."""
    before = list(get_state())
    unset = [slot for slot, value in enumerate(before) if value is None or _is_unset(value)]
    if not unset:
        return before
    with Graph("trial", is_inline=True).as_default():
        set_state([_symbolic(value) for value in before])
        try:
            body()
        except (UnboundLocalError, ValueError) as error:
            listed = ", ".join(f"'{names[slot]}'" for slot in unset)
            raise ValueError(f"{listed} must be defined before the loop: {error}") from error
        after = get_state()
        found = {slot: as_tensors(after[slot]) for slot in unset if not _is_unset(after[slot])}
    return [_stand_in(found[slot]) if slot in found else x for slot, x in enumerate(before)]


def _symbolic(value: Any) -> Any:
    return value if _is_unset(value) else as_tensors(value)
