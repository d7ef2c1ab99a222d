"""Describes a pipeline: its stages, which of them vectorise, and why the others do not."""

from typing import Any, NamedTuple

from jtf.data.cursors.mapping import Map, fused_with, threads_of
from jtf.data.options import is_optimised
from jtf.data.stages import INFINITE, UNKNOWN, Stage
from jtf.data.vectorising import Plan
from jtf.runtime import display, nest
from jtf.runtime.tensor import EagerTensor

_METHODS = {"compiled": "compiled", "batched": "batched on the host", "parsed": "batch parse"}


class StageReport(NamedTuple):
    name: str
    vectorised: bool | None
    """Whether all of the stage's function takes blocks. None if it has no function."""
    detail: str


class Explanation:
    def __init__(self, last: Stage) -> None:
        reports: dict[Stage, StageReport] = {}
        stages = [*last.lineage, last]
        for stage in reversed(stages):
            if stage in reports:
                continue
            if "function" not in stage.settings:
                reports[stage] = StageReport(stage.label, None, "")
            elif not is_optimised(last):
                reports[stage] = _by_element(stage, "optimisations are switched off")
            elif issubclass(stage.kind, Map):
                reports |= _of_map(stage)
            elif "cycle_length" in stage.settings:
                reports[stage] = _by_element(stage, "each gives a dataset, which moves in blocks")
            else:
                reports[stage] = _by_element(stage, "each result depends on those before")
        self.stages = [reports[stage] for stage in stages]

    def __repr__(self) -> str:
        width = max(len(stage.name) for stage in self.stages)
        return "\n".join(f"{s.name:{width}}  {s.detail}".rstrip() for s in self.stages)

    def _repr_html_(self) -> str:
        return display.table("Stages", [(stage.name, stage.detail) for stage in self.stages])


def _by_element(stage: Stage, reason: str) -> StageReport:
    return StageReport(stage.label, False, f"element by element: {reason}")


def _of_map(stage: Stage) -> dict[Stage, StageReport]:
    chain, plan = fused_with(stage)
    threads = f", on {count} threads" if (count := threads_of(chain)) > 1 else ""
    if not isinstance(plan, Plan):
        return {stage: _by_element(stage, plan + threads)}
    methods = dict.fromkeys(_METHODS[step.method] for step in plan.steps if step.method != "rows")
    detail = f"vectorised ({', '.join(methods)})" if methods else "vectorised"
    if plan.obstacles:
        detail = f"partly {detail}; element by element{threads}: {'; '.join(plan.obstacles)}"
    is_whole = not plan.obstacles
    fused = {each: StageReport(each.label, is_whole, "fused with the next") for each in chain[:-1]}
    return fused | {stage: StageReport(stage.label, is_whole, detail)}


def summary(handle: Any) -> tuple[str, str]:
    """A dataset's stages and its length."""
    if not isinstance(handle, EagerTensor):
        return "being traced", "unknown length"
    stage, phrases = handle.array, {INFINITE: "endless", UNKNOWN: "unknown length"}
    chain = " -> ".join(each.label for each in (*stage.lineage, stage))
    return chain, phrases.get(stage.cardinality, f"length {stage.cardinality}")


def summary_html(handle: Any, element_spec: Any) -> str:
    chain, length = summary(handle)
    leaves = nest.flatten_with_paths(element_spec)
    rows = [("element" + "".join(f"[{k!r}]" for k in path), repr(spec)) for path, spec in leaves]
    return display.table(f"Dataset, {length}", [("stages", chain), *rows])
