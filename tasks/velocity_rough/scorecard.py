"""The velocity_rough scorecard and stress trials: walking blind over each kind of ground that was trained on."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from sim2real.evaluate import Bench, task_settings
from sim2real.evaluate.gentleness import Allowance
from sim2real.evaluate.scorecard import Check
from sim2real.robot.terrain import Terrain
from sim2real.runtime import Policy

from ..common.trials import fell, mean, on_each_chain, shares
from ..velocity.falls import lies_still
from ..velocity.probe import WALKING
from ..velocity.scorecard import MIN_REACH, SECONDS, SETTLING, steady

SPEEDS = (0.1, 0.2, 0.3)  # in turn, on the reference robot [m/s]
TRIALS = 21  # of each kind of ground on each chain
MAX_HEADING = np.radians(45)  # from straight up or down the steps and slopes
MAX_FALL_SHARE = 0.05


def _starts(bench: Bench, terrain: Terrain, rows: np.ndarray) -> dict[str, Any]:
    """For `Bench.run`: trials on the terrain's kinds `rows`."""
    rng = np.random.default_rng(bench.config.seed)

    def place(qpos: np.ndarray) -> np.ndarray:
        placed = terrain.place(qpos, rows, np.zeros(len(rows)), rng)
        heading = Rotation.from_rotvec(rng.uniform(-MAX_HEADING, MAX_HEADING, (len(rows), 1)) * (0, 0, 1))
        at_home = Rotation.from_quat(bench.robot.home_qpos[3:7], scalar_first=True)
        placed[:, 3:7] = (heading * at_home).as_quat(scalar_first=True)
        return placed

    return {"place": place, "scenery": terrain}


def _on_each_kind(bench: Bench, policy: Policy, count: int) -> dict[str, Any]:
    terrain = task_settings(policy).trial_scenery()
    return _starts(bench, terrain, np.arange(count) % ON_ROUGH_GROUND.cases % len(terrain.kinds))


ON_ROUGH_GROUND = replace(
    WALKING,
    commands=(
        *((vx, 0.0, 0.0) for vx in (0.1, 0.2, 0.3, -0.15)),
        *((vx, 0.0, yaw) for vx in (0.15, 0.25) for yaw in (0.5, -0.5)),
    ),
    start=_on_each_kind,
)


def velocity_rough_scorecard(bench: Bench, policy: Policy, brief: bool) -> dict[str, Any]:
    """Each kind of ground must pass on its own."""
    robot, settings = bench.robot, task_settings(policy)
    terrain = settings.trial_scenery()
    speeds = list(dict.fromkeys(min(robot.scaled(vx, "m/s"), settings.commands.vx_range[1]) for vx in SPEEDS))
    kind, daemon = on_each_chain(bench.chains(policy), terrain.kinds, TRIALS)
    speed = np.resize(speeds, len(kind))
    twist, starts = speed[:, None] * (1, 0, 0), _starts(bench, terrain, np.array([*map(terrain.kinds.index, kind)]))
    trace = bench.run(
        policy, lambda _: {"twist": twist}, daemon, robot.scaled(SECONDS, "s"), counts=steady(robot), **starts
    )
    down = fell(trace, robot)
    loads = bench.loads[-1][~down]
    achieved = np.nan_to_num(trace.twist[robot.ticks(robot.scaled(SETTLING, "s")) :, :, 0].mean(axis=0, dtype=float))
    checks, rows = [], []
    for name in terrain.kinds:
        reached = [mean(achieved[(kind == name) & (speed == asked)]) for asked in speeds]
        rows.append({"ground": name, "asked": speeds, "achieved": reached})
        checks.append(Check(f"falls on {name}", mean(down[kind == name]), MAX_FALL_SHARE, "of the trials"))
        checks.append(Check(f"least speed on {name}", min(np.divide(reached, speeds)), MIN_REACH, "of it", True))
    falls, reach = mean(down), min(check.value for check in checks if check.at_least)
    ground = {"step_height_m": terrain.step_height, "slope": terrain.slope}
    return {
        "checks": [*checks, lies_still(bench, policy)],
        "loads": {"": (loads, Allowance())},
        "verdict": "falling" if falls > MAX_FALL_SHARE else "stuck" if reach < MIN_REACH else "walking",
        "cost": float(falls / MAX_FALL_SHARE + abs(1 - reach) / (1 - MIN_REACH)),
        "trials": shares(kind, daemon, ~down),
        "speeds": rows,
        "summary": {"fall_share": falls, "least_reach": float(reach), **ground},
    }
