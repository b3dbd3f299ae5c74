"""Reads an MJCF file, and turns MuJoCo's complaints into a cause and a remedy."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import mujoco

from sim2real.errors import InputError, unknown
from sim2real.files import read_text

HINGE, SLIDE, FREE = (getattr(mujoco.mjtJoint, f"mjJNT_{kind}").value for kind in ("HINGE", "SLIDE", "FREE"))
UNNAMED = "unnamed_joint_"
NO_MASS = 1e-7  # [kg]. For a part without a material, onshape-to-robot writes 1e-9.
_GIVE_MASS = "Give it an <inertial> with its mass, or give its parts a material in CAD and export again."


def read_mjcf(file: Path) -> tuple[mujoco.MjSpec, mujoco.MjModel]:
    """The file's spec, with a name on every joint and body, and the model as its author wrote it."""
    content = read_text(file).encode()
    with explained(file):
        # MuJoCo reads only UTF-8, and picks its parser by the suffix. Includes and meshes are found beside the name.
        name = str(file.absolute().with_suffix(".xml"))
        spec = mujoco.MjSpec.from_file(name, include={name: content})
    spec.compiler.fusestatic = False
    for prefix, elements in ((UNNAMED, spec.joints), ("unnamed_body_", spec.bodies)):
        for k, element in enumerate(elements):
            element.name = element.name or f"{prefix}{k}"
    with explained(file, spec):
        model = spec.compile()
    _check_masses(file, model)
    return spec, model


@contextmanager
def explained(file: Path, spec: mujoco.MjSpec | None = None) -> Iterator[None]:
    """Raise MuJoCo's errors about `file` as `InputError`."""
    try:
        yield
    except ValueError as error:
        raise InputError(f"{file}: {_explain(' '.join(str(error).split()), file, spec)}") from None


def _explain(message: str, file: Path, spec: mujoco.MjSpec | None) -> str:
    element = found[1] if (found := re.search(r"Element name '(.*)', id", message)) else ""
    if missing := re.search(r"Error opening file '(.*?)'(?: Element|:|$)", message):
        path = file.parent / missing[1]
        kind = {".xml": "included file", ".png": "texture"}.get(path.suffix.lower(), "mesh")
        if spec and kind == "mesh" and Path(missing[1]).is_relative_to(file.absolute().parent):
            # In an included file, MuJoCo names the last place that it tried, which leaves out the mesh folder.
            path = file.parent / spec.meshdir / Path(missing[1]).relative_to(file.absolute().parent)
        twins = [other.name for other in path.parent.glob("*") if other.name.lower() == path.name.lower()]
        remedy = f"The folder has '{twins[0]}': match its letter case" if twins else "Put it there, or mend its path"
        return f"the {kind} '{path.name}' is missing from {path.parent}. {remedy} in the MJCF."
    if "mass and inertia of moving bodies" in message:
        return f"body '{element}' moves but has zero mass or inertia. {_GIVE_MASS}"
    if "inertia must" in message:
        return f"body '{element}' has an inertia that no solid can have. Mend its <inertial>, in kg m^2."
    if spec and (target := re.search(r"unknown transmission target '(.*)' for", message)):
        return str(unknown("joint of an actuator", target[1], [joint.name for joint in spec.joints]))
    if "decoder" in message and spec and spec.mesh(element):
        remedy = "Save it as a binary STL of at most 200,000 faces, or as an OBJ; a Git clone may need `git lfs pull`"
        return f"the mesh '{spec.mesh(element).file}' cannot be read. {remedy}."
    return f"MuJoCo cannot load it: {message.removeprefix('Error: ').rstrip('.')}. Mend the file."


def _check_masses(file: Path, model: mujoco.MjModel) -> None:
    for link in set(model.body_weldid[model.geom_bodyid].tolist()) - {0}:
        if (mass := model.body_mass[model.body_weldid == link].sum()) < NO_MASS:
            raise InputError(f"{file}: body '{model.body(link).name}' has zero mass ({mass:g} kg). {_GIVE_MASS}")
