"""What the passes keep for each link and degree of freedom while they run.

A kernel carves its scratch from one block of floats. Arrays of structs would be zeroed first and would straddle cache
lines, and Warp cannot tell two lengths of them apart when it specialises a function.
"""

from functools import cache
from types import SimpleNamespace
from typing import Any

import warp as wp

from sim2real.spatial.types import TYPES

ALIGNMENT = 64  # [bytes]


@wp.func
def _aligned(address: wp.uint64) -> wp.uint64:
    return (address + wp.uint64(ALIGNMENT - 1)) / wp.uint64(ALIGNMENT) * wp.uint64(ALIGNMENT)


@cache
def scratch_types(Real: Any) -> SimpleNamespace:
    """The structs `Link`, `Pivot` and `Dof` over the scalar `Real`, and the means to allocate them.

    `carve(memory.ptr, num_links, num_dofs)` gives the three arrays and the address after them, from a block of
    `words(num_links, num_dofs)` floats.
    """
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

    link_size, pivot_size, dof_size = map(wp.types.type_size_in_bytes, (Link, Pivot, Dof))

    def words(num_links: int, num_dofs: int, more_bytes: int = 0) -> int:
        return (ALIGNMENT + (link_size + pivot_size) * num_links + dof_size * num_dofs + more_bytes) // 4

    @wp.func
    def carve(
        address: wp.uint64, num_links: int, num_dofs: int
    ) -> tuple[wp.array[Link], wp.array[Pivot], wp.array[Dof], wp.uint64]:
        at_links = _aligned(address)
        at_pivots = at_links + wp.uint64(link_size * num_links)
        at_dofs = at_pivots + wp.uint64(pivot_size * num_links)
        links = wp.array(ptr=at_links, shape=(num_links,), dtype=Link)
        pivots = wp.array(ptr=at_pivots, shape=(num_links,), dtype=Pivot)
        dofs = wp.array(ptr=at_dofs, shape=(num_dofs,), dtype=Dof)
        return links, pivots, dofs, at_dofs + wp.uint64(dof_size * num_dofs)

    return SimpleNamespace(Link=Link, Pivot=Pivot, Dof=Dof, words=words, carve=carve)
