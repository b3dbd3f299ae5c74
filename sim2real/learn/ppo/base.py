"""What the feed-forward and the recurrent learner share: their set-up, their learning rate and their checkpoints."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import torch
from rsl_rl.algorithms import PPO
from rsl_rl.models import MLPModel
from rsl_rl.storage import RolloutStorage
from tensordict import TensorDict

from sim2real.env import Environment
from sim2real.env.fused import Tick
from sim2real.learn.ppo.config import AlgorithmConfig
from sim2real.learn.ppo.network import Encoder

GENTLE_START = 0.025  # of the actor's learning rate, after a warm start
LEARNING_RATE_LIMITS = (1e-5, 1e-2)
RSL_RL_SETTINGS = {
    "num_learning_epochs",
    "num_mini_batches",
    "gamma",
    "lam",
    "clip_param",
    "entropy_coef",
    "max_grad_norm",
    "learning_rate",
    "desired_kl",
}


class EncodedPPO(PPO, ABC):
    """rsl_rl's PPO (Schulman et al., 2017) on observations that fixed encoders have clipped and scaled.

    It takes the environment's observations, and its models and storage hold them encoded. The actor and the critic
    have an optimizer each. Once in each iteration the actor's rate adapts to `desired_kl`, and `average`, the moving
    average of the actor that is exported, follows it. A subclass gives the models, the optimizer and the epochs.
    """

    learning_rate: float
    desired_kl: float | None

    def __init__(self, env: Environment, config: AlgorithmConfig) -> None:
        self._env, self._config = env, config
        inputs = {"actor": env.actor_inputs, "critic": env.actor_inputs.followed_by(env.privileged_inputs)}
        self.encoders = {name: Encoder(spec, config.symmetric).to(env.device) for name, spec in inputs.items()}
        self._build()

    @cached_property
    def tick(self) -> Tick:
        """The environment's, for `collect`."""
        return Tick(self._env)

    @abstractmethod
    def _models(self, encoded: TensorDict, noise: dict[str, Any]) -> tuple[MLPModel, MLPModel]:
        """An untrained actor and critic for inputs shaped like `encoded`. `noise` is the actor's `distribution_cfg`."""

    @abstractmethod
    def _optimizer(self, model: MLPModel, learning_rate: float) -> torch.optim.Optimizer:
        """The optimizer of one of the two models."""

    @abstractmethod
    def collect(self) -> None:
        """Fill the storage with one rollout, its returns and its advantages."""

    @abstractmethod
    def _run_epochs(self) -> dict[str, float]:
        """Learn from the stored rollout. Return the losses, with the last mini-batch's KL divergence as `kl`."""

    def _build(self) -> None:
        """Make the models, the storage and the optimizers anew, to fit the encoders."""
        env, config = self._env, self._config
        zeros = {name: torch.zeros(env.num_envs, encoder.size) for name, encoder in self.encoders.items()}
        encoded = TensorDict(zeros, [env.num_envs])
        noise = {"class_name": "GaussianDistribution", "init_std": config.init_std, "std_type": "log"}
        super().__init__(
            *self._models(encoded, noise),
            RolloutStorage("rl", env.num_envs, config.num_steps_per_env, encoded, [env.num_actions], env.device),
            schedule="fixed",  # rsl_rl's own schedule acts after every mini-batch, which drives the rate to its floor.
            use_clipped_value_loss=False,
            device=env.device,
            **config.model_dump(include=RSL_RL_SETTINGS),
        )
        self.optimizer = self._optimizer(self.actor, config.learning_rate)
        self.critic_optimizer = self._optimizer(self.critic, config.critic_learning_rate)
        with torch.no_grad():
            self.actor.distribution.log_std_param[env.sim.robot.head_slots] = math.log(config.init_head_std)
        self.average = {key: value.clone() for key, value in self.actor.state_dict().items()}

    def encoded(self, obs: TensorDict) -> TensorDict:
        """The models' inputs, by their names."""
        raw = {"actor": obs["actor"], "critic": torch.hstack([obs["actor"], obs["privileged"]])}
        return TensorDict({name: encoder(raw[name]) for name, encoder in self.encoders.items()}, obs.batch_size)

    def act(self, obs: TensorDict) -> torch.Tensor:
        return super().act(self.encoded(obs))

    def compute_returns(self, obs: TensorDict) -> None:
        super().compute_returns(self.encoded(obs))

    def update(self) -> tuple[dict[str, float], dict[str, float]]:
        losses = self._run_epochs()
        self.storage.clear()
        self._adapt_learning_rate(losses["kl"])
        for key, value in self.actor.state_dict().items():
            self.average[key].lerp_(value, 1 - self._config.weight_averaging)
        std = self.actor.distribution.log_std_param.detach().exp().mean().item()
        return losses, {"learning_rate": self.learning_rate, "action_std": std}

    def begin_gently(self) -> None:
        """Let the actor's rate climb to what `desired_kl` allows, where it would fall to that.

        A trained actor with little noise moves by a KL of about 5 in one iteration at the rate that suits a new one.
        """
        if self.desired_kl:
            self.optimizer.param_groups[0]["lr"] = self.learning_rate = self.learning_rate * GENTLE_START

    def _adapt_learning_rate(self, kl: float) -> None:
        if self.desired_kl:
            factor = min(max((self.desired_kl / max(kl, 1e-9)) ** 0.25, 1 / 1.5), 1.5)
            lowest, highest = LEARNING_RATE_LIMITS
            self.learning_rate = min(max(self.learning_rate * factor, lowest), highest)
            self.optimizer.param_groups[0]["lr"] = self.learning_rate

    def save(self) -> dict[str, Any]:
        extra = {
            "critic_optimizer_state_dict": self.critic_optimizer.state_dict(),
            "encoders": torch.nn.ModuleDict(self.encoders).state_dict(),
            "actor_state_dict": self.average,  # Exports read it; training goes on from the latest.
            "latest_actor": self.actor.state_dict(),
        }
        return super().save() | extra

    def load(self, loaded_dict: Mapping[str, Any], load_cfg: dict | None = None, strict: bool = True) -> bool:
        """Go on from what `save` gave, with its encoders, even if the environment now mirrors its inputs otherwise."""
        for name, encoder in self.encoders.items():
            encoder.restore({key: loaded_dict["encoders"][f"{name}.{key}"] for key in encoder.state_dict()})
        with torch.random.fork_rng(devices=[]):  # New models draw weights, and training's draws must not shift.
            self._build()
        self.critic_optimizer.load_state_dict(loaded_dict["critic_optimizer_state_dict"])
        for key, value in self.average.items():
            value.copy_(loaded_dict["actor_state_dict"][key])
        return super().load({**loaded_dict, "actor_state_dict": loaded_dict["latest_actor"]}, load_cfg, strict)
