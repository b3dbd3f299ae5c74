"""Reward terms and critic inputs that suit any task."""

from fnmatch import fnmatchcase
from functools import cache

import torch

from sim2real.env import Environment
from sim2real.env.task import critic_input, reward
from sim2real.errors import unknown
from sim2real.physics.clearance import is_measurable
from sim2real.settings import Positive


def bell(squared_error: torch.Tensor, width: float) -> torch.Tensor:
    """exp(-(error / width)^2). The floor keeps it out of the denormal numbers, on which a CPU is slow."""
    return (squared_error * (-1 / width**2)).clamp_(min=-30.0).exp_()


@reward
def upright(env: Environment, width: Positive) -> torch.Tensor:
    """Near 1 while the sine of the trunk's tilt is within `width`."""
    return bell(env.state.gravity_b[:, :2].square().sum(dim=1), width)


@cache
def _posture_weights(joints: tuple[str, ...], widths: tuple[tuple[str, float], ...]) -> list[float]:
    chosen: dict[str, float] = {}
    for pattern, width in widths:
        matches = [joint for joint in joints if fnmatchcase(joint, pattern)]
        if not matches:
            raise unknown("joint in rewards.posture.widths", pattern, joints)
        chosen |= dict.fromkeys(matches, width)
    return [1 / (len(chosen) * chosen[joint] ** 2) if joint in chosen else 0.0 for joint in joints]


@reward
def posture(env: Environment, widths: dict[str, Positive | None]) -> torch.Tensor:
    """Near 1 while joints stay within `widths` [rad] of home. In a name, * matches any text; null drops an entry."""
    weights = env.tensor(_posture_weights(env.interface.joints, tuple((name, w) for name, w in widths.items() if w)))
    return bell((env.state.joint_pos - env.state.home).square_() @ weights, 1.0)


@reward
def action_rate(env: Environment) -> torch.Tensor:
    return (env.action - env.previous_action).square_().sum(dim=1)


@reward
def trunk_rotation(env: Environment) -> torch.Tensor:
    """Roll and pitch rate, squared [rad^2/s^2]."""
    return env.state.ang_vel_b[:, :2].square().sum(dim=1)


@reward
def foot_slip(env: Environment) -> torch.Tensor:
    """The summed level speed of the feet that are down [m/s]."""
    velocity = env.state.foot_vel_w
    return (torch.hypot(velocity[..., 0], velocity[..., 1]) * env.state.foot_contact).sum(dim=1)


@reward
def crowding(env: Environment, margin: Positive) -> torch.Tensor:
    """How far pairs of the robot's parts are within `margin` [m], in margins. It stands in for their contacts.

    Where the model is no tree of hinges and slides, it counts the contacts that the MuJoCo engine found instead.
    """
    if not is_measurable(env.sim.model):
        return env.sim.arrays.self_contacts.torch().float()
    clearance = env.sim.clearance(margin)
    clearance.measure()
    return clearance.depth.torch()[:, 0] / margin


@critic_input("twist")
def true_twist(env: Environment) -> torch.Tensor:
    return env.state.twist * env.tensor((1.0, 1.0, 0.1))


@critic_input("feet")
def foot_contact(env: Environment) -> torch.Tensor:
    return env.state.foot_contact


@critic_input("feet")
def foot_time(env: Environment) -> torch.Tensor:
    return env.state.foot_time.clamp(max=0.5)


@critic_input("feet")
def foot_height(env: Environment) -> torch.Tensor:
    return env.state.foot_height


@critic_input("same")
def trunk_height(env: Environment) -> torch.Tensor:
    return env.state.height[:, None] - env.state.home_height


@critic_input("same")
def conditions(env: Environment) -> torch.Tensor:
    """The episode's battery, friction, delay and chain, each from -1 to 1 over its range."""
    columns = [env.chain.daemon.T * 2 - 1]
    for name in ("vin", "friction_scale", "foot_friction", "delay"):
        low, high = getattr(env.sim.conditions, f"{name}_range") or (0.0, 0.0)
        columns.append((env.state.parameters[name].T - (low + high) / 2) * (2 / (high - low) if high > low else 0.0))
    return torch.cat(columns).T
