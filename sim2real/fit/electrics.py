"""The electrical side of logs: the servos' currents, the battery's sag, and how the servos heat."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import least_squares
from scipy.signal import lfilter

from sim2real.actuators.rating import Rating
from sim2real.evaluate.timeline import Timeline
from sim2real.runtime.recording import Recording

LEAST_EXPLAINED = 0.8  # of a current's mean square by the motor's law. Stale or unsigned readings explain less.
# From the duty, what a servo reads of its motor's current: that itself; the battery's; or that with the motor's sign.
FORMS: tuple[Callable[[np.ndarray], np.ndarray], ...] = (np.ones_like, np.positive, np.abs)
SAG_ERROR = 0.02  # The voltage comes in steps of 0.1 V, and late. On the reference robot [V/(N m)].
LEAST_WARMING = 3.0  # [K]; a servo reports whole degrees


@dataclass(frozen=True)
class _Drive:
    """The rows of one log that have the next tick's row too, since a servo reports its speed a tick late."""

    rows: np.ndarray
    duty: np.ndarray
    volts: np.ndarray  # on the motor
    speed: np.ndarray  # [rad/s]

    @classmethod
    def of(cls, log: Recording, order: np.ndarray) -> "_Drive":
        assert log.voltage is not None
        rows = np.flatnonzero(np.diff(log.tick) == 1)
        duty = log.servos["pwm"][rows][:, order]
        return cls(rows, duty, duty * log.voltage[rows, None], log.joint_vel[rows + 1][:, order])


def _with(logs: Sequence[Recording], timeline: Timeline, figure: str) -> list[tuple[_Drive, int, np.ndarray]]:
    """For each log that has this figure of its servos: its drive, its index, and the figure in the robot's order."""
    return [
        (_Drive.of(log, order), index, log.servos[figure][:, order])
        for index, (log, order) in enumerate(zip(logs, timeline.order, strict=True))
        if {figure, "pwm"} <= log.servos.keys() and log.voltage is not None
    ]


@dataclass(frozen=True)
class Currents:
    """The servos' readings. They alone give torques their scale, and so tell a heavy robot from weak motors.

    Attributes:
        amps, volts: At each row of the timeline, the reading [A] and the voltage on the motor; NaN where there is none.
        share: There, what the reading is of the current in the motor.
    """

    amps: np.ndarray
    volts: np.ndarray
    share: np.ndarray
    rating: Rating

    def gaps(self, rows: np.ndarray, motor_speed: np.ndarray, values: Mapping[str, np.ndarray]) -> np.ndarray:
        """Recorded minus (duty V - kt speed) / R. The duty is the recorded one, so its timing does not matter."""
        kt, resistance = (each.astype(np.float32) for each in motors(self.rating, values))
        return np.asarray(self.amps[rows] - self.share[rows] * _in_motor(self.volts[rows], motor_speed, kt, resistance))


def motors(rating: Rating, values: Mapping[str, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Each servo's kt [N m/A] and resistance [ohm], from the values of the unknowns."""
    return rating.kt * values["kt_scale"], rating.resistance * values["resistance_scale"]


def _in_motor(volts: np.ndarray, speed: np.ndarray, kt: np.ndarray, resistance: np.ndarray) -> np.ndarray:
    return np.asarray((volts - kt * speed) / resistance)


def currents(logs: Sequence[Recording], timeline: Timeline, rating: Rating) -> Currents | None:
    """In the one of `FORMS` that explains them best; None if none does, or the logs have no currents."""
    if not (found := _with(logs, timeline, "current")):
        return None
    duty, volts, speed = (np.vstack([getattr(each[0], name) for each in found]) for name in ("duty", "volts", "speed"))
    readings = np.vstack([amps[drive.rows] for drive, _, amps in found])

    def left(form: Callable[[np.ndarray], np.ndarray]) -> float:
        terms = np.stack([volts, speed], axis=2) * form(duty)[..., None]
        return float(np.mean([_regression(terms[:, j], amps)[2] for j, amps in enumerate(readings.T)]))

    if left(form := min(FORMS, key=left)) >= (1 - LEAST_EXPLAINED) * np.mean(readings**2):
        return None
    rows = np.concatenate([drive.rows + np.searchsorted(timeline.log, index) for drive, index, _ in found])
    columns = np.full((3, *timeline.joint_pos.shape), np.nan, np.float32)
    columns[:, rows] = readings, volts, form(duty)
    return Currents(columns[0], columns[1], columns[2], rating)


def _regression(terms: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """The coefficients, their standard errors, and the mean square that is left."""
    inverse = np.linalg.inv(terms.T @ terms + 1e-9 * np.eye(terms.shape[1]))
    coefficients = inverse @ (terms.T @ values)
    left = float(np.square(values - terms @ coefficients).sum() / max(len(values) - terms.shape[1], 1))
    return coefficients, np.sqrt(inverse.diagonal() * left), left


def sag(
    logs: Sequence[Recording], timeline: Timeline, rows: np.ndarray, load: np.ndarray
) -> tuple[float, float] | None:
    """The fall of the voltage with the servos' summed torque, and its margin [V/(N m)]; None if it is not told.

    `load` is at `rows`, (stretches, rows). Their means are compared, and each log's battery may drain steadily.
    """
    has_voltage = np.array([log.voltage is not None for log in logs])
    own = has_voltage[timeline.log[rows[:, 0]]] & np.isfinite(load).any(axis=1)
    rows, load = rows[own], load[own]
    which = timeline.log[rows[:, 0], None] == np.unique(timeline.log[rows[:, 0]])
    if len(rows) < 2 * which.shape[1] + 5:
        return None
    terms = np.column_stack([-np.nanmean(load, axis=1), which, which * timeline.time[rows[:, :1]]])
    (gain, *_), (spread, *_), _ = _regression(terms, timeline.voltage[rows].mean(axis=1))
    least = timeline.robot.scaled(SAG_ERROR, "V/Nm")
    return (max(float(gain), 0.0), float(np.hypot(2 * spread, least))) if spread < 2 * least else None


@dataclass(frozen=True)
class Heating:
    """The servos' common law: capacity dT/dt = R I^2 - (T - room) / resistance.

    Attributes:
        resistance: To the air [K/W]; None if the logs end long before the temperatures level off.
        loss: Each servo's mean R I^2 in the log in which it was highest [W].
        error: Of the fitted temperatures, RMS [K].
    """

    capacity: float  # [J/K]
    resistance: float | None
    room: float  # [degrees Celsius]
    loss: np.ndarray
    error: float


def heating(logs: Sequence[Recording], timeline: Timeline, kt: np.ndarray, resistance: np.ndarray) -> Heating | None:
    """None unless some servo's temperature rises by `LEAST_WARMING` in a log. The room is as the coolest servo."""
    series = []
    for drive, index, degrees in _with(logs, timeline, "temperature"):
        seconds = timeline.time[timeline.log == index][drive.rows].astype(int)
        whole, firsts, counts = np.unique(seconds, return_index=True, return_counts=True)
        if len(whole) > 10:
            loss = np.square(_in_motor(drive.volts, drive.speed, kt, resistance)) * resistance
            series.append([np.add.reduceat(each, firsts) / counts[:, None] for each in (loss, degrees[drive.rows])])
    if not any((degrees - degrees[0]).max() >= LEAST_WARMING for _, degrees in series):
        return None
    room = min(float(degrees.min()) for _, degrees in series)

    def gaps(logarithms: np.ndarray) -> np.ndarray:
        capacity, to_air = np.exp(logarithms)
        kept, parts = np.exp(-1 / (capacity * to_air)), []
        for loss, degrees in series:
            gap = degrees - room - lfilter([(1 - kept) * to_air], [1, -kept], loss, axis=0)
            fading = kept ** np.arange(len(gap))[:, None]  # what is left of each servo's unknown first temperature
            parts.append((gap - fading * (fading * gap).sum(axis=0) / np.square(fading).sum()).ravel())
        return np.concatenate(parts)

    found = least_squares(gaps, np.log([20.0, 20.0]), bounds=(np.log(0.01), np.log(1e5)))
    (capacity, to_air), loss = np.exp(found.x), np.max([each.mean(axis=0) for each, _ in series], axis=0)
    levels_off = max(len(degrees) for _, degrees in series) > capacity * to_air / 4
    return Heating(
        float(capacity), float(to_air) if levels_off else None, room, loss, float(np.mean(found.fun**2) ** 0.5)
    )
