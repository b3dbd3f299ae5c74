"""ReLU on mirror-paired units that are held as their even and odd parts.

A pair of units with inputs E + O and E - O trade places in a mirror. With a and b their ReLUs, the pair's output has
the even part (a + b) / 2 and the odd part (a - b) / 2.
"""

from typing import Any

import torch
import warp as wp

from sim2real.compute.batch import kernel


def paired_relu_reference(parts: torch.Tensor) -> torch.Tensor:
    """`parts` is (2, ...): even, odd."""
    a, b = torch.relu(parts[0] + parts[1]), torch.relu(parts[0] - parts[1])
    return torch.stack([a + b, a - b]) * 0.5


@kernel
def _forward(even: wp.array[float], odd: wp.array[float]) -> None:
    i = wp.tid()
    a = wp.max(even[i] + odd[i], 0.0)
    b = wp.max(even[i] - odd[i], 0.0)
    even[i] = (a + b) * 0.5
    odd[i] = (a - b) * 0.5


@kernel
def _backward(even: wp.array[float], odd: wp.array[float], d_even: wp.array[float], d_odd: wp.array[float]) -> None:
    """From the outputs: even + odd is a, and even - odd is b."""
    i = wp.tid()
    d_a = wp.where(even[i] + odd[i] > 0.0, d_even[i] + d_odd[i], 0.0)
    d_b = wp.where(even[i] - odd[i] > 0.0, d_even[i] - d_odd[i], 0.0)
    d_even[i] = (d_a + d_b) * 0.5
    d_odd[i] = (d_a - d_b) * 0.5


def _launch(function: wp.Kernel, *tensors: torch.Tensor) -> None:
    halves = [wp.from_torch(half) for tensor in tensors for half in tensor.detach().view(2, -1)]
    wp.launch(function, tensors[0].numel() // 2, halves, device="cpu")


def relu_forward_(parts: torch.Tensor) -> None:
    _launch(_forward, parts)


def relu_backward_(outputs: torch.Tensor, gradient: torch.Tensor) -> None:
    _launch(_backward, outputs, gradient)


class _InPlace(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, parts: torch.Tensor) -> torch.Tensor:
        relu_forward_(parts)
        ctx.mark_dirty(parts)
        ctx.save_for_backward(parts)
        return parts

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> torch.Tensor:
        gradient = gradient.contiguous()
        relu_backward_(ctx.saved_tensors[0], gradient)
        return gradient


def paired_relu_(parts: torch.Tensor) -> torch.Tensor:
    """The same in one pass on the CPU. It overwrites `parts`, and its result's gradient: use both in one place only."""
    return _InPlace.apply(parts) if parts.is_cpu else paired_relu_reference(parts)


def compile_activation() -> None:
    """Before threads use it, since Warp compiles on first use."""
    parts = torch.zeros(2, 1)
    relu_forward_(parts)
    relu_backward_(parts, parts.clone())
