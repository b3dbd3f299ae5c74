"""BAM's test bench, driven by the trainer's servo laws: many candidate fits against every log in one launch.

Candidates take the place of environments, so they fill the SIMD lanes and the threads. A launch has a row for each log.
"""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
import warp as wp

from sim2real.actuators.drives import KT, CurrentDrive, firmware_duty, motor_current, regulated_current, slewed_target
from sim2real.actuators.fits import drive_terms, friction_terms
from sim2real.actuators.friction import VISCOUS, Friction, friction_budget
from sim2real.compute.batch import Batch, Launch, kernel
from sim2real.identify.logs import DT, MAX_SPEED, Log
from sim2real.spatial.scalar import absolute, add, any_lane, clamp, div, less, mul, sin, splat, sub  # noqa: F401

Candidates = Mapping[str, Any]  # A fit under BAM's names. Any number may be an array, with an element per candidate.

BENCH_TERMS = ("armature", "q_offset", "command_delay")
ARMATURE, Q_OFFSET, COMMAND_DELAY = range(3)
INERTIA, LEVEL_TORQUE, VIN, START_SPEED = range(4)
POSITION, GOAL, ENABLED = range(3)
LOST = 1e3  # the error of a candidate whose numbers overflow [rad]


@wp.func
def _delayed_goal(samples: wp.array3d[float], log: int, t: int, lag: Any, reach: int) -> Any:
    """The goal of `lag` steps ago, linear between samples. Each lane has its own lag, of at most `reach`."""
    goal = splat(lag, samples[log, t, GOAL])
    for back in range(wp.min(reach, t)):
        change = samples[log, t - back - 1, GOAL] - samples[log, t - back, GOAL]
        goal = goal + clamp(lag - float(back), 0.0, 1.0) * change
    return goal


@cache
def _swing_kernel(by_current: bool) -> wp.Kernel:
    @kernel
    def swing(
        steps: wp.array[int],
        setups: wp.array2d[float],
        samples: wp.array3d[float],
        drive: wp.array3d[Any],
        friction: wp.array3d[Any],
        bench: wp.array2d[Any],
        error: wp.array2d[Any],
        trace: wp.array3d[Any],
    ) -> None:
        """I a = m + e - clip(I v / dt + m + e, +-(budget + viscous |v|)); then v += a dt and q += v dt + a dt^2 / 2."""
        log, c = wp.tid()
        inertia = bench[ARMATURE, c] + setups[log, INERTIA]
        lag = bench[COMMAND_DELAY, c] / DT
        reach = int(0)
        while any_lane(less(splat(lag, float(reach)), lag)):
            reach += 1
        vin = splat(lag, setups[log, VIN])
        q, v = splat(lag, samples[log, 0, POSITION]), splat(lag, setups[log, START_SPEED])
        target, total = splat(lag, samples[log, 0, POSITION]), splat(lag, 0.0)

        for t in range(steps[log]):
            total = total + absolute(q - samples[log, t, POSITION])
            if t < trace.shape[1]:
                trace[log, t, c] = q

            goal = _delayed_goal(samples, log, t, lag, reach)
            if wp.static(by_current):
                amps = regulated_current(drive, log, c, goal - q, v, vin)
            else:
                target = slewed_target(drive, log, c, target, goal, DT)
                amps = motor_current(drive, log, c, firmware_duty(drive, log, c, target - q, v, vin) * vin, v)
            motor = drive[KT, log, c] * samples[log, t, ENABLED] * amps
            external = sin(q + bench[Q_OFFSET, c]) * -setups[log, LEVEL_TORQUE]

            most = friction_budget(friction, 0, c, motor, external, v) + friction[VISCOUS, 0, c] * absolute(v)
            net = motor + external
            gained = (net - clamp(inertia / DT * v + net, 0.0 - most, most)) * (DT / inertia)
            v = clamp(v + gained, -MAX_SPEED, MAX_SPEED)
            q = q + (v + gained * 0.5) * DT
        error[log, c] = total / float(steps[log])

    return swing


@kernel
def _read_budget(
    friction: wp.array3d[float],
    motor: wp.array[float],
    external: wp.array[float],
    speed: wp.array[float],
    out: wp.array[float],
) -> None:
    i = wp.tid()
    out[i] = friction_budget(friction, 0, 0, motor[i], external[i], speed[i])


def _friction_rows(fit: Candidates) -> list[Any]:
    terms = Friction().model_dump() | friction_terms(fit)
    return [terms[row] for row in Friction.rows()]


class Pendulums:
    """Replays `logs`, each from its first state and on its goals alone."""

    def __init__(self, logs: Sequence[Log], threads: int | None = None) -> None:
        self.logs, self._threads = list(logs), threads
        self._steps = [len(log.position) for log in logs]
        self._setups = np.array([(log.inertia, log.level_torque, log.vin, log.start_speed) for log in logs])
        self._samples = np.zeros((len(logs), max(self._steps), 3))
        for row, log in zip(self._samples, logs, strict=True):
            row[: len(log.position)] = np.stack([log.position, log.goal, log.enabled], axis=1)
        self._kp = np.array([[log.kp] for log in logs])
        self._built: tuple[Any, ...] = ()

    def errors(self, candidates: Candidates) -> np.ndarray:
        """The mean absolute error in position, (candidates, logs) [rad]."""
        self._run(candidates, 0)
        return np.nan_to_num(self._error.numpy().astype(float), nan=LOST, posinf=LOST)

    def positions(self, fit: Candidates) -> list[np.ndarray]:
        """One fit's position at each sample of each log [rad]."""
        self._run(fit, max(self._steps))
        return [row[:steps].astype(float) for row, steps in zip(self._trace.numpy()[0], self._steps, strict=True)]

    def _run(self, candidates: Candidates, traced: int) -> None:
        kind, drive = drive_terms({**candidates, "kp": self._kp})
        shape = (max(np.size(value) for value in candidates.values()), kind, traced)
        if shape != self._built:
            self._build(*shape)
        rows = (
            [drive[row] for row in kind.rows()],
            _friction_rows(candidates),
            [candidates.get(term, 0.0) for term in BENCH_TERMS],
        )
        for table, values in zip(self._tables, rows, strict=True):
            for row, value in zip(np.moveaxis(table.numpy(), 0, -1), values, strict=True):
                row[:] = value
        self._swing()

    def _build(self, count: int, kind: Any, traced: int) -> None:
        batch, logs = Batch(count, threads=self._threads), len(self.logs)
        self._tables = [
            batch.field("drive", np.ones((len(kind.rows()), logs))),
            batch.field("friction", np.ones((len(Friction.rows()), 1))),
            batch.field("bench", (1.0, 0.0, 0.0)),
        ]
        self._error, self._trace = batch.field("error", np.zeros(logs)), batch.field("trace", np.zeros((logs, traced)))
        shared = [batch.shared(self._steps, int), batch.shared(self._setups, float), batch.shared(self._samples, float)]
        arguments = [*shared, *self._tables, self._error, self._trace]
        self._swing = batch.program([Launch(_swing_kernel(kind is CurrentDrive), arguments, logs)])
        self._built = (count, kind, traced)


def dry_friction(fit: Candidates, motor: Any, external: Any, speed: Any) -> np.ndarray:
    """One fit's dry budget [N m] at torques [N m] and speeds [rad/s] that broadcast together."""
    states = np.broadcast_arrays(motor, external, speed)
    batch = Batch(states[0].size, width=1, threads=1)
    fields = [batch.field(name) for name in ("motor", "external", "speed", "budget")]
    for field, values in zip(fields, states, strict=False):
        field.write(slice(None), values.ravel())
    table = batch.shared(np.reshape(_friction_rows(fit), (-1, 1, 1)), float)
    batch.program([Launch(_read_budget, [table, *fields])])()
    return fields[-1].numpy().reshape(states[0].shape).astype(float)
