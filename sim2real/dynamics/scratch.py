"""What the passes keep for each link and degree of freedom while they run.

A kernel carves its scratch from one block of floats. Arrays of structs would be zeroed first and would straddle cache
lines, and Warp cannot tell two lengths of them apart when it specialises a function.

Short loops that run often are written with `while`: a turn of Warp's `range` costs a dozen instructions on a CPU.
"""

from functools import cache
from types import SimpleNamespace
from typing import Any

import warp as wp

from sim2real.spatial.types import TYPES

ALIGNMENT = 64  # [bytes]


# LLVM aligns a function's stack only if a local variable asks for it. Otherwise half of the registers that it spills
# straddle two cache sectors, and each costs two stores.
_ALIGNED = f"""
#ifndef __CUDA_ARCH__
alignas({ALIGNMENT}) char local;
asm volatile("" : : "r"(&local));
#endif
return (address + {ALIGNMENT - 1}) / {ALIGNMENT} * {ALIGNMENT};
"""


@wp.func_native(_ALIGNED)
def _aligned(address: wp.uint64) -> wp.uint64: ...


@wp.func_native('#ifndef __CUDA_ARCH__\nasm volatile("" : : : "memory");\n#endif\n')
def reload() -> None:
    """Make the compiler read scratch again after this. It would keep more values than fit its registers, and spill."""


@cache
def scratch_types(Real: Any) -> SimpleNamespace:
    """The structs `Link`, `Pivot` and `Dof` over the scalar `Real`, and the means to allocate them.

    `carve(memory.ptr, num_links, num_dofs)` gives the three arrays and the address after them, from a block of
    `words(num_links, num_dofs)` floats.
    """
    types = TYPES[Real]
    Vec3: Any = types.Vec3
    Mat3: Any = types.Mat3
    Sym3: Any = types.Sym3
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
        mass: Real  # [kg]
        moment: Vec3  # the mass times its centre [kg m]
        rotational: Sym3  # the inertia about the origin [kg m^2]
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
