"""A fit as the keys of a robot's profile: its own values, and ranges for domain randomization about them."""

from typing import Any

import numpy as np

from sim2real.actuators import ServoFit
from sim2real.actuators.friction import Friction
from sim2real.fit.fitting import Fit
from sim2real.robot.backlash import NOMINAL_PLAY

# What changes from day to day, with warmth, wear and cables, on either side. No range is narrower.
DAILY_SHARES = {"friction_scale": 0.15, "damping_scale": 0.15, "kt_scale": 0.05, "resistance_scale": 0.12}
DAILY_SHARES |= {"backlash": 0.25, "armature_scale": 0.05}
DAILY = {
    "delay": 0.005,
    "added_mass": 0.02,
    "trunk_com": 0.005,
    "imu_tilt": 0.025,
    "sag": 0.05,
}  # s, kg, m, rad, V/(N m)
TOLD = 2 / 3  # Unless this share of a kind's values are told, it keeps its default range.


def profile_keys(fit: Fit) -> dict[str, Any]:
    """`servos`, `measured` and `delay_range`. The battery, the floor, noise and pushes keep their default ranges."""
    robot, values = fit.robot, {name: _rounded(each) for name, each in fit.values.items()}
    margins = {
        name: float(np.percentile(fit.estimate.margin[places][told], 75))
        for name, places in fit.unknowns.where.items()
        if (told := fit.estimate.told[places]).mean() >= TOLD
    }
    measured = {
        "extra_mass": _rounded(values["added_mass"][0] - values["trunk_mass"][0]),
        **{name: values[name][0] for name in ("trunk_mass", "imu_lag", "delay")},
        **{name: values[name] for name in ("trunk_com", "imu_tilt")},
        "sag": fit.sag and _rounded(fit.sag[0]),
        **{name: dict(zip(robot.joints, values[name], strict=True)) for name in ("backlash", "encoder_bias")},
        "ranges": {f"{name}_range": _rounded(bounds) for name, bounds in _ranges(fit, margins).items()},
    }
    keys = {"servos": _servos(fit), "measured": measured}
    if "delay" in margins:
        half = max(margins["delay"], DAILY["delay"], robot.physics_dt)
        keys["delay_range"] = _rounded([max(values["delay"][0] - half, 0.0), values["delay"][0] + half])
    return keys


def _ranges(fit: Fit, margins: dict[str, float]) -> dict[str, Any]:
    robot, sides, ranges = fit.robot, np.array([-1.0, 1.0]), {}
    for name in (name for name in DAILY_SHARES if name in margins):
        nominal = NOMINAL_PLAY if name == "backlash" else 1.0
        ranges[name] = nominal * np.exp(sides * max(margins[name], -np.log(1 - DAILY_SHARES[name])))
    if "added_mass" in margins:
        half = max(margins["added_mass"], robot.scaled(DAILY["added_mass"], "kg"))
        ranges["trunk_mass_scale"] = 1 + sides * min(half / robot.model.body_mass[robot.base_body], 0.5)
        ranges["extra_mass"] = 0.0, half / 2
    if fit.estimate.told[fit.unknowns.where["trunk_com"][:2]].all():  # Its height matters little, and is seldom told.
        ranges["trunk_com"] = sides * max(margins["trunk_com"], robot.scaled(DAILY["trunk_com"], "m"))
    if fit.estimate.told[fit.unknowns.where["imu_tilt"][:2]].all():
        ranges["imu_tilt"] = 0.0, max(margins["imu_tilt"], DAILY["imu_tilt"])
    if fit.sag:
        ranges["vin_drop_gain"] = (fit.sag[0] + sides * max(fit.sag[1], robot.scaled(DAILY["sag"], "V/Nm"))).clip(min=0)
    return ranges


def _servos(fit: Fit) -> dict[str, Any]:
    """Each joint has a whole servo fit of its own, in BAM's format."""
    actuator, values, joints = fit.actuator, fit.values, {}
    for name, settings in actuator.by_joint(fit.robot.servos).items():
        own = {key: value for key, value in settings.items() if value is not None}
        own["params"] = settings["params"].plain()
        if name in fit.robot.joints:
            factors = {key: each[fit.robot.joints.index(name) % len(each)] for key, each in values.items()}
            own["params"] = _scaled(settings["params"], factors)
        joints[name] = {key: value for key, value in own.items() if value != getattr(actuator, key)}
    usual = {key: value for key, value in actuator.plain().items() if key not in ("kind", "impact_guard")}
    return usual | {"joints": joints}


def _scaled(servo: ServoFit, factors: dict[str, float]) -> dict[str, Any]:
    names = {"kt": "kt_scale", "R": "resistance_scale", "armature": "armature_scale", **Friction.scaled_by}
    terms = servo.plain()
    names = {key: "friction_scale" for key in terms if "friction" in key} | names
    return terms | {key: _rounded(terms[key] * factors[name]) for key, name in names.items()}


def _rounded(values: Any) -> Any:
    return [_rounded(value) for value in values] if np.ndim(values) else float(f"{values:.4g}")
