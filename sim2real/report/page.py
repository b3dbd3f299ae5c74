"""One HTML file that needs nothing else: no script, no font, no network. Whatever is added to it stays text."""

import io
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Any
from urllib.parse import quote

import matplotlib
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

from sim2real import __version__
from sim2real.files import write_atomically

COLORS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#7a4fa3", "#555555")
UNITS = {"m_s": "m/s", "rad_s": "rad/s", "rad_s2": "rad/s2", "per_s": "1/s", "n_m": "N m", "nm": "N m", "mm": "mm"}
UNITS |= {"rad": "rad", "m": "m", "s": "s", "a": "A", "v": "V", "w": "W", "n": "N"}
WIDTH = 11.0  # of a figure [in]

_PLOT_STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "sim2real",
    "text.parse_math": False,
    "font.size": 9,
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.prop_cycle": cycler(color=COLORS),
    "legend.frameon": False,
    "lines.linewidth": 1.4,
}
_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1c1c1c; background: #fff; max-width: 1100px; margin: 2em auto;
  padding: 0 1em; overflow-wrap: break-word }
h2 { margin-top: 1.8em; border-bottom: 1px solid #ddd }
figure, .table { margin: 1em 0; overflow-x: auto }
svg { width: 100%; min-width: 720px; height: auto }
figcaption, footer { color: #555; font-size: 13px }
table { border-collapse: collapse; font-size: 14px; font-variant-numeric: tabular-nums }
th, td { padding: .25em .8em .25em 0; text-align: left; vertical-align: top; border-bottom: 1px solid #e6e6e6 }
.warning { background: #fff3d6; border-left: 4px solid #e69f00; padding: .5em .8em }
td strong { color: #b3261e }
code { background: #f1f1f1; padding: 0 .2em; font-size: 13px }
@media (max-width: 600px) { table { font-size: 12px } th, td { padding-right: .5em } }
pre { overflow-x: auto; font-size: 13px }
"""


@dataclass(frozen=True)
class Link:
    text: str
    target: Path  # relative to the page


class Alarm(str):
    """A cell that stands out."""


def number(value: float | None) -> str:
    return "none" if value is None or value != value else f"{value:.3g}"


def in_words(key: str) -> str:
    """A figure's key as a label: `planar_error_m_s` is `planar error [m/s]`."""
    ending = next((ending for ending in UNITS if key.endswith(f"_{ending}")), None)
    return (f"{key[: -len(ending) - 1]} [{UNITS[ending]}]" if ending else key).replace("_", " ")


def _prose(text: str) -> str:
    """What stands between backticks is shown as code."""
    return re.sub("`([^`]+)`", r"<code>\1</code>", escape(text))


def _cell(value: Any) -> str:
    if isinstance(value, Alarm):
        return f"<strong>{escape(value)}</strong>"
    if isinstance(value, Link):
        return f'<a href="./{quote(bytes(value.target))}">{escape(value.text)}</a>'
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list):
        return ", ".join(f"{round(item, 2) + 0:.2f}" if isinstance(item, float) else _cell(item) for item in value)
    return escape(number(value) if value is None or isinstance(value, float) else str(value))


class Page:
    def __init__(self, title: str, simulated: bool = True) -> None:
        self._title = title
        self._origin = " All figures are simulated." if simulated else ""
        self._parts = [f"<h1>{escape(title)}</h1>"]

    def heading(self, text: str) -> None:
        self._parts.append(f"<h2>{escape(text)}</h2>")

    def text(self, text: str) -> None:
        self._parts.append(f"<p>{_prose(text)}</p>")

    def warning(self, text: str) -> None:
        self._parts.append(f'<p class="warning">{_prose(text)}</p>')

    def folded(self, title: str, text: str) -> None:
        self._parts.append(f"<details><summary>{escape(title)}</summary><pre>{escape(text)}</pre></details>")

    def table(self, rows: Sequence[Sequence[Any]]) -> None:
        """The first row is the header."""
        head = "".join(f"<th>{_cell(value)}</th>" for value in rows[0])
        body = "\n".join("<tr>" + "".join(f"<td>{_cell(value)}</td>" for value in row) + "</tr>" for row in rows[1:])
        self._parts.append(
            f'<div class="table"><table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table></div>'
        )

    @contextmanager
    def figure(self, height: float, caption: str) -> Iterator[Figure]:
        """Draw on the figure, which is `height` inches high; it is added as SVG afterwards."""
        svg = io.StringIO()
        with matplotlib.rc_context(_PLOT_STYLE), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph")  # The browser draws the text, with fonts of its own.
            figure = Figure((WIDTH, height), layout="constrained")
            yield figure
            figure.savefig(svg, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
        drawing = svg.getvalue()
        self._parts.append(
            f"<figure>{drawing[drawing.index('<svg') :]}<figcaption>{escape(caption)}</figcaption></figure>"
        )

    def write(self, path: Path) -> None:
        lines = [
            '<!doctype html><html lang="en"><head><meta charset="utf-8">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            '<meta http-equiv="Content-Security-Policy" '
            "content=\"default-src 'none'; style-src 'unsafe-inline'; img-src data:\">",
            f'<link rel="icon" href="data:,"><title>{escape(self._title)}</title><style>{_STYLE}</style></head><body>',
            *self._parts,
            f"<footer><p>Written by sim2real {__version__}.{self._origin}</p></footer></body></html>",
        ]
        write_atomically(path, "\n".join(lines).encode(errors="replace"))


def panels(figure: Figure, count: int, columns: int) -> list[Any]:
    """`count` axes in rows of `columns`."""
    rows = -(-count // columns)
    return [figure.add_subplot(rows, columns, k + 1) for k in range(count)]


def heat_map(axes: Any, shares: Any, columns: Sequence[str], rows: Sequence[str], colors: str) -> None:
    """Shares from 0 to 1, written in their cells as percentages. NaN leaves a cell grey."""
    palette = matplotlib.colormaps[colors].with_extremes(bad="#d9d9d9")
    axes.pcolormesh(shares, cmap=palette, vmin=0, vmax=1, edgecolors="white", linewidth=0.5)
    for y, row in enumerate(shares):
        for x, share in enumerate(row):
            if share == share:
                dark = sum(palette(min(share, 1.0))[:3]) < 1.5
                axes.text(x + 0.5, y + 0.5, f"{share * 100:.0f}", ha="center", va="center", color="w" if dark else "k")
    axes.set_xticks([x + 0.5 for x in range(len(columns))], columns)
    axes.set_yticks([y + 0.5 for y in range(len(rows))], rows)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
