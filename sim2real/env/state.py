"""The robots as reward terms see them: true values, as torch tensors with the environment first."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch

from sim2real.compute.batch import Field
from sim2real.physics import Simulation
from sim2real.physics.measures import Measures


class RobotState(Measures):
    """All of `Measures`, and what is kept of the feet from tick to tick."""

    def __init__(self, sim: Simulation, buffer: Callable[[str, int], torch.Tensor]) -> None:
        super().__init__(sim, Field.torch, partial(torch.tensor, device=str(sim.batch.device)))
        feet, self._dt = len(sim.robot.foot_sites), sim.robot.control_dt
        self.body_force = buffer("body_force", 1)[:, 0]  # of the ground on all but the feet [N]
        self.foot_pos_w = buffer("foot_pos_w", 3 * feet).unflatten(1, (feet, 3))  # [m]
        self.foot_vel_w = buffer("foot_vel_w", 3 * feet).unflatten(1, (feet, 3))  # [m/s]
        self.foot_contact = buffer("foot_contact", feet)  # 1 or 0
        self.foot_time = buffer("foot_time", feet)  # since the foot last landed or lifted [s]

    @property
    def body_contact(self) -> torch.Tensor:
        """Whether a link that is not a foot is on the ground."""
        return self.body_force > 0

    @property
    def foot_height(self) -> torch.Tensor:
        """Above the ground [m], (num_envs, feet)."""
        return self.above_ground(self.foot_pos_w)

    def update(self) -> None:
        """After each control step."""
        self.foot_pos_w.copy_(self.at_feet(self.site_pos_w))
        self.foot_vel_w.copy_(self.at_feet(self.site_vel_w))
        self.body_force.copy_(self.force_off_feet())
        contact = self.force_on_feet().sign()
        self.foot_time.mul_(1 - (contact - self.foot_contact).abs()).add_(self._dt)
        self.foot_contact.copy_(contact)

    def reset(self, ids: np.ndarray) -> None:
        for values in (self.foot_pos_w, self.foot_vel_w, self.foot_contact, self.foot_time, self.body_force):
            values[ids] = 0.0
