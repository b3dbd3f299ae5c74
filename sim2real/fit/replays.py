"""Replays stretches of logs on many candidate robots at once."""

from collections.abc import Iterator

import numpy as np

from sim2real.actuators import ActuatorConfig
from sim2real.evaluate.follower import Followed, Follower
from sim2real.evaluate.timeline import Timeline
from sim2real.fit.electrics import Currents
from sim2real.fit.stretches import Stretches
from sim2real.fit.unknowns import Unknowns
from sim2real.physics import PhysicsConfig, Randomization

ROBOTS = 2048  # in one batch, about
SERVO_SCALES = ("friction_scale", "damping_scale", "kt_scale", "resistance_scale")
AS_DRAWN = ("backlash", "encoder_bias", "armature_scale", "trunk_com", "foot_friction")
LEAST_NOISE = 0.001, 0.03, 0.004, 0.003  # of a joint [rad], the gyro [rad/s], gravity, and a current [A]


class Replays:
    """Of the stretches that begin at `firsts`.

    Attributes:
        rows: Their rows on the timeline, (stretches, rows), after the warm-up.
        counts: Where there is something to compare, (stretches, rows, channels). The channels are the joints, the gyro,
            gravity, and the joints' currents if there are any.
        least_noise: Of each channel.
        aloft: Whether the robot is in the air, for each stretch.
    """

    def __init__(
        self,
        timeline: Timeline,
        stretches: Stretches,
        firsts: np.ndarray,
        unknowns: Unknowns,
        actuator: ActuatorConfig,
        physics: PhysicsConfig,
        currents: Currents | None,
        candidates: int,
    ) -> None:
        self.timeline, self._firsts, self._unknowns = timeline, firsts, unknowns
        self._each = min(max(ROBOTS // len(firsts), 1), candidates)  # candidates in a batch
        sizes = self._each * len(firsts), stretches.steps, stretches.rows
        self._follower = Follower(timeline, actuator, Randomization(vin_min=0.1), physics, sizes)
        rows = firsts[:, None] + np.arange(stretches.rows)
        steps = timeline.step.take(rows, mode="clip") - timeline.step[firsts, None]
        counts = (steps >= stretches.warm_up) & (steps < stretches.steps) & (rows < len(timeline.step))
        self._kept = slice(int(counts.any(axis=0).argmax()), None)
        self.rows, counts = rows.clip(max=len(timeline.step) - 1)[:, self._kept], counts[:, self._kept]
        self.aloft, self._currents, joints = timeline.aloft[firsts], currents, len(timeline.robot.joints)
        self.least_noise = np.repeat(LEAST_NOISE, (joints, 3, 3, joints if currents else 0))
        self.counts = np.repeat(counts[..., None], len(self.least_noise), axis=2)
        self.counts[self.aloft, :, joints : joints + 6] = False  # The trunk is held there.
        self._angles = timeline.joint_pos[self.rows].astype(np.float32)
        if currents:
            self.counts[..., -joints:] &= np.isfinite(currents.amps[self.rows])

    def gaps(self, candidates: np.ndarray) -> np.ndarray:
        """Recorded minus simulated, (candidates, *counts.shape). NaN does not count, or has diverged."""
        gaps = np.empty((len(candidates), *self.counts.shape), np.float32)
        for first, done in zip(range(0, len(candidates), self._each), self._followed(candidates), strict=True):
            channels = [self._angles - done.joint_pos, done.gyro_gap, done.gravity_gap]
            if self._currents:
                values = self._unknowns.values(candidates[first : first + self._each, None, None].astype(np.float32))
                channels.append(self._currents.gaps(self.rows, done.motor_speed, values))
            np.concatenate(channels, axis=3, out=gaps[first : first + self._each])
        gaps[:, ~self.counts] = np.nan
        return gaps

    def load(self, candidate: np.ndarray) -> np.ndarray:
        """The servos' summed torque at `rows` [N m]."""
        return np.array(next(self._followed(candidate[None])).load[0])

    def _followed(self, candidates: np.ndarray) -> Iterator[Followed]:
        """A batch at a time, as (candidates, stretches, rows, ...). All begin from the first candidate's starts."""
        qpos, qvel = self.timeline.starts(self._firsts, self._unknowns.values(candidates[0])["imu_tilt"])
        starts = np.tile(qpos, (self._each, 1)), np.tile(qvel, (self._each, 1))
        for first in range(0, len(candidates), self._each):
            self._begin(candidates.take(first + np.arange(self._each), axis=0, mode="clip"), starts)
            done, count = vars(self._follower.run()), len(candidates) - first
            yield Followed(*(v.reshape(self._each, -1, *v.shape[1:])[:count, :, self._kept] for v in done.values()))

    def _begin(self, candidates: np.ndarray, starts: tuple[np.ndarray, np.ndarray]) -> None:
        robot, rows = self.timeline.robot, np.tile(self._firsts, self._each)
        values = self._unknowns.values(np.repeat(candidates, len(self._firsts), axis=0))
        masses = {
            "extra_mass": values["added_mass"] - values["trunk_mass"],
            "trunk_mass_scale": 1 + values["trunk_mass"] / robot.model.body_mass[robot.base_body],
        }
        sensing = values["delay"][:, 0].clip(min=0), values["imu_lag"][:, 0], values["imu_tilt"]
        self._follower.begin(rows, starts, *sensing, masses | {name: values[name] for name in AS_DRAWN})
        self._follower.sim.actuators.scale_servos(np.arange(len(rows)), {name: values[name] for name in SERVO_SCALES})
