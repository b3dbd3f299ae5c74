"""Reward terms and critic inputs on constraint forces and on the harness's load.

In a name, * matches any text. A constraint's size is that of its force [N], or on a joint of its effort [N m or N].
"""

from collections.abc import Sequence

import torch

from sim2real.env import Environment, critic_input, reward
from sim2real.errors import InputError
from sim2real.physics.constraints import Kind
from sim2real.settings import NonNegative


def force_sizes(env: Environment, kind: Kind, names: Sequence[str]) -> torch.Tensor:
    """The size of each named constraint's force, (num_envs, constraints)."""
    sensor = env.sim.force_sensor(kind, names)
    sensor.measure()
    wrench, joint_force = sensor.wrench.torch(), sensor.joint_force.torch()
    parts = [
        joint_force[:, k, c.dofs] if c.dofs else joint_force[:, k] if c.body is None else wrench[:, k, :3]
        for k, c in enumerate(sensor.constraints)
    ]
    return torch.stack([part.square().sum(dim=1) for part in parts]).sqrt_().T


def _excess(env: Environment, kind: Kind, names: Sequence[str], above: float) -> torch.Tensor:
    return (force_sizes(env, kind, names) - above).clamp_(min=0).sum(dim=1)


@reward
def contact_force(env: Environment, bodies: list[str], above: NonNegative = 0.0) -> torch.Tensor:
    """By how much each body's net contact force passes `above`, summed [N]."""
    return _excess(env, "contact", bodies, above)


@reward
def limit_force(env: Environment, joints: list[str], above: NonNegative = 0.0) -> torch.Tensor:
    """Likewise for the force of each joint's end stops [N m or N]."""
    return _excess(env, "limit", joints, above)


@reward
def friction_force(env: Environment, joints: list[str], above: NonNegative = 0.0) -> torch.Tensor:
    """Likewise for each joint's dry friction [N m or N]."""
    return _excess(env, "friction", joints, above)


@reward
def equality_force(env: Environment, equalities: list[str], above: NonNegative = 0.0) -> torch.Tensor:
    """Likewise for each equality constraint [N or N m]."""
    return _excess(env, "equality", equalities, above)


@reward
def harness_reliance(env: Environment) -> torch.Tensor:
    """The size of the harness's vertical load, as a share of the robot's weight."""
    return harness_load(env)[:, 0].abs()


@critic_input("same")
def harness_load(env: Environment) -> torch.Tensor:
    """The share of the robot's weight that the harness carries."""
    harness = env.sim.harness
    if harness is None:
        raise InputError("harness_load and harness_reliance need a harness. Add harness=assist, or drop the term.")
    return harness.load.torch()[:, 2:3] / harness.weight.torch()[:, None]


@critic_input("feet")
def foot_force(env: Environment) -> torch.Tensor:
    """The size of each foot's net contact force [N]."""
    feet = [env.sim.model.body(body).name for body in env.sim.robot.foot_bodies]
    bodies = list(dict.fromkeys(feet))
    return force_sizes(env, "contact", bodies)[:, [bodies.index(name) for name in feet]]


@critic_input("same")
def limit_load(env: Environment) -> torch.Tensor:
    """The summed force of the servo joints' end stops [N m or N]."""
    model = env.sim.model
    limited = [name for name in env.sim.robot.joints if model.joint(name).limited]
    return force_sizes(env, "limit", limited).sum(dim=1, keepdim=True)


@critic_input("same")
def friction_load(env: Environment) -> torch.Tensor:
    """The summed dry friction of the servo joints [N m or N]."""
    return force_sizes(env, "friction", env.sim.robot.joints).sum(dim=1, keepdim=True)
