"""rsl_rl's PPO, arranged for a CPU.

The actor and the critic share nothing within an update, so each runs on a thread of its own with one-thread matrix
products. That is faster than splitting every small product over the cores, and the result does not depend on how many
there are. The losses are rsl_rl's, as a test shows against its own update.
"""

import math
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, Any, Literal, Self

import pydantic
import torch
from rsl_rl.algorithms import PPO
from rsl_rl.models import MLPModel
from rsl_rl.storage import RolloutStorage
from tensordict import TensorDict

from sim2real.compute.gemm import COLUMN_GRAIN, product
from sim2real.env import Environment
from sim2real.interface import Mirror
from sim2real.learn.ppo.activation import compile_activation
from sim2real.learn.ppo.network import Encoder, MirrorMlp
from sim2real.learn.ppo.objectives import Surrogate, ValueLoss
from sim2real.learn.ppo.optimizer import Soap
from sim2real.settings import Count, NonNegative, Positive, Settings, Share

LEARNING_RATE_LIMITS = (1e-5, 1e-2)
OPTIMIZERS: dict[str, Any] = {"soap": Soap, "adam": torch.optim.Adam}
Widths = Annotated[tuple[Count, ...], pydantic.Field(min_length=1)]


class AlgorithmConfig(Settings):
    num_steps_per_env: Count  # in each iteration
    num_learning_epochs: Count
    num_mini_batches: Count
    gamma: Share
    lam: Share
    clip_param: Positive
    entropy_coef: NonNegative
    max_grad_norm: Positive
    learning_rate: Positive  # the actor's, at the start
    desired_kl: Positive | None  # The actor's rate adapts to it; null holds the rate.
    kl_half_life: Count | None = None  # The steps after which `desired_kl` has halved; null holds it.
    critic_learning_rate: Positive
    optimizer: Literal["soap", "adam"]
    weight_averaging: Annotated[float, pydantic.Field(ge=0, lt=1)]  # The exported actor's memory, per iteration.
    init_std: Positive  # of the exploration noise
    init_head_std: Positive  # the same on the head's joints
    actor_hidden: Widths
    critic_hidden: Widths
    symmetric: bool  # Mirror-symmetric networks. A robot that is not symmetric needs false.

    @pydantic.model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.symmetric and any(width % 2 for width in self.actor_hidden + self.critic_hidden):
            raise ValueError("a symmetric network's units come in pairs. Use even widths, or symmetric=false")
        if self.kl_half_life and not self.desired_kl:
            raise ValueError("kl_half_life would do nothing without desired_kl. Set both, or kl_half_life=null")
        return self

    def desired_kl_at(self, steps: int) -> float | None:
        if self.desired_kl and self.kl_half_life:
            return float(self.desired_kl * 0.5 ** (steps / self.kl_half_life))
        return self.desired_kl


@torch.no_grad()
def collect(ppo: PPO, env: Environment) -> None:
    """Fill the learner's storage with one rollout."""
    obs = env.get_observations()
    for _ in range(ppo.storage.num_transitions_per_env):
        obs, rewards, dones, extras = env.step(ppo.act(obs))
        ppo.process_env_step(obs, rewards, dones, extras)
    ppo.compute_returns(obs)


class ThreadedPPO(PPO):
    """Takes the environment's observations; its models and storage hold them encoded."""

    learning_rate: float
    desired_kl: Any

    def __init__(self, env: Environment, config: AlgorithmConfig, threads: int) -> None:
        inputs = {"actor": env.actor_inputs, "critic": env.actor_inputs.followed_by(env.privileged_inputs)}
        encoders = {name: Encoder(spec, config.symmetric) for name, spec in inputs.items()}
        self.encoders = torch.nn.ModuleDict(encoders).to(env.device)
        shapes = TensorDict({k: torch.zeros(env.num_envs, e.size) for k, e in encoders.items()}, [env.num_envs])

        def model(name: str, size: int, hidden: tuple[int, ...], mirror: Mirror | None, **extra: Any) -> MLPModel:
            network = {"class_name": MirrorMlp, "hidden": hidden, "mirror": mirror if config.symmetric else None}
            return MLPModel(shapes, {name: [name]}, name, size, network_cfg=network, **extra)

        noise = {"class_name": "GaussianDistribution", "init_std": config.init_std, "std_type": "log"}
        super().__init__(
            model("actor", env.num_actions, config.actor_hidden, env.sim.robot.mirror, distribution_cfg=noise),
            model("critic", 1, config.critic_hidden, Mirror.in_place(1.0)),
            RolloutStorage("rl", env.num_envs, config.num_steps_per_env, shapes, [env.num_actions], env.device),
            schedule="adaptive" if config.desired_kl else "fixed",
            use_clipped_value_loss=False,
            device=env.device,
            **config.model_dump(include=RSL_RL_SETTINGS),
        )
        optimizer = OPTIMIZERS[config.optimizer]
        self.optimizer = optimizer(self.actor.parameters(), config.learning_rate)
        self.critic_optimizer = optimizer(self.critic.parameters(), config.critic_learning_rate)
        with torch.no_grad():
            self.actor.distribution.log_std_param[env.sim.robot.head_slots] = math.log(config.init_head_std)
        self.average = {key: value.clone() for key, value in self.actor.state_dict().items()}
        self._averaging = config.weight_averaging
        self._worker = ThreadPoolExecutor(1, "critic", torch.set_num_threads, (1,)) if threads > 1 else None
        compile_activation()
        with torch.no_grad():
            product(torch.zeros(1, 1, 1), torch.zeros(1, 1, COLUMN_GRAIN))
        self._objectives: tuple[Surrogate, ValueLoss] | None = None

    def _side_by_side(self, for_actor: Callable[[], Any], for_critic: Callable[[], Any]) -> tuple[Any, Any]:
        if self._worker is None:
            return for_actor(), for_critic()
        critic = self._worker.submit(for_critic)
        return for_actor(), critic.result()

    def _encoded(self, name: str, obs: TensorDict) -> dict[str, torch.Tensor]:
        raw = obs["actor"] if name == "actor" else torch.cat([obs["actor"].T, obs["privileged"].T]).T
        return {name: self.encoders[name](raw)}

    def act(self, obs: TensorDict) -> torch.Tensor:
        step = self.transition

        def sample() -> dict[str, torch.Tensor]:
            encoded = self._encoded("actor", obs)
            step.actions = self.actor(encoded, stochastic_output=True)
            step.actions_log_prob = self.actor.get_output_log_prob(step.actions)
            step.distribution_params = self.actor.output_distribution_params
            return encoded

        @torch.no_grad()
        def value() -> dict[str, torch.Tensor]:
            encoded = self._encoded("critic", obs)
            step.values = self.critic(encoded)
            return encoded

        actor, critic = self._side_by_side(sample, value)
        step.observations = TensorDict(actor | critic, obs.batch_size)
        return step.actions

    def compute_returns(self, obs: TensorDict) -> None:
        super().compute_returns(self._encoded("critic", obs))

    def _prepared(self) -> tuple[list[torch.Tensor], Surrogate, ValueLoss]:
        batches = self._mini_batches(torch.randperm(self.storage.values.numel(), device=self.device))
        if self._objectives is None:  # The storage is whole only after a rollout.
            self._objectives = (
                Surrogate(self.actor, self.storage, len(batches[0]), self.clip_param, self.entropy_coef),
                ValueLoss(self.critic, self.storage, len(batches[0])),
            )
        return batches, *self._objectives

    def update_critic_alone(self) -> None:
        """Learn what the actor earns as it is now, which also becomes its average."""
        batches, _, value_loss = self._prepared()
        self._update_critic(value_loss, batches)
        self.storage.clear()
        for key, value in self.actor.state_dict().items():
            self.average[key].copy_(value)

    def update(self) -> tuple[dict[str, float], dict[str, float]]:
        batches, surrogate, value_loss = self._prepared()
        actor, critic = self._side_by_side(
            lambda: self._update_actor(surrogate, batches), lambda: self._update_critic(value_loss, batches)
        )
        self.storage.clear()
        for key, value in self.actor.state_dict().items():
            self.average[key].lerp_(value, 1 - self._averaging)
        std = self.actor.distribution.log_std_param.detach().exp().mean().item()
        return actor | critic, {"learning_rate": self.learning_rate, "action_std": std}

    def _mini_batches(self, order: torch.Tensor) -> list[torch.Tensor]:
        """Of equal size, as rsl_rl's are: a remainder is left out."""
        size = len(order) // self.num_mini_batches
        return list(order.split(size)[: self.num_mini_batches]) * self.num_learning_epochs

    def _update_actor(self, objective: Surrogate, batches: list[torch.Tensor]) -> dict[str, float]:
        objective.begin()
        losses = []
        for rows in batches:
            losses.append(objective(rows))
            self._descend(self.optimizer)
        surrogates, divergences = zip(*losses, strict=True)
        self._adapt_learning_rate(divergences[-1])
        return {"surrogate": sum(surrogates) / len(surrogates), "kl": divergences[-1]}

    def _update_critic(self, objective: ValueLoss, batches: list[torch.Tensor]) -> dict[str, float]:
        objective.begin()
        losses = []
        for rows in batches:
            losses.append(objective(rows))
            self._descend(self.critic_optimizer)
        return {"value": sum(losses) / len(losses)}

    def _adapt_learning_rate(self, kl: float) -> None:
        if self.schedule == "adaptive":
            factor = min(max((self.desired_kl / max(kl, 1e-9)) ** 0.25, 1 / 1.5), 1.5)
            lowest, highest = LEARNING_RATE_LIMITS
            self.learning_rate = min(max(self.learning_rate * factor, lowest), highest)
            self.optimizer.param_groups[0]["lr"] = self.learning_rate

    def _descend(self, optimizer: torch.optim.Optimizer) -> None:
        torch.nn.utils.clip_grad_norm_(optimizer.param_groups[0]["params"], self.max_grad_norm, foreach=True)
        optimizer.step()

    def save(self) -> dict[str, Any]:
        extra = {
            "critic_optimizer_state_dict": self.critic_optimizer.state_dict(),
            "encoders": self.encoders.state_dict(),
        }
        # Exports read the averaged actor; training goes on from the latest.
        return super().save() | extra | {"actor_state_dict": self.average, "latest_actor": self.actor.state_dict()}

    def load(self, loaded_dict: Mapping[str, Any], load_cfg: dict | None = None, strict: bool = True) -> bool:
        self.encoders.load_state_dict(loaded_dict["encoders"])
        self.critic_optimizer.load_state_dict(loaded_dict["critic_optimizer_state_dict"])
        for key, value in self.average.items():
            value.copy_(loaded_dict["actor_state_dict"][key])
        return super().load({**loaded_dict, "actor_state_dict": loaded_dict["latest_actor"]}, load_cfg, strict)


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
