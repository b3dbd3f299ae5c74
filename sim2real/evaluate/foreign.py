"""Sets another trainer's policy up on a robot, from what that robot's model and profile tell."""

from typing import Any

import mujoco
import numpy as np

from sim2real.errors import InputError, unknown
from sim2real.evaluate.simulated import check_interface_fits
from sim2real.interface.daemon import shipped_daemons
from sim2real.interface.mjlab import ROUNDING, Declared
from sim2real.interface.setup import Host, Setup
from sim2real.robot import Robot
from sim2real.robot.geometry import ancestors, posed
from sim2real.robot.mjcf import read_mjcf
from sim2real.runtime import Policy

MJLAB_GYRO = "imu_ang_vel"  # the sensor that mjlab's velocity task reads
ISAAC_TERM = "velocity_commands"  # Isaac Lab's velocity task has this term, and reads no sensor.


def on_robot(policy: Policy, robot: Robot) -> Policy:
    """The policy as it runs on `robot`; refused if it does not fit. One without limits gets the model's."""
    if (declared := policy.foreign) and not policy.host:
        _, written = read_mjcf(robot.config.file())
        root_axes, site, imu_axes = _frames(declared, robot, written)
        host = Host(robot.joints, _groups(robot), robot.config.control_hz, imu_axes, root_axes)
        policy = policy.set_up(host)
        assert policy.adapter
        policy.notes = _notes(declared, policy.adapter.setup, site)
    check_interface_fits(policy.interface, robot)
    return policy.within(robot.ranges)


def _groups(robot: Robot) -> dict[str, Any]:
    model = robot.model
    legs = {body for foot in robot.foot_bodies for body in ancestors(model, foot)}
    return {
        **{f"the {name}'s joints": daemon.home for name, daemon in shipped_daemons().items()},
        "joints outside the head": set(robot.joints) - set(robot.config.head_joints),
        "the legs' joints": {name for name in robot.joints if model.joint(name).bodyid[0] in legs},
    }


def _frames(declared: Declared, robot: Robot, written: mujoco.MjModel) -> tuple[np.ndarray, str | None, np.ndarray]:
    """The root body's axes as the model's file has them, the gyro's site if any, and its axes; in the trunk's frame.

    Loading has given the trunk another frame and left every part in place, so any limb relates the two.
    """
    before, after = posed(written, written.qpos0), posed(robot.model, robot.model.qpos0)
    limb, same_limb = (model.joint(robot.joints[0]).bodyid[0] for model in (written, robot.model))
    root = written.body_rootid[limb]
    to_trunk = _axes(after.xmat[robot.base_body]).T @ _axes(after.xmat[same_limb]) @ _axes(before.xmat[limb]).T
    root_axes = (to_trunk @ _axes(before.xmat[root])).round(9) + 0.0
    if declared.imu_axes is not None:
        return root_axes, None, declared.imu_axes

    sites = _gyro_sites(declared, robot, written)
    remedy = "Name the site on the trunk that it was trained with: robot.imu=SITE."
    for site in sites:
        if written.body_weldid[written.site_bodyid[site]] != written.body_weldid[root]:
            raise InputError(
                f"{declared.source} would read the gyro at '{written.site(site).name}', which is not fixed to the "
                f"trunk, and only the trunk's is simulated. {remedy}"
            )
    axes = [(to_trunk @ _axes(before.site_xmat[site])).round(9) + 0.0 for site in sites]
    if any(not np.allclose(other, axes[0], atol=ROUNDING) for other in axes[1:]):
        names = ", ".join(written.site(site).name for site in sites)
        raise InputError(f"{declared.source} does not say which of the gyros at {names} it reads. {remedy}")
    return (root_axes, written.site(sites[0]).name, axes[0]) if sites else (root_axes, None, root_axes)


def _gyro_sites(declared: Declared, robot: Robot, written: mujoco.MjModel) -> list[int]:
    """The sites that its gyro may be at. With none, it reads the root body's angular velocity."""
    names = [written.site(site).name for site in range(written.nsite)]
    if _reads_root(declared):
        return []
    if given := declared.imu_site or robot.config.imu:
        if given not in names:
            raise unknown(f"site in the imu_site of {declared.source}", given[:60], filter(None, names))
        return [names.index(given)]
    sensors = np.flatnonzero(written.sensor_type == mujoco.mjtSensor.mjSENS_GYRO.value)
    sensors = np.array([k for k in sensors if written.sensor(k).name == MJLAB_GYRO] or sensors, int)
    sites = list(dict.fromkeys(written.sensor_objid[sensors].tolist()))
    if _names_imu(declared) and not sites:
        if robot.imu_site is None:
            raise InputError(f"{declared.source} reads an IMU, and the model has none. Name it with robot.imu=SITE.")
        return [names.index(robot.imu_site)]
    return sites


def _names_imu(declared: Declared) -> bool:
    return bool(declared.imu_site) or any(term.name.startswith("imu_") for term in declared.terms)


def _reads_root(declared: Declared) -> bool:
    """Whether the file itself shows that it reads no site."""
    terms = {term.name for term in declared.terms}
    return not _names_imu(declared) and (ISAAC_TERM in terms or "base_ang_vel" not in terms)


def _axes(matrix: np.ndarray) -> np.ndarray:
    return matrix.reshape(3, 3)


def _notes(declared: Declared, setup: Setup, site: str | None) -> tuple[str, ...]:
    """How it is run, and on what grounds."""
    rate = f"It runs at {setup.control_hz:g} Hz, "
    if declared.control_hz:
        notes = [f"{rate}as its metadata says."]
    else:
        notes = [f"{rate}the robot's rate: the file gives none. If it was trained at another, set robot.control_hz."]
    if declared.imu_axes is not None:
        notes.append("Its gyro is read in the axes that its metadata gives.")
    elif site is None:
        remedy = "name it under imu_site in its metadata" if _reads_root(declared) else "set robot.imu=SITE"
        notes.append(f"Its gyro is read in the root body's axes. If it was trained on a site's, {remedy}.")
    else:
        notes.append(f"Its gyro is read in the axes of the site '{site}'.")
    if len(setup.driven) < len(declared.home):
        others = [name for name in declared.home if name not in setup.driven]
        kinds = {
            "Held at home": [name for name in others if name in setup.servos],
            "Seen too": [name for name in others if name in setup.seen],
            "Seen, but with no servo to measure them on a robot": [n for n in setup.seen if n not in setup.servos],
            "Not used": [name for name in others if name not in setup.servos + setup.seen],
        }
        lists = "".join(f" {kind}: {', '.join(names)}." for kind, names in kinds.items() if names)
        notes.append(f"It drives {len(setup.driven)} of the joints that it lists, as {setup.driven_by}.{lists}")
    return tuple(notes)
