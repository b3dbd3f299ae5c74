"""Simulated robots that each follow a stretch of a log, from its targets and its voltage.

Replayed blindly, a walker falls within a few strides. So at each row the trunk is moved a part of the way to the
recorded tilt and angular velocity, as an observer would. A model that is right needs no such help, so the help does
not bias a fit. The joints are corrected only in the first moments, while each finds its side of the backlash: friction
would otherwise keep a joint that stands still at a wrong start. The feet and the trunk's travel never are.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import warp as wp
from scipy.spatial.transform import Rotation

from sim2real.actuators import ActuatorConfig
from sim2real.actuators.encoder import Wiring, behind_play
from sim2real.compute.batch import Field, Launch, Repeat, kernel
from sim2real.evaluate.timeline import Timeline
from sim2real.physics import PhysicsConfig, Randomization, Simulation
from sim2real.physics.harness import Stand
from sim2real.runtime.routine import ROUTINE_EFFORT

TILT_GAIN, GYRO_GAIN = 0.3, 0.5  # the shares of their errors that each row takes off
JOINT_GAIN, SEATING = 0.6, 0.25  # likewise, and for how long on the reference robot [s]
LONGEST_LAG = 0.06  # of the IMU [s]
FIRM = 50.0  # A robot that is aloft has its trunk held this many times as firmly as by a stand.
BLOCK = 128  # [environments]


@wp.struct
class Log:
    """A `Timeline`, and the constants of the replay."""

    row: wp.array[int]
    targets: wp.array2d[float]
    supply: wp.array[float]
    late: wp.array[float]
    gyro_b: wp.array[wp.vec3]
    gravity_b: wp.array[wp.vec3]
    joint_pos: wp.array2d[float]
    dt: float
    seating_rows: int


STEP, FIRST_ROW = range(2)  # of `place`
DELAY, LAG, ALOFT = range(3)  # of `own`


@wp.func
def _vector(values: wp.array2d[float], first: int, e: int) -> wp.vec3:
    return wp.vec3(values[first, e], values[first + 1, e], values[first + 2, e])


@wp.func
def _earlier(history: wp.array3d[float], step: int, steps_ago: float, first: int, e: int) -> wp.vec3:
    size = history.shape[0]
    whole = wp.clamp(int(wp.floor(steps_ago)), 0, size - 2)
    value = wp.vec3()
    for axis in range(3):
        newer = history[(step - whole) % size, first + axis, e]
        value[axis] = newer + (history[(step - whole - 1) % size, first + axis, e] - newer) * (steps_ago - float(whole))
    return value


@kernel
def _follow(
    log: Log, wiring: wp.array[Wiring], ids: wp.array[int], own: wp.array2d[float], mounting: wp.array2d[float],
    bias: wp.array2d[float], effort: wp.array2d[float],
    place: wp.array2d[int], history: wp.array3d[float], qpos: wp.array2d[float], qvel: wp.array2d[float],
    command: wp.array2d[float], vin: wp.array2d[float], out: wp.array3d[float],
) -> None:  # fmt: skip
    """Before a physics step: send the targets that are due, and at a row, note the readings and guide the trunk."""
    e = wp.tid()
    if ids[e] < 0:
        return
    joints = command.shape[0]
    step = place[STEP, e]
    place[STEP, e] = wp.min(step + 1, log.row.shape[0] - 1)
    whole = int(own[DELAY, e] / log.dt)
    part = own[DELAY, e] / log.dt - float(whole)
    for j in range(joints):
        command[j, e] = wp.lerp(log.targets[step - whole, j], log.targets[wp.max(step - whole - 1, 0), j], part)
    vin[0, e] = log.supply[step]
    if own[ALOFT, e] > 0.0:
        for axis in range(3):
            qvel[axis, e] = 0.0

    attitude = wp.quat(qpos[4, e], qpos[5, e], qpos[6, e], qpos[3, e])
    gravity_b = wp.quat_rotate_inv(attitude, wp.vec3(0.0, 0.0, -1.0))
    for axis in range(3):
        history[step % history.shape[0], axis, e] = qvel[3 + axis, e]
        history[step % history.shape[0], 3 + axis, e] = gravity_b[axis]
    row = log.row[step]
    slot = row - place[FIRST_ROW, e]
    if row < 0 or slot >= out.shape[1]:
        return

    load = float(0.0)
    for j in range(joints):
        angle = behind_play(qpos, wiring[j].qpos, wiring[j].play_qpos, e) + bias[j, e]
        angle += behind_play(qvel, wiring[j].dof, wiring[j].play_dof, e) * log.late[row]
        if slot < log.seating_rows:
            qpos[wiring[j].qpos, e] += (log.joint_pos[row, j] - angle) * JOINT_GAIN
        out[ids[e], slot, j] = angle
        out[ids[e], slot, joints + j] = qvel[wiring[j].dof, e]
        load += wp.abs(effort[j, e])
    out[ids[e], slot, 2 * joints + 6] = load

    askew = wp.quat(mounting[0, e], mounting[1, e], mounting[2, e], mounting[3, e])
    ago = (own[LAG, e] - log.late[row]) / log.dt
    gyro_gap = wp.quat_rotate_inv(askew, log.gyro_b[row]) - _earlier(history, step, ago, 0, e)
    gravity_gap = wp.quat_rotate_inv(askew, log.gravity_b[row]) - _earlier(history, step, ago, 3, e)
    turn_b = wp.cross(gravity_gap, gravity_b) * TILT_GAIN
    attitude = wp.normalize(attitude * wp.quat(turn_b.x / 2.0, turn_b.y / 2.0, turn_b.z / 2.0, 1.0))
    qpos[3, e] = attitude.w
    # The robot is swung about the floor below it, so that its feet do not slide.
    swing_w = wp.cross(wp.quat_rotate(attitude, gyro_gap * GYRO_GAIN), wp.vec3(0.0, 0.0, qpos[2, e]))
    for axis in range(3):
        out[ids[e], slot, 2 * joints + axis] = gyro_gap[axis]
        out[ids[e], slot, 2 * joints + 3 + axis] = gravity_gap[axis]
        qpos[4 + axis, e] = attitude[axis]
        qvel[axis, e] += swing_w[axis] * (1.0 - own[ALOFT, e])
        qvel[3 + axis, e] += gyro_gap[axis] * GYRO_GAIN
        for k in range(history.shape[0]):  # Or a late reading would ask for the same correction again.
            history[k, axis, e] += gyro_gap[axis] * GYRO_GAIN
            history[k, 3 + axis, e] += gravity_gap[axis] * TILT_GAIN


@dataclass(frozen=True)
class Followed:
    """At the rows from each robot's first on, (robots, rows, ...). Rows beyond its stretch are NaN."""

    joint_pos: np.ndarray  # as its encoders read them [rad]
    motor_speed: np.ndarray  # before the backlash [rad/s]
    gyro_gap: np.ndarray  # recorded minus simulated, before the row's correction [rad/s]
    gravity_gap: np.ndarray
    load: np.ndarray  # the servos' summed torque [N m]


class Follower:
    """`count` robots, each for `steps` physics steps and at most `rows` rows. Call `begin`, and then `run`.

    Attributes:
        sim: Its servos can be changed between the two calls.
    """

    def __init__(
        self,
        timeline: Timeline,
        actuator: ActuatorConfig,
        conditions: Randomization,
        physics: PhysicsConfig,
        sizes: tuple[int, int, int],
        seed: int = 0,
    ) -> None:
        count, steps, rows = sizes
        robot, self._timeline = timeline.robot, timeline
        at_once = conditions.model_copy(update={"delay_range": (0.0, 0.0), "delay_jitter": False})
        self.sim = sim = Simulation(robot, actuator, at_once, count, physics, seed=seed, harness=Stand(lift=0.0))
        batch, signals = sim.batch, sim.actuators.signals
        self._own, self._mounting = Field(batch, np.zeros(3, np.float32)), Field(batch, np.zeros(4, np.float32))
        self._place = Field(batch, np.zeros(2, np.int32))
        self._history = Field(batch, np.zeros((round(LONGEST_LAG / robot.physics_dt) + 3, 6), np.float32))
        self._out = np.zeros((count, rows, 2 * len(robot.joints) + 7), np.float32)

        log: Any = Log()
        log.dt, log.seating_rows = robot.physics_dt, robot.ticks(robot.scaled(SEATING, "s"))
        kinds = {"row": int, "gyro_b": wp.vec3, "gravity_b": wp.vec3}
        kinds |= dict.fromkeys(("targets", "supply", "late", "joint_pos"), float)
        for name, kind in kinds.items():
            setattr(log, name, batch.shared(getattr(timeline, name), kind))
        read = [log, sim.actuators.wiring, batch.ids, self._own, self._mounting, sim.parameters["encoder_bias"]]
        state = [signals.effort, self._place, self._history, sim.arrays.qpos, sim.arrays.qvel]
        written = [signals.command, sim.parameters["vin"], wp.array(self._out, float, device="cpu", copy=False)]
        holders = sim.holders.stages if sim.holders else ()
        step = [Launch(_follow, [*read, *state, *written]), *sim.actuators.stages, *holders, *sim.engine.step(False)]
        self._run = batch.program([Repeat(steps, step)], BLOCK)

    def begin(
        self,
        rows: np.ndarray,
        starts: tuple[np.ndarray, np.ndarray],
        delay: np.ndarray,
        imu_lag: np.ndarray,
        imu_tilt: np.ndarray,
        fixed: dict[str, np.ndarray] | None = None,
    ) -> None:
        """Put each robot at its row, in its start. The others are as in `Measured`, and `fixed` as in `sim.reset`."""
        sim, everyone, aloft = self.sim, np.arange(len(rows)), self._timeline.aloft[rows]
        qpos, qvel = starts
        sim.reset(everyone, fixed=fixed, place=lambda _: starts)
        sim.arrays.hold.write(everyone, sim.arrays.hold.read(everyone) * FIRM * aloft[:, None])
        sim.actuators.scale_max_pwm(everyone, np.where(aloft, ROUTINE_EFFORT, 1.0)[:, None])
        self._own.write(everyone, np.column_stack([delay, imu_lag.clip(max=LONGEST_LAG), aloft]))
        self._mounting.write(everyone, Rotation.from_rotvec(imu_tilt).as_quat())
        self._place.write(everyone, np.column_stack([self._timeline.step[rows], rows]))
        gravity_b = Rotation.from_quat(qpos[:, 3:7], scalar_first=True).inv().apply((0.0, 0.0, -1.0))
        self._history.write(everyone, np.hstack([qvel[:, 3:6], gravity_b])[:, None])

    def run(self) -> Followed:
        """The next call overwrites the values."""
        self._out.fill(np.nan)
        self._run()
        servos, gyro_gap, gravity_gap, load = np.split(self._out, [-7, -4, -1], axis=2)
        joint_pos, motor_speed = np.split(servos, 2, axis=2)
        return Followed(joint_pos, motor_speed, gyro_gap, gravity_gap, load[..., 0])
