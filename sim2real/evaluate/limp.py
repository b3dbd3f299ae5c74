"""What the Microduck's onboard daemon does in a fall, in a batch of trials. The figures are its defaults.

It goes limp once it foresees the fall, waits until the robot lies still, moves it to the home pose, and hands it back
to the policy. On another robot the times scale with its size.
"""

import numpy as np

from sim2real.interface import Readings
from sim2real.physics import Simulation

TIPPED, DOOMED = -0.9, -0.5  # gravity's z now, and `AHEAD_S` from now
AHEAD_S, TIPPING_S, UPRIGHT_S = 0.3, 0.06, 0.2  # It is ready for another fall once it has been upright for the last.
STILL_RATE, STILL_S, LONGEST_S = 1.0, 0.2, 1.5  # [rad/s], [s], [s]
POSING_S = 0.6
IN_CONTROL, LIMP, POSING = range(3)
GAINS = np.array([1.0, 0.25, 0.8])  # in each stage, as shares of the usual one
LIES_STILL = "joint speed once it is down"  # the name of a scorecard's check, for after the hand-back


class Limp:
    """Give one to `Bench.run`. The trials that are `lying` begin limp.

    Attributes:
        stage: Of each trial: `IN_CONTROL`, `LIMP` or `POSING`.
        handed_back_s: When each trial's policy first got its robot back; NaN until then.
    """

    def __init__(self, lying: np.ndarray) -> None:
        self.stage = np.where(lying, LIMP, IN_CONTROL)
        self.handed_back_s = np.full(len(lying), np.nan)
        self._ready = ~lying
        self._in_stage_s, self._tipping_s, self._still_s, self._upright_s = np.zeros((4, len(lying)))
        self._landed: np.ndarray | float = 0.0  # the pose in which the limp ended [rad]

    def watch(self, sim: Simulation, readings: Readings, time: float) -> np.ndarray:
        """Move on by one tick, and return where the policy takes over again."""
        dt, before = sim.robot.control_dt / sim.robot.scaled(1.0, "s"), self.stage
        gyro, gravity = readings.gyro_b * sim.robot.scaled(1.0, "s"), readings.gravity_b
        z, rate = gravity[:, 2], -np.cross(gyro, gravity)[:, 2]
        self._in_stage_s += dt
        self._tipping_s = (self._tipping_s + dt) * ((z > TIPPED) & (rate > 0) & (z + rate * AHEAD_S > DOOMED))
        self._still_s = (self._still_s + dt) * ((np.linalg.norm(gyro, axis=1) < STILL_RATE) & (before == LIMP))
        self._upright_s = (self._upright_s + dt) * ((z <= TIPPED) & (before == IN_CONTROL))
        self._ready = (self._ready | (self._upright_s >= UPRIGHT_S)) & (before == IN_CONTROL)
        ends = [
            self._ready & (self._tipping_s >= TIPPING_S - dt / 2),
            (self._still_s >= STILL_S - dt / 2) | (self._in_stage_s >= LONGEST_S),
            self._in_stage_s >= POSING_S - dt / 2,
        ]
        changed = np.choose(before, ends)
        self.stage = (before + changed) % len(GAINS)
        self._in_stage_s[changed] = 0.0
        self._landed = np.where((self.stage == LIMP)[:, None], readings.joint_pos, self._landed)
        if len(ids := np.flatnonzero(changed | (time == 0))):
            sim.actuators.scale_gain(ids, GAINS[self.stage[ids], None])
        back = changed & (self.stage == IN_CONTROL)
        self.handed_back_s[back & np.isnan(self.handed_back_s)] = time
        return np.asarray(back)

    def targets(self, own: np.ndarray, home: np.ndarray) -> np.ndarray:
        """In place of the policy's `own`. A limp servo is sent to where it is."""
        share = np.where(self.stage == POSING, self._in_stage_s / POSING_S, 0.0)[:, None]
        return np.where((self.stage == IN_CONTROL)[:, None], own, self._landed + (home - self._landed) * share)
