"""What a run folder says about its run, checked as it is read."""

import shutil
import sys
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pydantic

from sim2real.env import TaskConfig
from sim2real.errors import InputError
from sim2real.evaluate import EvalConfig
from sim2real.evaluate.probe import Probe, probe_for
from sim2real.evaluate.scorecard import SCORECARD_VERSION, as_trained, standard_conditions
from sim2real.evaluate.stress import STRESS_SEED, StressResult, fingerprint, stress
from sim2real.evaluate.trained import trained_robot
from sim2real.files import check_version, read_json, write_json
from sim2real.learn.logs import read_metrics
from sim2real.registry import PROBES, TASKS
from sim2real.report.groups import Basis, basis
from sim2real.robot.copy import ModelFiles
from sim2real.runs.folder import RunFolder
from sim2real.runs.jobs import JobRecord
from sim2real.runtime import Policy
from sim2real.settings import Settings

CURVE_POINTS = 400  # Longer curves are averaged down, to keep the page small.


class CardCheck(Settings):
    name: str
    value: float | None
    at_least: float | None = None
    at_most: float | None = None
    unit: str
    passed: bool


class Card(pydantic.BaseModel):
    """The part of a scorecard that every task's has. The task's own tables are in `model_extra`."""

    model_config = pydantic.ConfigDict(extra="allow", allow_inf_nan=False)

    passed: bool
    verdict: str
    cost: float | None
    checks: list[CardCheck]
    summary: dict[str, float | None]
    warnings: list[str]


@dataclass
class Result:
    run: RunFolder
    name: str
    state: str = "unfinished"  # or finished, failed, unreadable
    error: str | None = None
    overrides: dict[str, str] | None = None  # of a sweep's job
    config: dict[str, Any] = field(default_factory=dict)
    metrics: list[dict[str, float]] = field(default_factory=list)
    policy: Policy | None = None  # This and the rest are a finished run's.
    card: Card | None = None
    basis: Basis = field(default_factory=dict)
    stress: StressResult | None = None
    other_stress: StressResult | None = None  # An earlier release's, from trials that are not this policy's own.

    @classmethod
    def read(cls, folder: Path, name: str) -> "Result":
        result = cls(run := RunFolder(folder), name)
        record = JobRecord.read(folder)
        if record:
            result.overrides, result.error = record.overrides, record.error
            result.state = "failed" if record.state == "failed" else "unfinished"
        if record is None or run.config.is_file():
            result.config, result.metrics = run.read_config(), read_metrics(run)
        if result.config and run.policy.is_file() and run.scorecard.is_file():
            result.policy, result.card = Policy.load(run.policy), _read_card(run.scorecard)
            result.state = "failed" if result.error else "finished"
            standard = _standard(result.policy)
            result.basis = basis(_judged_task(result.policy, result.config), _as_judged(standard, result.card, run))
            found = StressResult.read(run.stress) if run.stress.is_file() else None
            # A run that was trained on has another policy than the one that was stressed.
            if found and found.policy_sha256 == fingerprint(result.policy):
                is_own = found.format_version > 1 or _has_own_trials(found, result.policy, standard)
                result.stress, result.other_stress = (found, None) if is_own else (None, found)
        return result

    def ensure_stress(self) -> None:
        """Measure what is missing. An earlier release's result stays beside the new one."""
        if self.state == "finished" and self.policy and self.has_probe and not self.stress:
            print(f"Putting {self.name} under stress...", file=sys.stderr)
            self.stress = stress(self.policy, self.conditions("auto", STRESS_SEED), maps=())
            with suppress(OSError):  # Only the next report is slower for it.
                if self.other_stress:
                    shutil.copy(self.run.stress, self.run.stress.with_stem("stress_version_1"))
                write_json(self.run.stress, self.stress.plain())

    @property
    def has_probe(self) -> bool:
        return self.policy is not None and str(self.policy.training.get("task")) in PROBES

    def conditions(self, engine: str, seed: int, **changes: Any) -> EvalConfig:
        """The scorecard's, on as many threads as the run had."""
        physics = self.config.get("physics")
        threads = physics.get("threads") if isinstance(physics, dict) else None
        assert self.policy
        values = as_trained(self.policy).plain() | {"physics": {"engine": engine, "threads": threads}, "seed": seed}
        return EvalConfig.parse(values | changes, str(self.run.config))

    def names(self, prefix: str) -> list[str]:
        return list(dict.fromkeys(name for row in self.metrics for name in row if name.startswith(prefix)))

    def curve(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """Millions of steps, and a metric there. A name that ends in `/` is the sum of those that begin with it."""
        names = self.names(name) if name.endswith("/") else [name]
        rows = [row for row in self.metrics if names and all(key in row for key in names)]
        points = np.array([(row["step"] / 1e6, sum(row[key] for key in names)) for row in rows], float).reshape(-1, 2)
        if len(points) > CURVE_POINTS:
            points = np.array([part.mean(axis=0) for part in np.array_split(points, CURVE_POINTS)])
        return points[:, 0], points[:, 1]


def _standard(policy: Policy) -> EvalConfig:
    """The scorecard's conditions, even if the model is gone. A version 1 policy gets the digest of its model today."""
    robot = trained_robot(policy)
    with suppress(InputError):
        robot = robot.model_copy(update={"digest": robot.digest or ModelFiles(robot.file()).digest})
    return EvalConfig.parse(standard_conditions(robot, policy.training), policy.name)


def _as_judged(standard: EvalConfig, card: Card, run: RunFolder) -> EvalConfig:
    """With the servos and ranges of the scorecard as it is, which an earlier release or `eval` may have written."""
    stored = getattr(card, "conditions", None)
    own = {key: stored[key] for key in ("actuator", "randomization") if isinstance(stored, dict) and key in stored}
    return EvalConfig.parse(standard.plain() | own, str(run.scorecard))


def _judged_task(policy: Policy, config: dict[str, Any]) -> dict[str, Any]:
    """Of a task whose plug-in is not loaded, every setting of its own counts."""
    name, stored = str(policy.training.get("task")), config.get("task")
    with suppress(InputError):
        return dict(TASKS[name].Config.parse(stored).judged())
    own = stored.items() if isinstance(stored, dict) else ()
    return {"name": name} | {key: value for key, value in own if key not in TaskConfig.model_fields}


def _has_own_trials(found: StressResult, policy: Policy, standard: EvalConfig) -> bool:
    """Version 1 knew only the usual commands, from standing on a level floor, with the reference robot's battery."""
    if str(policy.training.get("task")) in PROBES:
        probe = probe_for(policy)
        if (
            not isinstance(probe, Probe)
            or probe.start
            or not np.array_equal(probe.commands_for(policy), probe.commands)
        ):
            return False
    with suppress(InputError):
        used = EvalConfig.parse(found.conditions)
        return (used.actuator, used.randomization.vin_range) == (standard.actuator, standard.randomization.vin_range)
    return True


def _read_card(path: Path) -> Card:
    values = read_json(path)
    check_version(values.get("format_version"), SCORECARD_VERSION, path)
    try:
        return Card.model_validate(values)
    except pydantic.ValidationError as error:
        where = ".".join(map(str, error.errors()[0]["loc"]))
        raise InputError(f"{path} is damaged at '{where}'. Write it anew with `sim2real eval RUN --json`.") from None
