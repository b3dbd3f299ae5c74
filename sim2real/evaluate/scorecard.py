"""What all scorecards share: their conditions, their JSON, and their text."""

import math
from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from sim2real.actuators.kinds import ActuatorConfig, AnyActuator, FrictionDRBamActuator, JointServo
from sim2real.errors import InputError
from sim2real.evaluate.bench import Bench, EvalConfig
from sim2real.evaluate.check import Check
from sim2real.evaluate.foreign import on_robot
from sim2real.evaluate.gentleness import NEAR_LIMIT, Allowance, Loads, gentleness, servo_table
from sim2real.evaluate.stand import Lowerings
from sim2real.evaluate.trained import (
    check_model,
    check_plugins,
    knows_settings,
    model_note,
    own_settings,
    task_settings,
    trained_on,
    trained_robot,
)
from sim2real.physics import PhysicsConfig, Randomization
from sim2real.registry import SCORECARDS
from sim2real.robot import RobotConfig
from sim2real.runtime import Policy
from sim2real.settings import Settings

__all__ = ["SCORECARD_SEED", "SELECTION_SEED", "Check", "as_trained", "evaluate", "finite", "standard_conditions"]

SCORECARD_VERSION = 1
SCORECARD_SEED = 20_261_001
SELECTION_SEED = 7  # Checkpoints are chosen on other draws than the scorecard's.

SAG = 0.1  # on the reference robot [V/(N m)]
CONDITIONS = Randomization(  # The battery and the delay are the robot's own.
    friction_scale_range=(0.9, 1.1),
    gyro_noise=0.03,
    gravity_noise=0.01,
    joint_pos_noise=0.001,
    joint_vel_noise=0.25,
)


class _Servos(Settings):
    actuator: AnyActuator


def standard_conditions(robot: RobotConfig, training: Mapping[str, Any], actuator: Any = None) -> dict[str, Any]:
    """The scorecard's `EvalConfig`, as plain data, on `robot`. The servos are those of a training record or config."""
    actuator = actuator or training.get("real_actuator") or training.get("actuator")
    servos = _Servos.parse({"actuator": actuator}).actuator
    trained = _Servos.parse({"actuator": training.get("actuator") or actuator}).actuator
    servos = _at_trained_gains(servos, trained, robot.servos)
    sag = robot.scaled(SAG, "V/Nm") if robot.measured is None or robot.measured.sag is None else robot.measured.sag
    own = {"vin_range": robot.battery.typical, "vin_drop_gain_range": (sag, sag), "delay_range": robot.delay_range}
    return {
        "robot": robot.plain(),
        "actuator": servos.plain(),
        "randomization": CONDITIONS.model_copy(update=own | {f"{name}_range": None for name in servos.inert}).plain(),
        "physics": PhysicsConfig(engine="mujoco").plain(),
        "seed": SCORECARD_SEED,
    }


def _at_trained_gains(servos: ActuatorConfig, trained: ActuatorConfig, profile: Mapping[str, Any]) -> ActuatorConfig:
    """A gain is a setting that goes to the robot with the policy, so other servos of the same firmware take it too.

    They keep a gain of their own, unless that is only the one which they began from, in the robot's `profile`.
    """
    if not (isinstance(servos, FrictionDRBamActuator) and isinstance(trained, FrictionDRBamActuator)):
        return servos
    if servos.kp not in (None, profile.get("kp")) or servos.params.actuator != trained.params.actuator:
        return servos
    joints = dict(servos.joints)
    for pattern, own in trained.joints.items():
        other, usual = joints.get(pattern, JointServo()), (profile.get("joints") or {}).get(pattern, {})
        if own.kp and other.kp in (None, usual.get("kp")):
            joints[pattern] = other.model_copy(update={"kp": own.kp})
    return servos.model_copy(update={"kp": trained.kp, "joints": joints})


def as_trained(policy: Policy) -> EvalConfig:
    """The scorecard's conditions on the robot and the servos that `policy` was trained for."""
    if "actuator" not in policy.training:
        raise InputError(
            "The policy does not say what robot and servos it was trained on. Give it a Bench of your own."
        )
    robot = trained_robot(policy)
    check_model(robot)
    return EvalConfig.parse(standard_conditions(robot, policy.training), policy.name)


def evaluate(policy: Policy, bench: Bench | None = None, brief: bool = False) -> dict[str, Any]:
    """The scorecard of the policy's task, as plain data. `brief` leaves out trials that do not decide passing.

    A task's `scorecard(bench, policy, brief)` returns `checks` (a list of `Check`), `verdict` (a word), `cost` (lower
    is better), `summary` (named figures), and any `warnings` and tables of its own. If it sets `idle`, for a policy
    that does not even try, training prefers any other. `task_settings(policy)` gives it the settings that the policy
    was trained with. Without a `bench`, the robot is the one that it was trained on.

    The loads on the servos are added here, for all the trials that ran on the bench. To choose the trials or the
    limits, a scorecard returns `loads`: for each motion's name, its `Loads` from `bench.loads` and its `Allowance`.
    """
    check_plugins(policy)
    bench = bench or Bench(as_trained(policy))
    if bench.config.randomization.builds:
        raise InputError("A scorecard is of one build. Leave randomization.builds out, and set the actuator instead.")
    if bench.config.randomization.daemon_share:
        raise InputError("randomization.daemon_share would do nothing: a scorecard runs both chains. Leave it at 0.")
    policy = on_robot(policy, bench.robot)
    task, warnings = str(policy.training.get("task")), _warnings(policy, bench.config)
    if knows_settings(policy) and bench.config.robot.portable_path() != policy.training.get("robot", {}).get("path"):
        task_settings(policy).check_model(bench.robot)
    bench.unsolved_steps, bench.lowerings, bench.loads = 0, Lowerings(), []
    result = _checked(SCORECARDS[task](bench, policy, brief), task)
    warnings += result.pop("warnings", [])
    _add_gentleness(result, bench)
    if bench.config.harness:
        result["summary"] = {**result["summary"], **bench.lowerings.summary()}
        result["checks"] = [*result["checks"], Check("trials left on the stand", bench.lowerings.still_held, 0)]
    checks = [check.plain() for check in result.pop("checks")]
    return finite(
        {
            "format_version": SCORECARD_VERSION,
            "task": task,
            "passed": all(check["passed"] for check in checks),
            "checks": checks,
            **result,
            "unsolved_steps": bench.unsolved_steps,
            "warnings": warnings,
            "conditions": bench.config.portable().plain(),
        }
    )


def _add_gentleness(result: dict[str, Any], bench: Bench) -> None:
    """For each motion, the checks on its loads and a table of the servos.

    The cost gains the means of the sustained loads, and any load that is near its limit. That part is steep, since a
    checkpoint that only just passes in training fails on other draws half of the time.
    """
    measured = any(loads.ticks.any() for loads in bench.loads)  # Trials may end before any load counts.
    motions = result.pop("loads", {"": (Loads.joined(bench.loads), Allowance())} if measured else {})
    did_its_task = all(check.plain()["passed"] for check in result["checks"])
    result["gentleness"] = []
    for doing, (loads, allowed) in motions.items():
        by_kind = gentleness(loads, allowed, bench.robot, bench.rating, doing)
        checks = list(by_kind.values())
        result["_".join(["servos", *doing.split()])] = servo_table(loads, bench.robot.joints)
        figures = {"_".join([*check.name.lower().split(), _unit_key(check.unit)]): check.value for check in checks}
        result["summary"] = {**result["summary"], **figures}
        result["gentleness"] += [
            {"load": c.name, "kind": kind, "motion": doing, "value": c.value, "limit": c.limit, "unit": c.unit}
            for kind, c in by_kind.items()
        ]
        result["checks"] = [*result["checks"], *checks]
        misses = sum(not check.plain()["passed"] for check in checks)
        if did_its_task and misses:
            result["verdict"] = "straining"
        if result["cost"] is not None:
            shares = np.fmin([check.value / (check.limit or np.nan) for check in checks], 4.0)
            near, over = shares.clip(NEAR_LIMIT, 1) - NEAR_LIMIT, (shares - 1).clip(min=0)
            result["cost"] += float(shares[:3].mean() / 2 + (4 * near + over).sum() + misses / 8)


def _unit_key(unit: str) -> str:
    return unit.lower().replace("/", "_").replace(" ", "")


def _checked(result: Any, task: str) -> dict[str, Any]:
    kinds = {"checks": list | tuple, "verdict": str, "cost": Real | None, "summary": Mapping}
    for key, kind in kinds.items():
        if not (isinstance(result, Mapping) and key in result and isinstance(result[key], kind)):
            raise InputError(
                f"The scorecard of the {task} task gave no proper '{key}'. Return a dictionary with checks (a list of "
                "Check), verdict (a word), cost (a number) and summary (a dictionary of numbers)."
            )
    return dict(result)


def finite(value: Any) -> Any:
    """JSON has no NaN: a figure that could not be measured is null."""
    if isinstance(value, np.generic | np.ndarray):
        return finite(value.tolist())
    if isinstance(value, dict):
        return {key: finite(item) for key, item in value.items()}
    if isinstance(value, list):
        return [finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _warnings(policy: Policy, config: EvalConfig) -> list[str]:
    """Where the conditions are not what the policy was trained for."""
    if "actuator" not in policy.training:
        return [
            "The file does not say what servos it was trained on. If they differ, set actuator=NAME.",
            *policy.notes,
        ]
    robot = trained_robot(policy)
    warnings = [note] if (note := model_note(robot, config.robot)) else []
    if knows_settings(policy) and not own_settings(policy):
        warnings.append(
            "This version 1 file does not hold its task's settings, so that release's defaults are assumed. "
            "If you changed any, give its run's folder."
        )
    low, high = config.randomization.on(config.robot.battery).bounds("vin")
    lowest, highest = trained_on(policy).on(robot.battery).bounds("vin")
    if low < lowest or high > highest:
        warnings.append(
            f"The battery is at {low:g} to {high:g} V, and the policy was trained at {lowest:g} to {highest:g} V."
        )
    if _Servos.parse({"actuator": policy.training.get("actuator")}, policy.name).actuator != config.actuator:
        warnings.append("The servos are not the ones that the policy was trained on.")
    return warnings
