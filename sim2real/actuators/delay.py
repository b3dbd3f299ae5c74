"""The time that a command takes to reach the servo: a ring buffer, with a lag for each environment and joint.

The place to write follows from each environment's `age`, which lives on the device, so a graph may hold any number of
steps.
"""

import warp as wp

from sim2real.compute.batch import kernel


@wp.func
def _shared_lag(dt: float, jitter: wp.vec2i, delay: wp.array2d[float], seed: wp.array[wp.uint32], e: int) -> int:
    """`delay` in steps. If `jitter` is a range of steps and not (-1, -1), a new draw from it instead."""
    lag = int(delay[0, e] / dt + 0.5)
    if jitter[0] >= 0:
        state = seed[e]
        lag = wp.randi(state, jitter[0], jitter[1] + 1)
        seed[e] = state
    return lag


@wp.func
def _place(ring: wp.array3d[float], now: int, lag: int) -> int:
    """Where the command of `lag` steps ago is, or the episode's first if it is younger than that."""
    return (now - wp.min(lag, now)) % ring.shape[0]


@wp.func
def _exchange(ring: wp.array3d[float], newest: int, due: int, row: int, e: int, command: float) -> float:
    ring[newest, row, e] = command
    return ring[due, row, e]


@kernel
def delay_commands(
    dt: float,
    jitter: wp.vec2i,
    delay: wp.array2d[float],
    command: wp.array2d[float],
    age: wp.array[float],
    seed: wp.array[wp.uint32],
    ring: wp.array3d[float],
    target: wp.array2d[float],
) -> None:
    """target = the command of `delay` seconds ago."""
    e = wp.tid()
    newest = _place(ring, int(age[e]), 0)
    due = _place(ring, int(age[e]), _shared_lag(dt, jitter, delay, seed, e))
    j = int(0)
    while j < command.shape[0]:  # A turn of Warp's `range` would cost more than its work.
        target[j, e] = _exchange(ring, newest, due, j, e, command[j, e])
        j += 1


@kernel
def delay_by_joint(
    dt: float,
    jitter: wp.vec2i,
    delay: wp.array2d[float],
    own_lag: wp.array[int],
    command: wp.array2d[float],
    speed_command: wp.array2d[float],
    feedforward: wp.array2d[float],
    age: wp.array[float],
    seed: wp.array[wp.uint32],
    ring: wp.array3d[float],
    target: wp.array2d[float],
    target_speed: wp.array2d[float],
    target_feedforward: wp.array2d[float],
) -> None:
    """The same for all three commands, each joint `own_lag` steps later still."""
    e = wp.tid()
    newest = _place(ring, int(age[e]), 0)
    lag = _shared_lag(dt, jitter, delay, seed, e)
    for j in range(command.shape[0]):
        due = _place(ring, int(age[e]), lag + own_lag[j])
        target[j, e] = _exchange(ring, newest, due, 3 * j, e, command[j, e])
        target_speed[j, e] = _exchange(ring, newest, due, 3 * j + 1, e, speed_command[j, e])
        target_feedforward[j, e] = _exchange(ring, newest, due, 3 * j + 2, e, feedforward[j, e])


@kernel
def count_step(ring_length: float, age: wp.array[float]) -> None:
    """Whole turns of the ring are dropped, so that the count stays exact in float32."""
    e = wp.tid()
    age[e] = wp.where(age[e] + 1.0 < 2.0 * ring_length, age[e] + 1.0, ring_length)
