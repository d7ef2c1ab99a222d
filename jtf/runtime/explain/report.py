"""An explanation as text and as HTML."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path
from typing import Any

from jtf.compile.passes import executed
from jtf.compile.program import planned
from jtf.core.graph import Function
from jtf.runtime import display
from jtf.runtime.explain.folding import Flow, op_summary
from jtf.runtime.explain.parts import Part, counted, duration, parts_of
from jtf.runtime.explain.picture import drawn
from jtf.runtime.explain.rewrites import rewrites_of
from jtf.runtime.explain.timing import measured

_MOST_ROWS = 25
_MOST_BOXES = 40

Table = list[list[str]]
"""Its first row is the heading."""


class Explanation:
    """It prints as text, and shows as a picture in a notebook.

    `parts` are the `clusters` and `host_ops` in the order in which they run.
    """

    def __init__(
        self,
        name: str,
        function: Function,
        arrays: Sequence[Any] | None,
        input_names: Sequence[str] = (),
        output_names: Sequence[str] = (),
    ) -> None:
        program = planned(function)
        stopwatch = None if arrays is None else measured(program, arrays)
        self.name, self.is_timed = name, stopwatch is not None
        self.parts = parts_of(program.stages, program.device_type, stopwatch)
        self.clusters = [part for part in self.parts if not part.reason]
        self.host_ops = [part for part in self.parts if part.reason]
        self.rewrites = rewrites_of(function, self.parts)
        self._flow = Flow(executed(function), self.parts, input_names, output_names)

    @property
    def summary(self) -> str:
        count = sum(len(part.nodes) for part in self.parts)
        text = f"{counted(count, 'op')}: {counted(len(self.clusters), 'cluster')}"
        text += f" and {counted(len(self.host_ops), 'host op')}"
        if not self.is_timed:
            return f"{text}. Not run: inputs would give times, and may show further cuts."
        return f"{text}. A call takes {duration(_total(self.parts))}."

    def _cluster_table(self) -> Table:
        table = [["cluster", "runs on", "time", "ops", "which", "inside"]]
        for part in sorted(self.clusters, key=lambda p: (-(p.seconds or 0), -len(p.nodes))):
            place = "NumPy" if part.in_numpy else f"XLA {part.device}"
            inside = part.within.name if part.within else ""
            inside += f" ({counted(part.runs, 'time')})" if inside and self.is_timed else ""
            ops = f"{len(part.nodes):,}", op_summary(part.nodes, 48)
            table.append([str(part.number), place, duration(part.seconds), *ops, inside])
        return table

    def _host_table(self) -> Table:
        alike = defaultdict(list)
        for part in self.host_ops:
            alike[part.nodes[0].op, part.reason].append(part)
        table = [["host op", "time", "node", "why it is outside"]]
        for (op, reason), parts in sorted(alike.items(), key=lambda item: -_total(item[1])):
            where = parts[0].name + (f" and {len(parts) - 1} more" if parts[1:] else "")
            time = duration(_total(parts) if self.is_timed else None)
            table.append([op, time, where, str(reason)])
        return table

    def _node_table(self) -> Table:
        return [["node", "op", "kernel", "device", "part"]] + [
            [node.name, node.op, part.kernel_of(node), part.device, part.reason or part.name]
            for part in self.parts
            for node in part.nodes
        ]

    def text(self, nodes: bool = False) -> str:
        """With `nodes`, it is complete, and has each node's kernel and device."""
        tables = [
            self._cluster_table(),
            self._host_table(),
            [["rewrites"], *([r] for r in self.rewrites)],
        ]
        shown = [_as_text(table, None if nodes else _MOST_ROWS) for table in tables]
        shown.append(_as_text(self._node_table(), None) if nodes else "")
        return "\n\n".join(filter(None, [f"{self.name}: {self.summary}", *shown]))

    __repr__ = __str__ = text

    def svg(self, scope: str = "", boxes: int = _MOST_BOXES) -> str:
        """The nodes whose names start with `scope`, folded by name into at most so many boxes."""
        reasons = Counter((part.nodes[0].op, part.reason) for part in self.host_ops)
        notes = {
            "Why ops are on the host": [f"{op} ({n}): {why}" for (op, why), n in reasons.items()],
            "Rewrites": self.rewrites,
        }
        return drawn(self.name, self.summary, self._flow.folded(scope, boxes), self.clusters, notes)

    def html(self, scope: str = "", boxes: int = _MOST_BOXES) -> str:
        sections = {
            "Clusters": self._cluster_table(),
            "Host ops": self._host_table(),
            "Every node, with its kernel and device": self._node_table(),
        }
        picture = f"<div style='overflow: auto'>{self.svg(scope, boxes)}</div>"
        return picture + "".join(_as_html(title, table) for title, table in sections.items())

    def _repr_html_(self) -> str:
        try:
            return self.html()
        except ImportError as hint:
            return f"<pre>{escape(self.text())}\n\n{escape(str(hint))}</pre>"

    def save(self, path: str | os.PathLike[str], scope: str = "", boxes: int = _MOST_BOXES) -> None:
        """Writes a .svg or .html file."""
        path = Path(path)
        if path.suffix not in (".svg", ".html"):
            raise ValueError("the name must end in .svg or .html")
        head = f"<!DOCTYPE html><meta charset='utf-8'><title>{escape(self.name)}</title>"
        text = self.svg(scope, boxes) if path.suffix == ".svg" else head + self.html(scope, boxes)
        path.write_text(text, encoding="utf-8")


def _total(parts: Iterable[Part]) -> float:
    return sum(part.seconds or 0 for part in parts)


def _without_empty_columns(table: Table) -> Table:
    return [list(row) for row in zip(*(column for column in zip(*table) if any(column[1:])))]


def _as_text(table: Table, most: int | None) -> str:
    rows = _without_empty_columns(table if most is None else table[: most + 1])
    widths = [max(map(len, column)) for column in zip(*rows)]
    lines = ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    if rows and len(rows) < len(table):
        lines.append(f"  and {len(table) - len(rows):,} more")
    return "\n".join(lines)


def _as_html(title: str, table: Table) -> str:
    rows = _without_empty_columns(table)
    return display.folded(title, display.table("", rows[1:], rows[0])) if rows else ""
