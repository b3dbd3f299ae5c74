"""`sim2real publish` and hf:// names, against a stand-in. The client reads its address once, so it gets a process."""

import json
import shlex
import shutil
import subprocess
import sys
import threading

import pytest
import yaml
from hub_stand_in import TOKEN, Hub
from registered import scorecard_in_place
from training_cases import SMALL, config, refusal, standing_scorecard

from sim2real.cli import main
from sim2real.deploy.bundle.publish import Bundle
from sim2real.deploy.bundle.readme import readme
from sim2real.files import read_json, write_json
from sim2real.runtime import Policy


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bundle")
    with scorecard_in_place(standing_scorecard, "imitate"):
        assert main(["export", "nod", "--out", str(folder), "--no-preview"]) == 0
    return folder


@pytest.fixture
def bundle(exported, tmp_path):
    return shutil.copytree(exported, tmp_path / "bundle")


@pytest.fixture
def hub():
    with Hub() as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def command(hub, tmp_path):
    def run(*arguments, token=TOKEN):
        environment = hub.environment(tmp_path / "hf", token)
        line = [sys.executable, "-m", "sim2real", *map(str, arguments)]
        return subprocess.run(line, env=environment, cwd=tmp_path, capture_output=True, text=True)

    return run


def test_a_bundle_says_how_to_train_its_trick_again(bundle, monkeypatch):
    monkeypatch.chdir(bundle)
    line = next(line for line in (bundle / "README.md").read_text().splitlines() if line.startswith("sim2real train"))
    again, shipped = config(*shlex.split(line)[2:]).task, config("task=imitate", "task.clip=nod").task
    assert again == shipped and config("task=imitate", "task.clip=clip.csv").task.clip.columns == shipped.clip.columns
    assert read_json(bundle / "manifest.json")["command"]["encoding"] == "phase"


def test_a_users_clip_is_not_overwritten(tmp_path, capsys):
    (tmp_path / "clip.csv").write_text("mine")
    assert "would be lost" in refusal(capsys, "export", "nod", "--out", tmp_path)


def test_it_is_private_until_asked_and_holds_only_the_bundle(bundle, hub, command):
    (bundle / "notes.txt").write_text("secret")
    hub.repositories["me/nod"], hub.private["me/nod"] = {"media/preview.mp4": b"of an earlier policy"}, True
    for name in ("me/new", "me/nod"):
        assert (done := command("publish", bundle, name)).returncode == 0, done.stderr
        files = hub.repositories[name]
        assert hub.private[name] and sorted(files) == ["README.md", "clip.csv", "manifest.json", "policy.onnx"]
    assert files["policy.onnx"] == (bundle / "policy.onnx").read_bytes()
    _, front, card = files["README.md"].decode().split("---\n", 2)
    assert yaml.safe_load(front)["pipeline_tag"] == "robotics" and "## Scorecard" in card
    assert command("publish", bundle, "me/nod", "--public").returncode == 0 and not hub.private["me/nod"]
    before, done = dict(files), command("publish", bundle, "me/nod")
    assert done.returncode == 2 and "is public" in done.stderr and files == before


def test_the_card_shows_the_video(bundle):
    (bundle / "README.md").write_text(readme(read_json(bundle / "manifest.json"), preview=True))
    assert '/me/nod/resolve/main/media/preview.mp4"></video>' in Bundle.load(bundle).model_card("me/nod")


def test_a_failed_policy_needs_force(bundle, hub, command):
    manifest = read_json(bundle / "manifest.json")
    write_json(bundle / "manifest.json", manifest | {"eval": manifest["eval"] | {"passed": False}})
    assert command("publish", bundle, "me/nod").returncode == 1 and not hub.repositories
    assert command("publish", bundle, "me/nod", "--force").returncode == 0
    assert b"failed-scorecard" in hub.repositories["me/nod"]["README.md"]


def test_what_is_no_bundle_is_refused_before_any_request(bundle, tmp_path, capsys):
    assert "not a bundle" in refusal(capsys, "publish", tmp_path, "me/nod")
    assert "USER/REPOSITORY" in refusal(capsys, "publish", bundle, "nod")
    (bundle / "policy.onnx").write_bytes(Policy.load("wiggle").content)
    assert "not the one" in refusal(capsys, "publish", bundle, "me/nod")


def test_a_name_on_the_hub_is_a_policy_and_nothing_else_is_fetched(bundle, hub, command, tmp_path):
    files = {name: (bundle / name).read_bytes() for name in ("policy.onnx", "manifest.json")}
    hub.repositories["me/nod"], hub.private["me/nod"] = files | {"plugin.py": b"1 / 0", "last.pt": b""}, True
    again = "task=imitate", "task.clip=hf://me/nod", "init_from=hf://me/nod/policy.onnx"
    assert (done := command("train", *again, *SMALL, "max_steps=128", "run_dir=run")).returncode == 0, done.stderr
    trained = Policy.load(tmp_path / "run")
    assert (trained.title, trained.training["init_from"]) == ("nod", "hf://me/nod/policy.onnx")
    assert json.loads((tmp_path / "run" / "scorecard.json").read_text())["passed"]
    assert sorted(hub.fetched) == sorted(files)


@pytest.mark.parametrize(
    ("arguments", "token", "cause"),
    [
        (["eval", "hf://me/none"], TOKEN, "has no hf://me/none"),
        (["export", "hf://me/empty", "--out", "out"], TOKEN, "no such file"),
        (["eval", "hf://me/empty/last.pt"], TOKEN, "FILE.onnx"),
        (["publish", "bundle", "me/nod"], "wrong", "hf auth"),
    ],
)
def test_a_refusal_is_one_line(bundle, hub, command, arguments, token, cause):
    hub.repositories["me/empty"], hub.private["me/empty"] = {}, False
    done = command(*arguments, token=token)
    assert done.returncode == 2 and cause in done.stderr and done.stderr.count("\n") == 1, done.stderr
