"""The servos that Rhoban's BAM has fitted: their names, and the constants of their firmware."""

import math
import re
from dataclasses import dataclass, replace

from sim2real.actuators.part import UNLIMITED
from sim2real.errors import InputError


@dataclass(frozen=True)
class Firmware:
    kp: float  # the usual setting
    voltage: float  # the usual supply [V]
    error_gain: float = 1.0  # duty per radian and unit of kp
    max_pwm: float = 1.0
    max_velocity: float = UNLIMITED  # at which the target slews [rad/s]
    damping: float | None = None  # c in I = kp error - c sqrt(kp) speed, for a servo that regulates current
    max_current: float = UNLIMITED  # [A]


_STS3215 = Firmware(32, 7.4, 0.166, 0.97, max_velocity=3400 * 2 * math.pi / 4096)
FIRMWARE = {  # by the `actuator` of BAM's files
    "xl330": Firmware(200, 7.4, 4096 / (2 * math.pi * 256 * 885)),
    "xl320": Firmware(32, 7.5, 0.05048199),
    "mx64": Firmware(32, 15.0, 0.158, 0.9625),
    "mx106": Firmware(32, 15.0, 0.158, 0.9625),
    "sts3215": _STS3215,
    "sts3215_12v": replace(_STS3215, voltage=12.0),
    "waveshare_st3025": Firmware(32, 12.0, 0.166),
    "feetech_hls2915": Firmware(8, 12.0, 0.166),
    "erob80_50": Firmware(100, 48.0, damping=1.0, max_current=12.0),
    "erob80_100": Firmware(100, 48.0, damping=2.0, max_current=12.0),
}

METAL_XL330 = "xl330_metal"  # To the bus and the daemon it is an XL330, whose firmware limits the supply current.
METAL_XL330_LIMIT = 1.0  # [A]
SERVOS = (*FIRMWARE, METAL_XL330)
VARIANT_OF = {METAL_XL330: "xl330", "sts3215_12v": "sts3215"}  # Recorders log a variant under the plain name.
OTHER_NAMES = {  # BAM's folders, and the makers' names
    "xl330m288t-MG": METAL_XL330,
    "XL330-M288": "xl330",
    "XL330-M288-T": "xl330",
    "feetech_sts3215_7_4V": "sts3215",
    "feetech_sts3215_12V": "sts3215_12v",
    "ST3025": "waveshare_st3025",
    "HLS2915": "feetech_hls2915",
}
OTHER_LAWS = {  # What BAM's law for these servos has, and our drives lack.
    r"xl330i|feetech_hls": "the firmware's current mode",
    r"unitree_\w+": "the firmware's torque control",
    r"mangdang_md300\w*": "a dead band, a derivative gain and a back-EMF constant apart from kt",
}


def servo_named(name: str) -> str:
    """The entry of `SERVOS` that `name` means, whatever its case and punctuation, or else `name` in lower case."""
    known = {servo: servo for servo in SERVOS} | OTHER_NAMES
    return {_bare(other): servo for other, servo in known.items()}.get(_bare(name), name.lower())


def check_law_is_simulated(name: str) -> None:
    """Refuse one of BAM's servos whose fitted numbers would mean something else in our drives."""
    for pattern, law in OTHER_LAWS.items():
        if re.fullmatch(pattern, name.lower()):
            raise InputError(
                f"BAM fits the {name} with {law}, which the BAM actuator here does not simulate. "
                "Use actuator=pd, or fit the servo in position mode with `sim2real identify`."
            )


def _bare(name: str) -> str:
    return re.sub(r"[-_. ]", "", name.lower())
