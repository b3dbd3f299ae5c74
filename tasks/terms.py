"""Reward terms, termination terms and privileged observations that suit any task."""

import math
from fnmatch import fnmatchcase
from functools import lru_cache

import torch

from sim2real.env import Environment, critic_input, reward, termination
from sim2real.errors import unknown
from sim2real.physics.sensors.clearance import is_measurable
from sim2real.robot import Robot
from sim2real.robot.kinds import Kind, joint_kinds
from sim2real.settings import Positive, Share

Widths = tuple[tuple[str, float | None], ...]


def bell(squared_error: torch.Tensor, width: float) -> torch.Tensor:
    """exp(-(error / width)^2). The floor keeps it out of the denormal numbers, on which a CPU is slow."""
    return (squared_error * (-1 / width**2)).clamp_(min=-30.0).exp_()


@reward
def upright(env: Environment, width: Positive) -> torch.Tensor:
    """Near 1 while the sine of the trunk's tilt is within `width`."""
    return bell(env.state.gravity_b[:, :2].square().sum(dim=1), width)


@lru_cache(maxsize=8)
def _posture_weights(robot: Robot, kinds: Widths, names: Widths) -> list[float]:
    by_kind = dict(kinds)
    chosen = {joint: by_kind.get(kind) for joint, kind in joint_kinds(robot).items()}
    for pattern, width in names:
        matches = [joint for joint in robot.joints if fnmatchcase(joint, pattern)]
        if not matches:
            raise unknown("joint in rewards.posture.widths", pattern, robot.joints)
        chosen |= dict.fromkeys(matches, width)
    held = {joint: width for joint, width in chosen.items() if width}
    return [1 / (len(held) * held[joint] ** 2) if joint in held else 0.0 for joint in robot.joints]


@reward
def posture(
    env: Environment,
    kinds: dict[Kind, Positive | None] | None = None,
    widths: dict[str, Positive | None] | None = None,
) -> torch.Tensor:
    """Near 1 while joints stay within a width [rad] of home; a null width leaves them free.

    `kinds` gives widths by what a joint does, which suits any robot. `widths` overrides them by name, in which *
    matches any text.
    """
    weights = _posture_weights(env.sim.robot, tuple((kinds or {}).items()), tuple((widths or {}).items()))
    return bell((env.state.joint_pos - env.state.home).square_() @ env.tensor(weights), 1.0)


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
def feet_down(env: Environment) -> torch.Tensor:
    """1 with every foot on the ground."""
    return env.state.foot_contact.amin(dim=1)


@reward
def body_load(env: Environment) -> torch.Tensor:
    """The ground's force on all but the feet [N]."""
    return env.state.body_force


@reward
def crowding(env: Environment, margin: Positive) -> torch.Tensor:
    """How far pairs of the robot's parts are within `margin` [m], in margins.

    Where the model is not one tree of hinges and slides, it counts the contacts between them instead.
    """
    if not is_measurable(env.sim.model):
        return env.sim.arrays.self_contacts.torch().float()
    clearance = env.sim.clearance(margin)
    clearance.measure()
    return clearance.depth.torch()[:, 0] / margin


@termination
def tilted(env: Environment, limit: Positive) -> torch.Tensor:
    """The trunk is more than `limit` [rad] from upright."""
    return env.state.gravity_b[:, 2] > -math.cos(limit)


@termination
def trunk_low(env: Environment, share: Share) -> torch.Tensor:
    """The trunk is under this share of its height at home."""
    return env.state.height < share * env.state.home_height


@termination
def body_contact(env: Environment) -> torch.Tensor:
    """A link that is not a foot is on the ground."""
    return env.state.body_contact


@critic_input("twist")
def true_twist(env: Environment) -> torch.Tensor:
    return env.state.twist * env.tensor((1.0, 1.0, env.scaled(0.1, "m")))


@critic_input("twist")
def true_tilt(env: Environment) -> torch.Tensor:
    """Gravity's x and y in the trunk's frame, without the IMU's tilt and noise; and the roll rate, at their size."""
    state = env.state
    return torch.cat([state.gravity_b[:, :2].T, state.ang_vel_b[:, :1].T * env.scaled(0.1, "s")]).T


@critic_input("same")
def true_bounce(env: Environment) -> torch.Tensor:
    """The trunk's upward speed [m/s], and its pitch rate at that size."""
    state = env.state
    return torch.cat([state.qvel[:, 2:3].T, state.ang_vel_b[:, 1:2].T * env.scaled(0.06, "m")]).T


@critic_input("twist")
def trunk_com(env: Environment) -> torch.Tensor:
    """How far the episode's draw moved the trunk's centre of mass, forward and left [m]. The third value is 0."""
    return env.state.parameters["trunk_com"] * env.tensor((1.0, 1.0, 0.0))


@critic_input("feet")
def foot_contact(env: Environment) -> torch.Tensor:
    return env.state.foot_contact


@critic_input("feet")
def foot_time(env: Environment) -> torch.Tensor:
    return env.state.foot_time.clamp(max=env.scaled(0.5, "s"))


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
