"""A program that follows the first release's manual keeps working, and what that release stored is judged truly."""

import importlib
import json
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
from registered import scorecard_in_place, temporarily
from training_cases import refusal, standing_scorecard

import sim2real
from sim2real.cli import main
from sim2real.errors import InputError
from sim2real.evaluate import evaluate, task_settings
from sim2real.evaluate.scorecard import as_trained
from sim2real.experiments.compose import compose_training, dotted_keys, lookup
from sim2real.experiments.job import plan_job
from sim2real.learn.checkpoints import load_checkpoint, save_checkpoint
from sim2real.runtime import Policy
from sim2real.shipped import asset

STORED = Path(__file__).parent / "stored"
MANUAL = STORED / "manual_1"
CONFIGS = json.loads((MANUAL / "configs.json").read_text())
NEW_RECIPE = {  # of the walk, as CHANGELOG.md says
    "task.twist_smoothing",
    "task.curriculum.steps",
    *(f"algorithm.{key}" for key in ("num_learning_epochs", "num_mini_batches", "gamma", "weight_averaging")),
    *(f"algorithm.{key}" for key in ("desired_kl", "kl_half_life", "entropy_coef")),
    *(f"task.{key}" for key in ("episode_s", "fall_penalty", "commands.vx_range", "commands.interval_range")),
    *(f"task.rewards.{term}.weight" for term in ("action_rate", "swing_height")),
    "selection.patience",
}
GENTLE_RECIPES = (  # what those of the shipped policies may change
    "randomization.daemon_share",
    *("algorithm.", "selection.", "max_steps", "init_from", "randomization.delay_range", "randomization.push_"),
    *(f"task.{key}" for key in ("rewards.", "commands.", "input_scales.", "curriculum.", "fall_penalty", "episode_s")),
    *(
        f"task.{key}"
        for key in ("twist_smoothing", "slide_s", "head_load", "down_share", "tumbled_share", "longest_down")
    ),
)


def test_its_public_names_are_all_there():
    for module, *names in map(str.split, (MANUAL / "names.txt").read_text().splitlines()):
        assert all(hasattr(importlib.import_module(module), name) for name in names), module


@pytest.mark.parametrize("choice", CONFIGS)
def test_its_keys_are_all_there_and_the_microducks_figures_are_as_they_were(choice):
    then, now = CONFIGS[choice], compose_training([choice])
    config = sim2real.compose([choice])
    now["randomization"]["vin_min"] = config.randomization.on(config.robot.battery).vin_min
    if "upright" not in now["task"]["rewards"] and "upright" in then["task"]["rewards"]:  # Its weight is null.
        now["task"]["rewards"]["upright"] = compose_training([choice, "task.rewards.upright.weight=1"])["task"][
            "rewards"
        ]["upright"]
    assert set(dotted_keys(then)) <= set(dotted_keys(now))
    leaves = [key for key in dotted_keys(then) if not isinstance(lookup(then, key), dict)]
    if config.task.name == "velocity" and choice != "experiment=polish":
        leaves = [key for key in leaves if key not in NEW_RECIPE]
    else:
        leaves = [key for key in leaves if not key.startswith(GENTLE_RECIPES)]
    assert {key: lookup(now, key) for key in leaves} == {key: lookup(then, key) for key in leaves}


def test_its_example_of_a_new_task_runs_unchanged(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(shutil.copytree(MANUAL, tmp_path / "project"))
    _, train, judge, export = (shlex.split(line)[1:] for line in Path("commands.txt").read_text().splitlines())
    with temporarily():
        assert main([*train, "num_envs=16", "physics.threads=1", "max_steps=256", "logger=none"]) == 0
        assert "'height_tracking' of crouch.py takes the place of the built-in one" in capsys.readouterr().err
        assert main([*judge, "--json"]) == 1  # It has hardly trained.
        assert [check["name"] for check in json.loads(capsys.readouterr().out)["checks"][:3]] == [
            "falls",
            "height error",
            "RMS current",
        ]
        assert main([*export, "--force", "--no-preview"]) == 0
    assert "Add --plugin crouch.py." in refusal(capsys, "eval", "bundle")


def test_its_left_footed_kick_on_twelve_volts_is_judged_as_it_was_trained():
    policy = Policy.load(STORED / "format_1_kick")
    assert task_settings(policy).ball.spot == (0.09, 0.042)
    assert as_trained(policy).randomization.vin_range == (11.0, 12.6)


def test_its_bundle_takes_the_settings_along_and_a_lone_policy_says_that_it_has_none(tmp_path):
    with scorecard_in_place(standing_scorecard, "ball_kick"):
        options = ["--out", str(tmp_path / "bundle"), "--for", "drive", "--force", "--no-preview"]
        assert main(["export", str(STORED / "format_1_kick"), *options]) == 0
        bundled = Policy.load(tmp_path / "bundle")
        assert task_settings(bundled).ball.spot == (0.09, 0.042) and not evaluate(bundled)["warnings"]
        lone = Policy.load(shutil.copy(STORED / "format_1_kick" / "policy.onnx", tmp_path))
        assert "defaults are assumed" in evaluate(lone)["warnings"][0]


def test_its_best_checkpoint_is_judged_again_on_resuming(tmp_path):
    folder = shutil.copytree(STORED / "format_1_pick", tmp_path / "run")
    state = load_checkpoint(last := folder / "checkpoints" / "last.pt")
    state["standing"] |= {"best": (False, 0.0), "last_gain": 0.0}  # A pass that nothing can better, on the defaults.
    save_checkpoint(last, state)
    shutil.copy(last, last.with_name("best.pt"))
    sim2real.train([f"resume={folder}", "max_steps=48"])
    standing = load_checkpoint(last)["standing"]
    assert standing["best"][0] is True and standing["last_gain"] is None


def test_its_ground_pick_resumes_with_the_mirror_that_it_began_with(tmp_path):
    folder = shutil.copytree(STORED / "format_1_pick", tmp_path / "run")
    run = sim2real.train([f"resume={folder}", "max_steps=48"])
    assert run.metrics[-1]["step"] == 48 and (folder / "model" / "microduck.xml").is_file()
    obs = np.zeros((2, 61))
    obs[:, 48:50] = [(0.6, 0.8), (0.6, -0.8)]  # Its network takes these two phases for mirror images.
    left, right = run.policy(obs)
    np.testing.assert_allclose(left[:5], -right[9:], atol=1e-6)


def test_its_run_of_a_users_robot_resumes_after_the_project_has_moved(tmp_path, capsys):
    folder = shutil.copytree(STORED / "format_1", tmp_path / "moved" / "runs" / "run")
    config = folder / "config.yaml"
    config.write_text(config.read_text().replace("microduck/microduck.xml", str(tmp_path / "gone" / "duck.xml")))
    model = shutil.copy(asset("robots", "microduck", "microduck.xml"), tmp_path / "elsewhere.xml")
    with pytest.raises(InputError, match="there is no file"):
        sim2real.train([f"resume={folder}"])
    overrides = [f"resume={folder}", f"robot.path={model}"]
    assert plan_job(compose_training(overrides), overrides).config.robot.file() == model
    beside = model.rename(tmp_path / "moved" / "duck.xml")
    assert sim2real.Run(folder).config.robot.file() == beside
    plan_job(compose_training(overrides[:1]), overrides[:1])
    assert f"so {beside} is taken for it" in capsys.readouterr().err
