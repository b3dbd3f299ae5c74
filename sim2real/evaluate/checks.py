"""Vets a robot before anyone trains on it: its model, its servos' strength, and the engines that can run it."""

import textwrap
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
import warp as wp

from sim2real.actuators import ActuatorConfig
from sim2real.actuators.rating import Rating
from sim2real.compute.devices import start_warp
from sim2real.env import TaskConfig
from sim2real.errors import InputError
from sim2real.evaluate.strength import check_servos
from sim2real.messages import say
from sim2real.physics import PhysicsConfig, Randomization
from sim2real.physics.config import ENGINES
from sim2real.physics.simulation import check_setup
from sim2real.robot import Robot, RobotConfig, checks
from sim2real.robot.findings import Finding
from sim2real.robot.geometry import geom_label, posed
from sim2real.robot.options import check_options
from sim2real.robot.sides import asymmetry, check_sides
from sim2real.robot.simple_shapes import SimpleShape, fitted_shapes

REPORT_VERSION = 1
Groups = dict[str, tuple[Iterable[Finding], str]]  # by check: its findings, and what to say if it has none


def _groups(robot: Robot, actuator: ActuatorConfig, conditions: Randomization, task: TaskConfig | None) -> Groups:
    """The checks that can find a problem, with causes before their consequences. None runs until it is read."""
    return {
        "physics": (check_options(robot), "Gravity, contacts and friction are in force."),
        "mass": (checks.check_mass(robot), ""),
        "inertias": (checks.check_inertias(robot), "Each suits the robot's size."),
        "limits": (checks.check_limits(robot), "Every servo has room to move both ways from home."),
        "overlap": (checks.check_overlap(robot), "No two parts overlap at home."),
        "stance": (checks.check_stance(robot), "At home every foot is on the floor, and nothing else is."),
        "servos": (check_servos(robot, actuator, conditions), ""),
        "task": (check_task(robot, actuator, task), ""),
    }


def vet(
    robot: Robot,
    actuator: ActuatorConfig,
    conditions: Randomization,
    symmetric: bool = True,
    task: TaskConfig | None = None,
    no_servos: str | None = None,
) -> dict[str, Any]:
    """What was inferred and what was found, as plain data.

    Args:
        symmetric: Whether training will use mirror-symmetric networks.
        no_servos: Why the robot's servos are not known, if so. `actuator` is then not judged.
    """
    check_setup(robot, actuator, conditions)
    engines = {name: _refusal(name, robot) for name in ENGINES}
    groups: Groups = {"loading": (robot.notes, ""), **_groups(robot, actuator, conditions, task)}
    groups["left-right"] = ([*check_sides(robot), *_check_mirror(robot, symmetric)], "Zeros, limits and masses match.")
    groups["engines"] = (_check_engines(engines), "")
    fits = fitted_shapes(robot.model) if engines["aba"] is None else {}
    groups["shapes"] = (checks.check_fits(robot, fits), "")
    if no_servos:
        groups["servos"] = ([Finding("problem", no_servos)], "")
    findings = [
        {"check": name, **asdict(finding)}
        for name, (found, fine) in groups.items()
        for finding in list(found) or [Finding("ok", fine)]
        if finding.message
    ]
    return {
        "format_version": REPORT_VERSION,
        "passed": all(finding["level"] != "problem" for finding in findings),
        "robot": _describe(robot) | {"servos": None if no_servos else actuator.summary(), "symmetric": symmetric},
        "engines": {name: refusal is None for name, refusal in engines.items()},
        "fitted_shapes": [_describe_fit(robot, geom, shape) for geom, shape in fits.items()],
        "findings": findings,
    }


def refuse_problems(robot: Robot, actuator: ActuatorConfig, conditions: Randomization, task: TaskConfig) -> None:
    """Raise the first problem that `vet` would list."""
    for found, _ in _groups(robot, actuator, conditions, task).values():
        for finding in found:
            if finding.level == "problem":
                raise InputError(f"{robot.config.portable_path()}: {finding.message} `sim2real check` shows more.")


def say_servos(profile: RobotConfig, actuator: ActuatorConfig) -> None:
    """Every command that simulates a robot names its servos, once its input is known to be good."""
    say(f"Servos: {actuator.summary()}, on a battery of {profile.battery.voltage:g} V.")


def describe(robot: Robot, actuator: ActuatorConfig) -> str:
    """The robot that a command runs on, in one line."""
    profile = robot.config
    daemon = f"the {profile.daemon} daemon" if robot.daemon else "no onboard daemon"
    size = f"{robot.mass:.3g} kg, legs of {robot.leg_length:.3g} m"
    servos = f"{len(robot.servos)} servos{f' ({len(robot.held)} held)' if robot.held else ''}: {actuator.summary()}"
    rates = f"{profile.battery.voltage:g} V, {profile.control_hz:g} Hz"
    return f"{profile.portable_path()}, {size}, {servos}, {rates}, {daemon}"


def describe_networks(robot: Robot, symmetric: bool) -> str:
    """Whether training uses mirror-symmetric networks, and why not."""
    if symmetric:
        return "mirror-symmetric"
    return f"plain, because {reason}" if (reason := asymmetry(robot)) else "plain, as configured"


def _describe(robot: Robot) -> dict[str, Any]:
    model, mirror = robot.model, robot.mirror
    others = model.jnt_dofadr[robot.joint_ids([*robot.held, *robot.gears])]
    driven = {*robot.dof_index, *robot.play_dof_index, *others, 0}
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
        "held_joints": robot.held,
        "geared_joints": {name: gear.leader for name, gear in robot.gears.items()},
        "welded_joints": robot.welded,
        "home": dict(zip(robot.joints, robot.home.tolist(), strict=True)),
        "home_source": robot.home_source,
        "feet": list(robot.config.feet),
        "head_joints": list(robot.config.head_joints),
        "imu": robot.imu_site,
        "imu_axes": _imu_axes(robot),
        "mirror": mirror and {name: signs[j] + robot.joints[mirror.source[j]] for j, name in enumerate(robot.joints)},
    }


def _describe_fit(robot: Robot, geom: int, shape: SimpleShape) -> dict[str, Any]:
    """In the terms of an MJCF's <geom>, in the geom's body."""
    model = robot.model
    position, quaternion = shape.placed(model, geom)
    return {
        "geom": geom_label(model, geom),
        "body": model.body(model.geom_bodyid[geom]).name,
        "type": shape.form.name.removeprefix("mjGEOM_").lower(),
        "size": np.trim_zeros(shape.size).tolist(),
        "pos": position.tolist(),
        "quat": quaternion.tolist(),
        "error_m": shape.error,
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


def _check_mirror(robot: Robot, symmetric: bool) -> Iterator[Finding]:
    if (reason := asymmetry(robot)) is None:
        return
    message = f"The sides differ: {reason}."
    if not symmetric:
        remedy = "If the real robot is symmetric, mend the model, robot.home or robot.forward"
        yield Finding("warning", f"{message} It trains plain networks, which take longer. {remedy}.")
    elif robot.mirror and robot.foot_mirror:
        yield Finding("warning", f"{message} Symmetric networks may not suit it: leave algorithm.symmetric at auto.")
    else:
        yield Finding("problem", f"{message} Symmetric networks need a mirror: leave algorithm.symmetric at auto.")


def check_task(robot: Robot, actuator: ActuatorConfig, task: TaskConfig | None) -> Iterator[Finding]:
    try:
        if task:
            task.check_model(robot)
            task.check_fits(robot)
            rating = Rating.of(actuator.declare(robot.servos)[: len(robot.joints)], robot.config.battery.voltage)
            yield from (Finding("problem", problem) for problem in task.problems(robot, rating))
    except InputError as error:
        yield Finding("problem", str(error))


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


def _check_engines(refusals: Mapping[str, str | None]) -> Iterator[Finding]:
    able = ", ".join(name for name, refusal in refusals.items() if refusal is None)
    yield Finding("ok", f"{able} can run it.")
    yield from (Finding("warning", refusal) for refusal in refusals.values() if refusal)


def _format_fit(fit: Mapping[str, Any]) -> str:
    size = 2000 * np.array(fit["size"])  # [mm]
    if fit["type"] == "capsule":
        size[1] += size[0]
    across = " x ".join(f"{length:.0f}" for length in size)
    return f"    {fit['geom']}: a {fit['type']} of {across} mm, off by up to {1000 * fit['error_m']:.1f} mm"


def format_report(report: Mapping[str, Any]) -> str:
    robot = report["robot"]
    images = robot["mirror"] or {}
    mounting = "; forward, left and up are its " + ", ".join(robot["imu_axes"]) if robot["imu_axes"] else ", askew"
    undriven = {
        "held": [f"{name} at {position:.3g}" for name, position in robot["held_joints"].items()],
        "geared": [f"{name} follows {leader}" for name, leader in robot["geared_joints"].items()]
        + [f"{name} is fixed at home" for name in robot["welded_joints"]],
    }
    width = max(len(name) for name in [*robot["joints"], "joint"])
    lines = [
        f"{robot['path']}: {len(robot['joints']) + len(robot['held_joints'])} servos, {robot['mass_kg']:.3f} kg",
        f"  servos   {robot['servos'] or 'not known'}",
        f"  trunk    {robot['trunk']}, {robot['trunk_height_m']:.3f} m above the floor",
        f"  legs     {robot['leg_length_m']:.3f} m; tasks scale lengths by {robot['scale']['length']:g} and masses by "
        f"{robot['scale']['mass']:g}",
        f"  runs on  {robot['battery_v']:g} V at {robot['control_hz']:g} Hz (physics at {robot['physics_hz']:g} Hz), "
        + (f"with the {robot['daemon']} daemon" if robot["daemon"] else "with no onboard daemon"),
        f"  home     {robot['home_source']}",
        f"  feet     {', '.join(robot['feet']) or 'none'}",
        f"  head     {', '.join(robot['head_joints']) or 'none'}",
        f"  passive  {', '.join(robot['passive_joints']) or 'none'}",
        *(f"  {label:<8} {', '.join(names)}" for label, names in undriven.items() if names),
        f"  IMU      {robot['imu'] + mounting if robot['imu'] else 'no site; readings are in the axes of the trunk'}",
        "",
        f"  {'joint':<{width}}     home  mirror",
        *(f"  {name:<{width}}  {home:7.3f}  {images.get(name, '')}".rstrip() for name, home in robot["home"].items()),
        "",
    ]
    if fits := report["fitted_shapes"]:
        lines += ["  Against each other, on aba, these collide as simple shapes:", *map(_format_fit, fits), ""]
    for finding in report["findings"]:
        label = f"  {finding['level'].replace('problem', 'PROBLEM'):<8} {finding['check']:<11}"
        lines += textwrap.wrap(
            finding["message"], 120, initial_indent=label, subsequent_indent=" " * len(label), break_on_hyphens=False
        )
    problems = sum(finding["level"] == "problem" for finding in report["findings"])
    return "\n".join([*lines, "", f"FAIL: {problems} to mend." if problems else "PASS"])
