"""Draws folded boxes as SVG, beside a key. grandalf lays them out, and all text stays text."""

import textwrap
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from html import escape
from itertools import pairwise
from types import SimpleNamespace
from typing import Any

from jtf.runtime.explain.folding import Box, op_summary
from jtf.runtime.explain.parts import Part, counted, duration

_CLUSTER_COLOURS = ("#9ecae1", "#a1d99b", "#bcbddc", "#8dd3c7", "#f1b6da", "#d9e89b", "#c7c7c7")
_HOST_COLOUR = "#fdae6b"
_LINE, _CHARACTER, _MARGIN, _KEY_WIDTH = 16, 7.0, 20, 420
_WIDEST_TEXT, _WIDEST_NOTE, _MOST_LISTED = 42, 58, 12

Point = tuple[float, float]


def drawn(
    title: str,
    summary: str,
    boxes: Sequence[Box],
    clusters: Sequence[Part],
    notes: Mapping[str, Sequence[str]],
) -> str:
    lines = {box: _lines(box) for box in boxes}
    views, routes = _laid_out(lines)
    key = list(_key(title, summary, clusters, notes))
    points = [(v.xy[0] + v.w / 2, v.xy[1] + v.h / 2) for v in views.values()]
    points += [(_KEY_WIDTH, _MARGIN + len(key) * _LINE), *(p for route in routes for p in route)]
    width, height = (round(max(side)) + _MARGIN for side in zip(*points))
    elements = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" font-family="Helvetica, Arial, sans-serif" '
        'font-size="12" fill="#222"><rect width="100%" height="100%" fill="white"/>',
        *(f'<g transform="translate({_MARGIN} {_MARGIN + (n + 1) * _LINE})">{row}</g>'
          for n, row in enumerate(key)),
        *map(_arrow, routes),
        *(_box(box, lines[box], views[box]) for box in boxes),
        "</svg>",
    ]  # fmt: skip
    return "\n".join(elements)


def _colour(part: Part) -> str:
    return (
        _HOST_COLOUR if part.reason else _CLUSTER_COLOURS[(part.number - 1) % len(_CLUSTER_COLOURS)]
    )


def _shortened(text: str) -> str:
    half = _WIDEST_TEXT // 2
    return text if len(text) <= _WIDEST_TEXT else f"{text[: half - 1]}…{text[-half:]}"


def _lines(box: Box) -> list[str]:
    if box.role:
        return [_shortened(f"{box.role}: {box.title}")]
    parts = list(dict.fromkeys(box.members.values()))
    clusters = [str(part.number) for part in parts if not part.reason]
    hosts = [part.nodes[0] for part in parts if part.reason]
    compiled = [node for node, part in box.members.items() if not part.reason]
    lines = [box.title]
    if compiled:
        which = f"cluster{'s' * (len(clusters) > 1)} {', '.join(clusters)}"
        which = counted(len(clusters), "cluster") if len(clusters) > 3 else which
        if len(parts) == 1 and parts[0].seconds and 2 * len(compiled) > len(parts[0].nodes):
            which += f", {duration(parts[0].seconds)}"
        lines += [
            op_summary(compiled, _WIDEST_TEXT - 3),
            f"{counted(len(compiled), 'op')} in {which}",
        ]
    if hosts:
        lines.append(f"host: {op_summary(hosts, _WIDEST_TEXT - 9)}")
    if len({part.within for part in parts}) == 1 and parts[0].within:
        lines.append(f"inside {parts[0].within.op} {parts[0].within.name}")
    return list(map(_shortened, lines))


def _laid_out(lines: Mapping[Box, Sequence[str]]) -> tuple[dict[Box, Any], list[list[Point]]]:
    """For each box its centre `xy` and sizes `w` and `h`, and the points along each edge."""
    try:
        from grandalf import graphs, layouts
    except ImportError:
        raise ImportError("Pictures need grandalf: pip install grandalf") from None
    vertices = {box: graphs.Vertex(box) for box in lines}
    for box, text in lines.items():
        width, height = (
            _CHARACTER * max(1.1 * len(text[0]), *map(len, text)) + 20,
            _LINE * len(text) + 14,
        )
        vertices[box].view = SimpleNamespace(w=width, h=height)
    edges = [
        graphs.Edge(vertices[source], vertices[box]) for box in lines for source in box.sources
    ]
    paths: dict[Any, list[Point]] = {edge: [] for edge in edges}
    for edge in edges:
        edge.view = SimpleNamespace(setpath=paths[edge].extend)
    top: float = _MARGIN
    for component in graphs.Graph(list(vertices.values()), edges).C:
        layout = layouts.SugiyamaLayout(component)
        layout.xspace, layout.yspace, layout.dw = 14, 30, 2
        layout.init_all(inverted_edges=[])
        layout.draw(3)
        views = [vertex.view for vertex in component.sV]
        bends = [point for edge in component.sE for point in paths[edge][1:-1]]
        corners = [*((v.xy[0] - v.w / 2, v.xy[1] - v.h / 2) for v in views), *bends]
        dx, dy = (
            start - min(side) for start, side in zip((_KEY_WIDTH + _MARGIN, top), zip(*corners))
        )
        for view in views:
            view.xy = view.xy[0] + dx, view.xy[1] + dy
        heights = {round(v.xy[1]): 0.0 for v in views}
        for view in sorted(views, key=lambda view: view.h):
            heights[round(view.xy[1])] = view.h
        for edge in component.sE:
            moved = [(x + dx, y + dy) for x, y in paths[edge]]
            paths[edge] = _route(moved, edge.v[0].view.h, edge.v[1].view.h, heights)
        top = max(view.xy[1] + view.h / 2 for view in views) + 2 * _MARGIN
    return {box: vertex.view for box, vertex in vertices.items()}, list(paths.values())


def _route(
    centres: Sequence[Point], first: float, last: float, heights: Mapping[int, float]
) -> list[Point]:
    """Straight down through each row of boxes, so that an edge bends only between rows."""
    points = []
    for x, y in centres:
        half = heights.get(round(y), 0) / 2
        points += [(x, y - half), (x, y + half)]
    (x0, y0), (x1, y1) = centres[0], centres[-1]
    return [(x0, y0 + first / 2), *points[1:-1], (x1, y1 - last / 2)]


def _arrow(points: Sequence[Point]) -> str:
    curves = "".join(
        f"C{x0:.0f} {(y0 + y1) / 2:.0f} {x1:.0f} {(y0 + y1) / 2:.0f} {x1:.0f} {y1:.0f}"
        for (x0, y0), (x1, y1) in pairwise(points)
    )
    (x0, y0), (x1, y1) = points[0], points[-1]
    line = f'<path d="M{x0:.0f} {y0:.0f}{curves}" fill="none" stroke="#888"/>'
    return f'{line}<path d="M{x1:.0f} {y1:.0f}l-4 -6h8z" fill="#555"/>'


def _rectangle(x: float, y: float, width: float, height: float, style: str) -> str:
    return f'<rect x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height:.1f}" {style}/>'


def _box(box: Box, lines: Sequence[str], view: Any) -> str:
    """A box with nodes of several parts is white, above a bar that shows their shares."""
    x, y = view.xy[0] - view.w / 2, view.xy[1] - view.h / 2
    shares = Counter(map(_colour, box.members.values()))
    fill = next(iter(shares)) if len(shares) == 1 else "white"
    style = f'rx="{15 if box.role else 4}" fill="{fill}" stroke="#444"'
    elements = [f"<title>{escape(_details(box))}</title>", _rectangle(x, y, view.w, view.h, style)]
    for colour, count in shares.items() if len(shares) > 1 else ():
        width = (view.w - 4) * count / len(box.members)
        elements.append(_rectangle(x + 2, y + view.h - 7, width, 6, f'fill="{colour}"'))
        x += width
    for index, line in enumerate(lines):
        style = 'font-weight="bold"' if not index else 'fill="#8c2d04"' * line.startswith("host: ")
        place = f'x="{view.xy[0]:.0f}" y="{y + 3 + _LINE * (index + 1):.0f}" text-anchor="middle"'
        elements.append(f"<text {place} {style}>{escape(line)}</text>")
    return f"<g>{''.join(elements)}</g>"


def _details(box: Box) -> str:
    """What shows when the pointer rests on the box."""
    rows = [
        f"{node.name}: {node.op}, kernel {part.kernel_of(node)} on {part.device}"
        + (f", as {part.reason}" if part.reason else "")
        for node, part in sorted(box.members.items(), key=lambda item: not item[1].reason)
    ]
    return "\n".join([box.title, *_first(rows, 2 * _MOST_LISTED)])


def _first(rows: Sequence[str], count: int) -> list[str]:
    return [*rows[:count], *([f"and {len(rows) - count:,} more"] if rows[count:] else [])]


def _key(
    title: str, summary: str, clusters: Sequence[Part], notes: Mapping[str, Sequence[str]]
) -> Iterator[str]:
    """An element for each line."""

    def paragraph(text: str, colour: str = "") -> Iterator[str]:
        for index, line in enumerate(textwrap.wrap(text, _WIDEST_NOTE)):
            swatch = _rectangle(0, -10, 12, 12, f'fill="{colour}" stroke="#444"')
            indent = 18 if colour else 0
            yield swatch * bool(colour and not index) + f'<text x="{indent}">{escape(line)}</text>'

    def heading(text: str) -> list[str]:
        return ["", f'<text font-weight="bold">{text}</text>']

    yield f'<text font-size="17" font-weight="bold">{escape(_shortened(title))}</text>'
    yield ""
    yield from paragraph(summary)
    yield from heading("How to read it")
    yield from paragraph(
        "Data flows downwards. A box is an op, or with * the ops whose names start alike. Work on "
        "weights alone is not drawn. A While or If on the host comes after the ops inside it. "
        "Rest the pointer on a box for its nodes and kernels."
    )
    yield from paragraph("A cluster: ops that XLA compiles together", _CLUSTER_COLOURS[0])
    yield from paragraph("(Small ones, and those whose shapes vary, run in NumPy.)")
    yield from paragraph("A host op: it runs on its own, between clusters", _HOST_COLOUR)
    yield from paragraph("Several of these, in the shares that its bar shows", "white")
    ranked = sorted(clusters, key=lambda part: (-(part.seconds or 0), -len(part.nodes)))
    is_timed = any(part.seconds is not None for part in clusters)
    yield from heading(f"Clusters, {'slowest' if is_timed else 'largest'} first") if ranked else ()
    for part in ranked[:_MOST_LISTED]:
        place = "in NumPy" if part.in_numpy else f"on {part.device}"
        facts = [duration(part.seconds), f"{counted(len(part.nodes), 'op')} {place}"]
        facts.append(f"run {counted(part.runs, 'time')}" if is_timed and part.runs != 1 else "")
        yield from paragraph(f"{part.name}: {', '.join(filter(None, facts))}", _colour(part))
    if rest := ranked[_MOST_LISTED:]:
        total = sum(part.seconds or 0 for part in rest)
        yield from paragraph(f"and {len(rest):,} more" + f", {duration(total)} in all" * is_timed)
    for name, rows in notes.items():
        yield from heading(name) if rows else ()
        for row in _first(rows, _MOST_LISTED):
            yield from paragraph(f"• {row}")
