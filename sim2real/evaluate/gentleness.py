"""Whether real servos can live with a policy: what its trials asked of each, against shares of that servo's rating."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np

from sim2real.actuators.rating import Load, Rating
from sim2real.evaluate.check import Check
from sim2real.physics.measures import Measures
from sim2real.robot import Robot
from sim2real.robot.geometry import ancestors

USUAL = 95  # A peak is the one that this percentage of the trials stays under.
SERVO_COLUMNS = (
    "The columns are the RMS current and effort, the mean copper loss, and the RMS rate of the servo's target. Then "
    "come the peaks that 95% of trials stay under: speed, acceleration, longest stall, and force on an end stop."
)
NEAR_LIMIT = 0.9  # Training aims for loads under this share of their limits: on other draws they are higher.
HEAD_IMPACT = 0.75  # of the limit for other links


@dataclass(frozen=True)
class Allowance:
    """What a motion may ask of a servo. The defaults are for one that can go on for minutes, such as a gait.

    The shares are of the servo's `Rating`, and an XL330's figures are in brackets.
    """

    rms_effort: float = 0.228  # of the stall effort, and so of the stall current (0.6 A)
    copper_loss: float = 0.0231  # of what the servos outside the head would lose at stall (4.5 W for 10)
    target_rate: float = 0.45  # RMS, of the free speed (9.1 rad/s)
    speed: float = 0.6  # of the free speed (12.1 rad/s)
    acceleration: float = 0.75  # of the motor's own at the stall effort (400 rad/s^2)
    stall_s: float = 0.1  # without a break
    stop_force: float = 0.5  # of the stall effort (0.48 N m)
    impact: float = 20.0  # of the ground on any link but a foot, on the reference robot [N]


BRIEF = Allowance(rms_effort=0.38, copper_loss=0.0462)  # for a move of a few seconds, which heats little (1 A, 9 W)


@dataclass(frozen=True)
class Loads:
    """Sums and peaks over the ticks of each trial that count. Each is (trials, joints), in a hinge's units."""

    ticks: np.ndarray  # (trials, 1)
    effort_squared: np.ndarray
    current_squared: np.ndarray
    copper_loss: np.ndarray  # [W]
    target_rate_squared: np.ndarray
    speed: np.ndarray
    acceleration: np.ndarray
    stall_s: np.ndarray
    stop_force: np.ndarray
    impact: np.ndarray  # (trials, bodies) [N]

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """Scenery's bodies come after the robot's, and are left out."""
        bodies = min(part.impact.shape[1] for part in parts)
        columns = {each.name: [getattr(part, each.name) for part in parts] for each in fields(cls)}
        columns["impact"] = [values[:, :bodies] for values in columns["impact"]]
        return cls(**{name: np.concatenate(values) for name, values in columns.items()})

    def __getitem__(self, trials: Any) -> Self:
        return type(self)(**{name: values[trials] for name, values in vars(self).items()})

    def mean(self, name: str) -> np.ndarray:
        """Of one of the sums, for each servo."""
        return np.asarray(getattr(self, name).sum(axis=0) / (self.ticks.sum() or np.nan))

    def peak(self, name: str) -> np.ndarray:
        values = getattr(self, name)[self.ticks[:, 0] > 0]
        return np.percentile(values, USUAL, axis=0) if len(values) else np.full(values.shape[1], np.nan)


class Tally:
    """Adds up the `loads` of a batch of trials, a tick at a time."""

    def __init__(self, measures: Measures, rating: Rating, dt: float) -> None:
        (trials, joints), bodies = measures.effort.shape, measures.touch.shape[1]
        self.loads = Loads(*(np.zeros((trials, size)) for size in (1, *[joints] * 8, bodies)))
        self._measures, self._rating, self._dt = measures, rating, dt
        self._stalled_s, self._asked = np.zeros((trials, joints)), np.zeros((trials, joints))

    def add(self, asked: np.ndarray, counts: np.ndarray) -> None:
        """`asked` is the policy's output as offsets from home [rad]. Only the trials where `counts` holds are added."""
        m, loads = self._measures, self.loads
        counts = (counts & np.isfinite(m.qvel).all(axis=1))[:, None]
        current_squared = m.effort_squared / np.square(self._rating.kt * m.parameters["kt_scale"])
        sums = {
            "ticks": 1.0,
            "effort_squared": m.effort_squared,
            "current_squared": current_squared,
            "copper_loss": current_squared * self._rating.resistance * m.parameters["resistance_scale"],
            "target_rate_squared": np.square((asked - self._asked) / self._dt),
        }
        self._stalled_s, self._asked = (self._stalled_s + self._dt) * (counts & (m.stalled > 0.99)), asked
        peaks = {
            "speed": m.peak_speed,
            "acceleration": m.peak_acceleration,
            "stall_s": self._stalled_s,
            "stop_force": m.peak_stop_force,
            "impact": m.peak_touch * m.not_feet,
        }
        for combine, figures in ((np.add, sums), (np.maximum, peaks)):
            for name, values in figures.items():
                combine(getattr(loads, name), values, out=getattr(loads, name), where=counts)


def servo_table(loads: Loads, joints: Sequence[str]) -> list[dict[str, Any]]:
    """A row for each servo. A drive without a motor has no current and no copper loss."""
    columns = {
        "rms_a": loads.mean("current_squared") ** 0.5,
        "rms_nm": loads.mean("effort_squared") ** 0.5,
        "copper_w": loads.mean("copper_loss"),
        "target_rad_s": loads.mean("target_rate_squared") ** 0.5,
        "peak_rad_s": loads.peak("speed"),
        "peak_rad_s2": loads.peak("acceleration"),
        "stall_s": loads.peak("stall_s"),
        "stop_nm": loads.peak("stop_force"),
    }
    return [{"servo": name} | {key: float(each[j]) for key, each in columns.items()} for j, name in enumerate(joints)]


def gentleness(loads: Loads, allowed: Allowance, robot: Robot, rating: Rating, doing: str = "") -> dict[Load, Check]:
    """One check for each kind of load that the servos have a rating for, on the worst servo or link."""
    stall_current = rating.stall_effort / rating.kt
    stall_loss = np.delete(np.square(stall_current) * rating.resistance, robot.head_slots).sum()
    rms = ("RMS effort", "N m", loads.mean("effort_squared") ** 0.5, rating.stall_effort)
    if np.isfinite(rating.kt).all():
        rms = ("RMS current", "A", loads.mean("current_squared") ** 0.5, stall_current)
    rate = loads.mean("target_rate_squared").mean() ** 0.5
    wanted: dict[Load, tuple[str, str, Any, Any]] = {  # the name, the unit, the values, and what the allowance scales
        "rms_effort": rms,
        "copper_loss": ("copper loss", "W", loads.mean("copper_loss").sum(), stall_loss),
        "target_rate": ("action rate", "rad/s", rate, rating.free_speed.mean()),
        "speed": ("peak joint speed", "rad/s", loads.speed, rating.speed),
        "acceleration": ("peak joint acceleration", "rad/s2", loads.acceleration, rating.acceleration),
        "stall_s": ("longest stall", "s", loads.stall_s, 1.0),
        "stop_force": ("force on an end stop", "N m", loads.stop_force, rating.stall_effort),
        "impact": ("impact off the feet", "N", loads.impact, _impact_shares(robot, loads.impact.shape[1])),
    }
    checks = {}
    for kind, (name, unit, values, rated) in wanted.items():
        if np.isfinite(limits := getattr(allowed, kind) * rated).any():
            value, limit = _worst(values[loads.ticks[:, 0] > 0] if np.ndim(values) == 2 else values, limits)
            checks[kind] = Check(f"{name} {doing}".rstrip(), round(value, 6), float(f"{limit:.3g}"), unit)
    return checks


def _worst(values: Any, limits: Any) -> tuple[float, float]:
    """The value that is the largest share of its limit, and that limit. Of trials, the `USUAL` percentile."""
    values, limits = np.broadcast_arrays(np.atleast_2d(values), limits)
    if not len(values):
        return np.nan, 0.0
    trials, columns = np.arange(len(values)), (values / limits).argmax(axis=1)
    trial = np.argsort((values / limits)[trials, columns])[int(np.ceil(len(values) * USUAL / 100)) - 1]
    return float(values[trial, columns[trial]]), float(limits[trial, columns[trial]])


def _impact_shares(robot: Robot, bodies: int) -> np.ndarray:
    model = robot.model
    neck = set(model.jnt_bodyid[robot.joint_ids(robot.config.head_joints)].tolist())
    head = [body < model.nbody and not neck.isdisjoint(ancestors(model, body)) for body in range(bodies)]
    return np.where(head, HEAD_IMPACT, 1.0) * robot.scaled(1.0, "N")
