"""Reads an MJCF or a URDF, and turns MuJoCo's complaints into a cause and a remedy."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import mujoco
import numpy as np

from sim2real.errors import InputError, unknown
from sim2real.files import read_text
from sim2real.robot.findings import Finding
from sim2real.robot.limits import LIMITS, check_text
from sim2real.robot.meshes import check_sizes, mend_assets, merge_hulls
from sim2real.robot.urdf import POINT, top_element, translate

HINGE, SLIDE, FREE = (getattr(mujoco.mjtJoint, f"mjJNT_{kind}").value for kind in ("HINGE", "SLIDE", "FREE"))
UNNAMED = "unnamed_joint_"
NO_MASS = 1e-7  # [kg]. For a part without a material, onshape-to-robot writes 1e-9.
TOKEN_MASS = 1e-6  # of a link that only joins two joints [kg]
_MASSLESS = "mass and inertia of moving bodies"
_GIVE_MASS = "Give it an <inertial> with its mass, or give its parts a material in CAD and export again."


@dataclass
class Written:
    """A model as its author wrote it, with a name on every joint and body.

    Attributes:
        key_sizes: How many positions each keyframe gives, before MuJoCo pads it.
        notes: What had to be changed for it to load.
    """

    file: Path
    spec: mujoco.MjSpec
    urdf: bool
    key_sizes: dict[str, int]
    notes: list[Finding]

    def compile(self) -> mujoco.MjModel:
        """A moving link that has neither mass nor collision shapes gets a token mass, which MuJoCo insists on."""
        bare = {body.name: body for body in self.spec.bodies if not _collides(body)}
        with explained(self.file, self.spec):
            while True:
                try:
                    return self.spec.compile()
                except ValueError as error:
                    body = bare.pop(_element(str(error)), None) if _MASSLESS in str(error) else None
                    if body is None:
                        raise
                body.mass, body.ipos = max(body.mass, TOKEN_MASS), np.nan_to_num(body.ipos)
                body.explicitinertial, body.fullinertia, body.inertia = True, [np.nan] * 6, [body.mass * POINT**2] * 3


def read_model(file: Path, translate_floating: bool = True) -> tuple[Written, mujoco.MjModel]:
    """Without `translate_floating`, a URDF that has a floating joint goes through MuJoCo's own reader."""
    text, notes = read_text(file), list[Finding]()
    if (kind := top_element(text)) not in ("mujoco", "robot"):
        found = f"begins with <{kind:.40}>" if kind else "has no XML"
        raise InputError(f"{file} {found}. Give an MJCF, which begins with <mujoco>, or a URDF, with <robot>.")
    translated = kind == "robot" and (translate_floating or "floating" not in text)
    if kind == "mujoco":
        check_text(file, text)
    content = (translate(file, text, notes) if translated else text).encode()
    written, model = _parsed(file, content, kind == "robot", notes), None
    try:
        model = None if translated else written.compile()
    except InputError as error:
        if not re.search("is missing from|decoder", str(error)):
            raise
        written = _parsed(file, content, kind == "robot", notes)  # A spec that failed to compile cannot be walked.
    if model is None:
        mend_assets(written.spec, file, written.urdf, notes)
        model = written.compile()
    if translated and merge_hulls(written.spec, model, notes):
        model = written.compile()
    _check_numbers(file, model)
    return written, model


def _parsed(file: Path, content: bytes, urdf: bool, notes: list[Finding]) -> Written:
    with explained(file):
        # MuJoCo reads only UTF-8, and picks its parser by the suffix. Includes and meshes are found beside the name.
        name = str(file.absolute().with_suffix(".xml"))
        spec = mujoco.MjSpec.from_file(name, include={name: content})
    for parts, limit in LIMITS.items():
        if (count := len(getattr(spec, parts))) > limit:
            raise InputError(f"{file} has {count} {parts}, and the limit is {limit}. Give one robot, with fewer parts.")
    spec.compiler.fusestatic = False
    for prefix, elements in ((UNNAMED, spec.joints), ("unnamed_body_", spec.bodies)):
        for k, element in enumerate(elements):
            element.name = element.name or f"{prefix}{k}"
    check_sizes(spec, file)
    return Written(file, spec, urdf, {key.name: len(key.qpos) for key in spec.keys}, notes)


def read_mjcf(file: Path) -> tuple[mujoco.MjSpec, mujoco.MjModel]:
    """The spec of an MJCF or a URDF, and its model. See `read_model`."""
    written, model = read_model(file)
    return written.spec, model


def _collides(body: mujoco.MjsBody) -> bool:
    own = any(geom.contype or geom.conaffinity for geom in body.geoms)
    return own or any(_collides(child) for child in body.bodies if not child.joints)


def _element(message: str) -> str:
    return found[1] if (found := re.search(r"Element name '(.*)', id", message)) else ""


@contextmanager
def explained(file: Path, spec: mujoco.MjSpec | None = None) -> Iterator[None]:
    """Raise MuJoCo's errors about `file` as `InputError`."""
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Inertia matrix is too close")  # The checks name the body at fault.
            yield
    except ValueError as error:
        raise InputError(f"{file}: {_explain(' '.join(str(error).split()), file, spec)}") from None


def _explain(message: str, file: Path, spec: mujoco.MjSpec | None) -> str:
    element = _element(message)
    if missing := re.search(r"Error opening file '(.*?)'(?: Element|:|$)", message):
        path = file.parent / missing[1]
        kind = "included file" if path.suffix.lower() == ".xml" else "file"
        twins = [other.name for other in path.parent.glob("*") if other.name.lower() == path.name.lower()]
        remedy = f"The folder has '{twins[0]}': match its letter case" if twins else "Put it there, or mend its path"
        return f"the {kind} '{path.name}' is missing from {path.parent}. {remedy}."
    if _MASSLESS in message:
        return f"body '{element}' moves but has zero mass or inertia. {_GIVE_MASS}"
    if "inertia must" in message:
        return f"body '{element}' has an inertia that no solid can have. Mend its <inertial>, in kg m^2."
    if spec and (target := re.search(r"unknown transmission target '(.*)' for", message)):
        return str(unknown("joint of an actuator", target[1], [joint.name for joint in spec.joints]))
    return f"MuJoCo cannot load it: {message.removeprefix('Error: ').rstrip('.'):.500}. Mend the file."


def _check_numbers(file: Path, model: mujoco.MjModel) -> None:
    fields = ("body_pos", "body_quat", "body_ipos", "body_mass", "body_inertia", "jnt_pos", "jnt_axis", "jnt_range")
    for field in (*fields, "geom_pos", "geom_quat", "geom_size", "geom_friction", "site_pos", "key_qpos"):
        for index, *_ in np.argwhere(~(np.abs(getattr(model, field)) < 1e30))[:1]:
            kind, _, attribute = field.replace("jnt", "joint").partition("_")
            name = mujoco.mj_id2name(model, mujoco.mju_str2Type(kind), index) or index
            raise InputError(f"{file}: the {attribute} of {kind} '{name}' is not a finite number. Mend it.")
    solid = (model.geom_contype | model.geom_conaffinity) != 0
    for link in set(model.body_weldid[model.geom_bodyid[solid]].tolist()) - {0}:
        if (mass := model.body_mass[model.body_weldid == link].sum()) < NO_MASS:
            raise InputError(f"{file}: body '{model.body(link).name}' has zero mass ({mass:g} kg). {_GIVE_MASS}")
