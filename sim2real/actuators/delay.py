"""The time that a command takes to reach the servo: a ring buffer with a lag for each environment."""

import warp as wp

from sim2real.spatial.batch import kernel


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
    """target = the command of `delay` seconds ago, or the episode's first if it is younger than that.

    If `jitter` is a range of steps and not (-1, -1), the lag is drawn from it at every step instead.
    """
    e = wp.tid()
    lag = int(delay[0, e] / dt + 0.5)
    if jitter[0] >= 0:
        state = seed[e]
        lag = wp.randi(state, jitter[0], jitter[1] + 1)
        seed[e] = state
    now = int(age[e])
    newest = now % ring.shape[0]
    due = (now - wp.min(lag, now)) % ring.shape[0]
    for j in range(command.shape[0]):
        ring[newest, j, e] = command[j, e]
        target[j, e] = ring[due, j, e]


@kernel
def count_step(ring_length: float, age: wp.array[float]) -> None:
    """Whole turns of the ring are dropped, so that the count stays exact in float32."""
    e = wp.tid()
    age[e] = wp.where(age[e] + 1.0 < 2.0 * ring_length, age[e] + 1.0, ring_length)
