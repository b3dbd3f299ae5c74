"""The imitate task. The twist block holds the phase, and the other commands are zero on a robot."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import TYPE_CHECKING, Annotated, ClassVar, Self

import numpy as np
import pydantic

from sim2real.actuators.rating import Rating
from sim2real.robot import Robot
from sim2real.settings import Count, Positive

from ..common.scripted import Plan, ScriptedConfig, ScriptedTask
from .checks import problems
from .clip import FRAME_RATE, LONGEST, Clip, load_clip
from .motion import Motion
from .scorecard import IMITATING, imitate_scorecard

if TYPE_CHECKING:
    from torch import Tensor

    from sim2real.env import Environment

FILTERS = 0.5  # ticks by which an action filter and the hold of each target make it later
LEVER = 0.6  # in leg lengths: what turns the trunk's height into an angle like the other channels
ASTRAY = 0.6  # of the trunk's roll or pitch from the plan, which is a fall [rad]


class ImitateConfig(ScriptedConfig):
    training_only: ClassVar = ("midway_share", "stance_spread")

    clip: Annotated[Clip, pydantic.BeforeValidator(load_clip)]
    loops: Count = 1  # how often it is played
    lead_s: Positive  # from the stance to its first pose, and again from its last
    frame_rate: Positive | None = None  # of frames without a header [Hz]; by default 30

    @pydantic.model_validator(mode="after")
    def _acts(self) -> Self:
        if self.frame_rate and self.clip.kind != "frames":
            raise ValueError("frame_rate would do nothing: the clip has its own times. Leave it out")
        if (seconds := self.clip_time[-1] * self.loops) > LONGEST:
            raise ValueError(f"the clip would last {seconds:g} s, and the limit is {LONGEST:g}. Cut it, or loop less")
        if self.loops > 1 and not seconds:
            raise ValueError("a clip of one pose cannot loop. Add a second row")
        return self

    @property
    def clip_time(self) -> np.ndarray:
        """Of the clip's rows [s]."""
        return np.array(self.clip.time) / ((self.frame_rate or FRAME_RATE) if self.clip.kind == "frames" else 1.0)

    @property
    def seconds(self) -> float:
        return float(self.clip_time[-1] * self.loops + 2 * self.lead_s)

    def title(self) -> str:
        return self.clip.name

    def motion(self, robot: Robot) -> Motion:
        return _motion(self.model_dump_json(), robot)

    def check_fits(self, robot: Robot) -> None:
        super().check_fits(robot)
        self.motion(robot)

    def problems(self, robot: Robot, rating: Rating) -> Iterator[str]:
        return problems(self.motion(robot), rating)

    def reference(self, robot: Robot) -> np.ndarray:
        return self.motion(robot).qpos

    def documents(self, robot: Robot) -> dict[str, str]:
        return {"clip.csv": self.motion(robot).as_clip(self).as_csv()}

    def overrides(self, policy: str) -> list[str]:
        values = {"clip": policy, "loops": self.loops, "lead_s": self.lead_s, "frame_rate": self.frame_rate}
        return [f"task.{key}={value}" for key, value in values.items() if value]


@lru_cache(maxsize=4)
def _motion(settings: str, robot: Robot) -> Motion:
    return Motion.of(ImitateConfig.model_validate_json(settings), robot)


class ImitateTask(ScriptedTask):
    """Have the clip's channels follow it, and stay up by any means.

    Attributes:
        error, rate_error: Of every channel from the plan, (num_envs, channels) [rad, rad/s]; see `LEVER`.
        named: 1 for the channels that the clip gives, (channels,).
    """

    Config = ImitateConfig
    scorecard = staticmethod(imitate_scorecard)
    probe = IMITATING

    def __init__(self, env: Environment, config: ImitateConfig) -> None:
        self._motion, self._lever = config.motion(env.sim.robot), LEVER * env.sim.robot.leg_length
        super().__init__(env, config)
        self.named = env.tensor(self._motion.named)
        self._size = max(float(np.sqrt(np.nanmean(np.square(self._motion.given)))), 0.15)

    def plan(self) -> Plan:
        sim, motion = self.env.sim, self._motion
        robot, rating, trunk = sim.robot, sim.rating, motion.poses[:, :4] / (1, 1, 1, self._lever)
        trunk = np.where(motion.named[:4], motion.given[:, :4] / (1, 1, 1, self._lever), trunk)
        back_emf = np.nan_to_num(rating.kt**2 / rating.resistance) * motion.qvel[:, robot.dof_index]
        efforts = motion.torques(sim.model.dof_armature[robot.dof_index]) + back_emf
        targets = motion.qpos[:, robot.qpos_index] + efforts / np.where(sim.stiffness > 0, sim.stiffness, np.inf)
        rows, late = np.arange(len(targets)), sum(sim.conditions.bounds("delay")) / 2 / robot.control_dt + FILTERS
        early = np.column_stack([np.interp(rows + late, rows, column) for column in targets.T])
        extras = {"trunk": trunk, "trunk_rate": np.gradient(trunk, robot.control_dt, axis=0)}
        extras |= {"foot_height": motion.feet_w[..., 2], "planted": motion.planted}
        features = np.hstack([trunk, motion.poses[:, 6:], motion.lifts * 2 / self._lever])
        return Plan(motion.qpos, motion.qvel, early, features, extras)

    def measure(self) -> Mapping[str, Tensor]:
        """Every episode begins facing +x. The sines of the trunk's angles stand for them."""
        self.follow()
        state, now = self.env.state, self.now
        w, x, y, z = state.qpos[:, 3:7].T
        self.error, self.rate_error = (state.qpos[:, :1] * 0 + self.named * 0 for _ in range(2))
        self.error[:, 0] = -state.gravity_b[:, 1] - now["trunk"][:, 0].sin() * now["trunk"][:, 1].cos()
        self.error[:, 1] = state.gravity_b[:, 0] - now["trunk"][:, 1].sin()
        cos, sin = 1 - 2 * (y * y + z * z), 2 * (w * z + x * y)
        self.error[:, 2] = sin * now["trunk"][:, 2].cos() - cos * now["trunk"][:, 2].sin()
        self.error[:, 3] = (state.height - state.home_height) / self._lever - now["trunk"][:, 3]
        self.error[:, 4:] = state.joint_pos - now["joint_pos"]
        self.rate_error[:, :3] = state.ang_vel_b - now["trunk_rate"][:, :3]
        self.rate_error[:, 3] = state.qvel[:, 2] / self._lever - now["trunk_rate"][:, 3]
        self.rate_error[:, 4:] = state.joint_vel - now["joint_vel"]
        missed = (self.error.abs() @ self.named / self.named.sum()).nanmean()
        return {"error": missed, "progress": 1 - missed / self._size}

    def fallen(self) -> Tensor:
        return (self.error[:, :2].abs().amax(dim=1) > ASTRAY) | self.env.state.body_contact
