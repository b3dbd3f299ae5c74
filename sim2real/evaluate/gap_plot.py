"""A `Comparison` as a picture: a panel for each joint."""

import io
import math
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from sim2real.evaluate.replay import SETTLING, Comparison
from sim2real.files import write_atomically

FORMATS = (".png", ".svg", ".pdf")
ROWS = 5


def plot_gaps(comparison: Comparison, path: Path) -> None:
    log = comparison.log
    columns = math.ceil(len(log.joints) / ROWS)
    rows = math.ceil(len(log.joints) / columns)
    figure = Figure(figsize=(5.5 * columns, 2.4 * rows + 0.6), layout="constrained")
    grid = figure.add_gridspec(2 * rows, columns, height_ratios=[2, 1] * rows)
    time, gap = log.time - log.time[0], np.degrees(comparison.gap)
    figures = comparison.plain()["joints"]
    limit = max(1.0, 1.1 * math.degrees(max(joint["max"] for joint in figures.values())))
    for j, name in enumerate(log.joints):
        column, row = divmod(j, rows)
        angles, gaps = (figure.add_subplot(grid[2 * row + k, column]) for k in range(2))
        angles.plot(time, np.degrees(log.joint_pos[:, j]), color="black", linewidth=1, label="recorded")
        angles.plot(time, np.degrees(comparison.simulated[:, j]), color="tab:blue", linewidth=1, label="simulated")
        angles.set_title(f"{name}: {math.degrees(figures[name]['rms']):.2f}° RMS", loc="left", parse_math=False)
        angles.set(ylabel="angle [°]", xlim=(0, time[-1]), xticklabels=[])
        gaps.fill_between(time, gap[:, j], color="tab:red", linewidth=0.5, label="recorded minus simulated")
        gaps.axvspan(0, SETTLING, color="grey", alpha=0.3, linewidth=0, label="settling: not counted")
        gaps.set(ylabel="gap [°]", xlim=(0, time[-1]), ylim=(-limit, limit))
        if row == rows - 1:
            gaps.set_xlabel("time [s]")
        if j == 0:
            figure.legend(loc="outside upper center", ncols=4, frameon=False)
    content = io.BytesIO()
    figure.savefig(content, format=path.suffix[1:].lower(), dpi=100)
    write_atomically(path, content.getvalue())
