"""Measures of a gait, from the trace of some trials."""

import numpy as np

from sim2real.evaluate import Trace

from ..common.trials import mean

SHORTEST_SWING = 0.04  # A foot that is off the ground for less has bounced, not stepped [s].


def swings(trace: Trace, dt: float) -> tuple[float, float]:
    """The median peak height of the worst foot's swings [m], 0 if it never lifts; and the strides per second."""
    ticks, trials, feet = trace.foot_contact.shape
    medians, count = [], 0
    for foot in range(feet):
        # The trials end to end, with a tick on the ground between them.
        airborne = np.pad(~trace.foot_contact[..., foot].T, ((0, 0), (1, 1))).ravel()
        height = np.pad(trace.foot_pos_w[..., foot, 2].T, ((0, 0), (1, 1))).ravel()
        edges = np.flatnonzero(np.diff(airborne)) + 1
        peaks = (
            np.maximum.reduceat(height, edges)[::2][np.diff(edges)[::2] >= round(SHORTEST_SWING / dt)]
            if len(edges)
            else edges
        )
        medians.append(float(np.median(peaks)) if len(peaks) else 0.0)
        count += len(peaks)
    return min(medians), count / max(feet * trials * ticks * dt, dt)


def slip(trace: Trace) -> float:
    """The mean level speed of feet that are on the ground [m/s]."""
    return mean(np.linalg.norm(trace.foot_vel_w[..., :2], axis=-1)[trace.foot_contact])


def drive_figures(trace: Trace, dt: float) -> dict[str, float]:
    """Of what the gait asks of the firmware and the battery."""
    return {
        "action_rate_per_s": mean(np.square(np.diff(trace.action, axis=0))) ** 0.5 / dt,
        "full_duty_share": mean(np.abs(trace.duty) >= 0.95),
        "lowest_voltage_v": float(trace.voltage.min()) if trace.voltage.size else float("nan"),
    }
