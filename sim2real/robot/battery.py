"""What a robot's servos run on."""

from typing import Self

import pydantic

from sim2real.settings import Positive, PositiveRange, Settings
from sim2real.shipped import REFERENCE

# A lithium-ion cell [V]: nominal; from nearly empty to nearly full; for most of a discharge; the least under load.
CELL, CELL_RANGE, CELL_TYPICAL, CELL_FLOOR = 3.7, (3.25, 4.1), (3.4, 4.0), 3.0


class Battery(Settings):
    """A lithium-ion pack needs only its `voltage`. Another supply also gives its `range`."""

    voltage: Positive = REFERENCE["voltage"]  # nominal [V]
    range: PositiveRange | None = None  # at rest, from empty to full [V]

    @pydantic.model_validator(mode="after")
    def _holds_its_voltage(self) -> Self:
        if not self.holds(self.voltage):
            raise ValueError(f"the voltage, {self.voltage:g} V, is outside the range. Give both for one battery")
        return self

    def _of_cells(self, volts: float) -> float:
        return round(volts * self.voltage / CELL, 2)

    @property
    def at_rest(self) -> tuple[float, float]:
        """What training draws from by default [V]."""
        return self.range or (self._of_cells(CELL_RANGE[0]), self._of_cells(CELL_RANGE[1]))

    @property
    def typical(self) -> tuple[float, float]:
        """What scorecards draw from [V]."""
        return self.range or (self._of_cells(CELL_TYPICAL[0]), self._of_cells(CELL_TYPICAL[1]))

    @property
    def floor(self) -> float:
        """The least that it sags to [V]."""
        return round(self.range[0] * CELL_FLOOR / CELL_RANGE[0], 2) if self.range else self._of_cells(CELL_FLOOR)

    def holds(self, volts: float) -> bool:
        low, high = self.at_rest
        return low <= volts <= high

    def trained_at(self, vin_range: tuple[float, float] | None) -> "Battery":
        """The battery of a robot that trains at these voltages.

        It is this one, unless they leave out its voltage and centre on one that it cannot give.
        """
        if (
            vin_range is None
            or self.holds(middle := sum(vin_range) / 2)
            or vin_range[0] <= self.voltage <= vin_range[1]
        ):
            return self
        return Battery(voltage=round(middle, 6), range=vin_range)
