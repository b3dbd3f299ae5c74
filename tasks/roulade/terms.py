"""Reward terms for a forward roll, and what the critic sees of it."""

import torch

from sim2real.env import Environment, critic_input, reward
from sim2real.settings import Positive


@reward
def roll_tracking(env: Environment, width: Positive) -> torch.Tensor:
    """Falls in a straight line, to zero when the roll is `width` [rad] from its plan."""
    behind: torch.Tensor = env.task.behind
    return 1 - behind.abs() / width


@reward
def planned_pose(env: Environment, width: Positive) -> torch.Tensor:
    """Likewise for the joints' mean distance from the plan [rad]."""
    return 1 - (env.state.joint_pos - env.task.now["joint_pos"]).abs().mean(dim=1) / width


@reward
def planned_height(env: Environment, width: Positive) -> torch.Tensor:
    """Likewise for the trunk's height [m]."""
    return 1 - (env.state.height - env.task.now["height"][:, 0]).abs() / width


@reward
def sideways(env: Environment) -> torch.Tensor:
    """The sine of the tilt to the side. Without it, the robot rolls over a shoulder."""
    return env.state.gravity_b[:, 1].abs()


@reward
def on_its_head(env: Environment) -> torch.Tensor:
    return (env.state.touch @ env.task.head > 0).float()


@reward
def airborne(env: Environment) -> torch.Tensor:
    """1 while nothing is on the floor. Without it, the roll becomes a whip."""
    return (env.state.touch.sum(dim=1) <= 0).float()


@critic_input("same")
def roll_state(env: Environment) -> torch.Tensor:
    """How far it has turned, and how far the plan has [rad]."""
    return torch.cat([env.task.turned[None], env.task.planned("turned").T]).T - torch.pi
