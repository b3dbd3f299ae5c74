"""PPO's two losses. Called with a mini-batch's rows of the rollout, each sets its model's gradients.

A symmetric network on a CPU takes the fused form, and any other takes autograd.
"""

import math

import torch
from rsl_rl.models import MLPModel
from rsl_rl.storage import RolloutStorage

from sim2real.learn.ppo.fused import FusedGradient, can_fuse, clipped_surrogate, squared_error


class Surrogate:
    """The clipped surrogate and the entropy of a Gaussian whose width does not depend on the state."""

    def __init__(self, actor: MLPModel, storage: RolloutStorage, size: int, clip: float, entropy_coef: float) -> None:
        self._actor, self._storage, self._clip, self._entropy_coef = actor, storage, clip, entropy_coef
        self._log_std = actor.distribution.log_std_param
        self._inputs = storage.observations["actor"].flatten(0, 1)
        self._columns = [values.clone() for values in self._stored()]
        self._old_log_std, self._precision, self._d_log_std = (torch.zeros_like(self._log_std) for _ in range(3))
        self._log_peak = self._log_std.new_zeros(1)  # of the density
        arguments = (*self._columns, self._precision, self._log_peak, clip, self._d_log_std)
        fused = can_fuse(actor.mlp)
        self._fused = FusedGradient(actor.mlp, self._inputs, size, clipped_surrogate, *arguments) if fused else None

    def _stored(self) -> list[torch.Tensor]:
        s = self._storage
        columns = s.actions, s.distribution_params[0], s.actions_log_prob[..., 0], s.advantages[..., 0]
        return [values.flatten(0, 1) for values in columns]

    def begin(self) -> None:
        """Before an update's first mini-batch."""
        self._old_log_std.copy_(self._log_std.detach())
        for kept, values in zip(self._columns, self._stored(), strict=True):
            kept.copy_(values)

    def __call__(self, rows: torch.Tensor) -> tuple[float, float]:
        """Return the surrogate, and the divergence from the rollout's policy."""
        log_std = self._log_std.detach()
        torch.exp(-2 * log_std, out=self._precision)
        self._log_peak.copy_(-len(log_std) * math.log(2 * math.pi) / 2 - log_std.sum())
        self._d_log_std.fill_(-self._entropy_coef)
        surrogate, shift = self._fused(rows) if self._fused else self._by_autograd(rows)
        self._log_std.grad = self._d_log_std
        widening = log_std - self._old_log_std
        return surrogate, shift + (widening + torch.exp(-2 * widening) / 2 - 0.5).sum().item()

    def _by_autograd(self, rows: torch.Tensor) -> tuple[float, float]:
        action, old_mean, old_log_prob, advantage = (values[rows] for values in self._columns)
        mean, precision = self._actor.mlp(self._inputs[rows]), self._precision
        with torch.no_grad():
            offset = action - mean
            squared = offset.square()
            ratio = torch.exp(self._log_peak - (squared @ precision) / 2 - old_log_prob)
            gain, clipped = advantage * ratio, advantage * ratio.clamp(1 - self._clip, 1 + self._clip)
            d_log_prob = gain * (gain <= clipped) * (-1 / len(gain))
            self._d_log_std += (d_log_prob @ squared) * precision - d_log_prob.sum()
            shift = ((mean - old_mean).square_() @ precision).mean() / 2
        self._actor.mlp.zero_grad()
        mean.backward(offset.mul_(precision).mul_(d_log_prob[:, None]))
        return -torch.minimum(gain, clipped).mean().item(), shift.item()


class ValueLoss:
    """The critic's squared error on the returns."""

    def __init__(self, critic: MLPModel, storage: RolloutStorage, size: int) -> None:
        self._network, self._storage = critic.mlp, storage
        self._inputs = storage.observations["critic"].flatten(0, 1)
        self._returns = storage.returns.flatten().clone()
        fused = can_fuse(critic.mlp)
        self._fused = FusedGradient(critic.mlp, self._inputs, size, squared_error, self._returns) if fused else None

    def begin(self) -> None:
        """Before an update's first mini-batch."""
        self._returns.copy_(self._storage.returns.flatten())

    def __call__(self, rows: torch.Tensor) -> float:
        if self._fused:
            return self._fused(rows)[0]
        loss = torch.nn.functional.mse_loss(self._network(self._inputs[rows])[:, 0], self._returns[rows])
        self._network.zero_grad()
        loss.backward()
        return loss.item()
