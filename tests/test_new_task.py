"""docs/new_task.md, followed as written in an empty folder, but for a shorter training."""

import ast
import json
import re
import shlex
from pathlib import Path

import pytest
from registered import temporarily

from sim2real import interface
from sim2real.cli import main

DOCS = Path(__file__).parents[1] / "docs"
PAGE = (DOCS / "new_task.md").read_text()
FILES = dict(re.findall(r"```(?:python|yaml)\n# (\S+)\n(.*?)```", PAGE, re.S))
(SCRIPT,) = re.findall(r"```sh\n(.*?)```", PAGE, re.S)
COMMANDS = {words[1]: words[1:] for words in map(shlex.split, SCRIPT.splitlines())}
QUICK = ["num_envs=16", "physics.threads=1", "task.episode_s=1"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    for name, text in FILES.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.chdir(tmp_path)
    with temporarily():
        yield


def test_the_task_imports_only_the_public_api():
    rows = re.findall(r"^\| `(sim2real\.[\w.]+)` \| (.*) \|$", (DOCS / "architecture.md").read_text(), re.M)
    public = {f"{module}.{name}" for module, names in rows for name in re.findall(r"`(\w+)`", names)}
    imports = [node for node in ast.walk(ast.parse(FILES["crouch.py"])) if isinstance(node, ast.ImportFrom)]
    used = {f"{node.module}.{name.name}" for node in imports for name in node.names if "sim2real" in node.module}
    public |= {f"sim2real.interface.{name}" for name in interface.__all__}
    assert used <= public


def test_the_reward_passes_its_audit_and_the_pages_bad_one_does_not(capsys):
    assert main([*COMMANDS["audit"], *QUICK]) == 0
    (shown,) = re.findall(r"```text\n(.*?)```", PAGE, re.S)
    printed = capsys.readouterr().out
    assert all(line.split("  ")[0] in printed and line.split()[0] in printed for line in shown.splitlines())

    (bad,) = re.findall(r"With `(task\.\S+)`, for example", PAGE)
    assert main([*COMMANDS["audit"], *QUICK, bad, "--json"]) == 1
    assert {warning["kind"] for warning in json.loads(capsys.readouterr().out)["warnings"]} == {"standing_wins"}


def test_it_trains_and_is_judged_reported_and_exported_as_itself(capsys):
    assert list(COMMANDS) == ["audit", "train", "eval", "stress", "export"]
    assert main([*COMMANDS["train"], *QUICK, "max_steps=256", "logger=none"]) == 0
    assert "Tick: fused." in capsys.readouterr().err
    report = Path("run/report.html").read_text()
    assert "height error" in report and "Gait" not in report

    capsys.readouterr()
    assert main([*COMMANDS["eval"], "--json"]) == 1  # It has hardly trained.
    card = json.loads(capsys.readouterr().out)
    assert card["task"] == "crouch" and [check["name"] for check in card["checks"][:3]] == [
        "falls",
        "height error",
        "RMS current",
    ]

    assert main([*COMMANDS["stress"], "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["axes"]["vin"]["safe"] is None

    assert main([*COMMANDS["export"], "--force", "--no-preview"]) == 0
    manifest = json.loads(Path("bundle/manifest.json").read_text())
    assert (manifest["name"], manifest["slot"]) == ("crouch", "stand")
