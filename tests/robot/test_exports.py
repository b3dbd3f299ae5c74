"""Models as exporters write them: URDFs, no free joint, lost meshes, gears, and defaults that are not meant for us."""

import shutil

import mujoco
import numpy as np
import pinocchio
import pytest
import trimesh
from robot_files import MICRODUCK, QUADRUPED, cad_export, edited, humanoid_urdf, load

from sim2real.errors import InputError
from sim2real.physics.engines.aba import unsupported_features
from sim2real.robot.copy import ModelFiles
from sim2real.robot.geometry import posed
from sim2real.robot.home import bent_home
from sim2real.robot.scenery import Ball
from sim2real.robot.statics import holding_efforts

NO_KEYS = ("<keyframe>.*</keyframe>", "")
NO_FREE = ("<freejoint[^>]*>", "")


def follower(name, parent, leader, mass):
    return f"""<link name="{name}"><inertial><origin xyz="0.02 0 0"/><mass value="{mass}"/>
      <inertia ixx="1e-6" iyy="1e-6" izz="1e-6"/></inertial></link>
    <joint name="{name}" type="continuous"><parent link="{parent}"/><child link="{name}"/><axis xyz="0 1 0"/>
      <origin xyz="0.01 0 0" rpy="0.1 0.2 0.3"/><mimic joint="{leader}" multiplier="-2" offset="0.3"/></joint>"""


def centre_of_mass(robot):
    return np.average(posed(robot.model, robot.home_qpos).xipos, axis=0, weights=robot.model.body_mass)


def test_a_urdf_has_the_dynamics_that_pinocchio_reads_from_it(tmp_path):
    tilted = ('<inertial><origin xyz="0 0 -0.025"/>', '<inertial><origin xyz="0 0.004 -0.025" rpy="0.3 -0.5 1"/>')
    frames = ('<origin xyz="0 0 -0.055" rpy="0 0 0"/>', '<origin xyz="0 0 -0.055" rpy="0.2 0.4 -0.7"/>')
    file = edited(tmp_path, tilted, frames, ('ixy="0"', 'ixy="2e-7"'), source=humanoid_urdf(tmp_path))
    robot, theirs = load(file), pinocchio.buildModelFromUrdf(str(file))
    order = [theirs.joints[theirs.getJointId(name)].idx_v for name in robot.joints]
    angles, data = np.random.default_rng(0).uniform(0, 1, theirs.nq), mujoco.MjData(robot.model)
    data.qpos[robot.qpos_index] = angles[order]
    mujoco.mj_forward(robot.model, data)
    mujoco.mj_fullM(robot.model, data, ours := np.zeros((robot.model.nv, robot.model.nv)))
    expected = pinocchio.crba(theirs, theirs.createData(), angles)
    np.testing.assert_allclose(ours[6:, 6:], expected[np.ix_(order, order)], atol=5e-8)


@pytest.mark.parametrize(
    "rpy", ["0 0 0", "0 0 1.5707963267949", "-1.5707963267949 0 0", "0 1.5707963267949 0", "3.14159265358979 0 0"]
)
def test_a_urdf_stands_bent_and_balanced_however_it_lay(tmp_path, rpy):
    robot = load(humanoid_urdf(tmp_path, rpy))
    data, home = posed(robot.model, robot.home_qpos), dict(zip(robot.joints, robot.home, strict=True))
    assert robot.mass == pytest.approx(1.0, abs=1e-5) and unsupported_features(robot.model) == []
    assert (robot.config.feet, robot.config.head_joints) == (("l_foot", "r_foot"), ("head_joint",))
    assert robot.imu_site == "imu_link" and robot.mirror
    assert home["l_knee_joint"] == home["r_knee_joint"] == pytest.approx(0.8, abs=0.01)
    assert home["l_hip_pitch_joint"] == -home["r_hip_pitch_joint"] < -0.3
    np.testing.assert_allclose(data.xmat[robot.foot_bodies], [np.eye(3).ravel()] * 2, atol=2e-3)
    np.testing.assert_allclose(data.site_xpos[robot.foot_sites].mean(axis=0)[:2], centre_of_mass(robot)[:2], atol=3e-4)
    mujoco.mj_collision(robot.model, data)
    assert all(robot.model.geom("floor").id in contact.geom for contact in data.contact)


@pytest.mark.parametrize(
    ("limits", "low", "high"), [("-2.2 0", -0.81, -0.79), ("0 0", 0.79, 0.81), ("1 2.6", 1.3, 1.5)]
)
def test_a_knee_bends_the_way_that_its_limits_allow(tmp_path, limits, low, high):
    robot = load(humanoid_urdf(tmp_path, knee=limits))
    assert low < robot.home[robot.joints.index("l_knee_joint")] < high
    assert holding_efforts(robot)[1] < 1e-4


def test_a_quadruped_without_a_keyframe_gets_its_feet_level_under_its_weight(tmp_path):
    file = edited(tmp_path, NO_KEYS, NO_FREE, source=QUADRUPED)
    robot = load(file, home=bent_home(load(file)))
    feet = posed(robot.model, robot.home_qpos).site_xpos[robot.foot_sites]
    assert len(feet) == 4 and np.ptp(feet[:, 2]) < 3e-4 and robot.mirror
    assert feet[:, 0].mean() == pytest.approx(centre_of_mass(robot)[0], abs=3e-4)
    assert all(1.2 < abs(robot.home[j]) < 1.4 for j, name in enumerate(robot.joints) if "knee" in name)


def test_an_mjcf_without_a_free_joint_is_set_free_with_its_keyframe(tmp_path):
    robot = load(edited(tmp_path, NO_FREE, ('qpos="0 0 0.11718 1 0 0 0', 'qpos="')))
    np.testing.assert_allclose(robot.home_qpos, load().home_qpos, atol=1e-9)


def test_an_arm_stays_on_its_table(tmp_path):
    link = '<body pos="0 0 0.1"><joint name="{}"/><geom size="0.02"/>'
    text = f'<mujoco><worldbody><body><geom size="0.05"/>{link.format("a")}{link.format("b")}{"</body>" * 3}'
    (tmp_path / "arm.xml").write_text(f"{text}</worldbody></mujoco>")
    assert not load(tmp_path / "arm.xml").floating


def test_a_free_joint_does_not_inherit_the_servos_damping_unless_a_run_trained_so(tmp_path):
    defaults = ("<site size", '<joint damping="0.6" frictionloss="0.05" armature="0.028"/><site size')
    file = edited(tmp_path, defaults, ('<freejoint name="root"/>', '<joint name="root" type="free"/>'))
    model = load(file).model
    data = mujoco.MjData(model)
    data.qpos[2] = 10.0
    mujoco.mj_step(model, data, 100)
    assert data.qvel[2] == pytest.approx(-9.81 * 0.5, rel=1e-6)
    assert load(file, loader=1).model.dof_damping[0] == 0.6


def test_what_a_task_adds_has_none_of_the_robots_defaults(tmp_path):
    odd = 'contype="0" conaffinity="0" condim="6" friction="0.3" margin="0.001" solref="0.05 1"'
    pairs = '<pair geom1="left_sole" geom2="floor"/><pair geom1="right_sole" geom2="floor"/>'
    floor = ("<worldbody>", '<worldbody><geom name="floor" type="plane" size="0 0 1"/>')
    robot = load(
        edited(tmp_path, ("<site size", f"<geom {odd}/><site size"), floor, ("<contact>", f"<contact>{pairs}"))
    )
    ours, usual = robot.among(Ball()).model, load().among(Ball()).model
    for field in ("condim", "friction", "margin", "solref"):
        np.testing.assert_array_equal(getattr(ours.geom("ball"), field), getattr(usual.geom("ball"), field))
    for other in ("floor", "left_sole"):
        assert (
            ours.geom("ball").contype & ours.geom(other).conaffinity
            or ours.geom("ball").conaffinity & ours.geom(other).contype
        )


@pytest.mark.parametrize(
    ("leader", "mass", "held", "welded"),
    [
        ("head_joint", 0.003, [], True),
        ("l_elbow_joint", 0.05, ["*_elbow_joint"], True),
        ("l_elbow_joint", 0.05, [], False),
    ],
)
def test_a_follower_has_no_servo_and_is_fixed_where_walking_does_not_feel_it(tmp_path, leader, mass, held, welded):
    extra = follower("jaw", leader.removesuffix("_joint"), leader, mass)
    robot = load(file := humanoid_urdf(tmp_path, extra=extra), True, held=held, home={leader: 0.4})
    assert "jaw" not in robot.servos and (robot.welded, [*robot.gears]) == ((["jaw"], []) if welded else ([], ["jaw"]))
    assert (robot.model.neq, unsupported_features(robot.model)) == (0 if welded else 1, [])
    plain = load(edited(file.parent, ("<mimic[^>]*>", ""), source=file), home={leader: 0.4, "jaw": 0.3 - 2 * 0.4})
    np.testing.assert_allclose(*(posed(r.model, r.home_qpos).body("jaw").xipos for r in (robot, plain)), atol=1e-9)


def test_a_version_1_run_keeps_its_followers_servo_and_its_overlaps(tmp_path):
    gear = ("<contact>", '<equality><joint joint1="head_roll" joint2="head_yaw"/></equality><contact>')
    file = edited(tmp_path, gear, ("0.021667 0.015842", "0.021667 0.045"))
    old, new = load(file, loader=1), load(file)
    assert (len(old.joints), len(new.joints)) == (14, 13)
    assert old.model.nexclude == load().model.nexclude == new.model.nexclude - 1


def test_a_massless_link_between_two_joints_of_an_mjcf_loads(tmp_path):
    text = '<body name="cross"><joint name="tail_yaw"/><body><joint name="tail" axis="0 1 0"/><geom size="0.005"/>'
    robot = load(edited(tmp_path, NO_KEYS, ('<site name="imu"', f'{text}</body></body><site name="imu"')))
    assert len(robot.joints) == 16 and robot.model.body("cross").mass[0] < 1e-5


def test_missing_meshes_are_listed_together_and_looks_are_not_needed(tmp_path):
    scene = cad_export(tmp_path)
    whole = load(scene)
    (tmp_path / "assets" / "shell.stl").unlink()
    robot = load(scene)
    np.testing.assert_array_equal(robot.model.body_mass, whole.model.body_mass)
    assert "shell.stl" in robot.notes[0].message
    copied = ModelFiles(scene).write(tmp_path / "run")
    assert ModelFiles(copied).digest == ModelFiles(scene).digest and load(copied).joints == robot.joints
    (tmp_path / "assets" / "sole.stl").unlink()
    with pytest.raises(InputError, match=r"missing from .*assets: sole.stl, shell.stl. Put"):
        load(
            edited(
                tmp_path, ('class="visual" mesh', 'class="collision" type="mesh" mesh'), source=tmp_path / "robot.xml"
            )
        )


@pytest.mark.parametrize(
    "name",
    [
        "package:///meshes/sole.stl",
        "file:///home/cad/bot/meshes/sole.stl",
        r"C:\\cad\\meshes\\sole.stl",
        "meshes/sole.stl",
        "../meshes/sole.stl",
        "sole.stl",
    ],
)
def test_a_urdfs_meshes_are_found_and_copied_however_it_names_them(tmp_path, name):
    file = humanoid_urdf(tmp_path / "bot")
    usual = load(file)
    file = edited(file.parent, ("package://bot_description/meshes/sole.STL", name), source=file)
    files = ModelFiles(file)
    np.testing.assert_array_equal(load(file).home_qpos, usual.home_qpos)
    shutil.rmtree(tmp_path / "bot")
    copied = files.write(tmp_path / "run")
    assert ModelFiles(copied).digest == files.digest
    np.testing.assert_array_equal(load(copied).home_qpos, usual.home_qpos)


def test_a_urdf_with_a_collision_mesh_for_every_screw_stays_on_the_fast_engine(tmp_path):
    usual = load(file := humanoid_urdf(tmp_path))
    screw = '<collision><origin xyz="0.01 0 -0.015" rpy="0.1 0 0"/><geometry><mesh filename="sole.stl" scale="1e-4"/>'
    screws = f"{screw}</geometry></collision>" * 80
    robot = load(edited(file.parent, ('(<link name="._foot">)', rf"\1{screws}"), source=file))
    assert unsupported_features(robot.model) == [] and robot.model.ngeom == usual.model.ngeom
    np.testing.assert_allclose(robot.home_qpos, usual.home_qpos, atol=1e-7)


def test_an_ascii_stl_reads_like_a_binary_one(tmp_path):
    usual = load(file := humanoid_urdf(tmp_path))
    (tmp_path / "meshes" / "sole.stl").write_text(trimesh.creation.box((70, 40, 10)).export(file_type="stl_ascii"))
    np.testing.assert_allclose(load(file).home_qpos, usual.home_qpos, atol=1e-7)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (("</robot>", ""), "not valid XML .*line"),
        (("<gazebo>", '<xacro:leg side="l"/><gazebo>'), "xacro FILE"),
        (("<robot ", '<!DOCTYPE r [<!ENTITY a "b">]><sdf/><robot '), "begins with <sdf>"),
        (("<robot ", '<!DOCTYPE r [<!ENTITY a "b">]><robot '), "entity"),
        (('parent link="l_knee"', 'parent link="l_kne"'), "l_ankle_pitch_joint.*Closest: 'l_knee'"),
        (('<link name="head"', '<link name="torso"'), "2 links are called 'torso'"),
        (('parent link="base_link"', 'parent link="head"'), "form a loop"),
        (('value="0.4"', 'value="0,4"'), "link 'torso' has value=\"0,4\".*decimal point"),
        (('value="0.4"', 'value="nan"'), "link 'torso'.*finite"),
        (('value="0.05"', 'value="0"'), "'l_foot' moves but has zero mass"),
        (('lower="0" upper="2.2"', 'lower="2.2" upper="0"'), "l_knee_joint.*lower below upper"),
        (('type="revolute"', 'type="planar"'), "'head_joint' is of type 'planar'"),
        (("sole.STL", "gone.stl"), "missing from .*package://bot_description/meshes/gone.stl"),
        (("<gazebo>", "".join(f'<link name="{k}"/>' for k in range(2000)) + "<gazebo>"), "the limit is 1000"),
        (("<gazebo>", follower("jaw", "head", "neck", 0.1) + "<gazebo>"), "<mimic> of 'jaw'"),
        (("<gazebo>", follower("a", "head", "b", 0.1) + follower("b", "head", "a", 0.1) + "<gazebo>"), "circle"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_broken_urdf_gets_one_message(tmp_path, edit, message):
    with pytest.raises(InputError, match=message):
        load(edited(tmp_path, edit, source=humanoid_urdf(tmp_path)))


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (('qpos="0 0 0.11718 1 0 0 0', 'qpos="'), "keyframe 'home' has 14 positions.* free joint"),
        (("0.3490659 0.3490659 0 0", "0.3490659"), "keyframe 'home' has 18 positions"),
        (("<worldbody>", '<worldbody><replicate count="999"><replicate count="999"></replicate></replicate>'), "limit"),
        (("<asset>", '<asset><hfield name="h" nrow="99999" ncol="99999" size="1 1 1 1"/>'), "limit is 8192"),
        (('mass="0.199224"', 'mass="NaN"'), 'mass="NaN"'),
        (("^.*$", "solid part"), "has no XML"),
    ],
)
def test_a_broken_mjcf_gets_one_message(tmp_path, edit, message):
    with pytest.raises(InputError, match=message):
        load(edited(tmp_path, edit, source=MICRODUCK))
