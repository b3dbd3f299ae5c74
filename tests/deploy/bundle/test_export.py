import hashlib
import json
import re
import subprocess
import tomllib
from dataclasses import replace

import imageio_ffmpeg
import numpy as np
import onnxruntime
import pytest
from foreign_policies import HOME, JOINTS, foreign_policy, mjlab_metadata
from made_policies import head_follower, linear_policy, with_role
from registered import scorecard_in_place

from sim2real.cli import main
from sim2real.deploy.bundle.readme import readme
from sim2real.errors import InputError
from sim2real.evaluate.scorecard import Check
from sim2real.files import read_json
from sim2real.interface import Readings
from sim2real.interface.daemon import default_daemon
from sim2real.runtime import ControlLoop, Policy
from sim2real.shipped import asset


@pytest.fixture(autouse=True)
def few_rises(monkeypatch):
    monkeypatch.setattr("sim2real.deploy.bundle.rise.TRIALS", 4)


FALLS_OVER = linear_policy(np.zeros((61, 14)), np.eye(14)[4] - np.eye(14)[13])


@pytest.fixture(autouse=True)
def short_scorecard():
    """A moment of standing, in place of the minutes of walking that no untrained policy passes."""

    def standing(bench, policy, brief):
        tilt = 1 + float(bench.run(policy, lambda _: {}, np.array([False, True]), 0.4).gravity_b[..., 2].max())
        return {"checks": [Check("tilt", tilt, 0.1)], "verdict": "standing", "cost": tilt, "summary": {"tilt": tilt}}

    with scorecard_in_place(standing):
        yield


@pytest.fixture
def export(tmp_path):
    def run(content, *options):
        (tmp_path / "theirs.onnx").write_bytes(content)
        return main(["export", str(tmp_path / "theirs.onnx"), "--out", str(tmp_path / "out"), "--no-preview", *options])

    return run


def read_bundle(folder):
    readme = (folder / "README.md").read_text()
    settings = [tomllib.loads(block)["policy"] for block in re.findall(r"```toml\n(.*?)```", readme, re.DOTALL)]
    if script := re.search(r"```sh\n(sudo tee.*?)sudo systemctl", readme, re.DOTALL):
        # As written, but for sudo and the file's place, on a config that `robotctl configure` has written to.
        (config := folder.parent / "robotd.toml").write_text("[policy]\ngain = 160\n\n[pad]\nx = 'roulade'")
        subprocess.run(
            script[1].replace("sudo ", "").replace("/var/lib/robot", ".."), shell=True, cwd=folder, check=True
        )
        settings[0]["skill"] = tomllib.loads(config.read_text().replace(str(folder), "FOLDER"))["policy"]["skill"]
    return json.loads((folder / "manifest.json").read_text()), readme, settings


@pytest.mark.parametrize(("passed", "then"), [(True, "lies still"), (False, "may strain against the floor")])
def test_a_walkers_readme_says_what_it_did_once_down(passed, then):
    manifest = read_json(asset("policies", "velocity", "manifest.json"))
    next(check for check in manifest["eval"]["checks"] if check["name"].endswith("is down"))["passed"] = passed
    assert f"back to it, and it {then}." in readme(manifest, preview=False)


@pytest.mark.parametrize(("algorithm", "api"), [("ppo", 1), ("lstm", 2)])
def test_a_run_becomes_what_the_daemon_loads(tmp_path, monkeypatch, algorithm, api):
    monkeypatch.setattr("sim2real.cli.commands.export.PREVIEW_SECONDS", 0.2)
    run, out = tmp_path / "run", tmp_path / "out"
    small = ["num_envs=16", "max_steps=128", "logger=none", "task.action_scale=0.5", "randomization.daemon_share=0.5"]
    assert main(["train", f"algorithm={algorithm}", f"run_dir={run}", *small]) == 0
    trained = (run / "policy.onnx").read_bytes()
    assert json.loads((run / "manifest.json").read_text())["slot"] == "walk"
    source = [str(run)] if api == 2 else [str(run / "checkpoints" / "last.pt"), "--no-preview"]
    assert main(["export", *source, "--out", str(out), "--name", "my-walk"]) == 0

    manifest, readme, settings = read_bundle(out)
    assert (out / "policy.onnx").read_bytes() == trained
    expected = {"schema_version": 2, "model_api": api, "obs_len": 61, "action_len": 14, "name": "my-walk"}
    expected |= {"robot": {"model": "microduck", "hw_rev": 1, "servos": "xl330", "control_hz": 50}}
    assert manifest.items() >= (expected | {"kind": "perpetual", "slot": "walk", "action_scale": 0.45}).items()
    assert manifest["training"]["steps"] == 128 and manifest["eval"]["passed"]
    assert manifest["training"]["sha256"] == hashlib.sha256(trained).hexdigest()
    assert str(tmp_path) not in json.dumps(manifest) + readme
    assert "robotctl policy load walk" in readme and ("preview.mp4" in readme) == (api == 2)

    # The daemon's own steps, from its documentation: one robot, tensors by name, and the README's settings.
    session = onnxruntime.InferenceSession(out / "policy.onnx")
    assert [end.name for end in session.get_outputs()] == ["actions", "h_out", "c_out"][: 2 * api - 1]
    policy, rng = Policy.load(out), np.random.default_rng(0)
    for on_daemon, config in zip((True, False), settings, strict=True):
        loop, target = ControlLoop(policy, [on_daemon]), None
        state = {end.name: np.zeros((1, 1, end.shape[2]), np.float32) for end in session.get_inputs()[1:]}
        share = np.where(np.isin(range(14), range(5, 9)), config["head_lowpass"], config["legs_lowpass"])
        scale = config["action_scale"] * (config["nominal_voltage"] / 6.9 if config["voltage_adapt"] else 1)
        for _ in range(4):
            ours = loop.tick(Readings(*(rng.normal(size=(1, n)) for n in (3, 3, 14, 14)), np.array([[6.9]])), {})
            action, *after = session.run(None, {"obs": loop.observation, **state})
            state = dict(zip(state, after, strict=True))
            raw = list(default_daemon().home.values()) + scale * action
            target = raw if target is None else share * raw + (1 - share) * target
            np.testing.assert_allclose(ours, target, atol=1e-4)
        assert config["gain"] == 200

    if api == 2:
        assert imageio_ffmpeg.count_frames_and_secs(out / "media" / "preview.mp4")[0] == 5
    assert main(["export", str(run), "--out", str(run)]) == 2


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("echo No space left >&2; exit 1", "No space left"),
        ("cat >/dev/null; exit 1", "ffmpeg failed"),
        (None, "No such"),
    ],
)
def test_a_failed_ffmpeg_costs_only_the_preview(tmp_path, monkeypatch, capfd, script, cause):
    monkeypatch.setattr("sim2real.cli.commands.export.PREVIEW_SECONDS", 0.1)
    monkeypatch.setenv("IMAGEIO_FFMPEG_EXE", str(ffmpeg := tmp_path / "ffmpeg"))
    if script:
        ffmpeg.write_text(f"#!/bin/sh\n{script}\n")
        ffmpeg.chmod(0o755)
    (tmp_path / "theirs.onnx").write_bytes(head_follower())
    assert main(["export", str(tmp_path / "theirs.onnx"), "--out", str(tmp_path / "out")]) == 0
    assert {file.name for file in (tmp_path / "out").iterdir()} == {"policy.onnx", "manifest.json", "README.md"}
    said = capfd.readouterr().err
    assert "no preview. ffmpeg failed" in said and cause in said


STILL = {"encoding": "constant", "idle": [0, 0, 0]}
FLAG = {"encoding": "posture_flag", "idle": [0, 0, 0], "slot": "twist.vx", "sit": 1, "stand": 0}
PHASE = {"encoding": "phase", "period_s": 5, "end_phase": 0.7}
SKILL = {"name": "bow", "path": "FOLDER/policy.onnx", "duration": 1.5, "params": {"action_scale": 0.9, "gain_ratio": 1}}


@pytest.mark.parametrize(
    ("role", "fields", "keys", "line"),
    [
        (
            ("stand",),
            {"kind": "perpetual", "slot": "stand", "command": STILL, "action_scale": 0.9},
            {"standing_action_scale": 0.9, "standing_gain_ratio": 1},
            "policy load stand",
        ),
        (
            ("sitstand",),
            {"kind": "scripted", "slot": "sitstand", "command": FLAG, "action_scale": 1, "ramp_s": 2, "unwind_s": 3},
            {},
            "sit_toggle",
        ),
        (
            ("ground_pick", 5.0),
            {"kind": "episodic", "slot": "ground_pick", "command": PHASE, "action_scale": 1, "duration_s": 3.5},
            {"ground_pick_action_scale": 1, "ground_pick_period": 5},
            "policy load ground_pick",
        ),
        (
            ("skill", 1.5),
            {"kind": "episodic", "slot": None, "command": STILL, "action_scale": 0.9, "duration_s": 1.5},
            {"skill": [SKILL]},
            "robotctl robot do bow",
        ),
    ],
)
def test_a_bundle_describes_the_role_and_leaves_the_walkers_scale_alone(export, tmp_path, role, fields, keys, line):
    assert export(with_role(*role, content=head_follower(), task="velocity"), "--name", "bow", "--force") == 0
    manifest, readme, settings = read_bundle(tmp_path / "out")
    assert {name: manifest.get(name) for name in fields} == fields and line in readme
    assert "sudo robotctl configure" in readme and "/etc/robot" not in readme
    shared = {"head_lowpass": 0.5, "legs_lowpass": 0.7, "voltage_adapt": True, "nominal_voltage": 7.4, "gain": 200}
    assert settings[0] == shared | keys


def test_a_rise_is_judged_as_the_daemon_cuts_it_short(export, tmp_path, monkeypatch, capsys):
    sitstand = with_role("sitstand", content=Policy.load("sitstand").content, task="velocity", limits=None)
    assert export(sitstand) == 0
    check = read_bundle(tmp_path / "out")[0]["eval"]["checks"][-1]
    assert (check["name"], check["value"]) == ("stands after the daemon's rise of 1 s", 1)
    monkeypatch.setattr(
        "sim2real.deploy.bundle.rise.daemon_of", lambda _: replace(default_daemon(), rise_s=0, walker="ball_kick")
    )
    assert export(sitstand) == 1 and "not rising in time" in capsys.readouterr().out
    assert export(sitstand, "--for", "drive") == 0


def test_mixed_gains_are_refused_unless_it_is_judged_at_the_daemons_one(export, tmp_path, capsys):
    actuator = Policy.load("velocity").training["actuator"] | {"joints": {"head_*": {"kp": 100}}}
    mixed = with_role("walk", task="velocity", training={"actuator": actuator, "real_actuator": None})
    assert export(mixed, "--force") == 2 and "one firmware gain" in capsys.readouterr().err
    assert export(mixed, "actuator=bam_backlash", "actuator.kp=180", "actuator.joints={}") == 0
    assert read_bundle(tmp_path / "out")[2][0]["gain"] == 180


def test_an_older_or_a_foreign_network_goes_to_the_daemon_with_the_joints_limits_inside(export, tmp_path):
    assert export(linear_policy(np.zeros((61, 14)), 2.5), "--force") == 0
    actions = onnxruntime.InferenceSession(tmp_path / "out" / "policy.onnx").run(None, {"obs": np.zeros((1, 61), "f")})
    stops = np.radians([30, 22, 90, 90, 90, 60, 90, 170, 25, 25, 22, 90, 90, 90])
    np.testing.assert_allclose(HOME + actions[0][0], np.minimum(stops, np.add(HOME, 2.5)), atol=1e-5)


def test_a_policy_that_fails_is_exported_only_by_force(export, tmp_path, capsys):
    assert export(FALLS_OVER) == 1
    assert "--force" in capsys.readouterr().err and not (tmp_path / "out").exists()
    assert export(FALLS_OVER, "--force") == 0
    manifest, readme, settings = read_bundle(tmp_path / "out")
    assert manifest["eval"]["passed"] is False and "FAILED" in manifest["description"] and "--force" in readme
    assert settings == [{"action_scale": 1, "head_lowpass": 1, "legs_lowpass": 1, "voltage_adapt": False, "gain": 200}]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (linear_policy(np.zeros((51, 14))), "51 inputs, not 61"),
        (linear_policy(np.zeros((61, 14)), input_name="x"), "named 'x'"),
        (linear_policy(np.zeros((61, 14)), np.inf), "not finite"),
        (head_follower(joint_names=",".join([JOINTS[1], JOINTS[0], *JOINTS[2:]])), "joint 0 is 'left_hip_roll'"),
        (head_follower(default_joint_pos=",".join(map(str, [0.01, *HOME[1:]]))), "home for 'left_hip_yaw'"),
        (head_follower(action_scale=",".join(["1.0"] * 13 + ["0.5"])), "one positive action scale"),
        (with_role("sitstand", action_scale=0.5), "always sits and rises at 1"),
        (
            head_follower(observation_names=",".join(mjlab_metadata()["observation_names"].split(",")[::-1])),
            "in that order",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_force_does_not_pass_what_the_daemon_would_refuse_or_misread(export, tmp_path, capsys, content, message):
    assert export(content, "--force") == 2
    [line] = capsys.readouterr().err.splitlines()
    assert message in line and not (tmp_path / "out").exists()


def test_a_bundle_for_drive_names_a_robot_that_the_daemon_refuses(export, tmp_path):
    assert export(foreign_policy(51)[1], "--for", "drive", "--force") == 0
    manifest, readme, settings = read_bundle(tmp_path / "out")
    assert manifest["robot"]["model"] != "microduck" and manifest["obs_len"] == 51
    assert "sim2real drive" in readme and "robotctl" not in readme and not settings


@pytest.mark.parametrize("option", ["randomization=none", "seed=3", "+randomization.gyro_noise=0", "--name=a b"])
def test_the_scorecard_cannot_be_eased_nor_the_name_be_anything(export, capsys, option):
    assert export(head_follower(), option) == 2
    assert option.removeprefix("--name=") in capsys.readouterr().err


def test_only_an_earlier_bundle_is_replaced(export, tmp_path):
    out = tmp_path / "out"
    (out / "media").mkdir(parents=True)
    (out / "README.md").write_text("mine")
    assert export(head_follower()) == 2 and (out / "README.md").read_text() == "mine"

    (out / "README.md").rename(out / "notes.md")
    assert export(FALLS_OVER, "--force") == 0
    (out / "media" / "preview.mp4").write_text("of the earlier policy")
    assert export(head_follower()) == 0 and not Policy.load(out)(np.zeros((1, 61))).any()
    files = {file.name for file in out.rglob("*") if file.is_file()}
    assert files == {"policy.onnx", "manifest.json", "README.md", "notes.md"}


def test_a_machine_that_cannot_render_still_exports(tmp_path, monkeypatch, capsys):
    def no_opengl(*_):
        raise InputError("There is no OpenGL.")

    monkeypatch.setattr("sim2real.play.camera._gl_context", no_opengl)
    (tmp_path / "theirs.onnx").write_bytes(head_follower())
    assert main(["export", str(tmp_path / "theirs.onnx"), "--out", str(tmp_path / "out")]) == 0
    assert "no preview. There is no OpenGL." in capsys.readouterr().err
    assert "preview" not in (tmp_path / "out" / "README.md").read_text()
