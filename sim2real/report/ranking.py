"""Runs that differ only in their seeds make a setting. Differences between settings are tested against the seeds'."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import stats

from sim2real.errors import InputError
from sim2real.learn.config import TrainConfig
from sim2real.report.groups import differing, flat
from sim2real.report.results import Result

SIGNIFICANCE = 0.05
MOST_KEYS = 4  # A setting that differs from the others in more is named after a run.
INCIDENTAL = ("seed", "logger", "physics.threads", "hydra")


@dataclass(frozen=True)
class Setting:
    label: str
    runs: list[Result]

    @property
    def judged(self) -> list[Result]:
        """One finished run for each seed: a copy of a run is no second opinion."""
        return list({str(run.config.get("seed")): run for run in self.runs if run.state == "finished"}.values())


def _flat(values: Mapping[str, Any]) -> dict[str, str]:
    return {key: text for key, text in flat(values) if key.split(".")[0] not in INCIDENTAL and key not in INCIDENTAL}


def _comparable(result: Result) -> dict[str, Any]:
    """Its config, whichever release wrote it and wherever the model lay. That takes the plug-ins that it names."""
    try:
        return TrainConfig.parse(result.config).comparable()
    except InputError:
        robot = result.config.get("robot")
        return result.config | ({"robot": robot | {"path": None, "digest": None}} if isinstance(robot, dict) else {})


def _labels(
    sources: Sequence[Mapping[str, Any]], runs: Sequence[Result], most_keys: float = np.inf
) -> list[str] | None:
    """The values that differ, if they tell apart all `runs` that were judged alike."""
    each = [_flat(values) for values in sources]
    keys = differing(each)
    labels = [" ".join(f"{key}={one[key]}" for key in keys if key in one) or "the common settings" for one in each]
    told = {(label, frozenset(run.basis.items())) for label, run in zip(labels, runs, strict=True)}
    return labels if len(told) == len(labels) and len(keys) <= most_keys else None


def group_by_setting(results: Sequence[Result]) -> list[Setting]:
    """Labels come from a sweep's overrides, else from what differs in the configs, else from the runs' names."""
    alike: dict[frozenset[tuple[str, str]], list[Result]] = {}
    for result in results:
        if result.config:
            alike.setdefault(frozenset(_flat(_comparable(result)).items()), []).append(result)
    firsts = [next((run for run in runs if run.basis), runs[0]) for runs in alike.values()]
    swept = all(run.overrides is not None for run in firsts)
    labels = (
        (swept and _labels([run.overrides or {} for run in firsts], firsts))
        or _labels([_comparable(run) for run in firsts], firsts, MOST_KEYS)
        or [run.name for run in firsts]
    )
    return [part for label, runs in zip(labels, alike.values(), strict=True) for part in _by_basis(label, runs)]


def _by_basis(label: str, runs: Sequence[Result]) -> list[Setting]:
    """Runs of one config are no seeds of each other if they were judged apart, as on a model that has been edited."""
    parts: dict[frozenset[tuple[str, str]], list[Result]] = {}
    for run in sorted(runs, key=lambda run: not run.basis):
        key = frozenset(run.basis.items())
        parts.setdefault(key or next(reversed(parts), key), []).append(run)
    return [Setting(label, part) for part in parts.values()]


def judged_alike(settings: Sequence[Setting]) -> list[list[Setting]]:
    """The settings that have a finished run, in groups within which scores compare."""
    groups: dict[frozenset[tuple[str, str]], list[Setting]] = {}
    for setting in settings:
        if setting.judged:
            groups.setdefault(frozenset(setting.judged[0].basis.items()), []).append(setting)
    return list(groups.values())


def mean_and_spread(values: Sequence[float | None]) -> str:
    """The spread is the sample standard deviation."""
    known = [value for value in values if value is not None]
    if len(known) < 2:
        return f"{known[0]:.3g}" if known else "none"
    return f"{np.mean(known):.3g} ± {np.std(known, ddof=1):.2g}"


def p_values(samples: Sequence[Sequence[float]]) -> np.ndarray:
    """For every pair of samples, by Tukey's test, which allows for their number. NaN where one has a single value."""
    tested = [k for k, sample in enumerate(samples) if len(sample) > 1]
    p = np.full((len(samples), len(samples)), np.nan)
    if len(tested) > 1:
        with warnings.catch_warnings(action="ignore"):  # With no spread at all, equal means give 0 / 0.
            p[np.ix_(tested, tested)] = np.nan_to_num(stats.tukey_hsd(*(samples[k] for k in tested)).pvalue, nan=1.0)
    return p


def difference_in_words(p: float) -> str:
    if np.isnan(p):
        return "unknown: needs 2 seeds or more"
    return f"{'worse' if p < SIGNIFICANCE else 'within the noise'} (p {'< 0.001' if p < 0.001 else f'= {p:.2g}'})"
