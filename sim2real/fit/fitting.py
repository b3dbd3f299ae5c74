"""A whole fit: from logs and a nominal robot to that robot's own values, checked on stretches that it did not see."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from tqdm import tqdm

from sim2real.actuators import BacklashEncoderBamActuator
from sim2real.actuators.rating import Rating
from sim2real.evaluate.timeline import Timeline
from sim2real.fit import electrics, search
from sim2real.fit.electrics import Heating
from sim2real.fit.replays import Replays
from sim2real.fit.search import Estimate, Search
from sim2real.fit.stretches import Stretches, cut, spread
from sim2real.fit.unknowns import Unknowns
from sim2real.physics import PhysicsConfig
from sim2real.robot import Robot
from sim2real.runtime.recording import Recording

FIT_VERSION = 1
FEW = 48  # stretches, for the first pass
UNLIKE = {"friction_scale": 1.35, "resistance_scale": 1.2, "kt_scale": 1.15, "backlash": 2.0, "damping_scale": 2.5}
LARGE_GAP = 0.015  # [rad]; a robot that the model can describe ends far below


@dataclass(frozen=True)
class Fit:
    """What `fit_robot` found.

    Attributes:
        robot, actuator: The nominal ones, which the values are relative to.
        sag: As `electrics.sag` gives it.
        time, recorded: On the stretches that were set aside, (stretches, rows) [s] and (stretches, rows, joints) [rad].
        before, after: There, the recorded angles minus the nominal and the fitted robot's. NaN is no row.
    """

    robot: Robot
    actuator: BacklashEncoderBamActuator
    logs: Sequence[Recording]
    stretches: Stretches
    unknowns: Unknowns
    estimate: Estimate
    sag: tuple[float, float] | None
    heating: Heating | None
    time: np.ndarray
    recorded: np.ndarray
    before: np.ndarray
    after: np.ndarray

    @cached_property
    def values(self) -> dict[str, np.ndarray]:
        """By the names of the unknowns."""
        return dict(self.unknowns.values(self.estimate.vector))

    @property
    def improved(self) -> bool:
        """Whether the fitted robot is no further than the nominal one from what the fit did not see."""
        return bool(rms(self.after) <= 1.05 * rms(self.before))

    def parameters(self) -> list[dict[str, Any]]:
        """A row for each value, with the range that should hold the true one. An untold one has no range."""
        unknowns, e = self.unknowns, self.estimate
        ends = unknowns.values((e.vector + np.outer((-1, 1), e.margin)).clip(unknowns.low, unknowns.high))
        rows = []
        for name, kind in unknowns.kinds.items():
            for k, (part, told) in enumerate(zip(kind.parts, e.told[unknowns.where[name]], strict=True)):
                figures = {"nominal": kind.nominal, "value": float(self.values[name][k])}
                own = {"name": name, "of": part or None, "label": kind.label, "unit": kind.unit}
                rows.append(own | figures | {"range": ends[name][:, k].tolist() if told else None})
        gain, margin = self.sag or (None, None)
        bounds = None if gain is None or margin is None else [max(gain - margin, 0.0), gain + margin]
        sag = {"name": "sag", "of": None, "label": "battery's sag", "unit": "V/(N m)", "nominal": None}
        return [*rows, sag | {"value": gain, "range": bounds}]

    def odd_servos(self) -> list[dict[str, Any]]:
        """Those that are surely unlike their twins, the oddest first. One with no twin is set against the usual."""
        joints, mirror, e, found = self.robot.joints, self.robot.mirror, self.estimate, []
        for name, ratio in UNLIKE.items():
            x, margin, told = (each[self.unknowns.where[name]] for each in (e.vector, e.margin, e.told))
            for j in np.flatnonzero(told).tolist():
                usual, twin = np.median(x[told]), mirror.source[j] if mirror else j
                paired = twin != j and told[twin]
                other, doubt = (x[twin], np.hypot(margin[j], margin[twin])) if paired else (usual, margin[j])
                if abs(x[j] - other) > max(np.log(ratio), doubt) and abs(x[j] - usual) >= abs(other - usual):
                    row = {"servo": joints[j], "twin": joints[twin] if paired else None, "name": name}
                    found.append((abs(x[j] - other) / np.log(ratio), row | {"ratio": float(np.exp(x[j] - other))}))
        return [row for _, row in sorted(found, key=lambda pair: -pair[0])]

    def warnings(self) -> list[str]:
        notes = []
        if rms(self.after) > LARGE_GAP:
            notes.append(
                f"The fitted robot is still {np.degrees(rms(self.after)):.1f} degrees from the logs, so it lacks "
                "something that matters. Check the model, the servos' kind and gain, and that the floor was level."
            )
        if self.values["imu_lag"][0] > 1.2 * self.robot.control_dt:
            notes.append("The IMU lags by more than a control tick, and training simulates one at most.")
        if any(log.voltage is None for log in self.logs):
            notes.append("A log has no voltage, so the nominal one stands in. Give robot.battery.voltage=VOLTS.")
        return notes

    def plain(self) -> dict[str, Any]:
        """The content of `fit.json`. Angles are in radians."""
        gaps = {"before": self.before, "after": self.after}
        by_joint = {
            name: {key: float(rms(values[..., j])) for key, values in gaps.items()}
            for j, name in enumerate(self.robot.joints)
        }
        heat, stretches = self.heating, self.stretches
        return {
            "format_version": FIT_VERSION,
            "logs": [log.name for log in self.logs],
            "seconds": {"usable": stretches.usable_s, "around_falls": stretches.fallen_s},
            "stretches": {"fitted": len(stretches.fitted), "left_out": len(stretches.aside)},
            "left_out_rms": {key: float(rms(values)) for key, values in gaps.items()},
            "joints": by_joint,
            "parameters": self.parameters(),
            "odd_servos": self.odd_servos(),
            "heating": heat and vars(heat) | {"loss": dict(zip(self.robot.joints, heat.loss.tolist(), strict=True))},
            "warnings": self.warnings(),
        }


def rms(gaps: np.ndarray) -> float:
    return float(np.sqrt(np.nanmean(np.square(gaps))))


def fit_robot(
    logs: Sequence[Recording], robot: Robot, actuator: BacklashEncoderBamActuator, physics: PhysicsConfig
) -> Fit:
    """`robot` must have backlash, and nothing `measured`."""
    timeline = Timeline(logs, robot)
    stretches = cut(logs, timeline)
    rating = Rating.of(actuator.declare(robot.servos)[: len(robot.joints)], robot.config.battery.voltage)
    currents = electrics.currents(logs, timeline, rating)
    unknowns = Unknowns(robot, currents is not None)

    def replays(firsts: np.ndarray, candidates: int) -> Replays:
        return Replays(timeline, stretches, firsts, unknowns, actuator, physics, currents, candidates)

    few, many = replays(spread(stretches.fitted, FEW), 8), replays(stretches.fitted, len(search.LENGTHS))
    steps = search.ROUGH_STEPS + search.FINE_STEPS + search.LAST_STEPS
    with tqdm(total=steps, desc="Fitting", bar_format="{l_bar}{bar}| {elapsed}", disable=None) as bar:
        estimate = Search(unknowns, bar.update).run(few, many)

    values, aside = unknowns.values(estimate.vector), replays(stretches.aside, 1)
    before, after = (aside.gaps(x[None])[0, ..., : len(robot.joints)] for x in (0 * estimate.vector, estimate.vector))
    sag = electrics.sag(logs, timeline, many.rows, many.load(estimate.vector))
    found = estimate, sag, electrics.heating(logs, timeline, *electrics.motors(rating, values))
    checked = timeline.time[aside.rows], timeline.joint_pos[aside.rows], before, after
    return Fit(robot, actuator, logs, stretches, unknowns, *found, *checked)
