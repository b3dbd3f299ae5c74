"""A `MirrorMlp` as a stage: it runs on a lane of environments, between their other stages."""

from math import prod

import numpy as np
import torch
import warp as wp

from sim2real.compute.batch import Batch, Field
from sim2real.compute.native import native_launch
from sim2real.learn.ppo.network import MirrorMlp

# By the batch's width: the lanes, and the sums in a tile. Lanes of two registers load each weight half as often.
TILES = {1: (1, 8), 4: (8, 6), 8: (16, 6), 16: (16, 16)}

# A tile of sums stays in registers while the inputs pass. It has the same units of each part, since a ReLU joins them.
_LAYER = """
for (int tile = 0; tile < {tiles}; ++tile) {{
    V sum[{parts}][{tile}] = {{}};
    for (int k = 0; k < {inputs}; ++k, weight += {parts} * {tile})
        EACH(p, {parts}) EACH(j, {tile}) sum[p][j] += weight[p * {tile} + j] * units[{source}][p][k];
    EACH(j, {tile}) {{
        {activation}
        EACH(p, {parts}) units[1 - {source}][p][tile * {tile} + j] = sum[p][j];
    }}
}}
"""
_RELU = {
    1: "sum[0][j] = relu(sum[0][j]);",
    2: """const V a = relu(sum[0][j] + sum[1][j]), b = relu(sum[0][j] - sum[1][j]);
          sum[0][j] = (a + b) * 0.5f; sum[1][j] = (a - b) * 0.5f;""",
}
_NETWORK = """
#define EACH(i, count) _Pragma("unroll") for (int i = 0; i < count; ++i)
auto relu = [&](V x) {{ return x < zero ? zero : x; }};
const float* weight = settings;
alignas(64) V units[2][{parts}][{widest}];
for (int k = 0; k < {parts} * {inputs}; ++k) units[0][k / {inputs}][k % {inputs}] = AT(V, k);
{layers}
for (int k = 0; k < {parts} * {outputs}; ++k)
    AT(V, {parts} * {inputs} + k) = units[{last}][k / {outputs}][k % {outputs}];
#undef EACH
"""


class Forward:
    """Write `inputs`, call `refresh` after the weights have changed, and run `stage`.

    Attributes:
        inputs: An `Encoder`'s output.
        parts: The last layer's output, before its bias and its basis.
    """

    def __init__(self, batch: Batch, network: MirrorMlp) -> None:
        self._network = network
        parts, inputs, outputs = network.parts, network.weights[0].shape[1], network.weights[-1].shape[2]
        self.inputs, self.parts = (Field(batch, np.zeros(parts * size, np.float32)) for size in (inputs, outputs))

        width, sums = TILES[batch.width]
        tiles = [min(sums // parts, weight.shape[2]) for weight in network.weights]
        shapes = [
            (-(-w.shape[2] // tile), w.shape[1], parts, tile) for w, tile in zip(network.weights, tiles, strict=True)
        ]
        packed = torch.zeros(sum(map(prod, shapes)), device=str(batch.device))
        self._packed = [
            flat.view(shape) for flat, shape in zip(packed.split([*map(prod, shapes)]), shapes, strict=True)
        ]

        activations = [_RELU[parts]] * (len(shapes) - 1) + [""]
        layers = "".join(
            _LAYER.format(tiles=count, inputs=depth, parts=parts, tile=tile, source=k % 2, activation=activations[k])
            for k, (count, depth, _, tile) in enumerate(shapes)
        )
        widest = max(inputs, *(count * tile for count, _, _, tile in shapes))
        sizes = {"parts": parts, "inputs": inputs, "outputs": outputs, "widest": widest, "last": len(shapes) % 2}
        cells = [(field, row) for field in (self.inputs, self.parts) for row in range(field.shape[0])]
        source = _NETWORK.format(layers=layers, **sizes)
        self.stage = native_launch(batch, source, cells, [], wp.from_torch(packed), width)

    @torch.no_grad()
    def refresh(self) -> None:
        for weight, packed in zip(self._network.weights, self._packed, strict=True):
            count, depth, parts, tile = packed.shape
            padded = torch.nn.functional.pad(weight, (0, count * tile - weight.shape[2]))
            packed.copy_(padded.view(parts, depth, count, tile).permute(2, 1, 0, 3))
