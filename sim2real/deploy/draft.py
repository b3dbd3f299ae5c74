"""A first bus map for a robot that has none, from its model. `calibrate` and `virtual` start from it."""

import mujoco
import numpy as np

from sim2real.actuators import ActuatorConfig
from sim2real.deploy.hardware import suitability
from sim2real.deploy.hardware.busmap import FAMILIES, BusMap, Joint
from sim2real.deploy.hardware.calibrate import reference_pose
from sim2real.deploy.hardware.dynamixel import DYNAMIXEL
from sim2real.deploy.hardware.table import COUNTS_PER_TURN, RADIANS_PER_COUNT
from sim2real.robot import Robot
from sim2real.runtime import Policy

MAX_TWIST = (0.25, "m/s"), (0.1, "m/s"), (1.0, "rad/s")  # on the reference robot
VOLTAGE_MARGINS = (1.015, 1.05)  # on the battery's empty and full voltages
WAYS = (("forward", "backward"), ("to the robot's left", "to the robot's right"), ("up", "down"))
VIEWS = ("the front", "the robot's left", "above")


def draft_map(robot: Robot, actuator: ActuatorConfig, policy: Policy) -> BusMap:
    """Its servos are the policy's if a family has those, and else XL330s. Ids count from 1, and no zero is measured."""
    name = next((own.servo for joint in robot.joints if (own := suitability.trained(policy, joint))), "xl330")
    known = ((f, number) for f in FAMILIES.values() for number, model in f.models.items() if name in model.names)
    family, number = next(known, (DYNAMIXEL, 1200))
    gain = actuator.declare(robot.servos)[0].firmware_kp or family.bench_gains[1]
    low, high = np.multiply(robot.config.battery.at_rest, VOLTAGE_MARGINS).round(1).tolist()
    words, joints = positive_motions(robot), {}
    for device, joint in enumerate(robot.servos, 1):
        middle = np.clip(np.mean(robot.ranges.get(joint, robot.held.get(joint, 0.0) / 2)), -3, 3)
        joints[joint] = Joint(device, COUNTS_PER_TURN // 2 - round(middle / RADIANS_PER_COUNT), 1, words[joint])
    return BusMap(
        family=family.name,
        baud_rate=1_000_000,
        timeout=0.03,
        servo=name,
        model_numbers=[number],
        position_gain=min(round(gain), family.max_gain),
        eeprom={"return_delay_time": 0, "shutdown": 52} if family is DYNAMIXEL else {},
        min_voltage=low,
        max_voltage=high,
        max_temperature=65,
        max_twist=[round(robot.scaled(*speed), 2) for speed in MAX_TWIST],
        imu="bno055",
        imu_id=None,
        imu_mounting=np.eye(3).tolist(),
        calibrated=False,
        joints=joints,
    )


def positive_motions(robot: Robot) -> dict[str, str]:
    """What each joint's rising angle looks like in the pose of the calibration. Each sentence ends with the way."""
    model, data = robot.model, mujoco.MjData(robot.model)
    data.qpos[:] = robot.home_qpos
    data.qpos[model.jnt_qposadr[robot.joint_ids(robot.servos)]] = reference_pose(robot.servos, robot.ranges)
    mujoco.mj_kinematics(model, data)
    mujoco.mj_comPos(model, data)
    sentences = {}
    for name in robot.servos:
        joint = data.joint(name)
        arm_w = data.subtree_com[model.joint(name).bodyid[0]] - joint.xanchor
        swing_w = np.cross(joint.xaxis, arm_w)
        way, view = int(np.abs(swing_w).argmax()), int(np.abs(joint.xaxis).argmax())
        if abs(swing_w[way]) > 0.9 * np.linalg.norm(arm_w):
            sentences[name] = f"the part beyond it swings {WAYS[way][int(swing_w[way] < 0)]}"
        else:
            turn = "counterclockwise" if joint.xaxis[view] > 0 else "clockwise"
            sentences[name] = f"the part beyond it, seen from {VIEWS[view]}, turns {turn}"
    return sentences
