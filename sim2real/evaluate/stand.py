"""Trials that begin on a stand: the policy runs while the robot is lowered, and the trial starts once it is free."""

from collections.abc import Callable
from typing import Annotated, Any

import numpy as np
import pydantic

from sim2real.physics import Simulation
from sim2real.physics.harness import AnyHarness, Assist, Stand

GRACE = 2.0  # [s] that the legs get to take the weight, after the stand could have reached its lowest
MAX_LOWERING = 120.0  # [s]


def _only_a_stand(harness: Any) -> Any:
    if isinstance(harness, Assist):
        raise ValueError("the assist acts in training only. Use harness=stand")
    return harness


OnlyStand = Annotated[AnyHarness, pydantic.AfterValidator(_only_a_stand)]


class Lowerings:
    """What the stand measured, over all the trials that it began."""

    def __init__(self) -> None:
        self._trials: list[np.ndarray] = []

    def lower(self, sim: Simulation, tick: Callable[[], object]) -> None:
        """Call `tick`, which advances `sim`, until every robot is free or has had its time."""
        harness = sim.harness
        assert harness and isinstance(harness.config, Stand)
        stand = harness.config
        # A stand that never lowers is weighed for a while, and keeps its robots through the trial.
        hang_s = GRACE if stand.hang_s is None else stand.hang_s
        travel = float(sim.arrays.qpos.numpy()[:, 2].max()) - stand.lowest_share * sim.robot.home_qpos[2]
        longest = min(travel / stand.lowering_speed, MAX_LOWERING) + GRACE + stand.fade_s
        lowering_s = 0.0 if stand.hang_s is None else longest
        hanging = []
        for count in range(1, sim.robot.ticks(hang_s + lowering_s) + 1):
            tick()
            if count * sim.robot.control_dt <= hang_s:
                hanging.append(harness.load.numpy()[:, 2].copy())
            if not harness.holding.numpy().any():
                break
        load = np.mean(hanging, axis=0) if hanging else np.full(sim.num_envs, np.nan)
        fields = (harness.weight, harness.holding, harness.held_s)
        self._trials.append(np.stack([load, *(field.numpy() for field in fields)]))

    @property
    def still_held(self) -> int:
        """The number of trials that began with the stand holding."""
        return int(np.hstack(self._trials)[2].sum())

    def summary(self) -> dict[str, float]:
        """Means over the trials. The load is the vertical one, averaged over the time of hanging."""
        load, weight, holding, held_s = np.hstack(self._trials)
        return {
            "stand_hanging_load_n": float(load.mean()),
            "robot_weight_n": float(weight.mean()),
            "stand_release_s": float(held_s[holding == 0].mean()) if not holding.all() else float("nan"),
        }
