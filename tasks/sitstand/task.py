"""The sitstand task. The twist block holds a flag: (1, 0, 0) to sit and zeros to stand."""

from collections.abc import Mapping

import numpy as np
import torch

from sim2real.env import Environment, Task, TaskConfig, critic_input, reward
from sim2real.errors import unknown
from sim2real.interface import Role
from sim2real.physics.simulation import CONTROL_DT
from sim2real.robot import Robot
from sim2real.settings import NonNegative, Positive, PositiveRange, Share

from ..starts import resting
from ..terms import bell
from ..velocity import rewards  # noqa: F401  (registers the head's terms)
from ..velocity.falls import FALLEN_GRAVITY_Z


class SitstandConfig(TaskConfig):
    seat: dict[str, float]  # by joint [rad]; the others stay at home
    seat_height: Positive  # of the trunk [m]
    slide_s: Positive  # The pose that is rewarded takes this long from the one to the other.
    interval_range: PositiveRange  # between draws of the flag [s]
    seated_share: Share  # of episodes, which begin sitting
    head_share: Share  # of draws with a head command
    head_limit: NonNegative  # either side of home [rad]

    def role(self) -> Role:
        return Role("sitstand")

    def check_fits(self, robot: Robot) -> None:
        super().check_fits(robot)
        for joint in self.seat.keys() - set(robot.joints):
            raise unknown("joint in task.seat", joint, robot.joints)


class SitstandTask(Task):
    """Follow the flag along a pose that slides between the stance and the seat.

    Attributes:
        blend: How far the rewarded pose has slid, from 0 in the stance to 1 in the seat, (num_envs,).
        height_error: Of the trunk from that pose's [m].
    """

    Config = SitstandConfig

    def __init__(self, env: Environment, config: SitstandConfig) -> None:
        super().__init__(env, config)
        robot = env.sim.robot
        self.twist = env.buffer("twist_command", 3)
        self.head = env.buffer("head_command", len(robot.head_slots))
        self.commands = {"twist": self.twist, "head_command": self.head}
        self.command_limits = {"twist": (0.0, (1.0, 0.0, 0.0)), "head_command": (-config.head_limit, config.head_limit)}
        self.blend = env.buffer("blend", 1)[:, 0]
        self._time_left = env.buffer("command_time_left", 1)[:, 0]  # [s]
        seat = np.array([config.seat.get(joint, home) for joint, home in zip(robot.joints, robot.home, strict=True)])
        self.to_seat = env.tensor(seat - robot.home)  # [rad]
        self.legs = env.tensor(~np.isin(np.arange(len(seat)), robot.head_slots))
        self._seated = resting(robot, seat[None], np.zeros(1), np.zeros(1))

    @property
    def head_error(self) -> torch.Tensor:
        return self.env.state.head_pos - self.head

    def place(self, ids: np.ndarray, qpos: np.ndarray) -> np.ndarray:
        return np.where(self.env.rng.random((len(qpos), 1)) < self.config.seated_share, self._seated, qpos)

    def reset(self, ids: np.ndarray) -> None:
        state = self.env.state
        self.blend[ids] = (state.qpos[ids, 2] < (state.home_height + self.config.seat_height) / 2).float()
        self._draw(ids)

    def measure(self) -> Mapping[str, torch.Tensor]:
        state = self.env.state
        travel = state.home_height - self.config.seat_height
        self.height_error = state.height - (state.home_height - travel * self.blend)
        error = self.height_error.abs().nanmean()
        return {"error_height": error, "progress": 1 - 2 * error / travel}

    def fallen(self) -> torch.Tensor:
        return self.env.state.gravity_b[:, 2] > FALLEN_GRAVITY_Z

    def advance(self) -> None:
        step = CONTROL_DT / self.config.slide_s
        self.blend += (self.twist[:, 0] - self.blend).clamp_(-step, step)
        self._time_left -= CONTROL_DT
        self._draw(np.flatnonzero(self._time_left.cpu().numpy() <= 0))

    def _draw(self, ids: np.ndarray) -> None:
        env, rng, c = self.env, self.env.rng, self.config
        self.twist[ids, 0] = env.tensor(rng.integers(2, size=len(ids)))
        head = rng.uniform(-c.head_limit, c.head_limit, (len(ids), self.head.shape[1]))
        self.head[ids] = env.tensor(head * (rng.random((len(ids), 1)) < c.head_share))
        shortest, longest = c.interval_range
        self._time_left[ids] = env.tensor(rng.uniform(shortest, longest, len(ids)))


@reward
def height_tracking(env: Environment, width: Positive) -> torch.Tensor:
    """Half a bell of `width` [m], and half a slope that reaches zero at five widths."""
    error = env.task.height_error
    return (bell(error.square(), width) + 1 - error.abs() / (5 * width)) / 2


@reward
def pose_tracking(env: Environment, width: Positive) -> torch.Tensor:
    """Near 1 while the legs' RMS distance from the sliding pose is within `width` [rad]."""
    state, task = env.state, env.task
    error = state.joint_pos - state.home - task.blend[:, None] * task.to_seat
    return bell(error.square_() @ task.legs / task.legs.sum(), width)


@reward
def haste(env: Environment, limit: Positive) -> torch.Tensor:
    """The trunk's vertical speed beyond `limit` [m/s]."""
    return (env.state.qvel[:, 2].abs() - limit).clamp_(min=0)


@critic_input("same")
def blend(env: Environment) -> torch.Tensor:
    return env.task.blend[:, None] - 0.5
