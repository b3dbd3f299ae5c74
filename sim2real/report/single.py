"""One run's `report.html`: its scorecard, how it learnt, and how its policy moves."""

from collections.abc import Mapping, Sequence
from pathlib import PurePath
from typing import Any

import numpy as np

from sim2real.evaluate import Bench, Trace
from sim2real.evaluate.gentleness import SERVO_COLUMNS
from sim2real.evaluate.probe import Probe, probe_for
from sim2real.evaluate.scorecard import SCORECARD_SEED
from sim2real.files import read_text
from sim2real.report.advice import advice
from sim2real.report.page import COLORS, Alarm, Page, in_words, panels
from sim2real.report.results import Card, Result
from sim2real.report.robustness import add_stress
from sim2real.robot import Robot
from sim2real.runs.folder import RunFolder

HOLD = 2.5  # [s] of each command in the tour, on the reference robot
GAIT_COMMAND = 2  # The gait is shown at this command of the tour, or its last.
CAPTIONS = {
    "commands": "Each command and what was achieved, as forward speed [m/s], leftward speed [m/s] and turn [rad/s]. "
    "The chain is how actions reach the servos: raw, or through the onboard daemon's scale and filters.",
    "extremes": "Falls at the ends of a gamepad's sticks, and when a command reverses at once. They decide no pass.",
    "channels": "How closely each of the clip's channels was followed: its RMS error, and the share of its size.",
}
CURVES = {
    "reward/": "reward per second",
    "eval/cost": "cost without exploration noise",
    "ppo/action_std": "exploration noise",
    "time/steps_per_second": "steps per second",
}


def write_run_report(run: RunFolder) -> None:
    result = Result.read(run.path, run.path.resolve().name)
    page = Page(result.name)
    if result.policy:
        page.text(_what_was_trained(result.policy.training, result.metrics))
    if result.card:
        if causes := advice(run, result.config, result.card.model_dump(), result.metrics):
            page.heading("Why it failed, and what to try")
        for cause in causes:
            page.text(cause)
        _add_scorecard(page, result.card)
    else:
        page.warning(f"This run failed: {result.error}" if result.error else "This run is not finished.")
    if result.metrics:
        _add_curves(page, result)
    if result.policy and result.has_probe and isinstance(probe := probe_for(result.policy), Probe):
        _add_motion(page, result, probe)
    if result.stress:
        add_stress(page, result.stress)
    elif result.other_stress:
        page.warning(
            "An earlier release measured what follows by walking on a level floor, and not in this policy's own trials "
            "and conditions. It is not ranked. Run `sim2real stress` on this run."
        )
        add_stress(page, result.other_stress)
    if result.config:
        page.heading("Settings")
        page.folded("config.yaml", read_text(run.config))
    page.write(run.report)


def _what_was_trained(training: Mapping[str, Any], metrics: Sequence[Mapping[str, float]]) -> str:
    robot = training.get("robot")
    model = PurePath(str(robot.get("path"))).name if isinstance(robot, dict) else "its robot"
    text = f"The task {training.get('task')} on {model}, with seed {training.get('seed')}."
    if metrics and "time/seconds" in (last := metrics[-1]):
        text += f" It trained for {last['step']:,.0f} steps, in {last['time/seconds']:.0f} s."
    return text


def _add_scorecard(page: Page, card: Card) -> None:
    page.heading(f"Scorecard: {'passed' if card.passed else 'FAILED'}, {card.verdict}")
    for warning in card.warnings:
        page.warning(warning)
    rows: list[list[Any]] = [["check", "measured", "limit", "result"]]
    for check in card.checks:
        limit = f"at most {check.at_most:g}" if check.at_least is None else f"at least {check.at_least:g}"
        value = "not measured" if check.value is None else check.value
        rows.append([check.name, value, f"{limit} {check.unit}", "ok" if check.passed else Alarm("FAILED")])
    page.table(rows)
    for name, table in (card.model_extra or {}).items():
        is_table = isinstance(table, list) and table and all(isinstance(row, dict) for row in table)
        if is_table and name != "gentleness":  # Those rows are among the checks.
            caption = f"The load on each {in_words(name.replace('servos', 'servo'))}. {SERVO_COLUMNS}"
            page.text(caption if name.startswith("servos") else CAPTIONS.get(name, f"{in_words(name).capitalize()}:"))
            page.table([list(map(in_words, table[0])), *(list(row.values()) for row in table)])
    page.text("All figures of the trials. `none` is one that could not be measured, as after a fall.")
    page.table([["figure", "measured"], *([in_words(name), value] for name, value in card.summary.items())])


def _add_curves(page: Page, result: Result) -> None:
    measures = {name: name.partition("/")[2].replace("_", " ") for name in result.names("task/")}
    terms = {name: name.partition("/")[2] for name in result.names("reward/")}
    sections = (
        ("Learning", CURVES | measures, "Training gets harder as the difficulty rises, so reward can fall."),
        ("Reward terms", terms, "Each term times its weight, per second."),
    )
    for heading, curves, caption in sections:
        if not curves:
            continue
        page.heading(heading)
        with page.figure(0.3 + 1.7 * -(-len(curves) // 4), caption) as figure:
            for axes, (name, title) in zip(panels(figure, len(curves), 4), curves.items(), strict=True):
                steps, values = result.curve(name)
                axes.plot(steps, values, ".-" if len(steps) < 40 else "-")
                axes.set_title(title)
            figure.supxlabel("million steps", fontsize="medium")


def _add_motion(page: Page, result: Result, probe: Probe) -> None:
    """One robot in MuJoCo stands, goes through the probe's commands, and stands again."""
    assert result.policy
    bench = Bench(result.conditions("mujoco", SCORECARD_SEED))
    robot = bench.robot
    tour = np.pad(probe.commands_for(result.policy, probe.factors(robot)), ((1, 1), (0, 0)))
    hold = robot.ticks(robot.scaled(HOLD, "s"))
    asked, seconds = np.repeat(tour, hold, axis=0), hold * len(tour) * robot.control_dt
    trace = bench.run(result.policy, lambda t: {probe.block: asked[robot.ticks(t), None]}, np.array([False]), seconds)[
        :, 0
    ]
    _add_tracking(page, probe, asked, trace, robot)
    shown = min(GAIT_COMMAND, len(probe.commands))
    if not probe.fallen(trace, robot)[: (shown + 1) * hold].any():  # A fallen robot has no gait.
        _add_gait(page, trace[shown * hold + hold // 4 : (shown + 1) * hold], bench.robot, probe, tour[shown])


def _add_tracking(page: Page, probe: Probe, asked: np.ndarray, trace: Trace, robot: Robot) -> None:
    page.heading("Command tracking")
    time, achieved = np.arange(len(asked)) * robot.control_dt, probe.achieved(trace)
    if (fallen := probe.fallen(trace, robot)).any():
        page.warning(f"The robot fell after {time[fallen.argmax()]:.1f} s.")
    window = np.hanning(robot.ticks(1.0))
    with page.figure(
        0.6 + 1.5 * len(probe.labels), "One trial of the exported policy in MuJoCo, on a level floor."
    ) as figure:
        for k, axes in enumerate(panels(figure, len(probe.labels), 1)):
            axes.plot(time, achieved[:, k], color=COLORS[0], alpha=0.25, linewidth=0.7, label="achieved")
            axes.plot(time, np.convolve(achieved[:, k], window / window.sum(), "same"), label="achieved, smoothed")
            axes.plot(time, asked[:, k], "k--", linewidth=1, label="asked")
            axes.set(ylabel=probe.labels[k], xlim=(0, time[-1]))
        axes.set_xlabel("time [s]")
        figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=3)


def _add_gait(page: Page, trace: Trace, robot: Robot, probe: Probe, command: np.ndarray) -> None:
    page.heading("Gait")
    time = np.arange(len(trace.height)) * robot.control_dt
    feet = [robot.model.body(body).name for body in robot.foot_bodies]
    caption = "The same trial at " + ", ".join(f"{name} = {v:g}" for name, v in zip(probe.labels, command, strict=True))
    with page.figure(3.2, f"{caption}.") as figure:
        contacts, heights = figure.subplots(2, sharex=True, height_ratios=(1, 2))
        for k in range(len(feet)):
            color = COLORS[k % len(COLORS)]
            half = 0.35 * trace.foot_contact[:, k]
            contacts.fill_between(time, k - half, k + half, color=color, step="mid", linewidth=0)
            heights.plot(time, 1000 * trace.foot_pos_w[:, k, 2], color=color)
        contacts.set_yticks(range(len(feet)), feet)
        contacts.set_title("on the ground")
        heights.set(xlabel="time [s]", ylabel="foot height [mm]")
    with page.figure(0.3 + 1.3 * -(-len(robot.joints) // 5), "Joint angles [rad] over the same time.") as figure:
        for j, axes in enumerate(panels(figure, len(robot.joints), 5)):
            axes.plot(time, trace.joint_pos[:, j])
            axes.set_title(robot.joints[j])
