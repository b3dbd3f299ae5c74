"""Loads a robot's model and prepares it for every engine: one floor, one integrator, servo joints, backlash."""

import copy
from collections.abc import Collection, Sequence

import mujoco
import numpy as np

from sim2real.errors import InputError, unknown
from sim2real.interface.daemon import fitting_daemon, shipped_daemons
from sim2real.interface.layout import Mirror
from sim2real.robot import trunk
from sim2real.robot.actuators import own_actuators
from sim2real.robot.backlash import fit_backlash, play_name, scale_backlash, written_plays
from sim2real.robot.base import loosen, set_free
from sim2real.robot.config import CompleteConfig, RobotConfig
from sim2real.robot.feet import Foot, Soles, find_feet, mark_sole
from sim2real.robot.findings import Finding, give_shapes
from sim2real.robot.gears import find_gears, followed, idle_followers, weld
from sim2real.robot.geometry import ancestors, floor_geoms, posed
from sim2real.robot.home import bent_home
from sim2real.robot.joints import AS_BUILT, BENT, head_joints, home_pose, matching_joints, scalar_joints, servo_joints
from sim2real.robot.measured import weigh
from sim2real.robot.mirror import find_mirror, find_site_mirror, given_mirror, in_trunk
from sim2real.robot.mjcf import FREE, Written, explained, read_model
from sim2real.robot.overlaps import ignore_overlaps
from sim2real.robot.scale import Scale
from sim2real.robot.scene import FLOOR, clear_defaults, lay_floor, meet_the_floor, set_numerics
from sim2real.robot.scenery import Scenery
from sim2real.shipped import REFERENCE

__all__ = ["FLOOR", "Robot", "RobotConfig"]

GROUNDED = 1e-5  # A home pose whose soles are this near the floor keeps its height to the digit [m].


class Robot:
    """A compiled robot. With `backlash` every servo's hinge has backlash, and without it none has.

    Attributes:
        config: The profile, with the inferred `joints`, `feet`, `head_joints`, `scale` and `daemon` filled in.
        leg_length, mass: The height of its hips at home [m], and its weight [kg].
        scaled: Turns a figure for the reference robot into this one's, as in `scaled(0.3, "m/s")`.
        control_dt, physics_dt: The lengths of a control tick and of a physics step [s].
        daemon: The onboard daemon that can run its policies, or None.
        spec, model: The prepared MuJoCo model. It has no actuators: efforts are applied to the joints directly.
        joints: The servo joints that the policy drives. Every per-joint array of the framework is in this order.
        held: The other servo joints, each with the position that its servo holds [rad or m].
        servos: The names in `joints`, and then those in `held`.
        gears, welded: The joints that follow others, by name; and those of them that are fixed at home instead.
        own_actuators: The figures of the file's position actuators, by joint.
        urdf: Whether the file is a URDF, so that messages can use its terms.
        notes, overlaps: What loading changed; and the links that overlap at rest, and so do not collide.
        qpos_index, dof_index: Where the servo joints are in MuJoCo's vectors.
        play_qpos_index, play_dof_index: Likewise for their play hinges; -1 for a joint without one.
        base_body: The trunk. If it is `floating`, its axes are x forward, y left and z up.
        home: The servo joints' home positions [rad or m].
        home_qpos: The whole home pose, as MuJoCo's `qpos`: on the floor, above the origin, facing +x.
        home_source: Where the home pose came from, in words.
        foot_sites, foot_bodies: A site on each sole, and the body that touches the ground there. A wheel's site is on
            the link that carries it.
        imu_site: The IMU's site, if the file has one. Readings are in the trunk's axes however it is mounted.
        head_slots: Where the head joints are among `joints`.
        mirror, foot_mirror: The left-right maps of the joints and the feet; None if they do not pair up.
        no_mirror: Why `mirror` is None, in words.
        scenery: What is in its world besides a level floor; see `among`.
    """

    def __init__(self, config: RobotConfig, backlash: bool = False) -> None:
        self._file = config.file()
        self.control_dt, self.physics_dt = config.control_dt, config.physics_dt
        self.scenery: Scenery | None = None
        inferring = config.loader > 1
        source, written = read_model(self._file, inferring)
        written = set_free(source, written, config.up, inferring or (source.urdf and FREE not in written.jnt_type))
        self.spec, self.urdf, self.notes = source.spec, source.urdf, source.notes
        plays = written_plays(written)
        held = self._sort_joints(written, plays, config)
        self.servos = servos = (*self.joints, *held)
        self.own_actuators = own_actuators(written, servos)
        pose = self._home_pose(source, written, servos, config)
        head = head_joints(written, self.joints, config.head_joints)
        root = _root(written, self.joints)
        self.floating = bool(written.jnt_type[0] == FREE and written.jnt_bodyid[0] == root)
        imu = trunk.find_imu(written, root, config.imu) if self.floating or config.imu else None

        if inferring:
            loosen(source, written)
        _prepare(self.spec, written, servos, self.physics_dt, inferring)
        fit_backlash(self.spec, written, plays, self.joints if backlash else ())
        self.home_qpos = _carried_pose(written, pose, self._compile(), skip=list(plays))
        self.base_body = _root(self.model, self.joints)
        self._steady_passive_joints(servos)
        marks = self._stand(config, imu)
        feet = {name: foot.site for name, foot in marks.items()}
        self.leg_length = _leg_length(self._compile(), self.home_qpos, list(feet.values()))
        self._weld_idle_followers(held, list(feet.values()))
        self.overlaps: list[Finding] = []
        if inferring and self.floating:
            self.overlaps = ignore_overlaps(self.spec, self.model, self.base_body, self.home_qpos, self.urdf)
        scale = config.scale or Scale.of(self.leg_length, float(self.model.body_subtreemass[self.base_body]))
        if config.measured:
            for name in {*config.measured.backlash, *config.measured.encoder_bias} - set(self.joints):
                raise unknown("joint in robot.measured", name, self.joints)
            weigh(self.spec, self._compile(), self.base_body, config.measured)
            self._compile()
        self.mass = float(self.model.body_subtreemass[self.base_body])
        self.scaled = config.model_copy(update={"scale": scale}).scaled
        scale_backlash(self.spec, plays, self.joints, self.scaled)
        model = self._compile()
        daemon = config.daemon
        if daemon == "auto":
            same_size = abs(scale.length - 1) < 0.2
            daemon = fitting_daemon(self.joints, self.control_dt, config.battery.voltage) if same_size else None
        self.daemon = shipped_daemons()[daemon] if daemon else None
        inferred = {"joints": self.joints, "feet": [*feet], "head_joints": head, "scale": scale, "daemon": daemon}
        self.config = CompleteConfig.parse(dict(config) | inferred | {"held": held})

        servo = self.joint_ids(self.joints)
        play = self.joint_ids([play_name(name) for name in self.joints])
        self.qpos_index, self.dof_index = model.jnt_qposadr[servo], model.jnt_dofadr[servo]
        self.play_qpos_index = np.where(play >= 0, model.jnt_qposadr[play], -1)
        self.play_dof_index = np.where(play >= 0, model.jnt_dofadr[play], -1)
        self.home = self.home_qpos[self.qpos_index]
        self.held = {name: float(self.home_qpos[model.joint(name).qposadr[0]]) for name in held}
        self.foot_sites = np.array([model.site(site).id for site in feet.values()], int)
        self.foot_bodies = np.array([model.body(foot.body).id for foot in marks.values()], int)
        self.imu_site = None if imu is None else written.site(imu).name
        self.head_slots = np.array([self.joints.index(name) for name in head], int)
        found = self._find_mirror() if config.mirror is None else given_mirror(self.joints, config.mirror)
        self.mirror = found if isinstance(found, Mirror) else None
        self.no_mirror = found if isinstance(found, str) else None
        self.foot_mirror = find_site_mirror(model, self.foot_sites, self.home_qpos)

    def among(self, scenery: Scenery | None) -> "Robot":
        """The same robot with `scenery` in its world."""
        if scenery is None:
            return self
        robot = copy.copy(self)
        robot.scenery, robot.spec = scenery, self.spec.copy()
        with explained(self._file, robot.spec):
            scenery.furnish(robot.spec)
        robot.home_qpos = np.append(self.home_qpos, robot._compile().qpos0[self.model.nq :])
        return robot

    @property
    def ranges(self) -> dict[str, tuple[float, float]]:
        """The stops of those `joints` that have any [rad or m]."""
        joints = {name: self.model.joint(name) for name in self.joints}
        return {name: (float(j.range[0]), float(j.range[1])) for name, j in joints.items() if j.limited[0]}

    def ticks(self, seconds: float) -> int:
        """The number of control ticks that last this long."""
        return round(seconds / self.control_dt)

    def joint_ids(self, names: Sequence[str]) -> np.ndarray:
        """MuJoCo's ids of the joints `names`; -1 for a name that the model lacks."""
        return np.array([mujoco.mj_name2id(self.model, mujoco.mjtObj.mjOBJ_JOINT, name) for name in names], int)

    def _compile(self) -> mujoco.MjModel:
        with explained(self._file, self.spec):
            self.model = self.spec.compile()
        return self.model

    def _sort_joints(self, written: mujoco.MjModel, plays: Collection[str], config: RobotConfig) -> tuple[str, ...]:
        """Find the joints that are geared, and those that the policy drives. Return those that are held."""
        names = [name for name in scalar_joints(written) if name not in plays]
        gears = find_gears(written) if config.loader > 1 else {}
        self.gears = {name: gear for name, gear in gears.items() if name not in (config.joints or ())}
        passive = {*matching_joints("robot.passive", config.passive, names), *self.gears}
        unpowered = [name for name in names if name in passive or name.startswith("passive_")]
        held = matching_joints("robot.held", config.held, [name for name in names if name not in unpowered])
        self.joints = servo_joints(written, {*plays, *passive, *held}, config.joints)
        return held

    def _home_pose(
        self, source: Written, written: mujoco.MjModel, servos: Sequence[str], config: RobotConfig
    ) -> np.ndarray:
        key_sizes = source.key_sizes if config.loader > 1 else {}
        pose, self.home_source = home_pose(written, servos, config.home, key_sizes)
        if self.home_source == AS_BUILT and self.urdf and config.loader > 1:
            built = Robot(config.model_copy(update={"home": {}}))
            if bent := bent_home(built):
                pose, self.home_source = home_pose(written, servos, bent, {})[0], BENT
        return followed(written, self.gears, pose)

    def _weld_idle_followers(self, held: Collection[str], soles: Sequence[str]) -> None:
        """A gear slows every step, which is too high a price for a jaw's or a finger's."""
        model = self.model
        self.welded = idle_followers(model, self.gears, held, [model.site(sole).bodyid[0] for sole in soles])
        if self.welded:
            weld(self.spec, model, self.home_qpos, self.welded)
            self.home_qpos = _carried_pose(model, self.home_qpos, self._compile(), skip=self.welded)
            self.gears = {name: gear for name, gear in self.gears.items() if name not in self.welded}

    def _stand(self, config: RobotConfig, imu: int | None) -> dict[str, Foot]:
        """Find the feet, square up the trunk's frame, and put the home pose on the floor. Return the feet."""
        model, root = self.model, self.base_body
        data, geoms = posed(model, self.home_qpos), floor_geoms(model, model.geom(FLOOR).id, root)
        if not geoms or not (self.floating or config.feet):
            if config.feet:
                raise InputError(f"No part of the robot can touch the floor. {give_shapes(self.urdf, 'the soles')}")
            return {}
        soles = Soles(model, data, geoms, settle=config.loader > 1)
        links = find_feet(soles, config.feet)
        sites = {name: mark_sole(self.spec, soles, name, link, config.loader > 1) for name, link in links.items()}
        if not self.floating:
            return sites

        level = trunk.level_axes(model, data, root, config.forward)
        axes = trunk.trunk_axes(data, root, level, imu, config.imu is not None)
        origin = data.xpos[root].copy()
        if len(links) > 1:
            origin = trunk.trunk_origin(model, data, root, level[:, 1], np.array([*map(soles.centre, links.values())]))
        trunk.reframe(self.spec, model, data, root, origin, axes)
        ground = soles.ground if abs(soles.ground) > GROUNDED else 0.0
        self.home_qpos[:7] = (0.0, 0.0, origin[2] - ground, *trunk.quaternion(level.T @ axes))
        return sites

    def _find_mirror(self) -> Mirror | str:
        """About the trunk's own middle, or else about the middle between the feet."""
        feet = in_trunk(data := posed(self.model, self.home_qpos), self.base_body, data.site_xpos[self.foot_sites])
        for middle in (0.0, float(feet[:, 1].mean()) if len(feet) else 0.0):
            found = find_mirror(self.model, self.joints, self.home_qpos, middle, self.leg_length)
            if isinstance(found, Mirror):
                break
        return found

    def _steady_passive_joints(self, servos: Collection[str]) -> None:
        """Explicit damping overshoots on a light part. An armature of damping x dt makes it implicit, as in MuJoCo.

        The servos' own damping is checked with their armature, once the actuator is known.
        """
        model = self.model
        for dof in np.flatnonzero(model.dof_damping * self.physics_dt > model.dof_M0):
            if (name := model.joint(model.dof_jntid[dof]).name) not in servos:
                self.spec.joint(name).armature = model.dof_armature[dof] + model.dof_damping[dof] * self.physics_dt


def _root(model: mujoco.MjModel, joints: Sequence[str]) -> int:
    """The top body of the tree that has the servos."""
    root = int(model.body_rootid[model.joint(joints[0]).bodyid[0]])
    free = model.jnt_bodyid[model.jnt_type == FREE]
    if root in free and model.jnt_bodyid[0] != root:
        first, robot = (model.body(body).name for body in (model.jnt_bodyid[0], root))
        raise InputError(f"The robot '{robot}' must be the first moving body of its MJCF. Move '{first}' after it.")
    return root


def _leg_length(model: mujoco.MjModel, home_qpos: np.ndarray, soles: Sequence[str]) -> float:
    """The mean height of each leg's first joint above its sole [m]. A leg begins where it leaves the others."""
    data = posed(model, home_qpos)
    chains = [ancestors(model, model.site(sole).bodyid[0]) for sole in soles]
    shared = set.intersection(*map(set, chains)) if len(chains) > 1 else set()
    heights = [
        data.xanchor[joints[0], 2] - data.site(sole).xpos[2]
        for sole, chain in zip(soles, chains, strict=True)
        if len(
            joints := np.flatnonzero(np.isin(model.jnt_bodyid, list(set(chain) - shared)) & (model.jnt_type != FREE))
        )
    ]
    return float(np.mean(heights)) if heights and min(heights) > 0 else REFERENCE["leg_length"]


def _prepare(
    spec: mujoco.MjSpec, written: mujoco.MjModel, joints: Sequence[str], physics_dt: float, any_ground: bool
) -> None:
    """Set what all engines must agree on, and remove what the framework supplies itself."""
    set_numerics(spec, physics_dt)
    for element in [*spec.keys, *spec.sensors, *spec.actuators]:
        spec.delete(element)
    clear_defaults(spec)
    lay_floor(spec, written, any_ground)
    meet_the_floor(spec)
    for name in joints:
        # A stiff friction row, so that a joint which friction holds does not creep.
        spec.joint(name).solref_friction = (-5e4, -200.0)
        spec.joint(name).solimp_friction = (0.99, 0.9999, 0.001, 0.5, 2.0)


def _carried_pose(source: mujoco.MjModel, qpos: np.ndarray, model: mujoco.MjModel, skip: Sequence[str]) -> np.ndarray:
    """`qpos` of `source` in `model`, which has the same joints but for those to `skip` and its backlash hinges."""
    carried = model.qpos0.copy()
    for j, values in enumerate(np.split(qpos, source.jnt_qposadr[1:])):
        if (name := source.joint(j).name) not in skip:
            carried[model.joint(name).qposadr[0] :][: len(values)] = values
    return carried
