"""A mirror network's loss and gradients on a CPU, as one recorded Warp graph.

Autograd runs a mini-batch as some hundred small calls, and the actor's and the critic's threads then queue for the
interpreter. A graph replays without it, and takes the samples through all layers in chunks that stay in the cache.
The gradients are the same, as a test shows against rsl_rl's update.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
import warp as wp

from sim2real.compute.batch import kernel
from sim2real.compute.gemm import COLUMN_GRAIN, multiply_into
from sim2real.learn.ppo.activation import relu_backward_, relu_forward_
from sim2real.learn.ppo.network import MirrorMlp

CHUNK = 256  # [samples]


@kernel
def _gather(source: wp.array2d[float], rows: wp.array[int], out: wp.array2d[float]) -> None:
    i = wp.tid()
    row = rows[i]
    for j in range(out.shape[1]):
        out[i, j] = source[row, j]


@kernel
def squared_error(
    returns: wp.array[float], rows: wp.array[int], share: float, parts: wp.array3d[float], bias: wp.array[float],
    d_out: wp.array2d[float], d_bias: wp.array[float], loss: wp.array[float],
) -> None:  # fmt: skip
    """loss = mean (value - return)^2."""
    i = wp.tid()
    error = parts[0, i, 0] + parts[1, i, 0] + bias[0] - returns[rows[i]]
    d_out[i, 0] = 2.0 * share * error
    d_bias[0] = d_bias[0] + d_out[i, 0]
    loss[0] = loss[0] + share * error * error


@kernel
def clipped_surrogate(
    action: wp.array2d[float], old_mean: wp.array2d[float], old_log_prob: wp.array[float], advantage: wp.array[float],
    precision: wp.array[float], log_peak: wp.array[float], clip: float, d_log_std: wp.array[float],
    rows: wp.array[int], share: float, parts: wp.array3d[float], bias: wp.array[float],
    d_out: wp.array2d[float], d_bias: wp.array[float], loss: wp.array[float],
) -> None:  # fmt: skip
    """loss[0] = -mean min(A r, A clip(r)), with r the ratio of the densities; loss[1] is the means' part of the KL."""
    i = wp.tid()
    row = rows[i]
    distance = float(0.0)
    shift = float(0.0)
    for a in range(action.shape[1]):
        mean = parts[0, i, a] + parts[1, i, a] + bias[a]
        offset = action[row, a] - mean
        d_out[i, a] = offset
        distance += offset * offset * precision[a]
        shift += (mean - old_mean[row, a]) * (mean - old_mean[row, a]) * precision[a]
    ratio = wp.exp(log_peak[0] - 0.5 * distance - old_log_prob[row])
    gain = advantage[row] * ratio
    clipped = advantage[row] * wp.clamp(ratio, 1.0 - clip, 1.0 + clip)
    d_log_prob = wp.where(gain <= clipped, -share * gain, 0.0)
    for a in range(action.shape[1]):
        offset = d_out[i, a]
        d_mean = d_log_prob * offset * precision[a]
        d_out[i, a] = d_mean
        d_bias[a] = d_bias[a] + d_mean
        d_log_std[a] = d_log_std[a] + d_mean * offset - d_log_prob
    loss[0] = loss[0] - share * wp.min(gain, clipped)
    loss[1] = loss[1] + 0.5 * share * shift


def can_fuse(network: MirrorMlp) -> bool:
    *hidden, last = network.weights
    return last.is_cpu and network.parts == 2 and not any(weight.shape[2] % COLUMN_GRAIN for weight in hidden)


def _launch(function: wp.Kernel, count: int, *arguments: Any) -> None:
    arrays = [wp.from_torch(a.detach()) if isinstance(a, torch.Tensor) else a for a in arguments]
    wp.launch(function, count, arrays, device="cpu")


class FusedGradient:
    """The gradient of `loss`, one of the kernels above, over any `size` rows of `inputs`.

    `inputs`, the tensors in `arguments` and the network's weights are read in place at every call. Make it while no
    other thread launches kernels.
    """

    def __init__(self, network: MirrorMlp, inputs: torch.Tensor, size: int, loss: wp.Kernel, *arguments: Any) -> None:
        self._network, self._inputs = network, inputs
        self._rows = torch.zeros(size, dtype=torch.int32)
        # The output's basis is folded into the last layer, whose two parts then add up to the output.
        *hidden, last = (weight.detach() for weight in network.weights)
        self._basis = torch.nn.functional.pad(network.output_basis, (0, -network.output_basis.shape[2] % COLUMN_GRAIN))
        self._weights = [*hidden, last @ self._basis]
        self._transposes = [weight.mT.contiguous() for weight in self._weights]
        outputs = self._basis.shape[2]
        self._bias, self._d_out = torch.zeros(outputs), torch.zeros(CHUNK, outputs)
        widths = [hidden[0].shape[1], *(weight.shape[2] for weight in self._weights)]
        self._values, self._slopes = ([torch.zeros(2 * CHUNK * width) for width in widths] for _ in range(2))

        shapes = [*(weight.shape for weight in self._weights), (outputs,), (2,)]
        self._sums = torch.zeros(sum(map(math.prod, shapes)))
        *self._d_weights, self._d_bias, self._loss = (
            part.view(shape) for part, shape in zip(self._sums.split([*map(math.prod, shapes)]), shapes, strict=True)
        )
        self._judge: Callable[..., None] = lambda count, *common: _launch(loss, count, *arguments, *common)
        chunks = [partial(self._chunk, rows, 1 / size) for rows in self._rows.split(CHUNK)]
        chunks[0]()  # Compiles, which is not allowed during a capture.
        with wp.ScopedCapture("cpu", force_module_load=False) as capture:
            for chunk in chunks:
                chunk()
        self._graph = capture.graph

    def _chunk(self, rows: torch.Tensor, share: float) -> None:
        count = len(rows)
        values, slopes = (
            [flat[: len(flat) // CHUNK * count].view(2, count, -1) for flat in kept]
            for kept in (self._values, self._slopes)
        )
        encoded = values[0].view(count, -1)
        _launch(_gather, count, self._inputs, rows, encoded)
        values[0] = encoded.view(count, 2, -1).transpose(0, 1)
        for layer, weight in enumerate(self._weights):
            if layer:
                relu_forward_(values[layer])
            multiply_into(values[layer], weight, values[layer + 1])

        self._judge(count, rows, share, values[-1], self._bias, self._d_out, self._d_bias, self._loss)
        slopes[-1] = self._d_out[:count].expand(2, -1, -1)
        for layer in reversed(range(len(self._weights))):
            multiply_into(values[layer].mT, slopes[layer + 1], self._d_weights[layer], add=True)
            if layer:
                multiply_into(slopes[layer + 1], self._transposes[layer], slopes[layer])
                relu_backward_(values[layer], slopes[layer])

    @torch.no_grad()
    def __call__(self, rows: torch.Tensor) -> list[float]:
        """Set the network's gradients, and return the kernel's two losses."""
        network = self._network
        *hidden, last = network.weights
        self._rows.copy_(rows)
        self._sums.zero_()
        torch.bmm(last, self._basis, out=self._weights[-1])
        torch.mv(self._basis[0].T, network.bias, out=self._bias)
        for weight, transpose in zip(self._weights[1:], self._transposes[1:], strict=True):
            transpose.copy_(weight.mT)
        wp.capture_launch(self._graph)
        for weight, gradient in zip(hidden, self._d_weights, strict=False):
            weight.grad = gradient
        last.grad, network.bias.grad = self._d_weights[-1] @ self._basis.mT, self._basis[0] @ self._d_bias
        return self._loss.tolist()
