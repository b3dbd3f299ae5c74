"""PPO's two losses over some rows of the rollout, for autograd. Nothing in them waits for a GPU."""

import math

import torch
from rsl_rl.models import MLPModel
from rsl_rl.storage import RolloutStorage


def _rows(values: torch.Tensor, rows: torch.Tensor) -> torch.Tensor:
    return values.flatten(0, 1)[rows]


def clipped_surrogate(
    actor: MLPModel, storage: RolloutStorage, rows: torch.Tensor, clip: float
) -> tuple[torch.Tensor, torch.Tensor]:
    """The loss and the actions' means, for a Gaussian whose width does not depend on the state."""
    mean, log_std = actor.mlp(_rows(storage.observations["actor"], rows)), actor.distribution.log_std_param
    log_peak = -len(log_std) * math.log(2 * math.pi) / 2 - log_std.sum()
    distance = (_rows(storage.actions, rows) - mean).square() @ torch.exp(-2 * log_std)
    ratio = torch.exp(log_peak - distance / 2 - _rows(storage.actions_log_prob, rows)[:, 0])
    advantage = _rows(storage.advantages, rows)[:, 0]
    return -torch.minimum(advantage * ratio, advantage * ratio.clamp(1 - clip, 1 + clip)).mean(), mean


@torch.no_grad()
def kl_divergence(
    old_mean: torch.Tensor, old_log_std: torch.Tensor, mean: torch.Tensor, log_std: torch.Tensor
) -> torch.Tensor:
    """The mean over the samples, from the old Gaussian to the new one."""
    widening = log_std - old_log_std
    shift = ((mean - old_mean).square() @ torch.exp(-2 * log_std)).mean() / 2
    return shift + (widening + torch.expm1(-2 * widening) / 2).sum()


def value_loss(critic: MLPModel, storage: RolloutStorage, rows: torch.Tensor) -> torch.Tensor:
    values = critic.mlp(_rows(storage.observations["critic"], rows))
    return torch.nn.functional.mse_loss(values, _rows(storage.returns, rows))
