"""The clusters and host ops of a program, including those inside loops that run on the host."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from jtf.compile.planning import Stage
from jtf.compile.program import planned_body
from jtf.compile.support import bound_kernel, is_source
from jtf.core.graph import Function, Node
from jtf.core.kernels import DEFAULT
from jtf.runtime.explain.timing import Record, Stopwatch

_ONE_BY_ONE = "unclustered"


@dataclass(eq=False)
class Part:
    """A cluster, or one host op with the `reason` why it is outside every cluster."""

    nodes: Sequence[Node]
    reason: str | None
    device: str
    within: Node | None = None
    """The loop or branch on the host whose body holds it."""
    number: int = 0
    """Counts the clusters from 1."""
    seconds: float | None = None
    """In one call of the whole, and without the parts within it. None if nothing was run."""
    runs: float = 0
    """How often it ran in one call of the whole."""
    in_numpy: bool = False
    tiled: bool = False
    overlaps: bool = False

    @property
    def name(self) -> str:
        return self.nodes[0].name if self.reason else f"cluster {self.number}"

    def kernel_of(self, node: Node) -> str:
        """Such as `conv2d (xla, for CPU)`."""
        kernel = bound_kernel(node, "CPU" if self.device == "host" else self.device).kernel
        tuned = "" if kernel.device_type == DEFAULT else f", for {kernel.device_type}"
        name = getattr(kernel.body, "__name__", "<lambda>").replace("<lambda>", node.op)
        return f"{name} ({kernel.runs.value}{tuned})"


def parts_of(stages: Iterable[Stage], device_type: str, stopwatch: Stopwatch | None) -> list[Part]:
    parts = list(_Walk(device_type, stopwatch).parts(stages, None))
    for number, part in enumerate((part for part in parts if not part.reason), 1):
        part.number = number
    return parts


class _Walk:
    def __init__(self, device_type: str, stopwatch: Stopwatch | None) -> None:
        self._device_type, self._stopwatch = device_type, stopwatch
        self._seen: set[Function | Node] = set()

    def parts(self, stages: Iterable[Stage], within: Node | None) -> Iterator[Part]:
        for stage in stages:
            record = self._stopwatch.records.get(id(stage)) if self._stopwatch else None
            inside = [each.stage for each in record.inside.values()] if record else []
            pieces = [each for each in inside if each.reason != _ONE_BY_ONE]
            nodes = [n for n in stage.region.nodes if not is_source(n) and n not in self._seen]
            if pieces and not stage.reason:
                # Tracing met an obstacle, so the cluster was planned again around it.
                yield from self.parts(pieces, within)
            elif nodes:
                self._seen.update(nodes)
                yield self._part(stage, nodes, within, record)
                for body in nodes[0].functions if stage.reason else ():
                    if body not in self._seen:
                        self._seen.add(body)
                        yield from self.parts(planned_body(body).stages, nodes[0])

    def _part(
        self, stage: Stage, nodes: Sequence[Node], within: Node | None, record: Record | None
    ) -> Part:
        device = "host" if stage.reason else self._device_type
        part = Part(nodes, stage.reason, device, within, overlaps=stage.overlaps)
        if self._stopwatch:
            part.seconds = 0.0
        if self._stopwatch and record:
            has_body = stage.reason and nodes[0].functions
            nested = sum(each.seconds for each in record.inside.values()) if has_body else 0
            part.seconds = max(record.seconds - nested, 0) / self._stopwatch.runs
            part.runs = record.calls / self._stopwatch.runs
            part.in_numpy = stage.on_sizes or (bool(record.inside) and not stage.reason)
            part.tiled = getattr(record.runner, "can_tile", False)
        return part


def duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    return f"{seconds:.2f} s" if seconds >= 0.9995 else f"{seconds * 1e3:.3g} ms"


def counted(count: float, noun: str) -> str:
    return f"{count:,g} {noun}{'' if count == 1 else 's'}"
