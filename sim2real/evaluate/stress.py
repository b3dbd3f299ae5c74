"""Where a policy breaks: batches of robots over a grid of conditions that reaches far past any training range.

A cell of the grid moves one axis, or two, and holds the others at their nominal values. A few trials in a cell
would often miss a rare fall, so the ends of each safe interval get more, and move inwards until they hold.
"""

import hashlib
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

import numpy as np
import pydantic

from sim2real.errors import InputError, unknown
from sim2real.evaluate.bench import Bench, EvalConfig
from sim2real.evaluate.gentleness import Loads, servo_table
from sim2real.evaluate.probe import Outcomes, Trials, probe_for
from sim2real.evaluate.scorecard import finite
from sim2real.evaluate.trained import trained_on
from sim2real.files import check_version, read_json
from sim2real.robot import Robot
from sim2real.runtime import Policy
from sim2real.settings import Count, NonNegative, Settings, Share

STRESS_VERSION = 2
STRESS_SEED = 20_261_002  # Neither training, nor the choice of a checkpoint, nor the scorecard has these draws.
# A safe cell has no fall, and at most this mean tracking error as a share of the command, or this share of failures.
MOST_ERROR = {"tracking": 0.3, "success": 0.1}
FALL_RATE, MISS_CHANCE = 0.1, 0.01  # A value with this rate of falls ends a safe interval with at most this chance.
EDGE_TRIALS = math.ceil(math.log(MISS_CHANCE) / math.log(1 - FALL_RATE))
MOST_AT_ONCE = {"tracking": 8192, "success": 1280}  # robots in a batch. The second kind keeps each one's whole trace.
SAG_FLOOR = 0.5  # of the lowest battery voltage: far enough down that the floor does not hide the sag


@dataclass(frozen=True)
class Axis:
    title: str
    unit: str
    values: tuple[float, ...]  # on the reference robot; a payload is a share of the robot's mass
    scales_as: str = ""  # the unit by which they go over to another robot


AXES = {
    "vin": Axis("battery voltage", "V", (4.0, 4.5, 5.0, 5.5, 6.0, 6.5, 7.4, 8.4, 10.0), "V"),
    "vin_drop_gain": Axis("voltage sag", "V/(N m)", (0.0, 0.1, 0.2, 0.4, 0.6, 0.9, 1.3, 1.8, 2.5), "V/Nm"),
    "friction_scale": Axis("servo friction", "times the fit", (0.0, 0.25, 0.5, 1.0, 1.5, 2.0, 2.5, 3.0, 4.0)),
    "backlash": Axis("backlash", "rad", (0.0, 0.035, 0.05, 0.07, 0.09, 0.12, 0.15, 0.2)),
    "delay": Axis("delay", "s", (0.0, 0.01, 0.02, 0.03, 0.04, 0.05, 0.06, 0.08, 0.1)),
    "extra_mass": Axis("payload", "kg", (0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.65, 0.8, 1.0)),
    "foot_friction": Axis("floor friction", "coefficient", (0.05, 0.1, 0.15, 0.2, 0.3, 0.5, 1.0, 1.5, 2.0)),
    "push_speed": Axis("push", "m/s", (0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.8, 1.0), "m/s"),
}
MAPS = (
    ("vin", "vin_drop_gain"),
    ("friction_scale", "extra_mass"),
    ("backlash", "delay"),
    ("foot_friction", "push_speed"),
)


class AxisResult(Settings):
    """The lists have an entry for each of `values`. `falls` and `error` count an edge's further trials too."""

    values: list[float] = pydantic.Field(min_length=1)
    nominal: float
    trained: tuple[float, float] | None  # None if the policy does not say, or training did not vary it
    safe: tuple[float, float] | None  # the run of safe cells around the nominal one; None if that is not safe
    falls: list[Share]
    error: list[NonNegative | None]  # None where every trial fell
    score: list[Share]


class MapResult(Settings):
    """Indexed [y][x], by the values of those axes."""

    x: str
    y: str
    falls: list[list[Share]]
    error: list[list[NonNegative | None]]


class StressResult(Settings):
    """What `stress.json` holds."""

    format_version: int = STRESS_VERSION
    policy_sha256: str
    task: str | None = None  # whose trials these are. Version 1 ran those of every shipped task as flat walking.
    measure: Literal["tracking", "success"] = "tracking"  # With `success`, an error is the share of trials that failed.
    score: Share  # the mean over the axes of the mean over their cells
    trials: Count  # in each cell
    edge_trials: Count | None = None  # at each end of a safe interval. Version 1 had no more there than elsewhere.
    seconds: float  # of each trial
    unsolved_steps: int
    axes: dict[str, AxisResult] = pydantic.Field(min_length=1)
    maps: list[MapResult]
    servos: list[dict[str, str | float | None]] = []  # what the nominal cell asked of each, as in a scorecard
    strained_servos: list[dict[str, str | float | None]] = []  # the most that any cell within a safe interval did
    conditions: dict[str, Any]

    @pydantic.model_validator(mode="after")
    def _shapes_agree(self) -> Self:
        sizes = {
            name: len(axis.values) for name, axis in self.axes.items() if name in AXES and axis.nominal in axis.values
        }
        lines = [(name, row) for name, a in self.axes.items() for row in (a.falls, a.error, a.score)]
        grids: list[tuple[MapResult, Sequence[Any]]] = [(m, grid) for m in self.maps for grid in (m.falls, m.error)]
        rows = [*lines, *((m.y, grid) for m, grid in grids), *((m.x, row) for m, grid in grids for row in grid)]
        if any(len(row) != sizes.get(name) for name, row in rows):
            raise ValueError("an axis is unknown, or its lists do not fit together. Run `sim2real stress` again")
        return self

    @classmethod
    def read(cls, path: Path) -> Self:
        values = read_json(path)
        check_version(values.get("format_version"), STRESS_VERSION, path)
        return cls.parse(values, str(path))


def fingerprint(policy: Policy) -> str:
    return hashlib.sha256(policy.content).hexdigest()


def stress(
    policy: Policy, config: EvalConfig, maps: Sequence[tuple[str, str]] | None = None, repeats: int = 1
) -> StressResult:
    """Run the grid around the middle of `config`'s ranges. By default, `maps` are those of `MAPS` that apply.

    Each cell has `repeats` trials of each of the task's commands on each action chain.
    """
    if config.randomization.daemon_share or config.randomization.delay_jitter:
        raise InputError("Stress sets each trial's chain and delay. Leave daemon_share and delay_jitter off.")
    if config.randomization.builds:
        raise InputError("Stress is of one build. Leave randomization.builds out, and set the actuator instead.")
    robot = config.checked_robot()
    nominal = _nominal(config, robot)
    values = {name: _values(name, middle, robot) for name, middle in nominal.items()}
    maps = [pair for pair in MAPS if set(pair) <= values.keys()] if maps is None else maps
    for x, y in maps:
        for name in {x, y} - values.keys():
            raise unknown("axis for these servos", name, values)
        if x == y:
            raise InputError(f"A map needs two axes, and '{x}' is there twice. Choose another beside it.")

    cells: dict[tuple[float, ...], int] = {}

    def cell(changes: Mapping[str, float]) -> int:
        return cells.setdefault(tuple({**nominal, **changes}.values()), len(cells))

    lines = {name: np.array([cell({name: value}) for value in values[name]]) for name in values}
    planes = {(x, y): np.array([[cell({x: a, y: b}) for a in values[x]] for b in values[y]]) for x, y in maps}
    probe, table = probe_for(policy), np.array(list(cells))
    trials, measure = repeats * probe.cases, "success" if isinstance(probe, Trials) else "tracking"
    edge_trials = max(trials, math.ceil(EDGE_TRIALS / probe.cases) * probe.cases)
    widened, unsolved = _widened(config, values), list[int]()

    loads: dict[int, Loads] = {}  # of each cell's first trials

    def batch(chosen: np.ndarray, count: int) -> Outcomes:
        bench = Bench(widened.model_copy(update={"seed": config.seed + len(unsolved)}))  # Each batch draws anew.
        outcomes = _run_cells(policy, bench, dict(zip(nominal, table[chosen].T, strict=True)), count)
        unsolved.append(bench.unsolved_steps)
        for k, index in enumerate(chosen.tolist() if bench.loads else ()):
            loads.setdefault(index, bench.loads[-1][k * count : (k + 1) * count])
        return outcomes

    def run(chosen: np.ndarray, count: int) -> Outcomes:
        size = max(1, MOST_AT_ONCE[measure] // count)
        parts = [batch(chosen[first : first + size], count) for first in range(0, len(chosen), size)]
        return Outcomes(np.vstack([part.fell for part in parts]), np.vstack([part.errors for part in parts]))

    grid = run(np.arange(len(table)), trials)
    further = partial(run, count=edge_trials - trials)
    found = settled_edges(grid, list(lines.values()), cell({}), MOST_ERROR[measure], further, edge_trials)
    axes = {
        name: {"values": values[name], "nominal": nominal[name], "trained": _trained(policy, name)}
        | {"safe": ends and [values[name][end] for end in ends], "score": _rounded(grid[line].score)}
        | {"falls": _rounded(found.falls[line]), "error": _rounded(found.error[line])}
        for (name, line), ends in zip(lines.items(), found.ends, strict=True)
    }
    safe = [
        index
        for line, ends in zip(lines.values(), found.ends, strict=True)
        if ends
        for index in line[ends[0] : ends[1] + 1]
    ]
    return StressResult.parse(
        {
            "policy_sha256": fingerprint(policy),
            "task": policy.training.get("task"),
            "measure": measure,
            "score": np.mean([grid[line].score.mean() for line in lines.values()]).round(4),
            "trials": trials,
            "edge_trials": edge_trials,
            "seconds": probe.duration(policy, robot),
            "unsolved_steps": sum(unsolved),
            "axes": axes,
            "maps": [
                {"x": x, "y": y, "falls": _rounded(found.falls[plane]), "error": _rounded(found.error[plane])}
                for (x, y), plane in planes.items()
            ],
            "servos": _servo_rows([loads[cell({})]] if loads else [], robot),
            "strained_servos": _servo_rows([loads[index] for index in safe if loads], robot),
            "conditions": config.portable().plain(),
        }
    )


def _servo_rows(cells: Sequence[Loads], robot: Robot) -> Any:
    """Each figure of each servo, from the cell in which it is highest."""
    return finite(
        [
            {
                key: value if key == "servo" else round(max(row[key] for row in rows), 4)
                for key, value in rows[0].items()
            }
            for rows in zip(*(servo_table(loads, robot.joints) for loads in cells), strict=True)
        ]
    )


class Edges(NamedTuple):
    falls: np.ndarray  # of each cell, over all its trials
    error: np.ndarray
    ends: list[tuple[int, int] | None]  # of each line's safe interval, as places in the line


def settled_edges(
    grid: Outcomes,
    lines: Sequence[np.ndarray],
    middle: int,
    most_error: float,
    further: Callable[[np.ndarray], Outcomes],
    edge_trials: int,
) -> Edges:
    """Find safe intervals whose ends are still safe after `edge_trials` trials.

    Args:
        grid: The first trials, (cells, trials).
        lines: The cells of each axis, in order. Each has the nominal cell, `middle`.
        further: Runs the remaining trials of some cells.
    """
    falls, error = grid.falls, grid.error
    settled = np.full(len(falls), grid.fell.shape[1] >= edge_trials)
    while True:
        safe = (falls == 0) & (error <= most_error)
        ends = [_safe_run(safe[line], line.tolist().index(middle)) for line in lines]
        edges = {line[end] for line, pair in zip(lines, ends, strict=True) for end in pair or ()}
        chosen = np.array(sorted(edge for edge in edges if not settled[edge]), int)
        if not len(chosen):
            return Edges(falls, error, ends)
        more = further(chosen)
        both = Outcomes(np.hstack([grid.fell[chosen], more.fell]), np.hstack([grid.errors[chosen], more.errors]))
        falls[chosen], error[chosen], settled[chosen] = both.falls, both.error, True


def _safe_run(safe: np.ndarray, middle: int) -> tuple[int, int] | None:
    """From `middle` outwards to the last safe cell before an unsafe one. A safe cell past that one does not count."""
    if not safe[middle]:
        return None
    unsafe = np.flatnonzero(~safe)
    return max(unsafe[unsafe < middle], default=-1) + 1, min(unsafe[unsafe > middle], default=len(safe)) - 1


def _nominal(config: EvalConfig, robot: Robot) -> dict[str, float]:
    """The middle of each axis that the servos have."""
    ranges = config.randomization.on(robot.config.battery)
    middle = {name: float(np.mean(ranges.bounds(name))) for name in AXES if name != "push_speed"}
    middle["push_speed"] = ranges.push_speed
    middle["delay"] = np.floor(middle["delay"] / robot.physics_dt + 1e-6) * robot.physics_dt
    if ranges.foot_friction_range is None:
        model = robot.model
        soles = np.isin(model.body_weldid[model.geom_bodyid], model.body_weldid[robot.foot_bodies])
        middle["foot_friction"] = model.geom_friction[
            soles & (model.geom_contype | model.geom_conaffinity > 0), 0
        ].max()
    return {name: _short(value) for name, value in middle.items() if name not in config.actuator.inert}


def _values(name: str, nominal: float, robot: Robot) -> list[float]:
    scale = robot.mass if name == "extra_mass" else robot.scaled(1.0, AXES[name].scales_as)
    return sorted({nominal, *(_short(value * scale) for value in AXES[name].values)})


def _short(value: float) -> float:
    return float(f"{value:.3g}")


def _widened(config: EvalConfig, values: Mapping[str, Sequence[float]]) -> EvalConfig:
    """With room for the whole grid, and no pushes but the grid's."""
    ranges = {f"{name}_range": (axis[0], axis[-1]) for name, axis in values.items() if name != "push_speed"}
    ranges_and_rest = ranges | {"vin_min": SAG_FLOOR * values["vin"][0], "push_speed": 0.0}
    return config.model_copy(update={"randomization": config.randomization.model_copy(update=ranges_and_rest)})


def _run_cells(policy: Policy, bench: Bench, cells: Mapping[str, np.ndarray], trials: int) -> Outcomes:
    """Shaped (cells, trials)."""
    fixed = {name: np.repeat(values, trials)[:, None] for name, values in cells.items()}
    speed = fixed.pop("push_speed")
    probe = probe_for(policy)
    times = probe.push_times(policy, bench.robot)
    angles = np.random.default_rng(bench.config.seed).uniform(0, 2 * np.pi, (len(times), len(speed)))
    pushes = {
        bench.robot.ticks(time): speed * np.stack([np.cos(angle), np.sin(angle)], axis=1)
        for time, angle in zip(times, angles, strict=True)
    }
    outcomes = probe.outcomes(bench, policy, len(speed), fixed=fixed, pushes=pushes)
    return outcomes[np.arange(len(speed)).reshape(-1, trials)]


def _rounded(figures: np.ndarray) -> Any:
    return finite(figures.round(4).tolist())


def _trained(policy: Policy, name: str) -> tuple[float, float] | None:
    """The range that training varied an axis over."""
    ranges = trained_on(policy)
    if name == "push_speed":
        return (0.0, ranges.push_speed) if ranges.push_speed else None
    return ranges.bounds(name) if getattr(ranges, f"{name}_range") or name in ranges.scale_samples else None
