"""How a robot's servos and battery compare with what a policy records of its training."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import Any

import numpy as np

from sim2real.deploy.hardware.busmap import BusMap
from sim2real.deploy.hardware.table import REGISTERS
from sim2real.errors import InputError
from sim2real.runtime.policy import Policy

VOLTAGE_MARGIN = 0.05  # [V]; half of the servos' step


def servo_warning(policy: Policy, bus_map: BusMap) -> str | None:
    if not isinstance(policy.training.get("actuator"), dict):
        return "The policy does not say which servos and voltage it was trained for."
    others = {_servo(_trained(policy, joint)) for joint in bus_map.joints} - {bus_map.servo.lower()}
    if others:
        return f"The policy was trained on {', '.join(sorted(others))} servos, and these are {bus_map.servo}."
    return None


def voltage_warning(policy: Policy, voltage: float) -> str | None:
    match policy.training:
        case {"randomization": {"vin_range": [int() | float() as low, int() | float() as high]}}:
            pass
        case {"robot": {"battery": {"voltage": int() | float() as low}}}:
            high = low
        case _:
            return None
    if low - VOLTAGE_MARGIN <= voltage <= high + VOLTAGE_MARGIN:
        return None
    return f"The battery is at {voltage:.1f} V, and the policy was trained at {low:g} to {high:g} V."


def eeprom_warnings(bus_map: BusMap, eeprom: dict[str, np.ndarray]) -> list[str]:
    return [
        f"{name} should be {value} at {bus_map.describe(*odd.tolist())}. Set it with the DYNAMIXEL Wizard."
        for name, value in bus_map.eeprom.items()
        if len(odd := np.array(bus_map.ids)[eeprom[name] != value])
    ]


def position_gains(policies: Sequence[Policy], bus_map: BusMap) -> list[int]:
    """The firmware gains that all the policies share: they are set once, before the torque goes on."""
    first, *others = policies
    gains = _position_gains(first, bus_map)
    for other in others:
        if _position_gains(other, bus_map) != gains:
            raise InputError(f"{other.name} and {first.name} were trained at different gains. Use one actuator.kp.")
    return gains


def _position_gains(policy: Policy, bus_map: BusMap) -> list[int]:
    """Each joint's firmware gain in training, if that was set for this kind of servo; otherwise the map's."""
    gains = []
    for joint in bus_map.joints:
        trained = _trained(policy, joint)
        gain = (trained.get("kp") if _servo(trained) == bus_map.servo.lower() else None) or bus_map.position_gain
        _, highest = REGISTERS["position_p_gain"].limits or (0, 0)
        if not (isinstance(gain, int | float) and 1 <= gain <= highest):
            raise InputError(f"{policy.name} has kp={gain!r:.20} at {joint}. Train with a gain from 1 to {highest}.")
        gains.append(round(gain))
    return gains


def _trained(policy: Policy, joint: str) -> dict[str, Any]:
    """The actuator's settings on one joint."""
    settings = _mapping(policy.training.get("actuator"))
    for pattern, own in _mapping(settings.get("joints")).items():
        if fnmatchcase(joint, pattern):
            settings = settings | {key: value for key, value in _mapping(own).items() if value is not None}
    return settings


def _servo(settings: dict[str, Any]) -> str:
    fit = _mapping(settings.get("params"))
    return str(fit.get("servo") or fit.get("actuator", settings.get("kind")))


def _mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}
