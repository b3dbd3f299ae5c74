"""Ways to behave in an environment without learning: what `audit` puts a task's reward to."""

import numpy as np
import torch
from scipy.spatial.transform import Rotation

from sim2real.env import Environment
from sim2real.learn.ppo.config import AlgorithmConfig
from sim2real.learn.teacher import Teacher
from sim2real.robot import Robot
from sim2real.robot.geometry import floor_geoms, low_points, posed
from sim2real.robot.scene import FLOOR
from sim2real.runtime import Policy

STEADIED = 0.8  # the cosine of the largest tilt at which a standing robot is still steadied
RIGHTING_RATE = 10.0  # [1/s]
# Front, back and both sides. Just short of flat, since a trunk that faces straight down has no heading.
LYING = Rotation.from_euler("yx", [(85, 0), (-85, 0), (0, 85), (0, -85)], degrees=True)
AROUND = np.mgrid[-1:1:5j, -1:1:5j].reshape(2, -1).T  # where the ground may touch a lying robot, in home heights


class Behaviour:
    """Holds the home pose, from wherever the task begins its episodes."""

    def __init__(self, env: Environment) -> None:
        self.env = env

    def begin(self, ids: np.ndarray) -> None:
        """The robots `ids` have just been put where the task begins its episodes."""

    def act(self, obs: torch.Tensor, fresh: np.ndarray) -> torch.Tensor:
        """The actions. `fresh` marks the robots whose episode has just begun."""
        return obs.new_zeros(self.env.num_envs, self.env.num_actions)


class Standing(Behaviour):
    """Holds the home pose, while a hand steadies the trunk.

    Soft servos topple at a fixed target, and balance is the first thing that a policy learns. The hand carries no
    weight, and leaves a robot that is down where it is.
    """

    def act(self, obs: torch.Tensor, fresh: np.ndarray) -> torch.Tensor:
        state, arrays = self.env.state, self.env.sim.arrays
        gravity_b = state.gravity_b.cpu().numpy()
        ids = np.flatnonzero(gravity_b[:, 2] < -STEADIED)
        w, x, y, z = arrays.qpos.read(ids)[:, 3:7].T
        qvel = arrays.qvel.read(ids)
        # It turns upright about the ground beneath it.
        qvel[:, :2] = -RIGHTING_RATE * state.home_height * 2 * np.column_stack([x * z + w * y, y * z - w * x])
        qvel[:, 3:6] = RIGHTING_RATE * gravity_b[ids][:, [1, 0, 2]] * (1, -1, 0)
        arrays.qvel.write(ids, qvel)
        return super().act(obs, fresh)


class Lying(Behaviour):
    """Begins every episode on the floor, on its front, its back or a side, and holds the home pose."""

    def __init__(self, env: Environment) -> None:
        super().__init__(env)
        self._heights = np.array([_resting_height(env.sim.robot, attitude) for attitude in LYING])

    def begin(self, ids: np.ndarray) -> None:
        sim, state = self.env.sim, self.env.state
        qpos, sides, size = sim.arrays.qpos.read(ids), ids % len(LYING), state.home_height
        heading = Rotation.from_rotvec(2 * np.arctan2(qpos[:, 6:7], qpos[:, 3:4]) * (0, 0, 1))
        qpos[:, :3] -= heading.apply((2 * size, 0, 0))  # Clear of whatever the task has put before its feet.
        ground = state.ground_under(self.env.tensor(qpos[:, None, :2] + size * AROUND)).amax(dim=1)
        qpos[:, 2] = ground.cpu().numpy() + self._heights[sides]
        qpos[:, 3:7] = (heading * LYING[sides]).as_quat(scalar_first=True)
        qpos[:, sim.robot.qpos_index] = sim.robot.home
        sim.reset(ids, qpos)


def _resting_height(robot: Robot, attitude: Rotation) -> float:
    """Of the trunk, when the home pose just touches the floor in that attitude [m]."""
    qpos, model = robot.home_qpos.copy(), robot.model
    qpos[2], qpos[3:7] = 0.0, attitude.as_quat(scalar_first=True)
    data, geoms = posed(model, qpos), floor_geoms(model, model.geom(FLOOR).id, robot.base_body)
    return -float(min(low_points(model, data, geom)[:, 2].min() for geom in geoms))


class Flailing(Behaviour):
    """An untrained policy: the learner's first exploration noise, around the home pose."""

    def __init__(self, env: Environment, algorithm: AlgorithmConfig, seed: int) -> None:
        super().__init__(env)
        self._rng = np.random.default_rng([seed, 2])
        self._std = np.full(env.num_actions, algorithm.init_std)
        self._std[env.sim.robot.head_slots] = algorithm.init_head_std

    def act(self, obs: torch.Tensor, fresh: np.ndarray) -> torch.Tensor:
        return self.env.tensor(self._rng.normal(0.0, self._std, (len(obs), len(self._std))))


class Following(Behaviour):
    """An exported policy, without exploration noise. `check_policy` must have accepted it."""

    def __init__(self, env: Environment, policy: Policy) -> None:
        super().__init__(env)
        self._teacher = Teacher(policy, env)

    def act(self, obs: torch.Tensor, fresh: np.ndarray) -> torch.Tensor:
        return self._teacher(obs, fresh)
