"""Reward terms for sitting down and standing up."""

import torch

from sim2real.env import Environment, reward
from sim2real.settings import Positive

from ..common import slide_terms  # noqa: F401  (registers them)
from ..terms import bell


@reward
def height_tracking(env: Environment, width: Positive) -> torch.Tensor:
    """Half a bell of `width` [m], and half a slope that reaches zero at five widths."""
    error = env.task.height_error
    return (bell(error.square(), width) + 1 - error.abs() / (5 * width)) / 2


@reward
def settled(env: Environment, enough: Positive) -> torch.Tensor:
    """Rises to 1 as the ground carries `enough` [N] through more than the feet."""
    return (env.state.body_force / enough).clamp_(max=1)


@reward
def haste(env: Environment, limit: Positive) -> torch.Tensor:
    """The trunk's vertical speed beyond `limit` [m/s]."""
    return (env.state.qvel[:, 2].abs() - limit).clamp_(min=0)
