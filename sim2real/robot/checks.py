"""Checks of a robot's model for the faults that CAD exports and hand edits usually have."""

from collections.abc import Iterator, Mapping

import mujoco
import numpy as np

from sim2real.errors import InputError
from sim2real.robot.findings import Finding, give_shapes, listed
from sim2real.robot.geometry import FLAT, ancestors, floor_geoms, geom_label, low_points, posed
from sim2real.robot.home import straight_knees
from sim2real.robot.mjcf import HINGE
from sim2real.robot.model import Robot
from sim2real.robot.scene import FLOOR
from sim2real.robot.simple_shapes import SimpleShape

STEEL = 7850.0  # [kg/m^3]
LARGEST = 3.0  # [m]
LIGHTEST = 1e-5  # [kg]
NARROW = np.radians(7.0)  # A range that was meant in radians and read in degrees is narrower than this.
NEAR_LIMIT = np.radians(2.0)
OVERLAP = 1e-4  # [m]
FELT = 0.01  # An inertia under this share of the robot's mass times its size squared is wrong but harmless.
ROUGH = 0.1  # A fitted shape that is off by this share of the leg's length touches well before or after the real one.
LEVEL = 0.02  # A foot that is this share of the leg's length off the floor comes down as the servos give.


def _extent(robot: Robot, data: mujoco.MjData) -> np.ndarray:
    """The sides of the box around the robot's shapes and joints [m]."""
    model = robot.model
    geoms = np.flatnonzero(model.body_rootid[model.geom_bodyid] == robot.base_body).tolist()
    points = [data.xanchor[robot.joint_ids(robot.joints)], *(low_points(model, data, geom) for geom in geoms)]
    return np.asarray(np.ptp(np.concatenate(points), axis=0))


def check_mass(robot: Robot) -> Iterator[Finding]:
    model = robot.model
    extent, total = _extent(robot, posed(model, robot.home_qpos)), model.body_subtreemass[robot.base_body]
    size = " x ".join(f"{side:.3g}" for side in extent)
    if extent.max() > LARGEST:
        yield Finding("problem", f"The robot measures {size} m. Give lengths in metres, and scale meshes to them.")
    elif total > STEEL * extent.clip(min=extent.max() / 4).prod():  # Without shapes, its joints may lie in a plane.
        yield Finding("problem", f"{total:.4g} kg in {size} m is denser than steel. Give masses in kilograms.")
    else:
        yield Finding("ok", f"{total:.3f} kg in {size} m.")
    for link in np.unique(model.jnt_bodyid):
        has_shape = link in model.body_weldid[model.geom_bodyid]
        if (mass := model.body_mass[model.body_weldid == link].sum()) < LIGHTEST and has_shape:
            yield Finding(
                "warning", f"Body '{model.body(link).name}' moves but weighs {mass:.2g} kg. Give it its mass."
            )


def check_inertias(robot: Robot) -> Iterator[Finding]:
    model, data = robot.model, posed(robot.model, robot.home_qpos)
    size = np.linalg.norm(_extent(robot, data))
    for body in np.flatnonzero((model.body_rootid == robot.base_body) & (model.body_mass >= LIGHTEST)):
        name, spread = model.body(body).name, np.sqrt(model.body_inertia[body].max() / model.body_mass[body])
        arm = np.linalg.norm(data.xipos[body] - data.xanchor[model.body_jntadr[model.body_weldid[body]]])
        if spread > size / 2:
            message = f"Body '{name}' has the inertia of a part {2 * spread:.3g} m wide, which is more than the robot."
            felt = model.body_inertia[body].max() > FELT * robot.mass * size**2
            yield Finding("problem" if felt else "warning", f"{message} Give its inertia in kg m^2.")
        elif spread < size / 500:
            message = f"Body '{name}' has the inertia of a part only {2000 * spread:.2g} mm wide."
            yield Finding("warning", f"{message} Give its inertia in kg m^2.")
        if arm > size:
            message = f"The centre of mass of body '{name}' is {arm:.3g} m from its joint, outside the robot."
            yield Finding("problem", f"{message} Give it in metres, in the body's frame.")


def check_limits(robot: Robot) -> Iterator[Finding]:
    free = []
    for name, home in (*zip(robot.joints, robot.home, strict=True), *robot.held.items()):
        joint = robot.model.joint(name)
        (low, high), hinge = joint.range, joint.type[0] == HINGE
        where = f"{low:.3g} to {high:.3g} {'rad' if hinge else 'm'}"
        if hinge and abs(home) > np.pi:
            yield Finding(
                "problem", f"'{name}' is at {home:.3g} rad at home, and targets end at pi. Give it in radians."
            )
        elif not joint.limited[0] or (hinge and _stands_for_no_limit(low, high)):
            free.append(name)
        elif hinge and high - low < NARROW and name in robot.joints:
            remedy = "Widen its <limit>, in radians" if robot.urdf else 'Add <compiler angle="radian"/>, widen it'
            yield Finding("problem", f"'{name}' moves only from {where}. {remedy}, or list it in robot.held.")
        elif hinge and high - low > 4 * np.pi + NEAR_LIMIT:
            yield Finding(
                "problem", f"'{name}' moves from {where}, which look like degrees. Give its range in radians."
            )
        elif not low - 1e-6 <= home <= high + 1e-6:
            message = f"'{name}' is at {home:.3g} at home, outside its limits of {where}."
            yield Finding("problem", f"{message} Set robot.home, or mend the joint's zero in CAD.")
        elif hinge and min(home - low, high - home) < NEAR_LIMIT and name in robot.joints:
            yield Finding(
                "warning", f"'{name}' is on a limit at home, so it moves only one way. Bend it in robot.home."
            )
    if free:
        limit = "a <limit> with lower and upper" if robot.urdf else "a range"
        yield Finding("warning", f"No limits on {listed(free)}. Give each {limit}, or a policy may turn it too far.")


def _stands_for_no_limit(low: float, high: float) -> bool:
    """A URDF's revolute joint must have limits, so people write 10 or 1000 either way, which are not degrees."""
    return low == -high and (2 * np.pi < high <= 4 * np.pi + NEAR_LIMIT or high > 360)


def check_overlap(robot: Robot) -> Iterator[Finding]:
    """Loading has dealt with the robot's own parts. What is left is a part in the scene's obstacles."""
    yield from robot.overlaps
    model, data = robot.model, posed(robot.model, robot.home_qpos)
    mujoco.mj_forward(model, data)
    floor, deepest = model.geom(FLOOR).id, {}
    for contact in sorted(data.contact, key=lambda contact: -contact.dist):
        ours = (model.body_rootid[model.geom_bodyid[contact.geom]] == robot.base_body).any()
        if contact.dist < -OVERLAP and ours and floor not in contact.geom:
            deepest[tuple(sorted(model.geom_bodyid[contact.geom]))] = contact
    for contact in deepest.values():
        a, b = (geom_label(model, geom) for geom in contact.geom)
        message = f"At home {a} and {b} overlap by {-1000 * contact.dist:.1f} mm, which pushes them apart."
        yield Finding("problem", f"{message} The robot starts above the origin: move the obstacle away.")


def check_fits(robot: Robot, fits: Mapping[int, SimpleShape]) -> Iterator[Finding]:
    """Of the shapes that `aba` takes for contacts between moving bodies."""
    if rough := [geom_label(robot.model, geom) for geom, fit in fits.items() if fit.error > ROUGH * robot.leg_length]:
        message = f"No simple shape is within {1000 * ROUGH * robot.leg_length:.0f} mm of {listed(rough)}."
        yield Finding("warning", f"{message} If other parts come near, give it several simple collision shapes.")


def check_stance(robot: Robot) -> Iterator[Finding]:
    model, data = robot.model, posed(robot.model, robot.home_qpos)
    geoms = floor_geoms(model, model.geom(FLOOR).id, robot.base_body)
    if not geoms:
        yield Finding("problem", f"It has no feet: no part can touch the floor. {give_shapes(robot.urdf, 'the soles')}")
    elif len(robot.foot_sites) < 2:
        message = f"It has {'one foot' if len(robot.foot_sites) else 'no feet'} on the floor at home."
        remedy = f"{give_shapes(robot.urdf, 'each sole')} Or mend robot.home or robot.up, or name them in robot.feet."
        yield Finding("warning" if len(robot.foot_sites) else "problem", f"{message} {remedy}")
    moved = set(model.jnt_bodyid[robot.joint_ids(robot.joints)])
    feet = zip(robot.config.feet, robot.foot_bodies, strict=True)
    linked = model.neq or model.ntendon
    if not linked and (stiff := [foot for foot, body in feet if moved.isdisjoint(ancestors(model, body))]):
        remedy = "Take that leg's joints out of robot.held and robot.passive, or name all servos in robot.joints."
        is_all = len(stiff) > len(robot.foot_bodies) - 2
        yield Finding(
            "problem" if is_all else "warning", f"The policy drives no joint that moves {listed(stiff)}. {remedy}"
        )
    if knees := straight_knees(robot):
        message = f"At home {listed(knees)} are straight, which is hard to learn to walk from."
        yield Finding("warning", f"{message} Bend them in robot.home; `sim2real import` does if there is no keyframe.")
    for foot, height in zip(robot.config.feet, data.site_xpos[robot.foot_sites, 2], strict=True):
        if height > max(FLAT, LEVEL * robot.leg_length):
            yield Finding("warning", f"The foot '{foot}' is {1000 * height:.1f} mm off the floor. Level the home pose.")
    for geom in geoms:
        on_foot = model.body_weldid[model.geom_bodyid[geom]] in model.body_weldid[robot.foot_bodies]
        if not on_foot and low_points(model, data, geom)[:, 2].min() < OVERLAP:
            yield Finding(
                "warning", f"At home {geom_label(model, geom)} is on the floor. Raise it, or list it in robot.feet."
            )


def require_body_shapes(robot: Robot, task: str) -> None:
    """Refuse a model with feet-only collisions for a task in which more than the feet meet the floor."""
    model = robot.model
    links = model.body_weldid[model.geom_bodyid[floor_geoms(model, model.geom(FLOOR).id, robot.base_body)]]
    if np.isin(links, model.body_weldid[robot.foot_bodies]).all():
        remedy = give_shapes(robot.urdf, "the trunk, the head and each leg")
        raise InputError(f"In the {task} task the robot's body rests on the floor, but only its feet collide. {remedy}")
