"""One line of a scorecard."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Check:
    """One condition of passing: a measured value and the limit that it must keep."""

    name: str
    value: float
    limit: float
    unit: str = ""
    at_least: bool = False

    def plain(self) -> dict[str, Any]:
        passed = self.value >= self.limit if self.at_least else self.value <= self.limit
        bound = "at_least" if self.at_least else "at_most"
        return {
            "name": self.name,
            "value": float(self.value),
            bound: self.limit,
            "unit": self.unit,
            "passed": bool(passed),
        }
