"""The report's figures. Users' text stays out of them: it goes into captions."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure

from sim2real.identify.fitting import Result
from sim2real.identify.logs import DT, Log
from sim2real.identify.pendulum import dry_friction

RECORDED, SIMULATED, SECOND = "black", "C0", "C1"
POINTS = 201  # along an axis


def plot_replay(figure: Figure, log: Log, simulated: np.ndarray, most_error: float) -> None:
    angles, errors = figure.subplots(1, 2, sharex=True, width_ratios=[2, 1])
    time = np.arange(len(simulated)) * DT
    angles.plot(time, np.where(log.enabled, log.goal, np.nan), color="silver", linewidth=1, label="goal")
    angles.plot(time, log.position, color=RECORDED, linewidth=1.2, label="recorded")
    angles.plot(time, simulated, color=SIMULATED, linewidth=1.2, label="simulated")
    if not log.enabled.all():
        across = angles.get_xaxis_transform()
        angles.fill_between(time, 0, 1, where=(~log.enabled).tolist(), transform=across, fc="#eee", label="torque off")
    angles.set(xlabel="time [s]", ylabel="angle [rad]", xlim=(0, time[-1]))
    angles.legend(loc="lower center", bbox_to_anchor=(0.5, 0.98), ncols=4)
    errors.fill_between(time, 1000 * (simulated - log.position), color=SECOND, linewidth=0)
    errors.set(xlabel="time [s]", ylabel="error [mrad]", ylim=(-1000 * most_error, 1000 * most_error))


def plot_models(figure: Figure, results: Sequence[Result]) -> None:
    axes, places = figure.subplots(), np.arange(len(results))
    bars = {"on the logs it was given": [result.errors.mean() for result in results]}
    if left_out := [result.left_out.mean() for result in results if result.left_out is not None]:
        bars["on logs left out"] = left_out
    for k, (label, heights) in enumerate(bars.items()):
        centres = places + 0.4 * (k - (len(bars) - 1) / 2)
        drawn = axes.bar(centres, 1000 * np.array(heights), 0.38, color=(SIMULATED, SECOND)[k], label=label)
        axes.bar_label(drawn, fmt="%.1f")
    axes.set_xticks(places, [result.fit.model for result in results])
    axes.set(ylabel="mean error [mrad]", xlim=(places.mean() - 3.3, places.mean() + 3.3), ymargin=0.12)
    figure.legend(loc="outside upper center", ncols=2)


def plot_friction(figure: Figure, results: Sequence[Result], chosen: Result, logs: Sequence[Log]) -> None:
    zero = chosen.fit.q_offset or 0.0
    load = max(1e-3, *(log.level_torque * np.abs(np.sin(log.position + zero)).max() for log in logs))
    top_speed = max(0.1, *(np.percentile(np.abs(np.diff(log.position)), 99) / DT for log in logs))
    by_speed, by_load = figure.subplots(1, 2)

    fit, speeds = chosen.fit, np.linspace(0, top_speed, POINTS)
    for share, shade in ((1.0, 1.0), (0.5, 0.65), (0.0, 0.35)):
        total = dry_friction(fit.model_dump(), share * load, -share * load, speeds) + fit.friction_viscous * speeds
        by_speed.plot(speeds, total, color=SIMULATED, alpha=shade, label=f"carrying {share * load:.3g} N m")
    by_speed.set(title=f"Friction of {fit.model}", xlabel="speed [rad/s]", ylabel="dry + viscous [N m]")
    by_speed.set(xlim=(0, top_speed), ylim=(0, None))
    by_speed.legend()

    loads, motors = np.linspace(0, load, POINTS), np.linspace(-0.5 * load, 3 * load, 2 * POINTS)[:, None]
    for k, result in enumerate(results):
        excess = np.abs(motors - loads) - dry_friction(result.fit.model_dump(), motors, -loads, 0.0)
        width = 2.2 if result is chosen else 0.9
        if excess.min() < 0 < excess.max():
            by_load.contour(loads, motors[:, 0], excess, [0], colors=f"C{k}", linewidths=width)
        by_load.plot([], [], color=f"C{k}", linewidth=width, label=result.fit.model)
    by_load.plot(loads, loads, color="grey", linestyle=":", label="no friction")
    by_load.set(title="The joint stays at rest between the lines", xlabel="load [N m]", ylabel="motor torque [N m]")
    by_load.legend(ncols=2, loc="upper left")


def plot_scales(figure: Figure, scales: Mapping[str, np.ndarray]) -> None:
    """Each pair of two or more factors, with a dot for each refit."""
    names, size = list(scales), len(scales) - 1
    grid = figure.subplots(size, size, sharex="col", sharey="row", squeeze=False)
    for (row, column), axes in np.ndenumerate(grid):
        axes.set_visible(column <= row)
        axes.plot(scales[names[column]], scales[names[row + 1]], ".", color=SIMULATED)
        axes.plot(1, 1, "+", color=RECORDED)
        axes.set(xlabel=names[column], ylabel=names[row + 1])
        axes.label_outer()
