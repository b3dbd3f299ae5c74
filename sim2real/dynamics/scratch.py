"""What the passes keep for each link and degree of freedom while they run."""

from functools import cache
from types import SimpleNamespace
from typing import Any

import warp as wp

from sim2real.spatial.types import TYPES


@cache
def scratch_types(Real: Any) -> SimpleNamespace:
    """The structs `Link`, `Pivot` and `Dof` over the scalar `Real`."""
    types = TYPES[Real]
    Vec3: Any = types.Vec3
    Mat3: Any = types.Mat3
    Spatial: Any = types.Spatial
    Sym6: Any = types.Sym6

    @wp.struct
    class Link:
        """What follows from positions and velocities."""

        rotation: Mat3
        position: Vec3  # [m]
        velocity: Spatial
        drift: Spatial  # the acceleration when no joint accelerates, less gravity
        axis: Spatial  # S: the motion per unit of joint speed
        inertia: Sym6
        bias: Spatial  # the force that `drift` and `velocity` take

    @wp.struct
    class Pivot:
        """One link in one articulated-body sweep."""

        inertia: Sym6  # Y: of the link and all that hangs from it
        force: Spatial  # applied to that subtree
        gain: Spatial  # U / D
        compliance: Real  # 1 / D
        free_acceleration: Real  # the joint's, were the parent held still
        acceleration: Spatial  # the link's, less its drift

    @wp.struct
    class Dof:
        inertia: Real  # [kg m^2 or kg], added to the diagonal: armature, and whatever acts like it
        force: Real  # [N m or N]
        acceleration: Real

    return SimpleNamespace(Link=Link, Pivot=Pivot, Dof=Dof)
