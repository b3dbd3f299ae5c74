"""Finds the angle at which the logs' arm hangs, and refuses logs whose angles disagree on their zero or direction.

No rule on the angles alone tells such a log from that of a weak servo under load. So a suspect log is also read the
other way, and is refused only if a servo then explains it far better.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from sim2real.errors import InputError
from sim2real.identify.logs import Log
from sim2real.identify.pendulum import Candidates, Pendulums
from sim2real.identify.search import Axis, minimize
from sim2real.identify.servo import BY_MODEL, MAX_OFFSET, Servo

NEAR = 0.1  # Zeros that are closer than this are the same [rad].
GENERATIONS = 100  # of a rough fit
BETTER = 0.9  # A zero that is far from the logs' own must leave under this share of the error,
FAR_BETTER = 0.5  # and another reading of a log under this share.
UNEXPLAINED = 0.5  # No servo that leaves this share of the motion made the logs.
NOISE = 0.002  # Errors that differ by less than this decide nothing [rad].
COLUMNS = {"position": "position", "goal": "goal_position"}  # the fields of `Log`, and their keys in a file
TURN = np.linspace(-math.pi, math.pi, 128, endpoint=False)  # the zeros that each log is tried at [rad]


@dataclass(frozen=True)
class Reading:
    """A log as it would be without one mistake, and what to tell the user if that is how it was meant."""

    log: Log
    problem: str


def zeroed(logs: Sequence[Log], servo: Servo, threads: int | None, rng: np.random.Generator) -> Servo:
    """`servo`, with its search for `q_offset` around the angle at which the arm hangs."""
    fit = _rough_fit(logs, servo, threads, rng)
    pendulums, zero = Pendulums(logs, threads), -float(fit["q_offset"])
    errors, turned = pendulums.errors(fit)[0], pendulums.errors({**fit, "q_offset": -TURN})
    starts = [log.position[0] for log in logs]
    best = np.where(turned.min(axis=0) < FAR_BETTER * errors, TURN[turned.argmin(axis=0)], zero)
    for readings in (*_columns_mended(logs), _zeros_moved(logs, starts, zero), _zeros_moved(logs, best, zero)):
        _refuse_if_better(logs, errors, readings, lambda others: _rough_fit(others, servo, threads, rng), threads)
    if errors.mean() > UNEXPLAINED * np.mean([log.motion for log in logs]) + NOISE:
        raise InputError(
            f"No {servo.name} moves like these logs: the best is {errors.mean():.2g} rad off. Check that 'position' "
            "and 'goal_position' are both in radians, each log's mass, length and kp, and any --fix."
        )
    return replace(servo, q_offset=-zero) if abs(zero) > MAX_OFFSET else servo


def check_replayable(logs: Sequence[Log], fit: Candidates, threads: int | None) -> None:
    """Refuse logs that `fit` explains far better in another reading. A log that starts at zero keeps its zero."""
    errors, zero = Pendulums(logs, threads).errors(fit)[0], -fit.get("q_offset", 0.0)
    starts = [log.position[0] if abs(log.position[0]) > NEAR else zero for log in logs]
    for readings in (*_columns_mended(logs), _zeros_moved(logs, starts, zero, "the fit")):
        _refuse_if_better(logs, errors, readings, lambda _: fit, threads)


def _refuse_if_better(
    logs: Sequence[Log],
    errors: np.ndarray,
    readings: Mapping[int, Reading],
    fit_to: Callable[[Sequence[Log]], Candidates],
    threads: int | None,
) -> None:
    """Errors are compared as shares of the motion, since a reading may change the scale."""
    if not (suspects := list(readings)):
        return
    others = [readings[k].log if k in readings else log for k, log in enumerate(logs)]
    left = Pendulums(others, threads).errors(fit_to(others))[0]
    left *= [(log.motion + NOISE) / (other.motion + NOISE) for log, other in zip(logs, others, strict=True)]
    if left[suspects].mean() + NOISE < FAR_BETTER * errors[suspects].mean() and left.sum() < errors.sum():
        worst = max(suspects, key=lambda k: errors[k] - left[k])
        raise InputError(f"{logs[worst].name}: {readings[worst].problem}")


def _columns_mended(logs: Sequence[Log]) -> Iterator[dict[int, Reading]]:
    """For each way in which position and goal can disagree, a reading of the logs that may have it, by index."""
    for mend in (_reversed, _starting_at_its_goal):
        yield {k: reading for k, log in enumerate(logs) if (reading := mend(log))}
    spans = {column: max(np.ptp(getattr(log, column)) for log in logs) for column in COLUMNS}
    for column, key in COLUMNS.items():
        if math.pi * spans[column] < max(spans.values()):
            problem = f"'{key}' looks like turns. Give it in radians."
            yield {
                k: Reading(replace(log, **{column: math.tau * getattr(log, column)}), problem)
                for k, log in enumerate(logs)
            }


def _reversed(log: Log) -> Reading | None:
    position, goal = log.position[log.enabled], log.goal[log.enabled]
    if not len(goal) or (position - position.mean()) @ goal >= 0:
        return None
    return Reading(
        replace(log, position=2 * log.position[0] - log.position, start_speed=-log.start_speed),
        "'position' moves against 'goal_position'. Reverse the direction of one of them.",
    )


def _starting_at_its_goal(log: Log) -> Reading | None:
    apart = log.position[0] - log.goal[0]
    if abs(apart) <= NEAR:
        return None
    return Reading(
        replace(log, goal=log.goal + apart),
        f"the zero of 'position' is {_angle(apart)} from that of 'goal_position'. Give both in radians from hanging.",
    )


def _zeros_moved(logs: Sequence[Log], zeros: Iterable[float], common: float, whose: str = "") -> dict[int, Reading]:
    """The logs whose arms would hang at `zeros`, moved to hang at `common`. The message names the most unlike log."""
    hanging, readings = dict(zip(logs, zeros, strict=True)), {}
    for k, (log, zero) in enumerate(hanging.items()):
        if abs(apart := _wrapped(zero - common)) <= NEAR:
            continue
        gap, unlike = max(((abs(_wrapped(z - zero)), other) for other, z in hanging.items()), key=lambda pair: pair[0])
        name, at = (unlike.name, hanging[unlike]) if gap > NEAR and not whose else (whose or "the fit", common)
        readings[k] = Reading(
            replace(log, position=log.position - apart, goal=log.goal - apart),
            f"its arm hangs at about {_angle(zero)}, and that of {name} at {_angle(at)}. Give 'position' and "
            "'goal_position' of every log in radians from hanging, or record again with the same zero.",
        )
    return readings


def _rough_fit(logs: Sequence[Log], servo: Servo, threads: int | None, rng: np.random.Generator) -> Candidates:
    """An m3, since gears that lose torque under load could pass for another zero."""
    known = {name: value for name, value in servo.known.items() if name not in BY_MODEL}
    near, pendulums = replace(servo, known=known).space("m3"), Pendulums(logs, threads)
    weights = [np.ones(len(logs))]
    (place,), (cost,) = minimize(pendulums, near, weights, near.usual, GENERATIONS, rng)
    fit = near.fits(place)
    if "q_offset" in known:
        return fit

    for axis in _far_offsets(logs):
        far = replace(near, axes={**near.axes, "q_offset": axis})
        (place,), (far_cost,) = minimize(pendulums, far, weights, far.usual, GENERATIONS, rng)
        if far_cost < BETTER * cost:
            fit, cost = far.fits(place), far_cost
    return {**fit, "q_offset": _wrapped(fit["q_offset"])}


def _far_offsets(logs: Sequence[Log]) -> list[Axis]:
    """Where else to search for q_offset.

    Logs that swing both ways, or fall, show where the arm hangs. If they only lift it to one side, friction can pass
    for any zero, so the arm is taken to hang where they start.
    """
    travel = np.concatenate([log.position - log.position[0] for log in logs])
    if min(travel.max(), -travel.min()) > MAX_OFFSET or not all(log.enabled.all() for log in logs):
        return [Axis(middle - math.pi, middle + math.pi, middle) for middle in (-math.tau / 3, math.tau / 3, 0.0)]
    start = -_wrapped(logs[0].position[0])
    return [Axis(start - MAX_OFFSET, start + MAX_OFFSET, start)] if abs(start) > NEAR else []


def _wrapped(angle: float) -> float:
    return (angle + math.pi) % math.tau - math.pi


def _angle(radians: float) -> str:
    return f"{radians:z.2f} rad ({math.degrees(radians):z.0f} degrees)"
