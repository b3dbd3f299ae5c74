"""An exported policy acting in a training environment."""

import numpy as np
import torch

from sim2real.env import Environment, TaskConfig
from sim2real.errors import InputError
from sim2real.evaluate.simulated import check_interface_fits
from sim2real.registry import OBSERVATIONS
from sim2real.robot import Robot
from sim2real.runtime import Policy


def check_policy(policy: Policy, robot: Robot, task: TaskConfig) -> None:
    """Refuse a policy that cannot drive `robot` in a training environment."""
    check_interface_fits(policy.interface, robot)
    layout = task.interface(robot).layout
    for block, _ in set(policy.interface.layout.blocks) - set(layout.blocks):
        if block not in layout.slices:
            raise InputError(f"{policy.name} observes {block}, and this task does not. Add it to task.observations.")
        raise InputError(f"{policy.name} has another size of {block}. Give the robot its head_joints.")


class Teacher:
    """A policy in the environment's terms: its joint order, home pose, action scale and layout.

    `check_policy` must have accepted it.
    """

    def __init__(self, policy: Policy, env: Environment) -> None:
        theirs, ours = policy.interface, env.interface
        self._policy, self._slices, self._clip = policy, ours.layout.slices, env.config.action_clip
        self._commands = ours.sources
        self._order = [ours.joints.index(joint) for joint in theirs.joints]
        self._shift = np.array(ours.home)[self._order] - theirs.home  # [rad]
        self._scales = np.array(ours.action_scales)[self._order], np.array(theirs.action_scales)

    def __call__(self, obs: torch.Tensor) -> torch.Tensor:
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
        actions = (self._policy(layout.pack(blocks, np.empty((len(obs), layout.size)))) * theirs - self._shift) / ours
        if not np.isfinite(actions).all():
            raise InputError(f"{self._policy.name} gives actions that are not finite. Give another policy.")
        return obs.new_tensor(actions[:, np.argsort(self._order)]).clamp(-self._clip, self._clip)
