"""Translates a URDF into MJCF. Links and joints keep their names, and each fixed link also gets a site of its name.

MuJoCo's own reader merges fixed links, drops the looks, and makes up a mass for a link that has none.
"""

import re
from collections import Counter
from pathlib import Path, PurePosixPath
from xml.etree.ElementTree import Element, SubElement, TreeBuilder, tostring
from xml.parsers import expat

import numpy as np
from scipy.spatial.transform import Rotation

from sim2real.errors import InputError, unknown
from sim2real.robot.findings import Finding, listed

MAX_LINKS = 1000
MAX_DEPTH = 90  # MuJoCo's XML parser stops at 100 nested elements.
POINT = 1e-3  # A link with a mass but no inertia has this radius of gyration [m].
JOINTS = {"revolute": "hinge", "continuous": "hinge", "prismatic": "slide", "spherical": "ball"}
_IGNORED = re.compile(r"<!--.*?(?:-->|\Z)|<\?.*?(?:\?>|\Z)", re.S)


def without_comments(text: str) -> str:
    """Without comments and declarations, which ROS's parser takes in forms that XML forbids. Lines stay in place."""
    return _IGNORED.sub(lambda found: "\n" * found[0].count("\n"), text)


def top_element(text: str) -> str:
    """The name of an XML text's first element: `robot` in a URDF, and `mujoco` in an MJCF."""
    return found[1] if (found := re.search(r"<([A-Za-z][\w:]*)", without_comments(text))) else ""


def translate(file: Path, text: str, notes: list[Finding]) -> str:
    """The MJCF of the URDF `text`. Its root is not yet free, and its meshes are named as the URDF has them."""
    try:
        return tostring(_Translation(_parsed(text), notes).mjcf, encoding="unicode")
    except InputError as error:
        raise InputError(f"{file}: {error}") from None


def _parsed(text: str) -> Element:
    def refuse_entity(*_: object) -> None:
        raise InputError("it declares an XML entity, which a URDF cannot have. Write its value out.")

    builder, parser = TreeBuilder(), expat.ParserCreate()  # Without namespaces: simulators' tags seldom declare theirs.
    parser.StartElementHandler, parser.EndElementHandler = builder.start, builder.end
    parser.EntityDeclHandler = refuse_entity
    try:
        parser.Parse(without_comments(text), True)
    except expat.ExpatError as error:
        raise InputError(f"it is not valid XML ({error}). Mend it, or export it again.") from None
    robot = builder.close()
    if any(element.tag.startswith("xacro:") or "${" in "".join(element.attrib.values()) for element in robot.iter()):
        raise InputError("it still has xacro macros. Expand them first: xacro FILE > robot.urdf.")
    return robot


def _numbers(element: Element | None, key: str, where: str, count: int = 1, default: str | None = None) -> np.ndarray:
    text = (element.get(key, "").strip() if element is not None else "") or default
    tag = "" if element is None else f" of <{element.tag}>"
    if text is None:
        raise InputError(f"{where} lacks the attribute {key}{tag}. Add it.")
    try:
        values = np.array([float(word) for word in text.split()])
    except ValueError:
        values = np.zeros(0)
    if len(values) != count or not (np.abs(values) < 1e30).all():
        wanted = "one finite number" if count == 1 else f"{count} finite numbers with spaces between them"
        raise InputError(f'{where} has {key}="{text:.60}"{tag}. Write {wanted}, with a decimal point.')
    return values


def _text(values: object) -> str:
    return " ".join(repr(float(value)) for value in np.ravel(np.asarray(values)))


def _origin(element: Element, where: str) -> tuple[np.ndarray, Rotation]:
    position, angles = (_numbers(element.find("origin"), key, where, 3, "0 0 0") for key in ("xyz", "rpy"))
    return position, Rotation.from_euler("xyz", angles)


def _placed(element: Element, where: str) -> dict[str, str]:
    position, rotation = _origin(element, where)
    return {"pos": _text(position), "quat": _text(rotation.as_quat(scalar_first=True))}


def _by_name(robot: Element, tag: str) -> dict[str, Element]:
    elements = robot.findall(tag)
    if len(elements) > MAX_LINKS:
        raise InputError(f"it has {len(elements)} {tag}s, and the limit is {MAX_LINKS}. Merge the fixed parts in CAD.")
    for name, count in Counter(element.get("name", "") for element in elements).items():
        if not name or count > 1:
            fault = f"{count} {tag}s are called '{name}'" if name else f"a <{tag}> has no name"
            raise InputError(f"{fault}. Give each {tag} a name of its own.")
    return {element.attrib["name"]: element for element in elements}


class _Translation:
    def __init__(self, robot: Element, notes: list[Finding]) -> None:
        self._links, self._joints = _by_name(robot, "link"), _by_name(robot, "joint")
        colours = robot.iterfind(".//material/color/..")
        self._colours = {material.get("name"): material.find("color") for material in colours if material.get("name")}
        self._meshes: dict[tuple[str, str], str] = {}
        self._impossible: list[str] = []
        self._children: dict[str, list[tuple[Element, str]]] = {name: [] for name in self._links}
        root = self._root()

        self.mjcf = Element("mujoco", model=robot.get("name", "robot"))
        compiler = SubElement(self.mjcf, "compiler", angle="radian", inertiafromgeom="false", balanceinertia="true")
        for own in robot.iterfind("mujoco/compiler[@meshdir]"):
            compiler.set("meshdir", own.attrib["meshdir"])
        self._assets, world, self._gears = (SubElement(self.mjcf, tag) for tag in ("asset", "worldbody", "equality"))
        self._add_link(world, root, None, 0)
        if self._impossible:
            message = f"No solid can have the <inertia> of {listed(self._impossible)}, so its moments were averaged."
            notes.append(Finding("warning", f"{message} Copy the figures from CAD again."))

    def _root(self) -> str:
        """The link that all others hang from. A `world` link only says where the robot stands."""
        if not self._links:
            raise InputError("it has no <link>. Check that it is the robot's URDF.")
        parents: dict[str, str] = {}
        for name, joint in self._joints.items():
            parent, child = ("".join(e.get("link", "") for e in joint.findall(end)) for end in ("parent", "child"))
            for end, link in (("parent", parent), ("child", child)):
                if link not in self._links:
                    raise unknown(f"{end} link of joint '{name}',", link, self._links)
            if child in parents:
                raise InputError(f"link '{child}' is the child of two joints. A URDF is a tree: remove one of them.")
            parents[child] = parent
            self._children[parent].append((joint, child))
        roots = [name for name in self._links if name not in parents]
        roots = [name for name in roots if self._children[name] or len(self._links[name])] or roots
        if len(roots) > 1:
            raise InputError(f"no joint connects the links {listed(roots)}. Join them into one tree.")
        reached = list(roots)
        for link in reached:
            reached += [child for _, child in self._children[link]]
        if loop := parents.keys() - set(reached):
            raise InputError(f"the links {listed(sorted(loop))} form a loop. A URDF is a tree: remove one joint.")
        return roots[0]

    def _add_link(self, parent: Element, name: str, joint: Element | None, depth: int) -> None:
        if depth > MAX_DEPTH:
            raise InputError(f"link '{name}' is over {MAX_DEPTH} links from the root. Merge the fixed parts in CAD.")
        link, where, children = self._links[name], f"link '{name}'", self._children[name]
        on_top = parent.tag == "worldbody"
        floats = any(own.get("type") == "floating" for own, _ in children)
        if on_top and len(children) == 1 and (floats or name == "world"):
            self._add_link(parent, children[0][1], children[0][0], depth + 1)
            return
        body = SubElement(parent, "body", name="world_link" if name == "world" else name)
        if joint is not None:
            self._add_joint(body, joint, on_top)
        self._add_inertial(body, link.find("inertial"), where)
        if body.find("joint") is None and not on_top:
            SubElement(body, "site", name=name, size="0.003", group="4")
        visuals = link.findall("visual")
        for shape in link.findall("collision"):
            self._add_shape(body, shape, where, {"group": "3" if visuals else "0"})
        for shape in visuals:
            self._add_shape(body, shape, where, {"contype": "0", "conaffinity": "0", "group": "2"})
        for own, child in children:
            self._add_link(body, child, own, depth + 1)

    def _add_joint(self, body: Element, joint: Element, on_top: bool) -> None:
        name, kind = joint.attrib["name"], joint.get("type", "").strip().lower()
        where = f"joint '{name}'"
        body.attrib |= _placed(joint, where)
        if on_top and kind == "floating":
            SubElement(body, "freejoint", name=name)
        elif kind in JOINTS:
            axis = _numbers(joint.find("axis"), "xyz", where, 3, "1 0 0")
            if not axis.any():
                raise InputError(f"{where} moves, but its <axis> is zero. Give its axis, or make it fixed.")
            own = SubElement(body, "joint", name=name, type=JOINTS[kind], axis=_text(axis))
            for ours, theirs in (("damping", "damping"), ("frictionloss", "friction")):
                own.set(ours, _text(_numbers(joint.find("dynamics"), theirs, where, default="0")))
            low, high = (_numbers(joint.find("limit"), end, where, default="0")[0] for end in ("lower", "upper"))
            if kind in ("revolute", "prismatic") and (low or high):  # Exporters write zeros for limits never typed in.
                if low >= high:
                    raise InputError(f"{where} has a <limit> from {low:g} to {high:g}. Put lower below upper.")
                own.set("range", _text([low, high]))
            if (mimic := joint.find("mimic")) is not None:
                self._add_gear(name, mimic, where)
        elif kind != "fixed":
            raise InputError(f"{where} is of type '{kind:.40}'. Use revolute, continuous, prismatic or fixed.")

    def _add_gear(self, name: str, mimic: Element, where: str) -> None:
        moving = [other for other, joint in self._joints.items() if joint.get("type") != "fixed" and other != name]
        if (leader := mimic.get("joint", "")) not in moving:
            raise unknown(f"joint in the <mimic> of '{name}',", leader, moving)
        offset, ratio = (_numbers(mimic, key, where, 1, usual) for key, usual in (("offset", "0"), ("multiplier", "1")))
        stiff = {"solref": "0.01 1", "solimp": "0.99 0.999 0.001"}
        SubElement(self._gears, "joint", stiff, joint1=name, joint2=leader, polycoef=f"{_text([offset, ratio])} 0 0 0")

    def _add_inertial(self, body: Element, inertial: Element | None, where: str) -> None:
        if inertial is None or not (mass := _numbers(inertial.find("mass"), "value", f"the <mass> of {where}")[0]):
            return
        if mass < 0:
            raise InputError(f"{where} has a mass of {mass:g} kg. Give it its mass.")
        keys = ("ixx", "ixy", "ixz", "ixy", "iyy", "iyz", "ixz", "iyz", "izz")
        tensor = np.reshape([_numbers(inertial.find("inertia"), key, where, default="0") for key in keys], (3, 3))
        moments, axes = np.linalg.eigh(tensor)
        if moments[0] + moments[1] < 0.99 * moments[2] or moments[0] < -0.01 * abs(moments[2]):
            self._impossible.append(where)
            moments = np.full(3, np.abs(moments).mean())
        moments = moments.clip(min=max(mass * POINT**2, 1e-14))
        moments[2] = min(moments[2], moments[0] + moments[1])  # A thin plate's figures may be rounded past the bound.
        position, rotation = _origin(inertial, where)
        principal = (rotation * Rotation.from_matrix(axes * np.sign(np.linalg.det(axes)))).as_quat(scalar_first=True)
        figures = {"pos": position, "quat": principal, "mass": mass, "diaginertia": moments}
        SubElement(body, "inertial", {key: _text(value) for key, value in figures.items()})

    def _add_shape(self, body: Element, element: Element, where: str, settings: dict[str, str]) -> None:
        if (shape := element.find("geometry/*")) is None:
            return
        if shape.tag == "mesh":
            settings["mesh"] = self._mesh(shape, where)
        else:
            if shape.tag == "box":
                size = _numbers(shape, "size", where, 3) / 2
            elif shape.tag in ("cylinder", "capsule"):
                size = np.append(_numbers(shape, "radius", where), _numbers(shape, "length", where) / 2)
            elif shape.tag == "sphere":
                size = _numbers(shape, "radius", where)
            else:
                raise InputError(f"{where} has a <{shape.tag:.40}>. Use a box, cylinder, capsule, sphere or mesh.")
            if size.min() < 0:
                raise InputError(f"{where} has a <{shape.tag}> with a negative size. Mend it.")
            if not size.all():  # Exporters mark frames with empty shapes.
                return
            settings["size"] = _text(size)
        for material in element.findall("material"):
            colour = next(material.iterfind("color"), self._colours.get(material.get("name")))
            settings["rgba"] = _text(_numbers(colour, "rgba", where, 4, "0.5 0.5 0.5 1"))
        SubElement(body, "geom", settings | _placed(element, where), type=shape.tag)

    def _mesh(self, shape: Element, where: str) -> str:
        file = shape.get("filename", "").strip().replace("\\", "/")
        if not file:
            raise InputError(f"{where} has a <mesh> without a filename. Add it.")
        count = 1 if len(shape.get("scale", "").split()) == 1 else 3
        scale = _text(_numbers(shape, "scale", where, count, "1 1 1") * np.ones(3))
        if (file, scale) not in self._meshes:
            self._meshes[file, scale] = name = f"{PurePosixPath(file).stem}#{len(self._meshes) + 1}"
            SubElement(self._assets, "mesh", name=name, file=file, scale=scale, inertia="shell")
        return self._meshes[file, scale]
