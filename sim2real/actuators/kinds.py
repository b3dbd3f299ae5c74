"""The ready-made actuators that `actuator.kind` names. Each says which parts every joint gets."""

from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Any, ClassVar

import pydantic

from sim2real.actuators.clamps import MaxEffortClamp
from sim2real.actuators.drives import PdDrive
from sim2real.actuators.fits import ServoFit
from sim2real.actuators.friction import Friction
from sim2real.actuators.implicit import Implicit
from sim2real.actuators.law import Clamp, Drive
from sim2real.errors import unknown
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


class ActuatorConfig(Settings):
    """The base of the kinds in `registry.ACTUATORS`. Read `backlash` and `inert` from an instance."""

    kind: str

    backlash: ClassVar[bool] = False  # Whether the joints have gear play, with the encoder behind it.
    inert: ClassVar[dict[str, str]] = {}  # Randomized parameters that would do nothing, with what to do instead.

    def declare(self, joints: Sequence[str]) -> list[JointActuator]:
        raise NotImplementedError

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
    joints: dict[str, JointServo] = {}  # by joint name, in which * matches any text; later entries win

    inert: ClassVar[dict[str, str]] = _NO_PLAY | {
        "frictionloss": "BAM sets each joint's friction at every step. Use randomization.friction_scale_range"
    }

    def declare(self, joints: Sequence[str]) -> list[JointActuator]:
        settings = {joint: {key: getattr(self, key) for key in JointServo.model_fields} for joint in joints}
        for pattern, servo in self.joints.items():
            for joint in matching(pattern, joints):
                settings[joint] |= {key: value for key, value in servo if value is not None}
        fits = [(values.pop("params"), values) for values in settings.values()]
        return [
            JointActuator(fit.drive(**firmware), (), fit.friction(), fit.armature, firmware["kp"] or fit.usual_kp)
            for fit, firmware in fits
        ]


@ACTUATORS.register
class BacklashEncoderBamActuator(FrictionDRBamActuator):
    """The same with gear play. The firmware and the policy see the output side of it, as on a real servo."""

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
        return [JointActuator(drive, (clamp,), friction, self.armature)] * len(joints)
