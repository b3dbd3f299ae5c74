"""The roulade task: a forward roll by the clock, along key poses that only roughly guide it."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, ClassVar, Self

import numpy as np
import pydantic
from scipy.interpolate import PchipInterpolator

from sim2real.errors import InputError
from sim2real.robot import Robot
from sim2real.robot.checks import require_body_shapes
from sim2real.settings import NonNegative, Positive, Settings

from ..common.scripted import Plan, ScriptedConfig, ScriptedTask
from ..common.starts import check_joints, resting
from .scorecard import ROLLING, head_links, roulade_scorecard

if TYPE_CHECKING:
    from torch import Tensor

    from sim2real.env import Environment


class KeyPose(Settings):
    time: NonNegative  # [s]
    turned: float  # forward, from 0 in the first stance to 2 pi in the last [rad]
    joints: dict[str, float] = {}  # [rad]. A joint's twin mirrors it, and the others stay at home.


class RouladeConfig(ScriptedConfig):
    phases: ClassVar = ("over", "landed")
    training_only: ClassVar = ("midway_share", "stance_spread", "most_behind")

    poses: Annotated[tuple[KeyPose, ...], pydantic.Field(min_length=2)]
    most_behind: Positive  # An episode ends when the roll is this far from its plan [rad].

    @pydantic.model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.poses[0].time or (np.diff([pose.time for pose in self.poses]) <= 0).any():
            raise ValueError("the times in poses must rise from 0. Mend them")
        return self

    @property
    def seconds(self) -> float:
        return self.poses[-1].time

    def check_model(self, robot: Robot) -> None:
        require_body_shapes(robot, self.name)
        if not (robot.mirror and len(robot.head_slots)):
            raise InputError(
                "A roulade goes over the head of a symmetric robot. Name robot.head_joints and robot.mirror."
            )

    def check_fits(self, robot: Robot) -> None:
        super().check_fits(robot)
        check_joints(robot, (joint for pose in self.poses for joint in pose.joints), "task.poses")


class RouladeTask(ScriptedTask):
    """It is `over` its head while upside down, and has `landed` once the plan has turned all the way.

    Attributes:
        turned, behind: How far it has rolled, and how far short of the plan that is, (num_envs,) [rad].
        head: 1 for the links of the head, (bodies,).
    """

    Config = RouladeConfig
    scorecard = staticmethod(roulade_scorecard)
    probe = ROLLING

    def __init__(self, env: Environment, config: RouladeConfig) -> None:
        super().__init__(env, config)
        self.turned, self.head = env.buffer("turned", 1)[:, 0], env.tensor(head_links(env.sim.robot))

    def plan(self) -> Plan:
        robot, poses = self.env.sim.robot, self.config.poses
        assert robot.mirror
        keys = np.tile(robot.home, (len(poses), 1))
        for angles, pose in zip(keys, poses, strict=True):
            for j, angle in ((robot.joints.index(name), angle) for name, angle in pose.joints.items()):
                angles[robot.mirror.source[j]], angles[j] = angle * robot.mirror.sign[j], angle
        time = np.arange(robot.ticks(self.config.seconds) + 1) * robot.control_dt
        curve = PchipInterpolator([pose.time for pose in poses], np.column_stack([[p.turned for p in poses], keys]))
        turned, joints = np.split(curve(time), [1], axis=1)
        qpos, qvel = resting(robot, joints, turned[:, 0], 0 * time), np.zeros((len(time), robot.model.nv))
        qvel[:, [4, *robot.dof_index]] = curve(time, 1)
        qvel[:, 0], qvel[:, 2] = qvel[:, 4] * qpos[:, 2], np.gradient(qpos[:, 2], time)
        return Plan(qpos, qvel, joints, 0 * turned, {"turned": turned, "height": qpos[:, 2:3]})

    def reset(self, ids: np.ndarray) -> None:
        super().reset(ids)
        self.turned[ids] = self.planned("turned")[ids][:, 0]

    def measure(self) -> Mapping[str, Tensor]:
        """The roll is counted by following gravity around, which turns by little in a tick."""
        self.follow()
        gravity_b, planned = self.env.state.gravity_b, self.now["turned"][:, 0]
        self.turned.add_(gravity_b[:, 0] * self.turned.cos() + gravity_b[:, 2] * self.turned.sin())
        self.behind = planned - self.turned
        over = (self.turned - 0.7 * math.pi).abs() < 0.3 * math.pi
        self.phases = {"over": over.float(), "landed": (planned > 2 * math.pi - 0.01).float()}
        missed = self.behind.abs().nanmean()
        return {"behind": missed, "progress": 1 - missed / (self.config.most_behind / 2)}

    def fallen(self) -> Tensor:
        """Or it has tipped onto its side."""
        return (self.behind.abs() > self.config.most_behind) | (self.env.state.gravity_b[:, 1].abs() > 0.7)
