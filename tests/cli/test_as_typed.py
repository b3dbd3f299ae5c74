"""Configs and command lines as people type them."""

import pytest
import yaml
from training_cases import refusal

from sim2real.cli import main
from sim2real.experiments.compose import parse_overrides, path_override


def printed(capsys, *arguments):
    assert main(["train", "--cfg", *map(str, arguments)]) == 0
    return yaml.safe_load(capsys.readouterr().out)


@pytest.fixture
def mine(tmp_path):
    (tmp_path / "experiment").mkdir()
    return tmp_path / "experiment", ("experiment=mine", "--config-dir", tmp_path)


def test_an_override_may_follow_cfg(capsys):
    assert printed(capsys, "seed=7")["seed"] == 7 and printed(capsys, "job")["seed"] == 0


@pytest.mark.parametrize(("name", "top"), [("mine.yml", ""), ("mine.yaml", "# My run\n\n"), ("mine.yaml", "---\n")])
def test_a_config_as_an_editor_saves_it(mine, capsys, name, top):
    (mine[0] / name).write_text(f"{top}# @package _global_\nseed: 7\n")
    assert printed(capsys, *mine[1])["seed"] == 7


def test_what_is_ambiguous_is_named(mine, capsys):
    (mine[0] / "mine.yaml").write_text("# @package _global_\nrun_dir: 2026.10\n")
    assert "in quotes" in refusal(capsys, "train", *mine[1])
    (mine[0] / "mine.yml").touch()
    assert "are one config" in refusal(capsys, "train", *mine[1])


@pytest.mark.parametrize("name", ["xl330,v2.json", "it's, mine.json", "plain.json", "é [1].json"])
def test_a_printed_path_reads_back(name):
    assert parse_overrides([path_override("actuator.params", name)])[0].value() == name
