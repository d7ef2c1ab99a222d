"""Draws the tables of docs/performance.md as docs/performance.svg: python -m benchmarks.chart"""

from pathlib import Path

from matplotlib import rcParams
from matplotlib.figure import Figure

PAGE = Path(__file__).parents[1] / "docs/performance.md"
MARKS = {"jtf": "o", "XLA mode": "s", "tf2jax": "^", "ONNX Runtime": "D"}


def rows():
    """Those of every table that has a column for each engine."""
    header = []
    for line in PAGE.read_text().splitlines():
        cells = [cell.strip() for cell in line.split("|")[1:-1]]
        if not cells or not header:
            header = cells
        elif set(MARKS) <= set(header) and cells[0] != "---":
            yield cells[0], dict(zip(header, cells))


def main():
    rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "jtf"})
    table = dict(rows())
    figure = Figure((8, 1.2 + 0.24 * len(table)), layout="constrained")
    axes = figure.subplots()
    for engine, mark in MARKS.items():
        points = [
            (float(row["TensorFlow"]) / float(row[engine]), place)
            for place, row in enumerate(table.values())
            if row[engine] != "-"
        ]
        is_ours = engine == "jtf"
        axes.plot(*zip(*points), mark, label=engine, fillstyle="full" if is_ours else "none")
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set(xscale="log", xlabel="Times as fast as TensorFlow", ylim=(len(table), -1))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.set_yticks(range(len(table)), table)
    axes.grid(alpha=0.25)
    figure.legend(loc="outside upper right", ncols=len(MARKS), frameon=False)
    figure.savefig(PAGE.with_suffix(".svg"), metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
