"""Trains Stable-Baselines3's PPO on the walking task, through the Gymnasium vector environment.

python examples/stable_baselines.py [STEPS]
"""

import sys
from typing import Any

import numpy as np
import torch
from gymnasium.vector import VectorEnv
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecEnv, VecNormalize

import sim2real


class FromGymnasium(VecEnv):
    """Stable-Baselines3 has a vector API of its own, which also resets in the same step."""

    def __init__(self, envs: VectorEnv) -> None:
        self.envs = envs
        self.rewards: list[float] = []  # the mean of each step
        self.ends: list[float] = []  # the share of the robots whose episode it ended
        super().__init__(envs.num_envs, envs.single_observation_space, envs.single_action_space)

    def reset(self) -> Any:
        return self.envs.reset(seed=self._seeds[0])[0]

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> Any:
        obs, reward, terminated, truncated, info = self.envs.step(self._actions)
        self.rewards.append(reward.mean())
        self.ends.append((terminated | truncated).mean())
        infos: list[dict] = [{} for _ in range(self.num_envs)]
        for k in np.flatnonzero(terminated | truncated):
            infos[k] = {"terminal_observation": info["final_obs"][k], "TimeLimit.truncated": truncated[k]}
        return obs, reward, terminated | truncated, infos

    def get_attr(self, attr_name: str, indices: Any = None) -> list:
        return [getattr(self.envs, attr_name)] * self.num_envs

    def env_is_wrapped(self, wrapper_class: Any, indices: Any = None) -> list[bool]:
        return [False] * self.num_envs

    def close(self) -> None:
        self.envs.close()

    def set_attr(self, *_: Any, **__: Any) -> None:
        raise TypeError("The robots are one batch, and have no attributes of their own.")

    def env_method(self, *_: Any, **__: Any) -> list:
        raise TypeError("The robots are one batch, and have no methods of their own.")


def learn(steps: int) -> tuple[np.ndarray, np.ndarray]:
    """The reward per second, and per episode, in each fifth of the training."""
    torch.set_num_threads(1)
    envs = sim2real.make_gym_env(["num_envs=256", "physics.threads=1"])
    adapter = FromGymnasium(envs)
    settings: dict[str, Any] = {"n_steps": 16, "batch_size": 512, "n_epochs": 4, "gamma": 0.97, "learning_rate": 1e-3}
    PPO("MlpPolicy", VecNormalize(adapter), policy_kwargs={"log_std_init": -1.0}, seed=0, **settings).learn(steps)
    rewards, ends = (np.array([part.mean() for part in np.array_split(x, 5)]) for x in (adapter.rewards, adapter.ends))
    return rewards / envs.env.dt, rewards / ends


if __name__ == "__main__":
    per_second, per_episode = learn(int(sys.argv[1]) if sys.argv[1:] else 1_000_000)
    print(f"Reward by fifths, per second: {per_second.round(2)}; per episode: {per_episode.round(1)}")
