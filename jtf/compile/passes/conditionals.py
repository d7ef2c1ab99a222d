"""Turns the outermost TF1 conditionals into If or Case nodes. Inner ones follow with branches."""

from collections.abc import Sequence

import numpy as np

from jtf.compile.passes.frames import MERGES, SWITCHES
from jtf.compile.passes.guards import COPYABLE, Guards, Outcome
from jtf.compile.passes.handover import with_handovers
from jtf.compile.passes.surgery import Construct, collapsed, extracted, reach, unstructured
from jtf.core import dtypes, registry
from jtf.core.graph import Body, Function, Node, Value, argument


def structure_conditionals(function: Function) -> Function:
    if not any(node.op in SWITCHES or node.op in MERGES for node in function.nodes):
        return function
    function = _with_loose_ends_merged(function)
    guards, inner, groups = _analysed(function)
    if any(map(_needs_itself, groups)):
        function = with_handovers(function, guards, [merge for each in groups for merge in each])
        guards, inner, groups = _analysed(function)
    constructs = [_conditional(group, guards, inner) for group in groups]
    switches = {node for node in function.nodes if node.op in SWITCHES}
    return collapsed(function, constructs, inner | switches)


def _analysed(function: Function) -> tuple[Guards, set[Node], list[list[Node]]]:
    """The guards, the nodes that have one, and the outermost merges of each conditional."""
    guards = Guards(function.nodes)
    inner = {node for node in function.nodes if guards.of_node(node)}
    merges = [node for node in function.nodes if node.op in MERGES and node not in inner]
    return guards, inner, _related(merges, inner)


def _needs_itself(merges: Sequence[Node]) -> bool:
    first = min(merge.serial for merge in merges)
    sources = (node for merge in merges for node in merge.predecessors)
    return not set(merges).isdisjoint(reach(sources, lambda node: node.serial >= first))


def _with_loose_ends_merged(function: Function) -> Function:
    """Gives a Merge to each output and target that is computed on only some paths."""
    guards = Guards(function.nodes)

    def merged(value: Value, optional: bool = False) -> Value:
        attrs = {"T": value.dtype, "N": 1, "_ends_branch": "skip" if optional else "fail"}
        return Value(registry.make_node("Merge", [value], attrs, value.node.name), 0)

    def marker(target: Node) -> Node:
        done = _constant(target.name, np.asarray(True), controls=(target,))
        return merged(done, optional=True).node

    outputs = [merged(v) if guards.of_value(v) else v for v in function.outputs]
    targets = [marker(node) if guards.of_node(node) else node for node in function.targets]
    return Function(function.name, Body(function.inputs, outputs, targets))


def _constant(name: str, value: np.ndarray, controls: tuple[Node, ...] = ()) -> Value:
    attrs = {"value": value, "dtype": dtypes.as_dtype(value.dtype)}
    return Value(registry.make_node("Const", (), attrs, name, controls=controls), 0)


def _related(merges: Sequence[Node], inner: set[Node]) -> list[list[Node]]:
    """Groups the merges that share work, which must be done only once."""
    group_of: dict[Node, list[Node]] = {merge: [merge] for merge in merges}
    first_user: dict[Node, Node] = {}
    for merge in merges:
        for node in reach(merge.predecessors, inner.__contains__):
            if node.op in COPYABLE:
                continue
            ours, theirs = group_of[merge], group_of[first_user.setdefault(node, merge)]
            if ours is not theirs:
                theirs += ours
                group_of.update(dict.fromkeys(ours, theirs))
    return list({id(group): group for group in group_of.values()}.values())


def _conditional(merges: Sequence[Node], guards: Guards, inner: set[Node]) -> Construct:
    first = merges[0]
    ports = {v: port for port, v in enumerate(v for merge in merges for v in merge.outputs)}
    inputs = [value for merge in merges for value in merge.inputs]
    outcomes = [guard[0] for guard in map(guards.of_value, inputs) if guard]
    if not outcomes:
        return _unconditional(first, ports)
    if len(outcomes) < len(inputs) or len({outcome.predicate for outcome in outcomes}) > 1:
        raise unstructured(first, "the inputs of a Merge depend on different predicates")
    members = set(reach((value.node for value in inputs), inner.__contains__))
    used = [*inputs, *(v for node in sorted(members, key=lambda n: n.serial) for v in node.inputs)]
    predicate, _, count = outcomes[0]
    # A Switch on this predicate inside a branch, as in nested tests of one flag, stays a Switch.
    entering: dict[Value, list[Value]] = {}
    for value in used:
        if value.node not in members:
            if any(outcome.predicate != predicate for outcome in guards.of_value(value)):
                raise unstructured(value.node, "a branch reads from another conditional's branch")
            outside = value.node.inputs[0] if value.node.op in SWITCHES else value
            entering.setdefault(outside, []).append(value)
    branches = [
        _branch(merges, guards, Outcome(predicate, taken, count), [*entering.values()], members)
        for taken in range(count)
    ]
    awaited = [c for node in (*members, *merges) for c in node.controls if c not in inner]
    awaited += [c for v in used if v.node.op in SWITCHES for c in v.node.controls if c not in inner]
    attrs: dict[str, object] = {
        "Tin": tuple(values[0].dtype for values in entering.values()),
        "Tout": tuple(value.dtype for value in ports),
    }
    if predicate.dtype is dtypes.bool_:
        op = "If"
        attrs |= {"Tcond": dtypes.bool_, "else_branch": branches[0], "then_branch": branches[1]}
    else:
        op, attrs["branches"] = "Case", tuple(branches)
    node = registry.make_node(op, [predicate, *entering], attrs, first.name, controls=(*awaited,))
    return Construct(node, ports, merges)


def _unconditional(merge: Node, ports: dict[Value, int]) -> Construct:
    """A Merge whose inputs always exist may take any, and takes the first."""
    value = argument(merge.name, merge.dtypes[0])
    body = Body([value], [value, _constant(merge.name, np.asarray(0, np.int32))])
    attrs = {"f": Function(merge.name, body), "Tin": merge.dtypes[:1], "Tout": merge.dtypes}
    call = registry.make_node("_Call", merge.inputs[:1], attrs, merge.name, controls=merge.controls)
    return Construct(call, ports, [merge])


def _branch(
    merges: Sequence[Node],
    guards: Guards,
    outcome: Outcome,
    parameters: Sequence[Sequence[Value]],
    members: set[Node],
) -> Function:
    outputs: list[Value] = []
    for merge in merges:
        alive = [i for i, v in enumerate(merge.inputs) if guards.of_value(v)[0] == outcome]
        index = _constant(merge.name, np.asarray(alive[0] if alive else 0, np.int32))
        if len(alive) == 1 and "_ends_branch" not in merge.attrs:
            outputs += [merge.inputs[alive[0]], index]
        elif alive:
            # What is left of the Merge belongs to a conditional further in.
            attrs = {**merge.attrs, "N": len(alive)}
            rest = merge.replace(inputs=tuple(merge.inputs[i] for i in alive), attrs=attrs)
            outputs += [Value(rest, 0), index]
        elif merge.attrs.get("_ends_branch") == "skip":
            outputs += [_constant(merge.name, np.asarray(False)), index]
        else:
            missing = registry.make_node("_Dead", (), {"T": merge.dtypes[0]}, merge.name)
            outputs += [Value(missing, 0), index]
    given = {value for values in parameters for value in values}
    added = {value.node for value in outputs if value not in given}
    return extracted(f"{merges[0].name}/{outcome.taken}", parameters, members | added, outputs)
