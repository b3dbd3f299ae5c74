"""`sim2real drive --routine`, on the virtual robot on its stand."""

import json

import numpy as np
import pytest
from serial_rig import POLICY, STEADY, connected, once, registers, rows, shipped_map, written, wrote_nothing

from sim2real.cli import main
from sim2real.deploy.virtual.robot import VirtualRobot
from sim2real.experiments.conditions import conditions_for
from sim2real.physics import Simulation
from sim2real.physics.harness import Stand
from sim2real.runtime import Policy
from sim2real.tasks.imitate.clip import load_clip


@pytest.fixture
def robot():
    c = conditions_for(Policy.load(POLICY), [*STEADY, "randomization.friction_scale_range=null"])
    sim = Simulation(c.checked_robot(), c.actuator, c.randomization, 1, c.physics, harness=Stand(lift=0, hang_s=None))
    return VirtualRobot(sim, shipped_map(), on_stand=True)


def test_it_stays_under_its_current_limit_and_its_log_replays(robot, tmp_path, capsys):
    with connected(robot, tmp_path) as rig:
        touches = []
        rig.after_write.append(lambda: touches.append(robot.sim.arrays.self_contacts.numpy()[0]))
        assert rig.drive("--routine", "--record", log := tmp_path / "log", "--seconds", 8, twist=None) == 0
        caps = np.array(written(rig, "goal_pwm"))
    assert not any(registers(robot, "torque_enable")) and caps[:-1].max() == round(0.38 * 885)
    assert not any(touches)
    assert {row["doing"] for row in rows(log)} == {"routine"} and len(rows(log)) == pytest.approx(400, abs=2)
    assert np.abs([row["servos"]["current"] for row in rows(log)]).max() < 1.0
    assert np.ptp([row["joint_pos"] for row in rows(log)], axis=0).min() > 0.08
    capsys.readouterr()
    assert main(["compare", str(log), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["rms"] < np.radians(0.3)


def test_a_blocked_joint_ends_it(robot, tmp_path, capsys):
    with connected(robot, tmp_path) as rig:
        jam = lambda: robot.sim.actuators.set_parameter(np.arange(1), "friction_scale", 500.0)  # noqa: E731
        rig.after_write.append(once(lambda: 2250 < robot.servos["head_yaw"]["goal_position"] < 2400, jam))
        assert rig.drive("--routine", "--record", tmp_path / "log", twist=None) == 1
    assert "has not followed its target" in capsys.readouterr().err and not any(registers(robot, "torque_enable"))


@pytest.mark.parametrize(("more", "message"), [([], "Add --record"), (["--chain", "raw"], "do nothing")])
def test_bad_input_moves_nothing(robot, tmp_path, capsys, more, message):
    with connected(robot, tmp_path) as rig:
        assert rig.drive("--routine", *more, twist=None) == 2 and wrote_nothing(rig)
    assert message in capsys.readouterr().err


def test_a_posed_robot_gives_a_clip_and_its_torque_never_goes_on(robot, tmp_path, capsys):
    """A hand turns the head to 0.6 rad and back."""
    log, reads, sense = tmp_path / "look.jsonl", [], robot._sense

    def posed():
        sense()
        reads.append(None)
        robot.servos["head_yaw"]["present_position"] = 2048 + round(0.3 * 2048 / np.pi * (1 - np.cos(len(reads) / 15)))

    robot._sense = posed
    with connected(robot, tmp_path) as rig:
        assert rig.drive("--limp", "--record", log, "--seconds", 3, twist=None) == 0
        assert not np.any(written(rig, "torque_enable")) and not written(rig, "goal_position")
    clip = load_clip(log)
    assert list(clip["columns"]) == ["head_yaw"] and np.ptp(clip["columns"]["head_yaw"]) == pytest.approx(0.6, abs=0.05)
    assert main(["compare", str(log)]) == 2 and "limp robot" in capsys.readouterr().err
