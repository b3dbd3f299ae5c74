"""rsl_rl's PPO, arranged for a CPU.

The actor and the critic share nothing within an update, so each runs on a thread of its own with one-thread matrix
products. That is faster than splitting every small product over the cores, and the result does not depend on how many
there are. The losses are rsl_rl's, as a test shows against its own update.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch
from rsl_rl.models import MLPModel
from tensordict import TensorDict

from sim2real.compute.gemm import COLUMN_GRAIN, product
from sim2real.env import Environment
from sim2real.interface import Mirror
from sim2real.learn.ppo.activation import compile_activation
from sim2real.learn.ppo.base import EncodedPPO
from sim2real.learn.ppo.config import AlgorithmConfig
from sim2real.learn.ppo.network import MirrorMlp
from sim2real.learn.ppo.objectives import Surrogate, ValueLoss
from sim2real.learn.ppo.optimizer import Soap
from sim2real.learn.ppo.rollout import Rollout

OPTIMIZERS: dict[str, Callable[..., torch.optim.Optimizer]] = {"soap": Soap, "adam": torch.optim.Adam}


class ThreadedPPO(EncodedPPO):
    """PPO for feed-forward networks. On a CPU with more than one of `threads`, the critic works beside the actor."""

    def __init__(self, env: Environment, config: AlgorithmConfig, threads: int) -> None:
        super().__init__(env, config)
        beside = threads > 1 and env.device == "cpu"  # On CUDA, torch refuses a first `eigh` from two threads at once.
        self._worker = ThreadPoolExecutor(1, "critic", torch.set_num_threads, (1,)) if beside else None
        compile_activation()
        with torch.no_grad():
            product(torch.zeros(1, 1, 1), torch.zeros(1, 1, COLUMN_GRAIN))

    def _models(self, encoded: TensorDict, noise: dict[str, Any]) -> tuple[MLPModel, MLPModel]:
        env, config = self._env, self._config

        def model(name: str, size: int, hidden: tuple[int, ...], mirror: Mirror | None, **extra: Any) -> MLPModel:
            network = {"class_name": MirrorMlp, "hidden": hidden, "mirror": mirror if config.symmetric else None}
            return MLPModel(encoded, {name: [name]}, name, size, network_cfg=network, **extra)

        return (
            model("actor", env.num_actions, config.actor_hidden, env.sim.robot.mirror, distribution_cfg=noise),
            model("critic", 1, config.critic_hidden, Mirror.in_place(1.0)),
        )

    def _optimizer(self, model: MLPModel, learning_rate: float) -> torch.optim.Optimizer:
        return OPTIMIZERS[self._config.optimizer](model.parameters(), learning_rate)

    def _build(self) -> None:
        super()._build()
        self._rollout: Rollout | None = None
        self._objectives: tuple[Surrogate, ValueLoss] | None = None

    def _side_by_side(self, for_actor: Callable[[], Any], for_critic: Callable[[], Any]) -> tuple[Any, Any]:
        if self._worker is None:
            return for_actor(), for_critic()
        critic = self._worker.submit(for_critic)
        return for_actor(), critic.result()

    def collect(self) -> None:
        if self._rollout is None:
            self._rollout = Rollout(self, self.encoders, self._env, self.tick)
        self._rollout()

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

    def _run_epochs(self) -> dict[str, float]:
        batches, surrogate, value_loss = self._prepared()
        actor, critic = self._side_by_side(
            lambda: self._update_actor(surrogate, batches), lambda: self._update_critic(value_loss, batches)
        )
        return actor | critic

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
        return {"surrogate": sum(surrogates) / len(surrogates), "kl": divergences[-1]}

    def _update_critic(self, objective: ValueLoss, batches: list[torch.Tensor]) -> dict[str, float]:
        objective.begin()
        losses = []
        for rows in batches:
            losses.append(objective(rows))
            self._descend(self.critic_optimizer)
        return {"value": sum(losses) / len(losses)}

    def _descend(self, optimizer: torch.optim.Optimizer) -> None:
        torch.nn.utils.clip_grad_norm_(optimizer.param_groups[0]["params"], self.max_grad_norm, foreach=True)
        optimizer.step()
