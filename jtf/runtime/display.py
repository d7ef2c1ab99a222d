"""HTML for notebooks. Everything that is passed in as text is escaped here."""

from collections.abc import Iterable, Sequence
from html import escape

import numpy as np

_MOST_SHOWN_IN_FULL = 64
_BINS, _BAR_WIDTH, _BAR_HEIGHT = 32, 5, 36
_CHUNK = 1 << 20


def table(title: str, rows: Iterable[Sequence[str]], heads: Sequence[str] = ()) -> str:
    def row(tag: str, cells: Sequence[str]) -> str:
        texts = (escape(cell).replace("\n", "<br>") for cell in cells)
        return f"<tr>{''.join(f'<{tag} {style}>{text}</{tag}>' for text in texts)}</tr>"

    style = "style='text-align: left'"
    body = (row("th", heads) if heads else "") + "".join(row("td", cells) for cells in rows)
    caption = title and f"<caption {style}><b>{escape(title)}</b></caption>"
    return f"<table>{caption}{body}</table>"


def folded(title: str, html: str) -> str:
    return f"<details><summary>{escape(title)}</summary>{html}</details>"


def array_summary(title: str, array: np.ndarray) -> str | None:
    """The range and histogram of many real numbers. None leaves the others to their `repr`."""
    if array.size <= _MOST_SHOWN_IN_FULL or not np.can_cast(array.dtype, np.float64):
        return None
    facts, histogram, flat = [], "", array.reshape(-1)
    finite = flat if np.isfinite(flat).all() else flat[np.isfinite(flat)]
    if finite.size:
        low, high = finite.min(), finite.max()
        with np.errstate(over="ignore", invalid="ignore"):
            mean = finite.mean(dtype=np.float64)
        facts.append(f"from {_number(low)} to {_number(high)}, mean {mean:.4g}")
        histogram = _histogram(finite, float(low), float(high))
    if nans := np.count_nonzero(np.isnan(flat)):
        facts.append(f"{nans:,} NaN")
    if infinite := flat.size - finite.size - nans:
        facts.append(f"{infinite:,} infinite")
    values = folded("values", f"<pre>{escape(str(array))}</pre>")
    return f"<div><code>{escape(title)}</code><br>{histogram}{'; '.join(facts)}{values}</div>"


def _number(value: np.generic) -> str:
    return str(value) if value.dtype.kind in "biu" else f"{float(value):.4g}"


def _histogram(values: np.ndarray, low: float, high: float) -> str:
    # Halves cannot overflow, and chunks keep the float64 copy of a large tensor small.
    half_range, counts = high / 2 - low / 2 or 1, np.zeros(_BINS)
    for start in range(0, values.size, _CHUNK):
        shares = (values[start : start + _CHUNK].astype(np.float64) / 2 - low / 2) / half_range
        counts += np.histogram(shares, _BINS, (0, 1))[0]
    heights = np.ceil(counts / counts.max() * _BAR_HEIGHT).astype(int)
    outline = "".join(f"V{_BAR_HEIGHT - height}h{_BAR_WIDTH}" for height in heights)
    return (
        f"<svg width='{_BINS * _BAR_WIDTH}' height='{_BAR_HEIGHT}' style='margin: 4px 8px 0 0'>"
        f"<path fill='#4c78a8' d='M0 {_BAR_HEIGHT}{outline}V{_BAR_HEIGHT}z'/></svg>"
    )
