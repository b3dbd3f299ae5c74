"""A run of `drive` that plays the recording routine in place of a policy, on a robot that is held in the air."""

import numpy as np

from sim2real.deploy.hardware import safety
from sim2real.deploy.hardware.controls import End
from sim2real.deploy.hardware.drive import Run
from sim2real.deploy.hardware.pace import Pace
from sim2real.errors import InputError
from sim2real.runtime import falls
from sim2real.runtime.bodies import shipped_body
from sim2real.runtime.policy import Policy
from sim2real.runtime.routine import ROUTINE, ROUTINE_EFFORT, Routine

LIFTING = 5.0  # for a person to lift the robot, while it holds its home pose [s]
# A joint that moves less than `STILL` in `BLOCKED_TIME`, while its target moves by `BLOCKED`, has met something.
STILL, BLOCKED, BLOCKED_TIME = 0.03, 0.25, 2.0  # [rad, rad, s]


def routine_for(policy: Policy) -> Routine | None:
    """None if neither the policy's file nor a shipped robot says how far the joints are free."""
    joints, shipped = policy.interface.joints, shipped_body(policy.training, policy.interface.joints)
    for body in (policy.body, shipped and shipped.body):
        if body and body.reach.keys() >= set(joints):
            reach = np.transpose([body.reach[name] for name in joints])
            return Routine(np.array(policy.interface.home), reach, body.time_scale)
    return None


class RoutineRun(Run):
    """The policy only names the joints, their home pose and their gains. Any end is at once: nothing can fall."""

    opening = "Hold the robot upright: it eases into the home pose."
    beginning = f"Lift the robot by its trunk, or put it on a stand, with its feet free. It begins in {LIFTING:g} s."
    effort = ROUTINE_EFFORT

    def check(self) -> None:
        policy = self._repertoire.policies[0]
        if (routine := routine_for(policy)) is None:
            raise InputError(f"{policy.name} does not say how far its joints are free. Export it again.")
        self._routine, self._still_s = routine, np.zeros(len(self._home))
        self._since = np.array([self._home, self._home])  # each joint's angle and target when it last moved
        super().check()

    def tick(self, pace: Pace) -> bool:
        tick = pace.ticks + pace.missed
        seconds = tick * self._dt - LIFTING
        self._poll()
        if seconds >= min(self._routine.seconds, self._options.seconds):
            self._ask_to_end(End(f"The routine ran for {seconds:.0f} s."))
        if self._end:
            return False
        time, readings = pace.elapsed, self._robot.read()
        sent = self._robot.write(self._routine.targets(max(seconds, 0.0)))
        if readings is not None:
            self._tipped.update(readings.gravity_b[0, 2] > falls.FALLEN_GRAVITY_Z)
            if seconds >= 0:
                self._watch(readings.joint_pos[0], sent)
                self._record(pace, time, readings, {}, sent, {"doing": ROUTINE})
        return True

    def _watch(self, angles: np.ndarray, targets: np.ndarray) -> None:
        """A gap alone says nothing: a soft servo droops far under its load."""
        moved = np.abs(angles - self._since[0]) > STILL
        self._since[:, moved] = angles[moved], targets[moved]
        self._still_s = (self._still_s + self._dt) * ~moved
        if (blocked := (self._still_s > BLOCKED_TIME) & (np.abs(targets - self._since[1]) > BLOCKED)).any():
            joint = self._robot.map.describe(self._robot.map.ids[int(blocked.argmax())])
            raise safety.SafetyStop(
                f"{joint} has not followed its target for {BLOCKED_TIME:g} s. Check what blocks it."
            )
