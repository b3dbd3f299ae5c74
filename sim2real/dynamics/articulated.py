"""Featherstone's articulated-body sweep: solves (M + diag) a = force in time linear in the number of links.

The caller fills each pivot's `inertia` and `force` and each dof's `inertia` and `force`; it may add to them whatever
is linear in one link's or one joint's acceleration.

A servo (diagonal Dm, force gm) and its backlash hinge (Db, gb) act on their link as two inertias in series: the link
sees the diagonal Dm Db / (Dm + Db) and the force (gm Db + gb Dm) / (Dm + Db).
"""

from typing import Any

import warp as wp

from sim2real.dynamics.kinematics import with_link
from sim2real.dynamics.scratch import reload
from sim2real.dynamics.tree import Joint
from sim2real.spatial.algebra import dot6, sym6_inverse, sym6_outer, sym6_solve, sym6_times, zero6, zero_inertia
from sim2real.spatial.scalar import add, div, mul, natural, splat, sub  # noqa: F401


@wp.func
def begin_sweep(count: int, links: Any, pivots: Any) -> None:
    """Y = I;  force = -bias."""
    for i in range(count):
        pivots[i].inertia = with_link(zero_inertia(links[i].mass), links, i)
        pivots[i].force = links[i].bias * -1.0


@wp.func
def _in_series(dofs: Any, dof: int, play: int) -> tuple[Any, Any]:
    """The diagonal and the force that a joint's link sees."""
    diagonal = dofs[dof].inertia
    force = dofs[dof].force
    if play == 0:
        return diagonal, force
    share = dofs[dof + 1].inertia / (diagonal + dofs[dof + 1].inertia)
    return diagonal * share, dofs[dof + 1].force + (force - dofs[dof + 1].force) * share


@wp.func
def factor_joint(
    i: int, diagonal: Any, force: Any, inertia: Any, applied: Any, links: Any, pivots: Any
) -> tuple[Any, Any, Any]:
    """From the subtree's Y and f:  U = Y S;  D = S' U + diagonal;  u = force + S' f.  Return U / D, U and u."""
    axis = links[i].axis
    u = sym6_times(inertia, axis)
    compliance = 1.0 / (dot6(axis, u) + diagonal)
    force = force + dot6(axis, applied)
    gain = u * compliance
    pivots[i].gain = gain
    pivots[i].compliance = compliance
    pivots[i].free_acceleration = force * compliance
    return gain, u, force


@wp.func
def eliminate_joint(joints: wp.array[Joint], i: int, links: Any, dofs: Any, pivots: Any) -> tuple[Any, Any]:
    """Return what the parent feels: Y - U U' / D and f - U u / D."""
    diagonal, own = _in_series(dofs, joints[i].dof, joints[i].play)
    gain, u, force = factor_joint(i, diagonal, own, pivots[i].inertia, pivots[i].force, links, pivots)
    return pivots[i].inertia - sym6_outer(gain, u), pivots[i].force - gain * force


@wp.func
def _felt(i: int, k: int, gain: Any, u: Any, links: Any, pivots: Any) -> Any:
    return with_link(pivots[k].inertia, links, i) - sym6_outer(gain, u)


@wp.func
def absorb_link(joints: wp.array[Joint], i: int, k: int, links: Any, dofs: Any, pivots: Any) -> None:
    """`eliminate_joint` in place: pivot k has what hangs from link i, and gets what that link's parent feels.

    A chain of links then needs one Y. It is updated three entries at a time, which fit the registers beside U.
    """
    diagonal, own = _in_series(dofs, natural(joints[i].dof), joints[i].play)
    inertia = with_link(pivots[k].inertia, links, i)
    gain, u, force = factor_joint(i, diagonal, own, inertia, pivots[k].force - links[i].bias, links, pivots)
    reload()
    pivots[k].force.angular = pivots[k].force.angular - links[i].bias.angular - gain.angular * force
    pivots[k].force.linear = pivots[k].force.linear - links[i].bias.linear - gain.linear * force
    pivots[k].inertia.angular.diagonal = _felt(i, k, gain, u, links, pivots).angular.diagonal
    pivots[k].inertia.angular.off = _felt(i, k, gain, u, links, pivots).angular.off
    pivots[k].inertia.coupling.x = _felt(i, k, gain, u, links, pivots).coupling.x
    pivots[k].inertia.coupling.y = _felt(i, k, gain, u, links, pivots).coupling.y
    pivots[k].inertia.coupling.z = _felt(i, k, gain, u, links, pivots).coupling.z
    pivots[k].inertia.linear.diagonal = _felt(i, k, gain, u, links, pivots).linear.diagonal
    pivots[k].inertia.linear.off = _felt(i, k, gain, u, links, pivots).linear.off


@wp.func
def accelerate_base(joints: wp.array[Joint], base: int, pivots: Any) -> None:
    """a = Y^-1 f."""
    if joints[base].free != 0:
        pivots[base].acceleration = sym6_solve(pivots[base].inertia, pivots[base].force)
    else:
        pivots[base].acceleration = zero6(pivots[base].force.linear.x)


@wp.func
def accelerate_joint(joints: wp.array[Joint], i: int, carried: Any, links: Any, pivots: Any, dofs: Any) -> None:
    """qdd = (u - U' carried) / D;  a = carried + S qdd, where `carried` is the parent's acceleration."""
    qdd = pivots[i].free_acceleration - dot6(pivots[i].gain, carried)
    pivots[i].acceleration = carried + links[i].axis * qdd
    dof = natural(joints[i].dof)
    if joints[i].play == 0:
        dofs[dof].acceleration = qdd
    else:
        pull = dofs[dof + 1].inertia * qdd + dofs[dof].force - dofs[dof + 1].force
        servo = pull / (dofs[dof].inertia + dofs[dof + 1].inertia)
        dofs[dof].acceleration = servo
        dofs[dof + 1].acceleration = qdd - servo


@wp.func
def sweep_inward(joints: wp.array[Joint], base: int, links: Any, dofs: Any, pivots: Any) -> None:
    """From the leaves to the base, each link's Y and f gain what its children pass on."""
    for i in range(joints[base].end - 1, base, -1):
        inertia, force = eliminate_joint(joints, i, links, dofs, pivots)
        parent = joints[i].parent
        pivots[parent].force = pivots[parent].force + force
        pivots[parent].inertia = pivots[parent].inertia + inertia


@wp.func
def sweep_outward(joints: wp.array[Joint], base: int, links: Any, pivots: Any, dofs: Any) -> None:
    """From the base to the leaves, each joint's acceleration follows from its parent's."""
    accelerate_base(joints, base, pivots)
    i = base + 1
    end = joints[base].end
    while i < end:
        accelerate_joint(joints, i, pivots[joints[i].parent].acceleration, links, pivots, dofs)
        i += 1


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
def invert_inertias(joints: wp.array[Joint], base: int, links: Any, pivots: Any, dofs: Any) -> None:
    """After `sweep_inward`: turn each pivot's inertia into its link's inverse inertia W in the whole robot.

    With w = W_parent U / D and m = 1 / D + w' U / D:  W = W_parent - w S' - S w' + m S S'.
    Each dof's `acceleration` becomes its diagonal entry of the inverse inertia matrix: m, for a joint without backlash.
    """
    if joints[base].free != 0:
        pivots[base].inertia = sym6_inverse(pivots[base].inertia)
    else:
        pivots[base].inertia = pivots[base].inertia * 0.0

    for i in range(base + 1, joints[base].end):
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
