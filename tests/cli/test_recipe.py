"""The default recipe follows a robot's servos and parts."""

from importlib import resources
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from generated_robots import biped, humanoid, mjcf, quadruped
from scaled_duck import write_profile

from sim2real import compose
from sim2real.actuators.kinds import stiffness
from sim2real.physics import Randomization, Simulation
from sim2real.tasks.velocity.terms import stalling, taking_turns

ACTUATORS = [file.name.removesuffix(".yaml") for file in (resources.files("sim2real.configs") / "actuator").iterdir()]


def followed(config):
    rewards = config.task.rewards
    weights = {name: rewards[name].weight for name in ("action_rate", "yaw_tracking", "yaw_precision", "head_tracking")}
    return {
        "pace": config.task.pace,
        "scale": config.task.action_scale,
        "clip": config.task.action_clip,
        "std": config.algorithm.init_std,
    } | weights


MICRODUCK = {"scale": 1.0, "clip": 3.0, "std": 0.75, "action_rate": -0.4, "yaw_tracking": 1.5, "yaw_precision": 1.5}
MICRODUCK |= {"head_tracking": 1.0, "pace": "usual"}


@pytest.mark.parametrize("actuator", sorted({*ACTUATORS} - {"composed", "neural"}))  # Those two need a drive.
def test_the_microduck_keeps_its_recipe_under_every_actuator(actuator):
    assert followed(compose([f"actuator={actuator}"])) == MICRODUCK


def test_a_dynamically_similar_robot_keeps_it_too(tmp_path):
    write_profile(tmp_path)
    assert followed(compose(["robot=big_duck"], config_dir=tmp_path)) == MICRODUCK


def test_the_action_scale_follows_the_stiffness_of_the_legs_alone():
    def scale(*overrides):
        return compose(list(overrides)).task.action_scale

    assert scale("actuator.kp=800") == scale("robot.servos.kp=800") == pytest.approx(0.2 + 0.8 / 4)
    assert scale("actuator.kp=50") == 1.0
    stiff = (
        "neck_pitch",
        "head_pitch",
        "head_yaw",
        "head_roll",
        "left_knee",
        "right_knee",
        "left_ankle",
        "right_ankle",
    )
    assert scale(*(f"+actuator.joints.{joint}.kp=800" for joint in stiff)) == 1.0  # most joints, but not of the legs


def test_slow_servos_are_asked_for_less_but_never_for_less_than_the_scorecard_asks():
    servos = ("xl330", "xl320", "erob80_100")
    tops = [compose([f"actuator.params={servo}"]).task.commands.vx_range[1] for servo in servos]
    assert 0.45 == tops[0] > tops[1] > tops[2] >= 0.4


def test_a_quadruped_needs_no_experiment():
    config = compose(["robot=quadruped"])
    assert config == compose(["experiment=quadruped"])
    assert config.task.action_scale == pytest.approx(0.3, abs=0.03)
    assert followed(config)["yaw_tracking"] > MICRODUCK["yaw_tracking"] and followed(config)["head_tracking"] == 0


@pytest.mark.parametrize("overrides", [["actuator.params=mx64"], ["actuator.params=erob80_50"], ["actuator=pd"]])
def test_stiffness_is_what_the_simulated_servo_gives(overrides):
    config = compose([*overrides, "randomization=none"])
    robot, error = config.checked_robot(), 1e-3
    sim = Simulation(robot, config.actuator, Randomization(), 1)
    sim.actuators.signals.command.write(slice(None), sim.sensors.joint_pos.numpy()[0] + error)
    without_motion = sim.batch.program(sim.actuators.stages)
    for _ in range(20):
        without_motion()
    joint = config.actuator.declare(robot.joints)[0]
    np.testing.assert_allclose(sim.actuators.signals.effort.numpy() / error, stiffness(joint, 7.4), rtol=0.01)


@pytest.mark.parametrize(("links", "mass", "feet"), [(humanoid, 1, 2), (biped, 4, 2), (quadruped, 12, 4)])
def test_the_generated_robots_are_as_stated(tmp_path, links, mass, feet):
    (file := tmp_path / "robot.xml").write_text(mjcf(links()))
    robot = compose([f"robot.path={file}", "robot.servos.params=mx106"]).checked_robot()
    assert (robot.mass, len(robot.foot_sites)) == (pytest.approx(mass), feet)


def test_four_feet_earn_more_by_taking_turns_than_by_waving_two():
    def earned(airborne_at):
        task = SimpleNamespace(average_lift=torch.zeros(1, 4), moving=torch.ones(1))
        total = 0.0
        for tick in range(400):
            up = torch.tensor([airborne_at(tick % 20)], dtype=torch.float32)
            state = SimpleNamespace(foot_height=0.02 * up, foot_contact=1 - up, foot_time=torch.zeros(1, 4))
            total += float(taking_turns(SimpleNamespace(task=task, state=state), 0.012, 0.3, 0.04))
        return total

    trot = earned(lambda tick: [tick < 8, 10 <= tick < 18, 10 <= tick < 18, tick < 8])
    assert trot > 3 * earned(lambda tick: [tick < 16, False, False, tick < 16]) > 0  # for as much time in the air


def test_only_a_robot_with_more_feet_has_that_term():
    assert "taking_turns" not in compose().task.rewards
    assert compose(["robot=quadruped", "task=velstand"]).task.rewards["taking_turns"].when == "up"


@pytest.mark.parametrize(("links", "penalised"), [(humanoid, True), (biped, True), (quadruped, False)])
def test_only_a_biped_whose_ankles_roll_is_still_penalised_for_stalling_once_it_walks(tmp_path, links, penalised):
    (file := tmp_path / "robot.xml").write_text(mjcf(links()))
    rough = compose(["task=velocity_rough", "init_from=null", f"robot.path={file}", "robot.servos.params=mx106"])
    assert ("stalling" in rough.task.rewards) == penalised
    assert compose(["task=velstand"]).task.rewards["stalling"].when == "up" and "stalling" in compose().task.rewards


def test_the_walks_tuning_is_for_its_feed_forward_learner_and_gives_way_to_a_users_file(tmp_path):
    (tmp_path / "algorithm").mkdir()
    (tmp_path / "algorithm" / "mine.yaml").write_text("defaults: [ppo, _self_]\ngamma: 0.9\n")
    choices = ["algorithm=ppo", "algorithm=mine", "algorithm=lstm", "task=velocity_rough"]
    learners = [compose([choice], config_dir=tmp_path).algorithm for choice in choices]
    assert [(each.num_learning_epochs, each.gamma) for each in learners] == [(1, 0.95), (1, 0.9), (2, 0.97), (1, 0.98)]


def test_the_desired_kl_halves_three_times_and_then_holds():
    algorithm = compose(["algorithm.desired_kl=0.08", "algorithm.kl_half_life=100"]).algorithm
    assert [algorithm.desired_kl_at(steps) for steps in (0, 100, 300, 10_000)] == [0.08, 0.04, 0.01, 0.01]


def test_the_briefest_lift_of_one_foot_ends_a_stall():
    times, contacts = torch.tensor([[1, 1], [1, 1], [1, 0.02], [1, 1]]), torch.tensor([[1, 1], [1, 1], [1, 1], [1, 0]])
    state, task = (
        SimpleNamespace(foot_time=times, foot_contact=contacts),
        SimpleNamespace(moving=torch.tensor([1, 0, 1, 1])),
    )
    assert stalling(SimpleNamespace(state=state, task=task), 0.25).tolist() == [1, 0, 0, 0]
