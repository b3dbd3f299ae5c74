"""rsl_rl's PPO for feed-forward networks, arranged for a CPU."""

from collections.abc import Callable
from typing import Any

import torch
from rsl_rl.models import MLPModel
from tensordict import TensorDict

from sim2real.compute.batch import native_width
from sim2real.env import Environment
from sim2real.interface import Mirror
from sim2real.learn.ppo.base import EncodedPPO
from sim2real.learn.ppo.config import AlgorithmConfig
from sim2real.learn.ppo.epochs import AutogradEpochs, Epochs, NativeEpochs, Share
from sim2real.learn.ppo.native.team import Team
from sim2real.learn.ppo.network import MirrorMlp
from sim2real.learn.ppo.optimizer import Soap
from sim2real.learn.ppo.rollout import Rollout

OPTIMIZERS: dict[str, Callable[..., torch.optim.Optimizer]] = {"soap": Soap, "adam": torch.optim.Adam}


class ThreadedPPO(EncodedPPO):
    """PPO for feed-forward networks. On a CPU, `threads` share each update, whose result does not depend on them.

    `share` is for a training over several processes: it replaces a flat gradient with the mean of theirs.
    """

    def __init__(self, env: Environment, config: AlgorithmConfig, threads: int, share: Share | None = None) -> None:
        self._team, self._share = Team(threads, native_width()) if env.device == "cpu" else None, share
        super().__init__(env, config)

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
        team, share = self._team, self._share
        self._epochs: Epochs = NativeEpochs(self, team, share) if team else AutogradEpochs(self, share)

    @property
    def parallel_seconds(self) -> float:
        """The time by the clock that all updates so far have spent where every thread works."""
        return self._team.seconds if self._team else 0.0

    def collect(self) -> None:
        if self._rollout is None:
            self._rollout = Rollout(self, self.encoders, self._env, self.tick)
        self._rollout()

    def _shuffled(self) -> torch.Tensor:
        """Drawn on the host, so that a seed gives the same mini-batches on every device."""
        return torch.randperm(self.storage.values.numel()).to(self.device)

    def update_critic_alone(self) -> None:
        """Learn what the actor earns as it is now, which also becomes its average."""
        self._epochs(self._shuffled(), with_actor=False)
        self.storage.clear()
        for key, value in self.actor.state_dict().items():
            self.average[key].copy_(value)

    def _run_epochs(self) -> dict[str, float]:
        return self._epochs(self._shuffled())
