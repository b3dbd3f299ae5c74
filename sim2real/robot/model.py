"""Loads a robot's MJCF and prepares it for every engine: one floor, one integrator, servo joints, gear play."""

from collections.abc import Sequence
from pathlib import Path

import mujoco
import numpy as np

from sim2real.errors import InputError, unknown
from sim2real.robot.backlash import add_backlash, play_name
from sim2real.robot.mirror import find_mirror, find_site_mirror
from sim2real.settings import Settings, asset

PHYSICS_DT = 0.005  # [s]
FLOOR = "floor"


class RobotConfig(Settings):
    """A robot: its MJCF, and the names of the parts that training needs."""

    path: str  # An MJCF file, or a file under assets/robots/.
    home: str = "home"  # The keyframe of the pose that actions are relative to.
    feet: tuple[str, ...] = ()  # One site on each sole.
    head_joints: tuple[str, ...] = ()  # The joints that head commands address, in the commands' order.

    def portable_path(self) -> str:
        """`path` for files that are shared: without the folders of this machine."""
        return Path(self.path).name if Path(self.path).is_absolute() else self.path

    def anchored(self) -> "RobotConfig":
        """The same robot, found from any working directory."""
        path = Path(self.path).expanduser()
        return self.model_copy(update={"path": str(path.resolve())}) if path.is_file() else self

    def file(self) -> Path:
        for candidate in (Path(self.path).expanduser(), asset("robots", self.path)):
            if candidate.is_file():
                return candidate
        raise InputError(f"robot.path: there is no file '{self.path}'. Give the path of an MJCF file.")


class Robot:
    """A compiled robot. Its servo joints are all hinges and slides not named `passive_*`, in the order of the tree.

    Attributes:
        spec, model: The prepared MuJoCo model. It has no actuators: efforts are applied to the joints directly.
        joints: The servo joints' names. Every per-joint array of the framework is in this order.
        qpos_index, dof_index: Where the servo joints are in MuJoCo's vectors.
        play_qpos_index, play_dof_index: Likewise for their play hinges; -1 for a joint without one.
        home: The servo joints' home positions [rad or m].
        home_qpos: The whole home pose, as MuJoCo's `qpos`.
        head_slots: Where the head joints are among `joints`.
        mirror, foot_mirror: The left-right maps of the joints and the feet; None if the robot is not symmetric.
    """

    def __init__(self, config: RobotConfig, backlash: bool = False) -> None:
        self.config = config
        self.spec, written = _load(config.file())
        self.joints = _servo_joints(written)
        self._check_names(written)
        _prepare(self.spec, self.joints)
        for name in self.joints if backlash else ():
            hinge = written.joint(name).type[0] == mujoco.mjtJoint.mjJNT_HINGE.value
            if hinge and self.spec.joint(play_name(name)) is None:
                add_backlash(self.spec, name)
        _give_soles_priority(self.spec, config.feet)
        self.model = model = self.spec.compile()

        servo = self.joint_ids(self.joints)
        play = self.joint_ids([play_name(name) for name in self.joints])
        self.qpos_index, self.dof_index = model.jnt_qposadr[servo], model.jnt_dofadr[servo]
        self.play_qpos_index = np.where(play >= 0, model.jnt_qposadr[play], -1)
        self.play_dof_index = np.where(play >= 0, model.jnt_dofadr[play], -1)
        self.base_body = int(model.body_rootid[model.jnt_bodyid[servo[0]]])
        self.floating = bool(model.jnt_type[0] == mujoco.mjtJoint.mjJNT_FREE.value)
        self.home_qpos = _carried_pose(written, written.key(config.home).qpos, model)
        self.home = self.home_qpos[self.qpos_index]
        self.foot_sites = np.array([model.site(name).id for name in config.feet], int)
        self.foot_bodies = model.site_bodyid[self.foot_sites]
        self.head_slots = np.array([self.joints.index(name) for name in config.head_joints], int)
        self.mirror = find_mirror(model, self.joints, self.home_qpos)
        self.foot_mirror = find_site_mirror(model, self.foot_sites, self.home_qpos)

    def joint_ids(self, names: Sequence[str]) -> np.ndarray:
        """MuJoCo's ids of the joints `names`; -1 for a name that the model lacks."""
        return np.array([mujoco.mj_name2id(self.model, mujoco.mjtObj.mjOBJ_JOINT, name) for name in names], int)

    def _check_names(self, model: mujoco.MjModel) -> None:
        for kind, wanted, known in (
            ("keyframe in robot.home", [self.config.home], [model.key(k).name for k in range(model.nkey)]),
            ("site in robot.feet", self.config.feet, [model.site(s).name for s in range(model.nsite)]),
            ("joint in robot.head_joints", self.config.head_joints, self.joints),
        ):
            for name in wanted:
                if name not in known:
                    raise unknown(kind, name, known)


def _load(file: Path) -> tuple[mujoco.MjSpec, mujoco.MjModel]:
    """The file's spec, and the model as its author wrote it."""
    try:
        spec = mujoco.MjSpec.from_file(str(file))
        return spec, spec.compile()
    except ValueError as error:
        raise InputError(f"MuJoCo cannot load {file}: {' '.join(str(error).split())}. Mend the file.") from None


def _servo_joints(model: mujoco.MjModel) -> tuple[str, ...]:
    one_dof = (mujoco.mjtJoint.mjJNT_HINGE.value, mujoco.mjtJoint.mjJNT_SLIDE.value)
    names = [model.joint(j).name for j in range(model.njnt) if int(model.jnt_type[j]) in one_dof]
    servos = tuple(name for name in names if not name.startswith("passive_"))
    if not servos or not all(servos):
        raise InputError("The robot needs hinge or slide joints, each with a name. Name them in its MJCF.")
    return servos


def _prepare(spec: mujoco.MjSpec, joints: Sequence[str]) -> None:
    """Set what all engines must agree on, and remove what the framework supplies itself."""
    option = spec.option
    option.timestep = PHYSICS_DT
    option.integrator = mujoco.mjtIntegrator.mjINT_EULER
    option.disableflags |= mujoco.mjtDisableBit.mjDSBL_EULERDAMP.value
    option.cone = mujoco.mjtCone.mjCONE_PYRAMIDAL
    option.solver = mujoco.mjtSolver.mjSOL_NEWTON
    floors = [geom for geom in spec.worldbody.geoms if geom.type == mujoco.mjtGeom.mjGEOM_PLANE]
    for element in [*spec.keys, *spec.sensors, *spec.actuators, *floors[1:]]:
        spec.delete(element)
    floor = floors[0] if floors else spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=(0, 0, 0.1))
    floor.name = FLOOR
    for name in joints:
        # A stiff friction row, so that a joint which friction holds does not creep.
        spec.joint(name).solref_friction = (-5e4, -200.0)
        spec.joint(name).solimp_friction = (0.99, 0.9999, 0.001, 0.5, 2.0)


def _give_soles_priority(spec: mujoco.MjSpec, feet: Sequence[str]) -> None:
    """Between equals MuJoCo takes the larger friction, and the floor's would hide a slippery sole."""
    for foot in feet:
        for geom in spec.site(foot).parent.geoms:
            geom.priority = max(geom.priority, spec.geom(FLOOR).priority + 1)


def _carried_pose(source: mujoco.MjModel, qpos: np.ndarray, model: mujoco.MjModel) -> np.ndarray:
    """`qpos` of `source` in `model`, which has the same joints and perhaps play hinges after them on a body."""
    carried = model.qpos0.copy()
    ends = [*source.jnt_qposadr[1:], source.nq]
    for j, body in enumerate(source.jnt_bodyid):
        start = model.jnt_qposadr[model.body_jntadr[body] + j - source.body_jntadr[body]]
        values = qpos[source.jnt_qposadr[j] : ends[j]]
        carried[start : start + len(values)] = values
    return carried
