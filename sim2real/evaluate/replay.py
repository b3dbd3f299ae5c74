"""Replays a log's targets in simulation, to see where the simulated joints part from the recorded ones.

Replayed blindly, a walker falls within a few strides. So at every tick the trunk is given the recorded tilt and
angular velocity, and the battery the recorded voltage. The joints, the feet and the trunk's travel are simulated
throughout, from the recorded targets alone. Each row acts at its own time by the robot's clock, to the nearest physics
step, so a late or a missed tick is no gap in the model.

The replay has a bare floor and nothing in the beak, and a trunk that is guided against the floor pushes on it. So the
figures are those of walking and standing, and whatever else the robot did is given apart.
"""

from dataclasses import dataclass
from typing import Any

import mujoco
import numpy as np

from sim2real.errors import InputError
from sim2real.evaluate.bench import EvalConfig
from sim2real.evaluate.trained import trial_scenery
from sim2real.physics import Simulation
from sim2real.runtime.falls import FALLEN_GRAVITY_Z
from sim2real.runtime.recording import Recording
from sim2real.runtime.repertoire import GAITS, STOPPING

COMPARISON_VERSION = 1
SETTLING = 0.5  # [s] left out of the figures: a log does not say what came before it, or whose hand was on the robot


@dataclass(frozen=True)
class Comparison:
    log: Recording
    simulated: np.ndarray  # the joints at each of the log's rows [rad]

    @property
    def gap(self) -> np.ndarray:
        """Recorded minus simulated [rad]."""
        return self.log.joint_pos - self.simulated

    def plain(self) -> dict[str, Any]:
        gap, log = self.gap[_counted(self.log)], self.log
        moves = {str(name): self.gap[log.doing == name] for name in dict.fromkeys(log.doing[~_on_gait(log)])}
        figures = {"rms": np.sqrt(np.mean(gap**2, axis=0)), "mean": gap.mean(axis=0), "max": np.abs(gap).max(axis=0)}
        return {
            "format_version": COMPARISON_VERSION,
            "ticks": len(gap),
            "missed_ticks": int(log.missed.sum()),
            "rms": float(np.sqrt(np.mean(gap**2))),
            "joints": {name: {key: float(v[j]) for key, v in figures.items()} for j, name in enumerate(log.joints)},
            "left_out": {name: {"ticks": len(v), "rms": float(np.sqrt(np.mean(v**2)))} for name, v in moves.items()},
            "warnings": _warnings(log),
        }


def _warnings(log: Recording) -> list[str]:
    """Where the replay may differ from the log for other reasons than the model."""
    warnings = []
    if log.voltage is None:
        warnings.append("The log has no voltage, so the replay's is nominal. Give robot.battery.voltage=VOLTS.")
    if trial_scenery(log):
        warnings.append(f"The replay has a bare, level floor, and not the scenery of the {log.training['task']} task.")
    if (log.gravity_b[_counted(log), 2] > FALLEN_GRAVITY_Z).any():
        warnings.append("The figures include ticks in which the robot had fallen, which replay poorly.")
    return warnings


def _on_gait(log: Recording) -> np.ndarray:
    return np.isin(log.doing, ("", STOPPING, *GAITS))


def _counted(log: Recording) -> np.ndarray:
    """The rows that come `SETTLING` or more after the start and after any move."""
    last_move = np.maximum.accumulate(np.where(_on_gait(log), 0, log.tick))
    return np.asarray((log.tick - last_move) * log.control_dt >= SETTLING)


def replay(log: Recording, config: EvalConfig) -> Comparison:
    robot = config.checked_robot()
    if sorted(log.joints) != sorted(robot.joints):
        raise InputError(f"The joints of {log.name} are not the robot's. Give its model with robot.path=FILE.xml.")
    if abs(log.control_dt - robot.control_dt) > 1e-9:
        rate = f"{1 / log.control_dt:g}"
        raise InputError(
            f"{log.name} is at {rate} Hz, and the robot at {1 / robot.control_dt:g} Hz. Set robot.control_hz={rate}."
        )
    if log.tick[-1] * log.control_dt < SETTLING:
        raise InputError(f"{log.name} is shorter than {SETTLING:g} s. Record for longer.")
    if not _counted(log).any():
        raise InputError(f"{log.name} never walks or stands for {SETTLING:g} s. Record some of that too.")
    voltage = np.full(len(log.time), config.robot.battery.voltage) if log.voltage is None else log.voltage
    if voltage.min() <= 0 or not np.linalg.norm(log.gravity_b, axis=1).all():
        raise InputError(f"{log.name} has a tick with no voltage or no gravity. Remove it, or restore a whole copy.")
    step_by_step = {
        "control_hz": round(1 / robot.physics_dt, 9),
        "physics_hz": round(1 / robot.physics_dt, 9),
        "daemon": None,
    }
    robot = config.model_copy(update={"robot": config.robot.model_copy(update=step_by_step)}).checked_robot()
    sim = Simulation(robot, config.actuator, config.randomization, 1, config.physics, seed=config.seed)
    first, slots = np.arange(1), np.array([robot.joints.index(name) for name in log.joints])
    start = robot.home_qpos.copy()
    start[robot.qpos_index[slots]] = log.joint_pos[0]
    sim.reset(first, start[None])

    simulated = np.zeros_like(log.joint_pos)
    steps = np.rint((log.time - log.time[0]) / robot.physics_dt).astype(int)
    for row, count in enumerate(np.diff(steps, append=steps[-1])):
        simulated[row] = sim.sensors.joint_pos.numpy()[0, slots]
        sim.actuators.set_parameter(first, "vin", voltage[row])
        sim.actuators.signals.command.write(first, log.targets[row, np.argsort(slots)])
        _guide_trunk(sim, log.gravity_b[row], log.gyro_b[row])
        for _ in range(count):
            sim.step()
    if not np.isfinite(simulated).all():
        raise InputError(f"The replay of {log.name} diverged. Check that its numbers are in radians and volts.")
    return Comparison(log, simulated)


def _guide_trunk(sim: Simulation, gravity_b: np.ndarray, gyro_b: np.ndarray) -> None:
    """Turn the trunk the short way to this tilt, and give it this angular velocity [rad/s]."""
    qpos, qvel = sim.arrays.qpos.numpy()[0], sim.arrays.qvel.numpy()[0]
    attitude, up_w, turn = qpos[3:7].astype(float), np.zeros(3), np.zeros(4)
    mujoco.mju_rotVecQuat(up_w, -gravity_b, attitude)
    mujoco.mju_quatZ2Vec(turn, up_w)
    mujoco.mju_mulQuat(attitude, turn * (1, -1, -1, -1), attitude.copy())
    qpos[3:7], qvel[3:6] = attitude, gyro_b
