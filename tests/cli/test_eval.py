"""`sim2real eval`: its overrides, and the shipped policy."""

import hashlib
import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch
from made_policies import head_follower, linear_policy
from training_cases import config, environment, refusal

from sim2real.actuators import ServoFit
from sim2real.evaluate import Bench, evaluate
from sim2real.evaluate.text import format_scorecard
from sim2real.experiments.conditions import conditions_for
from sim2real.files import read_json
from sim2real.interface.metadata import write_metadata
from sim2real.runs.folder import RunFolder
from sim2real.runtime import Policy
from sim2real.runtime.policy import find_policy
from sim2real.shipped import asset
from sim2real.tasks.velocity import scorecard

WITHOUT_TORCH = "import sys; sys.modules['torch'] = None; from sim2real.cli import main; sys.exit(main())"
QUICK = ["physics=aba", "physics.threads=1"]


@pytest.fixture(scope="module")
def shipped():
    return Policy.load("velocity")


@pytest.fixture(scope="module")
def card():
    command = [sys.executable, "-P", "-c", WITHOUT_TORCH, "eval", "velocity", "--json"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return json.loads(result.stdout)


def test_the_shipped_policy_passes_without_torch_as_its_stored_scorecard_says(card):
    assert (card["passed"], card["verdict"], card["warnings"], card["unsolved_steps"]) == (True, "walking", [], 0)
    assert card["conditions"]["physics"]["engine"] == "mujoco"
    stored = read_json(asset("policies", "velocity", "scorecard.json"))
    speeds = [[row["achieved"][:2] for row in each["commands"]] for each in (card, stored)]
    np.testing.assert_allclose(*speeds, atol=0.03)  # A gait is chaotic, so other processors give other digits.


def test_the_shipped_manifest_and_scorecard_are_the_shipped_policys(shipped):
    manifest, stored = (read_json(asset("policies", "velocity", f"{name}.json")) for name in ("manifest", "scorecard"))
    assert manifest["training"]["sha256"] == hashlib.sha256(shipped.content).hexdigest()
    assert manifest["eval"] == stored and stored["passed"]


def test_the_shipped_policy_stays_up_at_the_gamepads_extremes(card):
    assert sum(row["falls"] for row in card["extremes"]) <= 1, card["extremes"]


def test_a_walker_fails_that_hits_a_stop_only_at_full_stick():
    """The shipped one, which now throws its head against the stop when it is asked for over 0.25 m/s sideways."""
    policy = Policy.load("velocity")
    network, roll = policy._run, np.float32(np.array(policy.interface.joints) == "head_roll")

    def run(obs, memory):
        obs = obs.copy()
        obs[:, 34:48] *= 1 - roll * (thrown := abs(obs[:, 49:50]) > 0.25)
        return network(obs, memory) + 3 * roll * thrown

    policy._run = run
    card = evaluate(policy, Bench(conditions_for(policy, QUICK)), brief=True)
    assert [check["name"] for check in card["checks"] if not check["passed"]] == ["force on an end stop at full stick"]


def test_each_command_has_its_own_current(card):
    currents = {row["command"][0]: row["highest_rms_a"] for row in card["commands"] if not any(row["command"][1:])}
    assert currents[0.0] < currents[0.1] < card["summary"]["highest_rms_current_a"] < currents[0.4]


@pytest.mark.parametrize("speed", [0.1, 0.3])
def test_one_file_walks_as_fast_in_the_trainer_as_in_the_runtime(shipped, card, speed):
    env, speeds = environment("num_envs=32", changes={"task.episode_s": 1e6}, difficulty=0.0), []
    for _ in range(250):
        obs = env.get_observations()["actor"].numpy().copy()
        obs[:, 48:55] = (speed, 0, 0, 0, 0, 0, 0)
        env.step(torch.from_numpy(shipped(obs)))
        speeds.append(float(env.state.twist[:, 0].mean()))
    in_runtime = np.mean([row["achieved"][0] for row in card["commands"] if row["command"] == [speed, 0, 0]])
    assert np.mean(speeds[100:]) == pytest.approx(in_runtime, rel=0.1)


def test_overrides_reach_the_conditions_and_leave_the_rest(shipped):
    standard = conditions_for(shipped, [])
    overrides = ["randomization.vin_range=[6.5,6.5]", "actuator.params=xl330/m1", "actuator.kp=1e2", "seed=3", *QUICK]
    changed = conditions_for(shipped, overrides)
    assert changed.randomization == standard.randomization.model_copy(update={"vin_range": (6.5, 6.5)})
    assert (changed.actuator.params, changed.actuator.kp) == (ServoFit.load("xl330/m1"), 100)
    assert (changed.seed, changed.physics.engine, changed.robot) == (3, "aba", standard.robot)


@pytest.mark.parametrize(
    "overrides", [["actuator=PD"], ["actuator=bam", "randomization=wide"], ["randomization=default"]]
)
def test_a_group_replaces_its_part_and_drops_what_would_not_act(shipped, overrides):
    chosen, trained = conditions_for(shipped, overrides), config(*overrides)
    chosen.checked_robot()
    assert chosen.actuator.kind == trained.actuator.kind and not chosen.randomization.daemon_share
    assert chosen.randomization.push_speed == (trained.randomization.push_speed if "=PD" not in overrides[0] else 0)


def test_one_end_of_a_range_can_be_set(shipped):
    assert conditions_for(shipped, ["randomization.vin_range.0=6.25"]).randomization.vin_range == (6.25, 8.0)
    assert config("randomization.vin_range.1=9").randomization.vin_range[1] == 9


def test_a_flat_battery_and_other_servos_act_and_are_warned_of(shipped, monkeypatch):
    monkeypatch.setattr(scorecard, "SECONDS", 3.0)
    overrides = ["randomization.vin_range=[3,3]", "randomization.vin_min=3", "actuator.params=xl330/m1", *QUICK]
    weak = evaluate(shipped, Bench(conditions_for(shipped, overrides)), brief=True)
    assert not weak["passed"] and all(row["achieved"][0] < 0.3 for row in weak["commands"])
    text = format_scorecard(weak | {"unsolved_steps": 7})
    for words in ("battery is at 3 to 3 V", "servos are not the ones", "did not fully solve 7 steps", "FAILED"):
        assert words in text


def test_a_trial_is_never_reset_and_repeats_exactly():
    policy = Policy(linear_policy(np.zeros((61, 14)), bias=np.eye(14)[4] - np.eye(14)[13]), "tips over")
    bench = Bench(conditions_for(policy, QUICK))
    first, second = (bench.run(policy, lambda _: {}, np.array([False, True]), 12.0) for _ in range(2))
    assert (first.gravity_b[0, :, 2] < -0.99).all() and first.body_contact[100:].all()
    np.testing.assert_equal(vars(first), vars(second))


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("vin_range=[6,7]", "Closest: 'randomization.vin_range'"),
        ("randomization.vin_range=[7,6]", "reversed"),
        ("randomization.vin_min=7.5", "Lower vin_min"),
        ("randomization.vin_range=6,7", "must set one value"),
        ("randomization.frictionloss_range=[0,1]", "friction_scale_range"),
        ("randomization.daemon_share=1", "runs both chains"),
        ("num_envs=5", "Unknown key 'num_envs'"),
        ("actuator=nothing", "Unknown actuator"),
        ("robot=quadruped", "joints do not match"),
    ],
)
def test_a_bad_override_is_one_line(capsys, override, message):
    assert message in refusal(capsys, "eval", "velocity", override, "--json")


def test_a_file_that_is_not_a_whole_policy_is_one_line(shipped, tmp_path, capsys):
    files = {"cut.onnx": shipped.content[:5000], "empty.onnx": b"", "text.onnx": b"version https://git-lfs"}
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
        assert "not a whole ONNX file" in refusal(capsys, "eval", tmp_path / name)
    assert "There is no policy" in refusal(capsys, "eval", tmp_path / "missing.onnx")


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("task", "os.system", "The task 'os.system'"),
        ("actuator", {"kind": "os.system"}, "Unknown actuator kind"),
        ("actuator", {"kind": "PdActuator", "_target_": "os.getcwd"}, "Unknown key '_target_'"),
        ("actuator", 3, "actuator"),
        ("robot", {"path": "${oc.env:HOME}", "scale": {"length": 1, "mass": 1}}, "no file '${oc.env:HOME}'"),
        ("robot", [], "robot"),
        ("randomization", {"vin_range": "high"}, "vin_range"),
    ],
)
def test_a_policys_metadata_is_only_data(shipped, tmp_path, capsys, key, value, message):
    metadata = write_metadata(shipped.interface, shipped.training | {key: value})
    (tmp_path / "theirs.onnx").write_bytes(linear_policy(np.zeros((61, 14)), batch="batch", metadata=metadata))
    assert message in refusal(capsys, "eval", tmp_path / "theirs.onnx", *QUICK)


def test_an_unrelated_config_beside_a_policy_is_left_alone(shipped, tmp_path):
    shutil.copy(find_policy("velocity"), tmp_path)
    (tmp_path / "head.onnx").write_bytes(head_follower())
    (tmp_path / "config.yaml").write_text("editor: vim\n")
    for _ in range(2):
        for name in ("policy.onnx", "head.onnx"):
            assert conditions_for(Policy.load(tmp_path / name), []).robot.path == "microduck/microduck.xml"
        RunFolder(tmp_path).write_config({"robot": {"path": "quadruped/quadruped.xml"}})
