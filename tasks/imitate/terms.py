"""Reward terms for following a clip, and what the critic sees of it."""

import torch

from sim2real.env import Environment, critic_input, reward
from sim2real.settings import Positive


def _norm(errors: torch.Tensor, weights: torch.Tensor) -> torch.Tensor:
    """Between the RMS and the sum of squares, so that one bad channel among many still counts."""
    return (errors.square() @ weights / weights.sum().clamp(min=1).sqrt()).sqrt_()


@reward
def clip_tracking(env: Environment, width: Positive) -> torch.Tensor:
    """Of the channels that the clip gives. It falls in a straight line, to zero at an error of `width` [rad]."""
    return 1 - _norm(env.task.error, env.task.named) / width


@reward
def clip_rates(env: Environment, width: Positive) -> torch.Tensor:
    """Likewise for their rates [rad/s]. Without it, a quick wiggle comes out small."""
    return 1 - _norm(env.task.rate_error, env.task.named) / width


@reward
def free_posture(env: Environment, width: Positive) -> torch.Tensor:
    """Likewise for the channels that it leaves free, about the poses that were planned for them."""
    return 1 - _norm(env.task.error, 1 - env.task.named) / width


@reward
def foot_lift(env: Environment, width: Positive) -> torch.Tensor:
    """Likewise for the feet's summed distance from their planned heights [m]."""
    return 1 - (env.state.foot_height - env.task.now["foot_height"]).abs().sum(dim=1) / width


@reward
def feet_planted(env: Environment) -> torch.Tensor:
    """1 while every foot that the plan has on the floor is there."""
    return 1 - (env.task.now["planted"] * (1 - env.state.foot_contact)).amax(dim=1)


@critic_input("same")
def trunk_error(env: Environment) -> torch.Tensor:
    """From the plan: roll, pitch, yaw and height."""
    trunk = env.task.planned("trunk")
    w, x, y, z = env.state.qpos[:, 3:7].T
    return torch.cat([env.state.gravity_b[:, :2].T, (2 * (w * z + x * y))[None], trunk.T]).T
