"""The velocity_rough task: the velocity task on a terrain, where each robot moves up and down the levels on its own."""

from collections.abc import Mapping

import numpy as np
import torch

from sim2real.env import Environment, critic_input
from sim2real.physics.simulation import CONTROL_DT
from sim2real.robot.terrain import Terrain
from sim2real.settings import Share

from ..velocity.task import SLOW, VelocityConfig, VelocityTask

LOOK_AHEAD = 0.25  # [s]


class VelocityRoughConfig(VelocityConfig):
    terrain: Terrain
    promote_at: Share  # An episode without a fall that followed this share of its commands leads a level up.
    demote_at: Share  # One that fell, or followed less than this, leads a level down.

    def scenery(self) -> Terrain:
        return self.terrain


class VelocityRoughTask(VelocityTask):
    """All robots begin on the lowest level. One that masters the highest goes on at a random one."""

    Config = VelocityRoughConfig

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

    def measure(self) -> Mapping[str, torch.Tensor]:
        measures = super().measure()
        asked = torch.hypot(self.twist[:, 0], self.twist[:, 1]).clamp_(min=SLOW)
        self._record += torch.stack([asked * CONTROL_DT, self.planar_error * CONTROL_DT, self.fallen()]).T
        return {**measures, "terrain_level": self.level.mean()}


@critic_input("feet")
def ground_ahead(env: Environment) -> torch.Tensor:
    """How much higher the ground is a short way ahead of each foot, as the trunk moves, than under it [m]."""
    state = env.state
    feet = state.foot_pos_w[..., :2]
    return state.ground_under(feet + state.qvel[:, None, :2] * LOOK_AHEAD) - state.ground_under(feet)
