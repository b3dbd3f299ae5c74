"""Judges a Microduck's walker beyond its scorecard, in the scorecard's MuJoCo and on both action chains.

It measures the cost of a gait, the whole gamepad, pushes and delays. Further arguments are overrides, as for
`sim2real eval`. With `--against`, another policy's gait is measured in the same trials.
"""

import argparse
from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

import mujoco
import numpy as np

from sim2real.evaluate import Bench, Trace
from sim2real.evaluate.gentleness import USUAL
from sim2real.experiments.conditions import conditions_for
from sim2real.robot.geometry import posed
from sim2real.runtime import Policy
from sim2real.tasks.common.trials import fell
from sim2real.tasks.velocity.calibration import body_pose
from sim2real.tasks.velocity.scorecard import COMMANDS, SECONDS, SETTLING, steady

TRIALS = 4  # of each case on each chain
HEADINGS = np.arange(8) * np.pi / 4
AROUND = 0.3 * np.column_stack([np.cos(HEADINGS), np.sin(HEADINGS)])  # [m/s]
RIM = {
    "0.3 m/s in eight directions": [(*velocity, 0.0) for velocity in AROUND],
    "1.5 rad/s on the spot": [(0.0, 0.0, 1.5), (0.0, 0.0, -1.5)],
    "both at once": [(*velocity, rate) for velocity, rate in product(AROUND, (1.5, -1.5))],
}
HEAD = (0.5, 0.9, 1.4, 0.3)  # neck pitch, head pitch, yaw and roll [rad]
BODY = ((0, 0, -0.025, 0, 0, 0), *((0, 0, -0.01, *tilt, 0) for tilt in ((0.2, 0), (-0.2, 0), (0, 0.2), (0, -0.2))))


class Trials:
    def __init__(self, source: str, overrides: Sequence[str]) -> None:
        self.policy, self._overrides = Policy.load(source), overrides
        self.bench = self._bench()

    def _bench(self, *overrides: str) -> Bench:
        return Bench(conditions_for(self.policy, [*self._overrides, *overrides]))

    def held(self, commands: Mapping[str, Any], seconds: float = 6.0, trials: int = TRIALS) -> tuple[Trace, int]:
        """The settled part of trials at these commands, each (cases, size), and how many fell."""
        asked = {name: np.repeat(values, 2 * trials, axis=0) for name, values in commands.items()}
        robot, daemon = self.bench.robot, np.arange(len(asked["twist"])) // trials % 2 == 1
        trace = self.bench.run(self.policy, lambda _: asked, daemon, seconds, counts=steady(robot))
        return trace[robot.ticks(SETTLING) :], int(fell(trace, robot).sum())

    def gait(self, speed: float) -> np.ndarray:
        """The copper loss [W], and the head's RMS angular speed [rad/s] and acceleration [m/s^2]."""
        trace, _ = self.held({"twist": [(speed, 0.0, 0.0)]}, trials=10)
        robot, motion = self.bench.robot, np.zeros((*trace.height.shape, 6))
        model, head = robot.model, robot.model.jnt_bodyid[robot.joint_ids(robot.config.head_joints)].max()
        data = posed(model, robot.home_qpos)
        for index in np.ndindex(trace.height.shape):
            data.qpos, data.qvel = trace.qpos[index], trace.qvel[index]
            for stage in (mujoco.mj_kinematics, mujoco.mj_comPos, mujoco.mj_comVel):
                stage(model, data)
            mujoco.mj_objectVelocity(model, data, mujoco.mjtObj.mjOBJ_BODY, head, motion[index], 0)
        shakes = motion[..., :3], np.diff(motion[..., 3:], axis=0) / robot.control_dt
        rms = [np.square(each).sum(axis=-1).mean() ** 0.5 for each in shakes]
        return np.array([self.bench.loads[-1].mean("copper_loss").sum(), *rms])

    def falls(self, count: int, *overrides: str) -> str:
        """Over the scorecard's commands."""
        bench, trials = self._bench(*overrides), np.arange(count)
        twist, keep = np.array(COMMANDS)[trials // 2 % len(COMMANDS)], ("gravity_b", "height", "body_contact")
        trace = bench.run(self.policy, lambda _: {"twist": twist}, trials % 2 == 1, SECONDS, keep)
        return f"{fell(trace, bench.robot).sum()} of {count} fell"


def worst(values: np.ndarray, asked: Any) -> np.ndarray:
    """The errors of each case on each chain, from the means over its ticks and trials, (2 cases, size)."""
    return np.asarray(
        values.mean(axis=0).reshape(-1, TRIALS, values.shape[-1]).mean(axis=1) - np.repeat(asked, 2, axis=0)
    )


def gamepad(trials: Trials) -> None:
    robot = trials.bench.robot
    for name, twists in RIM.items():
        trace, falls = trials.held({"twist": twists})
        errors = worst(trace.twist, twists)
        planar, yaw = np.linalg.norm(errors[:, :2], axis=1).max(), abs(errors[:, 2]).max()
        print(f"{name}: off by up to {planar:.3f} m/s and {yaw:.3f} rad/s; {falls} fell")
        loads = trials.bench.loads[-1]
        current = max(loads[k : k + TRIALS].mean("current_squared").max() for k in range(0, len(loads.ticks), TRIALS))
        peak, stop = (np.percentile(each.max(axis=1), USUAL) for each in (loads.acceleration, loads.stop_force))
        print(f"  up to {current**0.5:.2f} A at one of them; peaks of {peak:.0f} rad/s^2, and {stop:.2f} N m on a stop")
    heads = np.vstack([np.diag(HEAD), -np.diag(HEAD)])
    for name, speed in (("standing", 0.0), ("at 0.2 m/s", 0.2)):
        trace, falls = trials.held({"twist": [(speed, 0, 0)] * len(heads), "head_command": heads})
        errors = worst((trace.joint_pos - robot.home)[..., robot.head_slots], heads)
        print(f"each head joint at its end, {name}: off by up to {abs(errors).max():.3f} rad; {falls} fell")
    trace, falls = trials.held({"twist": np.zeros((len(BODY), 3)), "body_command": BODY})
    height, roll, pitch = abs(worst(body_pose(trace, robot), BODY)).max(axis=0)[2:5]
    print(
        f"the body: off by up to {1000 * height:.1f} mm, {roll:.3f} rad of roll and {pitch:.3f} of pitch; {falls} fell"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("policy", nargs="?", default="velocity")
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE")
    parser.add_argument("--against", metavar="POLICY")
    parser.add_argument("--pushed-trials", type=int, default=500)
    args = parser.parse_intermixed_args()
    trials = Trials(args.policy, args.overrides)
    other = Trials(args.against, args.overrides) if args.against else None

    for speed in (0.2, 0.3):
        figures = trials.gait(speed)
        shares = f"; as shares of the other's, {(figures / other.gait(speed)).round(2)}" if other else ""
        print(
            "at {} m/s: copper loss {:.2f} W; the head at {:.2f} rad/s and {:.2f} m/s^2".format(speed, *figures)
            + shares
        )
    gamepad(trials)
    for push in (0.3, 0.5):
        print(f"pushes of up to {push} m/s: {trials.falls(args.pushed_trials, f'randomization.push_speed={push}')}")
    for delay in (0.005, 0.045):
        print(f"a delay of {1000 * delay:g} ms: {trials.falls(110, f'randomization.delay_range=[{delay},{delay}]')}")


if __name__ == "__main__":
    main()
