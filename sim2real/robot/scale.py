"""How figures that were given for the reference robot carry over to another, by dynamic similarity.

Two robots move alike if lengths are in proportion to their leg length L, speeds to sqrt(g L), times to sqrt(L / g) and
forces to their weight: they then have the same Froude number.
"""

import math
import re
from dataclasses import dataclass
from typing import Self

from sim2real.errors import unknown
from sim2real.settings import Positive, Settings
from sim2real.shipped import REFERENCE


class Scale(Settings):
    """A robot's leg length and mass, as multiples of the reference robot's."""

    length: Positive
    mass: Positive

    @classmethod
    def of(cls, leg_length: float, mass: float) -> Self:
        """To two digits, so that variants of one build are given the same commands and judged by the same limits."""
        ratios = {"length": leg_length / REFERENCE["leg_length"], "mass": mass / REFERENCE["mass"]}
        return cls(**{name: 1.0 if abs(r - 1) < 0.05 else float(f"{r:.2g}") for name, r in ratios.items()})


@dataclass(frozen=True)
class Scaling:
    """Call it with a figure for the reference robot and its unit, for this robot's: `scaled(0.3, "m/s")`.

    A unit is made of m, kg, s, N, Nm, V, rad and ticks, with powers and one stroke: `rad/s`, `1/m`, `kg m2`, `V/Nm`.
    A number of `ticks` lasts as long, for the robot's size, at its own control rate.
    """

    scale: Scale
    voltage: float  # of the battery [V]
    control_dt: float  # [s]

    def __call__(self, value: float, unit: str) -> float:
        above, _, below = unit.partition("/")
        factor = self._factor(above) / self._factor(below)
        return value if factor == 1 else float(f"{value * factor:.4g}")

    def _factor(self, product: str) -> float:
        length, mass = self.scale.length, self.scale.mass
        factors = {"m": length, "kg": mass, "s": math.sqrt(length), "N": mass, "Nm": mass * length, "rad": 1.0}
        factors["V"] = self.voltage / REFERENCE["voltage"]
        factors["ticks"] = factors["s"] / round(self.control_dt * REFERENCE["control_hz"], 12)
        result = 1.0
        for name, power in re.findall(r"([^\s\d]+)(\d?)", product):
            if name not in factors:
                raise unknown("unit", name, factors)
            result *= factors[name] ** int(power or 1)
        return result
