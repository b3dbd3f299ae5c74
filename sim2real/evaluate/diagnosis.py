"""What a task's `diagnose` reads of a run that failed, and how it words the overrides to try."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from sim2real.robot import RobotConfig
from sim2real.robot.scale import Scale


@dataclass(frozen=True)
class Outcome:
    """A finished run, as plain data. A figure that it lacks is NaN, for which no comparison holds."""

    config: Mapping[str, Any]
    card: Mapping[str, Any]
    metrics: Sequence[Mapping[str, float]]

    @cached_property
    def robot(self) -> RobotConfig:
        profile = RobotConfig.parse(self.config["robot"], "robot")
        return profile.model_copy(update={"scale": profile.scale or Scale(length=1, mass=1)})

    def setting(self, key: str) -> Any:
        """The value at a dotted key of the config, or None."""
        value: Any = self.config
        for name in key.split("."):
            value = value.get(name) if isinstance(value, Mapping) else None
        return value

    def figure(self, name: str) -> float:
        """From the scorecard's summary."""
        value = self.card["summary"].get(name)
        return math.nan if value is None else float(value)

    def missed(self, name: str) -> bool:
        """Whether the scorecard has this check, measured it, and found it wanting."""
        return any(c["name"] == name and not c["passed"] and c["value"] is not None for c in self.card["checks"])

    def curve(self, name: str) -> np.ndarray:
        """A metric's finite values, in order."""
        values = np.array([row.get(name) for row in self.metrics], float)
        return values[np.isfinite(values)]

    def latest(self, name: str) -> float:
        """A metric's last value, or 0."""
        return float(values[-1]) if len(values := self.curve(name)) else 0.0

    def times(self, factors: Mapping[str, float]) -> dict[str, float]:
        """Settings multiplied by factors, without those that are zero or that the run does not have."""
        return {key: float(f"{value * factor:.2g}") for key, factor in factors.items() if (value := self.setting(key))}

    @staticmethod
    def trying(settings: Mapping[str, float]) -> str:
        """A sentence to append, with overrides for the command that began the run."""
        overrides = " ".join(f"{key}={value:g}" for key, value in settings.items())
        return f" Train anew with `{overrides}` added." if settings else ""
