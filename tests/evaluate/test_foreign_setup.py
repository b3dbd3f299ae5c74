"""Another trainer's joints, sensor frames and rate: against MuJoCo's sensors, and the shipped walker in other forms."""

import json

import mujoco
import numpy as np
import pytest
from foreign_policies import HOME, JOINTS, TERMS, mjlab_metadata, rewrapped_walker
from made_policies import linear_policy
from robot_files import edited, load
from serial_rig import connected, rows, virtual_robot

from sim2real.cli import main
from sim2real.errors import InputError
from sim2real.evaluate import Bench, evaluate
from sim2real.evaluate.foreign import on_robot
from sim2real.evaluate.scorecard import Check
from sim2real.experiments.conditions import conditions_for
from sim2real.interface import Readings
from sim2real.runtime import ControlLoop, Policy

LEGS = [*range(5), *range(9, 14)]
ASKEW = ('<site name="imu" ', '<site name="imu" quat="0.3 0.8 -0.1 0.5" ')
GYRO = ("<contact>", '<sensor><gyro name="imu_ang_vel" site="imu"/></sensor><contact>')
TAIL = (
    '<site name="imu" ',
    '<body name="tail" pos="-0.05 0 0"><joint name="tail" axis="0 1 0" stiffness="0.002" damping="0.0005"/>'
    '<geom size="0.005" pos="-0.02 0 0" mass="0.005" contype="0" conaffinity="0"/></body><site name="imu" ',
)
TAIL_AT_HOME = (r'(<key name="home"\s+qpos="\s*(?:\S+\s+){7})', r"\g<1>0 ")
WITH_TAIL = {"joint_names": ",".join(["tail", *JOINTS]), "default_joint_pos": ",".join(map(str, [0.0, *HOME]))}


def walk(content, overrides=(), seconds=1.0):
    policy = Policy(content, "theirs.onnx")
    bench = Bench(conditions_for(policy, ["physics.threads=1", *overrides]))
    return bench.run(policy, lambda _: {"twist": np.array([0.2, 0.0, 0.0])}, np.array([False]), seconds)


def first_inputs(robot, readings, twist, **changes):
    """The gyro, the gravity and the twist that a network gets, which hands them on as its actions."""
    weight = np.zeros((51, 14))
    weight[[*range(6), 48, 49, 50], range(9)] = 1.0
    policy = on_robot(Policy(linear_policy(weight, metadata=mjlab_metadata(51, **changes)), "theirs.onnx"), robot)
    loop = ControlLoop(policy, [False])
    loop.tick(Readings(*(r[None] for r in readings), *np.zeros((2, 1, 14)), np.array([[7.4]])), {"twist": twist})
    return loop.chain.last_action[0, :9].reshape(3, 3)


def in_another_root(folder, quaternion):
    """The Microduck with an askew gyro, inside a root body whose axes are turned."""
    spec = mujoco.MjSpec.from_file(str(edited(folder, ASKEW, GYRO, ("<keyframe>.*</keyframe>", ""))))
    root = spec.worldbody.first_body()
    children = [*root.bodies, *root.geoms, *root.sites]
    frame = root.add_frame(quat=np.multiply(quaternion, (1, -1, -1, -1)))
    for child in children:
        child.set_frame(frame)
    root.quat = quaternion
    spec.compile()
    (folder / "turned.xml").write_text(spec.to_xml())
    return folder / "turned.xml"


@pytest.mark.parametrize("root", [(1.0, 0, 0, 0), (0.5**0.5, 0, 0, 0.5**0.5), (0.5**0.5, 0.5**0.5, 0, 0)])
def test_it_gets_what_mujocos_sensors_give_on_the_users_own_file(tmp_path, root):
    path = in_another_root(tmp_path, root)
    model, rng = mujoco.MjModel.from_xml_path(str(path)), np.random.default_rng(0)
    data = mujoco.MjData(model)
    mujoco.mj_forward(model, data)
    level = data.xmat[1].reshape(3, 3).copy()  # As built, the trunk's axes are the world's.
    data.qpos[3:7], data.qvel[3:6] = rng.normal(size=(2, 4))[0], rng.normal(size=3)
    mujoco.mj_forward(model, data)
    in_root, in_site = -data.xmat[1][6:], -data.site("imu").xmat[6:]
    readings, twist, robot = (level @ data.qvel[3:6], level @ in_root), np.array([0.1, 0.2, 0.3]), load(path)
    commanded = twist if root[1] else twist @ level

    np.testing.assert_allclose(first_inputs(robot, readings, twist), [data.sensordata, in_root, commanded], atol=1e-4)
    isaac = first_inputs(robot, readings, twist, observation_names=TERMS.replace("command", "velocity_commands"))
    np.testing.assert_allclose(isaac[:2], [data.qvel[3:6], in_root], atol=1e-4)
    names = TERMS.replace("base_", "imu_").replace("projected", "imu_projected")
    from_imu = first_inputs(robot, readings, twist, observation_names=names)
    np.testing.assert_allclose(from_imu[:2], [data.sensordata, in_site], atol=1e-4)


def test_of_two_gyros_that_differ_one_must_be_named(tmp_path):
    second = ('<site name="imu" ', '<site name="spare" quat="0 1 0 0"/><site name="imu" ')
    path = edited(tmp_path, second, ("<contact>", '<sensor><gyro site="imu"/><gyro site="spare"/></sensor><contact>'))
    readings = np.ones(3), np.array([0.0, 0, -1])
    with pytest.raises(InputError, match=r"gyros at imu, spare.*robot\.imu=SITE"):
        first_inputs(load(path), readings, np.zeros(3))
    for robot, changes in ((load(path, imu="spare"), {}), (load(path), {"imu_site": "spare"})):
        np.testing.assert_allclose(first_inputs(robot, readings, np.zeros(3), **changes)[0], [1, -1, -1], atol=1e-6)


def walker_with_history_and_turned_gyro(**changes):
    """It is the shipped walker on the newest of three ticks, with an IMU that is upside down."""
    before, start = np.zeros((183, 61)), 0
    for size in (3, 3, 14, 14, 14, 3, 4, 6):
        before[3 * start + 2 * size :][:size, start : start + size] = np.eye(size)
        start += size
    before[:, 1:3] *= -1
    return rewrapped_walker(before, observation_terms_history_length=",".join(["3.000"] * 8), **changes)


def upside_down(folder):
    return edited(folder, ('<site name="imu" ', '<site name="imu" quat="0 1 0 0" '), GYRO)


def test_the_walker_with_a_history_a_turned_gyro_and_a_joint_too_many_walks_as_it_does_plain(tmp_path):
    exact = Policy.load("velocity").interface.home
    content = walker_with_history_and_turned_gyro(**WITH_TAIL | {"default_joint_pos": ",".join(map(str, [0, *exact]))})
    plain, theirs = walk(rewrapped_walker()), walk(content, [f"robot.path={upside_down(tmp_path)}"])
    assert plain.twist[25:, 0, 0].mean() > 0.1
    np.testing.assert_allclose(theirs.joint_pos[:25], plain.joint_pos[:25], atol=1e-3)


@pytest.mark.parametrize("scales", [10, 14])
@pytest.mark.parametrize("seen", [LEGS, list(range(14))])
def test_a_policy_for_the_legs_is_one_for_all_joints_that_holds_the_head_at_home(seen, scales):
    used = [*range(6), *np.add(6, seen), *np.add(20, seen), *np.add(34, LEGS), 48, 49, 50]
    weight, scale = np.zeros((51, 14)), np.linspace(0.3, 1.6, 14)
    weight[np.ix_(used, LEGS)] = np.random.default_rng(0).normal(size=(len(used), 10)) * 0.02
    whole, part = (",".join(map(str, values)) for values in (scale, scale[LEGS] if scales == 10 else scale))
    expected = walk(linear_policy(weight, metadata=mjlab_metadata(51, action_scale=whole)), seconds=0.3)
    theirs = walk(linear_policy(weight[used][:, LEGS], metadata=mjlab_metadata(51, action_scale=part)), seconds=0.3)
    assert np.abs(expected.action).max() > 0.02
    np.testing.assert_allclose(theirs.joint_pos, expected.joint_pos, atol=1e-4)


def test_a_joint_without_a_servo_is_seen_in_simulation_and_refused_for_a_robot(tmp_path, capsys):
    weight = np.zeros((53, 14))
    weight[6, 7] = 1.0  # The head turns by the tail's angle.
    content = linear_policy(weight, metadata=mjlab_metadata(51, **WITH_TAIL))
    path = edited(tmp_path, TAIL, TAIL_AT_HOME)
    overrides = [f"robot.path={path}", f"robot.joints=[{','.join(JOINTS)}]"]
    trace = walk(content, overrides, seconds=0.3)
    tail = trace.qpos[
        :, 0, conditions_for(Policy(content, "p"), overrides).checked_robot().model.joint("tail").qposadr[0]
    ]
    assert np.abs(tail).max() > 0.02
    np.testing.assert_allclose(trace.action[1:, 0, 8], tail[:-1], atol=1e-5)

    (tmp_path / "theirs.onnx").write_bytes(content)
    assert (
        main(["export", str(tmp_path / "theirs.onnx"), *overrides, "--for", "drive", "--out", str(tmp_path / "b")]) == 2
    )
    assert "tail, which no servo measures" in capsys.readouterr().err


def test_a_listed_joint_that_it_does_not_use_is_held_if_it_has_a_servo_and_is_named(tmp_path):
    policy = Policy(rewrapped_walker(**WITH_TAIL), "theirs.onnx")
    assert "Held at home: tail." in on_robot(policy, load(edited(tmp_path, TAIL, TAIL_AT_HOME))).notes[-1]
    assert "Not used: tail." in on_robot(policy, load()).notes[-1]


def test_joints_that_cannot_be_told_are_asked_for_and_the_answer_is_taken():
    weight, chosen = np.zeros((48, 13)), JOINTS[:0:-1]
    with pytest.raises(InputError, match=r"13 outputs.*14 joints.*action_joint_names"):
        on_robot(Policy(linear_policy(weight), "theirs.onnx"), load())
    metadata = mjlab_metadata(51, action_joint_names=",".join(chosen))
    policy = on_robot(Policy(linear_policy(weight, np.arange(1, 14), metadata=metadata), "theirs.onnx"), load())
    np.testing.assert_array_equal(policy(np.zeros((1, 51)))[0], [0, *range(13, 0, -1)])


def test_joints_that_the_profile_holds_are_the_policys_if_it_uses_them():
    plain, theirs = walk(rewrapped_walker(), seconds=0.3), walk(rewrapped_walker(), ["robot.held=[head_*]"], 0.3)
    np.testing.assert_allclose(theirs.qpos[:5], plain.qpos[:5], atol=0.02)
    assert np.abs(theirs.action[..., 6:9]).max() > 0


def test_the_profiles_held_joints_tell_which_it_does_not_drive():
    trace = walk(linear_policy(np.zeros((48, 13)), 0.2 * np.eye(13)[7]), ["robot.held=[head_yaw]"], 0.3)
    assert trace.joint_pos[-1, 0, 7] == pytest.approx(0.2, abs=0.06)  # head_roll, which follows head_yaw


def test_an_input_that_can_be_read_in_two_ways_is_asked_about():
    extra = {"joint_names": ",".join(["a", "b", *JOINTS]), "default_joint_pos": ",".join(map(str, [0, 0, *HOME]))}
    policy = Policy(linear_policy(np.zeros((55, 14)), metadata=mjlab_metadata(51, **extra)), "theirs.onnx")
    with pytest.raises(InputError, match="14 joints and twist, head_command or 16 joints and twist"):
        on_robot(policy, load())


@pytest.fixture
def short_scorecard(monkeypatch):
    def standing(bench, policy, brief):
        ticks = len(bench.run(policy, lambda _: {}, np.array([False]), 0.2).height)
        return {"checks": [Check("ticks", ticks, 100)], "verdict": "standing", "cost": 0, "summary": {"ticks": ticks}}

    monkeypatch.setattr("sim2real.evaluate.scorecard.SCORECARDS", {"velocity": standing})


@pytest.mark.parametrize(
    ("metadata", "overrides", "ticks", "said"),
    [
        ({}, [], 10, "50 Hz, the robot's rate"),
        ({}, ["robot.control_hz=100"], 20, "100 Hz, the robot's rate"),
        ({"control_dt": "0.03999999910593033"}, [], 5, "25 Hz, as its metadata says"),
        ({"control_hz": "60"}, [], 12, "60 Hz, as its metadata says"),
    ],
)
def test_it_is_judged_at_its_rate_and_the_scorecard_says_whence(short_scorecard, metadata, overrides, ticks, said):
    policy = Policy(rewrapped_walker(**metadata), "theirs.onnx")
    card = evaluate(policy, Bench(conditions_for(policy, overrides)))
    assert card["summary"]["ticks"] == ticks and any(said in warning for warning in card["warnings"])


def test_a_robot_at_another_rate_than_the_metadatas_is_refused():
    with pytest.raises(InputError, match="runs at 25 Hz, and the robot at 100 Hz"):
        walk(rewrapped_walker(control_dt="0.04"), ["robot.control_hz=100"])


def test_drive_refuses_the_bare_file_and_runs_its_bundle_as_it_was_judged(
    tmp_path, capsys, short_scorecard, monkeypatch
):
    monkeypatch.setattr("sim2real.deploy.hardware.drive.EASE_TIME", 0.3)
    (path := tmp_path / "theirs.onnx").write_bytes(walker_with_history_and_turned_gyro(**WITH_TAIL))
    export = [
        "export",
        str(path),
        f"robot.path={upside_down(tmp_path)}",
        "--no-preview",
        "--out",
        str(tmp_path / "out"),
    ]
    assert main(export) == 2
    assert main([*export, "--for", "drive"]) == 0
    assert json.loads((tmp_path / "out" / "manifest.json").read_text())["obs_len"] == 183
    with connected(virtual_robot(), tmp_path) as rig:
        assert rig.drive(policy=path, seconds=0.2) == 2
        assert "does not say its control rate, nor the axes of its gyro" in capsys.readouterr().err
        assert rig.drive("--record", tmp_path / "log", policy=tmp_path / "out", seconds=0.2) == 0

    walker, action = Policy.load("velocity"), np.zeros(14)
    for row in rows(tmp_path / "log")[:10]:
        sensed = [row["gyro_b"], row["gravity_b"], np.subtract(row["joint_pos"], HOME), row["joint_vel"]]
        action = walker(np.hstack([*sensed, action, row["twist"], [0] * 10])[None])[0]
        np.testing.assert_allclose(row["targets"], (HOME + action).clip(*walker.interface.target_bounds), atol=2e-3)
    assert row["tick"] == 9
