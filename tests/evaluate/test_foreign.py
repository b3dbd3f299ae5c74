import json

import numpy as np
import pytest
from foreign_policies import HOME, JOINTS, TERMS, foreign_policy, mjlab_metadata
from made_policies import head_follower, linear_policy
from robot_files import QUADRUPED, cad_export, edited, load

from sim2real.cli import main
from sim2real.evaluate import Bench
from sim2real.experiments.conditions import conditions_for
from sim2real.runtime import Policy


def run(content, overrides=(), seconds=0.6, commands=None):
    policy = Policy(content, "theirs.onnx")
    bench = Bench(conditions_for(policy, overrides))
    return bench.run(policy, lambda _: commands or {"twist": np.array([0.1, 0, 0.3])}, np.array([False, True]), seconds)


def test_the_same_controller_in_another_joint_order_and_width_moves_the_robot_alike():
    weight = np.random.default_rng(0).normal(size=(61, 14)) * 0.01
    order = np.random.default_rng(1).permutation(14)
    rows = [*range(6), *(start + order for start in (6, 20, 34)), [48, 49, 50]]
    scales = np.linspace(0.5, 2.0, 14)
    weight[34:48] = 0.0  # The last action is unscaled, so it would differ.
    metadata = mjlab_metadata(
        51,
        joint_names=",".join(np.array(JOINTS)[order]),
        default_joint_pos=",".join(map(str, np.array(HOME)[order])),
        action_scale=",".join(map(str, scales)),
    )
    shuffled = linear_policy(weight[np.hstack(rows)][:, order] / scales, metadata=metadata)
    ours, theirs = run(linear_policy(weight, batch="batch"), seconds=0.2), run(shuffled, seconds=0.2)
    assert np.abs(ours.action).max() > 0.01
    np.testing.assert_allclose(theirs.joint_pos, ours.joint_pos, atol=1e-4)


def test_a_foreign_policy_runs_on_a_robot_of_the_users(tmp_path):
    cad_export(tmp_path)
    override = f"robot.path={tmp_path / 'scene.xml'}"
    robot = conditions_for(Policy(head_follower(), "theirs.onnx"), [override]).checked_robot()
    content = head_follower(joint_names=",".join(robot.joints), default_joint_pos=",".join(map(str, robot.home)))
    trace = run(content, [override], commands={"head_command": np.array([0.0, 0.0, 0.5, 0.0])})
    np.testing.assert_allclose(trace.joint_pos[-1, :, 7], [0.5, 0.45], atol=0.08)


def test_a_robot_without_a_keyframe_starts_in_the_policys_pose(tmp_path):
    bare = edited(tmp_path, ("<keyframe>.*</keyframe>", ""), ("_knee", "_calf"), source=QUADRUPED)
    home = [0.0, 0.9, -1.8] * 4
    names = {"joint_names": ",".join(load(bare).joints), "default_joint_pos": ",".join(map(str, home))}
    content = linear_policy(np.zeros((45, 12)), metadata=mjlab_metadata(45, **names))
    trace = run(content, [f"robot.path={bare}", "actuator.params=sts3215/m1"], seconds=0.2)
    np.testing.assert_allclose(trace.joint_pos[0, 0], home, atol=0.05)
    np.testing.assert_allclose(trace.height, 0.22 * np.cos(0.9) + 0.014, atol=0.01)


def test_leaning_on_the_head_shows_in_the_trace():
    bias = np.zeros(14)
    bias[[2, 11, 5]] = -1.0, 1.0, -1.2
    trace = run(linear_policy(np.zeros((61, 14)), bias), seconds=1.5)
    assert not trace.body_contact[:3].any() and trace.body_contact[-1].all()


def test_eval_judges_a_foreign_lstm_with_51_inputs(tmp_path, capsys):
    (tmp_path / "theirs.onnx").write_bytes(foreign_policy(51, "lstm")[1])
    assert main(["eval", str(tmp_path / "theirs.onnx"), "physics=aba", "--json"]) == 1
    card = json.loads(capsys.readouterr().out)
    assert card["passed"] is False and len(card["commands"]) == 22
    assert "does not say what servos" in card["warnings"][0]


@pytest.mark.parametrize("command", [["eval"], ["play", "--video", "never.gif"]])
def test_joints_that_do_not_match_are_named_with_the_remedy(tmp_path, capsys, command):
    names = ",".join(JOINTS).replace("left_knee", "knee_l")
    (tmp_path / "theirs.onnx").write_bytes(head_follower(joint_names=names, observation_names=TERMS))
    assert main([*command, str(tmp_path / "theirs.onnx")]) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert "only the policy has knee_l; only the robot has left_knee" in line and "robot.path=" in line
