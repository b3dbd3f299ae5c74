"""What the robot's sensors report at each control tick, and the true values beside them.

The base of the robot is its trunk; `_b` is its frame: x forward, y left, z up. A servo reports its speed a tick late.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import warp as wp
from scipy.spatial.transform import Rotation

from sim2real.actuators.encoder import Wiring, behind_play
from sim2real.compute.arrays import quaternion_product
from sim2real.compute.batch import Batch, Field, Launch, kernel
from sim2real.physics.engines.protocol import Arrays
from sim2real.physics.randomization import Randomization
from sim2real.spatial.scalar import add, any_lane, mul, next_seed, select, sub, unit  # noqa: F401


@wp.func
def _report_imu(
    value: wp.vec3, lag: float, fresh: bool, noise: float, seed: wp.array[wp.uint32], e: int,
    last: wp.array2d[float], out: wp.array2d[float],
) -> None:  # fmt: skip
    state = seed[e]  # `randf` advances a local variable; through a `wp.ref` it would advance a copy.
    for axis in range(3):
        lagging = wp.where(lag < 1.0, wp.lerp(value[axis], last[axis, e], lag), last[axis, e])
        out[axis, e] = wp.where(lag > 0.0 and not fresh, lagging, value[axis]) + wp.randf(state, -noise, noise)
        last[axis, e] = value[axis]
    seed[e] = state


@kernel
def _sense_trunk(
    only_fresh: bool,
    gyro_noise: float,
    gravity_noise: float,
    fresh: wp.array[float],
    mounting: wp.array2d[float],
    lag: wp.array2d[float],
    qpos: wp.array2d[float],
    qvel: wp.array2d[float],
    seed: wp.array[wp.uint32],
    last_gyro: wp.array2d[float],
    last_gravity: wp.array2d[float],
    true_gravity_b: wp.array2d[float],
    true_twist: wp.array2d[float],
    gyro: wp.array2d[float],
    gravity: wp.array2d[float],
) -> None:
    e = wp.tid()
    if only_fresh and fresh[e] == 0.0:
        return
    attitude = wp.quat(qpos[4, e], qpos[5, e], qpos[6, e], qpos[3, e])
    omega_b = wp.vec3(qvel[3, e], qvel[4, e], qvel[5, e])
    gravity_b = wp.quat_rotate_inv(attitude, wp.vec3(0.0, 0.0, -1.0))
    forward_w = wp.quat_rotate(attitude, wp.vec3(1.0, 0.0, 0.0))
    heading = wp.normalize(wp.vec2(forward_w.x, forward_w.y))
    true_twist[0, e] = heading.x * qvel[0, e] + heading.y * qvel[1, e]
    true_twist[1, e] = heading.x * qvel[1, e] - heading.y * qvel[0, e]
    true_twist[2, e] = -wp.dot(gravity_b, omega_b)
    for axis in range(3):
        true_gravity_b[axis, e] = gravity_b[axis]

    askew = wp.quat(mounting[1, e], mounting[2, e], mounting[3, e], mounting[0, e])
    _report_imu(wp.quat_rotate(askew, omega_b), lag[0, e], only_fresh, gyro_noise, seed, e, last_gyro, gyro)
    _report_imu(wp.quat_rotate(askew, gravity_b), lag[1, e], only_fresh, gravity_noise, seed, e, last_gravity, gravity)


@wp.func
def _noise(seed: Any, size: float) -> Any:
    return unit(seed) * (2.0 * size) - size


@kernel
def _sense_joints(
    only_fresh: bool,
    position_noise: float,
    speed_noise: float,
    wiring: wp.array[Wiring],
    fresh: wp.array[Any],
    bias: wp.array2d[Any],
    qpos: wp.array2d[Any],
    qvel: wp.array2d[Any],
    seed: wp.array2d[Any],
    true_position: wp.array2d[Any],
    true_speed: wp.array2d[Any],
    position: wp.array2d[Any],
    speed: wp.array2d[Any],
) -> None:
    j, e = wp.tid()
    if only_fresh and not any_lane(fresh[e]):
        return
    first = next_seed(seed[j, e])
    second = next_seed(first)
    q = behind_play(qpos, wiring[j].qpos, wiring[j].play_qpos, e)
    qd = behind_play(qvel, wiring[j].dof, wiring[j].play_dof, e)
    measured = q + bias[j, e] + _noise(first, position_noise)
    if only_fresh:
        position[j, e] = select(fresh[e], measured, position[j, e])
        speed[j, e] = select(fresh[e], qd + _noise(second, speed_noise), speed[j, e])
        true_position[j, e] = select(fresh[e], q, true_position[j, e])
        true_speed[j, e] = select(fresh[e], qd, true_speed[j, e])
        seed[j, e] = select(fresh[e], second, seed[j, e])
    else:
        position[j, e] = measured
        speed[j, e] = true_speed[j, e] + _noise(second, speed_noise)
        true_position[j, e] = q
        true_speed[j, e] = qd
        seed[j, e] = second


def random_rotations(angle: np.ndarray, rng: np.random.Generator, level: bool = False) -> np.ndarray:
    """Quaternions (w, x, y, z) that turn by `angle`, (n, 1), about random axes, which may be kept `level`."""
    axis = rng.normal(size=(len(angle), 3)) * (1, 1, not level)
    return np.hstack([np.cos(angle / 2), np.sin(angle / 2) * axis / np.linalg.norm(axis, axis=1, keepdims=True)])


class Sensors:
    """The readings of a robot on a free base, current after each control step and each reset."""

    def __init__(self, batch: Batch, arrays: Arrays, wiring: wp.array, bias: Field, conditions: Randomization) -> None:
        def field(name: str, size: int) -> Field:
            return batch.field(f"sensors/{name}", np.zeros(size))

        count = len(wiring)
        self.gyro_b = field("gyro_b", 3)  # [rad/s]
        self.gravity_b = field("gravity_b", 3)
        self.joint_pos = field("joint_pos", count)  # [rad]
        self.joint_vel = field("joint_vel", count)  # [rad/s]
        self.true_gravity_b = field("true_gravity_b", 3)
        self.true_twist = field("true_twist", 3)  # level speed along and left of the heading [m/s]; yaw rate [rad/s]
        self.true_joint_pos = field("true_joint_pos", count)  # servo + backlash [rad]
        self.true_joint_vel = field("true_joint_vel", count)  # [rad/s]

        self._conditions = c = conditions
        self._built: tuple[np.ndarray, float] | None = None
        self._mounting = batch.field("sensors/mounting", (1.0, 0.0, 0.0, 0.0))
        self._lag = field("imu_lag", 2)
        self._imu_seed = batch.field("sensors/imu_seed", 0, np.uint32)
        self._joint_seed = batch.field("sensors/joint_seed", np.zeros(count), np.uint32)
        state = [arrays.qpos, arrays.qvel]
        self._trunk = [c.gyro_noise, c.gravity_noise, arrays.fresh, self._mounting, self._lag, *state, self._imu_seed]
        self._trunk += [field("last_gyro", 3), field("last_gravity", 3), self.true_gravity_b, self.true_twist]
        self._trunk += [self.gyro_b, self.gravity_b]
        self._joints = [c.joint_pos_noise, c.joint_vel_noise, wiring, arrays.fresh, bias, *state, self._joint_seed]
        self._joints += [self.true_joint_pos, self.true_joint_vel, self.joint_pos, self.joint_vel]

    def stages(self, only_fresh: bool) -> list[Launch]:
        """Take a reading: everywhere, or the first one in the environments that were just reset."""
        return [
            Launch(_sense_trunk, [only_fresh, *self._trunk]),
            Launch(_sense_joints, [only_fresh, *self._joints], self.joint_pos.shape[0]),
        ]

    def mount(self, tilt: Sequence[float], lag: float) -> None:
        """Give every later episode's IMU this tilt, a rotation vector [rad], and at least this lag, up to 1 [ticks]."""
        self._built = Rotation.from_rotvec(tilt).as_quat(scalar_first=True), min(lag, 1.0)

    def reset(self, ids: np.ndarray, imu_tilt: np.ndarray, rng: np.random.Generator) -> None:
        mounting, lag = random_rotations(imu_tilt, rng), rng.random((len(ids), 2)) < self._conditions.imu_lag_share
        if self._built:
            mounting, lag = quaternion_product(mounting, self._built[0]), np.where(lag, 1.0, self._built[1])
        self._mounting.write(ids, mounting)
        self._lag.write(ids, lag)
        for seed in (self._imu_seed, self._joint_seed):
            seed.write(ids, rng.integers(1 << 31, size=(len(ids), *seed.shape)))
