"""What `stress` and the reports ask of a walker."""

from sim2real.evaluate.probe import Probe

from ..common.stance import has_fallen
from .scorecard import MAX_PLANAR_ERROR, MAX_YAW_RATE_ERROR, TWIST_UNITS, trained_twists

WALKING = Probe(
    block="twist",
    labels=("forward [m/s]", "left [m/s]", "yaw rate [rad/s]"),
    weights=(1.0, 1.0, MAX_PLANAR_ERROR / MAX_YAW_RATE_ERROR),
    commands=(
        (0.15, 0.0, 0.0),
        (0.3, 0.0, 0.0),
        (0.4, 0.0, 0.0),
        (0.2, 0.0, -0.5),
        (0.0, 0.0, 1.0),
        (0.0, 0.12, 0.0),
        (0.1, -0.1, 0.0),
        (-0.2, 0.0, 0.0),
    ),
    achieved=lambda trace: trace.twist,
    fallen=has_fallen,
    units=TWIST_UNITS,
    limits=trained_twists,
)
