"""Reward terms for getting up."""

import torch

from sim2real.env import Environment, critic_input, reward
from sim2real.settings import NonNegative

from ..gentleness import jolts, overspeed


@reward
def righting(env: Environment) -> torch.Tensor:
    """1 upright, a half lying flat and 0 upside down. Unlike `upright`, it has a slope everywhere."""
    return 1 - torch.acos((-env.state.gravity_b[:, 2]).clamp_(-1, 1)) / torch.pi


@reward
def rising(env: Environment) -> torch.Tensor:
    """The trunk's height as a share of its height at home, up to 1."""
    return (env.state.height / env.state.home_height).clamp_(max=1)


@reward
def feet_under(env: Environment) -> torch.Tensor:
    """1 with the feet on the floor below the trunk, and 0 with them the trunk's home height away from there."""
    state = env.state
    offset = state.foot_pos_w[..., :2].mean(dim=1) - state.qpos[:, :2]
    return 1 - (torch.hypot(offset[:, 0], offset[:, 1]) + state.foot_height.mean(dim=1)) / state.home_height


@reward
def falling(env: Environment) -> torch.Tensor:
    """1 for a moment after a fall. No episode ends with one here, so it would otherwise cost too little."""
    landing: torch.Tensor = env.task.landing
    return landing


@reward
def rushing(env: Environment, speed: NonNegative, acceleration: NonNegative) -> torch.Tensor:
    """`overspeed` and `jolts` above these shares, for the tighter limits of getting up."""
    return overspeed(env, speed) + jolts(env, acceleration)


@critic_input("same")
def is_down(env: Environment) -> torch.Tensor:
    return env.task.is_down().float()[:, None]


@critic_input("same")
def unhurried_left(env: Environment) -> torch.Tensor:
    """[s]"""
    return env.task.unhurried_left[:, None]
