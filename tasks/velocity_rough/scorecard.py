"""The velocity_rough scorecard: walking blind over 10 mm blocks, 10 mm steps and slopes of 0.1."""

from typing import Any

import numpy as np

from sim2real.evaluate import Bench
from sim2real.evaluate.scorecard import Check
from sim2real.robot.terrain import Terrain
from sim2real.runtime import Policy

from ..common.trials import both_chains, shares
from ..velocity.gait import mean
from ..velocity.scorecard import MIN_REACH, SECONDS, SETTLED, fell

TERRAIN = Terrain(kinds=("blocks", "steps", "slopes"), step_height=0.01, slope=0.1, seed=20_261_001)
SPEEDS = (0.1, 0.2, 0.3)  # in turn [m/s]
TRIALS = 21  # of each kind of ground on each chain
MAX_HEADING = np.radians(45)  # from straight up or down the steps and slopes
MAX_FALL_SHARE = 0.05


def velocity_rough_scorecard(bench: Bench, policy: Policy, brief: bool) -> dict[str, Any]:
    """Each kind of ground must pass on its own."""
    kind, daemon = both_chains(TERRAIN.kinds, TRIALS)
    speed, rng = np.resize(SPEEDS, len(kind)), np.random.default_rng(bench.config.seed)
    twist = speed[:, None] * (1, 0, 0)

    def place(qpos: np.ndarray) -> np.ndarray:
        rows = np.array([TERRAIN.kinds.index(name) for name in kind])
        placed = TERRAIN.place(qpos, rows, np.zeros(len(kind)), rng)
        half_yaw = rng.uniform(-MAX_HEADING, MAX_HEADING, (len(kind), 1)) / 2
        placed[:, 3:7] = np.cos(half_yaw) * (1, 0, 0, 0) + np.sin(half_yaw) * (0, 0, 0, 1)
        return placed

    trace = bench.run(policy, lambda _: {"twist": twist}, daemon, SECONDS, place=place, scenery=TERRAIN)
    down = fell(trace, float(bench.robot.home_qpos[2]))
    achieved = np.nan_to_num(trace.twist[SETTLED:, :, 0].mean(axis=0, dtype=float))
    checks, rows = [], []
    for name in TERRAIN.kinds:
        reached = [mean(achieved[(kind == name) & (speed == asked)]) for asked in SPEEDS]
        rows.append({"ground": name, "asked": list(SPEEDS), "achieved": reached})
        checks.append(Check(f"falls on {name}", mean(down[kind == name]), MAX_FALL_SHARE, "of the trials"))
        checks.append(Check(f"least speed on {name}", min(np.divide(reached, SPEEDS)), MIN_REACH, "of it", True))
    falls, reach = mean(down), min(check.value for check in checks if check.at_least)
    return {
        "checks": checks,
        "verdict": "falling" if falls > MAX_FALL_SHARE else "stuck" if reach < MIN_REACH else "walking",
        "cost": float(falls / MAX_FALL_SHARE + abs(1 - reach) / (1 - MIN_REACH)),
        "trials": shares(kind, daemon, ~down),
        "speeds": rows,
        "summary": {"fall_share": falls, "least_reach": float(reach)},
    }
