"""Runs that differ only in their seeds make a setting. Differences between settings are tested against the seeds'."""

import json
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import stats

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


def _flat(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in values.items():
        if f"{prefix}{key}".split(".")[0] in INCIDENTAL or f"{prefix}{key}" in INCIDENTAL:
            continue
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{key}.")
        else:
            text = value if isinstance(value, str) else json.dumps(value, default=str, separators=(",", ":"))
            yield f"{prefix}{key}", text


def _labels(sources: Sequence[Mapping[str, Any]], most_keys: float = np.inf) -> list[str] | None:
    """The values that differ, if they tell all apart."""
    each = [dict(_flat(values)) for values in sources]
    keys = [key for key in dict.fromkeys(k for one in each for k in one) if len({one.get(key) for one in each}) > 1]
    labels = [" ".join(f"{key}={one[key]}" for key in keys if key in one) or "the common settings" for one in each]
    return labels if len(set(labels)) == len(labels) and len(keys) <= most_keys else None


def group_by_setting(results: Sequence[Result]) -> list[Setting]:
    """Labels come from a sweep's overrides, else from what differs in the configs, else from the runs' names."""
    groups: dict[frozenset[tuple[str, str]], list[Result]] = {}
    for result in results:
        if result.config:
            groups.setdefault(frozenset(_flat(result.config)), []).append(result)
    firsts = [runs[0] for runs in groups.values()]
    swept = all(run.overrides is not None for run in firsts)
    labels = (
        (swept and _labels([run.overrides or {} for run in firsts]))
        or _labels([run.config for run in firsts], MOST_KEYS)
        or [run.name for run in firsts]
    )
    return [Setting(label, runs) for label, runs in zip(labels, groups.values(), strict=True)]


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
