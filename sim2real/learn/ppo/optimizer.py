"""Adam in the eigenbasis of each weight matrix's gradients.

The method is SOAP (Vyas et al., "SOAP: Improving and Stabilizing Shampoo using Adam", 2024). A robot's inputs are
strongly correlated, and plain Adam spends PPO's budget of policy change on their few large directions. With layers this
small, the rotation costs little beside the gradient.
"""

from collections.abc import Iterable
from typing import Any

import torch

MOMENTUM = 0.9
VARIANCE_MEMORY = 0.99
BASIS_EVERY = 20  # [steps]
EPSILON = 1e-8


class Soap(torch.optim.Optimizer):
    """Parameters with three axes are stacks of matrices; others get plain Adam."""

    def __init__(self, params: Iterable[torch.Tensor], lr: float) -> None:
        super().__init__(params, {"lr": lr})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for parameter in group["params"]:
                state, gradient = self.state[parameter], parameter.grad
                if not state:
                    state.update(count=0, mean=torch.zeros_like(gradient), variance=torch.zeros_like(gradient))
                state["count"] += 1
                mean = state["mean"].lerp_(gradient, 1 - MOMENTUM)
                if gradient.ndim == 3:
                    left, right = _bases(state, gradient)
                    direction = left @ _scaled(state, left.mT @ gradient @ right, left.mT @ mean @ right) @ right.mT
                else:
                    direction = _scaled(state, gradient, mean)
                unbiased = (1 - VARIANCE_MEMORY ** state["count"]) ** 0.5 / (1 - MOMENTUM ** state["count"])
                parameter.add_(direction, alpha=-group["lr"] * unbiased)


def _scaled(state: dict[str, Any], gradient: torch.Tensor, mean: torch.Tensor) -> torch.Tensor:
    return mean / state["variance"].lerp_(gradient.square(), 1 - VARIANCE_MEMORY).sqrt().add_(EPSILON)


def _bases(state: dict[str, Any], gradient: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Eigenvectors of the running G G' and G' G. Both stay sorted by eigenvalue, so the variances keep their places."""
    for side, g in (("left", gradient), ("right", gradient.mT)):
        if state["count"] == 1:
            state[f"{side}_moment"] = g.new_zeros(len(g), g.shape[1], g.shape[1])
        moment = state[f"{side}_moment"].baddbmm_(g, g.mT, beta=VARIANCE_MEMORY)
        if state["count"] % BASIS_EVERY == 1:
            state[side] = torch.linalg.eigh(moment.double()).eigenvectors.float()
    return state["left"], state["right"]
