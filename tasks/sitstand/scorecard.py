"""The sitstand scorecard and stress trials: each trial stands, sits down in the task's pose and stands up again.

Figures are the reference robot's, and scale with the robot that is judged.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sim2real.evaluate import Bench, task_settings
from sim2real.evaluate.probe import Trials
from sim2real.evaluate.scorecard import Check
from sim2real.robot import Robot
from sim2real.runtime import Policy
from sim2real.runtime.falls import FALLEN_GRAVITY_Z
from sim2real.runtime.timing import RISE_SECONDS

from ..common.stance import in_stance
from ..common.trials import POSTURE, counted, mean, on_each_chain, tilt, time_until_always

TRIALS = 100  # on each chain
SETTLING = 1.0  # [s]; a trial begins with a small drop
HOLD = 1.5 * RISE_SECONDS  # of each flag. Either move may take as long as a robot gives the rise, at any size.
MAX_SPEED = 0.15  # of the trunk, vertically, in any tick [m/s]
SEAT_DEPTH = 0.003  # A robot that rests on its seat is this far under the height that training aims at [m].
SEAT_TOLERANCE = 0.008  # [m]
SEAT_TILT = np.radians(15)  # from the pose's own
POSE_TOLERANCE = 0.25  # the mean over the joints that the pose names [rad]
MIN_SHARE = 0.95


@dataclass(frozen=True)
class Sits:
    """How each trial went."""

    fell: np.ndarray
    sit_s: np.ndarray
    rise_s: np.ndarray
    speed: np.ndarray  # the trunk's highest [m/s]
    pose_error: np.ndarray  # at the end of the sit [rad]
    failures: dict[str, np.ndarray]


def _seconds(policy: Policy, robot: Robot) -> float:
    return SETTLING + 2 * HOLD


def _sit(bench: Bench, policy: Policy, daemon: np.ndarray, **options: Any) -> Sits:
    robot, settings, scaled = bench.robot, task_settings(policy), bench.robot.scaled
    sits, rises = robot.ticks(SETTLING), robot.ticks(SETTLING + HOLD)

    def schedule(time: float) -> dict[str, np.ndarray]:
        return {"twist": np.tile((float(sits <= robot.ticks(time) < rises), 0, 0), (len(daemon), 1))}

    keep = (*POSTURE, "joint_pos", "qvel")
    trace = bench.run(policy, schedule, daemon, _seconds(policy, robot), keep, **options)
    sitting, slots = trace[sits:rises], [robot.joints.index(joint) for joint in settings.pose]
    off_pose = np.abs(sitting.joint_pos[..., slots] - list(settings.pose.values())).sum(axis=-1) / max(len(slots), 1)
    seat = settings.seat_height - scaled(SEAT_DEPTH, "m")
    seated = (np.abs(sitting.height - seat) <= scaled(SEAT_TOLERANCE, "m")) & (off_pose <= POSE_TOLERANCE)
    seated &= np.abs(tilt(sitting) - abs(settings.pose_pitch)) <= SEAT_TILT
    if settings.rewards.get("settled"):  # Without that term the task is a squat, which rests on nothing.
        seated &= sitting.body_contact
    down, up = (time_until_always(held, robot.control_dt) for held in (seated, in_stance(trace[rises:], robot)))
    speed = np.abs(trace.qvel[sits:, :, 2]).max(axis=0)
    failures = {"not sitting": down > RISE_SECONDS, "not rising": up > RISE_SECONDS}
    failures["hasty"] = ~(speed <= scaled(MAX_SPEED, "m/s"))
    tipped = np.asarray(~(trace.gravity_b[..., 2] <= FALLEN_GRAVITY_Z).all(axis=0))
    return Sits(tipped, down, up, speed, off_pose[-1], failures)


def _under_stress(bench: Bench, policy: Policy, daemon: np.ndarray, **options: Any) -> tuple[np.ndarray, np.ndarray]:
    sits = _sit(bench, policy, daemon, **options)
    return sits.fell, sits.failures["not sitting"] | sits.failures["not rising"]


SITTING = Trials(_under_stress, _seconds)


def sitstand_scorecard(bench: Bench, policy: Policy, brief: bool) -> dict[str, Any]:
    case, daemon = on_each_chain(bench.chains(policy), ["sit, then stand"], TRIALS)
    sits = _sit(bench, policy, daemon)
    quality = mean(np.nan_to_num(sits.speed, nan=1.0)) / bench.robot.scaled(1.0, "m/s")
    card = counted(case, daemon, sits.failures, "sitting and standing", quality)
    figures = {
        "sit_time_s": mean(sits.sit_s[~sits.failures["not sitting"]]),
        "rise_time_s": mean(sits.rise_s[~sits.failures["not rising"]]),
        "peak_speed_m_s": mean(sits.speed),
        "pose_error_rad": mean(sits.pose_error),
    }
    check = Check("follows both ways, in time and gently", card["summary"]["success_share"], MIN_SHARE, at_least=True)
    return card | {"checks": [check], "summary": card["summary"] | figures}
