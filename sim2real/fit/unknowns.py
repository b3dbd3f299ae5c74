"""What a fit looks for, as one vector, and what is believed of it before any log. Zero is the nominal robot."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from sim2real.physics.randomization import PARAMETERS
from sim2real.robot import Robot
from sim2real.robot.backlash import NOMINAL_PLAY

OUTLIERS = 3.0  # the degrees of freedom of the Student's t by which one servo differs from the others


@dataclass(frozen=True)
class Unknown:
    """One kind of parameter. A `ratio` is held as the logarithm of its share of `nominal`, and any other as a sum.

    Attributes:
        common, own: The prior's standard deviations: of what all of its values share, and of each by itself.
        step: Of its finite differences. It is large, since contacts and friction make the replay rough.
        bias: What a model's errors add to its range on either side, however long the logs are.
        parts: The names of its values, if it has several. `("servo",)` stands for the robot's joints.
    """

    label: str
    unit: str
    nominal: float
    common: float
    own: float
    step: float
    bias: float
    parts: tuple[str, ...] = ("",)
    ratio: bool = False


SERVO, AXES = ("servo",), ("x", "y", "z")
UNKNOWNS = {  # on the reference robot. Those that the simulation draws have the names of `randomization`.
    "friction_scale": Unknown("dry friction", "times", 1.0, 0.5, 0.15, 0.12, 0.06, SERVO, True),
    "damping_scale": Unknown("damping", "times", 1.0, 0.4, 0.15, 0.3, 0.2, SERVO, True),
    "kt_scale": Unknown("torque constant", "times", 1.0, 0.08, 0.03, 0.04, 0.02, SERVO, True),
    "resistance_scale": Unknown("resistance", "times", 1.0, 0.1, 0.05, 0.04, 0.03, SERVO, True),
    "backlash": Unknown("backlash", "rad", NOMINAL_PLAY, 0.4, 0.3, 0.25, 0.15, SERVO, True),
    "encoder_bias": Unknown("error of the zero", "rad", 0.0, 0.0, 0.01, 0.006, 0.007, SERVO),
    "armature_scale": Unknown("rotor inertia", "times", 1.0, 0.0, 0.12, 0.08, 0.05, ratio=True),
    "delay": Unknown("delay", "s", PARAMETERS["delay"].nominal or 0.0, 0.0, 0.03, 0.002, 0.003),
    "added_mass": Unknown("added mass", "kg", 0.0, 0.0, 0.1, 0.025, 0.015),
    "trunk_mass": Unknown("added to the trunk alone", "kg", 0.0, 0.0, 0.08, 0.025, 0.02),
    "trunk_com": Unknown("trunk's centre of mass", "m", 0.0, 0.0, 0.012, 0.003, 0.002, AXES),
    "imu_tilt": Unknown("IMU's tilt about", "rad", 0.0, 0.0, 0.05, 0.008, 0.01, AXES),
    "imu_lag": Unknown("IMU's lag", "s", 0.0, 0.0, 0.02, 0.002, 0.002),
    "foot_friction": Unknown("grip on this floor", "", 1.0, 0.0, 0.3, 0.15, 0.15, ratio=True),
}
# A heavier robot with stronger motors moves alike. Only currents tell the two apart, as far as their sensors are true.
SCALE_DOUBT = {True: 0.02, False: 0.12}  # by whether the logs have currents
LONGEST_DELAY = 0.15  # [s]


class Unknowns:
    """Those of one robot.

    Attributes:
        kinds, where: By name, each kind at this robot's size, and its places in the vector.
        step, bias, spread: For each place: as in `Unknown`, and the prior's standard deviation.
        low, high: The bounds of each place.
    """

    def __init__(self, robot: Robot, has_currents: bool) -> None:
        self.kinds = {name: _sized(kind, robot) for name, kind in UNKNOWNS.items()}
        sizes = [len(kind.parts) for kind in self.kinds.values()]
        self.size = sum(sizes)
        self.where = dict(zip(self.kinds, np.split(np.arange(self.size), np.cumsum(sizes)[:-1]), strict=True))
        self.step, self.bias, common, own = (
            np.repeat([getattr(kind, key) for kind in self.kinds.values()], sizes)
            for key in ("step", "bias", "common", "own")
        )
        for name, size in {
            "added_mass": robot.mass,
            "resistance_scale": 1,
            "friction_scale": 1,
            "armature_scale": 1,
        }.items():
            self.bias[self.where[name]] = np.hypot(self.bias[self.where[name]], SCALE_DOUBT[has_currents] * size)
        self.spread = np.hypot(common, own)
        self.low, self.high = -4 * self.spread, 4 * self.spread
        delay = self.kinds["delay"].nominal
        self.low[self.where["delay"]], self.high[self.where["delay"]] = (
            self.kinds["delay"].step - delay,
            LONGEST_DELAY - delay,
        )
        self.low[self.where["imu_lag"]] = 0.0
        self.low[self.where["added_mass"]] = -0.3 * robot.mass
        self.low[self.where["trunk_mass"]] = -0.3 * robot.model.body_mass[robot.base_body]
        self.high[self.where["trunk_mass"]] = 0.4 * robot.mass

    def values(self, vectors: np.ndarray) -> Mapping[str, np.ndarray]:
        """By name and in their units, (..., parts), from (..., size)."""
        own = {name: (kind, vectors[..., self.where[name]]) for name, kind in self.kinds.items()}
        return {name: k.nominal * np.exp(x) if k.ratio else k.nominal + x for name, (k, x) in own.items()}

    def prior(self, near: np.ndarray) -> np.ndarray:
        """Its covariance. A servo that stands out in `near` is held less firmly to the others."""
        covariance = np.zeros((self.size, self.size))
        for name, kind in self.kinds.items():
            places = self.where[name]
            odd = near[places] - np.median(near[places]) if kind.common else kind.own + 0 * places
            own = (OUTLIERS * kind.own**2 + odd**2) / (OUTLIERS + 1)
            covariance[np.ix_(places, places)] = kind.common**2 + np.diag(own)
        return covariance

    def shared_directions(self) -> np.ndarray:
        """As rows: every servo's value of a kind together, and each value of the other kinds."""
        unit, rows = np.eye(self.size), list[np.ndarray]()
        for name, kind in self.kinds.items():
            if kind.common:
                rows.append(unit[self.where[name]].sum(axis=0))
            elif UNKNOWNS[name].parts != SERVO:
                rows += list(unit[self.where[name]])
        return np.array(rows)


def _sized(kind: Unknown, robot: Robot) -> Unknown:
    factor = robot.scaled(1.0, kind.unit) if kind.unit in ("kg", "m") else 1.0
    figures = {key: getattr(kind, key) * factor for key in ("own", "step", "bias")}
    return replace(kind, parts=robot.joints if kind.parts == SERVO else kind.parts, **figures)
