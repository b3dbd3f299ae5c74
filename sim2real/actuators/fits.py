"""Servo fits in the JSON format of Rhoban's BAM, and the drive and friction that each describes."""

import math
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any, Self

import pydantic

from sim2real.actuators.drives import CurrentDrive, VoltageDrive
from sim2real.actuators.firmware import (
    FIRMWARE,
    METAL_XL330,
    METAL_XL330_LIMIT,
    SERVOS,
    VARIANT_OF,
    check_law_is_simulated,
    servo_named,
)
from sim2real.actuators.friction import Friction
from sim2real.actuators.law import Drive
from sim2real.actuators.part import UNLIMITED
from sim2real.errors import InputError, unknown
from sim2real.files import read_json, user_path
from sim2real.settings import NonNegative, Positive, Settings
from sim2real.shipped import asset

VOLTAGE_TERMS = ("error_gain_ratio", "max_velocity", "max_pwm", "max_supply_current")  # only where it sets a duty
_STRIBECK = ("friction_stribeck", "dtheta_stribeck", "alpha")
_DIRECTIONAL = tuple(f"load_friction_{side}{end}" for end in ("", "_stribeck") for side in ("motor", "external"))
MODEL_TERMS = {
    "m1": (),
    "m2": _STRIBECK,
    "m3": ("load_friction_base",),
    "m4": (*_STRIBECK, "load_friction_base", "load_friction_stribeck"),
    "m5": (*_STRIBECK, *_DIRECTIONAL),
    "m6": (*_STRIBECK, *_DIRECTIONAL, "load_friction_motor_quad", "load_friction_external_quad"),
}


def shipped_fits() -> list[str]:
    """The names of the fits that ship with the package, such as `xl330/m6`."""
    return sorted(f"{file.parent.name}/{file.stem}" for file in asset("servos").glob("*/*.json"))


def _shipped_file(name: str) -> Path:
    """A servo's name alone means its m6, the model that has the terms of all the others."""
    servo, _, model = name.partition("/")
    check_law_is_simulated(servo)
    servo, model = servo_named(servo), model.lower() or "m6"
    if servo not in SERVOS:
        raise InputError(f"{unknown('servo fit', name, SERVOS)} A path to a BAM JSON file works too.")
    if f"{servo}/{model}" not in (fits := [fit for fit in shipped_fits() if fit.startswith(f"{servo}/")]):
        raise InputError(f"Unknown servo fit '{name:.200}'. Choose from: {', '.join(fits)}.")
    return asset("servos", servo, f"{model}.json")


def friction_terms(fit: Mapping[str, Any]) -> dict[str, Any]:
    """The fields of `Friction` that a fit sets. Its numbers may be arrays, one element for each of many fits."""
    terms = {key: fit[key] for key in Friction.model_fields if key in fit}
    for side in ("motor", "external") if "load_friction_base" in fit else ():
        terms[f"load_friction_{side}"] = fit["load_friction_base"]
        terms[f"load_friction_{side}_stribeck"] = fit.get("load_friction_stribeck", 0.0)
    return terms


def drive_terms(fit: Mapping[str, Any]) -> tuple[type[Drive], dict[str, Any]]:
    """The kind of a fit's drive, and all its fields. The numbers may be arrays that broadcast together."""
    firmware = FIRMWARE[fit["actuator"]]
    kp = fit.get("kp", firmware.kp)
    motor = {"kt": fit["kt"], "resistance": fit["R"], "max_current": fit.get("max_current", firmware.max_current)}
    if firmware.damping is not None:
        return CurrentDrive, motor | {"gain": kp, "speed_gain": firmware.damping * kp**0.5}
    return VoltageDrive, motor | {
        "gain": kp * firmware.error_gain * fit.get("error_gain_ratio", 1.0),
        "max_pwm": fit.get("max_pwm", firmware.max_pwm),
        "max_supply_current": fit.get("max_supply_current", UNLIMITED),
        "max_slew": fit.get("max_velocity", firmware.max_velocity),
    }


class ServoFit(Settings):
    """One servo's fitted numbers, under BAM's names. It has exactly the terms of its `model`."""

    actuator: str
    model: str
    kt: Positive  # [N m/A]
    R: Positive  # [ohm]
    armature: Positive  # [kg m^2]
    friction_base: NonNegative
    friction_viscous: NonNegative
    friction_stribeck: NonNegative | None = None
    dtheta_stribeck: Positive | None = None
    alpha: Positive | None = None
    load_friction_base: NonNegative | None = None
    load_friction_stribeck: NonNegative | None = None
    load_friction_motor: NonNegative | None = None
    load_friction_external: NonNegative | None = None
    load_friction_motor_stribeck: NonNegative | None = None
    load_friction_external_stribeck: NonNegative | None = None
    load_friction_motor_quad: NonNegative | None = None
    load_friction_external_quad: NonNegative | None = None
    error_gain_ratio: Positive | None = None
    max_velocity: Positive | None = None  # [rad/s]

    # These two are the test bench's, and do not act on a robot.
    q_offset: float | None = None  # [rad]
    command_delay: NonNegative | None = None  # [s]

    # BAM ignores the rest. The numbers replace the firmware's usual ones.
    servo: str | None = None  # its name, if it only borrows the control law of `actuator`
    kp: Positive | None = None
    vin: Positive | None = None  # the supply that it was fitted on [V]
    max_pwm: Annotated[Positive, pydantic.Field(le=1)] | None = None
    max_current: Positive | None = None  # in the motor [A]
    max_supply_current: Positive | None = None  # from the battery [A]

    @classmethod
    def load(cls, source: str | Path) -> Self:
        """Read a JSON file, or a shipped fit by its name: `xl330/m3`, `xl330`, or BAM's `feetech_sts3215_7_4V/m1`."""
        path = user_path(source)
        if path.suffix.lower() != ".json" and not os.path.isfile(path):  # noqa: PTH113 (`Path` raises on a long name.)
            path = _shipped_file(str(source))
        return cls.parse(read_json(path), str(path))

    @pydantic.model_validator(mode="wrap")
    @classmethod
    def _as_bam_reads_it(cls, values: Any, validate: Callable[[Any], Self]) -> Self:
        """The servo is settled before the keys are checked, since it decides which keys there may be."""
        if not isinstance(values, dict) or not isinstance(values.get("actuator"), str):
            return validate(values)
        check_law_is_simulated(values["actuator"])
        servo = servo_named(values["actuator"])
        if servo not in SERVOS:
            raise InputError(f"{unknown('servo', servo, SERVOS)} `sim2real identify --error-gain` fits any other.")
        values = values | {"actuator": servo}
        if isinstance(values.get("model"), str):
            values["model"] = values["model"].lower()
        if servo == METAL_XL330:
            if {"current_limit", "max_supply_current"} <= values.keys():
                raise InputError("'current_limit' and 'max_supply_current' are the same limit. Remove one.")
            values.setdefault("max_supply_current", values.pop("current_limit", METAL_XL330_LIMIT))
            values["actuator"] = VARIANT_OF[servo]
        return validate({"R": 2.0} | values if servo.startswith("erob") else values)

    @pydantic.model_validator(mode="after")
    def _has_its_terms(self) -> Self:
        if self.model not in MODEL_TERMS:
            raise unknown("friction model", self.model, MODEL_TERMS)
        for term in dict.fromkeys(MODEL_TERMS["m4"] + MODEL_TERMS["m6"]):
            if (getattr(self, term) is None) == (wanted := term in MODEL_TERMS[self.model]):
                problem = f"needs '{term}'. Add it" if wanted else f"has no '{term}'. Remove it"
                raise ValueError(f"{self.model} {problem}, or change 'model'")
        for term in VOLTAGE_TERMS if FIRMWARE[self.actuator].damping is not None else ():
            if getattr(self, term) is not None:
                raise ValueError(f"the {self.actuator} regulates its current, so '{term}' would do nothing. Remove it")
        return self

    @pydantic.model_serializer(mode="wrap")
    def _without_absent_terms(self, serialize: Any) -> dict[str, Any]:
        return {key: value for key, value in serialize(self).items() if value is not None}

    @property
    def usual_kp(self) -> float:
        return self.kp or FIRMWARE[self.actuator].kp

    @property
    def usual_voltage(self) -> float:
        """The supply that the servo usually runs on [V]."""
        return self.vin or FIRMWARE[self.actuator].voltage

    def stall_torque(self, voltage: float) -> float:
        """The motor's torque at rest and far from its target, within its limits and before friction [N m]."""
        _, terms = drive_terms(self.model_dump())
        unlimited = voltage / self.R
        from_supply = math.sqrt(unlimited * terms.get("max_supply_current", UNLIMITED))
        return self.kt * min(terms.get("max_pwm", 1.0) * unlimited, terms["max_current"], from_supply)

    def stiffness(self, voltage: float, kp: float | None = None) -> float:
        """The motor's torque for each radian of a small error, at the gain `kp` or the usual one [N m/rad]."""
        kind, terms = drive_terms(self.model_dump() | {"kp": kp or self.usual_kp})
        return self.kt * terms["gain"] * (1.0 if kind is CurrentDrive else voltage / self.R)

    def friction(self) -> Friction:
        return Friction(**friction_terms(self.model_dump()))

    def drive(
        self, kp: float | None = None, max_current: float | None = None, max_supply_current: float | None = None
    ) -> Drive:
        """The servo's drive at the firmware gain `kp` (by default its usual one), with optional current limits [A]."""
        settings = {"kp": kp, "max_current": max_current, "max_supply_current": max_supply_current}
        kind, terms = drive_terms(self.model_dump() | {key: value for key, value in settings.items() if value})
        if max_supply_current and kind is CurrentDrive:
            raise InputError(f"The {self.actuator} has no supply-side current limit. Use actuator.max_current.")
        return kind(**terms)
