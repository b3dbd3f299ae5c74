"""Cuts logs into the short stretches that a fit replays, and sets some aside to check it on."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import maximum_filter1d

from sim2real.errors import InputError
from sim2real.evaluate.replay import counted
from sim2real.evaluate.timeline import Timeline
from sim2real.runtime.falls import FALLEN_GRAVITY_Z
from sim2real.runtime.recording import Recording

# Times are the reference robot's [s].
WARM_UP = 0.3  # in which a replay forgets the errors of its start, and which does not count
COUNTED = 0.7
AROUND_A_FALL = 1.5  # that is left out on either side
LONGEST_SILENCE = 0.15  # between two rows of a stretch

BLOCK, SET_ASIDE = 3, 5  # Of the blocks of so many stretches in a row, each fifth is set aside.
FEWEST = 15  # stretches with motion
MOST = 200  # to fit on, and a quarter as many to check on, so that a long log takes no longer to replay
STILL = 0.01  # A stretch has motion if some joint's standard deviation is above this [rad].


@dataclass(frozen=True)
class Stretches:
    """Stretches by their first rows on a `Timeline`.

    Attributes:
        steps, rows: The physics steps of each, and the most rows that any has.
        warm_up: The steps that do not count.
        usable_s, fallen_s: How much of the logs could be used, and how much was left out around falls [s].
    """

    fitted: np.ndarray
    aside: np.ndarray
    steps: int
    rows: int
    warm_up: int
    usable_s: float
    fallen_s: float


def cut(logs: Sequence[Recording], timeline: Timeline) -> Stretches:
    robot, step = timeline.robot, timeline.step
    warm_up, stride, silence = (
        round(robot.scaled(seconds, "s") / robot.physics_dt) for seconds in (WARM_UP, COUNTED, LONGEST_SILENCE)
    )
    width = 2 * robot.ticks(robot.scaled(AROUND_A_FALL, "s")) + 1
    fallen = np.concatenate([maximum_filter1d(log.gravity_b[:, 2] > FALLEN_GRAVITY_Z, width) for log in logs])
    broken = fallen | ~np.concatenate([counted(log) for log in logs])
    broken[1:] |= (np.diff(step) > silence) | np.diff(timeline.aloft)
    breaks, ends = np.cumsum(broken), np.searchsorted(step, step + warm_up + stride)
    firsts, row = [], 0
    while row < len(step) and ends[row] < len(step):
        if broken[row] or breaks[ends[row]] > breaks[row]:
            row += 1
            continue
        firsts.append(row)
        row = int(np.searchsorted(step, step[row] + stride))

    moving = np.array([timeline.joint_pos[row : ends[row]].std(axis=0).max() > STILL for row in firsts], bool)
    _check_enough(logs, moving, stride * robot.physics_dt, fallen.sum() * robot.control_dt)
    # Standing shows the centre of mass and the battery at rest, but a long wait must not crowd out the motion.
    chosen = np.sort([*np.compress(moving, firsts), *spread(np.compress(~moving, firsts), moving.sum() // 5)])
    place = np.arange(len(chosen)) % (BLOCK * SET_ASIDE)
    aside = place // BLOCK == SET_ASIDE // 2
    return Stretches(
        spread(chosen[~aside], MOST),
        spread(chosen[aside], MOST // 4),
        warm_up + stride,
        int((ends[chosen] - chosen).max()),
        warm_up,
        len(firsts) * stride * robot.physics_dt,
        float(fallen.sum() * robot.control_dt),
    )


def spread(rows: np.ndarray, most: int) -> np.ndarray:
    """At most so many, evenly from all."""
    return rows[np.linspace(0, len(rows) - 1, min(most, len(rows))).round().astype(int)].astype(int)


def _check_enough(logs: Sequence[Recording], moving: np.ndarray, each_s: float, fallen_s: float) -> None:
    if moving.sum() >= FEWEST:
        return
    what = f"{logs[0].name} has" if len(logs) == 1 else f"The {len(logs)} logs have"
    remedy = "Record a minute of walking, or `sim2real drive POLICY --routine`."
    if len(moving) >= FEWEST:
        raise InputError(f"{what} too little motion: the joints move for {moving.sum() * each_s:.0f} s. {remedy}")
    falls = f", without the {fallen_s:.0f} s around falls" if fallen_s else ""
    raise InputError(
        f"{what} too little to fit: {len(moving) * each_s:.0f} s of walking, standing or the routine{falls}, where "
        f"{FEWEST * each_s:.0f} s are needed. {remedy}"
    )
