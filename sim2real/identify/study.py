"""All that one run of `sim2real identify` found, as plain data and as text."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from sim2real.actuators.fits import ServoFit
from sim2real.errors import InputError
from sim2real.identify.fitting import Effort, Result, fit_model, narrowed, recommend, replay
from sim2real.identify.logs import Log
from sim2real.identify.pendulum import Pendulums
from sim2real.identify.servo import MAX_OFFSET, Servo, check_logs_are_of
from sim2real.identify.uncertainty import MIN_LOGS, Uncertainty, refit
from sim2real.identify.zero import check_replayable, zeroed

STUDY_VERSION = 1
POOR = 0.25  # An error above this share of the motion is no fit.
ODD = 3.0  # times the median error marks a log as unlike the others

Table = list[list[str]]  # The first row is the heading.


@dataclass(frozen=True)
class Study:
    logs: Sequence[Log]
    results: Sequence[Result]  # one for each model
    chosen: Result
    simulated: Sequence[np.ndarray]  # the chosen fit's positions [rad]
    uncertainty: Uncertainty | None = None

    @classmethod
    def of_fit(cls, logs: Sequence[Log], fit: ServoFit, threads: int | None = None) -> Self:
        check_logs_are_of(fit.servo or fit.actuator, logs)
        check_replayable(logs, fit.model_dump(), threads)
        pendulums = Pendulums(logs, threads)
        result = replay(pendulums, fit)
        return cls(logs, [result], result, pendulums.positions(fit.model_dump()))

    @classmethod
    def by_fitting(
        cls,
        logs: Sequence[Log],
        servo: Servo,
        models: Sequence[str],
        effort: Effort,
        resamples: int = 0,
        seed: int = 0,
        threads: int | None = None,
        say: Callable[[str], None] = lambda _: None,
    ) -> Self:
        """A model's fit does not depend on which other `models` are fitted, nor on `threads`."""
        servo.check_fixed(models)
        if len(models) > 1 and min(len(logs), effort.folds) < 2:
            raise InputError("Models are compared on logs that are left out. Give two or more logs, and --folds too.")
        if resamples and len(logs) < MIN_LOGS:
            raise InputError(f"Resampling needs at least {MIN_LOGS} logs, and there are {len(logs)}. Record more.")
        pendulums = Pendulums(logs, threads)
        servo = zeroed(logs, servo, threads, np.random.default_rng([seed, 3]))
        servo = narrowed(pendulums, servo, effort, np.random.default_rng([seed, 0]))
        results = []
        for model in models:
            say(f"Fitting {model} of the {servo.name} to {len(logs)} log{'s' * (len(logs) > 1)}...")
            results.append(fit_model(pendulums, servo, model, effort, np.random.default_rng([seed, 1])))
        chosen = recommend(results) if len(results) > 1 else results[0]
        study = cls(logs, results, chosen, pendulums.positions(chosen.fit.model_dump()))
        if not resamples:
            return study
        say(f"Refitting {chosen.fit.model} to {resamples} resamplings...")
        rng = np.random.default_rng([seed, 2])
        return replace(study, uncertainty=refit(pendulums, servo, chosen.fit, resamples, effort.generations, rng))

    @property
    def servo(self) -> str:
        return self.chosen.fit.servo or self.chosen.fit.actuator

    def findings(self) -> list[str]:
        """What a reader must know before using the fit."""
        found, errors = [], self.chosen.errors
        if len(self.results) > 1:
            found.append(
                f"Recommended: {self.chosen.fit.model}. It is the simplest that does as well as any on left-out logs."
            )
        if errors.mean() > POOR * np.mean([log.motion for log in self.logs]):
            found.append("The error is over a quarter of the motion. Check the servo, and each log's mass, length, kp.")
        if odd := [log.name for log, error in zip(self.logs, errors, strict=True) if error > ODD * np.median(errors)]:
            found.append(f"Far worse than the other logs: {', '.join(odd)}. Check the header and the plot of each.")
        if abs(zero := -(self.chosen.fit.q_offset or 0.0)) > MAX_OFFSET:
            found.append(f"The fit has the arm hang at {zero:.2f} rad, not at zero. Its q_offset allows for that.")
        if self.chosen.at_bound:
            found.append(f"On a bound of the search: {', '.join(self.chosen.at_bound)}. --fix can set any value.")
        if self.uncertainty and self.uncertainty.undetermined:
            found.append(
                f"The logs do not determine {', '.join(self.uncertainty.undetermined)}. Other values fit as well: "
                "record more loads, gains and trajectories, or --fix what you know."
            )
        if all(log.enabled.all() for log in self.logs):
            found.append("No log has the torque off, so kt and friction_viscous trade off. Record lift_and_drop.")
        return found

    def model_table(self) -> Table:
        rows = [[r.fit.model, _mrad(r.errors), _mrad(r.left_out)] for r in self.results]
        return _filled([["Model", "Error [mrad]", "Left out [mrad]"], *rows])

    def log_table(self) -> Table:
        left_out = self.chosen.left_out
        rows = [["Log", "Trajectory", "kp", "Load [N m]", "Error [mrad]", "Left out [mrad]"]]
        for k, log in enumerate(self.logs):
            errors = _mrad(self.chosen.errors[k]), _mrad(None if left_out is None else left_out[k])
            rows.append([log.name, log.trajectory, f"{log.kp:g}", f"{log.level_torque:.3g}", *errors])
        return _filled(rows)

    def parameter_table(self) -> Table:
        rows = [["Parameter", "Value", "5%", "95%", "Determined"]]
        intervals = self.uncertainty.intervals if self.uncertainty else {}
        for name, value in self.chosen.fit.model_dump().items():
            if i := intervals.get(name):
                rows.append([name, f"{value:.4g}", f"{i.low:.4g}", f"{i.high:.4g}", "yes" if i.determined else "no"])
            elif isinstance(value, float):
                rows.append([name, f"{value:.4g}", "", "", ""])
        return _filled(rows)

    def text(self) -> str:
        tables = [self.log_table(), self.parameter_table(), self.model_table()]
        return "\n\n".join([*map(_aligned, tables), *filter(None, ["\n".join(self.findings())])])

    def plain(self) -> dict[str, Any]:
        """Errors are in radians."""
        models = {
            r.fit.model: {
                "error": r.errors.mean(),
                "left_out_error": None if r.left_out is None else r.left_out.mean(),
                "errors": r.errors.tolist(),
                "left_out_errors": None if r.left_out is None else r.left_out.tolist(),
                "fit": r.fit.plain(),
            }
            for r in self.results
        }
        intervals = {name: vars(i) for name, i in self.uncertainty.intervals.items()} if self.uncertainty else None
        return {
            "format_version": STUDY_VERSION,
            "servo": self.servo,
            "model": self.chosen.fit.model,
            "logs": [log.name for log in self.logs],
            "models": models,
            "intervals": intervals,
            "findings": self.findings(),
        }


def _mrad(errors: np.ndarray | None) -> str:
    return "" if errors is None else f"{1000 * errors.mean():.1f}"


def _filled(table: Table) -> Table:
    """Without the columns that are empty."""
    columns = [column for column in zip(*table, strict=True) if any(column[1:])]
    return [list(row) for row in zip(*columns, strict=True)]


def _aligned(table: Table) -> str:
    rows = [[cell if cell.isprintable() else ascii(cell) for cell in row] for row in table]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip() for row in rows
    )
