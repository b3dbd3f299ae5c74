"""A biped whose servos would run too hot stands straighter and walks slower."""

import numpy as np
import pytest
from generated_robots import biped, mjcf, quadruped

from sim2real import compose
from sim2real.evaluate.strength import check_servos
from sim2real.experiments.importer import import_robot
from sim2real.robot.geometry import posed
from sim2real.robot.statics import holding_efforts


def imported(folder, servo, *overrides, links=biped):
    folder.mkdir(exist_ok=True)
    (file := folder / "robot.xml").write_text(mjcf(links()))
    import_robot(file, "mine", folder, servo, overrides=overrides)
    return compose(["robot=mine"], config_dir=folder)


def knees(robot):
    return [robot.home[robot.joints.index(f"{side}_knee")] for side in ("left", "right")]


def warnings(config):
    found = check_servos(config.checked_robot(), config.actuator, config.randomization)
    return " ".join(finding.message for finding in found if finding.level == "warning")


def test_weak_servos_get_a_straighter_home_that_takes_less_effort_on_level_soles(tmp_path):
    weak, strong = (imported(tmp_path / servo, servo).checked_robot() for servo in ("sts3215", "mx106"))
    assert knees(strong) == pytest.approx([0.8, 0.8]) and knees(weak) == pytest.approx([0.55, 0.55], abs=0.02)
    (eased, outside), (crouched, _) = holding_efforts(weak), holding_efforts(strong)
    assert abs(eased).max() < 0.8 * abs(crouched).max() and outside < 1e-6
    attitudes = posed(weak.model, weak.home_qpos).xmat[weak.foot_bodies].reshape(-1, 3, 3)
    np.testing.assert_allclose(attitudes[:, 2, 2], 1, atol=1e-4)


def test_a_home_that_is_given_stays_and_the_robot_strolls_and_is_told_so(tmp_path):
    config = imported(tmp_path, "sts3215", "robot.home=home")
    assert knees(config.checked_robot()) == [0.8, 0.8]
    assert config.task.pace == "stroll" and "task.pace=stroll" in warnings(config)
    usual = compose(["robot=mine", "task.pace=usual"], config_dir=tmp_path)
    assert config.task.commands.vx_range[1] < usual.task.commands.vx_range[1] / 2
    assert config.task.rewards["heating"].weight < usual.task.rewards["heating"].weight


@pytest.mark.parametrize(("links", "servo"), [(biped, "mx106"), (quadruped, "mx106")])
def test_strong_servos_and_four_legs_keep_the_usual_pace(tmp_path, links, servo):
    config = imported(tmp_path, servo, links=links)
    assert config.task.pace == "usual" and "stroll" not in warnings(config)


@pytest.mark.parametrize("choice", ["task=velstand", "task=velocity_rough", "task=rollers", "experiment=polish"])
def test_a_recipe_with_speeds_of_its_own_does_not_stroll(choice):
    assert compose(["robot.servos.params=xl320"]).task.pace == "stroll"
    assert compose(["robot.servos.params=xl320", choice]).task.pace == "usual"
