"""The trunk's frame: x forward, y left, z up, with its origin inside the trunk.

Observations, commands and falls are all measured in the frame of the free body, and a CAD export leaves that frame
wherever the assembly had it. So it is moved, while every part stays where it was.
"""

import re

import mujoco
import numpy as np

from sim2real.errors import InputError, unknown
from sim2real.robot.geometry import posed
from sim2real.robot.mirror import side_pairs

UP = np.array([0.0, 0.0, 1.0])
DIRECTIONS = {"+x": (1.0, 0.0, 0.0), "-x": (-1.0, 0.0, 0.0), "+y": (0.0, 1.0, 0.0), "-y": (0.0, -1.0, 0.0)}
MAX_LEAN = np.radians(15.0)  # A frame that is pitched by more than this at home is taken to be arbitrary.
ALIGNED = np.radians(1.0)
OFF_CENTRE = 0.005  # [m]


def find_imu(model: mujoco.MjModel, root: int, given: str | None) -> int | None:
    """The IMU's site: the only one on the trunk that has a gyro, or else that is called an IMU."""
    names = [model.site(site).name for site in range(model.nsite)]
    on_trunk = np.flatnonzero(model.body_weldid[model.site_bodyid] == root).tolist()
    if given is not None:
        if not given or given not in names:
            raise unknown("site in robot.imu", given, filter(None, names))
        if names.index(given) not in on_trunk:
            raise InputError(
                f"robot.imu: site '{given}' is not fixed to the trunk, '{model.body(root).name}'. Name a site on the "
                "trunk, or export the model with the IMU's link as its root."
            )
        return names.index(given)
    gyros = model.sensor_objid[model.sensor_type == mujoco.mjtSensor.mjSENS_GYRO.value]
    found = (
        [site for site in on_trunk if site in gyros]
        or [site for site in on_trunk if names[site].lower() == "imu"]
        or [site for site in on_trunk if re.search("imu", names[site], re.I)]
    )
    return found[0] if len(found) == 1 else None


def level_axes(model: mujoco.MjModel, data: mujoco.MjData, root: int, forward: str | None) -> np.ndarray:
    """Forward, left and up in the file's world, as columns. Parts named left and right tell which way it faces."""
    if forward is not None:
        left = np.cross(UP, DIRECTIONS[forward])
    else:
        bodies = {model.body(body).name: body for body in range(model.nbody)}
        joints = {model.joint(joint).name: body for joint, body in enumerate(model.jnt_bodyid)}
        named = joints if side_pairs(joints) else bodies
        centres = posed(model, np.concatenate([data.qpos[:7], model.qpos0[7:]])).xipos  # whatever the limbs do at home
        across = [centres[named[a]] - centres[named[b]] for a, b in side_pairs(named)]
        left = _squared_up(np.sum(across, axis=0) if across else np.zeros(3), data.xmat[root].reshape(3, 3))
    return np.column_stack([np.cross(left, UP), left, UP])


def _squared_up(across: np.ndarray, root_axes: np.ndarray) -> np.ndarray:
    """The level axis of the root or the world that is nearest to `across`, if one is near."""
    across = across * (1, 1, 0)
    if np.linalg.norm(across) < 1e-6:
        return np.array([0.0, 1.0, 0.0])
    across /= np.linalg.norm(across)
    axes = np.concatenate([root_axes.T, -root_axes.T, np.eye(3), -np.eye(3)])
    axes = axes[np.abs(axes[:, 2]) < np.sin(ALIGNED)] * (1, 1, 0)
    nearest = axes[np.argmax(axes @ across)]
    return nearest / np.linalg.norm(nearest) if nearest @ across > np.cos(MAX_LEAN) else across


def renamed_axes(axes: np.ndarray, level: np.ndarray) -> np.ndarray | None:
    """The columns of `axes`, reordered and turned round to be forward, left and up; None if they are askew."""
    cosines = axes.T @ level
    renamed = axes @ (np.sign(cosines) * (np.abs(cosines) > np.cos(MAX_LEAN)))
    upright = renamed[2, 2] > np.cos(MAX_LEAN) and renamed[:, 1] @ level[:, 1] > np.cos(ALIGNED)
    return renamed if upright else None


def trunk_axes(data: mujoco.MjData, root: int, level: np.ndarray, imu: int | None, imu_given: bool) -> np.ndarray:
    """The axes of a named IMU, else the root's, else a found IMU's, else `level`."""
    sensor = None if imu is None else renamed_axes(data.site_xmat[imu].reshape(3, 3), level)
    if imu_given and sensor is None:
        raise InputError(
            "robot.imu: the site is askew at home, so its axes cannot be the trunk's. Square it with the robot in the "
            "MJCF, or leave robot.imu out and turn the real sensor's readings into the trunk's axes."
        )
    own = renamed_axes(data.xmat[root].reshape(3, 3), level)
    return next(axes for axes in (sensor if imu_given else None, own, sensor, level) if axes is not None)


def trunk_origin(
    model: mujoco.MjModel, data: mujoco.MjData, root: int, left: np.ndarray, feet: np.ndarray
) -> np.ndarray:
    """The root's own if it is above the middle of the `feet`, (n, 3); else near the trunk's centre of mass."""
    trunk = model.body_weldid == root
    centre, middle = np.average(data.xipos[trunk], axis=0, weights=model.body_mass[trunk]), feet.mean(axis=0)
    origin = data.xpos[root]
    if np.linalg.norm(origin - centre) > (centre - middle)[2] / 2:
        origin = centre
    elif abs((origin - middle) @ left) < OFF_CENTRE:
        return origin.copy()
    return origin - left * ((origin - middle) @ left)


def reframe(
    spec: mujoco.MjSpec, model: mujoco.MjModel, data: mujoco.MjData, root: int, origin: np.ndarray, axes: np.ndarray
) -> None:
    """Give the root body the frame (`origin`, `axes`) of the world in `data`, and the mass of all that is welded to it.

    A root that has this frame already, and is the heaviest part of the trunk, is left exactly as it is.
    """
    turn, shift = axes.T @ data.xmat[root].reshape(3, 3), (data.xpos[root] - origin) @ axes
    trunk = np.flatnonzero(model.body_weldid == root)
    moved = not (np.allclose(turn, np.eye(3), atol=1e-9) and np.allclose(shift, 0, atol=1e-9))
    if not moved and model.body_mass[root] == model.body_mass[trunk].max():
        return
    for k in range(1, model.nbody):
        set_inertia(
            spec.body(model.body(k).name),
            model.body_mass[k],
            model.body_ipos[k],
            model.body_iquat[k],
            model.body_inertia[k],
        )
    spec.compiler.inertiafromgeom, spec.compiler.settotalmass = mujoco.mjtInertiaFromGeom.mjINERTIAFROMGEOM_FALSE, -1.0
    spec.compiler.boundmass = spec.compiler.boundinertia = 0.0
    for k in trunk.tolist():
        set_inertia(spec.body(model.body(k).name), 0.0, np.zeros(3), np.array([1.0, 0, 0, 0]), np.zeros(3))
    body = spec.body(model.body(root).name)
    set_inertia(body, *_lumped(model, data, trunk, origin, axes))

    children = [*body.bodies, *body.geoms, *body.sites, *body.cameras, *body.lights, *body.frames]
    frame = body.add_frame(pos=shift, quat=quaternion(turn))
    for child in children:
        if child.frame is None:
            child.set_frame(frame)
    body.alt.type, body.pos, body.quat = mujoco.mjtOrientation.mjORIENTATION_QUAT, origin, quaternion(axes)
    for equality in spec.equalities if moved else ():
        if equality.objtype != mujoco.mjtObj.mjOBJ_SITE and body.name in (equality.name1, equality.name2):
            if equality.type == mujoco.mjtEq.mjEQ_WELD:
                raise InputError(f"The trunk '{body.name}' needs a new frame but has a <weld>. Weld two sites instead.")
            if equality.type == mujoco.mjtEq.mjEQ_CONNECT and equality.name1 == body.name:
                equality.data[:3] = shift + turn @ equality.data[:3]


def quaternion(rotation: np.ndarray) -> np.ndarray:
    result = np.empty(4)
    mujoco.mju_mat2Quat(result, rotation.ravel())
    return result


def set_inertia(body: mujoco.MjsBody, mass: float, centre: np.ndarray, axes: np.ndarray, moments: np.ndarray) -> None:
    body.explicitinertial, body.ialt.type, body.fullinertia = (
        True,
        mujoco.mjtOrientation.mjORIENTATION_QUAT,
        [np.nan] * 6,
    )
    body.mass, body.ipos, body.iquat, body.inertia = mass, centre, axes, moments


def _lumped(
    model: mujoco.MjModel, data: mujoco.MjData, bodies: np.ndarray, origin: np.ndarray, axes: np.ndarray
) -> tuple[float, np.ndarray, np.ndarray, np.ndarray]:
    """The mass, centre, principal axes and moments of `bodies` together, in the frame (`origin`, `axes`)."""
    masses, centres = model.body_mass[bodies], (data.xipos[bodies] - origin) @ axes
    centre, inertia = np.average(centres, axis=0, weights=masses), np.zeros((3, 3))
    for body, mass, arm in zip(bodies, masses, centres - centre, strict=True):
        own = axes.T @ data.ximat[body].reshape(3, 3)
        inertia += own * model.body_inertia[body] @ own.T + mass * (arm @ arm * np.eye(3) - np.outer(arm, arm))
    moments, principal = np.linalg.eigh(inertia)
    return masses.sum(), centre, quaternion(principal * np.linalg.det(principal)), moments
