"""Domain randomization: the conditions that robots are drawn from.

A physical parameter NAME has the key `NAME_range`, in training and in evaluation alike. It is drawn uniformly at the
start of every episode; `null` holds it at its nominal value. Scales that vary together, as those of a measured servo
do, come from `scale_samples`.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

import numpy as np
import pydantic

from sim2real.actuators import ActuatorConfig
from sim2real.errors import InputError, unknown
from sim2real.robot import Robot
from sim2real.robot.backlash import NOMINAL_PLAY
from sim2real.robot.battery import Battery
from sim2real.settings import NonNegative, NonNegativeRange, Positive, PositiveRange, Range, Settings, Share

MAX_DELAY = 0.5  # [s]


@dataclass(frozen=True)
class Parameter:
    nominal: float | None  # None: whatever the robot or the actuator has
    each: Literal["robot", "joint", "axis", "head axis"] = "robot"  # what gets a draw of its own

    def size(self, robot: Robot) -> int:
        return {"robot": 1, "joint": len(robot.joints), "axis": 3, "head axis": 3 * len(robot.head_slots)}[self.each]


PARAMETERS = {
    "vin": Parameter(None),
    "vin_drop_gain": Parameter(0.0),
    "wire_resistance": Parameter(0.0),
    "friction_scale": Parameter(1.0),
    "frictionloss": Parameter(None),
    "damping_scale": Parameter(1.0),
    "kt_scale": Parameter(1.0),
    "resistance_scale": Parameter(1.0),
    "kp_scale": Parameter(1.0),
    "armature_scale": Parameter(1.0, "joint"),
    "delay": Parameter(0.02),
    "backlash": Parameter(NOMINAL_PLAY, "joint"),
    "encoder_bias": Parameter(0.0, "joint"),
    "foot_friction": Parameter(None),
    "trunk_mass_scale": Parameter(1.0),
    "extra_mass": Parameter(0.0),
    "trunk_com": Parameter(0.0, "axis"),
    "head_com": Parameter(0.0, "head axis"),
    "imu_tilt": Parameter(0.0),
    "start_tilt": Parameter(0.0),
}


def _short(delay: tuple[float, float]) -> tuple[float, float]:
    if delay[1] > MAX_DELAY:
        raise ValueError(f"a delay of {delay[1]:g} s is over the limit of {MAX_DELAY} s. Give it in seconds")
    return delay


class Randomization(Settings):
    """Ranges of physical parameters, sensor noise and pushes."""

    vin_range: PositiveRange | None = None  # the battery at rest [V]
    vin_min: Positive | None = None  # the least that it sags to [V]; by default the battery's own floor
    vin_drop_gain_range: NonNegativeRange | None = None  # sag per summed torque [V/(N m)]
    wire_resistance_range: NonNegativeRange | None = None  # sag per supply current [ohm]
    friction_scale_range: NonNegativeRange | None = None  # on the whole dry friction budget
    frictionloss_range: NonNegativeRange | None = None  # a PD's dry friction [N m]
    damping_scale_range: NonNegativeRange | None = None  # on viscous friction
    kt_scale_range: PositiveRange | None = None
    resistance_scale_range: PositiveRange | None = None
    kp_scale_range: PositiveRange | None = None
    armature_scale_range: PositiveRange | None = None
    delay_range: Annotated[NonNegativeRange, pydantic.AfterValidator(_short)] | None = None  # [s], in whole steps
    delay_jitter: bool = False  # Draw the delay at every physics step, not once an episode.
    backlash_range: NonNegativeRange | None = None  # either side of centre [rad]
    encoder_bias_range: Range | None = None  # [rad]
    foot_friction_range: NonNegativeRange | None = None
    trunk_mass_scale_range: PositiveRange | None = None  # on mass and inertia together
    extra_mass_range: NonNegativeRange | None = None  # spread over the links in proportion [kg]
    trunk_com_range: Range | None = None  # [m]
    head_com_range: Range | None = None  # of each link that a head joint moves [m]
    imu_tilt_range: NonNegativeRange | None = None  # about a random axis [rad]
    start_tilt_range: NonNegativeRange | None = None  # about a random level axis [rad]

    gyro_noise: NonNegative = 0.0  # uniform, either side [rad/s]
    gravity_noise: NonNegative = 0.0
    joint_pos_noise: NonNegative = 0.0  # [rad]
    joint_vel_noise: NonNegative = 0.0  # [rad/s]
    imu_lag_share: Share = 0.0  # of episodes in which the gyro, and separately gravity, come a tick late
    daemon_share: Share = 0.0  # of episodes with the onboard daemon's scale and filters
    push_speed: NonNegative = 0.0  # the most that a push adds along x and y [m/s]
    push_interval_range: PositiveRange = (3.0, 6.0)  # [s]

    # Lists of one length, by parameter. An episode takes the same place in each, as a factor on top of the range.
    scale_samples: dict[str, tuple[Positive, ...]] = {}

    # Other builds of the robot, each as settings over the actuator's. An episode has it or one of these, equally often.
    builds: Annotated[tuple[dict[str, Any], ...], pydantic.Field(max_length=16)] = ()

    easy: dict[str, Share] = {}  # The share of a range's width, or of `push_speed`, that applies at difficulty 0.

    @pydantic.model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.vin_range and self.vin_min and self.vin_min > (low := self.vin_range[0]):
            raise ValueError(
                f"vin_min ({self.vin_min:g} V) is above the low end of vin_range ({low:g} V), so sag would raise the "
                "voltage. Lower vin_min or raise vin_range"
            )
        for name in self.easy.keys() - {*PARAMETERS, "push_speed"}:
            raise unknown("parameter in easy", name, [*PARAMETERS, "push_speed"])
        scales = [name for name in PARAMETERS if name.endswith("_scale")]
        for name in self.scale_samples.keys() - scales:
            raise unknown("parameter in scale_samples", name, scales)
        lengths = {len(samples) for samples in self.scale_samples.values()}
        if len(lengths) > 1 or 0 in lengths:
            raise ValueError("the lists in scale_samples are empty or differ in length. Give each a value per sample")
        return self

    def on(self, battery: Battery) -> Self:
        """With the voltages that were left out taken from a robot's battery."""
        low, high = self.vin_range or (battery.voltage, battery.voltage)
        floor = self.vin_min or (battery if battery.floor <= low else Battery(voltage=low, range=(low, high))).floor
        return self.parse(dict(self) | {"vin_range": (low, high), "vin_min": floor}, "randomization")

    def reached(self, difficulty: float) -> Self:
        """The ranges that are drawn from at this difficulty."""
        eased = [name for name in self.easy if name != "push_speed" and getattr(self, f"{name}_range")]
        ranges = {f"{name}_range": tuple(round(end, 9) for end in self._range(name, difficulty)) for name in eased}
        push_speed = round(self.push_speed * self.share("push_speed", difficulty), 9)
        return self.model_copy(update=ranges | {"push_speed": push_speed, "easy": {}})

    def check_acts_on(self, actuator: ActuatorConfig) -> None:
        """Refuse a range that `actuator` would not feel."""
        for name, remedy in actuator.inert.items():
            if getattr(self, f"{name}_range") is not None:
                raise InputError(f"randomization.{name}_range would do nothing with {actuator.kind}. {remedy}.")
            if name in self.scale_samples:
                raise InputError(
                    f"randomization.scale_samples.{name} would do nothing with {actuator.kind}. Leave it out, or use "
                    "actuator=bam_backlash."
                )

    def bounds(self, name: str, difficulty: float = 1.0) -> tuple[float, float]:
        """The least and the most that is drawn of a parameter that has a range or a nominal value."""
        low, high = self._range(name, difficulty)
        factors = self.scale_samples.get(name, (1.0,))
        return low * min(factors), high * max(factors)

    def _range(self, name: str, difficulty: float) -> tuple[float, float]:
        low, high = getattr(self, f"{name}_range") or (PARAMETERS[name].nominal or 0.0,) * 2
        margin = (1 - self.share(name, difficulty)) * (high - low) / 2
        return low + margin, high - margin

    def share(self, name: str, difficulty: float) -> float:
        return 1 - (1 - self.easy[name]) * (1 - difficulty) if name in self.easy else 1.0

    def draw(self, robot: Robot, count: int, rng: np.random.Generator, difficulty: float) -> Mapping[str, np.ndarray]:
        """Parameters for `count` robots, each (count, size). One with neither range nor nominal value is left out."""
        drawn = {}
        for name, parameter in PARAMETERS.items():
            uniform = rng.random((count, parameter.size(robot)))  # Even if unused: one range does not shift the others.
            if parameter.nominal is None and getattr(self, f"{name}_range") is None:
                continue
            low, high = self._range(name, difficulty)
            if name == "delay":
                first, last = round(low / robot.physics_dt), round(high / robot.physics_dt)
                drawn[name] = (first + np.floor(uniform * (last - first + 1))) * robot.physics_dt
            else:
                drawn[name] = low + uniform * (high - low)
        if measured := robot.config.measured:
            drawn["backlash"] *= np.array([measured.backlash.get(j, NOMINAL_PLAY) for j in robot.joints]) / NOMINAL_PLAY
            drawn["encoder_bias"] += np.array([measured.encoder_bias.get(joint, 0.0) for joint in robot.joints])
        if self.scale_samples:
            chosen = rng.choice(np.transpose(list(self.scale_samples.values())), count).T
            for name, factors in zip(self.scale_samples, chosen, strict=True):
                drawn[name] *= factors[:, None]
        if self.builds:
            drawn["build"] = rng.integers(len(self.builds) + 1, size=(count, 1))
        return drawn
