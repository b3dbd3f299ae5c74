"""What all scorecards share: their conditions, their JSON, and their text."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from sim2real.actuators.kinds import AnyActuator
from sim2real.errors import InputError
from sim2real.evaluate.bench import Bench, EvalConfig
from sim2real.evaluate.stand import Lowerings
from sim2real.physics import Randomization
from sim2real.registry import SCORECARDS
from sim2real.runtime import Policy
from sim2real.settings import Settings

SCORECARD_VERSION = 1
SCORECARD_SEED = 20_261_001
SELECTION_SEED = 7  # Checkpoints are chosen on other draws than the scorecard's.

CONDITIONS = Randomization(
    vin_range=(6.8, 8.0),
    vin_drop_gain_range=(0.1, 0.1),
    friction_scale_range=(0.9, 1.1),
    delay_range=(0.015, 0.03),
    gyro_noise=0.03,
    gravity_noise=0.01,
    joint_pos_noise=0.001,
    joint_vel_noise=0.25,
)


@dataclass(frozen=True)
class Check:
    """One condition of passing: a measured value and the limit that it must keep."""

    name: str
    value: float
    limit: float
    unit: str = ""
    at_least: bool = False

    def plain(self) -> dict[str, Any]:
        passed = self.value >= self.limit if self.at_least else self.value <= self.limit
        bound = "at_least" if self.at_least else "at_most"
        return {
            "name": self.name,
            "value": float(self.value),
            bound: self.limit,
            "unit": self.unit,
            "passed": bool(passed),
        }


class _Servos(Settings):
    actuator: AnyActuator


def standard_conditions(training: Mapping[str, Any], actuator: Any = None) -> dict[str, Any]:
    """The scorecard's `EvalConfig`, as plain data, for a policy with this training record, or on other servos."""
    actuator = actuator or training.get("real_actuator") or training.get("actuator")
    if actuator is None:
        raise InputError(
            "The policy does not say what robot and servos it was trained on. Give it a Bench of your own."
        )
    servos = _Servos.parse({"actuator": actuator}).actuator
    return {
        "robot": training.get("robot"),
        "actuator": servos.plain(),
        "randomization": CONDITIONS.plain() | {f"{name}_range": None for name in servos.inert},
        "physics": {"engine": "mujoco", "lanes": None, "threads": None},
        "seed": SCORECARD_SEED,
    }


def evaluate(policy: Policy, bench: Bench | None = None, brief: bool = False) -> dict[str, Any]:
    """The scorecard of the policy's task, as plain data. `brief` leaves out trials that do not decide passing.

    A scorecard is registered in `SCORECARDS` as `scorecard(bench, policy, brief)`. It returns `checks` (a list of
    `Check`), `verdict` (a word), `cost` (lower is better), `summary` (named figures), and any tables of its own.
    """
    bench = bench or Bench(EvalConfig.parse(standard_conditions(policy.training), policy.name))
    if bench.config.randomization.daemon_share:
        raise InputError("randomization.daemon_share would do nothing: a scorecard runs both chains. Leave it at 0.")
    task, warnings = str(policy.training.get("task")), _warnings(policy, bench.config)
    bench.unsolved_steps, bench.lowerings = 0, Lowerings()
    result = dict(SCORECARDS[task](bench, policy, brief))
    if bench.config.harness:
        result["summary"] = {**result["summary"], **bench.lowerings.summary()}
        result["checks"] = [*result["checks"], Check("trials left on the stand", bench.lowerings.still_held, 0)]
    checks = [check.plain() for check in result.pop("checks")]
    conditions = bench.config.plain()
    conditions["robot"]["path"] = bench.config.robot.portable_path()
    return finite(
        {
            "format_version": SCORECARD_VERSION,
            "task": task,
            "passed": all(check["passed"] for check in checks),
            "checks": checks,
            **result,
            "unsolved_steps": bench.unsolved_steps,
            "warnings": warnings,
            "conditions": conditions,
        }
    )


def finite(value: Any) -> Any:
    """JSON has no NaN: a figure that could not be measured is null."""
    if isinstance(value, dict):
        return {key: finite(item) for key, item in value.items()}
    if isinstance(value, list):
        return [finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def trained_on(policy: Policy) -> Randomization:
    """The ranges that the policy's file says it was trained on; nominal values if it does not say."""
    return Randomization.parse(policy.training.get("randomization", {}), policy.name)


def _warnings(policy: Policy, config: EvalConfig) -> list[str]:
    """Where the conditions are not what the policy was trained for."""
    if "actuator" not in policy.training:
        return ["The file does not say what servos it was trained on. If they differ, set actuator=NAME."]
    warnings = []
    trained = trained_on(policy)
    (low, high), (lowest, highest) = config.randomization.bounds("vin"), trained.bounds("vin")
    if low < lowest or high > highest:
        warnings.append(
            f"The battery is at {low:g} to {high:g} V, and the policy was trained at {lowest:g} to {highest:g} V."
        )
    if _Servos.parse({"actuator": policy.training.get("actuator")}, policy.name).actuator != config.actuator:
        warnings.append("The servos are not the ones that the policy was trained on.")
    return warnings
