"""What is known of a servo before a fit, and so which of its parameters are searched, and between what bounds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from sim2real.actuators.firmware import FIRMWARE, SERVOS, VARIANT_OF, servo_named
from sim2real.actuators.fits import MODEL_TERMS, ServoFit
from sim2real.actuators.part import UNLIMITED
from sim2real.errors import InputError, unknown
from sim2real.identify.logs import DT, Log
from sim2real.identify.pendulum import Candidates
from sim2real.identify.search import Axis, Space

COMMON = ("kt", "R", "armature", "q_offset", "friction_base", "friction_viscous")
OPTIONAL = ("command_delay", "error_gain_ratio", "max_velocity", "max_current", "max_supply_current")
BY_MODEL = {term for terms in MODEL_TERMS.values() for term in terms}
NUMBERS = {*COMMON, *OPTIONAL, *BY_MODEL, "kp", "max_pwm"}
STAND_IN = "sts3215"  # The one servo in BAM whose file sets its gain, so a new servo's file loads there as this one.
CURRENT_MODE = "xl330i"  # BAM's name for an XL330 in a mode that the trainer does not have
MAX_DELAY = 0.06  # [s]
MAX_OFFSET = 0.2  # how far q_offset is searched from a rough value [rad]
MAX_OVERVOLTAGE = 2  # times the usual supply; more is a mistake of units, or a recorder's default
MAX_OVERLOAD = 10  # stall torques; a heavier pendulum is a mistake of units
TIME_CONSTANT = 0.04  # armature R / kt^2, as small geared servos have it [s]


@dataclass(frozen=True)
class Servo:
    """A servo to fit.

    Attributes:
        known: What its fits hold that is not searched, under BAM's names.
        extra: Which of `OPTIONAL` are searched.
        usual: The kt, R and armature that the search starts from, and reaches a factor of `reach` from.
        q_offset: The same for the bench's offset: minus the angle at which the arm hangs [rad].
    """

    name: str
    known: Mapping[str, Any]
    extra: tuple[str, ...]
    usual: tuple[float, float, float]
    reach: tuple[float, float, float]
    vin: float  # [V]
    q_offset: float = 0.0

    @classmethod
    def of(
        cls,
        logs: Sequence[Log],
        name: str | None = None,
        error_gain: float | None = None,
        fixed: Mapping[str, float] | None = None,
        extra: Sequence[str] = (),
    ) -> Self:
        """A servo in `SERVOS`, or with `error_gain` [duty per radian and unit of kp] any that sets a duty."""
        name, fixed = servo_named(name or _named_in(logs)), dict(fixed or {})
        extra = tuple(dict.fromkeys(extra))
        for parameter in fixed.keys() - NUMBERS:
            raise unknown("parameter for --fix", parameter, NUMBERS)
        for parameter in extra:
            if parameter not in OPTIONAL:
                raise unknown("parameter for --fit", parameter, OPTIONAL)
            if parameter in fixed:
                raise InputError(f"'{parameter}' is in both --fit and --fix. Leave one out.")
        check_logs_are_of(name, logs)
        if not any(log.level_torque for log in logs) or not any(log.enabled.any() for log in logs):
            raise InputError("A fit needs a log with a mass on the arm, and one with the torque on. Record some.")
        vin = max(log.vin for log in logs)

        if name in SERVOS:
            if error_gain is not None:
                raise InputError(f"The gain of the {name} is known. Use --fix error_gain_ratio=X, or another name.")
            shipped = ServoFit.load(name if name not in FIRMWARE else f"{name}/m1")
            _check_loads(logs, shipped.kt * vin / shipped.R)
            firmware = shipped.model_dump(include={"actuator", "max_supply_current"}) | {"vin": vin}
            return cls(name, firmware | fixed, extra, (shipped.kt, shipped.R, shipped.armature), (3, 4, 10), vin)
        if error_gain is None:
            raise InputError(f"{unknown('servo', name, SERVOS)} For a new servo, give its --error-gain.")
        firmware = {
            "actuator": STAND_IN,
            "servo": name,
            "kp": sorted(log.kp for log in logs)[(len(logs) - 1) // 2],
            "error_gain_ratio": error_gain / FIRMWARE[STAND_IN].error_gain,
            "vin": vin,
            "max_pwm": 1.0,
            "max_velocity": UNLIMITED,
        }
        return cls(name, firmware | fixed, extra, _guess(logs, vin), (10, 30, 100), vin)

    def around(self, fit: ServoFit) -> Self:
        """The same servo, searched near a rough fit."""
        return replace(self, usual=(fit.kt, fit.R, fit.armature), reach=(3, 4, 10))

    def models(self) -> list[str]:
        """The friction models that have every fixed term, and something left to search."""
        fixed = self.known.keys() & BY_MODEL
        return [model for model, terms in MODEL_TERMS.items() if fixed <= {*terms} and self.space(model).axes]

    def check_fixed(self, models: Sequence[str]) -> None:
        """Refuse a fixed value that none of `models` has, or that no fit may hold."""
        for term in (self.known.keys() & BY_MODEL).difference(*(MODEL_TERMS[model] for model in models)):
            raise InputError(f"{models[0]} has no '{term}' to fix. Leave it out, or change --model.")
        for model in models:
            space = self.space(model)
            if not space.axes:
                raise InputError(f"Every parameter of {model} is fixed. To replay a fit, use --evaluate.")
            fit_at(space, space.usual)

    def space(self, model: str) -> Space:
        absent = BY_MODEL - {*MODEL_TERMS[model]}
        known = {key: value for key, value in self.known.items() if key not in absent} | {"model": model}
        searched = [name for name in (*COMMON, *MODEL_TERMS[model]) if name not in known]
        axes = self._axes()
        return Space({name: axes[name] for name in (*searched, *self.extra)}, lambda values: stable(known, values))

    def _axes(self) -> dict[str, Axis]:
        """Friction is bounded in units of the motor's own stall torque and back-EMF, so one table suits every size."""
        kt, resistance, _ = self.usual
        stall, braking, top_speed = kt * self.vin / resistance, kt**2 / resistance, self.vin / kt
        amps, ratio = self.vin / resistance, self.known.get("error_gain_ratio", 1.0)
        motor = zip(("kt", "R", "armature"), self.usual, self.reach, strict=True)
        axes = {name: Axis(usual / reach, usual * reach, usual) for name, usual, reach in motor}
        for term in BY_MODEL:
            axes[term] = Axis(0.0, 0.5 / stall, 0.0) if term.endswith("_quad") else Axis(0.0, 1.0, 0.05)
        return axes | {
            "q_offset": Axis(self.q_offset - MAX_OFFSET, self.q_offset + MAX_OFFSET, self.q_offset),
            "friction_base": Axis(0.0, 0.25 * stall, 0.02 * stall),
            "friction_stribeck": Axis(0.0, 0.25 * stall, 0.005 * stall),
            "friction_viscous": Axis(0.0, 2 * braking, 0.1 * braking),
            "dtheta_stribeck": Axis(0.01, 5.0, 0.5),
            "alpha": Axis(0.5, 10.0, 2.0),
            "command_delay": Axis(0.0, MAX_DELAY, 0.005),
            "error_gain_ratio": Axis(ratio / 4, ratio * 4, ratio),
            "max_velocity": Axis(top_speed / 10, top_speed * 4, top_speed),
            "max_current": Axis(amps / 10, amps * 2, amps / 2),
            "max_supply_current": Axis(amps / 10, amps * 2, amps / 2),
        }


def stable(known: Candidates, values: Candidates) -> Candidates:
    """Both together. A searched armature stays twice what the trainer's explicit damping needs."""
    fits = {**known, **values}
    if "armature" in values:
        fits["armature"] = np.maximum(fits["armature"], fits["friction_viscous"] * DT)
    return fits


def fit_at(space: Space, place: np.ndarray) -> ServoFit:
    values = space.fits(place)
    return ServoFit.parse({key: value if isinstance(value, str) else float(value) for key, value in values.items()})


def check_logs_are_of(name: str, logs: Sequence[Log]) -> None:
    """A log's `motor` is free text, so only the name of another servo that we know counts against it."""
    name = servo_named(name)
    firmware = FIRMWARE.get(name) or FIRMWARE.get(VARIANT_OF.get(name, ""))
    for log in logs:
        if log.motor == CURRENT_MODE:
            raise InputError(f"{log.name} was recorded in current mode ({CURRENT_MODE}). Record in position mode.")
        motor = servo_named(log.motor)
        if motor in SERVOS and VARIANT_OF.get(motor, motor) != VARIANT_OF.get(name, name):
            raise InputError(f"{log.name} is a log of the {log.motor}, not the {name}. Move it out, or name that one.")
        if firmware and log.vin > MAX_OVERVOLTAGE * firmware.voltage:
            raise InputError(
                f"{log.name} has a supply of {log.vin:g} V, and the {name} runs on about {firmware.voltage:g}. "
                "Give 'vin' and 'input_volts' in volts, as they were on the bench."
            )
        usual = firmware.damping if firmware else None
        if log.damping is not None and log.damping != (usual or 0.0):
            raise InputError(
                f"{log.name} was recorded with a firmware damping of {log.damping:g}, and the {name} is simulated with "
                f"{usual or 0:g}. Record it with that."
            )


def _named_in(logs: Sequence[Log]) -> str:
    names = sorted({servo_named(log.motor) for log in logs} - {""})
    if len(names) != 1:
        raise InputError(f"The logs name {' and '.join(names) or 'no servo'}. Say which to fit with --servo.")
    return names[0]


def _check_loads(logs: Sequence[Log], stall: float) -> None:
    for log in logs:
        if log.level_torque > MAX_OVERLOAD * stall:
            raise InputError(
                f"The pendulum of {log.name} needs {log.level_torque:.3g} N m, and the servo stalls near {stall:.2g}. "
                "Give 'mass' and 'arm_mass' in kg, and 'length' in m."
            )


def _guess(logs: Sequence[Log], vin: float) -> tuple[float, float, float]:
    """To an order of magnitude: the logs reach a good part of the servo's top speed and of its stall torque."""
    span = 10  # [samples]
    speed = max(np.abs(log.position[span:] - log.position[:-span]).max() for log in logs) / (span * DT)
    torque = max(log.level_torque * np.abs(np.sin(log.position)).max() for log in logs)
    if not speed or not torque:
        raise InputError("The servo never moves its load in these logs. Check 'position', or record with a higher kp.")
    kt = vin / (2 * speed)
    resistance = kt * vin / (4 * torque)
    return kt, resistance, TIME_CONSTANT * kt**2 / resistance
