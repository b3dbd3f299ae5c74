"""Command calibration: a small fixed map in front of the actor, which removes the steady error in following commands.

PPO trades tracking against effort, and under exploration noise, so a policy answers each command with a bias: too fast
at a stroll, too slow at a run. Most of its error is that bias. This is iterative learning control on the command: run
the policy, fit its misses, and add them to what it is asked.

The map is `command + clip(relu(command @ directions - knots) @ weights)`. No knot is negative, so zero stays zero.
It is not mirrored: a symmetric network veers on a robot that is a little lopsided, and only the map can correct that.
"""

from collections.abc import Mapping, Sequence
from itertools import combinations, product
from typing import Any

import numpy as np
import torch

from sim2real.env.inputs import Inputs
from sim2real.evaluate import Bench
from sim2real.evaluate.held import Held
from sim2real.learn.export import export_policy
from sim2real.runtime import Policy

ROUNDS = 3
SECONDS, SETTLING = 4.5, 1.5  # on the reference robot [s]
KNOTS = (0.0, 0.12, 0.3, 0.55, 0.8)  # as shares of the trained range
RIDGE = 5e-5  # for each trial
KEPT = ("twist", "gravity_b", "height", "joint_pos", "body_contact")


def calibrate(
    networks: Mapping[str, Any], bench: Bench, trials: Sequence[Held], inputs: Inputs
) -> dict[str, torch.Tensor]:
    """The `command_map` for a checkpoint of these networks, whose actor has these inputs."""
    networks = {key: value for key, value in networks.items() if key != "command_map"}
    policy = Policy(export_policy(networks), "the checkpoint")
    layout, robot = policy.interface.layout, bench.robot
    counts = [len(held.commands[held.block]) for held in trials]
    asked = np.vstack(
        [
            layout.pack(_with_zeros(h.commands, layout.slices), np.empty((n, layout.size)))
            for h, n in zip(trials, counts, strict=True)
        ]
    )
    commands = {name: asked[:, layout.slices[name]] for name in policy.interface.sources}
    groups = np.split(np.arange(len(asked)), np.cumsum(counts)[:-1])
    maps = [_BlockMap(layout.slices[held.block], inputs, held.reach) for held in trials]
    for _ in range(ROUNDS):
        trace = bench.run(policy, lambda _: commands, np.arange(len(asked)) % 2 == 1, robot.scaled(SECONDS, "s"), KEPT)
        settled = trace[robot.ticks(robot.scaled(SETTLING, "s")) :]
        for held, group, block_map in zip(trials, groups, maps, strict=True):
            block_map.improve(asked[group], held.commands[held.block] - held.achieved(settled[:, group]))
        command_map = _joined(maps)
        policy = Policy(export_policy(networks | {"command_map": command_map}), policy.name)
    bench.loads.clear()
    return command_map


def _with_zeros(commands: Mapping[str, np.ndarray], names: Mapping[str, slice]) -> dict[str, Any]:
    return {name: commands.get(name, 0.0) for name in names}


class _BlockMap:
    """The map for the inputs at `where`. It bends along each of them, and along the diagonals of each two and three."""

    def __init__(self, where: slice, inputs: Inputs, reach: float) -> None:
        size = len(inputs.low)
        span = np.zeros(size)
        span[where] = np.maximum(-inputs.low[where], inputs.high[where])
        axes = np.eye(size)[span > 0] / span[span > 0, None]
        lines = [
            np.dot(signs, chosen) / count
            for count in (1, 2, 3)
            for chosen in combinations(axes, count)
            for signs in product((1, -1), repeat=count)
        ]
        self.directions = np.repeat(lines, len(KNOTS), axis=0).T
        self.knots = np.tile(KNOTS, len(lines))
        self.weights = np.zeros((len(self.knots), size))
        self.limit = reach * span
        self._where, self._fell = where, np.array(False)

    def improve(self, asked: np.ndarray, misses: np.ndarray) -> None:
        """`asked` is whole inputs, and `misses` the block's part of them less what was achieved, or NaN for a fall.

        The map can ask for more than the policy was trained on. A trial that has once fallen wants no correction.
        """
        self._fell = self._fell | ~np.isfinite(misses).all(axis=1)
        features = self._features(asked)
        wanted = (features @ self.weights).clip(-self.limit, self.limit)
        wanted[:, self._where] += misses
        wanted[self._fell] = 0.0
        damped = features.T @ features + RIDGE * len(asked) * np.eye(len(self.knots))
        self.weights = np.linalg.solve(damped, features.T @ wanted.clip(-self.limit, self.limit))

    def _features(self, asked: np.ndarray) -> np.ndarray:
        return np.asarray((asked @ self.directions - self.knots).clip(min=0))


def _joined(maps: Sequence[_BlockMap]) -> dict[str, torch.Tensor]:
    arrays = {
        "directions": np.hstack([each.directions for each in maps]),
        "knots": np.hstack([each.knots for each in maps]),
        "weights": np.vstack([each.weights for each in maps]),
        "limit": np.sum([each.limit for each in maps], axis=0),
    }
    return {name: torch.tensor(values, dtype=torch.float32) for name, values in arrays.items()}
