"""What tasks share that follow a planned motion by the clock: the phase, the script, and starts along the way."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from sim2real.env import Task, TaskConfig
from sim2real.env.script import Script
from sim2real.interface import Role
from sim2real.interface.role import phase_command
from sim2real.robot import Robot
from sim2real.runtime.timing import PICK_END_PHASE
from sim2real.settings import NonNegative, Share

from .posing import stances

if TYPE_CHECKING:
    from torch import Tensor

    from sim2real.env import Environment

LOOKAHEADS = (0.0, 0.1, 0.3)  # at which the hints describe the motion, on the reference robot [s]
AFTERWARDS = 0.3  # for which an episode goes on once a robot would have handed back [s]
STANCES = 128


@dataclass(frozen=True)
class Plan:
    """A motion, with a row for each tick.

    Attributes:
        qpos, qvel: MuJoCo's.
        targets: What would make the servos follow it [rad].
        features: What sets one moment apart from another, in comparable units.
        extras: Further columns that the task's terms read, by name.
    """

    qpos: np.ndarray
    qvel: np.ndarray
    targets: np.ndarray
    features: np.ndarray
    extras: dict[str, np.ndarray]


class ScriptedConfig(TaskConfig):
    midway_share: Share  # of episodes, which begin anywhere along the motion
    stance_spread: NonNegative  # The others begin as a gait leaves the robot: up to so far from home [rad].

    @property
    @abstractmethod
    def seconds(self) -> float:
        """From the stance to the stance."""

    def role(self) -> Role:
        """The only slot to which the daemon gives a clock. It hands back before the period is over."""
        return Role("ground_pick", round(self.seconds / PICK_END_PHASE, 3))


class ScriptedTask(Task):
    """A subclass gives its `plan`.

    Attributes:
        now: The plan's `joint_pos`, `joint_vel` and `extras` at the present tick, each (num_envs, size).
    """

    feedforward: Tensor

    def __init__(self, env: Environment, config: ScriptedConfig) -> None:
        super().__init__(env, config)
        robot, plan, period = env.sim.robot, self.plan(), config.role().duration_s or 0.0
        self._last, self._end = len(plan.qpos) - 1, robot.ticks(config.seconds + env.scaled(AFTERWARDS, "s"))
        rows = np.arange(max(robot.ticks(period), self._end + 2))
        sizes = {block.name: block.size for block in config.command_blocks(robot)}

        def held(values: np.ndarray) -> np.ndarray:
            return np.asarray(values[rows.clip(max=self._last)], np.float32)

        hints = held(_hints(plan.features, sum(sizes.values()) - sizes["twist"], robot))
        actions = held((plan.targets - robot.home) / env.interface.action_scales)
        twist = phase_command(rows * env.dt / period).astype(np.float32)
        within = slice(robot.ticks(period))
        self.script = Script(twist[within, :2], hints[within], actions[within])

        self.commands = {name: env.buffer(f"commands/{name}", size) for name, size in sizes.items()}
        self.feedforward = env.buffer("feedforward", len(robot.joints))
        self._inputs = np.hstack([twist, hints, actions])
        columns = {"joint_pos": plan.qpos[:, robot.qpos_index], "joint_vel": plan.qvel[:, robot.dof_index]}
        self._columns = {name: held(values) for name, values in (columns | plan.extras).items()}
        self._states = np.hstack([plan.qpos, plan.qvel])
        self._stances = np.pad(stances(robot, config.stance_spread, STANCES), ((0, 0), (0, robot.model.nv)))
        self.tick = env.buffer("script_tick", 1)

    @abstractmethod
    def plan(self) -> Plan:
        """For this robot."""

    def _rows(self, table: np.ndarray, ticks: Any) -> Any:
        return self.env.tensor(np.take_along_axis(table, ticks.cpu().numpy().astype(int), axis=0))

    def place(self, ids: np.ndarray, qpos: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rng, size = self.env.rng, qpos.shape[1]
        midway = rng.random((len(ids), 1)) < self.config.midway_share
        tick = np.floor(rng.random((len(ids), 1)) * self._last) * midway
        self.tick[ids] = self.env.tensor(tick)
        along = np.take_along_axis(self._states, tick.astype(int), axis=0)
        state = np.where(midway, along, rng.choice(self._stances, len(ids)))
        return state[:, :size], state[:, size:]

    def reset(self, ids: np.ndarray) -> None:
        env = self.env
        self._show()
        holding = (env.state.joint_pos[ids] - env.state.home) / env.tensor(env.interface.action_scales)
        noise = env.tensor(env.rng.uniform(-1, 1, holding.shape)) * self.config.stance_spread
        env.chain.last_action[ids] = (holding + noise).lerp(self.feedforward[ids], self.tick[ids].sign())

    def follow(self) -> None:
        """For `measure`: the step has ended at the next row."""
        self.tick.add_(1.0)
        self.now = {name: self.planned(name) for name in self._columns}

    def planned(self, name: str) -> Tensor:
        """One of `now`, for use between ticks."""
        values: Tensor = self._rows(self._columns[name], self.tick.clamp(max=len(self._inputs) - 1))
        return values

    def expired(self) -> Tensor:
        return self.tick[:, 0] >= self._end

    def advance(self) -> None:
        self._show()

    def _show(self) -> None:
        values, first = self._rows(self._inputs, self.tick.clamp(max=len(self._inputs) - 1)), 0
        for block in (*self.commands.values(), self.feedforward):
            block.copy_(values[:, first : first + block.shape[1]])
            first += block.shape[1]


def _hints(features: np.ndarray, count: int, robot: Robot) -> np.ndarray:
    """The main components of the features now and a little later, each brought near to a size of 1."""
    rows = np.arange(len(features))
    ahead = [features.take(rows + robot.ticks(robot.scaled(time, "s")), axis=0, mode="clip") for time in LOOKAHEADS]
    left, sizes, _ = np.linalg.svd(np.hstack(ahead), full_matrices=False)
    parts = left[:, :count] * len(rows) ** 0.5 * (sizes[:count] / max(sizes[0], 1e-9)) ** 0.5
    parts *= np.sign(parts[np.abs(parts).argmax(axis=0), np.arange(parts.shape[1])])  # A component's sign is arbitrary.
    return np.pad(parts, ((0, 0), (0, count - parts.shape[1])))
