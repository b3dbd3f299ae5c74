"""Finds a model's meshes and textures wherever its exporter left them, and does without those that are only looks."""

import io
import os
import re
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from sim2real.errors import InputError
from sim2real.files import MEGABYTE, read_bytes
from sim2real.robot.findings import Finding, listed
from sim2real.robot.geometry import hull_vertices

ASSET_LIMIT = 256 * MEGABYTE
MAX_STL_FACES = 200_000  # that MuJoCo's own decoder takes
MISSING = "missing/"  # The copy of a model names a file that was not there with this in front.
MANY_MESHES = 64  # that collide; an exporter that makes one of every screw writes hundreds
PACKAGE_DEPTH = 4  # A package's folder is at most this far above its URDF.
_ELSEWHERE = re.compile(r"^.*?(?:package|file|model):/+|^[A-Za-z]:/|^/")


def find_asset(name: str, top: Path, folders: Sequence[Path], urdf: bool) -> Path | None:
    """The file that a model in the folder `top` calls `name`, in any letter case. It is looked for in `folders` first.

    A URI, another machine's path and any path in a URDF may have lost its first folders. The longest end of it wins
    that lies under `top` or a folder above.
    """
    name, top = name.replace("\\", "/"), top.resolve()
    direct = [folder / re.sub(r"^file:/+", "/", name) for folder in folders]
    if found := next(filter(os.path.isfile, direct), None):
        return found
    if name.startswith(MISSING):
        return None
    parts = PurePosixPath(_ELSEWHERE.sub("", name)).parts[-16:]
    places = [(folder, parts) for folder in folders]
    if urdf or _ELSEWHERE.search(name):
        above = top.parents[:PACKAGE_DEPTH]
        places += [(folder, parts[k:]) for k in range(len(parts) - 1) for folder in (*folders, *above)]
        places += [(folder, parts[-1:]) for folder in (*folders, top / "meshes", top / "assets", top / "../meshes")]
    return next(filter(None, (_in_any_case(*place) for place in places)), None)


def _in_any_case(folder: Path, parts: Sequence[str]) -> Path | None:
    for part in parts:
        twins = (other for other in sorted(folder.glob("*")) if other.name.lower() == part.lower())
        folder = folder / part if os.path.exists(folder / part) else next(twins, folder / part)  # noqa: PTH110
        if not os.path.exists(folder):  # noqa: PTH110 (`Path` raises on a long name.)
            return None
    return folder if folder.is_file() else None


def check_sizes(spec: mujoco.MjSpec, file: Path) -> None:
    """Refuse a mesh that is too large, before MuJoCo reads it."""
    for mesh in spec.meshes:
        if os.path.isfile(path := file.parent / mesh.compiler.meshdir / mesh.file):  # noqa: PTH113
            _check_size(path)


def _check_size(path: Path) -> None:
    if path.stat().st_size > ASSET_LIMIT:
        raise InputError(f"The mesh {path} is over the limit of {ASSET_LIMIT // MEGABYTE} MB. Export it more coarsely.")


def mend_assets(spec: mujoco.MjSpec, file: Path, urdf: bool, notes: list[Finding]) -> None:
    """Point each mesh and texture at its file. What is missing or unreadable goes, unless the physics needs it."""
    top = file.absolute().parent
    lost: dict[str, tuple[str, bool]] = {}  # by mesh: its file as written, and whether that exists
    for mesh in (mesh for mesh in spec.meshes if mesh.file):
        # In an included file, MuJoCo has made a name that it could not find absolute.
        name = Path(mesh.file).name if spec.strippath else mesh.file.removeprefix(f"{top}/")
        path = find_asset(name, top, (top / mesh.compiler.meshdir, top), urdf)
        if path is None or not _load(mesh, path):
            lost[mesh.name] = (re.sub(r"^(\w+):/+", r"\1://", name).removeprefix(MISSING), path is not None)
    needed = {geom.meshname for geom in spec.geoms if geom.meshname in lost and _is_physical(spec, geom)}
    faults = []
    if missing := [name for mesh, (name, exists) in lost.items() if mesh in needed and not exists]:
        where = os.path.normpath(top / spec.meshdir)
        faults.append(
            f"these meshes are missing from {where}: {listed(missing, 50)}. Put them there, or mend the paths"
        )
    if unreadable := [name for mesh, (name, exists) in lost.items() if mesh in needed and exists]:
        remedy = "Save them as STL or OBJ; a Git clone may need `git lfs pull`"
        faults.append(f"these meshes cannot be read: {listed(unreadable, 50)}. {remedy}")
    if faults:
        raise InputError(f"{file}: collisions or masses depend on their shapes, and {'. Also, '.join(faults)}.")

    for body in spec.bodies:
        gone = [geom for geom in body.geoms if geom.meshname in lost]
        for geom in gone:
            spec.delete(geom)
        if gone and body.explicitinertial and all(geom.group > 2 for geom in body.geoms):
            for geom in body.geoms:
                geom.group = 0  # Its collision shapes are all that is left to show.
    for name in lost:
        spec.delete(spec.mesh(name))
    if looks := [*(name for name, _ in lost.values()), *_mend_textures(spec, top)]:
        message = f"Missing or unreadable, but only for looks: {listed(looks)}."
        notes.append(Finding("warning", f"{message} To see them, supply them as STL, OBJ or PNG files."))


def merge_hulls(spec: mujoco.MjSpec, model: mujoco.MjModel, notes: list[Finding]) -> bool:
    """If many meshes collide, give each body one convex hull of its own. Against a floor that is the same shape."""
    solid = (model.geom_type == mujoco.mjtGeom.mjGEOM_MESH.value) & (model.geom_contype != 0)
    if solid.sum() <= MANY_MESHES:
        return False
    parts = [(body, [geom for geom in body.geoms if solid[geom.id]]) for body in spec.bodies]
    hulls = [(body, geoms, [_corners(model, geom.id) for geom in geoms]) for body, geoms in parts if len(geoms) > 1]
    for body, geoms, corners in hulls:
        mesh = spec.add_mesh(name=f"{body.name}#hull", uservert=np.concatenate(corners).ravel().tolist())
        body.add_geom(type=mujoco.mjtGeom.mjGEOM_MESH, meshname=mesh.name, group=geoms[0].group)
        for geom in geoms:
            spec.delete(geom)
    notes.append(Finding("ok", f"Of its {solid.sum()} collision meshes, those of each link are merged into one hull."))
    return True


def _corners(model: mujoco.MjModel, geom: int) -> np.ndarray:
    """Of a mesh geom's hull, in its body's frame [m]."""
    turn = Rotation.from_quat(model.geom_quat[geom], scalar_first=True)
    return np.asarray(model.geom_pos[geom] + turn.apply(hull_vertices(model, model.geom_dataid[geom])))


def _load(mesh: mujoco.MjsMesh, path: Path) -> bool:
    """Give `mesh` the file, or its contents if MuJoCo cannot decode it. Return whether it could be read."""
    _check_size(path)
    kind, size = path.suffix.lower()[1:], path.stat().st_size
    with path.open("rb") as stream:
        head = stream.read(84)
    faces = int.from_bytes(head[80:], "little")
    if not size or head.startswith(b"version https://git-lfs"):
        return False
    if kind in ("obj", "msh") or (kind == "stl" and size == 84 + 50 * faces and 0 < faces <= MAX_STL_FACES):
        mesh.file = str(path.absolute())
        return True
    import trimesh  # It takes a second.

    try:
        shape = trimesh.load_mesh(io.BytesIO(read_bytes(path, ASSET_LIMIT)), file_type=kind)
    except Exception:  # Each of its decoders has errors of its own.
        return False
    if len(shape.vertices) < 4 or not np.isfinite(shape.vertices).all():
        return False
    mesh.file, mesh.content_type = "", ""
    mesh.uservert, mesh.userface = shape.vertices.ravel().tolist(), shape.faces.ravel().tolist()
    return True


def _is_physical(spec: mujoco.MjSpec, geom: mujoco.MjsGeom) -> bool:
    """Whether it collides, or its body's mass comes from it."""
    source, (first, last) = mujoco.mjtInertiaFromGeom, spec.compiler.inertiagrouprange
    weighed = spec.compiler.inertiafromgeom == source.mjINERTIAFROMGEOM_TRUE or (
        spec.compiler.inertiafromgeom == source.mjINERTIAFROMGEOM_AUTO and not geom.parent.explicitinertial
    )
    heavy = (geom.density if np.isnan(geom.mass) else geom.mass) > 0 and first <= geom.group <= last
    paired = any(geom.name in (pair.geomname1, pair.geomname2) for pair in spec.pairs)
    return bool(geom.contype or geom.conaffinity or paired or (weighed and heavy and geom.parent.name != "world"))


def _mend_textures(spec: mujoco.MjSpec, top: Path) -> list[str]:
    """Return the files of those that had to go."""
    lost = []
    for texture in [texture for texture in spec.textures if texture.file]:
        name = texture.file.removeprefix(f"{top}/")
        if path := find_asset(name, top, (top / spec.texturedir, top), False):
            texture.file = str(path.absolute())
            continue
        for material in spec.materials:
            material.textures = ["" if used == texture.name else used for used in material.textures]
        lost.append(name.removeprefix(MISSING))
        spec.delete(texture)
    return lost
