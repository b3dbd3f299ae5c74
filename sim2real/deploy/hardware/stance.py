"""Checks the legs' zeros, directions and ids against the floor, before the torque goes on.

A servo follows its own encoder however it is mounted, so nothing on the bus shows such a mistake. The floor does: a
limp robot that stands on it has level soles at one height, and its joints and IMU must say the same.
"""

import math
from collections.abc import Sequence

import numpy as np

from sim2real.errors import InputError
from sim2real.interface import Readings
from sim2real.interface.body import Body
from sim2real.runtime.posture import Posture

MOST_TILT = math.radians(10)  # under the 14.4 degrees of one tooth of a horn that has 25
# Lengths are shares of the trunk's height at home.
MOST_STEP = 0.1  # between two soles
FLAT_SOLE = 0.1  # A foot that is shorter than this may roll, and tells nothing.


def check_stance(body: Body | None, joints: Sequence[str], readings: Readings) -> None:
    """Refuse unless the flat soles lie on one level floor. `readings` are in the order of `joints`."""
    if body is None or (posture := Posture.of(body, joints)) is None:
        return
    soles = posture.soles(readings)
    for foot, (tilt, step) in sorted(soles.items(), key=lambda sole: sole[1], reverse=True):
        if np.ptp(body.hinges[foot].soles, axis=0)[0] < FLAT_SOLE * body.height:
            continue
        if tilt > MOST_TILT:
            found, suspects = f"{math.degrees(tilt):.0f} degrees from level", _leg(body, foot)
        elif step > MOST_STEP:
            found = f"{1000 * step * body.height:.0f} mm above another"
            suspects = [hinge for sole in soles for hinge in _leg(body, sole)]
        else:
            continue
        raise InputError(
            f"By the joints and the IMU, the sole at {foot} is {found}. Stand the robot on a level floor, with its "
            f"knees bent and its feet flat. If it stands so, one of {', '.join(suspects)} has a wrong zero, direction "
            "or id: `sim2real calibrate --check` names it."
        )


def _leg(body: Body, hinge: str | None) -> list[str]:
    """The hinges from the trunk to this one."""
    return [] if hinge is None else [*_leg(body, body.hinges[hinge].parent), hinge]
