"""The reward for a kick, and what the critic sees of the ball."""

import torch

from sim2real.env import Environment, critic_input, reward
from sim2real.settings import Positive


@reward
def ball_speed(env: Environment, enough: Positive) -> torch.Tensor:
    """Rises to 1 as the ball's speed straight ahead reaches `enough` [m/s]. Its speed across counts against it."""
    ahead, across = env.task.ball_velocity.T
    return (ahead.clamp(0, enough) - across.abs()) / enough


@reward
def turning_away(env: Environment) -> torch.Tensor:
    """How far the trunk has turned from its first heading [rad]. Turning is a cheap way to swing the foot."""
    turn: torch.Tensor = env.task.turn.abs()
    return turn


@critic_input("same")
def turn(env: Environment) -> torch.Tensor:
    """The same, with its sign. It has no mirror image."""
    signed: torch.Tensor = env.task.turn[:, None]
    return signed


@critic_input("same")
def ball(env: Environment) -> torch.Tensor:
    """Its offset from the trunk and its velocity, each brought to about 1. It has no mirror image."""
    offset = env.task.turned(env.task.ball_pos_w - env.state.qpos[:, :2]).mul(env.scaled(10.0, "1/m")).clamp_(-3, 3)
    return torch.hstack([offset, env.task.turned(env.state.qvel[:, -6:-4]) * env.scaled(2.0, "s/m")])
