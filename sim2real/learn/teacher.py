"""An exported policy acting in a training environment."""

import numpy as np
import torch

from sim2real.env import Environment, TaskConfig
from sim2real.errors import InputError
from sim2real.evaluate.foreign import on_robot
from sim2real.evaluate.simulated import passive_joints
from sim2real.registry import OBSERVATIONS
from sim2real.robot import Robot
from sim2real.runtime import Policy


def check_policy(policy: Policy, robot: Robot, task: TaskConfig) -> Policy:
    """The policy as it runs on `robot`. Refuse one that cannot drive that in a training environment."""
    policy = on_robot(policy, robot)
    if passive := passive_joints(policy.interface):
        raise InputError(f"{policy.name} observes {passive[0]}, which has no servo to measure it. Give another policy.")
    layout = task.interface(robot).layout
    for block, _ in set(policy.interface.layout.blocks) - set(layout.blocks):
        if block not in layout.slices:
            raise InputError(f"{policy.name} observes {block}, and this task does not. Add it to task.observations.")
        raise InputError(f"{policy.name} has another size of {block}. Give the robot its head_joints.")
    return policy


class Teacher:
    """A policy in the environment's terms: its joint order, home pose, action scale and layout.

    `check_policy` must have accepted it.
    """

    def __init__(self, policy: Policy, env: Environment) -> None:
        policy = on_robot(policy, env.sim.robot)
        theirs, ours = policy.interface, env.interface
        self._memory = policy.new_memory(env.num_envs)
        self._policy, self._slices, self._bounds = policy, ours.layout.slices, env.action_bounds
        self._commands = ours.sources
        self._order = [ours.joints.index(joint) for joint in theirs.joints]
        self._shift = np.array(ours.home)[self._order] - theirs.home  # [rad]
        self._scales = np.array(ours.action_scales)[self._order], np.array(theirs.action_scales)

    def __call__(self, obs: torch.Tensor, fresh: np.ndarray | None = None) -> torch.Tensor:
        """The actions for the environments' next tick, of which `fresh` marks those that begin an episode.

        Without `fresh`, `obs` is any batch, and the policy acts on it as in its first tick.
        """
        if fresh is not None:
            self._memory[fresh] = 0.0
        blocks = {name: obs[:, where].cpu().numpy() for name, where in self._slices.items()}
        ours, theirs = self._scales
        for name in blocks.keys() - self._commands:
            if OBSERVATIONS[name].mirror == "joints":
                blocks[name] = blocks[name][:, self._order]
        if "joint_pos" in blocks:
            blocks["joint_pos"] = blocks["joint_pos"] + self._shift
        if "actions" in blocks:
            blocks["actions"] = (blocks["actions"] * ours + self._shift) / theirs
        layout = self._policy.interface.layout
        inputs = layout.pack(blocks, np.empty((len(obs), layout.size)))
        actions = (self._policy(inputs, None if fresh is None else self._memory) * theirs - self._shift) / ours
        if not np.isfinite(actions).all():
            raise InputError(f"{self._policy.name} gives actions that are not finite. Give another policy.")
        return obs.new_tensor(actions[:, np.argsort(self._order)]).clamp(*self._bounds)
