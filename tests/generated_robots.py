"""Three robots that the recipe was not made on, from boxes and spheres with the sizes and masses of their kinds."""

from dataclasses import dataclass
from xml.etree.ElementTree import Element, SubElement, indent, tostring

X, Y, Z = (1, 0, 0), (0, 1, 0), (0, 0, 1)
SIDES = {"left": 1, "right": -1}


@dataclass
class Link:
    """A uniform box on a hinge that has the link's name. Lengths are in metres, in the axes of the trunk."""

    name: str
    parent: str | None
    origin: tuple  # of the hinge, from the parent's
    axis: tuple | None
    limits: tuple | None
    mass: float
    sides: tuple
    centre: tuple = (0, 0, 0)
    solid: bool = True
    ball: float = 0.0  # the radius of a round foot at the end of the box
    home: float = 0.0

    @property
    def inertia(self):
        x, y, z = (self.mass * side**2 / 12 for side in self.sides)
        return y + z, x + z, x + y


def _chain(prefix, links):
    """Each of `links` hangs from the one before, and the first from the trunk."""
    parent = "trunk"
    for link in links:
        link.name, link.parent = f"{prefix}_{link.name}", parent
        parent = link.name
    return links


def _leg(side, hip, bone, width, servo, sole, bend):
    """Six joints. The hip's roll and pitch axes cross, and so do the ankle's. `servo` is the mass of one."""
    y, block, ankle = SIDES[side], (1.3 * width, width, width), sole[2] + width / 2 + 0.005
    long, middle = (width, width, bone - width), (0, 0, -bone / 2)
    foot = (0, y * sole[1] / 10, sole[2] / 2 - ankle)
    links = [
        Link("hip_yaw", None, (0, y * hip[1], hip[2]), Z, (-0.7, 0.7), 0.3 * servo, block, solid=False),
        Link("hip_roll", None, (0, 0, -width), X, (-0.5, 0.5), 2.2 * servo, block, solid=False),
        Link("hip_pitch", None, (0, 0, 0), Y, (-1.6, 0.8), 1.5 * servo, long, middle, home=-bend),
        Link("knee", None, (0, 0, -bone), Y, (-0.05, 2.2), 0.5 * servo, long, middle, home=2 * bend),
        Link("ankle_pitch", None, (0, 0, -bone), Y, (-1.2, 1.0), 2.2 * servo, block, solid=False, home=-bend),
        Link("ankle_roll", None, (0, 0, 0), X, (-0.5, 0.5), 0.8 * servo, sole, foot),
    ]
    return _chain(side, links)


def _arm(side):
    y, bone, middle = SIDES[side], (0.02, 0.02, 0.045), (0, 0, -0.035)
    out = tuple(sorted((-0.2 * y, 1.6 * y)))
    links = [
        Link("shoulder_pitch", None, (0, y * 0.06, 0.085), Y, (-2.5, 2.5), 0.006, (0.02,) * 3, solid=False),
        Link("shoulder_roll", None, (0, y * 0.015, 0), X, out, 0.045, bone, middle),
        Link("elbow", None, (0, 0, -0.065), Y, (-2.0, 0.2), 0.015, bone, middle),
    ]
    return _chain(side, links)


def humanoid():
    """1 kg and 28 cm, on 18 servos of the XL330's 18 g."""
    legs = [link for side in SIDES for link in _leg(side, (0, 0.033, 0), 0.06, 0.022, 0.018, (0.08, 0.045, 0.006), 0.4)]
    trunk = Link("trunk", None, (0, 0, 0), None, None, 0.598, (0.055, 0.09, 0.1), (0, 0, 0.055))
    return [trunk, *legs, *(link for side in SIDES for link in _arm(side))]


def biped():
    """4 kg, on 12 servos of the MX-64's 126 g."""
    legs = [link for side in SIDES for link in _leg(side, (0, 0.055, 0), 0.11, 0.04, 0.126, (0.13, 0.075, 0.01), 0.4)]
    return [Link("trunk", None, (0, 0, 0), None, None, 2.11, (0.11, 0.16, 0.16), (0, 0, 0.085)), *legs]


def quadruped():
    """12 kg, with bones of 21 cm and its motors at the hips."""
    links = [Link("trunk", None, (0, 0, 0), None, None, 5.2, (0.36, 0.11, 0.11))]
    for end, x in {"front": 1, "rear": -1}.items():
        for side, y in SIDES.items():
            thigh, shin = (0.035, 0.025, 0.17), (0.02, 0.02, 0.17)
            leg = [
                Link("hip_roll", None, (x * 0.19, y * 0.05, 0), X, (-0.8, 0.8), 0.6, (0.08,) * 3, solid=False),
                Link("hip_pitch", None, (0, y * 0.08, 0), Y, (-0.7, 3.0), 0.9, thigh, (0, 0, -0.07), home=0.8),
                Link("knee", None, (0, 0, -0.21), Y, (-2.7, -0.8), 0.2, shin, (0, 0, -0.105), ball=0.022, home=-1.6),
            ]
            links += _chain(f"{end}_{side}", leg)
    return links


def _add(parent, tag, **attributes):
    text = {k: " ".join(f"{x:.6g}" for x in v) if isinstance(v, tuple) else str(v) for k, v in attributes.items()}
    return SubElement(parent, tag, text)


def _text(root):
    indent(root)
    return tostring(root, "unicode")


def mjcf(links, **position):
    """With a home keyframe. `position` has the attributes of the joints' actuators, if the file is to have any."""
    root = Element("mujoco")
    _add(root, "compiler", angle="radian")
    bodies = {None: _add(root, "worldbody")}
    for link in links:
        body = bodies[link.name] = _add(bodies[link.parent], "body", name=link.name, pos=link.origin)
        _add(body, "inertial", pos=link.centre, mass=link.mass, diaginertia=link.inertia)
        if link.parent:
            rotor = {"armature": 0.01, "damping": 0.1, "frictionloss": 0.2} if position else {}
            _add(body, "joint", name=link.name, axis=link.axis, range=link.limits, **rotor)
        else:
            _add(body, "freejoint")
        solid = {} if link.solid else {"contype": 0, "conaffinity": 0}
        _add(body, "geom", type="box", size=tuple(side / 2 for side in link.sides), pos=link.centre, **solid)
        if link.ball:
            _add(body, "geom", size=link.ball, pos=(0, 0, 2 * link.centre[2]))
    actuators = _add(root, "actuator")
    for link in links[1:] if position else ():
        _add(actuators, "position", name=link.name, joint=link.name, **position)
    home = (0, 0, 0.5, 1, 0, 0, 0, *(link.home for link in links[1:]))
    _add(_add(root, "keyframe"), "key", name="home", qpos=home)
    return _text(root)


def urdf(links):
    """As exporters write one: no free joint, no floor and no home pose."""
    root = Element("robot", name="robot")
    for link in links:
        element = _add(root, "link", name=link.name)
        inertial = _add(element, "inertial")
        _add(inertial, "origin", xyz=link.centre)
        _add(inertial, "mass", value=link.mass)
        _add(inertial, "inertia", ixy=0, ixz=0, iyz=0, **dict(zip(("ixx", "iyy", "izz"), link.inertia, strict=True)))
        for use in ("visual", "collision") if link.solid else ("visual",):
            shape = _add(element, use)
            _add(shape, "origin", xyz=link.centre)
            _add(_add(shape, "geometry"), "box", size=link.sides)
    for link in links[1:]:
        joint = _add(root, "joint", name=link.name, type="revolute")
        _add(joint, "parent", link=link.parent)
        _add(joint, "child", link=link.name)
        _add(joint, "origin", xyz=link.origin)
        _add(joint, "axis", xyz=link.axis)
        _add(joint, "limit", lower=link.limits[0], upper=link.limits[1], effort=1, velocity=10)
    return _text(root)


def write_robots(folder):
    """Return the three files by name."""
    texts = {
        "humanoid.urdf": urdf(humanoid()),
        "biped.xml": mjcf(biped()),
        "quadruped.xml": mjcf(quadruped(), kp=60, kv=1.5, forcerange=(-24, 24)),
    }
    for name, text in texts.items():
        (folder / name).write_text(text)
    return {name.partition(".")[0]: folder / name for name in texts}
