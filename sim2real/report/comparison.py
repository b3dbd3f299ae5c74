"""The report on a folder of runs: which setting gives the best policies, and whether that is more than luck."""

import re
import sys
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from sim2real.errors import InputError
from sim2real.evaluate.text import format_table
from sim2real.evaluate.trained import changed, in_run
from sim2real.report.groups import telling_apart
from sim2real.report.page import COLORS, Link, Page, heat_map, panels
from sim2real.report.ranking import (
    Setting,
    difference_in_words,
    group_by_setting,
    judged_alike,
    mean_and_spread,
    p_values,
)
from sim2real.report.results import Result
from sim2real.report.robustness import WORDS, axis_label, score_meaning
from sim2real.report.spreadsheet import write_csv
from sim2real.report.transfer import transfer_matrix
from sim2real.robot import RobotConfig
from sim2real.robot.copy import ModelFiles
from sim2real.runs.folder import RunFolder
from sim2real.runs.jobs import JOB_FILE

MOST_PLOTTED = len(COLORS)  # settings; the tables have all
LABEL_LIMIT = 56  # characters in a figure
CURVES = {"eval/cost": "cost on the common conditions", "reward/": "training reward", "task/difficulty": "difficulty"}

Measure = Callable[[Result], float | None]


def write_comparison(folder: Path) -> str:
    """Write `report.html` and `report.csv` for the runs up to two levels under `folder`. Return the ranking as text."""
    results = _read_runs(folder)
    settings = group_by_setting(results)
    groups = judged_alike(settings)

    page = Page(folder.resolve().name)
    states = Counter(result.state for result in results)
    summary = ["Runs: " + ", ".join(f"{count} {state}" for state, count in states.items()) + "."]
    (page.text if states.keys() == {"finished"} else page.warning)(summary[0])
    keys = telling_apart([group[0].judged[0].basis for group in groups])
    if len(groups) > 1:
        summary.append(
            f"These runs were not all judged alike: they differ in {', '.join(keys)}. Scores compare only within each "
            f"of the {len(groups)} groups."
        )
        page.warning(summary[-1])
    ordered, numbers = list[Setting](), dict[str, int]()
    for number, group in enumerate(groups, 1):
        first = group[0].judged[0]
        if len(groups) > 1:
            summary.append(f"Group {number}: " + " ".join(f"{key}={first.basis.get(key, 'null')}" for key in keys))
            page.heading(summary[-1])
        if note := _model_note(first):
            summary.append(note)
            page.warning(note)
        ranked, table = _add_group(page, folder, group)
        ordered += ranked
        summary.append(table)
        numbers |= {run.name: number for setting in group for run in setting.runs if run.state == "finished"}
    ordered += [setting for setting in settings if not setting.judged]
    if any(result.metrics for result in results):
        _add_curves(page, ordered[:MOST_PLOTTED], numbers if len(groups) > 1 else {})
    labels = {run.name: setting.label for setting in settings for run in setting.runs}
    _add_runs(page, results, labels, numbers)
    page.write(folder / "report.html")
    write_csv(folder / "report.csv", results, labels, numbers)
    return "\n\n".join([*summary, f"Report: {folder / 'report.html'}"])


def _add_group(page: Page, folder: Path, group: Sequence[Setting]) -> tuple[list[Setting], str]:
    """Return its settings from the best on, and its ranking as text."""
    stressed = [run.stress for setting in group for run in setting.judged]
    example = stressed[0] if all(stressed) else None
    name, measure = ("robustness", _robustness) if example else ("scorecard cost", _cost)
    ranked = sorted(group, key=lambda setting: np.mean(_sample(setting, measure)) * (-1 if example else 1))
    rows = _ranking_rows(ranked, name, measure)
    page.heading("Ranking")
    page.text(score_meaning(example) if example else "Without stress trials, the rank is by the scorecard's cost.")
    _add_ranking(page, ranked, rows, name, measure)
    _add_scorecards(page, ranked)
    if example:
        _add_transfer(page, folder, ranked[:MOST_PLOTTED], WORDS[example.measure].earned)
        _add_axes(page, ranked[:MOST_PLOTTED])
    return ranked, format_table(rows)


def _model_note(result: Result) -> str | None:
    """What to say if the file that this run's model came from is no longer that model."""
    with suppress(InputError):
        own = in_run(RobotConfig.parse(result.config.get("robot")), result.run)
        file = own.model_copy(update={"kept_at": None}).file()
        if own.digest not in (None, ModelFiles(file).digest):
            return f"These results are of an earlier {own.portable_path()}. It has changed since{changed(own, file)}."
    return None


def _read_runs(folder: Path) -> list[Result]:
    patterns = [f"{depth}/{name}" for depth in ("*", "*/*") for name in ("config.yaml", JOB_FILE)]
    results = []
    for path in sorted({file.parent for pattern in patterns for file in folder.glob(pattern)}):
        name = path.relative_to(folder).as_posix()
        try:
            result = Result.read(path, name)
            result.ensure_stress()
        except InputError as error:
            print(f"Warning: {error}", file=sys.stderr)
            result = Result(RunFolder(path), name, "unreadable", str(error))
        results.append(result)
    if not results:
        raise InputError(f"There are no runs in {folder}. Give a run's folder, a sweep's, or one that holds runs.")
    return results


def _robustness(run: Result) -> float | None:
    return run.stress.score if run.stress else None


def _cost(run: Result) -> float | None:
    return run.card.cost if run.card else None


def _sample(setting: Setting, measure: Measure) -> list[float]:
    return [np.inf if (value := measure(run)) is None else value for run in setting.judged]


def _short(rank: int, setting: Setting) -> str:
    """For a figure. The rank tells settings apart whose labels are cut."""
    text = " ".join(re.sub(r"\b(randomization|algorithm|task)\.|(?<=\.\d{4})\d+", "", setting.label).split())
    return f"{rank + 1}. {text if len(text) <= LABEL_LIMIT else text[: LABEL_LIMIT - 1] + '…'}"


def _ranking_rows(ranked: Sequence[Setting], name: str, measure: Measure) -> list[list[Any]]:
    samples = [_sample(setting, measure) for setting in ranked]
    p = p_values(samples)
    rows: list[list[Any]] = [["rank", "setting", name, "passed", "against the first", "against the one above"]]
    for k, setting in enumerate(ranked):
        passed = f"{sum(run.card.passed for run in setting.judged if run.card)} of {len(setting.judged)}"
        if missing := sum(run.state != "finished" for run in setting.runs):
            passed += f", {missing} not finished"
        verdicts = [difference_in_words(p[other, k]) if k else "" for other in (0, k - 1)]
        rows.append([k + 1, setting.label, mean_and_spread(samples[k]), passed, *verdicts])
    return rows


def _checks(ranked: Sequence[Setting]) -> dict[str, Measure]:
    def measure(name: str) -> Measure:
        return lambda run: next((c.value for c in run.card.checks if c.name == name), None) if run.card else None

    checks = [check for setting in ranked for run in setting.judged if run.card for check in run.card.checks]
    return {f"{check.name} [{check.unit}]" if check.unit else check.name: measure(check.name) for check in checks}


def _add_ranking(page: Page, ranked: Sequence[Setting], rows: list[list[Any]], name: str, measure: Measure) -> None:
    page.table(rows)
    page.text(
        "Figures are the mean ± the standard deviation over seeds. A difference is within the noise unless Tukey's "
        "test finds it at the 5% level. With few seeds, that does not show that two settings are equally good."
    )
    shown = {name: measure} | dict(list(_checks(ranked).items())[:3])
    with page.figure(0.9 + 0.35 * len(ranked), "A dot for each seed, and a bar at their mean.") as figure:
        row = figure.subplots(1, len(shown), sharey=True, squeeze=False)[0]
        for axes, (title, figure_of) in zip(row, shown.items(), strict=True):
            for k, setting in enumerate(ranked):
                values = np.array([figure_of(run) for run in setting.judged], float)
                color = COLORS[min(k, len(COLORS) - 1)]
                axes.plot(values, np.full(len(values), k), "o", color=color, alpha=0.7, clip_on=False)
                axes.plot([values.mean()] * 2, (k - 0.3, k + 0.3), color="k")
            axes.set_title(title)
            axes.grid(axis="y", color="#eee")
            axes.locator_params(axis="x", nbins=3)
        row[0].set_yticks(range(len(ranked)), [_short(k, setting) for k, setting in enumerate(ranked)])
        row[0].set_ylim(len(ranked) - 0.5, -0.5)


def _add_scorecards(page: Page, ranked: Sequence[Setting]) -> None:
    page.heading("Scorecards")
    checks = _checks(ranked)
    rows = [["setting", "verdicts", *checks]]
    for setting in ranked:
        verdicts = Counter(run.card.verdict for run in setting.judged if run.card)
        figures = [mean_and_spread([measure(run) for run in setting.judged]) for measure in checks.values()]
        rows.append([setting.label, ", ".join(f"{count} {word}" for word, count in verdicts.items()), *figures])
    page.table([[cell.replace(" ± ", "\N{NO-BREAK SPACE}±\N{NO-BREAK SPACE}") for cell in row] for row in rows])


def _add_transfer(page: Page, folder: Path, ranked: Sequence[Setting], earned: str) -> None:
    matrix, columns = transfer_matrix(folder, ranked)
    if not columns:
        return
    page.heading("Trained on, tested on")
    caption = (
        f"{earned.capitalize()} [%], with a fall as nothing; the mean over seeds. "
        "Compare down a column: columns differ in how hard they are."
    )
    with page.figure(1.0 + 0.42 * len(ranked), caption) as figure:
        axes = figure.subplots()
        labels = [_short(k, setting) for k, setting in enumerate(ranked)]
        fits = max(map(len, labels)) * len(columns) <= 110
        heat_map(axes, matrix, [labels[k] if fits else f"those of {k + 1}" for k in columns], labels, "Greens")
        axes.invert_yaxis()
        axes.set(xlabel="tested on the servos and ranges of", ylabel="trained on")


def _band(axes: Any, curves: Sequence[tuple[Any, Any]], place: int, label: str) -> None:
    """The mean of the seeds' curves, and the range between them, as far as all of them go."""
    curves = [(x, y) for x, y in curves if len(x)]
    if curves:
        grid = min((x for x, _ in curves), key=lambda x: x[-1])
        values = np.array([np.interp(grid, x, y) for x, y in curves])
        axes.fill_between(grid, values.min(axis=0), values.max(axis=0), color=COLORS[place], alpha=0.15, linewidth=0)
        axes.plot(grid, values.mean(axis=0), ".-" if len(grid) < 40 else "-", color=COLORS[place], label=label)


def _legend(figure: Any) -> None:
    found = {label: line for axes in figure.axes for line, label in zip(*axes.get_legend_handles_labels(), strict=True)}
    if found:
        figure.legend(found.values(), found, loc="outside upper center", ncols=4 if max(map(len, found)) < 32 else 2)


def _add_axes(page: Page, ranked: Sequence[Setting]) -> None:
    page.heading("Where each setting breaks")
    each = [[run.stress.axes for run in setting.judged if run.stress] for setting in ranked]
    names = list(dict.fromkeys(name for runs in each for axes in runs for name in axes))
    with page.figure(5.6, "The robustness score along each axis: the mean over seeds, and their range.") as figure:
        for axes, name in zip(panels(figure, len(names), 4), names, strict=True):
            for k, runs in enumerate(each):
                curves = [(run[name].values, run[name].score) for run in runs if name in run]
                _band(axes, curves, k, _short(k, ranked[k]))
            axes.set(xlabel=axis_label(name), ylim=(-0.03, 1))
        _legend(figure)


def _add_curves(page: Page, settings: Sequence[Setting], groups: Mapping[str, int]) -> None:
    """`groups` has each finished run's, by its name, if there are several."""
    page.heading("Learning curves")
    caption = "The mean over seeds, and their range. Training reward cannot rank settings: easier ranges earn more."
    ranks, labels = Counter[int | None](), []
    for setting in settings:
        group = groups.get((setting.judged or setting.runs)[0].name)
        labels.append((f"group {group}, " if group else "") + _short(ranks[group], setting))
        ranks[group] += 1
    with page.figure(3.6, caption) as figure:
        for axes, (name, title) in zip(panels(figure, len(CURVES), len(CURVES)), CURVES.items(), strict=True):
            for k, setting in enumerate(settings):
                _band(axes, [run.curve(name) for run in setting.judged or setting.runs], k, labels[k])
            axes.set(title=title, xlabel="million steps")
        _legend(figure)


def _add_runs(page: Page, results: Sequence[Result], labels: Mapping[str, str], groups: Mapping[str, int]) -> None:
    page.heading("Runs")
    rows: list[list[Any]] = [["run", "group", "setting", "seed", "result", "robustness"]]
    for run in results:
        outcome = f"{run.state}: {run.error}" if run.error else run.state
        if run.card and run.state == "finished":
            outcome = f"{'passed' if run.card.passed else 'did not pass'}, {run.card.verdict}"
        name = Link(run.name, Path(run.name, run.run.report.name)) if run.run.report.is_file() else run.name
        rows.append(
            [
                name,
                groups.get(run.name, ""),
                labels.get(run.name, ""),
                run.config.get("seed"),
                outcome,
                _robustness(run),
            ]
        )
    page.table(rows)
