"""A batch of randomized robots: actuators, an engine and sensors, stepped one control tick at a time.

The trainer and the CPU runtime both run this, so they cannot disagree on torques or readings.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import numpy.typing as npt
from scipy.spatial.transform import Rotation

from sim2real.actuators import ActuatorConfig
from sim2real.actuators.kinds import JointActuator, declare_builds, stiffness
from sim2real.actuators.pipeline import Actuators
from sim2real.actuators.rating import Rating
from sim2real.compute.arrays import copies, quaternion_product
from sim2real.compute.batch import Batch, Stage
from sim2real.compute.devices import check_device
from sim2real.dynamics import inverse_inertia_stages
from sim2real.errors import InputError
from sim2real.physics.config import PhysicsConfig
from sim2real.physics.constraints import Kind
from sim2real.physics.engines.mujoco.exchange import with_sensors
from sim2real.physics.engines.protocol import Arrays
from sim2real.physics.harness import Assist, Harness, Stand
from sim2real.physics.payload import Payload
from sim2real.physics.randomization import PARAMETERS, Randomization
from sim2real.physics.sensors.clearance import Clearance
from sim2real.physics.sensors.contacts import ContactSensor
from sim2real.physics.sensors.forces import ForceSensor
from sim2real.physics.sensors.loads import LoadMeter
from sim2real.physics.sensors.readings import Sensors, random_rotations
from sim2real.robot import Robot
from sim2real.robot.backlash import play_name
from sim2real.robot.statics import sole_points
from sim2real.robot.terrain import Terrain

START_DROP = 0.005  # An episode starts up to this far above the home pose, on the reference robot [m].
Start = np.ndarray | tuple[np.ndarray, np.ndarray]  # poses, (count, nq), at rest or with velocities, (count, nv)
Place = Callable[[np.ndarray], Start]  # from the usual poses


def check_setup(robot: Robot, actuator: ActuatorConfig, conditions: Randomization) -> list[list[JointActuator]]:
    """Refuse what cannot be simulated as asked, without compiling anything.

    For each build, return the actuator of each of the robot's `joints`, and after them those of its `held` ones.
    """
    if not robot.floating:
        root = "a floating joint" if robot.urdf else "a <freejoint/> and no other joint"
        raise InputError(
            f"The robot in {robot.config.path} is fixed to the world: its trunk has joints of its own, or it has no "
            f"feet to stand on. If it is to move about, give its trunk {root}."
        )
    conditions.on(robot.config.battery).check_acts_on(actuator)
    if conditions.daemon_share and not robot.daemon:
        raise InputError(
            f"randomization.daemon_share would do nothing: the robot in {robot.config.path} has no onboard daemon. "
            "Set it to 0, or name one with robot.daemon."
        )
    builds = declare_builds(actuator, conditions.builds, robot.servos)
    for name, joint in (pair for joints in builds for pair in zip(robot.servos, joints, strict=True)):
        joint.drive.built().at_step(robot.physics_dt)
        damping = joint.friction.friction_viscous * conditions.bounds("damping_scale")[1]
        if joint.armature * conditions.bounds("armature_scale")[0] <= damping * robot.physics_dt / 2:
            raise InputError(
                f"Joint '{name}' would be unstable: damping is explicit, so its armature must exceed "
                f"{damping * robot.physics_dt / 2:.3g} kg m^2. Raise the armature or robot.physics_hz, or lower "
                "the damping."
            )
    return builds


class Simulation:
    """Write `actuators.signals.command`, call `step`, and read `sensors` and `arrays`. It starts freshly reset.

    Attributes:
        parameters: Each environment's current draw of every physical parameter, (size,).
        difficulty: From 0 to 1: how much of the ranges under `conditions.easy` later draws use.
        holders: The actuators of the robot's `held` joints, or None.
        rating, loads: What its servos can do, and what the last tick asked of them.
        stiffness: Each servo's, on the nominal battery; 0 for a drive that states no gain [N m/rad].
        harness: What holds the trunk from each reset on, or None.
        terrain: The robot's scenery, if that is a terrain. By default robots start on its highest level.
    """

    def __init__(
        self,
        robot: Robot,
        actuator: ActuatorConfig,
        conditions: Randomization,
        num_envs: int,
        physics: PhysicsConfig | None = None,
        device: str = "cpu",
        seed: int = 0,
        difficulty: float = 1.0,
        harness: Stand | Assist | None = None,
    ) -> None:
        physics = physics or PhysicsConfig()
        joints, *_ = builds = check_setup(robot, actuator, conditions)
        conditions = conditions.on(robot.config.battery)
        assert conditions.vin_min
        self.robot, self.conditions, self.num_envs, self.difficulty = robot, conditions, num_envs, difficulty
        check_device(device)
        self.engine_name = physics.check_fits(robot.model, num_envs, device)
        self.rng = np.random.default_rng(seed)
        self.model = model = with_sensors(robot.spec, robot.model, robot.base_body)
        servos = robot.joint_ids(robot.servos)
        model.dof_armature[model.jnt_dofadr[servos]] = [joint.armature for joint in joints]
        self.batch = batch = Batch(num_envs, device, physics.lanes, physics.threads)
        self.arrays = Arrays(batch, model, held=harness is not None)
        self.harness = Harness(batch, harness, model, robot, self.arrays) if harness else None
        self._force_sensors: dict[tuple[str, ...], ForceSensor] = {}
        self._contact_sensors: dict[int, ContactSensor] = {}
        self._clearances: dict[float, Clearance] = {}
        self._payloads: dict[str, Payload] = {}
        self.terrain = robot.scenery if isinstance(robot.scenery, Terrain) else None
        self.parameters = {
            name: batch.field(f"parameters/{name}", np.full(parameter.size(robot), parameter.nominal or 0.0))
            for name, parameter in PARAMETERS.items()
        }
        wiring = np.stack([robot.qpos_index, robot.dof_index, robot.play_qpos_index, robot.play_dof_index], axis=1)
        delay = conditions.bounds("delay"), conditions.delay_jitter
        implicit = actuator.implicit_mode(), partial(inverse_inertia_stages, batch, model, self.arrays)
        common = robot.physics_dt, conditions.vin_min, *delay, *implicit
        driven = len(robot.joints)
        self.actuators = Actuators(batch, joints[:driven], wiring, self.arrays, self.parameters, *common)
        self._armatures = np.array([[joint.armature for joint in build[:driven]] for build in builds])
        if conditions.builds:
            self.parameters["build"] = batch.field("parameters/build", [0.0])
            self.actuators.vary(builds, self.parameters["build"])
        self.holders = self._hold(joints[driven:], servos[driven:], common) if robot.held else None
        self.engine = physics.build(self.engine_name, batch, model, self.arrays, robot.home_qpos)
        self.sensors = Sensors(batch, self.arrays, self.actuators.wiring, self.parameters["encoder_bias"], conditions)
        if measured := robot.config.measured:
            self.sensors.mount(measured.imu_tilt, measured.imu_lag / robot.control_dt)
        self.rating = Rating.of(joints[:driven], robot.config.battery.voltage)
        self.stiffness = np.array([stiffness(joint, robot.config.battery.voltage) for joint in joints[:driven]])
        self.loads = LoadMeter(batch, model, servos[:driven], self.arrays, self.actuators.signals, self.rating)

        count = robot.config.decimation
        steps = [stage for k in range(count) for stage in (*self._physics_step(), self.loads.stage(k, count))]
        self._step = batch.program([*steps, *self.sensors.stages(False)])
        attach = [self.harness.attach] if self.harness else []
        self._begin = batch.program([*attach, *self.engine.refresh(), *self.sensors.stages(True)])
        self._refresh_engine = batch.program(self.engine.refresh())

        plays = robot.joint_ids([play_name(name) for name in robot.joints])
        self._has_play, self._plays = plays >= 0, plays[plays >= 0]
        own = np.flatnonzero((model.body_rootid[model.dof_bodyid] == robot.base_body) & (model.dof_frictionloss > 0))
        self._passive = np.setdiff1d(own, [*model.jnt_dofadr[servos], *robot.play_dof_index])  # dofs with friction
        self._head_bodies = model.jnt_bodyid[robot.joint_ids(robot.config.head_joints)]
        self._soles = np.flatnonzero(
            np.isin(model.body_weldid[model.geom_bodyid], model.body_weldid[robot.foot_bodies])
        )
        self._sole_points = sole_points(robot, self.terrain.cell / 2) if self.terrain else np.zeros((0, 3))
        self._next_push = batch.field("next_push")  # [s]
        self.reset(np.arange(num_envs))

    def _hold(self, joints: Sequence[JointActuator], ids: np.ndarray, common: tuple[Any, ...]) -> Actuators:
        """Servos whose target is always home. They take each episode's draws, but no backlash or encoder bias."""
        no_play = np.full(len(ids), -1)
        wiring = np.stack([self.model.jnt_qposadr[ids], self.model.jnt_dofadr[ids], no_play, no_play], axis=1)
        with self.batch.scope("held/"):
            parameters = self.parameters | {"encoder_bias": self.batch.field("encoder_bias", np.zeros(len(ids)))}
            holders = Actuators(self.batch, joints, wiring, self.arrays, parameters, *common)
        holders.signals.command.write(slice(None), np.array(list(self.robot.held.values())))
        return holders

    def _physics_step(self) -> list[Stage]:
        engine = self.engine.step(True)
        if self.harness:
            engine = [self.harness.before, *engine, self.harness.after]
        return [*self.actuators.stages, *(self.holders.stages if self.holders else ()), *engine]

    def force_sensor(self, kind: Kind, names: Sequence[str]) -> ForceSensor:
        """The sensor of the constraints of `kind` that `names` match. Asking again gives the same one."""
        key = (kind, *names)
        if key not in self._force_sensors:
            self._force_sensors[key] = ForceSensor(self.batch, self.model, self.arrays, self.engine, kind, names)
        return self._force_sensors[key]

    def contact_sensor(self, size: int = 16) -> ContactSensor:
        """The sensor that lists up to `size` contacts between moving bodies. Asking again gives the same one."""
        if size < 1:
            raise InputError(f"A contact sensor needs room for at least one contact, not {size}.")
        if size not in self._contact_sensors:
            self._contact_sensors[size] = ContactSensor(self.batch, self.model, self.arrays, self.engine, size)
        return self._contact_sensors[size]

    def clearance(self, margin: float) -> Clearance:
        """The sensor of parts that are within `margin` [m] of each other. Asking again gives the same one."""
        if margin not in self._clearances:
            self._clearances[margin] = Clearance(self.batch, self.model, self.arrays.qpos, self.robot.home_qpos, margin)
        return self._clearances[margin]

    def payload(self, site: str) -> Payload:
        """What the robots carry at a site. Asking again gives the same one."""
        if site not in self._payloads:
            refresh = partial(self._run_fresh, program=self._refresh_engine)
            self._payloads[site] = Payload(self.batch, self.model, self.arrays, site, refresh)
        return self._payloads[site]

    def step(self) -> None:
        """Advance by one control tick."""
        if self.terrain:
            position_w = (
                self.arrays.qpos.numpy()[:, :2] if self.batch.device.is_cpu else self.arrays.qpos.torch()[:, :2]
            )
            position_w += self.terrain.way_back(position_w)
        self._next_push.add(slice(None), -self.robot.control_dt)
        due = np.flatnonzero(self._next_push.numpy() <= 0)
        if len(due):
            speed = self.conditions.push_speed * self.conditions.share("push_speed", self.difficulty)
            self.push(due, self.rng.uniform(-speed, speed, (len(due), 2)))
            self._next_push.write(due, self.rng.uniform(*self.conditions.push_interval_range, len(due)))
        self._step()

    def push(self, ids: np.ndarray, velocity_w: np.ndarray) -> None:
        """Add to the trunk's velocity along the world's x and y [m/s]."""
        self.arrays.qvel.add(ids, velocity_w @ np.eye(2, self.model.nv))

    def set_backlash(self, ids: np.ndarray, play: npt.ArrayLike) -> None:
        """Change the backlash within an episode: [rad] either side, broadcast to (len(ids), num_joints)."""
        values = np.broadcast_to(play, (len(ids), len(self.robot.joints)))
        if not len(self._plays):
            raise InputError("These servos have no backlash to set. Use actuator=bam_backlash.")
        if not (np.isfinite(values) & (values >= 0)).all():
            raise InputError("Backlash must be a finite angle of zero or more, in radians.")
        self.parameters["backlash"].write(ids, values)
        self._write_limits(ids, values)
        self._run_fresh(ids, self._refresh_engine)

    def reset(
        self,
        ids: np.ndarray,
        qpos: np.ndarray | None = None,
        fixed: Mapping[str, np.ndarray] | None = None,
        place: Place | None = None,
    ) -> None:
        """Start new episodes in the environments `ids`, with new draws.

        Args:
            qpos: The starting poses; by default the home pose at a random heading.
            fixed: Parameters to set instead of drawing, each broadcast to (len(ids), size).
            place: Changes the starting poses, which it gets as for a level floor. It may return velocities too.
        """
        drawn = dict(self.conditions.draw(self.robot, len(ids), self.rng, self.difficulty))
        for name, values in (fixed or {}).items():
            drawn[name] = np.broadcast_to(values, (len(ids), *self.parameters[name].shape))
        for name, values in drawn.items():
            self.parameters[name].write(ids, values)
        self._write_model(ids, drawn)
        self.actuators.reset(ids, drawn, self.rng)
        if self.holders:
            self.holders.reset(ids, drawn, self.rng)
        self.sensors.reset(ids, drawn["imu_tilt"], self.rng)
        self._next_push.write(ids, self.rng.uniform(*self.conditions.push_interval_range, len(ids)))

        a = self.arrays
        if qpos is None:
            qpos = self._start_poses(drawn["start_tilt"])
            if self.terrain and not place:
                qpos = self.terrain.place(
                    qpos, ids % len(self.terrain.kinds), ids * 0 + self.terrain.levels - 1, self.rng
                )
        start = place(qpos) if place else qpos
        poses, velocities = start if isinstance(start, tuple) else (start, np.zeros(1))
        if self.terrain:
            poses = self._soles_on_top(self.terrain, np.broadcast_to(poses, (len(ids), self.model.nq)))
        a.qpos.write(ids, poses)
        a.qvel.write(ids, velocities)
        for field in (a.effort, a.site_pos_w, a.site_vel_w, a.touch, a.self_contacts):
            field.write(ids, 0.0)
        for payload in self._payloads.values():
            payload.mass.write(ids, 0.0)
        a.friction.write(ids, self.model.dof_frictionloss)
        if len(self._passive):
            friction = copies(self.model.dof_frictionloss, drawn["friction_scale"])
            friction[:, self._passive] *= drawn["friction_scale"]
            a.friction.write(ids, friction)
        if self.harness:
            self.harness.reset(ids, self.rng, self.difficulty)
        self._run_fresh(ids, self._begin)

    def _soles_on_top(self, terrain: Terrain, poses: np.ndarray) -> np.ndarray:
        """Raise those robots in the home pose that have a sole in the ground, by no more than that takes."""
        robot, raised = self.robot, poses.copy()
        at_home = np.flatnonzero(np.abs(poses[:, robot.qpos_index] - robot.home).max(axis=1) < 1e-6)
        if len(at_home) and len(self._sole_points):
            axes = Rotation.from_quat(poses[at_home, 3:7], scalar_first=True).as_matrix()
            points_w = poses[at_home, None, :3] + self._sole_points @ axes.transpose(0, 2, 1)
            raised[at_home, 2] += terrain.depth(points_w).max(axis=1).clip(min=0)
        return raised

    def _run_fresh(self, ids: np.ndarray | slice, program: Callable[[], None]) -> None:
        self.arrays.fresh.write(ids, 1.0)
        program()
        self.arrays.fresh.fill(0.0)

    def _start_poses(self, tilt: np.ndarray) -> np.ndarray:
        qpos = copies(self.robot.home_qpos, tilt)
        qpos[:, 2] += (
            self.rng.uniform(0, self.robot.scaled(START_DROP, "m"), len(tilt)) + np.sin(tilt[:, 0]) * qpos[:, 2] / 2
        )
        half_yaw = self.rng.uniform(-np.pi / 2, np.pi / 2, (len(tilt), 1))
        headings = np.cos(half_yaw) * (1, 0, 0, 0) + np.sin(half_yaw) * (0, 0, 0, 1)
        turned = quaternion_product(headings, random_rotations(tilt, self.rng, level=True))
        qpos[:, 3:7] = quaternion_product(turned, self.robot.home_qpos[3:7])
        return qpos

    def _write_model(self, ids: np.ndarray, drawn: Mapping[str, np.ndarray]) -> None:
        """Always from the nominal model, so that draws never compound."""
        model, robot, a, count = self.model, self.robot, self.arrays, len(ids)
        each = partial(copies, like=drawn["vin"])

        heavier = each(np.ones(model.nbody))
        heavier[:, robot.base_body] = drawn["trunk_mass_scale"][:, 0]
        heavier += (
            drawn["extra_mass"] / model.body_subtreemass[robot.base_body] * (model.body_rootid == robot.base_body)
        )
        a.body_mass.write(ids, heavier * model.body_mass)
        a.body_inertia.write(ids, (heavier[..., None] * model.body_inertia).reshape(count, -1))

        com = each(model.body_ipos)
        com[:, robot.base_body] += drawn["trunk_com"]
        com[:, self._head_bodies] += drawn["head_com"].reshape(count, len(self._head_bodies), 3)
        a.body_ipos.write(ids, com.reshape(count, -1))

        armature = each(model.dof_armature)
        if "build" in drawn:
            armature[:, robot.dof_index] = np.take_along_axis(self._armatures, drawn["build"].astype(int), axis=0)
        armature[:, robot.dof_index] *= drawn["armature_scale"]
        a.dof_armature.write(ids, armature)

        self._write_limits(ids, drawn["backlash"])

        friction = each(model.geom_friction[:, 0])
        if "foot_friction" in drawn:
            friction[:, self._soles] = drawn["foot_friction"]
        a.geom_friction.write(ids, friction)

    def _write_limits(self, ids: np.ndarray, play: np.ndarray) -> None:
        limits = copies(self.model.jnt_range, play)
        limits[:, self._plays] = play[:, self._has_play, None] * (-1, 1)
        self.arrays.jnt_range.write(ids, limits.reshape(len(ids), -1))

    def state_dict(self) -> dict[str, Any]:
        """Everything that later steps depend on, as arrays and plain values."""
        return {
            "fields": {name: field.numpy().copy() for name, field in self.batch.fields.items()},
            "rng": self.rng.bit_generator.state,
            "difficulty": self.difficulty,
        }

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """The fields that `state` has as None stay as they are. So do the engine's own, if it is from another."""
        own = [name for name in self.batch.fields if name.startswith(("aba/", "mujoco/"))]
        fields = state["fields"] if own[0] in state["fields"] else dict.fromkeys(own) | state["fields"]
        stored = {name: fields[name] for name in self.batch.fields}

        def restore_fields() -> None:
            for name, field in self.batch.fields.items():
                if stored[name] is not None:
                    field.write(slice(None), stored[name])

        restore_fields()
        # An engine may keep constants outside the fields; refreshing also clears some inside them.
        self._run_fresh(slice(None), self._refresh_engine)
        restore_fields()
        self.rng.bit_generator.state = state["rng"]
        self.difficulty = state["difficulty"]
