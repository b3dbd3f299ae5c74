"""The sitstand scorecard: each trial stands, sits down and stands up again."""

from typing import Any

import numpy as np

from sim2real.evaluate import Bench
from sim2real.evaluate.scorecard import Check
from sim2real.physics.simulation import CONTROL_DT
from sim2real.runtime import Policy

from ..common.trials import both_chains, counted, in_stance, tilt, time_until_always
from ..velocity.gait import mean

TRIALS = 100  # on each chain
SETTLING = 1.0  # [s]; a trial begins with a drop of up to 5 mm
HOLD = 4.5  # of each flag [s]
MAX_TIME = 3.0  # [s]
MAX_SPEED = 0.15  # of the trunk, vertically, in any tick [m/s]
SEAT_HEIGHT = 0.06  # of the trunk [m]
SEAT_TOLERANCE = 0.008  # [m]
SEAT_TILT = np.radians(15)
MIN_SHARE = 0.95


def sitstand_scorecard(bench: Bench, policy: Policy, brief: bool) -> dict[str, Any]:
    case, daemon = both_chains(["sit, then stand"], TRIALS)
    sits, rises = round(SETTLING / CONTROL_DT), round((SETTLING + HOLD) / CONTROL_DT)

    def schedule(time: float) -> dict[str, np.ndarray]:
        return {"twist": np.tile((float(sits <= round(time / CONTROL_DT) < rises), 0, 0), (len(case), 1))}

    trace = bench.run(policy, schedule, daemon, SETTLING + 2 * HOLD)
    seated = (np.abs(trace.height - SEAT_HEIGHT) <= SEAT_TOLERANCE) & (tilt(trace) <= SEAT_TILT) & trace.body_contact
    down, up = time_until_always(seated[sits:rises]), time_until_always(in_stance(trace, bench.robot)[rises:])
    speed = np.abs(trace.qvel[sits:, :, 2]).max(axis=0)
    sat, rose, gentle = down <= MAX_TIME, up <= MAX_TIME, speed <= MAX_SPEED
    failures = {"not sitting": ~sat, "not rising": ~rose, "hasty": ~gentle}
    card = counted(case, daemon, failures, "sitting and standing", quality=mean(np.nan_to_num(speed, nan=1.0)))
    figures = {"sit_time_s": mean(down[sat]), "rise_time_s": mean(up[rose]), "peak_speed_m_s": mean(speed)}
    return card | {
        "checks": [Check("follows both ways, in time and gently", mean(sat & rose & gentle), MIN_SHARE, at_least=True)],
        "summary": card["summary"] | figures,
    }
