"""The encoder, which sits on the output side of the backlash."""

from typing import Any

import warp as wp

from sim2real.compute.batch import kernel
from sim2real.spatial.scalar import add  # noqa: F401


@wp.struct
class Wiring:
    """Where one servo joint is in the engine's vectors. The backlash hinge's indices are -1 if it has none."""

    qpos: int
    dof: int
    play_qpos: int
    play_dof: int


@wp.func
def behind_play(values: Any, servo: int, play: int, e: int) -> Any:
    """A position or speed at the output: servo + backlash."""
    if play < 0:
        return values[servo, e]
    return values[servo, e] + values[play, e]


@kernel
def read_joints(
    wiring: wp.array[Wiring],
    bias: wp.array2d[Any],
    qpos: wp.array2d[Any],
    qvel: wp.array2d[Any],
    position: wp.array2d[Any],
    motor_speed: wp.array2d[Any],
) -> None:
    """The firmware's error sees the output; back-EMF and friction see the servo hinge alone."""
    j, e = wp.tid()
    position[j, e] = behind_play(qpos, wiring[j].qpos, wiring[j].play_qpos, e) + bias[j, e]
    motor_speed[j, e] = qvel[wiring[j].dof, e]
