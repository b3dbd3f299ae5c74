"""The epochs of one update, in two forms that agree: a kernel for a CPU, and autograd for any device.

Both take the rollout's rows in a given order, in mini-batches of equal size as rsl_rl's are: a remainder is left out.
The losses are rsl_rl's, as a test shows against its own update.
"""

from collections.abc import Callable
from typing import Any, Protocol

import torch
from rsl_rl.storage import RolloutStorage

from sim2real.learn.ppo.base import EncodedPPO
from sim2real.learn.ppo.native.model import NativeModel
from sim2real.learn.ppo.native.team import Team
from sim2real.learn.ppo.objectives import clipped_surrogate, kl_divergence, value_loss

Share = Callable[[torch.Tensor], None]  # Replaces a flat gradient with its mean over all processes.


class Epochs(Protocol):
    def __call__(self, order: torch.Tensor, with_actor: bool = True) -> dict[str, float]:
        """Train the critic, and the actor if asked. Return their mean losses, and the last mini-batch's `kl`."""


class NativeEpochs:
    """For the models and optimizers that `ppo` has now. The result does not depend on the team's size."""

    def __init__(self, ppo: EncodedPPO, team: Team, share: Share | None = None) -> None:
        self._ppo, self._team, self._share = ppo, team, share
        self._actor = NativeModel(ppo.actor, ppo.optimizer, team.threads, team.width)
        self._critic = NativeModel(ppo.critic, ppo.critic_optimizer, team.threads, team.width)

    def __call__(self, order: torch.Tensor, with_actor: bool = True) -> dict[str, float]:
        ppo, storage = self._ppo, self._ppo.storage
        losses = {self._actor: self._surrogate(storage)} if with_actor else {}
        losses[self._critic] = {"inputs": storage.observations["critic"], "targets": storage.returns}
        steps = ppo.num_learning_epochs * ppo.num_mini_batches
        for model, loss in losses.items():
            model.begin(order, ppo.num_mini_batches, steps, loss | {"max_grad_norm": ppo.max_grad_norm})
        self._team.update(list(losses), self._share)
        actor = dict(zip(("surrogate", "kl"), self._actor.finish(), strict=True)) if with_actor else {}
        return actor | {"value": self._critic.finish()[0]}

    def _surrogate(self, storage: RolloutStorage) -> dict[str, Any]:
        return {
            "inputs": storage.observations["actor"],
            "targets": storage.advantages,
            "actions": storage.actions,
            "old_mean": storage.distribution_params[0],
            "old_log_prob": storage.actions_log_prob,
            "old_log_std": self._ppo.actor.distribution.log_std_param.detach().clone(),
            "clip": self._ppo.clip_param,
            "entropy_coef": self._ppo.entropy_coef,
        }


class AutogradEpochs:
    """It reads its results back once, at the end, so that a GPU's queue stays full."""

    def __init__(self, ppo: EncodedPPO, share: Share | None = None) -> None:
        self._ppo, self._share = ppo, share

    def __call__(self, order: torch.Tensor, with_actor: bool = True) -> dict[str, float]:
        ppo = self._ppo
        size = len(order) // ppo.num_mini_batches
        batches = list(order.split(size)[: ppo.num_mini_batches]) * ppo.num_learning_epochs
        results = (self._train_actor(batches) if with_actor else {}) | self._train_critic(batches)
        return dict(zip(results, torch.stack(list(results.values())).tolist(), strict=True))

    def _train_actor(self, batches: list[torch.Tensor]) -> dict[str, torch.Tensor]:
        ppo, log_std = self._ppo, self._ppo.actor.distribution.log_std_param
        old_mean, old_log_std = ppo.storage.distribution_params[0].flatten(0, 1), log_std.detach().clone()
        losses = []
        for step, rows in enumerate(batches, 1):
            loss, mean = clipped_surrogate(ppo.actor, ppo.storage, rows, ppo.clip_param)
            if step == len(batches):
                kl = kl_divergence(old_mean[rows], old_log_std, mean, log_std)
            self._descend(ppo.optimizer, loss - ppo.entropy_coef * log_std.sum())  # The entropy, less a constant.
            losses.append(loss.detach())
        return {"surrogate": torch.stack(losses).mean(), "kl": kl}

    def _train_critic(self, batches: list[torch.Tensor]) -> dict[str, torch.Tensor]:
        ppo, losses = self._ppo, []
        for rows in batches:
            loss = value_loss(ppo.critic, ppo.storage, rows)
            self._descend(ppo.critic_optimizer, loss)
            losses.append(loss.detach())
        return {"value": torch.stack(losses).mean()}

    def _descend(self, optimizer: torch.optim.Optimizer, loss: torch.Tensor) -> None:
        parameters = optimizer.param_groups[0]["params"]
        optimizer.zero_grad()
        loss.backward()
        if self._share:
            flat = torch.cat([parameter.grad.flatten() for parameter in parameters])
            self._share(flat)
            for parameter, mean in zip(parameters, flat.split([p.numel() for p in parameters]), strict=True):
                parameter.grad.copy_(mean.view(parameter.shape))
        torch.nn.utils.clip_grad_norm_(parameters, self._ppo.max_grad_norm, foreach=True)
        optimizer.step()
