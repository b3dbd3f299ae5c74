"""Vets a robot before anyone trains on it: its model, its servos' strength, and the engines that can run it."""

import textwrap
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
import warp as wp

from sim2real.actuators import ActuatorConfig
from sim2real.compute.devices import start_warp
from sim2real.errors import InputError
from sim2real.physics import PhysicsConfig, Randomization, Simulation
from sim2real.physics.config import ENGINES
from sim2real.physics.engines.aba import unsupported_features
from sim2real.physics.simulation import check_setup
from sim2real.robot import Robot, checks
from sim2real.robot.checks import Finding
from sim2real.robot.geometry import posed
from sim2real.robot.sides import check_sides
from sim2real.robot.statics import holding_efforts

REPORT_VERSION = 1
STRAINED = 0.5  # of the stall effort, just to stand: a walker shifts all its weight to half of its legs
TIPPING = 0.001  # [m]
STALL_SECONDS = 1.5  # long enough for the command to arrive and the firmware's target to slew


def vet(robot: Robot, actuator: ActuatorConfig, conditions: Randomization, symmetric: bool = True) -> dict[str, Any]:
    """What was inferred and what was found, as plain data. `symmetric` says whether training will need a mirror map."""
    check_setup(robot, actuator, conditions)
    engines = {name: _refusal(name, robot) for name in ENGINES}
    groups: dict[str, tuple[Iterable[Finding], str]] = {
        "mass": (checks.check_mass(robot), ""),
        "inertias": (checks.check_inertias(robot), "Each suits the robot's size."),
        "limits": (checks.check_limits(robot), "Every servo has room to move both ways from home."),
        "left-right": ([*check_sides(robot), *_check_mirror(robot, symmetric)], "Zeros, limits and masses match."),
        "overlap": (checks.check_overlap(robot), "No two parts overlap at home."),
        "stance": (checks.check_stance(robot), "At home every foot is on the floor, and nothing else is."),
        "servos": (_check_servos(robot, actuator, conditions), ""),
        "engines": (_check_engines(robot, engines), ""),
    }
    findings = [
        {"check": name, **asdict(finding)}
        for name, (found, fine) in groups.items()
        for finding in list(found) or [Finding("ok", fine)]
    ]
    return {
        "format_version": REPORT_VERSION,
        "passed": all(finding["level"] != "problem" for finding in findings),
        "robot": _describe(robot),
        "engines": {name: refusal is None for name, refusal in engines.items()},
        "findings": findings,
    }


def model_warning(robot: Robot) -> str | None:
    """One line for those who train without vetting first, if the model itself has a problem."""
    tests = (checks.check_mass, checks.check_inertias, checks.check_limits, check_sides, checks.check_overlap)
    problems = [finding.message for test in tests for finding in test(robot) if finding.level == "problem"]
    more = f" `sim2real check` lists {len(problems) - 1} more." if len(problems) > 1 else ""
    return f"{problems[0]}{more}" if problems else None


def describe(robot: Robot) -> str:
    """The robot that a command runs on, in one line."""
    profile = robot.config
    daemon = f"the {profile.daemon} daemon" if robot.daemon else "no onboard daemon"
    size = f"{robot.mass:.3g} kg, legs of {robot.leg_length:.3g} m"
    return f"{profile.portable_path()}, {size}, {profile.battery.voltage:g} V, {profile.control_hz:g} Hz, {daemon}"


def _describe(robot: Robot) -> dict[str, Any]:
    model, mirror = robot.model, robot.mirror
    driven = {*robot.dof_index, *robot.play_dof_index, 0}
    signs = ["-" if sign < 0 else "" for sign in mirror.sign] if mirror else []
    return {
        "path": robot.config.portable_path(),
        "mass_kg": float(model.body_subtreemass[robot.base_body]),
        "leg_length_m": robot.leg_length,
        "scale": robot.config.scale.plain(),
        "battery_v": robot.config.battery.voltage,
        "control_hz": robot.config.control_hz,
        "physics_hz": round(1 / robot.physics_dt, 6),
        "daemon": robot.config.daemon,
        "trunk": model.body(robot.base_body).name,
        "trunk_height_m": float(robot.home_qpos[2]),
        "joints": list(robot.joints),
        "passive_joints": [model.joint(j).name for j, dof in enumerate(model.jnt_dofadr) if dof not in driven],
        "home": dict(zip(robot.joints, robot.home.tolist(), strict=True)),
        "home_source": robot.home_source,
        "feet": list(robot.config.feet),
        "head_joints": list(robot.config.head_joints),
        "imu": robot.imu_site,
        "imu_axes": _imu_axes(robot),
        "mirror": mirror and {name: signs[j] + robot.joints[mirror.source[j]] for j, name in enumerate(robot.joints)},
    }


def _imu_axes(robot: Robot) -> list[str] | None:
    """The sensor's axes that point forward, left and up; None if it is askew."""
    if robot.imu_site is None:
        return None
    data = posed(robot.model, robot.home_qpos)
    rows = data.xmat[robot.base_body].reshape(3, 3).T @ data.site(robot.imu_site).xmat.reshape(3, 3)
    if np.abs(rows).max(axis=1).min() < np.cos(np.radians(1.0)):
        return None
    return ["-+"[int(row[k] > 0)] + "xyz"[k] for row, k in zip(rows, np.abs(rows).argmax(axis=1), strict=True)]


def _check_mirror(robot: Robot, needed: bool) -> Iterator[Finding]:
    if robot.mirror is None or robot.foot_mirror is None:
        message = "The sides do not mirror each other at home."
        remedy = " Mend them, give robot.mirror, or train with algorithm.symmetric=false."
        yield Finding("problem", message + remedy) if needed else Finding("warning", message)


def stall_efforts(robot: Robot, actuator: ActuatorConfig, voltage: float) -> np.ndarray:
    """What each servo gives when its joint is held at home and it is told to go far [N m or N]."""
    conditions = Randomization(vin_range=(voltage, voltage), vin_min=voltage)
    sim = Simulation(robot, actuator, conditions, 1, PhysicsConfig(engine="mujoco", threads=1))
    sim.actuators.signals.command.write(slice(None), robot.home + np.pi)
    without_motion = sim.batch.program(sim.actuators.stages)
    for _ in range(round(STALL_SECONDS / robot.physics_dt)):
        without_motion()
    return np.abs(sim.actuators.signals.effort.numpy()[0], dtype=float)


def _check_servos(robot: Robot, actuator: ActuatorConfig, conditions: Randomization) -> Iterator[Finding]:
    if len(robot.foot_sites) < 2:
        yield Finding("warning", "Not judged, because the robot does not stand on feet.")
        return
    needed, outside = holding_efforts(robot)
    if outside > TIPPING:
        message = f"At home the centre of mass is {1000 * outside:.1f} mm outside the soles, so the robot tips."
        yield Finding("warning", f"{message} Lean it back over them in robot.home.")
    voltage = conditions.on(robot.config.battery).bounds("vin")[0]
    stall = stall_efforts(robot, actuator, voltage)
    shares = np.abs(needed) / np.maximum(stall, 1e-12)
    order = np.argsort(-shares)
    for j in order[: max(1, (shares > STRAINED).sum())]:
        message = (
            f"To stand, '{robot.joints[j]}' needs {abs(needed[j]):.2f} N m: {shares[j]:.0%} of the {stall[j]:.2f} N m "
            f"at which its servo stalls on {voltage:g} V."
        )
        if shares[j] > STRAINED:
            remedy = "Straighten the home pose, or choose a stronger servo with actuator.params."
            yield Finding("problem" if shares[j] > 1 else "warning", f"{message} {remedy}")
        else:
            yield Finding("ok", f"{message} The others need less.")


def _refusal(engine: str, robot: Robot) -> str | None:
    try:
        PhysicsConfig.parse({"engine": engine}).choose(robot.model)
    except InputError as error:
        return str(error)
    if engine == "mujoco_warp":
        start_warp()
        import mujoco_warp  # It takes seconds, and knows its limits only when it is given the model.

        try:
            with wp.ScopedDevice("cpu"):
                mujoco_warp.put_model(robot.model)
        except (NotImplementedError, ValueError) as error:
            return f"MuJoCo Warp refuses the model: {str(error).rstrip('.')}."
    return None


def _check_engines(robot: Robot, refusals: Mapping[str, str | None]) -> Iterator[Finding]:
    able = ", ".join(name for name, refusal in refusals.items() if refusal is None)
    caveat = "" if unsupported_features(robot.model) else " aba leaves out contacts between the robot's own parts."
    yield Finding("ok", f"{able} can run it.{caveat}")
    yield from (Finding("warning", refusal) for refusal in refusals.values() if refusal)


def format_report(report: Mapping[str, Any]) -> str:
    robot = report["robot"]
    images = robot["mirror"] or {}
    mounting = "; forward, left and up are its " + ", ".join(robot["imu_axes"]) if robot["imu_axes"] else ", askew"
    width = max(len(name) for name in [*robot["joints"], "joint"])
    lines = [
        f"{robot['path']}: {len(robot['joints'])} servos, {robot['mass_kg']:.3f} kg",
        f"  trunk    {robot['trunk']}, {robot['trunk_height_m']:.3f} m above the floor",
        f"  legs     {robot['leg_length_m']:.3f} m; tasks scale lengths by {robot['scale']['length']:g} and masses by "
        f"{robot['scale']['mass']:g}",
        f"  runs on  {robot['battery_v']:g} V at {robot['control_hz']:g} Hz (physics at {robot['physics_hz']:g} Hz), "
        + (f"with the {robot['daemon']} daemon" if robot["daemon"] else "with no onboard daemon"),
        f"  home     {robot['home_source']}",
        f"  feet     {', '.join(robot['feet']) or 'none'}",
        f"  head     {', '.join(robot['head_joints']) or 'none'}",
        f"  passive  {', '.join(robot['passive_joints']) or 'none'}",
        f"  IMU      {robot['imu'] + mounting if robot['imu'] else 'no site; readings are in the axes of the trunk'}",
        "",
        f"  {'joint':<{width}}     home  mirror",
        *(f"  {name:<{width}}  {home:7.3f}  {images.get(name, '')}".rstrip() for name, home in robot["home"].items()),
        "",
    ]
    for finding in report["findings"]:
        label = f"  {finding['level'].replace('problem', 'PROBLEM'):<8} {finding['check']:<11}"
        lines += textwrap.wrap(
            finding["message"], 120, initial_indent=label, subsequent_indent=" " * len(label), break_on_hyphens=False
        )
    problems = sum(finding["level"] == "problem" for finding in report["findings"])
    return "\n".join([*lines, "", f"FAIL: {problems} to mend." if problems else "PASS"])
