"""Takes a robot that stands still down to the floor, and lets its joints go slack there."""

import math

import numpy as np

from sim2real.interface import PolicyInterface, Readings
from sim2real.interface.body import Body

# Times are the reference robot's [s].
POSE_SECONDS = 1.6  # to each of the body's rest poses
HOLD_SECONDS = 0.2
FADE_SECONDS = 1.0
SINK_SECONDS = 3.0  # at most, for slack joints to stop
STILL_SECONDS, STILL_ANGLE = 0.3, 0.01  # They have stopped when none turns by more than this in that time [rad].
HAND_SECONDS = 15.0  # A person's, and so not scaled.
LAID_GRAVITY_Z = -math.cos(math.radians(45))
LOOKAHEAD = 0.1  # of the tilt, by the gyro


class Lowering:
    """Call `tick` until it is `done`, and then turn the torque off.

    The targets glide from `start` through the body's rest poses. Soft servos cannot hold a biped up by themselves, so
    on the way the ankles lean it against its tilt. Then the targets fade to where the joints are, which leaves the
    servos as brakes: whatever still has to sink does so slowly, and nothing drops when the torque goes off.

    A body that topples keeps its crouch for `HAND_SECONDS` before that, and is done once a person has laid it down.

    Attributes:
        needs_a_hand: Whether it is keeping its crouch for that now.
    """

    def __init__(self, body: Body, interface: PolicyInterface, start: np.ndarray) -> None:
        joints, self._bounds = interface.joints, interface.target_bounds
        home = [body.hinges[name].home if name in body.hinges else interface.home[j] for j, name in enumerate(joints)]
        rest = [[pose.get(name, home[j]) for j, name in enumerate(joints)] for pose in body.rest]
        self._poses = np.array([np.ravel(start), *rest])
        self._balance = np.array([(body.balance or {}).get(name, 0.0) for name in joints])
        self._dt, self._lookahead = interface.control_dt / body.time_scale, LOOKAHEAD * body.time_scale
        self._time, self._reached_at = 0.0, len(rest) * POSE_SECONDS + HOLD_SECONDS
        self._fades_at = self._reached_at + HAND_SECONDS / body.time_scale * body.topples
        self._held = self._poses[0]
        self._first_tilt: float | None = None
        self._stopped_at, self._stopped_since = self._poses[0], 0.0
        self.done = self.needs_a_hand = False

    def tick(self, readings: Readings) -> np.ndarray:
        """The servo targets [rad], (1, joints)."""
        self._time += self._dt
        angles, slack_for = readings.joint_pos[0], self._time - self._fades_at
        self.needs_a_hand = self._reached_at <= self._time < self._fades_at
        if slack_for < 0:
            shares = [_eased(self._time / POSE_SECONDS - k) for k in range(max(2, len(self._poses) - 1))]
            if self._first_tilt is None:  # `start` already balances it. To answer that tilt too would throw the robot.
                self._first_tilt = float(readings.gravity_b[0, 0])
            tilt = readings.gravity_b[0, 0] - self._first_tilt * (1 - shares[0])
            tilt += self._lookahead * readings.gyro_b[0, 1]
            self._held = self._poses[0] + shares[: len(self._poses) - 1] @ np.diff(self._poses, axis=0)
            self._held += self._balance * tilt * (1 - shares[1] * (len(self._poses) > 2))
        if slack_for < FADE_SECONDS or np.abs(angles - self._stopped_at).max() > STILL_ANGLE:
            self._stopped_at, self._stopped_since = np.array(angles), self._time
        self.done = self._time - self._stopped_since >= STILL_SECONDS or slack_for >= FADE_SECONDS + SINK_SECONDS
        self.done |= self.needs_a_hand and bool(readings.gravity_b[0, 2] > LAID_GRAVITY_Z)
        fade = min(1.0, max(0.0, slack_for / FADE_SECONDS))
        return np.asarray((self._held + (angles - self._held) * fade).clip(*self._bounds))[None]


def _eased(share: float) -> float:
    return (1 - math.cos(math.pi * min(1.0, max(0.0, share)))) / 2
