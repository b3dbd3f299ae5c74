"""Overrides and users' configs; and bad input to `train`, which must cost neither a compilation nor a folder."""

import pytest
import torch
from training_cases import SMALL, refusal

from sim2real.cli import main
from sim2real.compute.batch import Batch
from sim2real.experiments.compose import compose_training, parse_overrides, search_path
from sim2real.experiments.job import plan_job

EXPERIMENT = "# @package _global_\n# Été\nseed: 3\nalgorithm:\n  learning_rate: 1e-4\n  optimizer: Adam\n"


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("num_env=64", "Unknown key 'num_env'. Closest: 'num_envs'."),
        ("vin_range=[6,7]", "Closest: 'randomization.vin_range'"),
        ("+randomization.vin_rnage=[6,7]", "Closest: 'vin_range'"),
        ("+task.rewards.upright.widht=1", "Closest: 'width'"),
        ("+task.rewards.uprite.weight=1", "Closest: 'upright'"),
        ("+randomization.easy.trunk_cm=0.5", "Closest: 'trunk_com'"),
        ("actuator=bam_backlsh", "Closest: 'bam_backlash'"),
        ("actuator.params=xl330/m7", "Unknown servo fit"),
        ("randomization.vin_range=[8.2,6.5]", "reversed. Write [6.5, 8.2]"),
        ("randomization.vin_range=6.5,8.2", "write a range as [low,high]"),
        ("randomization.vin_min=7", "vin_min (7 V) is above the low end of vin_range (6.5 V)"),
        ("randomization.frictionloss_range=[0,0.01]", "Use randomization.friction_scale_range"),
        ("randomization.frictionloss=[0,0.01]", "use randomization.friction_scale_range"),
        ("randomization.delay_range=[15,30]", "Give it in seconds"),
        ("actuator=pd randomization.kt_scale_range=[0.9,1.1]", "would do nothing"),
        ("num_envs=0", "num_envs: must be greater than 0"),
        ("num_envs=true", "takes a number"),
        ("seed", "Write key=value"),
        ("hydra.run.dir=elsewhere", "run_dir=DIR"),
        ("robot.path=nowhere.xml", "there is no file"),
        ("task.commands.head_limits=[0.3]", "one number or 4"),
        ("resume=true", "not a run folder"),
        pytest.param("device=cuda", "device=cpu", marks=pytest.mark.skipif(torch.cuda.is_available(), reason="GPU")),
    ],
)
def test_bad_input_gets_one_message_before_compiling_and_leaves_no_run(
    tmp_path, monkeypatch, capsys, overrides, message
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Batch, "program", lambda *_: pytest.fail("It began to compile."))
    assert message in refusal(capsys, "train", "run_dir=run", *overrides.split())
    assert not list(tmp_path.iterdir())


def test_a_reward_on_a_joint_that_is_not_there_leaves_no_run(tmp_path, capsys):
    assert main(["train", *SMALL, f"run_dir={tmp_path}/run", "+task.rewards.posture.widths.left_kne=0.1"]) == 2
    assert "Closest: 'left_knee'" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "name", ["my run", "été (2)", "it's", "2026.10", "007", "1e3", "~/a", "C:\\runs\\", "a=b", "[1]", "a\\'b"]
)
def test_a_path_arrives_as_it_was_typed(name):
    assert [override.value() for override in parse_overrides([f"run_dir={name}", f"robot.path={name}"])] == [name] * 2


def test_choices_take_any_letter_case_and_hydras_plus():
    assert compose_training(["actuator=PD", "+experiment=Smoke"]) == compose_training(
        ["actuator=pd", "experiment=smoke"]
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_users_config_as_windows_saves_it(tmp_path, encoding):
    (folder := tmp_path / "mes expériences" / "experiment").mkdir(parents=True)
    (folder / "Mine.yaml").write_text(EXPERIMENT, encoding, newline="\r\n")
    overrides = ["experiment=Mine", "num_envs=16", *search_path(folder.parent)]
    config = plan_job(compose_training(overrides), overrides).config
    assert (config.seed, config.algorithm.learning_rate, config.algorithm.optimizer) == (3, 1e-4, "adam")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (EXPERIMENT.encode("latin-1"), "mine.yaml is not a text file. Save it as UTF-8."),
        (b"algorithm:\n\tgamma: 0.9", "mine.yaml is not a valid config"),
        (b"seed: 1\nseed: 2", "duplicate key seed"),
        (b"- seed: 1", "mine.yaml holds a list"),
        (b"3", "mine.yaml is not a valid config"),
        (b"seed: 1", "# @package _global_"),
        (b"# @package _global_\nseed: ${nowhere}", "nowhere"),
        (b"defaults: 3", "defaults"),
    ],
    ids=range(8),
)
def test_a_users_bad_config_is_named(tmp_path, capsys, content, message):
    (tmp_path / "experiment").mkdir()
    (tmp_path / "experiment" / "mine.yaml").write_bytes(content)
    assert message in refusal(capsys, "train", "experiment=mine", "--config-dir", tmp_path)
