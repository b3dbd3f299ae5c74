"""A training run, as Python programs read it."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sim2real.errors import InputError
from sim2real.evaluate.scorecard import SCORECARD_VERSION
from sim2real.evaluate.text import format_scorecard
from sim2real.evaluate.trained import in_run
from sim2real.files import check_version, read_json, user_path
from sim2real.runs.folder import RunFolder
from sim2real.runtime import Policy

if TYPE_CHECKING:
    from sim2real.learn.config import TrainConfig


class Run:
    """The run in a folder. `train` returns one, and `Run(path)` opens any other, wherever it was trained."""

    def __init__(self, path: str | Path) -> None:
        self._folder = RunFolder(user_path(path))
        self._values = self._folder.read_config()

    def __repr__(self) -> str:
        return f"Run({str(self.path)!r})"

    @property
    def path(self) -> Path:
        """Its folder."""
        return self._folder.path

    @property
    def report(self) -> Path:
        """Its page of plots."""
        return self._folder.report

    @cached_property
    def config(self) -> "TrainConfig":
        """Its settings. Their robot is read from the run's own copy of the model."""
        from sim2real.learn.config import TrainConfig

        config = TrainConfig.parse(self._values, str(self._folder.config))
        return config.model_copy(update={"robot": in_run(config.robot, self._folder)})

    @cached_property
    def policy(self) -> Policy:
        """Its best actor, as exported."""
        return Policy.load(self.path)

    @cached_property
    def scorecard(self) -> dict[str, Any]:
        """That policy's scorecard in MuJoCo, as `evaluate` returns it."""
        if not self._folder.scorecard.is_file():
            raise InputError(f"The run in {self.path} is not finished, so it has no scorecard. Resume it.")
        card = read_json(self._folder.scorecard)
        check_version(card.get("format_version"), SCORECARD_VERSION, self._folder.scorecard)
        return card

    @property
    def passed(self) -> bool:
        """Whether the policy passed its scorecard."""
        return bool(self.scorecard["passed"])

    def summary(self) -> str:
        """The scorecard as text, why it failed and what to try if it did, and where the report and the policy are."""
        from sim2real.report.advice import advice

        causes = [f"- {cause}" for cause in advice(self._folder, self._values, self.scorecard, self.metrics)]
        places = [f"Report: {self.report}", f"Policy: {self._folder.policy}"]
        return "\n".join([format_scorecard(self.scorecard), *causes, *places])

    @cached_property
    def metrics(self) -> list[dict[str, float]]:
        """A row for each iteration, with its `step`."""
        from sim2real.learn.logs import read_metrics

        return read_metrics(self._folder)
