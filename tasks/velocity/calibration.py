"""The trials from which a walker's commands are calibrated."""

from collections.abc import Callable

import numpy as np

from sim2real.evaluate import Trace
from sim2real.evaluate.held import Held
from sim2real.robot import Robot

from ..common.trials import fell
from .commands import Commands

TWIST_TRIALS, HEAD_TRIALS, BODY_TRIALS = 576, 256, 128
RIM_SHARE = 0.3
ANY_HEAD = {"head_share": 1.0, "head_rim_share": 0.0}
# A twist gets the least reach: at the corners that the servos cannot meet, asking for more only makes the robot fall.
TWIST_REACH, POSE_REACH = 0.25, 0.45


def body_pose(trace: Trace, robot: Robot) -> np.ndarray:
    """In the terms of a body command, (ticks, trials, 6)."""
    x, y, z = np.moveaxis(trace.gravity_b, -1, 0)
    pose = np.zeros((*x.shape, 6))
    pose[..., 2:5] = np.stack([trace.height - robot.home_qpos[2], np.arctan2(-y, -z), np.arcsin(x.clip(-1, 1))], -1)
    return pose


def held_commands(commands: Commands, robot: Robot) -> list[Held]:
    """One set of trials for each block that training varies. The head is tried both standing and walking."""
    rng, head_limits = np.random.default_rng(0), commands.head_ranges(robot)

    def while_up(values: Callable[[Trace], np.ndarray]) -> Callable[[Trace], np.ndarray]:
        return lambda trace: np.where(fell(trace, robot)[:, None], np.nan, values(trace).mean(axis=0))

    moving = commands.model_copy(update={"stand_share": 0.0, "rim_share": RIM_SHARE} | ANY_HEAD)
    twist, head = moving.draw(TWIST_TRIALS, head_limits, rng)
    trials = [Held("twist", {"twist": twist}, while_up(lambda trace: trace.twist), TWIST_REACH)]
    if commands.head_share and head_limits.any():
        head = head[:HEAD_TRIALS] * (rng.random((HEAD_TRIALS, len(head_limits))) < 0.6)  # often one joint alone
        both = {"head_command": head, "twist": twist[:HEAD_TRIALS] * rng.integers(2, size=(HEAD_TRIALS, 1))}
        pose = while_up(lambda trace: (trace.joint_pos - robot.home)[..., robot.head_slots])
        trials.append(Held("head_command", both, pose, POSE_REACH))
    if commands.body_share:
        body = {"body_command": rng.uniform(*commands.body_limits(), (BODY_TRIALS, 6))}
        trials.append(Held("body_command", body, while_up(lambda trace: body_pose(trace, robot)), POSE_REACH))
    return trials
