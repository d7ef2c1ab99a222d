"""Turns the outermost TF1 loops into While nodes. Inner ones follow when a body is prepared."""

from collections import defaultdict
from collections.abc import Sequence

from jtf.compile.passes.surgery import Construct, collapsed, extracted, unstructured
from jtf.core import registry
from jtf.core.graph import Function, Node, Value

ENTERS = frozenset({"Enter", "RefEnter"})
EXITS = frozenset({"Exit", "RefExit"})
MERGES = frozenset({"Merge", "RefMerge"})
SWITCHES = frozenset({"Switch", "RefSwitch", "_SwitchN"})
NEXT_ITERATIONS = frozenset({"NextIteration", "RefNextIteration"})


def frame_paths(nodes: Sequence[Node]) -> dict[Node, tuple[str, ...]]:
    """For each node, the loops that its outputs are in, outermost first."""
    paths: dict[Node, tuple[str, ...]] = {}
    for node in nodes:
        path = max((paths.get(p, ()) for p in node.predecessors), key=len, default=())
        if node.op in ENTERS:
            path = (*path, node.attrs["frame_name"])
        paths[node] = path[:-1] if node.op in EXITS else path
    return paths


def structure_loops(function: Function) -> Function:
    if not any(node.op in ENTERS for node in function.nodes):
        return function
    paths = frame_paths(function.nodes)
    frames = defaultdict(list)
    for node in function.nodes:
        source = node.inputs[0].node if node.op in EXITS else node
        if path := paths.get(source):
            frames[path[0]].append(node)
    return collapsed(function, [_loop(name, nodes, paths) for name, nodes in frames.items()], ())


def _loop(name: str, nodes: Sequence[Node], paths: dict[Node, tuple[str, ...]]) -> Construct:
    own = [node for node in nodes if len(paths[node]) == 1]
    enters = [node for node in own if node.op in ENTERS]
    exits = [node for node in nodes if not paths[node]]
    tests = [node for node in own if node.op == "LoopCond"]
    if len(tests) != 1:
        raise unstructured(nodes[0], f"loop '{name}' has {len(tests)} LoopCond nodes")
    heads = {
        first.node: merge
        for merge in own
        if merge.op in MERGES and any(v.node.op in NEXT_ITERATIONS for v in merge.inputs)
        for first in merge.inputs
        if first.node.op in ENTERS
    }
    switches = [node for node in own if node.op in SWITCHES and node.inputs[1].node is tests[0]]
    # Every tensor that holds a loop variable's current value, and the value that follows it.
    aliases = [[Value(heads.get(enter, enter), 0)] for enter in enters]
    slot_of = {values[0]: slot for slot, values in enumerate(aliases)}
    following = [values[0] for values in aliases]
    for switch in switches:
        if switch.inputs[0] not in slot_of:
            raise unstructured(switch, "a Switch on a loop's condition reads no loop variable")
        slot_of.update(dict.fromkeys(switch.outputs, slot_of[switch.inputs[0]]))
        aliases[slot_of[switch.inputs[0]]].append(Value(switch, 1))
    nexts = []
    for merge in heads.values():
        nexts += [value.node for value in merge.inputs if value.node.op in NEXT_ITERATIONS]
        following[slot_of[Value(merge, 0)]] = nexts[-1].inputs[0]
    if stray := [leave for leave in exits if leave.inputs[0] not in slot_of]:
        raise unstructured(stray[0], "an Exit reads no loop variable")
    inside = set(nodes).difference(enters, exits, tests, heads.values(), switches, nexts)
    awaited = [control for node in nexts for control in node.controls]
    # A ControlTrigger waits for whichever of its controls run, so each is a target of its own.
    awaited = [n for c in awaited for n in (c.controls if c.op == "ControlTrigger" else [c])]
    attrs = {
        "T": tuple(enter.dtypes[0] for enter in enters),
        "cond": extracted(f"{name}/cond", aliases, inside, tests[0].inputs, tests[0].controls),
        "body": extracted(f"{name}/body", aliases, inside, following, awaited),
    }
    controls = tuple(control for enter in enters for control in enter.controls)
    inputs = [enter.inputs[0] for enter in enters]
    loop = registry.make_node("While", inputs, attrs, name, controls=controls)
    ports = {Value(leave, 0): slot_of[leave.inputs[0]] for leave in exits}
    return Construct(loop, ports, nodes)
