"""The most probable robot, by Gauss-Newton steps on a robust cost, and how well the logs tell each of its values.

The slopes are finite differences, all from one batch of replays. A first pass on a few stretches moves every servo
alike. The later ones use all the stretches, and let each servo differ.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sim2real.fit.replays import Replays
from sim2real.fit.unknowns import LONGEST_DELAY, Unknowns

ROUGH_STEPS, FINE_STEPS, LAST_STEPS = 5, 9, 1
SETTLED = 0.5  # The fine steps end once no value moves by this share of its finite difference.
WIDER = 2.2  # times its backlash, which each servo is also tried at
LENGTHS = (0.0, 0.4, 0.8, 1.3, 2.0)  # of a step, which are tried together
TAILS = 4.0  # the degrees of freedom of the gaps' Student's t, under which a push or a stumble counts for little
INDEPENDENT = 0.1  # the share of the rows that count as independent: a gap lasts for several
FAR = 100.0  # the largest gap, in units of its noise
UNTOLD = 0.75  # A value whose spread the logs leave above this share of the prior's stays nominal.


@dataclass(frozen=True)
class Estimate:
    """For each place of the unknowns. `margin` is half the width of the range that should hold the true value."""

    vector: np.ndarray
    margin: np.ndarray
    told: np.ndarray


class _Cost:
    """Of the gaps of some replays, in units of the noise that each channel has in `gaps`, aloft and on the floor."""

    def __init__(self, replays: Replays, gaps: np.ndarray) -> None:
        self._counts, self._noise = replays.counts, np.ones_like(gaps[:, :1])
        for own in (replays.aloft, ~replays.aloft):
            sizes = np.nansum(np.abs(gaps[own]), axis=(0, 1)) / self._counts[own].sum(axis=(0, 1)).clip(min=1)
            self._noise[own] = np.maximum(1.25 * sizes, replays.least_noise)

    def scaled(self, gaps: np.ndarray) -> np.ndarray:
        """A replay that diverged counts as far off."""
        return np.asarray(np.fmax(np.fmin(gaps / self._noise, FAR), -FAR) * self._counts)

    def __call__(self, gaps: np.ndarray) -> np.ndarray:
        return INDEPENDENT * TAILS / 2 * np.log1p(self.scaled(gaps) ** 2 / TAILS).sum(axis=(-3, -2, -1), dtype=float)


@dataclass(frozen=True)
class _Slopes:
    """Of the cost, along some directions. `gradients` are each stretch's, (stretches, directions)."""

    curvature: np.ndarray
    gradients: np.ndarray


class Search:
    """`tell` is called after each step."""

    def __init__(self, unknowns: Unknowns, tell: Callable[[], object]) -> None:
        self._unknowns, self._tell = unknowns, tell
        self._vector = np.zeros(unknowns.size)

    def run(self, few: Replays, many: Replays) -> Estimate:
        unknowns, everywhere = self._unknowns, np.full(self._unknowns.size, True)
        self._scan_delay(few)
        for _ in range(ROUGH_STEPS):
            self._step(few, unknowns.shared_directions(), everywhere)
        for _ in range(FINE_STEPS):
            before, slopes = self._vector, self._step(many, np.eye(unknowns.size), everywhere)
            if not self._widen_backlash(many) and (np.abs(self._vector - before) < SETTLED * unknowns.step).all():
                break
        told, spread, unheld = *self._judge(slopes), self._vector
        told[unknowns.where["imu_lag"]] &= not many.aloft.all()  # In the air the IMU is not compared.
        self._vector = unheld * told
        for _ in range(LAST_STEPS):
            self._step(many, np.eye(unknowns.size)[told], told)
        margin = np.hypot(2 * spread, unknowns.bias) + np.abs(self._vector - unheld)
        return Estimate(self._vector, margin, told)

    def _scan_delay(self, replays: Replays) -> None:
        """Half a stride off, the slopes would lead the wrong way."""
        place, delays = self._unknowns.where["delay"], np.arange(0, LONGEST_DELAY, 0.01)
        candidates = np.zeros((len(delays), self._unknowns.size))
        candidates[:, place] = self._unknowns.low[place] + delays[:, None]
        gaps = replays.gaps(candidates)
        self._vector = candidates[_Cost(replays, gaps[2])(gaps).argmin()]

    def _widen_backlash(self, replays: Replays) -> bool:
        """Try each servo with far more, and return whether one fits better so.

        A loaded joint mostly rests on one flank, where backlash looks like an error of its zero. The few moments in
        which it crosses over then count as outliers, and no slope leads to the truth. So the two move together here.
        """
        unknowns, here, tried = self._unknowns, self._vector, [self._vector]
        gains = unknowns.values(here)["backlash"] * (WIDER - 1)
        for gap, zero, gain in zip(unknowns.where["backlash"], unknowns.where["encoder_bias"], gains, strict=True):
            for flank in (-0.5, 0.0, 0.5):
                tried.append(other := here.copy())
                other[[gap, zero]] += np.log(WIDER), flank * gain
        candidates = np.clip(tried, unknowns.low, unknowns.high)
        gaps, free = replays.gaps(candidates), np.full(unknowns.size, True)
        doubt = [each @ self._belief(each, free) @ each / 2 for each in candidates]
        self._vector = candidates[best := (_Cost(replays, gaps[0])(gaps) + doubt).argmin()]
        return bool(best)

    def _step(self, replays: Replays, directions: np.ndarray, free: np.ndarray) -> _Slopes:
        """Along `directions`, as rows. The prior is that of the `free` places, and the others are zero."""
        unknowns, here = self._unknowns, self._vector
        sizes = (directions * unknowns.step).max(axis=1)
        nudges = directions * sizes[:, None]
        gaps = replays.gaps(np.vstack([here, here + nudges, here - nudges]))
        cost = _Cost(replays, gaps[0])
        slopes, change = _slopes(cost, gaps, sizes), np.zeros(unknowns.size)
        for _ in range(10):  # The prior follows the servos that stand out.
            belief = self._belief(here + change, free)
            downhill = -directions @ belief @ here - slopes.gradients.sum(axis=0)
            change = np.linalg.solve(slopes.curvature + directions @ belief @ directions.T, downhill) @ directions
        tried = (here + np.outer(LENGTHS, change)).clip(unknowns.low, unknowns.high)
        doubt = (tried @ belief * tried).sum(axis=1) / 2
        self._vector = tried[(cost(replays.gaps(tried)) + doubt).argmin()]
        self._tell()
        return slopes

    def _belief(self, near: np.ndarray, free: np.ndarray) -> np.ndarray:
        """The prior's precision."""
        precision, block = np.zeros((len(near), len(near))), np.ix_(free, free)
        precision[block] = np.linalg.inv(self._unknowns.prior(near)[block])
        return precision

    def _judge(self, slopes: _Slopes) -> tuple[np.ndarray, np.ndarray]:
        """Which values the logs tell, and the standard deviation of each.

        That is the larger of the posterior's, and of the scatter between stretches (a sandwich estimate).
        """
        prior, told = self._unknowns.spread, np.full(self._unknowns.size, True)
        covariance = np.linalg.inv(slopes.curvature + self._belief(self._vector, told))
        scatter = (slopes.gradients - slopes.gradients.mean(axis=0)) @ covariance
        spread = np.sqrt(np.maximum(covariance.diagonal(), np.square(scatter).sum(axis=0)))
        # One at a time: of two that act alike, one stays nominal and the other stands for both. A servo must be told by
        # its own motion, and not by the others'.
        alone = slopes.curvature * np.outer(prior, prior) + np.eye(len(prior))
        while True:
            left = np.zeros(len(prior))
            left[told] = np.sqrt(np.linalg.inv(alone[np.ix_(told, told)]).diagonal())
            if left.max() < UNTOLD:
                return told, spread
            told[left.argmax()] = False


def _slopes(cost: _Cost, gaps: np.ndarray, sizes: np.ndarray) -> _Slopes:
    """From the gaps here, a step of `sizes` ahead along each direction, and a step back."""
    count, scaled = len(sizes), cost.scaled(gaps).reshape(len(gaps), gaps.shape[1], -1)
    curvature, gradients = np.zeros((count, count)), []
    for stretch in scaled.swapaxes(0, 1):
        here = stretch[0]
        ahead, behind = stretch[1 : count + 1] - here, here - stretch[count + 1 :]
        # The smaller of the two differences, or none if their signs differ: a foot that lands a step later is no slope.
        change = np.maximum(np.minimum(ahead, behind), 0) + np.minimum(np.maximum(ahead, behind), 0)
        jacobian, weights = change / sizes[:, None].astype(np.float32), INDEPENDENT / (1 + here**2 / TAILS)
        curvature += (jacobian * weights) @ jacobian.T
        gradients.append(jacobian @ (weights * here))
    return _Slopes(curvature, np.array(gradients, float))
