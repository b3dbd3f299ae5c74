"""A stress result on a page."""

import math
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib.patches import Rectangle

from sim2real.evaluate.gentleness import SERVO_COLUMNS
from sim2real.evaluate.stress import AXES, FALL_RATE, MISS_CHANCE, MOST_ERROR, AxisResult, MapResult, StressResult
from sim2real.report.page import COLORS, Page, heat_map, in_words, panels


class Words(NamedTuple):
    """For the figures of one kind of trials."""

    earned: str
    error: str
    error_title: str
    within: str


WORDS = {
    "tracking": Words(
        "the share of the commanded motion that is followed",
        "error",
        "Tracking error [% of command]",
        "their mean tracking error is at most {:.0%} of the command",
    ),
    "success": Words(
        "the share of the trials that succeed",
        "failures",
        "Failures [% of trials that stayed up]",
        "at most {:.0%} of them failed at the task",
    ),
}


def score_meaning(result: StressResult) -> str:
    return (
        f"The robustness score is {WORDS[result.measure].earned}, in trials of {result.seconds:g} s along axes that "
        "reach far past the training ranges. A fall earns nothing, and neither does standing still."
    )


def safe_meaning(result: StressResult) -> str:
    within = WORDS[result.measure].within.format(MOST_ERROR[result.measure])
    rule = f"A value is safe if none of its {result.trials} trials fell and {within}."
    if result.edge_trials is None:
        return (
            f"{rule} So many trials miss a fall rate of {FALL_RATE:.0%} with a chance of "
            f"{(1 - FALL_RATE) ** result.trials:.0%}. Run `sim2real stress` again to test the ends of each interval."
        )
    return (
        f"{rule} Each end of an interval held so in {result.edge_trials} trials: a value at which {FALL_RATE:.0%} of "
        f"the trials fall passes that at most one time in {1 / MISS_CHANCE:.0f}."
    )


def axis_label(name: str) -> str:
    return f"{AXES[name].title} [{AXES[name].unit}]"


def margin(axis: AxisResult) -> tuple[float, float | None]:
    """How far the nearest unsafe value is from the nominal one, as a share of the tested span, and that value."""
    unsafe = [value for value in axis.values if not (axis.safe and axis.safe[0] <= value <= axis.safe[1])]
    if not unsafe:
        return math.inf, None
    nearest = min(unsafe, key=lambda value: abs(value - axis.nominal))
    return abs(nearest - axis.nominal) / (np.ptp(axis.values) or 1.0), nearest


def by_margin(result: StressResult) -> list[tuple[str, AxisResult]]:
    return sorted(result.axes.items(), key=lambda item: margin(item[1])[0])


def weak_spot(result: StressResult) -> str:
    name, axis = by_margin(result)[0]
    if (value := margin(axis)[1]) is None:
        return "It is safe at every value that was tested."
    if axis.safe is None:
        return "It is not safe even on the nominal robot, so it has no margin. See its scorecard first."
    how = "falls" if axis.falls[axis.values.index(value)] else "stays up but no longer does its task"
    return (
        f"Its narrowest margin is in {axis_label(name)}: at {value:g} it {how}, and the nominal robot has "
        f"{axis.nominal:g}. To widen it, train with a wider domain randomization of {name}."
    )


def interval_rows(result: StressResult) -> list[list[str]]:
    """The narrowest margin first. An end at which the test ended, and not the policy, is marked."""
    rows = [["axis", "parameter", "safe", "trained on", "tested"]]
    for name, axis in by_margin(result):
        tested, safe = (axis.values[0], axis.values[-1]), "nowhere"
        if axis.safe:
            low = " (end of test)" * (0 < axis.safe[0] == tested[0])
            safe = f"{axis.safe[0]:g}{low} to {axis.safe[1]:g}{' (end of test)' * (axis.safe[1] == tested[1])}"
        spans = (f"{span[0]:g} to {span[1]:g}" if span else "not varied" for span in (axis.trained, tested))
        rows.append([axis_label(name), name, safe, *spans])
    return rows


def servo_tables(result: StressResult) -> list[tuple[str, list[list[Any]]]]:
    """Each with its caption. A result of an earlier release has none."""
    tables = {"On the nominal robot:": result.servos, "The most within the safe intervals:": result.strained_servos}
    return [
        (caption, [list(rows[0]), *(list(row.values()) for row in rows)]) for caption, rows in tables.items() if rows
    ]


def write_stress_page(path: Path, result: StressResult, name: str) -> None:
    page = Page(f"{name} under stress")
    add_stress(page, result)
    page.write(path)


def add_stress(page: Page, result: StressResult) -> None:
    page.heading("Safe intervals")
    words = WORDS[result.measure]
    page.text(weak_spot(result))
    page.text(f"Robustness score: {result.score:.3f}. {score_meaning(result)}")
    page.text(
        f"{safe_meaning(result)} Each axis is moved alone; two together break a policy sooner. "
        "This is about the policy alone: a servo's rated voltage and load still hold."
    )
    page.table(interval_rows(result))
    if result.unsolved_steps:
        page.text(f"The engine did not fully solve {result.unsolved_steps} physics steps, fallen robots' included.")
    with page.figure(5.2, f"Only trials that stayed up count towards the {words.error}.") as figure:
        for axes, (name, axis) in zip(panels(figure, len(result.axes), 4), result.axes.items(), strict=True):
            _draw_axis(axes, name, axis, words)
        legend = {
            label: handle
            for axes in figure.axes
            for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
        }
        figure.legend(legend.values(), legend, loc="outside upper center", ncols=4)
    if result.servos:
        page.heading("Load on each servo")
        page.text(SERVO_COLUMNS)
    for caption, (keys, *rows) in servo_tables(result):
        page.text(caption)
        page.table([list(map(in_words, keys)), *rows])
    if result.maps:
        page.heading("Maps")
    for plane in result.maps:
        _add_map(page, plane, result.axes[plane.x], result.axes[plane.y], words)


def _draw_axis(axes: Any, name: str, axis: AxisResult, words: Words) -> None:
    if axis.safe:
        axes.axvspan(*axis.safe, color=COLORS[2], alpha=0.13, linewidth=0, label="safe")
    if axis.trained:
        axes.plot(axis.trained, (-7, -7), color="k", linewidth=4, solid_capstyle="butt", label="trained on")
    axes.plot(axis.values, 100 * np.array(axis.falls), ".-", color=COLORS[1], label="falls [%]")
    axes.plot(
        axis.values, 100 * np.minimum(np.array(axis.error, float), 1), ".-", color=COLORS[0], label=f"{words.error} [%]"
    )
    axes.set(xlabel=axis_label(name), ylim=(-12, 105))


def _add_map(page: Page, plane: MapResult, x: AxisResult, y: AxisResult, words: Words) -> None:
    caption = "The framed cell is the nominal robot. Where a cell is grey, every trial fell."
    with page.figure(3.8, caption) as figure:
        shown = (
            ("Falls [% of trials]", plane.falls, "Oranges"),
            (words.error_title, plane.error, "Blues"),
        )
        for axes, (title, shares, colors) in zip(panels(figure, 2, 2), shown, strict=True):
            heat_map(axes, np.array(shares, float), [f"{v:g}" for v in x.values], [f"{v:g}" for v in y.values], colors)
            middle = (x.values.index(x.nominal), y.values.index(y.nominal))
            axes.add_patch(Rectangle(middle, 1, 1, fill=False, linewidth=1.5, clip_on=False))
            axes.set(title=title, xlabel=axis_label(plane.x), ylabel=axis_label(plane.y))
