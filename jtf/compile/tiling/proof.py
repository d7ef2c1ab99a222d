"""Proves that a region treats each row of its batch alone, at every batch size."""

from collections.abc import Mapping, Sequence
from typing import Any

from jtf.compile.passes.simplifying import WHILES
from jtf.compile.regions import Region
from jtf.compile.support import effects_of
from jtf.compile.tiling.marks import Blank, Mark, Rows, Site, Unproven, need
from jtf.compile.tiling.rules import marks_of
from jtf.core.graph import Node, Value
from jtf.core.opdef import Effect


def row_axes(
    region: Region, batched: Sequence[bool], batch: int, seen: Mapping[Value, Any]
) -> list[int | None] | None:
    """For each output, the axis along which tiles join, or None if it is the same for all.

    `seen` has the values of one trace. Without a proof, the result is None.
    """
    try:
        marks = _Prover(seen, batch).outputs(region, [Rows(0) if b else None for b in batched])
        need(all(mark is None or isinstance(mark, Rows) for mark in marks))
        need(all(hasattr(seen[value], "dtype") for value in region.outputs))
    except Unproven:
        return None
    return [mark.axis if isinstance(mark, Rows) else None for mark in marks]


class _Prover:
    def __init__(self, seen: Mapping[Value, Any], batch: int) -> None:
        self.seen, self.batch = seen, batch

    def outputs(self, region: Region, inputs: Sequence[Mark]) -> list[Mark]:
        marks: dict[Value, Mark] = dict(zip(region.inputs, inputs))
        for node in region.nodes:
            need(not effects_of(node) & ~(Effect.READ | Effect.ASSERT))
            given = [marks[value] for value in node.inputs]
            marks.update(zip(node.outputs, self._apply(node, given)))
        return [marks[value] for value in region.outputs]

    def _apply(self, node: Node, marks: Sequence[Mark]) -> Sequence[Mark]:
        if all(mark is None for mark in marks) and node.op != "TensorListReserve":
            return [None] * len(node.dtypes)
        if node.op in WHILES:
            return self._loop(node, marks)
        if node.op == "MapDefun":
            count = len(node.attrs["Targuments"])
            need(all(m == Rows(0) for m in marks[:count]) and all(m is None for m in marks[count:]))
            return [Rows(0)] * len(node.dtypes)
        need(all(value in self.seen for value in (*node.inputs, *node.outputs)))
        inputs, outputs = ([self.seen[v] for v in side] for side in (node.inputs, node.outputs))
        return marks_of(Site(node, marks, inputs, outputs, self.batch))

    def _loop(self, node: Node, marks: Sequence[Mark]) -> Sequence[Mark]:
        body, condition = (Region.whole(node.attrs[name]) for name in ("body", "cond"))
        after = self.outputs(body, marks)
        carried = [new if isinstance(old, Blank) else old for old, new in zip(marks, after)]
        need(carried == self.outputs(body, carried))
        need(self.outputs(condition, carried)[0] is None)
        return carried
