"""The settings that every form of PPO takes, under `algorithm`."""

from typing import Annotated, Literal, Self

import pydantic

from sim2real.settings import Count, NonNegative, Positive, Settings, Share

HALVINGS = 3  # of `desired_kl`, at most, so that a long run goes on learning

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
            return float(self.desired_kl * 0.5 ** min(steps / self.kl_half_life, HALVINGS))
        return self.desired_kl
