"""Whether a robot's servos are as its bus map says, and as a policy records of its training. Nothing is written."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

import numpy as np

from sim2real.deploy.hardware.bus import ATTEMPTS
from sim2real.deploy.hardware.busmap import FAMILIES, BusMap, held_targets
from sim2real.deploy.hardware.safety import SafetyStop
from sim2real.deploy.hardware.servos import ServoBus
from sim2real.deploy.hardware.table import OVERHEATING, OVERLOAD, Family, Model
from sim2real.errors import InputError
from sim2real.runtime.policy import Policy

VOLTAGE_MARGIN = 0.03  # as a share; a lithium-ion pack straight off its charger is that far above the trained range
PWM_MARGIN = 0.035  # of full PWM; a fit's own `max_pwm` may be that far under it
STOP_MARGIN = 0.3  # [rad]; a real Microduck's hip rests up to 0.18 past the model's stop
HARMLESS_CURRENT = {"xl330": 1000}  # the current_limit that a Microduck's daemon stores, whatever the policy
_KNOWN = {name for family in FAMILIES.values() for model in family.models.values() for name in model.names}


@dataclass(frozen=True)
class Trained:
    """The servo that a policy was trained or judged on, at one joint."""

    servo: str
    kp: Any  # the firmware's gain, if it was not the usual one
    max_pwm: float
    max_current: float | None  # [A]


def trained(policy: Policy, joint: str) -> Trained | None:
    """None if the policy names no servo there, as with a plain PD, or another trainer's file."""
    for key in ("actuator", "real_actuator"):
        settings = _mapping(policy.training.get(key))
        for pattern, own in _mapping(settings.get("joints")).items():
            if fnmatchcase(joint, pattern):
                settings = settings | {key: value for key, value in _mapping(own).items() if value is not None}
        fit = _mapping(settings.get("params"))
        if servo := fit.get("servo") or fit.get("actuator"):
            given = [settings.get(name) or fit.get(name) for name in ("max_supply_current", "max_current")]
            limit = min(filter(None, map(_positive, given)), default=None)
            pwm = _positive(fit.get("max_pwm")) or 1.0
            return Trained(str(servo).lower(), settings.get("kp") or fit.get("kp"), pwm, limit)
    return None


def problems(servos: ServoBus, policies: Sequence[Policy]) -> Iterator[str]:
    """Each reason not to turn the torque on, with its remedy."""
    if not servos.map.calibrated:
        yield "The bus map is a draft, whose zeros and directions are guesses. Run `sim2real calibrate` with it."
    for name, joint in servos.map.joints.items():
        if departure := joint.departure():
            yield f"{name} {departure}. Undo that edit, or run `sim2real calibrate` again."
    yield from setting_problems(servos)
    yield from health_problems(servos)
    for policy in policies:
        yield from _servo_problems(servos, policy)
        yield from _limit_problems(servos, policy)
        yield from voltage_problems(servos, policy)
    if servos.map.calibrated:
        yield from _pose_problems(servos, policies)


def health_problems(servos: ServoBus) -> Iterator[str]:
    try:
        servos.check_health()
    except SafetyStop as stop:
        yield str(stop)


def voltage_problems(servos: ServoBus, policy: Policy) -> Iterator[str]:
    if warning := voltage_warning(policy, servos.voltage):
        yield f"{warning} Charge or change it, or train for it with robot.battery.voltage."


def trained_limits(own: Trained | None, family: Family, model: Model) -> dict[str, int]:
    """The stored settings that give a servo the limits that it had in training, as far as it has them."""
    limits = {"pwm_limit": round((own.max_pwm if own else 1.0) * family.full_pwm)}
    if model.current_limit and model.current_unit:
        wanted = round(own.max_current / model.current_unit) if own and own.max_current else model.current_limit
        limits["current_limit"] = min(wanted, model.current_limit)
    return limits


def unknown_servos(policy: Policy, bus_map: BusMap) -> str | None:
    if all(trained(policy, joint) for joint in bus_map.joints):
        return None
    return f"The policy does not say which servos it is for. They get the bus map's gain, {bus_map.position_gain}."


def voltage_warning(policy: Policy, voltage: float) -> str | None:
    match policy.training:
        case {"randomization": {"vin_range": [int() | float() as low, int() | float() as high]}}:
            pass
        case {"robot": {"battery": {"voltage": int() | float() as low}}}:
            high = low
        case _:
            return None
    if low * (1 - VOLTAGE_MARGIN) <= voltage <= high * (1 + VOLTAGE_MARGIN):
        return None
    return f"The battery is at {voltage:.1f} V, and the policy was trained at {low:g} to {high:g} V."


def position_gains(policies: Sequence[Policy], bus_map: BusMap) -> list[int]:
    """The firmware gains that all the policies share: they are set once, before the torque goes on."""
    first, *others = policies
    gains = _position_gains(first, bus_map)
    for other in others:
        if _position_gains(other, bus_map) != gains:
            raise InputError(f"{other.name} and {first.name} were trained at different gains. Use one actuator.kp.")
    return gains


def setting_problems(servos: ServoBus) -> Iterator[str]:
    """Of the stored settings, whatever the policy."""
    bus_map, family, stored = servos.map, servos.family, servos.settings
    if odd := bus_map.where(stored["operating_mode"] != family.position_mode):
        yield f"Not in position mode: {odd}. Set operating_mode to {family.position_mode} with {family.tool}."
    expected = [bus_map.eeprom | joint.eeprom for joint in bus_map.joints.values()]
    for name in sorted({name for own in expected for name in own}, key=lambda n: (n not in family.geometry, n)):
        wanted = np.array([own.get(name, found) for own, found in zip(expected, stored[name], strict=True)])
        for value in np.unique(wanted[wanted != stored[name]]):
            odd = bus_map.where((wanted == value) & (stored[name] != value))
            if name in family.geometry:
                yield (
                    f"The bus map's zeros and directions are for a {name} of {value} at {odd}, so this is another "
                    "robot, or its servos have changed. Run `sim2real calibrate`, and give its map with --bus."
                )
            else:
                yield f"{name} should be {value} at {odd}. Set it with {family.tool}."
    guards = OVERHEATING | OVERLOAD
    if odd := bus_map.where(stored["shutdown"] & guards != guards):
        yield (
            f"The protection against overheating or overload is off at {odd}. Set bits 2 and 5 of shutdown with "
            f"{family.tool}."
        )


def _servo_problems(servos: ServoBus, policy: Policy) -> Iterator[str]:
    """A fit with a name of the user's own is for the servos whose map has that name."""
    wrong: dict[tuple[str, str], list[int]] = {}
    for (name, joint), model in zip(servos.map.joints.items(), servos.models, strict=True):
        if (own := trained(policy, name)) is None or own.servo in model.names:
            continue
        if own.servo != servos.map.servo.lower() or (own.servo in _KNOWN and model.names):
            wrong.setdefault((own.servo, model.title), []).append(joint.id)
    for (servo, title), ids in wrong.items():
        rename = "" if servo in _KNOWN else ", or if that fit is of them, name it as the bus map's servo"
        yield (
            f"The policy was trained on the {servo}, and the robot has the {title} at {servos.map.describe(*ids)}. "
            f"Train on these servos with robot.servos.params{rename}."
        )


def _limit_problems(servos: ServoBus, policy: Policy) -> Iterator[str]:
    family, wrong = servos.family, dict[str, list[int]]()
    for slot, ((name, joint), model) in enumerate(zip(servos.map.joints.items(), servos.models, strict=True)):
        own, found = trained(policy, name), []
        limited = bool(own and own.max_current)
        for register, wanted in trained_limits(own, family, model).items():
            value = servos.settings[register][slot]
            if register == "pwm_limit":
                fits = abs(value - wanted) <= PWM_MARGIN * family.full_pwm
            else:
                fits = value == wanted or (not limited and value >= HARMLESS_CURRENT.get(model.names[0], math.inf))
            if not fits:
                found.append(f"a {register} of {wanted}, which is not set at {{}}. Set it with {family.tool}.")
        if limited and model.names and not model.current_limit:
            found.append(f"a current limit, which the {model.title} at {{}} does not have. Train without one.")
        for problem in found:
            wrong.setdefault(problem, []).append(joint.id)
    for problem, ids in wrong.items():
        yield f"The policy was trained with {problem.format(servos.map.describe(*ids))}"


def _pose_problems(servos: ServoBus, policies: Sequence[Policy]) -> Iterator[str]:
    angles = servos.read(ATTEMPTS).position
    homes = [([*policy.interface.home, *held_targets(policy).values()], "The home pose") for policy in policies[:1]]
    for pose, name in (*homes, (angles, "The present pose")):
        try:
            servos.check_reach(np.array(pose), name)
        except InputError as error:
            yield str(error)
    stops = next((policy.interface.limits.ranges for policy in policies if policy.interface.limits), {})
    for (name, joint), angle in zip(servos.map.joints.items(), angles, strict=True):
        if name in stops and not stops[name][0] - STOP_MARGIN <= angle <= stops[name][1] + STOP_MARGIN:
            low, high = np.degrees(stops[name])
            yield (
                f"{servos.map.describe(joint.id)} reads {math.degrees(angle):.0f} degrees, and its stops are at "
                f"{low:.0f} and {high:.0f}. Its zero, direction or id is wrong: run `sim2real calibrate`."
            )


def _position_gains(policy: Policy, bus_map: BusMap) -> list[int]:
    """Each joint's firmware gain in training, if that was set; otherwise the map's."""
    gains, highest = [], bus_map.table.max_gain
    for joint in bus_map.joints:
        gain = ((own := trained(policy, joint)) and own.kp) or bus_map.position_gain
        if not (isinstance(gain, int | float) and 1 <= gain <= highest):
            raise InputError(f"{policy.name} has kp={gain!r:.20} at {joint}. Train with a gain from 1 to {highest}.")
        gains.append(round(gain))
    return gains


def _positive(value: Any) -> float | None:
    return value if isinstance(value, int | float) and 0 < value < math.inf else None


def _mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}
