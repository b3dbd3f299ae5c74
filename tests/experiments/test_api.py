"""What `import sim2real` offers."""

import subprocess
import sys

import hydra
import numpy as np
import pytest
import torch
from registered import scorecard_in_place, temporarily
from training_cases import SMALL, standing_scorecard

import sim2real
from sim2real.env import Task, TaskConfig
from sim2real.errors import InputError
from sim2real.registry import TASKS


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_importing_the_package_loads_nothing_that_a_robot_lacks():
    program = (
        "import sys, sim2real; print({'torch', 'warp', 'mujoco', 'hydra', 'pydantic', 'numpy'} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout == "set()\n"


def test_train_returns_the_run_and_a_callback_can_end_it(capsys):
    seen = []
    with scorecard_in_place(standing_scorecard):
        run = sim2real.train([*SMALL, "seed=3"], [seen.append, lambda progress: progress.steps >= 256])
    assert [progress.steps for progress in seen] == [row["step"] for row in run.metrics] == [128, 256]
    assert (run.config.seed, run.policy.training["steps"], run.policy(np.zeros((1, 61))).shape) == (3, 256, (1, 14))
    assert run.passed and run.scorecard == sim2real.Run(run.path).scorecard and run.report.is_file()
    assert run.policy.training["verdict"] == {"passed": True, "verdict": "standing", "failed": []}
    assert capsys.readouterr().out == ""


def test_an_environment_is_built_from_overrides_or_from_a_config():
    config = sim2real.compose([*SMALL, "task=sitstand"])
    first, second = sim2real.make_env(config), sim2real.make_env([*SMALL, "task=sitstand"])
    assert config.task.seat_height == 0.063 and first.num_envs == 16
    assert torch.equal(*(env.step(torch.ones(16, 14))[1] for env in (first, second)))


def test_a_setting_given_as_a_keyword_is_refused():
    for config in ([], sim2real.compose()):
        with pytest.raises(InputError, match="no argument 'num_envs'"):
            sim2real.make_env(config, num_envs=4)


@pytest.mark.parametrize("task", ["velstand", "sitstand"])
def test_a_usual_term_is_dropped_on_the_command_line(task):
    config = sim2real.compose([f"task={task}", "task.observations.joint_vel=null", "task.terminations.expired=null"])
    assert config.task.interface(config.checked_robot()).layout.size == 61 - 14
    assert config.task.terminations["expired"] is None


def test_it_works_inside_a_program_that_uses_hydra_itself():
    with hydra.initialize(None, version_base="1.3"):
        assert sim2real.compose(["seed=5"]).seed == 5
        assert hydra.compose(overrides=["+own=1"]) == {"own": 1}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("seed=1",), "as a list of strings"),
        (({"seed": 1},), "as a list of strings"),
        (([], print), "as a list of functions"),
        ((["sead=1"],), "Closest: 'seed'"),
        ((["robot.control_hz=60", "robot.physics_hz=200"],), r"not a multiple of control_hz \(60\). Use 240"),
        ((["robot.control_hz=100", "robot.daemon=microduck"],), "runs at 50 Hz only. Set daemon to null"),
        ((["robot.daemon=microdog"],), "Closest: 'microduck'"),
        ((["robot.daemon=null", "randomization.daemon_share=0.5"],), "has no onboard daemon. Set it to 0"),
        ((["robot.battery.range=[11,12.6]"],), "7.4 V, is outside the range. Give both"),
        ((["robot.battery.voltage=11.1", "randomization.vin_range=[6,8]"],), "is 6 to 8 V, and the robot's battery"),
        ((["~actuator"],), "removes a whole group"),
        ((["task=ball_kick", "robot.control_hz=100"],), "add init_from=null"),
        ((["robot.servos.params=xl331"],), "Unknown servo"),
        ((["robot.bus=nowhere.json"],), "robot.bus: Cannot read nowhere.json"),
        ((["+task.terminations={tilted:{}}"],), "terminations.tilted: limit: a value is missing"),
        ((["+task.observations={joint_pose:{}}"],), "Closest: 'joint_pos'"),
        ((["task.episode_s=${scaled:1,furlong}"],), "Unknown unit 'furlong'"),
    ],
)
def test_bad_input_gets_its_cause_and_nothing_is_written(arguments, message, tmp_path):
    with pytest.raises(InputError, match=message):
        sim2real.train(*arguments)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("card", "message"), [(None, "has no scorecard"), (lambda *_: {"checks": [], "verdict": "x"}, "no proper 'cost'")]
)
def test_a_missing_or_malformed_scorecard_shows_before_training(card, message, tmp_path):
    with temporarily():

        @TASKS.named("idle")
        class Idle(Task):
            Config, scorecard = TaskConfig, card
            reset = advance = lambda *_: None

            def measure(self):
                return {"progress": torch.tensor(0.0)}

        (tmp_path / "task").mkdir()
        (tmp_path / "task" / "idle.yaml").write_text("defaults: [shared/in_place@_here_]\nname: idle\nepisode_s: 1")
        with pytest.raises(InputError, match=message):
            sim2real.train([*SMALL, "task=idle"], config_dir=tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["task"]
