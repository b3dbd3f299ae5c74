"""The ready-made actuators that `actuator.kind` names. Each says which parts every joint gets."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Any, ClassVar

import pydantic

from sim2real.actuators.clamps import MaxEffortClamp
from sim2real.actuators.drives import CurrentDrive, PdDrive, VoltageDrive
from sim2real.actuators.fits import ServoFit
from sim2real.actuators.friction import Friction
from sim2real.actuators.guard import GuardedDrive
from sim2real.actuators.implicit import Implicit
from sim2real.actuators.law import Clamp, Drive
from sim2real.errors import InputError, unknown
from sim2real.registry import ACTUATORS
from sim2real.settings import NonNegative, Positive, Settings


@dataclass(frozen=True)
class JointActuator:
    """One joint's actuator. Its command passes the delay, then `drive`, then each of `clamps`."""

    drive: Drive
    clamps: tuple[Clamp, ...]
    friction: Friction
    armature: float  # [kg m^2]
    firmware_kp: float | None = None  # the servo's gain setting, if it has one
    delay_steps: int = 0  # physics steps, on top of the environment's delay
    delay_s: float = 0.0  # likewise [s]
    # The most that it gives at rest on a voltage [N m], if that is known without simulating it.
    stall: Callable[[float], float] | None = field(default=None, compare=False)
    usual_voltage: float | None = None  # that its motor is made for [V]
    delicate: bool = False  # Its gears are known to break in small robots.


def stiffness(joint: JointActuator, voltage: float) -> float:
    """The effort for each radian of a small error, at rest [N m/rad]; 0 for a drive that states no gain."""
    drive = joint.drive.built()
    if isinstance(drive, VoltageDrive):
        return drive.gain * voltage * drive.kt / drive.resistance
    if isinstance(drive, CurrentDrive):
        return drive.gain * drive.kt
    return drive.kp if isinstance(drive, PdDrive) else 0.0


class ActuatorConfig(Settings):
    """The base of the kinds in `registry.ACTUATORS`. Read `backlash` and `inert` from an instance."""

    kind: str

    backlash: ClassVar[bool] = False  # Whether the joints have backlash, with an output-side encoder.
    inert: ClassVar[dict[str, str]] = {}  # Randomized parameters that would do nothing, with what to do instead.

    def declare(self, joints: Sequence[str]) -> list[JointActuator]:
        raise NotImplementedError

    def summary(self) -> str:
        """What the servos are, in a few words."""
        return self.kind

    def implicit_mode(self) -> Implicit | None:
        """The solver's options if efforts are to be found implicitly."""
        return None


def _by_kind(values: Any) -> Any:
    if not isinstance(values, dict):
        return values
    kind = ACTUATORS[str(values.get("kind"))]
    return kind.parse(values | {"kind": kind.__name__})


def _loaded(source: Any) -> Any:
    return ServoFit.load(source) if isinstance(source, str | Path) else source


def matching(pattern: str, joints: Sequence[str]) -> list[str]:
    """The joints that a key of `actuator.joints` means."""
    matches = [joint for joint in joints if fnmatchcase(joint, pattern)]
    if not matches:
        raise unknown("joint in actuator.joints", pattern, joints)
    return matches


AnyActuator = Annotated[pydantic.SerializeAsAny[ActuatorConfig], pydantic.BeforeValidator(_by_kind)]
Fit = Annotated[ServoFit, pydantic.BeforeValidator(_loaded)]  # Stored as its numbers, wherever they came from.

_NO_PLAY = {"backlash": "Use actuator=bam_backlash"}


class JointServo(Settings):
    """What differs on some joints. A setting left out is the actuator's."""

    params: Fit | None = None
    kp: Positive | None = None
    max_current: Positive | None = None
    max_supply_current: Positive | None = None


@ACTUATORS.register
class FrictionDRBamActuator(ActuatorConfig):
    """BAM servos on one battery, with dry friction scaled for each environment by `friction_scale`."""

    kind: str = "FrictionDRBamActuator"
    params: Fit  # a shipped fit's name, a BAM JSON file, or its contents
    kp: Positive | None = None  # the firmware's gain; by default the servo's usual one
    max_current: Positive | None = None  # in the motor [A]
    max_supply_current: Positive | None = None  # from the battery [A]
    impact_guard: bool = False  # the XL330's special firmware
    joints: dict[str, JointServo] = {}  # by joint name, in which * matches any text; later entries win

    inert: ClassVar[dict[str, str]] = _NO_PLAY | {
        "frictionloss": "BAM sets each joint's friction at every step. Use randomization.friction_scale_range"
    }

    def by_joint(self, joints: Sequence[str]) -> dict[str, dict[str, Any]]:
        """Each joint's values of the fields of `JointServo`."""
        settings = {joint: {key: getattr(self, key) for key in JointServo.model_fields} for joint in joints}
        for pattern, servo in self.joints.items():
            for joint in matching(pattern, joints):
                settings[joint] |= {key: value for key, value in servo if value is not None}
        return settings

    def declare(self, joints: Sequence[str]) -> list[JointActuator]:
        fits = [(values.pop("params"), values) for values in self.by_joint(joints).values()]
        return [_bam_servo(fit, firmware, self.impact_guard) for fit, firmware in fits]

    def summary(self) -> str:
        def named(servo: Any) -> str:
            fit = servo.params or self.params
            return f"{fit.servo or fit.actuator}/{fit.model} at kp {servo.kp or self.kp or fit.usual_kp:g}"

        others = dict.fromkeys(named(servo) for servo in self.joints.values() if named(servo) != named(self))
        guard = " with the impact guard" * self.impact_guard
        return named(self) + (f" (on some joints {', '.join(others)})" if others else "") + guard


def _bam_servo(fit: ServoFit, firmware: dict[str, Any], guarded: bool) -> JointActuator:
    stall = fit.model_copy(update={key: value for key, value in firmware.items() if value}).stall_torque
    drive, kp = fit.drive(**firmware), firmware["kp"] or fit.usual_kp
    if guarded:
        if fit.actuator != "xl330" or not isinstance(drive, VoltageDrive):
            raise InputError(f"Only the XL330 has an impact guard, not the {fit.actuator}. Leave impact_guard out.")
        drive = GuardedDrive.of(drive)
    return JointActuator(
        drive,
        (),
        fit.friction(),
        fit.armature,
        kp,
        stall=stall,
        usual_voltage=fit.usual_voltage,
        delicate=fit.actuator == "xl330",
    )


def declare_builds(
    actuator: ActuatorConfig, builds: Sequence[Mapping[str, Any]], joints: Sequence[str]
) -> list[list[JointActuator]]:
    """Of `actuator`, and of each of `builds`, which are settings over its own. All have drives of the same kinds."""
    if builds and not isinstance(actuator, FrictionDRBamActuator):
        raise InputError(f"randomization.builds are for BAM servos, not for {actuator.kind}. Set it to [].")
    others = [actuator.parse(actuator.plain() | dict(build), "randomization.builds") for build in builds]
    declared = [each.declare(joints) for each in (actuator, *others)]
    if any(isinstance(joint.drive, GuardedDrive) for build in declared for joint in build):
        declared = [[_with_guard_firmware(joint) for joint in build] for build in declared]
    kinds = {tuple(type(joint.drive) for joint in build) for build in declared}
    if len(kinds) > 1 or any(each.kind != actuator.kind for each in others):
        raise InputError("One of randomization.builds has servos of another kind. Train for it in a run of its own.")
    return declared


def _with_guard_firmware(joint: JointActuator) -> JointActuator:
    return replace(joint, drive=GuardedDrive.of(joint.drive, on=False)) if type(joint.drive) is VoltageDrive else joint


@ACTUATORS.register
class BacklashEncoderBamActuator(FrictionDRBamActuator):
    """The same with backlash. The firmware and the policy see the output side of it, as on a real servo."""

    kind: str = "BacklashEncoderBamActuator"

    backlash: ClassVar[bool] = True
    inert: ClassVar[dict[str, str]] = {"frictionloss": FrictionDRBamActuator.inert["frictionloss"]}


@ACTUATORS.register
class PdActuator(ActuatorConfig):
    """A plain PD with an effort limit and constant friction, for comparison."""

    kind: str = "PdActuator"
    kp: NonNegative  # [N m/rad]
    kd: NonNegative  # [N m s/rad]
    max_effort: Positive  # [N m]
    frictionloss: NonNegative  # [N m]
    damping: NonNegative  # [N m s/rad]
    armature: Positive  # [kg m^2]

    inert: ClassVar[dict[str, str]] = _NO_PLAY | dict.fromkeys(
        ("kt_scale", "resistance_scale", "vin_drop_gain", "wire_resistance"), "A PD has no motor. Use actuator=bam"
    )

    def declare(self, joints: Sequence[str]) -> list[JointActuator]:
        drive, clamp = PdDrive(kp=self.kp, kd=self.kd), MaxEffortClamp(max_effort=self.max_effort)
        friction = Friction(friction_base=self.frictionloss, friction_viscous=self.damping)
        return [JointActuator(drive, (clamp,), friction, self.armature, stall=lambda _: self.max_effort)] * len(joints)

    def summary(self) -> str:
        return f"a PD of {self.kp:g} N m/rad, up to {self.max_effort:g} N m"


class PositionActuator(Settings):
    """An MJCF's position actuator and its joint, as figures at the joint."""

    kp: Positive  # [N m/rad]
    kd: NonNegative  # [N m s/rad]
    max_effort: NonNegative | None  # [N m]
    frictionloss: NonNegative  # [N m]
    damping: NonNegative  # [N m s/rad]
    armature: NonNegative  # [kg m^2]


@ACTUATORS.register
class ModelActuator(ActuatorConfig):
    """The position actuators of the robot's own MJCF. `params: model` in place of a servo fit gives this.

    Such gains are usually meant for an implicit integrator, and ours is explicit. So each joint gains the armature by
    which the two differ: its damping times the step, and what more its stiffness needs to be stable.
    """

    kind: str = "ModelActuator"
    figures: dict[str, PositionActuator]  # by joint
    dt: Positive  # the physics step [s]
    kp: Positive | None = None  # in place of the file's, on every joint [N m/rad]

    inert: ClassVar[dict[str, str]] = dict.fromkeys(
        PdActuator.inert, "The model's own actuators have no motor and no backlash. Name a servo in robot.servos.params"
    )

    def declare(self, joints: Sequence[str]) -> list[JointActuator]:
        if bare := [joint for joint in joints if joint not in self.figures]:
            raise InputError(
                f"The model has no <position> actuator on {', '.join(bare)}. Add one, list the joint in robot.passive, "
                "or name a servo in robot.servos.params."
            )
        return [self._joint(self.figures[joint]) for joint in joints]

    def _joint(self, own: PositionActuator) -> JointActuator:
        kp, limit = self.kp or own.kp, own.max_effort
        armature = max(own.armature, kp * self.dt**2) + (own.damping + own.kd) * self.dt
        clamps = () if limit is None else (MaxEffortClamp(max_effort=limit),)
        friction = Friction(friction_base=own.frictionloss, friction_viscous=own.damping)
        most = kp * math.pi if limit is None else min(limit, kp * math.pi)
        return JointActuator(PdDrive(kp=kp, kd=own.kd), clamps, friction, armature, stall=lambda _: most)

    def summary(self) -> str:
        gains = sorted({self.kp or own.kp for own in self.figures.values()})
        span = " to ".join(dict.fromkeys(f"{gain:.3g}" for gain in gains[:1] + gains[-1:]))
        return f"the model's own position actuators, at {span} N m/rad"
