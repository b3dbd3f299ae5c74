"""Trials at steady commands, from which training calibrates a block of commands."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from sim2real.evaluate.bench import Trace


@dataclass(frozen=True)
class Held:
    """What `Task.calibration` returns, once for each block.

    Attributes:
        block: The command block to calibrate.
        commands: That block and any others, each (trials, size). Blocks that are left out are zero.
        achieved: Given the settled part of those trials, what each made of its command, (trials, size). It is NaN for a
            trial that does not count.
        reach: The largest correction, as a share of the trained range. The network sees that much beyond its training.
    """

    block: str
    commands: Mapping[str, np.ndarray]
    achieved: Callable[[Trace], np.ndarray]
    reach: float
