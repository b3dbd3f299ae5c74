"""What surrounds the robot and must be the same for every engine: one floor at z = 0, and one set of numerics."""

import mujoco
import numpy as np

FLOOR = "floor"
PLANE = mujoco.mjtGeom.mjGEOM_PLANE
SLAB = 1.0  # A fixed box that reaches this far to all sides is a floor [m].
_FLOOR_BIT = 1 << 30  # of the collision masks, for geoms that touch the floor alone

# Switches that change the physics stay as the file has them. The others only tune MuJoCo, and go back to default.
_PHYSICAL = (
    "CONSTRAINT",
    "EQUALITY",
    "FRICTIONLOSS",
    "LIMIT",
    "CONTACT",
    "SPRING",
    "DAMPER",
    "GRAVITY",
    "FILTERPARENT",
)
_SOLVER = ("integrator", "cone", "solver", "iterations", "ls_iterations", "tolerance", "noslip_iterations", "jacobian")
_CONTACT = ("contype", "conaffinity", "condim", "priority", "friction", "solref", "solimp", "margin", "gap")


def set_numerics(spec: mujoco.MjSpec, physics_dt: float) -> None:
    """MuJoCo's defaults (Euler, Newton run to convergence, friction pyramids), but with explicit damping."""
    option, default = spec.option, mujoco.MjOption()
    if option.cone != default.cone:
        option.impratio = default.impratio  # A ratio chosen for cones would harden a pyramid's normal too.
    for name in _SOLVER:
        setattr(option, name, getattr(default, name))
    option.timestep = physics_dt
    option.disableflags &= sum(getattr(mujoco.mjtDisableBit, f"mjDSBL_{name}").value for name in _PHYSICAL)
    option.disableflags |= mujoco.mjtDisableBit.mjDSBL_EULERDAMP.value
    option.enableflags &= mujoco.mjtEnableBit.mjENBL_OVERRIDE.value


def clear_defaults(spec: mujoco.MjSpec) -> None:
    """What is added from now on gets MuJoCo's own defaults: the file's are meant for the robot's parts."""
    blank = mujoco.MjSpec()
    for kind in ("geom", "joint", "site", "mesh", "material", "pair", "equality", "tendon"):
        ours, usual = getattr(spec.default, kind), getattr(blank.default, kind)
        for name, field in vars(type(usual)).items():
            if isinstance(field, property) and field.fset and name not in ("name", "classname", "plugin", "alt"):
                value = getattr(usual, name)
                if isinstance(value, np.ndarray | int | float | str) or hasattr(value, "value"):
                    setattr(ours, name, value)
    spec.default.geom.alt.type = spec.default.site.alt.type = blank.default.geom.alt.type


def meet_the_floor(spec: mujoco.MjSpec) -> None:
    """Geoms that are added from now on touch the floor, and every part of the robot that does."""
    floor = spec.geom(FLOOR)
    spec.default.geom.contype = spec.default.geom.conaffinity = 1 | floor.contype | floor.conaffinity


def lay_floor(spec: mujoco.MjSpec, written: mujoco.MjModel, any_ground: bool) -> None:
    """Replace the file's floors with one level plane at z = 0, which looks and grips like the first of them.

    With `any_ground`, a height field and a wide slab count as floors too.
    """
    fixed = [geom for geom in spec.geoms if written.body_weldid[written.geom_bodyid[geom.id]] == 0]
    old = [geom for geom in fixed if _is_floor(geom, written) or (any_ground and _is_ground(geom, written))]
    paired = {name for pair in spec.pairs for name in (pair.geomname1, pair.geomname2)}
    solid = [geom for geom in old if geom.contype or geom.conaffinity or geom.name in paired]
    blank = mujoco.MjSpec()
    pattern = solid[0] if solid else blank.worldbody.add_geom()
    settings = {name: np.copy(getattr(pattern, name)).tolist() for name in _CONTACT}
    look = old[0] if old else pattern
    settings |= {"material": look.material, "rgba": look.rgba.tolist()}

    renamed = {geom.name: FLOOR for geom in old}
    if (namesake := spec.geom(FLOOR)) and FLOOR not in renamed:
        namesake.name = renamed[FLOOR] = f"{FLOOR}_of_the_file"
    for pair in spec.pairs:
        pair.geomname1, pair.geomname2 = (renamed.get(name, name) for name in (pair.geomname1, pair.geomname2))
    holders = {geom.parent.name for geom in old} - {"world"}
    for geom in old:
        geom.name = ""
    floor = spec.worldbody.add_geom(name=FLOOR, type=PLANE, size=(0, 0, 0.1), group=0, **settings)
    floor.pos, floor.quat, floor.meshname, floor.material = (0, 0, 0), (1, 0, 0, 0), "", settings["material"]
    for geom in old:
        spec.delete(geom)
    _unpair(spec, floor)
    for body in map(spec.body, holders):
        if not (body.geoms or body.bodies or body.sites or body.cameras or body.lights):
            spec.delete(body)


def _unpair(spec: mujoco.MjSpec, floor: mujoco.MjsGeom) -> None:
    """Move the figures of each <pair> with the floor to its geom, where every engine reads and randomizes them."""
    for pair in spec.pairs:
        names = {pair.geomname1, pair.geomname2}
        slide, slide_across, spin, roll, roll_across = pair.friction
        if FLOOR in names and len(names) == 2 and (slide, roll) == (slide_across, roll_across):
            geom = spec.geom(*names - {FLOOR})
            geom.condim, geom.friction, geom.solref, geom.solimp = (
                pair.condim,
                (slide, spin, roll),
                pair.solref,
                pair.solimp,
            )
            geom.margin, geom.priority = pair.margin - floor.margin, floor.priority + 1
            geom.conaffinity |= _FLOOR_BIT
            floor.contype |= _FLOOR_BIT
            spec.delete(pair)


def _is_ground(geom: mujoco.MjsGeom, written: mujoco.MjModel) -> bool:
    (*sides, thickness), level = written.geom_size[geom.id], not written.geom_quat[geom.id, 1:3].any()
    slab = geom.type == mujoco.mjtGeom.mjGEOM_BOX and level and min(sides) >= max(SLAB, 2 * thickness)
    return bool(slab or geom.type == mujoco.mjtGeom.mjGEOM_HFIELD)


def _is_floor(geom: mujoco.MjsGeom, written: mujoco.MjModel) -> bool:
    if geom.type == PLANE:
        w, _, _, z = written.geom_quat[geom.id]
        return bool(w * w + z * z > 0.9999)  # A wall or a slope is scenery.
    return bool(geom.type == mujoco.mjtGeom.mjGEOM_BOX and geom.name.lower() in (FLOOR, "ground"))
