"""The training environment behind Gymnasium's vector API, for other learners."""

import copy
from typing import Any

import numpy as np
import torch
from gymnasium.spaces import Box
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from sim2real.env.config import TaskConfig
from sim2real.env.environment import Environment
from sim2real.errors import InputError
from sim2real.physics import Simulation


class _Episodes(Environment):
    """Keeps the last observation of the episodes that end, and begins episodes on request."""

    def _begin_episodes(self, ids: np.ndarray) -> None:
        with self.chain.unchanged():
            self._observe()
        self.final = self.get_observations()
        super()._begin_episodes(ids)

    def restart(self, ids: np.ndarray) -> None:
        """The other robots keep their observations."""
        before, others = self.get_observations(), np.setdiff1d(np.arange(self.num_envs), ids).tolist()
        super()._begin_episodes(ids)
        with self.chain.unchanged(others):
            self._observe()
        for group, values in self.observations.items():
            values[others] = before[group][others]

    def reseed(self, seed: int) -> None:
        self.sim.rng, self.rng = np.random.default_rng(seed), np.random.default_rng([seed, 1])


class GymEnvironment(VectorEnv):
    """A task on a batch of simulated robots, as a `gymnasium.vector.VectorEnv` on NumPy arrays.

    An observation is what the robot's policy sees, in SI units, and `info["privileged"]` is what only a critic does. An
    episode that ends is reset in the same step, and its last observation is in `info["final_obs"]`. The task's
    curriculum advances as it does in training.

    Attributes:
        env: The `Environment` inside. Its `interface` names the observation's blocks.
    """

    metadata: dict[str, Any] = {"autoreset_mode": AutoresetMode.SAME_STEP, "render_modes": []}

    def __init__(self, sim: Simulation, config: TaskConfig, seed: int = 0) -> None:
        self.env = env = _Episodes(sim, config, seed)
        self.num_envs = env.num_envs
        self.single_observation_space = Box(-np.inf, np.inf, (env.interface.layout.size,), np.float32)
        self.single_action_space = Box(-config.action_clip, config.action_clip, (env.num_actions,), np.float32)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self._start = copy.deepcopy(env.state_dict())

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[np.ndarray, dict]:
        """Begin new episodes: everywhere, or where `options["reset_mask"]` is true.

        A `seed` also puts the curriculum back to its start, so that all that follows can be repeated.
        """
        others = dict(options or {})
        mask = np.asarray(others.pop("reset_mask", np.ones(self.num_envs, bool)))
        if others or mask.shape != (self.num_envs,) or mask.dtype != bool:
            raise InputError(f"The only option of reset is reset_mask. Give it as {self.num_envs} booleans.")
        super().reset(seed=seed)
        if seed is not None:
            if mask.all():
                self.env.load_state_dict(self._start)
            self.env.reseed(seed)
        if mask.any():
            self.env.restart(np.flatnonzero(mask))
        return self._shown(self.env.get_observations(), np.ones(self.num_envs, bool))

    def step(self, actions: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, dict]:
        """Advance every robot by one control tick."""
        if np.shape(actions) != self.action_space.shape:
            raise InputError(f"The actions have the shape {np.shape(actions)}. Give them as {self.action_space.shape}.")
        with torch.no_grad():
            observations, reward, done, extras = self.env.step(self.env.tensor(actions))
        ended, truncated = _numpy(done), _numpy(extras["time_outs"])
        observation, info = self._shown(observations, np.ones(self.num_envs, bool))
        if ended.any():
            last, last_info = self._shown(self.env.final, ended)
            final = np.full(self.num_envs, None, object)
            for k in np.flatnonzero(ended):
                final[k] = last[k]
            info |= {"final_obs": final, "_final_obs": ended, "final_info": last_info, "_final_info": ended.copy()}
        return observation, _numpy(reward).astype(np.float64), ended & ~truncated, truncated, info

    @staticmethod
    def _shown(observations: Any, mask: np.ndarray) -> tuple[np.ndarray, dict[str, Any]]:
        """An episode that diverged ends on numbers that no learner could use. They are shown as zeros."""
        actor, privileged = (_numpy(observations[group].nan_to_num(0.0, 0.0, 0.0)) for group in ("actor", "privileged"))
        return actor, {"privileged": privileged, "_privileged": mask.copy()}


def _numpy(values: torch.Tensor) -> np.ndarray:
    return np.ascontiguousarray(values.cpu().numpy())
