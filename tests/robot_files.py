"""MJCF files for tests: the Microduck as a CAD tool would export it, and small edits of the shipped robots."""

import re
import struct
import xml.etree.ElementTree as ET

import mujoco
import numpy as np

from sim2real.robot import Robot, RobotConfig
from sim2real.shipped import asset

MICRODUCK = asset("robots", "microduck", "microduck.xml")
QUADRUPED = asset("robots", "quadruped", "quadruped.xml")
CORNERS = np.indices((2, 2, 2)).reshape(3, 8).T * 2 - 1
FACES = ("013", "032", "467", "475", "045", "051", "237", "276", "026", "064", "157", "173")


def load(path=MICRODUCK, backlash=False, **settings):
    return Robot(RobotConfig.parse({"path": str(path), **settings}), backlash)


def edited(folder, *edits, source=MICRODUCK):
    """`source` with each (regular expression, replacement) applied. Every one must match."""
    text = source.read_text()
    for pattern, replacement in edits:
        text, count = re.subn(pattern, replacement, text, flags=re.S)
        assert count, pattern
    (folder / "edited.xml").write_text(text)
    return folder / "edited.xml"


def numbers(values):
    return " ".join(repr(float(value)) for value in np.ravel(values))


def matrix(quaternion):
    result = np.empty(9)
    mujoco.mju_quat2Mat(result, np.array(quaternion) / np.linalg.norm(quaternion))
    return result.reshape(3, 3)


def quat(rotation):
    result = np.empty(4)
    mujoco.mju_mat2Quat(result, rotation.ravel())
    return numbers(result)


def write_box(path, half_sizes):
    corners = CORNERS * half_sizes
    faces = [struct.pack("<12fH", 0, 0, 0, *corners[list(map(int, face))].ravel(), 0) for face in FACES]
    path.write_bytes(bytes(80) + struct.pack("<I", len(faces)) + b"".join(faces))


def cad_export(folder, root_turn=(1, 0, 0, 0), root_shift=(0, 0, 0), heading=0.0, play=None, sites=True):
    """The Microduck with random link frames, other names, mesh soles and actuators, as robot.xml and scene.xml.

    `play` is the pattern of backlash hinges' names. The scene has a sunken floor and the keyframes.
    """
    model = mujoco.MjModel.from_xml_path(str(MICRODUCK))
    data, rng = mujoco.MjData(model), np.random.default_rng(0)
    mujoco.mj_kinematics(model, data)
    frames = {k: (matrix(rng.normal(size=4)), data.xpos[k] + rng.normal(size=3) * 0.02) for k in range(2, model.nbody)}
    frames |= {0: (np.eye(3), np.zeros(3)), 1: (matrix(root_turn), data.xpos[1] + root_shift)}

    def placed(body, position, rotation):
        axes, origin = frames[body]
        return {"pos": numbers((position - origin) @ axes), "quat": quat(axes.T @ rotation.reshape(3, 3))}

    (folder / "assets").mkdir(parents=True)
    write_box(folder / "assets" / "sole.stl", model.geom("left_sole").size)
    write_box(folder / "assets" / "shell.stl", np.full(3, 0.01))
    top = ET.fromstring(
        """<mujoco model="export"><compiler angle="radian" meshdir="assets" autolimits="true"/>
        <option cone="elliptic" impratio="100" iterations="1" ls_iterations="5" integrator="implicitfast"/>
        <default><geom contype="0" conaffinity="0"/><default class="duck">
          <joint frictionloss="0.1" armature="0.005" damping="0.6"/><position kp="50" dampratio="1"/>
          <default class="visual"><geom type="mesh" group="2"/></default>
          <default class="collision"><geom contype="1" conaffinity="1" group="3"/></default>
          <default class="play"><joint damping="0.02" frictionloss="0" armature="0.003" range="-0.01 0.01"/></default>
        </default></default>
        <asset><mesh file="sole.stl"/><mesh file="shell.stl"/></asset><worldbody/><actuator/></mujoco>"""
    )
    elements = {0: top.find("worldbody")}
    for k in range(1, model.nbody):
        parent, (axes, origin) = model.body_parentid[k], frames[k]
        body = elements[k] = ET.SubElement(elements[parent], "body", placed(parent, origin, axes), name=f"part_{k}")
        inertia = {"mass": numbers(model.body_mass[k]), "diaginertia": numbers(model.body_inertia[k])}
        ET.SubElement(body, "inertial", placed(k, data.xipos[k], data.ximat[k]) | inertia)
        ET.SubElement(body, "geom", {"class": "visual"}, mesh="shell")
    elements[1].set("childclass", "duck")
    ET.SubElement(elements[1], "freejoint")
    for j in rng.permutation(range(1, model.njnt)):
        k, name = model.jnt_bodyid[j], model.joint(j).name
        line = {"pos": placed(k, data.xanchor[j], np.eye(3))["pos"], "axis": numbers(data.xaxis[j] @ frames[k][0])}
        ET.SubElement(elements[k], "joint", line, name=name, range=numbers(model.jnt_range[j]))
        if play:
            ET.SubElement(elements[k], "joint", line | {"class": "play"}, name=play.format(name))
        ET.SubElement(top.find("actuator"), "position", {"class": "duck"}, name=name, joint=name)
    for side in ("left", "right"):
        g, s = model.geom(f"{side}_sole").id, model.site(f"{side}_foot").id
        k = model.geom_bodyid[g]
        sole = placed(k, data.geom_xpos[g], data.geom_xmat[g]) | {"class": "collision"}
        ET.SubElement(elements[k], "geom", sole, type="mesh", mesh="sole")
        if sites:
            ET.SubElement(elements[k], "site", placed(k, data.site_xpos[s], np.eye(3)), name=f"pied_{side[0]}")
    ET.SubElement(elements[1], "site", placed(1, data.site("imu").xpos, matrix((1, 0, 1, 0))), name="capteur")
    ET.SubElement(ET.SubElement(top, "sensor"), "gyro", site="capteur")
    ET.ElementTree(top).write(folder / "robot.xml")

    yaw = matrix((np.cos(heading / 2), 0, 0, np.sin(heading / 2)))
    base = f"{numbers(yaw @ frames[1][1] + (0.3, -0.2, 0.05))} {quat(yaw @ frames[1][0])}"
    angles = model.key("home").qpos[7:]
    angles = np.column_stack([angles, 0 * angles]) if play else angles
    (folder / "scene.xml").write_text(
        f"""<mujoco model="scene">
        <worldbody><body name="ground" pos="0 0 -0.1">
          <geom name="sol" type="plane" size="0 0 0.05" contype="1" friction="0.6"/>
        </body></worldbody>
        <include file="robot.xml"/>
        <keyframe>
          <key name="INIT"/><key name="STAND" qpos="{base} {numbers(angles)}" ctrl="{numbers(np.zeros(14))}"/>
          <key name="SIT" qpos="{base} {numbers(angles / 2)}"/>
        </keyframe></mujoco>"""
    )
    return folder / "scene.xml"


def humanoid_urdf(folder, root_rpy="0 0 0", extra="", knee="0 2.2", mass=1.0):
    """A humanoid with arms as a ROS package has it: a massless root, mesh soles, visuals that are not there, and an
    ankle whose two axes a massless link joins. `root_rpy` turns the whole robot in the file's world."""
    parts = ['<link name="base_link"/>']

    def add(name, parent, xyz, size=None, centre="0 0 0", kg=0.0, axis=None, limits="-1.5 1.5", rpy="0 0 0"):
        content, origin = "", f'<origin xyz="{centre}"/>'
        if size:
            x, y, z = (mass * kg / 12 * float(side) ** 2 for side in size.split())
            inertia = f'<inertia ixx="{y + z}" iyy="{x + z}" izz="{x + y}" ixy="0" ixz="0" iyz="0"/>'
            sole = '<mesh filename="package://bot_description/meshes/sole.STL" scale="0.001 0.001 0.001"/>'
            shape, looks = sole if "foot" in name else f'<box size="{size}"/>', f"package://bot/looks/{name}.dae"
            content = f"""<inertial>{origin}<mass value="{mass * kg}"/>{inertia}</inertial>
              <visual><geometry><mesh filename="{looks}"/></geometry><material name=""/></visual>
              <collision>{origin}<geometry>{shape}</geometry></collision>"""
        low, high = limits.split()
        parts.append(
            f"""<link name="{name}">{content}</link>
            <joint name="{name}_joint" type="{"revolute" if axis else "fixed"}">
              <parent link="{parent}"/><child link="{name}"/><origin xyz="{xyz}" rpy="{rpy}"/>
              <axis xyz="{axis or "0 0 0"}"/><limit lower="{low}" upper="{high}" effort="1" velocity="5"/>
            </joint>"""
        )
        return name

    torso = add("torso", "base_link", "0 0 0", "0.06 0.09 0.1", "-0.004 0 0.04", 0.4, rpy=root_rpy)
    add("imu_link", torso, "0 0 0.02", rpy="3.141592653589793 0 0")
    add("head", torso, "0 0 0.1", "0.04 0.04 0.04", "0 0 0.02", 0.06, "0 0 1")
    for side, y in (("l", 1), ("r", -1)):
        arm = add(f"{side}_shoulder", torso, f"0 {0.06 * y} 0.08", "0.02 0.02 0.05", "0 0 -0.025", 0.03, "0 1 0")
        add(f"{side}_elbow", arm, "0 0 -0.055", "0.02 0.02 0.05", "0.01 0 -0.025", 0.03, "0 1 0")
        link = add(f"{side}_hip_roll", torso, f"0 {0.03 * y} -0.025", "0.025 0.025 0.025", kg=0.04, axis="1 0 0")
        link = add(f"{side}_hip_pitch", link, "0 0 0", "0.02 0.02 0.08", "0 0 -0.02", 0.06, f"0 {y} 0")
        link = add(f"{side}_knee", link, "0 0 -0.06", "0.02 0.02 0.05", "0 0 -0.025", 0.06, "0 1 0", knee)
        link = add(f"{side}_ankle_pitch", link, "0 0 -0.06", axis="0 1 0")
        add(f"{side}_foot", link, "0 0 0", "0.07 0.04 0.01", "0.005 0 -0.015", 0.05, "1 0 0")
    for name in ("urdf", "meshes"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    write_box(folder / "meshes" / "sole.stl", np.array([35, 20, 5]))
    body = "\n".join([*parts, extra, '<gazebo><sensor:camera/><plugin filename="libcontrol.so"/></gazebo>'])
    (folder / "urdf" / "bot.urdf").write_text(f'<?xml version="1.0"?>\n<robot name="bot">\n{body}\n</robot>\n')
    return folder / "urdf" / "bot.urdf"
