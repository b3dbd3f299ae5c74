"""The protocol between the actuators and an engine: a set of arrays, and two lists of stages.

Shapes are per environment, and indices and conventions are MuJoCo's. As after `mj_step`, the outputs `external`,
`site_pos_w`, `site_vel_w` and `touch` describe the state before the last physics step.
"""

from collections.abc import Sequence
from typing import Protocol

import mujoco
import numpy as np

from sim2real.compute.batch import Batch, Stage


class Arrays:
    """All that an engine reads and writes. It starts as `model` has it."""

    def __init__(self, batch: Batch, model: mujoco.MjModel, held: bool = False) -> None:
        field = batch.field
        # State: the engine advances it; anyone may write it between steps.
        self.qpos = field("qpos", model.qpos0)
        self.qvel = field("qvel", np.zeros(model.nv))

        # From the actuators, each (nv,).
        self.effort = field("effort", np.zeros(model.nv))  # [N m or N]
        self.friction = field("friction", model.dof_frictionloss)  # the most that dry friction can resist [N m or N]
        self.damping = field("damping", model.dof_damping)  # [N m s/rad or N s/m]

        # From the harness, if `held`: the weight of a two-sided row on each dof of the free base [kg or kg m^2].
        # The row's force is effort - hold qacc, so it acts as an armature that no derived constant knows of.
        self.hold = field("hold", np.zeros(6 if held else 0))

        # The model. After writing to it, or to the state of a new episode, set `fresh` and run `Engine.refresh`.
        self.body_mass = field("body_mass", model.body_mass)  # [kg]
        self.body_ipos = field("body_ipos", model.body_ipos.ravel())  # [m], (3 nbody,)
        self.body_inertia = field("body_inertia", model.body_inertia.ravel())  # principal [kg m^2], (3 nbody,)
        self.dof_armature = field("dof_armature", model.dof_armature)  # [kg m^2 or kg]
        self.jnt_range = field("jnt_range", model.jnt_range.ravel())  # [rad or m], (2 njnt,)
        self.geom_friction = field("geom_friction", model.geom_friction[:, 0])  # sliding
        self.fresh = field("fresh", 1.0)  # 1 or 0

        # From the engine.
        self.external = field("external", np.zeros(model.nv))  # on hinges and slides: constraints less friction, - bias
        self.site_pos_w = field("site_pos_w", np.zeros(3 * model.nsite))  # [m]
        self.site_vel_w = field("site_vel_w", np.zeros(3 * model.nsite))  # [m/s]
        self.touch = field("touch", np.zeros(model.nbody))  # on each body, from the world and what is fixed to it [N]
        self.self_contacts = field("self_contacts")  # between the robot's own parts
        self.unsolved = field("unsolved")  # running count of steps that did not converge or dropped contacts
        self.dropped = field("dropped")  # and of those that dropped contacts


class Engine(Protocol):
    """Advances `Arrays`. An environment whose simulation fails is left with a non-finite state."""

    def step(self, report: bool) -> Sequence[Stage]:
        """The stages of one physics step. Site and contact outputs need only be written if `report`."""

    def refresh(self) -> Sequence[Stage]:
        """The stages that recompute derived constants and forget the past, in the environments marked `fresh`."""
