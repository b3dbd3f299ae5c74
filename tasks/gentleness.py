"""Penalties for what wears servos out, from every physics step. Their settings are shares of each servo's rating."""

import numpy as np
import torch

from sim2real.env import Environment, critic_input, reward
from sim2real.settings import NonNegative


def _excess(env: Environment, values: torch.Tensor, rated: np.ndarray, above: float) -> torch.Tensor:
    return (values * env.tensor(1 / rated) - above).clamp_(min=0).sum(dim=1)


@reward
def heating(env: Environment) -> torch.Tensor:
    """The squared effort as a share of the stall's, summed over the servos. Copper loss is in proportion to it."""
    return env.state.effort_squared @ env.tensor(env.sim.rating.stall_effort**-2.0)


@reward
def straining(env: Environment, above: NonNegative) -> torch.Tensor:
    """By how much the tick's RMS efforts pass this share of the stall effort. It falls on the hottest servos."""
    return _excess(env, env.state.effort_squared.sqrt(), env.sim.rating.stall_effort, above)


@reward
def overspeed(env: Environment, above: NonNegative) -> torch.Tensor:
    """By how much the servos' peak speeds pass this share of their rated speed."""
    return _excess(env, env.state.peak_speed, env.sim.rating.speed, above)


@reward
def jolts(env: Environment, above: NonNegative) -> torch.Tensor:
    """By how much their peak accelerations pass this share of their rated acceleration."""
    return _excess(env, env.state.peak_acceleration, env.sim.rating.acceleration, above)


@reward
def servo_stall(env: Environment) -> torch.Tensor:
    """The number of servos that push hard and do not move."""
    return env.state.stalled.sum(dim=1)


@reward
def stop_load(env: Environment, above: NonNegative = 0.0) -> torch.Tensor:
    """By how much the peak forces on the joints' end stops pass this share of the stall effort."""
    return _excess(env, env.state.peak_stop_force, env.sim.rating.stall_effort, above)


@reward
def impacts(env: Environment, above: NonNegative) -> torch.Tensor:
    """By how much the ground's peak force on each link but the feet passes `above` [N], summed [N]."""
    return (env.state.peak_touch - above).clamp_(min=0) @ env.state.not_feet


@reward
def alive(env: Environment) -> torch.Tensor:
    """1. It keeps the sum of the rewards above its floor at zero, under which the penalties would have no slope."""
    return torch.ones_like(env.state.height)


@critic_input("same")
def servo_build(env: Environment) -> torch.Tensor:
    """Which of `randomization.builds` the episode has, one-hot. The first is the actuator itself."""
    if not (count := len(env.sim.conditions.builds)):
        return env.state.height[:, None] * 0
    return (env.state.parameters["build"] == env.tensor(range(count + 1))).float()
