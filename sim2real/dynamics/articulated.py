"""Featherstone's articulated-body sweep: solves (M + diag) a = force in time linear in the number of links.

The caller fills each pivot's `inertia` and `force` and each dof's `inertia` and `force`; it may add to them whatever
is linear in one link's or one joint's acceleration.

A servo (diagonal Dm, force gm) and its play (Db, gb) act on their link as two inertias in series: the link sees the
diagonal Dm Db / (Dm + Db) and the force (gm Db + gb Dm) / (Dm + Db).
"""

from typing import Any

import warp as wp

from sim2real.dynamics.tree import Joint
from sim2real.spatial.algebra import dot6, sym6_inverse, sym6_outer, sym6_times, zero6
from sim2real.spatial.scalar import add, div, mul, splat, sub  # noqa: F401


@wp.func
def begin_sweep(count: int, links: Any, pivots: Any) -> None:
    """Y = I;  force = -bias."""
    for i in range(count):
        pivots[i].inertia = links[i].inertia
        pivots[i].force = links[i].bias * -1.0


@wp.func
def _in_series(dofs: Any, dof: int, play: int) -> tuple[Any, Any]:
    """The diagonal and the force that a joint's link sees."""
    diagonal = dofs[dof].inertia
    force = dofs[dof].force
    if play != 0:
        share = dofs[dof + 1].inertia / (diagonal + dofs[dof + 1].inertia)
        force = dofs[dof + 1].force + (force - dofs[dof + 1].force) * share
        diagonal = diagonal * share
    return diagonal, force


@wp.func
def eliminate_joint(joints: wp.array[Joint], i: int, links: Any, dofs: Any, pivots: Any) -> tuple[Any, Any]:
    """U = Y S;  D = S' U + diagonal;  u = force + S' f.  Return what the parent feels: Y - U U' / D and f - U u / D."""
    diagonal, force = _in_series(dofs, joints[i].dof, joints[i].play)
    axis = links[i].axis
    u = sym6_times(pivots[i].inertia, axis)
    compliance = 1.0 / (dot6(axis, u) + diagonal)
    gain = u * compliance
    force = force + dot6(axis, pivots[i].force)
    pivots[i].gain = gain
    pivots[i].compliance = compliance
    pivots[i].free_acceleration = force * compliance
    return pivots[i].inertia - sym6_outer(gain, u), pivots[i].force - gain * force


@wp.func
def accelerate_base(floating: int, pivots: Any) -> None:
    """a = Y^-1 f."""
    if floating != 0:
        pivots[0].acceleration = sym6_times(sym6_inverse(pivots[0].inertia), pivots[0].force)
    else:
        pivots[0].acceleration = zero6(pivots[0].force.linear.x)


@wp.func
def accelerate_joint(joints: wp.array[Joint], i: int, carried: Any, links: Any, pivots: Any, dofs: Any) -> None:
    """qdd = (u - U' carried) / D;  a = carried + S qdd, where `carried` is the parent's acceleration."""
    qdd = pivots[i].free_acceleration - dot6(pivots[i].gain, carried)
    pivots[i].acceleration = carried + links[i].axis * qdd
    dof = joints[i].dof
    if joints[i].play != 0:
        pull = dofs[dof + 1].inertia * qdd + dofs[dof].force - dofs[dof + 1].force
        servo = pull / (dofs[dof].inertia + dofs[dof + 1].inertia)
        dofs[dof + 1].acceleration = qdd - servo
        qdd = servo
    dofs[dof].acceleration = qdd


@wp.func
def sweep_inward(joints: wp.array[Joint], links: Any, dofs: Any, pivots: Any) -> None:
    """From the leaves to the base, each link's Y and f gain what its children pass on."""
    for i in range(joints.shape[0] - 1, 0, -1):
        inertia, force = eliminate_joint(joints, i, links, dofs, pivots)
        parent = joints[i].parent
        pivots[parent].force = pivots[parent].force + force
        pivots[parent].inertia = pivots[parent].inertia + inertia


@wp.func
def sweep_outward(joints: wp.array[Joint], floating: int, links: Any, pivots: Any, dofs: Any) -> None:
    """From the base to the leaves, each joint's acceleration follows from its parent's."""
    accelerate_base(floating, pivots)
    for i in range(1, joints.shape[0]):
        accelerate_joint(joints, i, pivots[joints[i].parent].acceleration, links, pivots, dofs)


@wp.func
def pass_force_inward(joints: wp.array[Joint], link: int, links: Any, dofs: Any, pivots: Any) -> Any:
    """After `sweep_inward`, redo its forces for a force on `link`'s joint alone, and return what reaches the base.

    U and D do not depend on forces, and only the joints between `link` and the base feel this one.
    """
    for k in range(joints.shape[0]):
        pivots[k].free_acceleration = splat(links[0].position.x, 0.0)
    passed = zero6(links[0].position.x)
    i = int(link)
    while i > 0:
        _diagonal, force = _in_series(dofs, joints[i].dof, joints[i].play)
        force = force + dot6(links[i].axis, passed)
        pivots[i].free_acceleration = force * pivots[i].compliance
        passed = passed - pivots[i].gain * force
        i = joints[i].parent
    return passed


@wp.func
def invert_inertias(joints: wp.array[Joint], floating: int, links: Any, pivots: Any, dofs: Any) -> None:
    """After `sweep_inward`: turn each pivot's inertia into its link's inverse inertia W in the whole robot.

    With w = W_parent U / D and m = 1 / D + w' U / D:  W = W_parent - w S' - S w' + m S S'.
    Each dof's `acceleration` becomes its diagonal entry of the inverse inertia matrix: m, for a joint without play.
    """
    if floating != 0:
        pivots[0].inertia = sym6_inverse(pivots[0].inertia)
    else:
        pivots[0].inertia = pivots[0].inertia * 0.0

    for i in range(1, joints.shape[0]):
        parent = pivots[joints[i].parent].inertia
        axis = links[i].axis
        w = sym6_times(parent, pivots[i].gain)
        m = pivots[i].compliance + dot6(w, pivots[i].gain)
        pivots[i].inertia = parent + sym6_outer(axis * m - w, axis) - sym6_outer(axis, w)
        dof = joints[i].dof
        if joints[i].play != 0:
            series = 1.0 / (dofs[dof].inertia + dofs[dof + 1].inertia)
            share = dofs[dof + 1].inertia * series
            dofs[dof + 1].acceleration = (1.0 - share) * (1.0 - share) * m + series
            m = share * share * m + series
        dofs[dof].acceleration = m
