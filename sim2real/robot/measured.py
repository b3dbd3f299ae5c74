"""How one built robot differs from its model, as `sim2real fit` finds it. Its servos' figures are in `robot.servos`."""

from typing import Annotated

import mujoco
import numpy as np
import pydantic

from sim2real.errors import InputError
from sim2real.robot.trunk import set_inertia
from sim2real.settings import NonNegative, Range, Settings

Vector = tuple[float, float, float]
Seconds = Annotated[float, pydantic.Field(ge=0, le=0.5)]


class Measured(Settings):
    """These take the place of the nominal values, and domain randomization varies about them."""

    extra_mass: float = 0.0  # spread over the links in proportion [kg]
    trunk_mass: float = 0.0  # added to the trunk besides [kg]
    trunk_com: Vector = (0.0, 0.0, 0.0)  # how far the trunk's centre of mass is moved, in its frame [m]
    imu_tilt: Vector = (0.0, 0.0, 0.0)  # the rotation vector that turns a true vector into its reading [rad]
    imu_lag: Seconds = 0.0  # Up to one control tick of it is simulated.
    delay: Seconds | None = None  # from a reading to its target at the servo
    sag: NonNegative | None = None  # of the battery, for each N m of the servos' summed torque [V/(N m)]
    backlash: dict[str, NonNegative] = {}  # by joint, either side of centre [rad]
    encoder_bias: dict[str, float] = {}  # by joint, its reading minus its true angle [rad]
    ranges: dict[str, Range] = {}  # by key of `randomization`, in place of those of `randomization=default`


def weigh(spec: mujoco.MjSpec, model: mujoco.MjModel, root: int, measured: Measured) -> None:
    """Give `spec`, which compiles to `model`, the measured masses. Each link's inertia scales with its mass."""
    factors = 1 + measured.extra_mass / model.body_subtreemass[root] * (model.body_rootid == root)
    factors[root] += measured.trunk_mass / model.body_mass[root]
    if factors.min() <= 0:
        raise InputError("robot.measured takes away more mass than a link has. Give extra_mass and trunk_mass in kg.")
    for k, body in enumerate(spec.bodies[1:], 1):
        centre = model.body_ipos[k] + np.multiply(measured.trunk_com, k == root)
        set_inertia(
            body, model.body_mass[k] * factors[k], centre, model.body_iquat[k], model.body_inertia[k] * factors[k]
        )
    spec.compiler.inertiafromgeom, spec.compiler.settotalmass = mujoco.mjtInertiaFromGeom.mjINERTIAFROMGEOM_FALSE, -1.0
