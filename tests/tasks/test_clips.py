"""Clips as people save them, what is checked before training, and the poses that they become."""

import re

import mujoco
import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from training_cases import config, refusal, robot

from sim2real.errors import InputError
from sim2real.experiments.checking import planned_motion
from sim2real.tasks.imitate.clip import load_clip

LEGS = "left_hip_pitch,left_knee,left_ankle,right_hip_pitch,right_knee,right_ankle"
CLEAN = "time,head_pitch,trunk_height\n0,0,0\n0.5,0.25,-0.01\n1.5,-0.125,\n2,0,0\n"


@pytest.fixture
def saved(tmp_path):
    def save(text, encoding="utf-8"):
        (tmp_path / "trick.csv").write_bytes(text.encode(encoding))
        return tmp_path / "trick.csv"

    return save


def settings(file, **more):
    return config("task=imitate", "task.clip=nod", changes={"task.clip": str(file)} | more).task


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t").replace("\n", "\r\n"),
        CLEAN.upper(),
        CLEAN.replace("height", "height,Notes").replace("-0.01", "-0.01,bow here") + ",,,the end\n# a comment\n",
        "My first trick;;\n;;\n" + CLEAN.replace(",", ";").replace(".", ",").replace("\n", "\n;;\n"),
        "A nod, by me\n\n" + CLEAN.replace("\n", ",\n"),
        CLEAN.replace("time,head_pitch,trunk_height", "Time (s), Head Pitch [rad], trunk-height (m)"),
        CLEAN.replace("0.5,0.25,-0.01", '"0,5","0,25","-0,01"'),
    ],
)
def test_a_spreadsheets_file_is_the_same_clip(saved, text, encoding):
    clean = load_clip(saved(CLEAN))
    assert clean["columns"] == {"head_pitch": [0, 0.25, -0.125, 0], "trunk_height": [0, -0.01, None, 0]}
    assert load_clip(saved(text, encoding)) == clean


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.replace("head_pitch", "head_pitch (deg)"), "degrees"),
        (CLEAN.replace("0.25", "15°"), "not degrees"),
        (CLEAN.replace("0.25", "15"), "looks like degrees"),
        (CLEAN.replace("head_pitch", "hed_pitch"), "head_pitch"),
        (CLEAN.replace("1.5", "0.4"), "Line 4 .* runs backwards"),
        (CLEAN.replace(".", ","), "decimal commas"),
        (CLEAN.replace("2,0,0", "2000,0,0"), "limit is 60"),
        (CLEAN.replace("1.5", "#REF!"), "Line 4 .* is not a number"),
        (CLEAN.replace("time", "when"), "`time` column"),
        ("time,head_pitch\n", "no poses"),
    ],
)
def test_a_mistake_is_named_before_a_run_begins(saved, tmp_path, capsys, text, cause):
    message = refusal(capsys, "train", "task=imitate", f"task.clip={saved(text)}", f"run_dir={tmp_path / 'run'}")
    assert re.search(cause, message) and not (tmp_path / "run").exists(), message


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        (
            "time,head_roll\n0,0\n1,0.9\n2,0\n",
            "At 1.00 s in the clip, head_roll is +0.90 rad from home, beyond its range",
        ),
        ("time,head_yaw\n0,0\n0.06,1.5\n1,0\n", "Slow it down"),
        ("time,trunk_height\n0,0\n1,0.05\n2,0\n", "cannot keep the feet on the floor"),
        (f"time,{LEGS}\n0,0,0,0,0,0,0\n1,0,0,-0.6,0,0,0.6\n2,0,0,-0.6,0,0,0.6\n", "off balance"),
        (
            f"time,{LEGS},left_hip_roll,right_hip_roll\n0,0.45,0.9,0.45,0,0,0,0,0\n1,0.45,0.9,0.45,0,0,0,0,0\n",
            "beyond its soles",
        ),
        ("time,neck_pitch,head_pitch\n0,0,0\n1.5,-1.8,1.1\n3,0,0\n", "collides"),
    ],
)
def test_what_the_robot_cannot_do_is_found(saved, text, problem):
    assert problem in " ".join(planned_motion(["task=imitate", f"task.clip={saved(text)}"])[3])


def test_the_poses_have_the_clips_channels_by_mujocos_kinematics_with_the_feet_where_they_stood():
    task, duck = config("task=imitate", "task.clip=curtsy").task, robot()
    qpos, data = task.reference(duck), mujoco.MjData(duck.model)
    deepest, feet = qpos[duck.ticks(task.lead_s + 1.2)], []
    for data.qpos in (duck.home_qpos, deepest):
        mujoco.mj_kinematics(duck.model, data)
        feet.append(data.site_xpos[duck.foot_sites].copy())
    np.testing.assert_allclose(*feet, atol=1e-3)
    assert deepest[2] - duck.home_qpos[2] == pytest.approx(-0.015, abs=1e-3)
    assert Rotation.from_quat(deepest[3:7], scalar_first=True).as_rotvec() == pytest.approx([0, 0.3, 0], abs=0.02)
    np.testing.assert_allclose(qpos[[0, -1]][:, duck.qpos_index], [duck.home] * 2, atol=0.03)


def test_mjlabs_frames_are_the_motion_that_they_were_taken_from(saved):
    task, duck = config("task=imitate", "task.clip=curtsy").task, robot()
    qpos = task.reference(duck)
    rows = np.hstack([qpos[:, [0, 1, 2, 4, 5, 6, 3]], qpos[:, duck.qpos_index]])
    frames = settings(saved("\n".join(",".join(map(str, row)) for row in rows.tolist())), **{"task.frame_rate": 50})
    np.testing.assert_allclose(frames.reference(duck)[duck.ticks(task.lead_s) :][: len(qpos)], qpos, atol=0.02)


def test_a_loop_repeats_and_must_close(saved):
    duck, task = robot(), settings(saved(CLEAN), **{"task.loops": 4})
    given = task.motion(duck).given[duck.ticks(task.lead_s) :]
    np.testing.assert_allclose(given[100:200], given[200:300], atol=0.02)
    assert task.seconds == 8 + 2 * task.lead_s
    with pytest.raises(InputError, match="cannot loop"):
        settings(saved(CLEAN.replace("2,0,0", "2,0.3,0")), **{"task.loops": 2}).motion(duck)
