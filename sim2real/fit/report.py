"""A fit in words, for the terminal and as a page."""

import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from sim2real.evaluate.text import format_table
from sim2real.fit.fitting import Fit
from sim2real.fit.unknowns import SERVO, UNKNOWNS
from sim2real.report.page import COLORS, Page, panels

SHOWN = {"s": (1000, "ms"), "kg": (1000, "g"), "m": (1000, "mm"), "rad": (180 / math.pi, "°")}
OF_SERVOS = [name for name, kind in UNKNOWNS.items() if kind.parts == SERVO]
SHUTDOWN = 70.0  # of the XL330 and the STS3215 [degrees Celsius]


def _figure(row: Mapping[str, Any]) -> tuple[str, str]:
    """A parameter's value and its range, in the units that people use."""
    factor, unit = SHOWN.get(row["unit"], (1, row["unit"]))
    if row["range"] is None:
        return "not told", ""
    digits = 0 if unit == "g" else 1 if unit in ("ms", "mm") else 2
    value, low, high = (f"{round(factor * each, digits) + 0.0:.{digits}f}" for each in (row["value"], *row["range"]))
    return f"{value} {unit}".replace(" °", "°"), f"{low} to {high}"


def _robot_table(rows: list[dict[str, Any]]) -> list[list[str]]:
    own = [[f"{row['label']} {row['of'] or ''}".strip(), *_figure(row)] for row in rows if row["name"] not in OF_SERVOS]
    return [["The robot", "Fitted", "Range"], *own]


def _servo_table(fit: Fit, rows: list[dict[str, Any]], ranges: bool) -> list[list[str]]:
    def cell(row: Mapping[str, Any]) -> str:
        value, bounds = _figure(row)
        return value.removesuffix(" times") + (f" ({bounds})" if ranges and bounds else "")

    cells = {(row["name"], row["of"]): cell(row) for row in rows}
    body = [[joint, *(cells[name, joint] for name in OF_SERVOS)] for joint in fit.robot.joints]
    return [["Servo", *(UNKNOWNS[name].label for name in OF_SERVOS)], *body]


def _outcome(figures: Mapping[str, Any]) -> str:
    before, after = (math.degrees(gap) for gap in figures["left_out_rms"].values())
    return (
        f"On {figures['stretches']['left_out']} stretches of the logs that the fit did not see, the simulated joints "
        f"were {before:.2f}° RMS from the recorded ones. On the fitted robot they are {after:.2f}°."
    )


def _findings(figures: Mapping[str, Any]) -> Iterator[str]:
    for odd in figures["odd_servos"]:
        other = f"its twin, {odd['twin']}" if odd["twin"] else "the usual servo"
        yield f"Check {odd['servo']}: its {UNKNOWNS[odd['name']].label} is {odd['ratio']:.2f} times that of {other}."
    yield from figures["warnings"]


def _untold(fit: Fit, rows: list[dict[str, Any]]) -> str:
    parts: dict[str, list[str]] = {}
    for row in (row for row in rows if row["range"] is None):
        parts.setdefault(row["label"], []).extend([row["of"]] if row["of"] else [])
    names = [
        label + ("" if len(of) in (0, len(fit.robot.joints)) else f" ({', '.join(of)})") for label, of in parts.items()
    ]
    return (
        f"The logs cannot tell these, so they stay nominal: {'; '.join(names)}."
        if names
        else "The logs tell every value."
    )


def _heat(fit: Fit) -> str:
    if (heat := fit.heating) is None:
        return "Heating is not fitted: no log has temperatures that rise by 3 °C."
    joint, loss = fit.robot.joints[int(heat.loss.argmax())], float(heat.loss.max())
    text = f"A servo takes {heat.capacity:.0f} J to warm by 1 °C. The hardest worked, {joint}, loses {loss:.2f} W."
    if heat.resistance is None:
        minutes = (SHUTDOWN - heat.room) * heat.capacity / loss / 60
        text += f" It needs at least {minutes:.0f} minutes to reach {SHUTDOWN:g} °C."
        return f"{text} Record for longer to fit its cooling."
    level = heat.room + loss * heat.resistance
    return f"{text} At {heat.resistance:.0f} °C for each watt, it would level off at {level:.0f} °C."


def summary(fit: Fit) -> str:
    figures = fit.plain()
    rows = figures["parameters"]
    tables = format_table(_robot_table(rows)), format_table(_servo_table(fit, rows, ranges=False))
    return "\n\n".join([*tables, "\n".join([_untold(fit, rows), _heat(fit), _outcome(figures), *_findings(figures)])])


def write_report(fit: Fit, name: str, path: Path) -> None:
    figures, page = fit.plain(), Page(f"The simulator, fitted to {name}", simulated=False)
    rows, seconds = figures["parameters"], figures["seconds"]
    page.text(_outcome(figures))
    for finding in _findings(figures):
        page.warning(finding)
    falls = f" {seconds['around_falls']:.0f} s around falls were left out." if seconds["around_falls"] else ""
    page.text(
        f"From {', '.join(Path(log).name for log in figures['logs'])}: {seconds['usable']:.0f} s could be used.{falls}"
    )

    page.heading("Before and after")
    _plot_gaps(page, figures["joints"])
    _plot_stretch(page, fit)

    page.heading("Values")
    page.text(f"Each range should hold the true value. {_untold(fit, rows)}")
    page.table(_robot_table(rows))
    page.text("Friction, damping and motor constants are multiples of the nominal ones. Backlash is either way.")
    page.table(_servo_table(fit, rows, ranges=True))
    page.text(_heat(fit))
    page.write(path)


def _plot_gaps(page: Page, joints: Mapping[str, Mapping[str, float]]) -> None:
    caption = "Each joint's RMS gap between the logs and their replay, on the stretches that the fit did not see."
    with page.figure(3.0, caption) as figure:
        axes, places = figure.add_subplot(), np.arange(len(joints))
        for shift, key, label, color in ((-0.2, "before", "nominal", COLORS[1]), (0.2, "after", "fitted", COLORS[0])):
            axes.bar(places + shift, [math.degrees(own[key]) for own in joints.values()], 0.4, label=label, color=color)
        axes.set_xticks(places, list(joints), rotation=30, ha="right")
        axes.set_ylabel("gap [°]")
        axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2)


def _plot_stretch(page: Page, fit: Fit) -> None:
    joints, motion = fit.robot.joints, fit.recorded.std(axis=1)
    with page.figure(
        1.7 * math.ceil(len(joints) / 4) + 0.5, "For each joint, the unseen stretch in which it moved most."
    ) as figure:
        for j, axes in enumerate(panels(figure, len(joints), 4)):
            k = motion[:, j].argmax()
            there = np.isfinite(fit.after[k, :, j])
            time, recorded = fit.time[k, there], fit.recorded[k, there, j]
            axes.plot(time, np.degrees(recorded - fit.before[k, there, j]), color=COLORS[1], label="nominal")
            axes.plot(time, np.degrees(recorded - fit.after[k, there, j]), color=COLORS[0], label="fitted")
            axes.plot(time, np.degrees(recorded), "k.", markersize=3, label="recorded")
            axes.set_title(joints[j], loc="left")
            if not j:
                figure.legend(loc="outside upper center", ncols=3)
        figure.supxlabel("time in its log [s]", fontsize=9)
        figure.supylabel("angle [°]", fontsize=9)
