"""PPO for an actor with a memory, on rsl_rl's recurrent model and its own update.

The actor's layers see the observation beside the LSTM's output, so it can react at once, and the memory adds what one
tick does not show. The critic is told those things, and has no memory. Gradients flow back through one rollout.
"""

import math
from collections.abc import Mapping
from typing import Annotated, Any, Self

import pydantic
import torch
from rsl_rl.algorithms import PPO
from rsl_rl.models import MLPModel, RNNModel
from rsl_rl.modules import HiddenState
from rsl_rl.storage import RolloutStorage
from rsl_rl.utils import unpad_trajectories
from tensordict import TensorDict

from sim2real.env import Environment
from sim2real.learn.ppo.mlp import RSL_RL_SETTINGS, AlgorithmConfig
from sim2real.learn.ppo.network import HIDDEN_GAIN, OUTPUT_GAIN, Encoder
from sim2real.settings import Count

MAX_WIDTH = 4096


class LstmConfig(AlgorithmConfig):
    lstm_hidden: Annotated[Count, pydantic.Field(le=MAX_WIDTH)]

    @pydantic.model_validator(mode="after")
    def _all_act(self) -> Self:
        if self.symmetric:
            raise ValueError("an LSTM is not mirror-symmetric. Use symmetric=false")
        if self.optimizer != "adam":
            raise ValueError(f"an LSTM cannot be trained with {self.optimizer}. Use optimizer=adam")
        return self


def _by_keys(values: Any) -> Any:
    return LstmConfig.parse(values) if isinstance(values, dict) and "lstm_hidden" in values else values


AnyAlgorithm = Annotated[pydantic.SerializeAsAny[AlgorithmConfig], pydantic.BeforeValidator(_by_keys)]


class LstmActor(RNNModel):
    def get_latent(
        self, obs: TensorDict, masks: torch.Tensor | None = None, hidden_state: HiddenState = None
    ) -> torch.Tensor:
        """With `masks`, `obs` holds padded trajectories that begin at `hidden_state`; without, one tick."""
        encoded = obs["actor"]
        recalled = self.rnn(encoded, masks, hidden_state)
        if masks is None:
            return torch.cat([encoded, recalled[0]], dim=-1)
        return torch.cat([unpad_trajectories(encoded, masks), recalled], dim=-1)

    def _get_latent_dim(self) -> int:
        return int(self.obs_dim + self.latent_dim)


class RecurrentPPO(PPO):
    """Takes the environment's observations; its models and storage hold them encoded."""

    def __init__(self, env: Environment, config: LstmConfig) -> None:
        inputs = {"actor": env.actor_inputs, "critic": env.actor_inputs.followed_by(env.privileged_inputs)}
        encoders = {name: Encoder(spec, symmetric=False) for name, spec in inputs.items()}
        self.encoders = torch.nn.ModuleDict(encoders).to(env.device)
        shapes = TensorDict({k: torch.zeros(env.num_envs, e.size) for k, e in encoders.items()}, [env.num_envs])
        groups = {name: [name] for name in inputs}
        actor = LstmActor(
            *(shapes, groups, "actor", env.num_actions, config.actor_hidden, "relu"),
            distribution_cfg={"class_name": "GaussianDistribution", "init_std": config.init_std, "std_type": "log"},
            rnn_hidden_dim=config.lstm_hidden,
        )
        critic = MLPModel(shapes, groups, "critic", 1, config.critic_hidden, "relu")
        for model in (actor, critic):
            layers = [layer for layer in model.mlp if isinstance(layer, torch.nn.Linear)]
            for layer in layers:
                torch.nn.init.orthogonal_(layer.weight, OUTPUT_GAIN if layer is layers[-1] else HIDDEN_GAIN)
                torch.nn.init.zeros_(layer.bias)
        with torch.no_grad():
            actor.distribution.log_std_param[env.sim.robot.head_slots] = math.log(config.init_head_std)

        super().__init__(
            actor,
            critic,
            RolloutStorage("rl", env.num_envs, config.num_steps_per_env, shapes, [env.num_actions], env.device),
            schedule="adaptive" if config.desired_kl else "fixed",
            use_clipped_value_loss=False,
            device=env.device,
            **config.model_dump(include=RSL_RL_SETTINGS),
        )
        self._remember(torch.zeros(2, 1, env.num_envs, config.lstm_hidden))
        # rsl_rl steps one optimizer, and gives all of it the adapted rate. The critic's follows, at its own rate.
        self.optimizer = torch.optim.Adam(actor.parameters(), config.learning_rate, fused=True)
        self.critic_optimizer = torch.optim.Adam(critic.parameters(), config.critic_learning_rate, fused=True)
        self.optimizer.register_step_post_hook(self._step_critic)
        self._average = {key: value.clone() for key, value in self.actor.state_dict().items()}
        self._averaging = config.weight_averaging

    def _step_critic(self, *_: Any) -> None:
        self.critic_optimizer.step()
        self.critic_optimizer.zero_grad()

    def _remember(self, memory: torch.Tensor) -> None:
        self.actor.reset(hidden_state=tuple(state.to(self.device, copy=True) for state in memory))

    def _encoded(self, obs: TensorDict) -> TensorDict:
        raw = {"actor": obs["actor"], "critic": torch.cat([obs["actor"], obs["privileged"]], dim=1)}
        return TensorDict({name: self.encoders[name](values) for name, values in raw.items()}, obs.batch_size)

    def act(self, obs: TensorDict) -> torch.Tensor:
        return super().act(self._encoded(obs))

    def compute_returns(self, obs: TensorDict) -> None:
        super().compute_returns(self._encoded(obs))

    def update(self) -> tuple[dict[str, float], dict[str, float]]:
        losses, _ = super().update()
        for key, value in self.actor.state_dict().items():
            self._average[key].lerp_(value, 1 - self._averaging)
        std = self.actor.distribution.log_std_param.detach().exp().mean().item()
        return losses, {"learning_rate": self.learning_rate, "action_std": std}

    def save(self) -> dict[str, Any]:
        extra = {
            "critic_optimizer_state_dict": self.critic_optimizer.state_dict(),
            "encoders": self.encoders.state_dict(),
            "memory": torch.stack(self.actor.get_hidden_state()),
            "actor_state_dict": self._average,  # Exports read it; training goes on from the latest.
            "latest_actor": self.actor.state_dict(),
        }
        return super().save() | extra

    def load(self, loaded_dict: Mapping[str, Any], load_cfg: dict | None = None, strict: bool = True) -> bool:
        self.encoders.load_state_dict(loaded_dict["encoders"])
        self.critic_optimizer.load_state_dict(loaded_dict["critic_optimizer_state_dict"])
        self._remember(loaded_dict["memory"])
        for key, value in self._average.items():
            value.copy_(loaded_dict["actor_state_dict"][key])
        return super().load({**loaded_dict, "actor_state_dict": loaded_dict["latest_actor"]}, load_cfg, strict)
