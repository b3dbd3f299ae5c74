"""The motions that show a robot's servos to `sim2real fit`: slow sweeps, a chirp and small steps, in the air."""

import math

import numpy as np

ROUTINE = "routine"  # what a log says that the robot was doing
ROUTINE_EFFORT = 0.38  # of full PWM, and so of the stall current: 1 A on an XL330

# Times and speeds are the reference robot's.
SWEEPS, CHIRP, STEPS = 12.0, 24.0, 12.0  # [s]
FADE = 1.5  # at both ends of each of those [s]
SWEEP_HZ, CHIRP_HZ = 0.25, (0.4, 4.0)
FASTEST = 3.0  # [rad/s]
STEP, STEP_HZ = 0.1, 0.7  # [rad] either way
GOLDEN = (math.sqrt(5) - 1) / 2  # It spreads the joints' phases, so that their reactions on the trunk mostly cancel.


class Routine:
    """Targets that begin and end at `home`, and stay within `reach` of it: the least and most, (2, joints) [rad]."""

    def __init__(self, home: np.ndarray, reach: np.ndarray, time_scale: float) -> None:
        self.seconds = (SWEEPS + CHIRP + STEPS) * time_scale
        self._home, self._middle, self._half = home, reach.mean(axis=0), np.ptp(reach, axis=0) / 2
        self._time_scale, self._phases = time_scale, np.arange(len(home)) * GOLDEN

    def targets(self, seconds: float) -> np.ndarray:
        time = seconds / self._time_scale
        if time < SWEEPS:
            length, wave = SWEEPS, self._half * self._sine(SWEEP_HZ * time)
        elif (time := time - SWEEPS) < CHIRP:
            low, high = CHIRP_HZ
            hertz = low * (high / low) ** (time / CHIRP)
            size = np.minimum(self._half, FASTEST / (2 * math.pi * hertz))
            length, wave = CHIRP, size * self._sine((hertz - low) * CHIRP / math.log(high / low))
        else:
            time -= CHIRP
            length, wave = STEPS, np.minimum(self._half, STEP) * np.sign(self._sine(STEP_HZ * time))
        share = np.clip(min(time, length - time) / FADE, 0.0, 1.0)
        return np.asarray(self._home + share * (self._middle + wave))

    def _sine(self, turns: float) -> np.ndarray:
        return np.sin(2 * math.pi * (turns + self._phases))
