"""What a robot can tell of its own pose, against MuJoCo's kinematics of the same model."""

import mujoco
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import sim2real
from sim2real.evaluate.body import body_of
from sim2real.interface import Readings
from sim2real.robot import Robot
from sim2real.robot.geometry import low_points, posed
from sim2real.runtime import Policy
from sim2real.runtime.bodies import shipped_bodies
from sim2real.runtime.falls import FallWatch
from sim2real.runtime.lowering import Lowering
from sim2real.runtime.posture import Posture

DUCK = Policy.load("velocity")


def readings(joint_pos, attitude):
    gravity_b, count = attitude.inv().apply([0, 0, -1]), len(joint_pos)
    return Readings(np.zeros((1, 3)), gravity_b[None], np.array([joint_pos]), np.zeros((1, count)), np.array([[7.4]]))


def duck(pitch, hip, knee, ankle, neck=0.35, head=0.35):
    leg = np.array([0, -0.087, hip, knee, ankle])
    return readings([*leg, neck, head, 0, 0, *-leg], Rotation.from_euler("y", pitch, degrees=True))


@pytest.mark.parametrize("name", shipped_bodies())
def test_a_shipped_body_is_its_models(name):
    config, shipped = sim2real.compose([f"robot={name}"]), shipped_bodies()[name]
    robot = Robot(config.robot)
    assert shipped.path == robot.config.portable_path()
    assert shipped.ranges == {joint: list(stops) for joint, stops in robot.ranges.items()}
    body = body_of(robot, config.actuator)
    assert (body.hinges, body.height, body.topples) == (shipped.body.hinges, shipped.body.height, shipped.body.topples)
    assert all(ends == pytest.approx(shipped.body.reach[joint], abs=0.01) for joint, ends in body.reach.items())
    assert body.balance == pytest.approx(shipped.body.balance, abs=0.01)
    assert all(own == pytest.approx(kept, abs=0.01) for own, kept in zip(body.rest, shipped.body.rest, strict=True))


def test_the_heights_of_the_trunk_and_the_head_are_mujocos_in_any_pose():
    robot, rng = Robot(sim2real.compose([]).robot), np.random.default_rng(0)
    order = rng.permutation(14)
    posture, model = Posture(DUCK.body, [robot.joints[j] for j in order]), robot.model
    for _ in range(100):
        qpos, attitude = robot.home_qpos.copy(), Rotation.from_rotvec(rng.normal(0, 0.2, 3))
        qpos[3:7], qpos[robot.qpos_index] = attitude.as_quat(scalar_first=True), robot.home + rng.normal(0, 0.3, 14)
        data = posed(model, qpos)
        sole, upper = (
            min(low_points(model, data, model.geom(name).id)[:, 2].min() for name in names)
            for names in (("left_sole", "right_sole"), ("neck", "head", "beak"))
        )
        found = np.array(posture(readings(qpos[robot.qpos_index][order], attitude))) * robot.home_qpos[2]
        np.testing.assert_allclose(found, [qpos[2] - sole, upper - sole], atol=0.004)


@pytest.mark.parametrize(
    ("pose", "crouching", "down"),
    [
        (duck(0, -0.46, 0, 0.45), False, False),
        (duck(0, -0.3, 1.55, 1.5), True, False),
        (duck(0, -0.3, 1.55, 1.5), False, True),
        (duck(40, -0.72, 1.57, 1.57, -0.96, 1.56), True, True),
        (duck(60, -0.46, 0, 0.45), True, True),
    ],
    ids=["standing", "seated", "collapsed", "seated on its beak", "tilted"],
)
def test_what_counts_as_down(pose, crouching, down):
    watch = FallWatch(0.02, DUCK.body, DUCK.interface.joints)
    for _ in range(100):
        watch.update(pose, crouching=crouching)
    assert watch.down == down


def test_a_quadruped_is_lowered_without_a_tilt_or_a_drop():
    """On MuJoCo's own position servos, as stiff as the quadruped's."""
    config = sim2real.compose(["robot=quadruped"])
    robot = Robot(config.robot)
    model, data = robot.model, posed(robot.model, robot.home_qpos)
    model.dof_damping[robot.dof_index], model.dof_armature[robot.dof_index] = 0.6, 0.026
    lowering = Lowering(body_of(robot, config.actuator), config.task.interface(robot), robot.home)
    tilt = descent = 0.0
    for _ in range(400):
        attitude = Rotation.from_quat(data.qpos[3:7], scalar_first=True)
        targets = lowering.tick(readings(data.qpos[robot.qpos_index], attitude))[0]
        for _ in range(4):
            data.qfrc_applied[robot.dof_index] = 8.0 * (targets - data.qpos[robot.qpos_index]) * (not lowering.done)
            mujoco.mj_step(model, data)
        tilt, descent = max(tilt, attitude.magnitude()), max(descent, -data.qvel[2])
    assert lowering.done and data.qpos[2] < 0.55 * robot.home_qpos[2] and tilt < 0.15 and descent < 0.15


def test_lowering_takes_over_from_a_leaning_stance_without_a_jump():
    """The walker's last targets already balance that lean. A further lean is resisted."""
    home = np.array(DUCK.interface.home)
    lowering = Lowering(DUCK.body, DUCK.interface, home)
    first, later = (lowering.tick(readings(home, Rotation.from_euler("y", pitch)))[0] for pitch in (0.04, 0.08))
    assert abs(first - home).max() < 0.002 and abs(later - home).max() > 0.08
