"""Which run in a sweep's folder is a job's.

A run is known by what it trains, with its model and its servo fits by their contents and not by where they lie. So a
sweep can be moved, and a run is never taken for that of a file which has been edited since.
"""

import hashlib
import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sim2real import __version__
from sim2real.errors import InputError
from sim2real.evaluate.trained import in_run
from sim2real.experiments.compose import compose_training, is_shipped
from sim2real.experiments.profile import typed
from sim2real.report.groups import differing, flat
from sim2real.robot.copy import ModelFiles
from sim2real.runs.folder import RunFolder
from sim2real.runs.jobs import JobRecord

if TYPE_CHECKING:
    from sim2real.learn.config import TrainConfig

INCIDENTAL = ("logger", "physics.threads")  # They do not decide which policy comes out.


def digest(values: Any) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True, default=str).encode()).hexdigest()[:8]


def _deciding(values: Mapping[str, Any]) -> dict[str, str]:
    return {key: text for key, text in flat(values) if not key.startswith(INCIDENTAL)}


def identity(config: "TrainConfig") -> str:
    """A digest of all that decides which policy comes out. The config must have its model's digest."""
    return digest([config.robot.digest, _deciding(config.comparable())])


def with_digest(config: "TrainConfig") -> "TrainConfig":
    """With the digest of its model as that is now."""
    robot = config.robot.model_copy(update={"digest": ModelFiles(config.robot.file()).digest})
    return config.model_copy(update={"robot": robot})


@dataclass(frozen=True)
class Begun:
    """A run that has its config. The robot in that reads the run's own copy of the model."""

    run: RunFolder
    record: JobRecord
    config: "TrainConfig"

    @cached_property
    def settings(self) -> dict[str, str]:
        return _deciding(self.config.comparable())

    def has_name_of(self, config: "TrainConfig") -> bool:
        """Whether the two model files are called the same."""
        return Path(self.config.robot.path).name == Path(config.robot.path).name

    def has_model_of(self, config: "TrainConfig") -> bool:
        """A version 1 run has no digest. If its model has moved as well, only the file's name is left to go by."""
        own = self.config.robot.digest
        return own == config.robot.digest if own else self.has_name_of(config)

    def was_asked_by(self, overrides: Mapping[str, str]) -> bool:
        return _deciding(self.record.overrides) == _deciding(overrides)

    def differences(self, config: "TrainConfig") -> list[str]:
        return differing([self.settings, _deciding(config.comparable())])


def begun_runs(sweep: Path) -> Iterator[Begun]:
    """Those that can be read. The report names the others."""
    from sim2real.learn.config import TrainConfig

    for run in map(RunFolder, sorted(sweep.glob("*/"))):
        with suppress(InputError):
            if record := JobRecord.read(run.path):
                config = TrainConfig.parse(run.read_config())
                config = config.model_copy(update={"robot": in_run(config.robot, run)})
                with suppress(InputError):
                    config = config if config.robot.digest else with_digest(config)
                yield Begun(run, record, config)


def find(sweep: Path, config: "TrainConfig", overrides: Mapping[str, str]) -> Path | None:
    """The folder of this job's run, under whatever name and by whichever release it was begun."""
    if named := next(sweep.glob(f"*-{identity(config)}/"), None):
        return named
    older = [run for run in begun_runs(sweep) if run.record.release != __version__ and run.has_model_of(config)]
    same = (run for run in older if not run.differences(config))
    asked = (run for run in older if run.was_asked_by(overrides) and _differs_in_defaults(run, config, overrides))
    found = next(same, None) or next(asked, None)
    return found.run.path if found else None


def _differs_in_defaults(run: Begun, config: "TrainConfig", overrides: Mapping[str, str]) -> bool:
    """Whether all that differs is what this release ships, and so none of it comes from the user's own files."""
    chosen = [f"{key}={name}" for key, name in overrides.items() if is_shipped(key, name)]
    with suppress(InputError):
        shipped = _deciding(typed(compose_training(chosen, config.robot.plain())).comparable())
        asked, inferred = _deciding(config.comparable()), ("robot.scale", "robot.daemon", "robot.loader")
        return all(
            key.startswith(inferred)
            if key.startswith(("robot.", "actuator.params", "real_actuator.params"))
            else asked.get(key) == shipped.get(key)
            for key in run.differences(config)
        )
    return False
