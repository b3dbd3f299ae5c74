"""Finds each joint's zero and direction, and the IMU's mounting, while a person moves the limp robot by hand."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from sim2real.deploy.hardware.busmap import BusMap, wrapped
from sim2real.deploy.hardware.robot import BusRobot
from sim2real.deploy.hardware.table import COUNTS_PER_TURN, RADIANS_PER_COUNT
from sim2real.errors import InputError

TRIES = 3
STILL = math.radians(3)  # the most that a joint may wander while its zero is read
LEAST_TURN = math.radians(10)
LEAN_RANGE = (math.radians(20), math.radians(120))
SQUARE = math.radians(15)  # A mounting this near to the trunk's axes is taken to be on them: a hand is no better.
END_MARGIN = COUNTS_PER_TURN // 4

Ask = Callable[[str], None]  # Shows an instruction, and returns once it is carried out.


def calibrate(robot: BusRobot, ask: Ask, say: Callable[[str], None]) -> BusMap:
    """The robot's map with what was measured. The only thing that it does to the servos is to turn their torque off."""
    ask("Support the robot: its torque goes off.")
    if unconfirmed := robot.release():
        raise InputError(f"Could not turn the torque off at {robot.map.describe(*unconfirmed)}. Check its cable.")
    zeros, upright_s = _zero_pose(robot, ask, say)
    mounting = _imu_mounting(robot, upright_s, ask, say)
    joints = {}
    for slot, (name, joint) in enumerate(robot.map.joints.items()):
        direction = _direction(robot, slot, zeros, ask, say)
        geometry = {key: int(robot.servos.settings[key][slot]) for key in robot.map.table.geometry}
        joints[name] = replace(joint, zero=int(zeros[slot]), direction=direction, eeprom=joint.eeprom | geometry)
        say(f"{name}: zero {zeros[slot]}, direction {direction:+}")
        if not END_MARGIN <= zeros[slot] < COUNTS_PER_TURN - END_MARGIN:
            say(f"warning: {name} has under 90 degrees of travel on one side. Remount its horn if it needs more.")
    return replace(robot.map, joints=joints, imu_mounting=(mounting.round(6) + 0.0).tolist(), calibrated=True)


def _measure(robot: BusRobot) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The mean positions [counts], how far each wandered [rad], and the direction of gravity at the sensor."""
    samples = robot.settled_samples()
    moves = wrapped(np.array([sample.joints.counts - samples[0].joints.counts for sample in samples]))
    positions = (samples[0].joints.counts + np.rint(moves.mean(axis=0)).astype(int)) % COUNTS_PER_TURN
    gravity_s = np.mean([sample.gravity_s for sample in samples], axis=0)
    return positions, np.ptp(moves, axis=0) * RADIANS_PER_COUNT, gravity_s / np.linalg.norm(gravity_s)


def _zero_pose(robot: BusRobot, ask: Ask, say: Callable[[str], None]) -> tuple[np.ndarray, np.ndarray]:
    for _ in range(TRIES):
        ask("Hold the trunk upright and still, with every joint at the model's zero angle.")
        zeros, wander, upright_s = _measure(robot)
        if wander.max() <= STILL:
            return zeros, upright_s
        say(f"{robot.map.describe(robot.map.ids[int(wander.argmax())])} moved while it was read.")
    raise InputError("The robot did not keep still in the zero pose. Prop or tape its joints, and start again.")


def _imu_mounting(robot: BusRobot, upright_s: np.ndarray, ask: Ask, say: Callable[[str], None]) -> np.ndarray:
    """Its rows are the trunk's axes as the sensor sees them. Leaning forward moves gravity from -z towards +x."""
    for _ in range(TRIES):
        ask("Lean the whole robot straight forward by about 45 degrees.")
        *_, leaning_s = _measure(robot)
        lean = math.acos(np.clip(upright_s @ leaning_s, -1, 1))
        if LEAN_RANGE[0] <= lean <= LEAN_RANGE[1]:
            forward_s = (leaning_s - upright_s * math.cos(lean)) / math.sin(lean)
            return _squared(np.array([forward_s, np.cross(-upright_s, forward_s), -upright_s]))
        say(f"The IMU saw a lean of {math.degrees(lean):.0f} degrees.")
    raise InputError("The IMU did not see the robot lean forward. Check that it is fixed to the trunk.")


def _squared(mounting: np.ndarray) -> np.ndarray:
    nearest = mounting.round()
    is_rotation = np.array_equal(nearest @ nearest.T, np.eye(3))
    return nearest if is_rotation and np.trace(nearest @ mounting.T) >= 1 + 2 * math.cos(SQUARE) else mounting


def _direction(robot: BusRobot, slot: int, zeros: np.ndarray, ask: Ask, say: Callable[[str], None]) -> int:
    name, joint = list(robot.map.joints.items())[slot]
    for _ in range(TRIES):
        ask(f"Turn {name} about 20 degrees from its zero, so that {joint.positive}.")
        turns = wrapped(_measure(robot)[0] - zeros) * RADIANS_PER_COUNT
        if abs(turns[slot]) >= LEAST_TURN:
            return 1 if turns[slot] > 0 else -1
        say(f"{robot.map.describe(joint.id)} is only {math.degrees(abs(turns[slot])):.0f} degrees from its zero.")
    farthest = robot.map.describe(robot.map.ids[int(np.abs(turns).argmax())])
    hint = f"; the one that turned most is {farthest}" if np.abs(turns).max() >= LEAST_TURN else ""
    raise InputError(f"The servo of {robot.map.describe(joint.id)} did not turn{hint}. Check the ids in the bus map.")
