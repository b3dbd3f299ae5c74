"""The terms of a `SlideTask`."""

import torch

from sim2real.env import Environment, critic_input, reward
from sim2real.settings import Positive


@reward
def pose_tracking(env: Environment, width: Positive) -> torch.Tensor:
    """Falls in a straight line, to zero at a mean joint error of `width` [rad]."""
    error: torch.Tensor = env.task.pose_error()
    return 1 - error / width


@critic_input("same")
def blend(env: Environment) -> torch.Tensor:
    return env.task.blend[:, None] - 0.5
