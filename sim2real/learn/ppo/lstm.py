"""PPO for an actor with a memory, on rsl_rl's recurrent model and its own update.

The actor's layers see the observation beside the LSTM's output, so it can react at once, and the memory adds what one
tick does not show. The critic is told those things, and has no memory. Gradients flow back through one rollout.
"""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Annotated, Any, Self

import pydantic
import torch
from rsl_rl.algorithms import PPO
from rsl_rl.models import MLPModel, RNNModel
from rsl_rl.modules import HiddenState
from rsl_rl.utils import unpad_trajectories
from tensordict import TensorDict

from sim2real.learn.ppo.base import EncodedPPO
from sim2real.learn.ppo.config import AlgorithmConfig
from sim2real.learn.ppo.network import HIDDEN_GAIN, OUTPUT_GAIN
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


class RecurrentPPO(EncodedPPO):
    """PPO for an `LstmActor`. It takes an `LstmConfig`."""

    _config: LstmConfig

    def _models(self, encoded: TensorDict, noise: dict[str, Any]) -> tuple[MLPModel, MLPModel]:
        config, groups = self._config, {name: [name] for name in self.encoders}
        actor = LstmActor(
            *(encoded, groups, "actor", self._env.num_actions, config.actor_hidden, "relu"),
            distribution_cfg=noise,
            rnn_hidden_dim=config.lstm_hidden,
        )
        critic = MLPModel(encoded, groups, "critic", 1, config.critic_hidden, "relu")
        for model in (actor, critic):
            layers = [layer for layer in model.mlp if isinstance(layer, torch.nn.Linear)]
            for layer in layers:
                torch.nn.init.orthogonal_(layer.weight, OUTPUT_GAIN if layer is layers[-1] else HIDDEN_GAIN)
                torch.nn.init.zeros_(layer.bias)
        return actor, critic

    def _optimizer(self, model: MLPModel, learning_rate: float) -> torch.optim.Optimizer:
        return torch.optim.Adam(model.parameters(), learning_rate, fused=True)

    def _build(self) -> None:
        super()._build()
        self._remember(torch.zeros(2, 1, self._env.num_envs, self._config.lstm_hidden))
        self.optimizer.register_step_post_hook(self._step_critic)  # rsl_rl's update steps only one optimizer.

    def _step_critic(self, *_: Any) -> None:
        self.critic_optimizer.step()
        self.critic_optimizer.zero_grad()

    def _remember(self, memory: torch.Tensor) -> None:
        self.actor.reset(hidden_state=tuple(state.to(self.device, copy=True) for state in memory))

    @cached_property
    def _advance(self) -> Callable[[], None]:
        return self._env.sim.batch.program(self.tick.stages)

    @torch.no_grad()
    def collect(self) -> None:
        env, tick, obs = self._env, self.tick, self._env.get_observations()
        tick.begin()
        for _ in range(self.storage.num_transitions_per_env):
            tick.action.torch().copy_(self.act(obs))
            self._advance()
            obs, extras = env.get_observations(), {"time_outs": tick.timed_out.torch()}
            self.process_env_step(obs, tick.reward.torch(), tick.done.torch() > 0, extras)
        self.compute_returns(obs)
        tick.settle(self.storage.num_transitions_per_env)

    def _run_epochs(self) -> dict[str, float]:
        losses, _ = PPO.update(self)
        # The actor still holds its distribution over the last mini-batch, which is the last environments' rollouts.
        new = tuple(values.detach() for values in self.actor.output_distribution_params)
        old = tuple(values[:, -new[0].shape[1] :] for values in self.storage.distribution_params)
        return losses | {"kl": self.actor.get_kl_divergence(old, new).mean().item()}

    def save(self) -> dict[str, Any]:
        return super().save() | {"memory": torch.stack(self.actor.get_hidden_state())}

    def load(self, loaded_dict: Mapping[str, Any], load_cfg: dict | None = None, strict: bool = True) -> bool:
        resumes = super().load(loaded_dict, load_cfg, strict)
        self._remember(loaded_dict["memory"])
        return resumes
