import itertools
import os
import subprocess
import sys

import imageio_ffmpeg
import numpy as np
import pytest
from made_policies import head_follower, with_role

from sim2real.cli import main
from sim2real.play.tour import Tour, tour_seconds


@pytest.fixture
def policy(tmp_path):
    (tmp_path / "policy.onnx").write_bytes(head_follower())
    return str(tmp_path / "policy.onnx")


@pytest.mark.parametrize(("name", "count", "codec"), [("-a clip.MP4", 15, "h264"), ("clip.gif", 10, "gif")])
def test_a_clip_shows_the_robot_upright_and_moving(policy, tmp_path, name, count, codec):
    path = tmp_path / "new" / name
    assert main(["play", policy, "--video", str(path), "--seconds", "0.6", "--size", "160", "120"]) == 0
    reader = imageio_ffmpeg.read_frames(str(path))
    about = next(reader)
    frames = np.array([np.frombuffer(frame, np.uint8).reshape(120, 160, 3) for frame in reader], int)
    assert (len(frames), about["codec"].strip(",")) == (count, codec)
    assert about["duration"] == pytest.approx(0.6, abs=0.07)
    red, green, blue = frames[0].transpose(2, 0, 1)
    feathers, soles = (green > 150) & (blue < 100), (red > green + 70) & (blue < 80)
    assert feathers.mean() > 0.01
    lowest = [np.percentile(np.nonzero(part)[0], 95) for part in (soles, feathers)]  # A GIF miscolours a few edges.
    assert lowest[0] > lowest[1] + 10
    assert (np.abs(frames[-1] - frames[0])[40:] > 40).any()


@pytest.mark.parametrize(
    ("role", "task", "ball"), [(("skill", 1.0), "ball_kick", True), (("walk",), "velocity_rough", False)]
)
def test_a_clip_has_its_tasks_scenery(tmp_path, role, task, ball):
    (tmp_path / "policy.onnx").write_bytes(with_role(*role, task=task))
    path = tmp_path / "clip.mp4"
    assert main(["play", str(tmp_path), "--video", str(path), "--seconds", "0.1", "--size", "160", "120"]) == 0
    _, frame, *_ = imageio_ffmpeg.read_frames(str(path))
    red, green, blue = np.frombuffer(frame, np.uint8).reshape(120, 160, 3).astype(int).transpose(2, 0, 1)
    assert ((green > 150) & (blue < 100)).mean() > 0.01 and red[-20:].mean() < 220  # its feathers, and ground
    assert ((blue > red + 80).sum() > 100) == ball


@pytest.mark.parametrize(
    ("roles", "shown"),
    [
        (
            [("walk", None, True), ("skill", 0.2), ("sitstand",)],
            ["walk", "stopping", "made_skill", "walk", "stopping", "sit", "rise", "walk", "getting up"],
        ),
        ([("ground_pick", 0.4)], ["stand", "made_ground_pick", "stand"]),
        ([("skill", 0.2)], ["made_skill", "stand"]),
    ],
)
def test_the_tour_shows_each_move(make_live, monkeypatch, roles, shown):
    for name in ("play.tour.PAUSE", "runtime.timing.SIT_SECONDS", "runtime.timing.RISE_SECONDS"):
        monkeypatch.setattr(f"sim2real.{name}", 0.1)
    monkeypatch.setattr("sim2real.play.tour.FALL_SECONDS", 1.0)
    first, *others = (with_role(*role) for role in roles)
    live = make_live(content=first, others=others)
    seconds, doing = tour_seconds(live.repertoire, 0.2), []
    tour = Tour(live, seconds)
    for _ in range(round(seconds / 0.02)):
        tour.steer()
        live.tick()
        doing.append(live.doing)
    assert [name for name, _ in itertools.groupby(doing)] == shown


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("skill.onnx --twist 0.1 0 0", "None of the policies walks"),
        ("velocity --with skill.onnx --twist 0.1 0 0 --video a.mp4", "never show the made_skill"),
        ("policy.onnx --with skill.onnx", "Choose one with --chain"),
        ("velocity --with skill.onnx randomization.daemon_share=0.5", "there is one robot"),
    ],
)
def test_options_that_do_not_suit_the_policies_are_refused(policy, tmp_path, monkeypatch, capsys, arguments, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "skill.onnx").write_bytes(with_role("skill", 1.0, training={"randomization": {"daemon_share": 1.0}}))
    assert main(["play", *arguments.split()]) == 2 and message in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--video", "a.avi"], ".mp4 or .gif"),
        (["--video", "a.mp4", "--seconds", "nan"], "--seconds"),
        (["--video", "a.mp4", "--size", "161", "120"], "even sides"),
        (["--video", "a.gif", "--seconds", "600"], "write an MP4"),
        (["--video", "a.mp4", "--port", "0"], "do nothing with --video"),
        (["--seconds", "2"], "do nothing without --video"),
        (["--twist", "inf", "0", "0"], "--twist"),
        (["--port", "70000"], "no port 70000"),
        (["randomization.daemon_share=0.5"], "--chain"),
    ],
)
def test_bad_options_exit_2_with_one_line(policy, tmp_path, monkeypatch, capsys, arguments, message):
    monkeypatch.chdir(tmp_path)
    assert main(["play", policy, *arguments]) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert message in line and [file.name for file in tmp_path.iterdir()] == ["policy.onnx"]


def test_without_opengl_it_says_what_to_install_and_keeps_the_old_clip(policy, tmp_path):
    (tmp_path / "clip.mp4").write_text("old")
    command = [sys.executable, "-m", "sim2real", "play", policy, "--video", str(tmp_path / "clip.mp4")]
    result = subprocess.run(command, env=os.environ | {"MUJOCO_GL": "off"}, capture_output=True, text=True)
    assert result.returncode == 2 and "libegl1" in result.stderr and "Traceback" not in result.stderr
    assert (tmp_path / "clip.mp4").read_text() == "old"
