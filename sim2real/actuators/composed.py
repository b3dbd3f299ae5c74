"""Any drive with any clamps, joint by joint, as an actuator kind for configs."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import pydantic

from sim2real.actuators.drives import VoltageDrive
from sim2real.actuators.fits import ServoFit
from sim2real.actuators.friction import Friction
from sim2real.actuators.implicit import Implicit
from sim2real.actuators.kinds import ActuatorConfig, Fit, JointActuator, matching
from sim2real.actuators.law import DRIVES, AnyClamp, AnyDrive, Delay, Drive, Lag
from sim2real.actuators.usd import read_usd
from sim2real.errors import InputError
from sim2real.registry import ACTUATORS
from sim2real.settings import Positive, Settings

UNSTATED_STEP = 0.005  # [s]; a network whose file and config name no step keeps this one, whatever the physics rate
_DELAYS = ("delay_steps", "delay_s")  # An entry of `joints` that sets either replaces both.


@DRIVES.register
class BamDrive(Drive):
    """The firmware and motor of a BAM servo fit."""

    params: Fit  # a shipped fit's name, a BAM JSON file, or its contents
    kp: Positive | None = None  # the firmware's gain; by default the servo's usual one
    max_current: Positive | None = None  # in the motor [A]
    max_supply_current: Positive | None = None  # from the battery [A]

    scaled_by = VoltageDrive.scaled_by
    uses_battery = True
    uses_feedforward = False

    @property
    def firmware_kp(self) -> float:
        return self.kp or self.params.usual_kp

    def built(self) -> Drive:
        return self.params.drive(self.kp, self.max_current, self.max_supply_current)


def _friction_of_fit(source: Any) -> Any:
    return ServoFit.load(source).friction() if isinstance(source, str | Path) else source


def _armature_of_fit(source: Any) -> Any:
    return ServoFit.load(source).armature if isinstance(source, str | Path) else source


# Either takes its numbers, or a servo fit to take them from.
AnyFriction = Annotated[Friction, pydantic.BeforeValidator(_friction_of_fit)]
Armature = Annotated[Positive, pydantic.BeforeValidator(_armature_of_fit)]


class JointParts(Settings):
    """What differs on some joints. A setting left out is the actuator's."""

    drive: AnyDrive | None = None
    clamps: tuple[AnyClamp, ...] | None = None
    delay_steps: Lag | None = None
    delay_s: Delay | None = None
    friction: AnyFriction | None = None
    armature: Armature | None = None


def _overlaid(below: dict[str, Any], above: dict[str, Any]) -> dict[str, Any]:
    return below | (dict.fromkeys(_DELAYS, 0) if above.keys() & _DELAYS else {}) | above


@ACTUATORS.register
class ComposedActuator(ActuatorConfig):
    """Delay, drive and clamps of your choice, behind a gearbox.

    The key `usd` names a USD file. Its actuators become the first entries of `joints`, so the file is needed only once.
    """

    kind: str = "ComposedActuator"
    drive: AnyDrive | None = None  # None if `joints` gives each joint its own
    clamps: tuple[AnyClamp, ...] = ()
    delay_steps: Lag = 0  # physics steps, on top of `randomization.delay_range`
    delay_s: Delay = 0.0  # likewise [s]
    friction: AnyFriction = Friction()
    armature: Armature  # [kg m^2]
    gear_play: bool = False
    implicit: Implicit | None = None
    joints: dict[str, JointParts] = {}  # by joint name, in which * matches any text; later entries win

    @pydantic.model_validator(mode="wrap")
    @classmethod
    def _with_usd(cls, values: Any, validate: Any) -> Any:
        if isinstance(values, dict) and "usd" in values:
            values = dict(values)
            path, own = values.pop("usd"), values.get("joints", {})
            if path is not None and isinstance(own, dict):
                read = {name: dict(parts) for name, parts in read_usd(str(path)).items()}
                values["joints"] = {name: parts for name, parts in read.items() if name not in own} | {
                    name: _overlaid(read.get(name, {}), parts) if isinstance(parts, dict) else parts
                    for name, parts in own.items()
                }
        return validate(values)

    @property
    def backlash(self) -> bool:  # type: ignore[override]
        return self.gear_play

    @property
    def inert(self) -> dict[str, str]:  # type: ignore[override]
        entries: list[Any] = [self, *self.joints.values()]
        drives = [entry.drive for entry in entries if entry.drive]
        parts = [*drives, *(clamp for entry in entries for clamp in entry.clamps or ())]
        felt = {name for part in parts for name in part.scaled_by.values()}
        if any(drive.uses_battery for drive in drives):
            felt |= {"vin_drop_gain", "wire_resistance"}
        names = ("kp_scale", "kt_scale", "resistance_scale", "vin_drop_gain", "wire_resistance")
        inert = {name: "None of its drives has that parameter. Set the range to null" for name in names}
        inert = {name: remedy for name, remedy in inert.items() if name not in felt}
        return inert if self.gear_play else inert | {"backlash": "Set actuator.gear_play=true, or the range to null"}

    def declare(self, joints: Sequence[str]) -> list[JointActuator]:
        settings = {joint: {key: getattr(self, key) for key in JointParts.model_fields} for joint in joints}
        for pattern, parts in self.joints.items():
            for joint in matching(pattern, joints):
                settings[joint] = _overlaid(settings[joint], {key: value for key, value in parts if value is not None})
        if bare := [joint for joint in joints if settings[joint]["drive"] is None]:
            raise InputError(f"No drive for {', '.join(bare)}. Set actuator.drive, or give each joint its own.")
        for values in settings.values():
            values["drive"] = values["drive"].assuming_step(UNSTATED_STEP)
            for part in (values["drive"].built(), *values["clamps"]):
                part.check()
        return [JointActuator(**values, firmware_kp=values["drive"].firmware_kp) for values in settings.values()]

    def summary(self) -> str:
        entries: list[Any] = [self, *self.joints.values()]
        drives = [entry.drive for entry in entries if entry.drive]
        names = [
            f"{d.params.servo or d.params.actuator}" if isinstance(d, BamDrive) else type(d).__name__ for d in drives
        ]
        return f"composed of {', '.join(dict.fromkeys(names))}"

    def implicit_mode(self) -> Implicit | None:
        return self.implicit
