"""What a run folder says about its run, checked as it is read."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pydantic

from sim2real.errors import InputError
from sim2real.evaluate import EvalConfig
from sim2real.evaluate.scorecard import SCORECARD_VERSION, as_trained
from sim2real.evaluate.stress import StressResult, fingerprint
from sim2real.files import check_version, read_json
from sim2real.learn.logs import read_metrics
from sim2real.registry import PROBES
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
    stress: StressResult | None = None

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
            stress = StressResult.read(run.stress) if run.stress.is_file() else None
            # A run that was trained on has another policy than the one that was stressed.
            result.stress = stress if stress and stress.policy_sha256 == fingerprint(result.policy) else None
        return result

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


def _read_card(path: Path) -> Card:
    values = read_json(path)
    check_version(values.get("format_version"), SCORECARD_VERSION, path)
    try:
        return Card.model_validate(values)
    except pydantic.ValidationError as error:
        where = ".".join(map(str, error.errors()[0]["loc"]))
        raise InputError(f"{path} is damaged at '{where}'. Write it anew with `sim2real eval RUN --json`.") from None
