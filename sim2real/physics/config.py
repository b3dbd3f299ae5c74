"""The choice of engine."""

from collections.abc import Callable
from typing import Annotated, Any, Literal, Self

import mujoco
import numpy as np
import pydantic

from sim2real.compute.batch import Batch
from sim2real.errors import InputError
from sim2real.physics.engines.aba import AbaEngine, unsupported_features
from sim2real.physics.engines.aba.engine import MAX_CONTACTS as ABA_CONTACTS
from sim2real.physics.engines.aba.engine import check_supported
from sim2real.physics.engines.mujoco.engine import MujocoEngine
from sim2real.physics.engines.mujoco_warp.engine import MAX_CONTACTS, MujocoWarpEngine
from sim2real.physics.engines.protocol import Arrays, Engine
from sim2real.physics.memory import bytes_per_environment, check_memory
from sim2real.settings import Count, Settings

ENGINES: dict[str, Callable[..., Engine]] = {"aba": AbaEngine, "mujoco": MujocoEngine, "mujoco_warp": MujocoWarpEngine}
Name = Literal["auto", "aba", "mujoco", "mujoco_warp"]


class PhysicsConfig(Settings):
    engine: Annotated[Name, pydantic.BeforeValidator(lambda name: str(name).lower())] = "auto"
    lanes: Literal[1, 4, 8, 16] | None = None  # environments per SIMD register; by default what the processor has
    threads: Count | None = None  # by default every core that the process may use
    max_contacts: Annotated[Count, pydantic.Field(le=4096)] | None = None  # the room for them in each environment
    self_collision: bool = True  # Only aba can do without.

    @pydantic.model_validator(mode="after")
    def _settings_act(self) -> Self:
        if self.max_contacts and self.engine == "mujoco":
            raise ValueError("max_contacts would do nothing: MuJoCo makes room as it needs it. Leave it out")
        if not self.self_collision and self.engine not in ("auto", "aba"):
            raise ValueError("self_collision=false acts on aba alone. Add physics=aba, or leave it out")
        return self

    def choose(self, model: mujoco.MjModel, device: str = "cpu") -> tuple[str, str]:
        """The engine for `model` on `device`, and why."""
        engine, reason = self._chosen(model, device)
        if engine == "aba":
            check_supported(model, self.max_contacts or ABA_CONTACTS)
        elif self.engine == "auto":
            try:
                PhysicsConfig.parse(self.plain() | {"engine": engine})
            except InputError as error:
                raise InputError(f"physics=auto takes {engine} ({reason}). {error}") from None
        return engine, reason

    def _chosen(self, model: mujoco.MjModel, device: str) -> tuple[str, str]:
        if device != "cpu" and self.engine == "mujoco":
            raise InputError("physics=mujoco runs on a CPU only. Use device=cpu, or physics=mujoco_warp.")
        if device != "cpu" and (self.lanes or 1) > 1:
            raise InputError(f"physics.lanes={self.lanes} is for a CPU's registers. Leave it out on {device}.")
        if self.engine != "auto":
            return self.engine, "as configured"
        if device != "cpu":
            return "mujoco_warp", "the default on a GPU"
        if features := unsupported_features(model):
            return "mujoco", f"aba cannot simulate {'; '.join(features)}"
        return "aba", "the fastest on a CPU"

    def check_fits(self, model: mujoco.MjModel, num_envs: int, device: str = "cpu", extra_bytes: int = 0) -> str:
        """Refuse more environments than fit in memory, each with `extra_bytes` of the caller's. Return the engine."""
        engine, _ = self.choose(model, device)
        each = bytes_per_environment(engine, model, self.max_contacts or MAX_CONTACTS) + extra_bytes
        check_memory(engine, num_envs, each, device)
        return engine

    def build(self, name: str, batch: Batch, model: mujoco.MjModel, arrays: Arrays, home_qpos: np.ndarray) -> Engine:
        """The engine `name`, as `choose` gave it."""
        options: dict[str, Any] = {"max_contacts": self.max_contacts} if self.max_contacts else {}
        if name == "aba":
            options |= {"self_collision": self.self_collision, "home_qpos": home_qpos}
        return ENGINES[name](batch, model, arrays, **options)
