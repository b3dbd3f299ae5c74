"""Implicit mode: the effort that the law would ask for at the end of the step, so that stiff gains stay stable.

With g the clamped law and A the joints' block of the inverse inertia, Newton's method finds the impulses p in

    p = h g(q + h v', v'),    v' = v + A p

for all joints together, in float64. The explicit stages have run before, so each part's memory is this step's.
"""

from collections.abc import Sequence
from functools import cache
from typing import Annotated, Literal

import numpy as np
import pydantic
import warp as wp

from sim2real.actuators.float64 import Double
from sim2real.actuators.law import Inputs64, inputs
from sim2real.actuators.part import Group, Signals
from sim2real.compute.batch import Batch, Field, Launch, kernel
from sim2real.errors import InputError
from sim2real.settings import NonNegative, Positive, Settings

MAX_HALVINGS = 16


class Implicit(Settings):
    """The options of the implicit mode's solver."""

    max_iterations: Annotated[int, pydantic.Field(gt=0, le=100)] = 4
    residual_tolerance: NonNegative = 1e-5  # on the norm of p - h g [N m s]
    update_tolerance: NonNegative = 1e-5  # on the norm of a step in p [N m s]
    difference_step: Positive = 1e-4  # in speed, relative, for the slope of g
    pivot_floor: Positive = 1e-8
    start: Literal["explicit", "zero"] = "explicit"


@wp.struct
class _Options:
    max_iterations: int
    residual_tolerance: Double
    update_tolerance: Double
    difference_step: Double
    pivot_floor: Double
    from_explicit: int


@kernel
def _widen(slots: wp.array[int], first: int, values: wp.array3d[float], numbers: wp.array3d[Double]) -> None:
    k, e = wp.tid()
    for row in range(values.shape[0]):
        numbers[first + row, slots[k], e] = Double(values[row, k, e])


@wp.func
def _unchanged(spans: wp.array2d[wp.vec3i], numbers: wp.array3d[Double], j: int, e: int, x: Inputs64) -> Double:
    return x.effort


def _in_turn(laws: Sequence[wp.Function], first: int) -> wp.Function:
    """One function that applies those of `laws` that joint j has. They are groups `first`, `first` + 1, ...

    `spans[group, j]` holds the rows of `numbers` where the group's table starts, its memory starts, and that ends. It
    is -1 for a joint outside the group.
    """
    if not laws:
        return _unchanged
    earlier, law, group = _in_turn(laws[:-1], first), laws[-1], first + len(laws) - 1

    @wp.func
    def apply(spans: wp.array2d[wp.vec3i], numbers: wp.array3d[Double], j: int, e: int, x: Inputs64) -> Double:
        effort = earlier(spans, numbers, j, e, x)
        span = spans[group, j]
        if span[0] >= 0:
            seen = wp.copy(x)
            seen.effort = effort
            effort = law(numbers[span[0] : span[1]], numbers[span[1] : span[2]], j, e, seen)
        return effort

    return apply


@wp.func
def _solve_in_place(n: int, floor: Double, matrix: wp.array2d[Double], x: wp.array[Double]) -> None:
    """x = matrix^-1 x by Gaussian elimination, with every pivot at least `floor` in size."""
    for k in range(n):
        matrix[k, k] = wp.sign(matrix[k, k]) * wp.max(wp.abs(matrix[k, k]), floor)
        for i in range(k + 1, n):
            factor = matrix[i, k] / matrix[k, k]
            for j in range(k + 1, n):
                matrix[i, j] = matrix[i, j] - factor * matrix[k, j]
            x[i] = x[i] - factor * x[k]
    for i in range(n - 1, -1, -1):
        value = x[i]
        for j in range(i + 1, n):
            value -= matrix[i, j] * x[j]
        x[i] = value / matrix[i, i]


@wp.func
def _norm(n: int, x: wp.array[Double]) -> Double:
    total = Double(0.0)
    for i in range(n):
        total += x[i] * x[i]
    return wp.sqrt(total)


@wp.func
def _moved(x: Inputs64, change: Double) -> Inputs64:
    """The inputs a step later, if the speed changes by `change`."""
    later = wp.copy(x)
    later.speed = x.speed + change
    later.position = x.position + x.dt * later.speed
    return later


@wp.func
def _response(n: int, inverse: wp.array2d[Double], p: wp.array[Double], j: int) -> Double:
    """(A p)[j]."""
    total = Double(0.0)
    for i in range(n):
        total += inverse[j, i] * p[i]
    return total


@cache
def _solver(drives: tuple[wp.Function, ...], clamps: tuple[wp.Function, ...], size: int) -> wp.Kernel:
    drive, narrow = _in_turn(drives, 0), _in_turn(clamps, len(drives))

    @wp.func
    def impulse(spans: wp.array2d[wp.vec3i], numbers: wp.array3d[Double], j: int, e: int, x: Inputs64) -> Double:
        """h g."""
        asked = wp.copy(x)
        asked.effort = drive(spans, numbers, j, e, x)
        return x.dt * narrow(spans, numbers, j, e, asked)

    @kernel
    def solve_implicitly(
        options: _Options,
        dt: Double,
        spans: wp.array2d[wp.vec3i],
        numbers: wp.array3d[Double],
        inverse_inertia: wp.array3d[float],
        enabled: wp.array2d[float],
        voltage: wp.array[float],
        position: wp.array2d[float],
        speed: wp.array2d[float],
        target: wp.array2d[float],
        target_speed: wp.array2d[float],
        feedforward: wp.array2d[float],
        demand: wp.array2d[float],
        effort: wp.array2d[float],
        unsolved: wp.array[float],
    ) -> None:
        e = wp.tid()
        n = effort.shape[0]
        now = wp.empty(size, dtype=Inputs64)
        inverse = wp.empty((size, size), dtype=Double)
        jacobian = wp.empty((size, size), dtype=Double)
        p = wp.empty(size, dtype=Double)
        residual = wp.empty(size, dtype=Double)
        step = wp.empty(size, dtype=Double)
        for j in range(n):
            now[j] = inputs(
                Double(position[j, e]), Double(speed[j, e]), Double(target[j, e]), Double(target_speed[j, e]),
                Double(feedforward[j, e]), Double(voltage[e]), dt,
            )  # fmt: skip
            p[j] = wp.where(options.from_explicit != 0, dt * Double(effort[j, e]), Double(0.0))
            for i in range(n):  # A joint with its torque off moves no other.
                inverse[j, i] = Double(inverse_inertia[j, i, e] * enabled[i, e])

        solved = int(0)
        for _iteration in range(options.max_iterations):
            # residual = p - h g;  jacobian = 1 - diag(h dg/dv') A
            for j in range(n):
                change = _response(n, inverse, p, j)
                nudge = options.difference_step * (Double(1.0) + wp.abs(now[j].speed + change))
                here = impulse(spans, numbers, j, e, _moved(now[j], change))
                slope = (impulse(spans, numbers, j, e, _moved(now[j], change + nudge)) - here) / nudge
                step[j] = here - p[j]
                for i in range(n):
                    jacobian[j, i] = wp.where(i == j, Double(1.0), Double(0.0)) - slope * inverse[j, i]
            error = _norm(n, step)
            _solve_in_place(n, options.pivot_floor, jacobian, step)

            # A saturated law has no slope, so a full step can jump to the opposite limit and back for ever.
            for j in range(n):
                p[j] = p[j] + step[j]
            full = _norm(n, step)
            for _ in range(MAX_HALVINGS):
                for j in range(n):
                    residual[j] = p[j] - impulse(spans, numbers, j, e, _moved(now[j], _response(n, inverse, p, j)))
                if _norm(n, residual) <= wp.max(error * Double(0.9999), options.residual_tolerance):
                    break
                for j in range(n):
                    step[j] = step[j] * Double(0.5)
                    p[j] = p[j] - step[j]
            if full <= options.update_tolerance or _norm(n, residual) <= options.residual_tolerance:
                solved = 1
                break
        if solved == 0:
            unsolved[e] = unsolved[e] + 1.0

        for j in range(n):  # Clamped once more, so that the limits hold even if the solve has not converged.
            later = _moved(now[j], _response(n, inverse, p, j))
            demand[j, e] = float(drive(spans, numbers, j, e, later))
            later.effort = p[j] / dt
            effort[j, e] = float(narrow(spans, numbers, j, e, later))

    return solve_implicitly


def implicit_stages(
    batch: Batch,
    drives: Sequence[Group],
    clamps: Sequence[Group],
    s: Signals,
    mode: Implicit,
    inverse_inertia: Field,
    unsolved: Field,
) -> list[Launch]:
    """Replace `s.demand` and `s.effort` with the implicit ones, and count in `unsolved` if they do not converge."""
    groups, count = [*drives, *clamps], s.effort.shape[0]
    fields = [(group, field) for group in groups for field in (group.table, group.memory)]
    rows = np.cumsum([0, *(field.shape[0] for _, field in fields)]).tolist()
    numbers = Field(batch, np.zeros((rows[-1] + 1, count)))  # The spare row keeps an empty last span in bounds.
    spans = np.full((len(groups), count, 3), -1)
    for index, group in enumerate(groups):
        spans[index, group.joints] = rows[2 * index : 2 * index + 3]

    options = _Options()
    for name, value in mode:
        setattr(options, *(("from_explicit", int(value == "explicit")) if name == "start" else (name, value)))
    laws = (tuple(group.part.law for group in sort) for sort in (drives, clamps))
    solver = _solver(*laws, -(-count // 16) * 16)
    try:
        wp.load_module(solver.module, batch.device)
    except (RuntimeError, TypeError) as error:
        cause = " ".join(str(error).split())[-300:]
        raise InputError(
            f"A law does not compile in float64, which the implicit mode needs ({cause}). "
            "For constants, import add, sub, mul, div and clamp from sim2real.spatial.scalar, and use those."
        ) from None
    layout = [options, s.dt, batch.shared(spans, wp.vec3i), numbers, inverse_inertia]
    read = [s.enabled, s.voltage, s.position, s.motor_speed, s.target, s.target_speed, s.target_feedforward]
    return [
        *(
            Launch(_widen, [group.slots, first, field, numbers], len(group.joints))
            for (group, field), first in zip(fields, rows, strict=False)
            if field.shape[0]
        ),
        Launch(solver, [*layout, *read, s.demand, s.effort, unsolved]),
    ]
