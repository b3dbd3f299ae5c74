"""The choice of engine."""

from collections.abc import Callable
from typing import Annotated, Literal

import mujoco
import pydantic

from sim2real.physics.aba import AbaEngine, unsupported_features
from sim2real.physics.aba.engine import check_supported
from sim2real.physics.engine import Arrays, Engine
from sim2real.physics.mujoco_batch import MujocoEngine
from sim2real.settings import Count, Settings
from sim2real.spatial.batch import Batch

ENGINES: dict[str, Callable[[Batch, mujoco.MjModel, Arrays], Engine]] = {"aba": AbaEngine, "mujoco": MujocoEngine}


class PhysicsConfig(Settings):
    engine: Annotated[Literal["auto", "aba", "mujoco"], pydantic.BeforeValidator(lambda name: str(name).lower())] = (
        "auto"
    )
    lanes: Literal[1, 4, 8, 16] | None = None  # environments per SIMD register; by default what the processor has
    threads: Count | None = None  # by default every core that the process may use

    def choose(self, model: mujoco.MjModel) -> tuple[str, str]:
        """The engine for `model`, and why."""
        if self.engine == "aba":
            check_supported(model)
        if self.engine != "auto":
            return self.engine, "as configured"
        if features := unsupported_features(model):
            return "mujoco", f"aba cannot simulate {'; '.join(features)}"
        return "aba", "the fastest on a CPU"
