"""A loop's clock."""

import time


class Pace:
    """Ticks on a fixed grid, so that errors do not add up. After an overrun it skips ahead and never rushes.

    Attributes:
        ticks: How often `wait` has returned.
        missed: How many points of the grid were skipped.
    """

    def __init__(self, period: float) -> None:
        self.period = period  # [s]
        self.ticks = self.missed = 0
        self._start = time.monotonic()

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._start

    def wait(self) -> None:
        """Sleep until the next point of the grid. A late tick runs at once, and stands for the point nearest to it."""
        self.ticks += 1
        due = (self.ticks + self.missed) * self.period
        time.sleep(max(0.0, due - self.elapsed))
        self.missed += max(0, round((self.elapsed - due) / self.period))
