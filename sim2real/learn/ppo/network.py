"""A ReLU network that is mirror-symmetric by construction: a mirrored input gives the mirrored output.

Every vector is split into an even part, which a mirror keeps, and an odd part, which it negates. A symmetric layer
never mixes the two, so it is two matrices of half the size and costs half as much. Without a mirror there is one part,
and this is a plain MLP. Either way it exports as a plain MLP.
"""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import nn

from sim2real.env.inputs import Inputs
from sim2real.interface import Mirror

HIDDEN_GAIN = 1.4
OUTPUT_GAIN = 0.05 * HIDDEN_GAIN


def _basis(size: int, mirror: Mirror | None) -> np.ndarray:
    """Orthonormal columns that span each part, (size, parts, width). The narrower part is padded with zeros."""
    identity = np.eye(size)
    if mirror is None:
        return identity[:, None]
    image = identity[list(mirror.source)] * np.array(mirror.sign)[:, None]
    firsts = [i for i, source in enumerate(mirror.source) if i <= source]
    parts = [[v / np.linalg.norm(v) for v in (identity + sign * image)[firsts] if v.any()] for sign in (1, -1)]
    basis = np.zeros((size, 2, max(map(len, parts))))
    for p, columns in enumerate(parts):
        basis[:, p, : len(columns)] = np.reshape(columns, (-1, size)).T
    return basis


def paired_relu(parts: torch.Tensor) -> torch.Tensor:
    """ReLU on mirror-paired units, which are held as their even and odd parts E and O, (2, ...).

    Two units with inputs E + O and E - O trade places in a mirror. With a and b their ReLUs, the pair's output has the
    even part (a + b) / 2 and the odd part (a - b) / 2.
    """
    a, b = torch.relu(parts[0] + parts[1]), torch.relu(parts[0] - parts[1])
    return torch.stack([a + b, a - b]) * 0.5


class Encoder(nn.Module):
    """Clips, centres and scales raw inputs, and splits them into parts. It has no parameters."""

    low: torch.Tensor
    high: torch.Tensor
    matrix: torch.Tensor
    offset: torch.Tensor

    def __init__(self, inputs: Inputs, symmetric: bool) -> None:
        super().__init__()
        size = len(inputs.scale)
        basis = _basis(size, inputs.mirror if symmetric else None) * inputs.scale[:, None, None]
        basis = np.pad(basis, ((0, 0), (0, 0), (0, 1)))
        offset = -np.tensordot(inputs.centre, basis, 1)
        offset[0, -1] = 1.0  # A constant even input, whose weights are the first layer's bias.
        largest = np.finfo(np.float32).max
        low, high = np.maximum(inputs.low, -largest), np.minimum(inputs.high, largest)
        for name, values in {
            "low": low,
            "high": high,
            "matrix": basis.reshape(size, -1),
            "offset": offset.ravel(),
        }.items():
            self.register_buffer(name, torch.tensor(values, dtype=torch.float32))

    @property
    def size(self) -> int:
        """The width of its output."""
        return len(self.offset)

    def restore(self, stored: Mapping[str, torch.Tensor]) -> None:
        """Take the `state_dict` of an encoder of the same inputs. Its mirror, and so its width, may be another."""
        inputs, size = len(self.low), len(stored["offset"])
        shapes = {"low": (inputs,), "high": (inputs,), "matrix": (inputs, size), "offset": (size,)}
        widest = 2 * (inputs + 1)  # Both parts are as wide as the wider one, and have a constant.
        if size > widest or any(np.shape(stored[name]) != shape for name, shape in shapes.items()):
            raise ValueError(f"The stored encoder is not one of {inputs} inputs.")
        for name, shape in shapes.items():
            setattr(self, name, self.low.new_empty(shape).copy_(stored[name]))

    def forward(self, raw: torch.Tensor) -> torch.Tensor:
        return torch.addmm(self.offset, torch.maximum(raw, self.low).clamp_max_(self.high), self.matrix)


class MirrorMlp(nn.Module):
    """From an `Encoder`'s output to `output_dim` values that transform by `mirror`; None makes a plain MLP."""

    output_basis: torch.Tensor

    def __init__(self, input_dim: int, output_dim: int, hidden: Sequence[int], mirror: Mirror | None) -> None:
        super().__init__()
        basis = _basis(output_dim, mirror)
        self.parts = basis.shape[1]
        widths = [width // self.parts for width in (input_dim, *hidden)] + [basis.shape[2]]
        self.weights = nn.ParameterList(torch.empty(self.parts, *shape) for shape in pairwise(widths))
        self.bias = nn.Parameter(torch.zeros(basis.shape[2]))  # of the output's even part
        self.register_buffer("output_basis", torch.tensor(basis.transpose(1, 2, 0), dtype=torch.float32).contiguous())
        with torch.no_grad():
            for layer, weight in enumerate(self.weights):
                for part in weight:
                    nn.init.orthogonal_(part, OUTPUT_GAIN if layer == len(hidden) else HIDDEN_GAIN)
            self.weights[0][:, -1] = 0.0

    def forward(self, encoded: torch.Tensor) -> torch.Tensor:
        return run_layers(encoded, list(self.weights), self.bias, self.output_basis)

    def output(self, parts: torch.Tensor, bias: torch.Tensor) -> torch.Tensor:
        """From the last layer's parts, side by side."""
        return _in_basis(parts, bias, self.output_basis)


def _in_basis(parts: torch.Tensor, bias: torch.Tensor, output_basis: torch.Tensor) -> torch.Tensor:
    return torch.addmm(bias @ output_basis[0], parts, output_basis.flatten(0, 1))


def run_layers(
    encoded: torch.Tensor, weights: Sequence[torch.Tensor], bias: torch.Tensor, output_basis: torch.Tensor
) -> torch.Tensor:
    """A `MirrorMlp`, given as its tensors."""
    *hidden, last = weights
    x = encoded.unflatten(1, (len(last), -1)).transpose(0, 1)
    for weight in hidden:
        x = paired_relu(x @ weight) if len(last) == 2 else (x @ weight).relu_()
    return _in_basis((x @ last).transpose(0, 1).flatten(1), bias, output_basis)


def plain_layers(
    matrix: np.ndarray, offset: np.ndarray, weights: Sequence[np.ndarray], bias: np.ndarray, output_basis: np.ndarray
) -> list[tuple[np.ndarray, np.ndarray]]:
    """An `Encoder` and a `MirrorMlp`, given as their tensors, as layers `x @ weight + bias` with ReLU between."""
    parts = len(weights[0])
    to_units = np.array([[1.0, 1.0], [1.0, -1.0]]) if parts == 2 else np.ones((1, 1))
    *hidden, last = (np.einsum("pq,pio->piqo", np.eye(parts), weight.astype(float)) for weight in weights)
    dense = [np.einsum("piqo,qu->piuo", blocks, to_units) for blocks in hidden]
    dense.append(np.einsum("piqo,qoa->pia", last, output_basis))
    dense[1:] = [np.tensordot(to_units / parts, layer, 1) for layer in dense[1:]]
    first, *others = (layer.reshape(layer.shape[0] * layer.shape[1], -1) for layer in dense)
    layers = [(matrix @ first, offset @ first), *((layer, np.zeros(layer.shape[1])) for layer in others)]
    layers[-1] = (layers[-1][0], layers[-1][1] + bias @ output_basis[0])
    return layers
