"""A user's MJCF becomes the same robot however it was written, or is refused with the cause."""

import mujoco
import numpy as np
import pytest
from robot_files import MICRODUCK, cad_export, edited, load

from sim2real.errors import InputError
from sim2real.physics.engines.aba import unsupported_features
from sim2real.robot.mirror import side_pairs

NO_KEYS = ("<keyframe>.*</keyframe>", "")
SIDES = ("left", "right")
HEAD = ("neck_pitch", "head_pitch", "head_yaw", "head_roll")


def at_home(robot):
    data = mujoco.MjData(robot.model)
    data.qpos[:] = robot.home_qpos
    mujoco.mj_forward(robot.model, data)
    return data


def inertia_at_home(robot):
    """The mass matrix of the trunk and the servos, without armature."""
    matrix = np.zeros((robot.model.nv, robot.model.nv))
    mujoco.mj_fullM(robot.model, at_home(robot), matrix)
    dofs = [*range(6), *robot.dof_index]
    return (matrix - np.diag(robot.model.dof_armature))[np.ix_(dofs, dofs)]


def assert_is_the_microduck(robot):
    duck = load()
    assert (robot.joints, robot.config.head_joints) == (duck.joints, HEAD)
    assert (robot.mirror, robot.foot_mirror) == (duck.mirror, duck.foot_mirror)
    np.testing.assert_allclose(robot.home, duck.home)
    np.testing.assert_allclose(robot.home_qpos[:7], duck.home_qpos[:7], atol=2e-5)
    np.testing.assert_allclose(inertia_at_home(robot), inertia_at_home(duck), atol=1e-8)


def test_the_microduck_is_inferred_as_its_daemon_has_it():
    duck = load()
    assert (duck.config.feet, duck.config.head_joints, duck.imu_site) == (("left_foot", "right_foot"), HEAD, "imu")
    assert duck.mirror.source == (9, 10, 11, 12, 13, 5, 6, 7, 8, 0, 1, 2, 3, 4)
    assert duck.mirror.sign == (-1,) * 5 + (1, 1) + (-1,) * 7
    np.testing.assert_array_equal(duck.home_qpos, mujoco.MjModel.from_xml_path(str(MICRODUCK)).key("home").qpos)


@pytest.mark.parametrize(
    ("root_turn", "heading"), [((1, 0, 0, 0), 0.0), ((1, 1, 0, 0), np.pi / 2), ((0.3, -0.5, 0.7, 0.4), np.pi)]
)
def test_a_cad_export_is_the_same_robot(tmp_path, root_turn, heading):
    robot = load(cad_export(tmp_path, root_turn, heading=heading))
    assert_is_the_microduck(robot)
    assert (robot.config.feet, robot.imu_site, robot.model.nu) == (("pied_l", "pied_r"), "capteur", 0)
    feet = [at_home(r).site_xpos[r.foot_sites] for r in (robot, load())]
    np.testing.assert_allclose(*feet, atol=2e-5)
    floor, option = robot.model.geom("floor"), robot.model.opt
    assert (floor.bodyid[0], floor.pos[2], floor.friction[0]) == (0, 0, 0.6)
    assert (option.iterations, option.impratio, option.cone) == (100, 1, mujoco.mjtCone.mjCONE_PYRAMIDAL.value)


def test_an_origin_far_from_the_trunk_moves_into_it_and_no_part_moves(tmp_path):
    robot, duck = load(cad_export(tmp_path, (1, 0, 1, 0), root_shift=(0.0, 0.06, -0.117))), load()
    data, wanted = at_home(robot), at_home(duck)
    shift = data.xanchor[1] - wanted.xanchor[1]
    np.testing.assert_allclose(data.xipos[1:] - shift, wanted.xipos[1:], atol=1e-9)
    np.testing.assert_allclose(shift[1:], 0, atol=2e-5)
    assert robot.home_qpos[2] == pytest.approx(wanted.xipos[1, 2], abs=2e-5)
    assert robot.mirror == duck.mirror


def test_a_bare_export_gets_a_floor_sole_sites_and_the_home_of_its_kind(tmp_path):
    robot = load(cad_export(tmp_path, sites=False).with_name("robot.xml"))
    assert_is_the_microduck(robot)
    # The middle of each sole, from the CAD figures.
    soles = [(0.00692, 0.04202, 0), (0.00692, -0.04202, 0)]
    np.testing.assert_allclose(at_home(robot).site_xpos[robot.foot_sites], soles, atol=1e-4)
    assert robot.model.geom("floor").contype[0] == 1


def test_another_build_with_the_same_names_keeps_its_own_pose(tmp_path):
    robot = load(edited(tmp_path, NO_KEYS, (r'0.026 -0.042"', '0.026 -0.09"')))
    assert not robot.home.any()


def test_a_massless_base_takes_the_mass_of_the_trunk_welded_to_it(tmp_path):
    split = ('<freejoint name="root"/>', '<freejoint name="root"/><body name="shell">')
    robot = load(edited(tmp_path, split, ("</worldbody>", "</body></worldbody>")))
    assert_is_the_microduck(robot)
    assert robot.model.body_mass[robot.base_body] == pytest.approx(0.199224)


def test_a_loop_closed_on_a_turned_trunk_stays_closed(tmp_path):
    scene = cad_export(tmp_path, (1, 1, 0, 0))
    loop = '<equality><connect body1="part_1" body2="part_3" anchor="0.01 0.02 0.03"/></equality><keyframe>'
    robot = load(edited(tmp_path, ("<keyframe>", loop), source=scene))
    written = mujoco.MjModel.from_xml_path(str(tmp_path / "edited.xml"))
    np.testing.assert_allclose(robot.model.eq_data[0, 3:6], written.eq_data[0, 3:6], atol=1e-9)


@pytest.mark.parametrize("play", ["passive_{}_backlash", "{}_backlash", "jeu_{}"])
def test_the_files_own_backlash_is_used_once_or_not_at_all(tmp_path, play):
    scene = cad_export(tmp_path, play=play)
    loose, tight = load(scene, backlash=True), load(scene)
    assert (loose.model.nv, tight.model.nv) == (34, 20)
    np.testing.assert_array_equal(loose.play_dof_index, loose.dof_index + 1)
    np.testing.assert_array_equal(loose.model.dof_armature[loose.play_dof_index], 0.003)
    assert_is_the_microduck(loose)
    assert_is_the_microduck(tight)


def test_a_passive_spring_on_a_servos_axis_is_not_taken_for_play(tmp_path):
    spring = r'\1<joint name="passive_spring" axis="-1 0 0" range="-0.5 0.5" stiffness="2" armature="0.001"/>'
    robot = load(edited(tmp_path, NO_KEYS, ('(<joint name="head_roll"[^>]*>)', spring)), backlash=True)
    assert robot.model.nv == 35
    np.testing.assert_array_equal(robot.model.joint("passive_spring").range, (-0.5, 0.5))


def test_pairs_with_the_floor_keep_their_physics_as_plain_geoms(tmp_path):
    pairs = "".join(f'<pair geom1="sol" geom2="{side}_sole" friction="0.4 0.4" solref="0.03 1"/>' for side in SIDES)
    path = edited(
        tmp_path,
        ("<site size", '<geom contype="0" conaffinity="0"/><site size'),
        ("<worldbody>", '<worldbody><geom name="sol" type="plane" size="0 0 1"/>'),
        ("<contact>", f'<contact>{pairs}<pair geom1="left_sole" geom2="right_sole"/>'),
    )
    robot, contacts = load(path), []
    for model in (robot.model, mujoco.MjModel.from_xml_path(str(path))):
        data = mujoco.MjData(model)
        data.qpos[:] = robot.home_qpos - 0.001 * (np.arange(21) == 2)
        mujoco.mj_forward(model, data)
        contacts.append(np.column_stack([getattr(data.contact, key) for key in ("pos", "dim", "friction", "solref")]))
    assert (len(contacts[0]), robot.model.npair, unsupported_features(robot.model)) == (8, 1, [])
    np.testing.assert_allclose(*contacts)


def test_play_follows_its_own_hinge_on_a_body_with_two(tmp_path):
    second = ('(<joint name="head_roll"[^>]*>)', r'\1<joint name="head_nod" axis="0 1 0" range="-0.2 0.3"/>')
    robot = load(edited(tmp_path, NO_KEYS, second), backlash=True)
    data = at_home(robot)
    np.testing.assert_array_equal(robot.play_dof_index, robot.dof_index + 1)
    np.testing.assert_allclose(data.xaxis[robot.play_dof_index - 5], data.xaxis[robot.dof_index - 5], atol=1e-12)
    np.testing.assert_array_equal(robot.model.joint("head_nod").range, (-0.2, 0.3))


def test_a_light_damped_tail_turns_as_with_mujocos_implicit_damping(tmp_path):
    tail = '<joint name="passive_tail" type="ball" damping="0.01"/><geom size="0.005" mass="0.005" pos="-0.01 0 0"/>'
    file = edited(tmp_path, NO_KEYS, ('<site name="imu"', f'<body pos="-0.1 0 0.03">{tail}</body><site name="imu"'))
    written, speeds = mujoco.MjModel.from_xml_path(str(file)), []
    written.opt.timestep, written.opt.disableflags = 0.005, 0
    for model in (written, load(file).model):
        model.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_CONSTRAINT.value
        model.opt.gravity = 0
        data = mujoco.MjData(model)
        data.joint("passive_tail").qfrc_applied = (0, 0.001, 0)
        mujoco.mj_step(model, data, 2)
        speeds.append(data.joint("passive_tail").qvel[1])
    assert speeds[0] == pytest.approx(0.001 / 0.01, rel=0.01)
    assert speeds[1] == pytest.approx(speeds[0], rel=1e-3)


def test_passive_and_undriven_joints_get_no_servo(tmp_path):
    tail = '<body name="{0}"><joint name="{0}" damping="1e-5"/><geom size="0.01" contype="0" conaffinity="0"/></body>'
    scene = cad_export(tmp_path)
    extra = ("<freejoint />", "<freejoint />" + tail.format("passive_tail") + tail.format("antenna"))
    robot = load(edited(tmp_path, extra, source=scene.with_name("robot.xml")), backlash=True)
    assert robot.joints == load().joints
    assert robot.model.nv == 36


@pytest.mark.parametrize(
    ("name", "encoding"), [("scène 2.xml", "utf-8-sig"), ("SCENE.XML", "utf-8"), ("scene.mjcf", "utf-16")]
)
def test_files_as_windows_saves_them(tmp_path, monkeypatch, name, encoding):
    scene = cad_export(tmp_path / "mes modèles")
    part = scene.with_name("robot.xml")
    part.write_text(part.read_text().replace("><", ">\n<"), "utf-8-sig", newline="\r\n")
    scene.with_name(name).write_text("<!-- modèle -->\n" + scene.read_text(), encoding, newline="\r\n")
    monkeypatch.chdir(tmp_path)
    assert_is_the_microduck(load(f"mes modèles/{name}"))


def test_every_inference_can_be_overridden(tmp_path):
    order = load().joints[::-1]
    pairs = {name: "-" + name.replace("left", "right") for name in order if "right" not in name}
    robot = load(
        joints=order,
        home={"*_knee": 0.1, "right_knee": -0.1},
        feet=["right_sole", "left_foot"],
        head_joints=["head_yaw"],
        forward="-x",
        mirror=pairs,
    )
    assert robot.joints == order
    assert dict(zip(order, robot.home, strict=True)) == dict.fromkeys(order, 0) | {"left_knee": 0.1, "right_knee": -0.1}
    assert [robot.model.body(body).name for body in robot.foot_bodies] == ["right_foot", "left_foot"]
    assert robot.head_slots.tolist() == [6]
    assert robot.mirror.sign == (-1,) * 14
    assert at_home(robot).site("beak_tip").xpos[0] < 0
    assert at_home(robot).site_xpos[robot.foot_sites, 2] == pytest.approx(0, abs=1e-9)


def test_a_named_imu_gives_the_trunk_its_axes(tmp_path):
    path = edited(tmp_path, ('<site name="imu"', '<site name="imu" euler="0 1.6707963 0"'))
    assert load(path).home_qpos[3:7] == pytest.approx((1, 0, 0, 0))
    assert load(path, imu="imu").home_qpos[3:7] == pytest.approx((np.cos(0.05), 0, np.sin(0.05), 0), abs=1e-6)


def test_the_mirror_map_matches_mirrored_physics(tmp_path):
    """Turning a joint moves a foot as the reflection of what turning its image does to the other foot."""
    robot = load(cad_export(tmp_path, (0.3, -0.5, 0.7, 0.4)))
    offsets = np.random.default_rng(0).uniform(-0.3, 0.3, 14)
    feet = []
    for change in (offsets, offsets[list(robot.mirror.source)] * robot.mirror.sign):
        data = at_home(robot)
        data.qpos[robot.qpos_index] += change
        mujoco.mj_kinematics(robot.model, data)
        feet.append(data.site_xpos[robot.foot_sites].copy())
    np.testing.assert_allclose(feet[0], feet[1][list(robot.foot_mirror.source)] * (1, -1, 1), atol=1e-6)


def test_sides_are_read_from_usual_spellings():
    pairs = [("left_knee", "right_knee"), ("FL_hip", "FR_hip"), ("RL_hip", "RR_hip"), ("LH_HAA", "RH_HAA")]
    pairs += [("l_sho", "r_sho"), ("LKnee", "RKnee"), ("hl_kn", "hr_kn"), ("leg_l", "leg_r")]
    assert side_pairs([name for pair in pairs for name in pair] + ["roll", "rorl", "neck"]) == pairs


@pytest.mark.parametrize(
    ("edits", "settings", "message"),
    [
        ([('mass="0.0215844"', 'mass="0"')], {}, "'left_shin' .*zero mass.*<inertial>"),
        ([('mass="0.0215844"', 'mass="1e-9"')], {}, "_shin' has zero mass.*material"),
        ([("5.25056e-06 4.33925e-06", "5.25056e-03 4.33925e-06")], {}, "'left_shin' has an inertia.*Mend"),
        (
            [
                ("<asset>", '<asset><mesh file="parts/leg.stl"/>'),
                ("<freejoint", '<geom type="mesh" mesh="leg"/><freejoint'),
            ],
            {},
            "meshes are missing from .*: parts/leg.stl. Put them",
        ),
        ([("<asset>", '<include file="legs.xml"/><asset>')], {}, "included file 'legs.xml' is missing"),
        ([("</mujoco>", "")], {}, "cannot load.*Mend"),
        ([("<keyframe>", '<actuator><motor joint="left_kne"/></actuator><keyframe>')], {}, "Closest: 'left_knee'"),
        ([('name="left_knee"', "")], {}, "body 'left_shin' has no name"),
        ([('<key name="home"', '<key name="a"/><key name="b"')], {}, "keyframes a, b .* robot.home=NAME"),
        ([("<worldbody>", '<worldbody><body name="ball"><freejoint/><geom size="1"/></body>'), NO_KEYS], {}, "'ball'"),
        ([], {"head_joints": ["head_yav"]}, "Unknown joint in robot.head_joints 'head_yav'. Closest: 'head_yaw'"),
        ([], {"joints": ["left_kne"]}, "Closest: 'left_knee'"),
        ([], {"joints": ["left_knee"] * 2}, "twice"),
        ([], {"home": {"left_kne": 1}}, "Closest: 'left_knee'"),
        ([], {"home": [1]}, "keyframe's name, or angles"),
        ([], {"home": "hom"}, "Closest: 'home'"),
        ([], {"feet": ["left_fot"]}, "Closest: 'left_foot'"),
        ([], {"feet": ["left_hip_yaw_link"]}, "no shape that can touch"),
        ([], {"feet": ["left_foot", "left_sole"]}, "one link twice"),
        ([], {"imu": "beak_tip"}, "not fixed to the trunk"),
        ([], {"mirror": {"left_knee": "-right_kne"}}, "Closest: 'right_knee'"),
        ([], {"mirror": {"left_knee": "-right_knee"}}, "leaves out left_hip_yaw"),
    ],
)
def test_faults_are_named_with_a_remedy(tmp_path, edits, settings, message):
    with pytest.raises(InputError, match=message) as raised:
        load(edited(tmp_path, *edits), **settings)
    assert "\n" not in str(raised.value)


def test_a_mesh_that_is_a_pointer_is_named_and_one_in_another_case_is_found(tmp_path):
    scene = cad_export(tmp_path)
    mesh = tmp_path / "assets" / "sole.stl"
    mesh.rename(mesh := mesh.with_name("Sole.STL"))
    assert_is_the_microduck(load(scene))
    mesh.write_text("version https://git-lfs.github.com/spec/v1\n" * 3)
    with pytest.raises(InputError, match=r"cannot be read: .*sole.stl.*git lfs pull"):
        load(scene)
