"""The velocity_rough task: the velocity task on a terrain, where each robot moves up and down the levels on its own."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from sim2real.robot.terrain import Terrain
from sim2real.settings import Share

from ..velocity.task import VelocityConfig, VelocityTask
from .scorecard import ON_ROUGH_GROUND, velocity_rough_scorecard

if TYPE_CHECKING:
    from torch import Tensor

    from sim2real.env import Environment

HEADROOM = 1.3  # The highest level of training is this much rougher than the ground that a policy is judged on.
TRIAL_SEED = 20_261_001  # of the blocks there


class VelocityRoughConfig(VelocityConfig):
    training_only: ClassVar = (*VelocityConfig.training_only, "promote_at", "demote_at")

    terrain: Terrain
    promote_at: Share  # An episode without a fall that followed this share of its commands leads a level up.
    demote_at: Share  # One that fell, or followed less than this, leads a level down.

    def judged(self) -> dict[str, Any]:
        return super().judged() | {"terrain": self.trial_scenery().plain()}

    def scenery(self) -> Terrain:
        return self.terrain

    def trial_scenery(self) -> Terrain:
        """One level of each kind that is trained on."""
        own = self.terrain
        sizes = {name: round(getattr(own, name) / HEADROOM, 6) for name in ("step_height", "slope")}
        return own.model_copy(
            update=sizes | {"kinds": tuple(dict.fromkeys(own.kinds)), "levels": 1, "seed": TRIAL_SEED}
        )


class VelocityRoughTask(VelocityTask):
    """All robots begin on the lowest level. One that masters the highest goes on at a random one."""

    Config = VelocityRoughConfig
    scorecard = staticmethod(velocity_rough_scorecard)
    probe = ON_ROUGH_GROUND

    def __init__(self, env: Environment, config: VelocityRoughConfig) -> None:
        super().__init__(env, config)
        self.level = env.buffer("terrain_level", 1)[:, 0]
        # Over the episode: the distance asked for and the distance missed [m], and whether it has fallen.
        self._record = env.buffer("terrain_record", 3)

    def place(self, ids: np.ndarray, qpos: np.ndarray) -> np.ndarray:
        c, rng = self.config, self.env.rng
        asked, missed, fell = self._record[ids].cpu().numpy().T
        followed, tried = 1 - missed / asked.clip(min=1e-9), asked > 0
        down = (fell > 0) | (tried & ~(followed >= c.demote_at))
        level = (self.level[ids].cpu().numpy() + np.where(down, -1, tried & (followed >= c.promote_at))).clip(min=0)
        level = np.where(level < c.terrain.levels, level, rng.integers(c.terrain.levels, size=len(ids)))
        self.level[ids] = self.env.tensor(level)
        return np.asarray(c.terrain.place(qpos, rng.integers(len(c.terrain.kinds), size=len(ids)), level, rng))

    def reset(self, ids: np.ndarray) -> None:
        super().reset(ids)
        self._record[ids] = 0.0

    def restart_curriculum(self) -> None:
        self.level.zero_()
        self._record.zero_()

    def measure(self) -> Mapping[str, Tensor]:
        measures = super().measure()
        asked = self.twist[:, 0].hypot(self.twist[:, 1]).clamp_(min=self.slow)
        for k, value in enumerate((asked * self.env.dt, self.planar_error * self.env.dt, self.fallen())):
            self._record[:, k] += value
        return {**measures, "terrain_level": self.level.mean()}
