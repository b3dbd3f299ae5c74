"""Reward terms for a bow to the floor, and what the critic sees of it."""

import torch

from sim2real.env import Environment, critic_input, reward
from sim2real.settings import Positive

from ..common import slide_terms  # noqa: F401  (registers them)
from ..terms import bell


@reward
def beak_tracking(env: Environment, width: Positive) -> torch.Tensor:
    """Falls in a straight line, to zero at an error of `width` [m]."""
    return 1 - env.task.beak_error.abs() / width


@reward
def beak_precision(env: Environment, width: Positive) -> torch.Tensor:
    return bell(env.task.beak_error.square(), width)


@critic_input("same")
def payload(env: Environment) -> torch.Tensor:
    return env.task.payload.mass.torch()[:, None]


@critic_input("same")
def beak_height(env: Environment) -> torch.Tensor:
    return env.state.site_pos_w[:, env.task.payload.site, 2:]
