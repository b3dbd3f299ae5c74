"""A `Study` as one HTML page that needs no other file and runs no script."""

import base64
import io
from html import escape

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from sim2real.identify.plots import plot_friction, plot_models, plot_replay, plot_scales
from sim2real.identify.study import Study, Table

HEAD = '<!doctype html><html lang="en"><meta charset="utf-8"><meta name="generator" content="sim2real identify">'
STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; max-width: 66rem; margin: 2rem auto; padding: 0 1rem; color: #222;
  background: white; overflow-wrap: anywhere }
h2 { margin-top: 2.2rem; border-bottom: 1px solid #ddd }
img { max-width: 100% }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: 0.1rem 0.7rem; text-align: right; border-bottom: 1px solid #eee }
th:first-child, td:first-child { text-align: left; padding-left: 0 }
figure { margin: 0; max-width: min(100%, 32rem) }
figcaption { font-size: 0.85rem }
.row { display: flex; flex-wrap: wrap; gap: 1.5rem; align-items: center }
"""


def report(study: Study) -> str:
    chosen = study.chosen
    title = f"{study.servo}, model {chosen.fit.model}"
    summary = f"The mean error in position is {1000 * chosen.errors.mean():.1f} mrad over {len(study.logs)} logs"
    if chosen.left_out is not None:
        summary += f", and {1000 * chosen.left_out.mean():.1f} mrad on logs that were left out of the fit"
    findings = "".join(f"<li>{escape(finding)}</li>" for finding in study.findings())
    parts = [
        f'{HEAD}<meta name="viewport" content="width=device-width">',
        f"<title>{escape(title)}</title><style>{STYLE}</style>",
        f"<h1>{escape(title)}</h1><p>{summary}.</p><ul>{findings}</ul>",
        "<h2>Error by model</h2>",
        _row(_image(plot_models(study.results), "Mean error of each model"), _table(study.model_table())),
        "<h2>Friction</h2>",
        _image(plot_friction(study.results, chosen, study.logs), "Friction against speed and against load"),
        "<h2>Parameters</h2>",
        _table(study.parameter_table()),
        *_uncertainty(study),
        "<h2>Recorded against simulated</h2>",
        _row(*_replays(study)),
        "</html>\n",
    ]
    return "\n".join(parts).encode(errors="replace").decode()  # A file's name need not be valid Unicode.


def _uncertainty(study: Study) -> list[str]:
    if not study.uncertainty or len(study.uncertainty.scales) < 2:
        return []
    return [
        "<h2>What training draws</h2>",
        "<p>Each dot is a refit to resampled logs, as factors on the fit. An episode takes one of them whole.</p>",
        _image(plot_scales(study.uncertainty.scales), "The factors of each refit, in pairs"),
    ]


def _replays(study: Study) -> list[str]:
    replays = list(zip(study.logs, study.simulated, study.chosen.errors, strict=True))
    most = max(1e-3, *(np.abs(np.nan_to_num(positions) - log.position).max() for log, positions, _ in replays))
    figures = []
    for log, positions, error in replays:
        setup = f"{log.trajectory} at kp {log.kp:g}, {log.mass:g} kg at {log.length:g} m, {log.vin:g} V"
        caption = f"<b>{escape(log.name)}: {1000 * error:.1f} mrad</b><br>{escape(setup)}"
        image = _image(plot_replay(log, positions, most), f"Recorded and simulated angle of {log.name}")
        figures.append(f"<figure><figcaption>{caption}</figcaption>{image}</figure>")
    return figures


def _row(*parts: str) -> str:
    return f'<div class="row">{"".join(parts)}</div>'


def _table(table: Table) -> str:
    tags = ["th", *["td"] * (len(table) - 1)]
    rows = ("".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in row) for tag, row in zip(tags, table, strict=True))
    return f"<table>{''.join(f'<tr>{row}</tr>' for row in rows)}</table>"


def _image(figure: Figure, description: str) -> str:
    content = io.BytesIO()
    with matplotlib.rc_context({"svg.hashsalt": "sim2real"}):
        figure.savefig(content, format="svg", metadata={"Date": None})
    encoded = base64.b64encode(content.getvalue()).decode()
    return f'<img alt="{escape(description)}" src="data:image/svg+xml;base64,{encoded}">'
