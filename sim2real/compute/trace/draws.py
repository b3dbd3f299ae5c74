"""Random numbers in kernels.

Each is a hash of an environment's key, of how many traces have run there, and of the draw's place in its trace. So no
number depends on the threads, or on what the other environments draw.
"""

from typing import Any

import numpy as np

from sim2real.compute.batch import Batch
from sim2real.compute.trace.functions import rows_at
from sim2real.compute.trace.nodes import TWINS, Node, Untraceable
from sim2real.compute.trace.symbolic import Symbolic

# The mixer is Chris Wellons's lowbias32, from his hash prospector.
SOURCE = """
auto mix = [](U x) { x ^= x >> 16; x *= 0x7feb352du; x ^= x >> 15; x *= 0x846ca68bu; return x ^ (x >> 16); };
const U key = AT(U, KEY), turn = mix(key ^ mix(AT(U, TURN))) + key;
auto draw = [&](unsigned k) { return CONVERT((I)(mix(turn + k * 0x9e3779b9u) >> 8), V) * (1.0f / 16777216); };
"""


class Stream:
    """The generator's state, in fields."""

    def __init__(self, batch: Batch, seed: int) -> None:
        self.key, self.turn = (batch.field(f"random/{name}", 0, np.uint32) for name in ("key", "turn"))
        self.key.write(slice(None), np.random.default_rng([seed, 2]).choice(1 << 32, batch.num_envs, replace=False))


class Draws:
    """Stands in for a `np.random.Generator`. A size must have an axis for the environments."""

    def __init__(self, recorder: Any) -> None:
        self._recorder = recorder
        self.count = 0

    def random(self, size: Any) -> Symbolic:
        shape = [int(length) for length in np.atleast_1d(size)]
        axis = next((k for k, length in enumerate(shape) if length in (TWINS, self._recorder.batch.num_envs)), None)
        if axis is None:
            raise Untraceable("a random number is not drawn for each environment")
        del shape[axis]
        places = range(self.count, self.count + int(np.prod(shape)))
        self.count = places.stop
        nodes = [[Node("draw", (), env, self._recorder.segment, k) for k in places] for env in range(TWINS)]
        return Symbolic(self._recorder, np.moveaxis(np.array(nodes, object).reshape(TWINS, *shape), 0, axis))

    def uniform(self, low: Any, high: Any, size: Any) -> Any:
        low, high = (np.asarray(end) if isinstance(end, tuple | list) else end for end in (low, high))
        unit: Any = self.random(size)
        return unit * (high - low) + low

    def integers(self, low: int, high: int | None = None, size: Any = None) -> Any:
        return np.floor(self.uniform(*((0, low) if high is None else (low, high)), size))

    def normal(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        """By the Box-Muller transform."""
        radius = np.sqrt(np.log(self.uniform(1.0, 0.0, size)) * -2.0)
        return radius * np.cos(self.uniform(-np.pi, np.pi, size)) * scale + loc

    def choice(self, rows: Any, size: int) -> Symbolic:
        """One of `rows` for each environment."""
        return Symbolic(self._recorder, rows_at(rows, self.integers(len(rows), size=size).cells))
