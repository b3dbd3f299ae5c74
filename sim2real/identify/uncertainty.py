"""How far a fit can be trusted: refits on resampled logs, and the randomization config that they make."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from sim2real.actuators.fits import MODEL_TERMS, ServoFit
from sim2real.files import read_text
from sim2real.identify.logs import Log
from sim2real.identify.pendulum import Candidates, Pendulums
from sim2real.identify.search import Axis, Space, minimize
from sim2real.identify.servo import Servo, stable
from sim2real.shipped import REFERENCE

MIN_LOGS = 4
PERCENTILES = (5, 95)
KEPT = 0.9  # of the refits, nearest to the fit, for training: a lopsided resampling can give an absurd servo
WIDE = 0.5  # An interval is wide above this share of the value,
NARROW = 0.02  # unless it is under this share of the span that was searched,
NARROW_BENCH = {"q_offset": 0.02, "command_delay": 0.005}  # or under these [rad, s].
SCALE_REACH = 3.0
SCALES = {
    "kt_scale": "kt",
    "resistance_scale": "R",
    "armature_scale": "armature",
    "damping_scale": "friction_viscous",
    "kp_scale": "error_gain_ratio",
}
USUAL_VOLTAGE = (6.5, 8.2)  # what `randomization=default` draws [V]
VOLTAGE_MARGIN = 0.1
MARK = "# Written by `sim2real identify`."


@dataclass(frozen=True)
class Interval:
    """Where nine in ten refits put a parameter."""

    low: float
    high: float
    determined: bool


@dataclass(frozen=True)
class Uncertainty:
    """What the refits found.

    Attributes:
        intervals: Of each parameter that was searched.
        scales: The trainer's factors on the fit, each with a value for every refit that is kept.
    """

    intervals: Mapping[str, Interval]
    scales: Mapping[str, np.ndarray]

    @property
    def undetermined(self) -> list[str]:
        return [name for name, interval in self.intervals.items() if not interval.determined]


def resample(logs: Sequence[Log], rng: np.random.Generator) -> np.ndarray:
    """How often each log is drawn. Only coasting parts back-EMF from viscous friction, so a draw keeps some of it."""
    coasts = np.array([not log.enabled.all() for log in logs])
    while True:
        counts = rng.multinomial(len(logs), np.full(len(logs), 1 / len(logs)))
        if counts[coasts].any() or not coasts.any():
            return counts.astype(float)


def refit(
    pendulums: Pendulums, servo: Servo, fit: ServoFit, count: int, generations: int, rng: np.random.Generator
) -> Uncertainty:
    """Each resampling is fitted twice: in all parameters, and in just the factors that the trainer can draw."""
    weights = [resample(pendulums.logs, rng) for _ in range(count)]
    space, values = servo.space(fit.model), fit.model_dump()
    start = np.array([axis.place(values[name]) for name, axis in space.axes.items()]).clip(0, 1)
    refits = space.fits(minimize(pendulums, space, weights, start, generations, rng, scatter=True)[0])
    intervals = {name: _interval(name, axis, refits[name]) for name, axis in space.axes.items()}

    factors = _factor_space(space, values, intervals)
    places, _ = minimize(pendulums, factors, weights, factors.usual, generations, rng, scatter=True)
    distances = np.abs(places - factors.usual)[:, [name.endswith("_scale") for name in factors.axes]]
    places = places[np.sort(np.argsort(distances.max(axis=1, initial=0))[: round(KEPT * count)])]
    scales = {name: samples for name, samples in factors.values(places).items() if name.endswith("_scale")}
    if "armature_scale" in scales:
        scales["armature_scale"] = factors.fits(places)["armature"] / fit.armature
    return Uncertainty(intervals, scales)


def _interval(name: str, axis: Axis, samples: np.ndarray) -> Interval:
    """Refits that agree only because a bound stops them have not determined anything."""
    low, high = np.percentile(samples, PERCENTILES)
    floor = NARROW_BENCH.get(name, 0.0 if axis.low else NARROW * axis.high)
    middle = np.median(samples)
    return Interval(low, high, bool(high - low <= max(WIDE * abs(middle), floor)) and not axis.ends_at(middle))


def _factor_space(space: Space, fit: Mapping[str, Any], intervals: Mapping[str, Interval]) -> Space:
    """The dry budget is proportional to its coefficients, so one factor on them all is `friction_scale`."""
    dry = ["friction_base", *(term for term in MODEL_TERMS[fit["model"]] if "friction" in term)]
    scaled = {scale: [name] for scale, name in SCALES.items()} | {"friction_scale": dry}
    scaled = {scale: names for scale, names in scaled.items() if space.axes.keys() & names}
    axes = dict.fromkeys(scaled, Axis(1 / SCALE_REACH, SCALE_REACH, 1.0))
    if "damping_scale" in axes and fit["friction_viscous"]:  # A fit may put it near zero, far below other refits.
        most = intervals["friction_viscous"].high / fit["friction_viscous"]
        axes["damping_scale"] = Axis(1 / SCALE_REACH, max(SCALE_REACH, most), 1.0)
    bench = [name for name in ("q_offset", "command_delay") if name in space.axes]
    axes |= {name: Axis(space.axes[name].low, space.axes[name].high, fit[name]) for name in bench}

    def complete(values: dict[str, Any]) -> Candidates:
        changed = {name: fit[name] * values[scale] for scale, names in scaled.items() for name in names}
        return stable(fit, changed | {name: values[name] for name in bench})

    return Space(axes, complete)


def config_path(folder: Path, out: Path) -> Path:
    """Where the config for the fit in `out` goes. The prefix keeps a shipped config from hiding it."""
    return folder / "randomization" / f"measured_{re.sub('[^a-z0-9]+', '_', out.stem.lower())}.yaml"


def is_config(path: Path) -> bool:
    return read_text(path).startswith(MARK)


def config_text(uncertainty: Uncertainty, fit: ServoFit, logs: Sequence[Log]) -> str:
    """`randomization=default`, with the servo's ranges replaced by what was measured."""
    sections: list[tuple[str, dict[str, Any]]] = [
        (
            f"The factors apply to the {fit.model} fit with kt {fit.kt:.4g} and R {fit.R:.4g}, of {len(logs)} logs.\n"
            f"Not determined by the logs: {', '.join(uncertainty.undetermined) or 'nothing'}.",
            {"defaults": ["default", "_self_"]},
        ),
        (
            "The same place in each list is one refit, and an episode takes one refit whole.",
            {"scale_samples": {name: samples.round(4).tolist() for name, samples in uncertainty.scales.items()}},
        ),
        (
            "The logs are of one servo. To allow for others like it, give these a range: it acts on top.",
            {f"{name}_range": None for name in uncertainty.scales},
        ),
    ]
    if delay := uncertainty.intervals.get("command_delay"):
        bounds = [round(float(delay.low), 4), round(float(delay.high) + 1 / REFERENCE["control_hz"], 4)]
        sections.append(("The bench's delay, and up to a control tick more on a robot.", {"delay_range": bounds}))
    low, high = min(log.vin for log in logs), max(log.vin for log in logs)
    if low < USUAL_VOLTAGE[0] or high > USUAL_VOLTAGE[1]:
        low, high = round(low * (1 - VOLTAGE_MARGIN), 2), round(high * (1 + VOLTAGE_MARGIN), 2)
        supply = {"vin_range": [low, high], "vin_min": round(low * (1 - VOLTAGE_MARGIN), 2)}
        sections.append((f"The bench's voltage, +-{VOLTAGE_MARGIN:.0%}. Change it to your robot's.", supply))
    return f"{MARK}\n" + "\n".join(_section(*section) for section in sections if section[1])


def _section(comment: str, values: dict[str, Any]) -> str:
    flat = not any(isinstance(value, list | dict) for value in values.values())
    text = yaml.safe_dump(values, sort_keys=False, default_flow_style=False if flat else None, width=110)
    return "".join(f"# {line}\n" for line in comment.splitlines()) + text
