"""The constants of a MuJoCo model that the kernels read, the same in every environment."""

from typing import Any

import mujoco
import numpy as np
import warp as wp

from sim2real.compute.batch import Batch
from sim2real.dynamics.tree import Joint, Placement, Tree, Vec3f, pack
from sim2real.physics.engines.aba.convex import simplified_hull
from sim2real.physics.engines.aba.support import BOX, CAPSULE, CYLINDER, ELLIPSOID, MESH, SPHERE, floors, ground_geoms
from sim2real.physics.engines.ground import Ground, HeightField
from sim2real.robot.geometry import hull_vertices


@wp.struct
class Softness:
    """MuJoCo's `solref` and `solimp`: aref = -damping v - stiffness d r, with the impedance d rising with depth."""

    damping: float  # [1/s]
    stiffness: float  # [1/s^2]
    d_min: float
    d_max: float
    inverse_width: float  # [1/m or 1/rad]
    midpoint: float
    power: float


@wp.struct
class Coordinate:
    """One hinge or slide."""

    joint: int  # MuJoCo's id
    link: int
    qpos: int
    dof: int
    limited: int
    stiffness: float
    rest: float
    limit: Softness
    friction: Softness


@wp.struct
class Shape:
    """A collision shape, given by the points `first` to `last` - 1 of `Model.points`.

    On a sphere or a capsule each is the centre of a ball of `radius`. On a box each stands for two opposite corners, of
    which the lower one touches. A mesh has its hull's vertices, and a cylinder or an ellipsoid its three half-axes.
    """

    link: int
    body: int
    geom: int
    form: int  # MuJoCo's geom type
    centre: Vec3f  # [m], in the link
    bound: float  # [m], the height of its centre above the ground beyond which it cannot touch
    radius: float  # [m]
    margin: float  # [m], the gap at which contact begins
    first: int
    last: int
    contacts: int  # the most that it can have
    frictions: int  # pairs of edges in a contact's pyramid: 0, 2 for sliding, 3 with spinning, 5 with rolling
    spin: float  # [m], the coefficient of torsional friction
    roll: float  # [m]
    own_friction: float  # 1 if the geom's friction counts, 0 if the floor has priority
    floor_friction: float  # likewise for the floor's
    softness: Softness


@wp.struct
class Limb:
    """The links `first` to `last`, each but the last with the next as its only child. The base is a limb by itself."""

    first: int
    last: int
    child: int  # one limb that hangs from its last link; 0 if none does
    sibling: int  # the next limb that hangs from the same link; likewise
    bit: int  # that stands for it in a set of limbs. Limbs may share one.


@wp.struct
class Model:
    dt: float  # [s]
    gravity: wp.vec3  # [m/s^2]
    impratio: float
    floating: int
    floor: int  # geom
    ground: Ground
    joints: wp.array[Joint]
    limbs: wp.array[Limb]
    carriers: wp.array[int]  # for each link, the set of limbs from its own to the base
    coordinates: wp.array[Coordinate]
    bodies: wp.array[Placement]  # of each body's frame; link -1 for one that never moves
    principal_axes: wp.array[Placement]  # the same, turned to the body's principal axes of inertia
    sites: wp.array[Placement]
    shapes: wp.array[Shape]  # in the order of their links
    points: wp.array[Vec3f]  # [m], from the shape's centre, in the link's axes


def device_model(model: mujoco.MjModel, batch: Batch) -> tuple[Any, int]:
    """The `Model`, and the most constraint rows that a step can have."""
    tree = Tree(model)
    field = HeightField(model, next(iter(floors(model)), None))
    shapes, points = _shapes(model, tree, field)
    limbs, carriers = _limbs(tree)
    coordinates = [_coordinate(model, tree, j) for j in range(tree.floating, model.njnt)]
    bodies = [frame.packed() for frame in tree.bodies]
    for body in np.flatnonzero(model.body_weldid == 0):
        bodies[body].link = -1
    sites = [tree.bodies[b].moved(model.site_pos[s], model.site_quat[s]) for s, b in enumerate(model.site_bodyid)]
    for site, body in enumerate(model.site_bodyid):
        if tree.floating and model.body_weldid[body] == 0:
            sites[site] = type(sites[site])(-1, sites[site].rotation, sites[site].position)
    principal = [frame.moved(np.zeros(3), model.body_iquat[b]).packed() for b, frame in enumerate(tree.bodies)]
    packed = pack(
        Model,
        dt=model.opt.timestep,
        gravity=wp.vec3(*model.opt.gravity),
        impratio=model.opt.impratio,
        floating=int(tree.floating),
        floor=next(iter(floors(model)), 0),
        ground=field.packed(batch),
        joints=batch.shared(tree.joints, Joint),
        limbs=batch.shared(limbs, Limb),
        carriers=batch.shared(carriers, int),
        coordinates=batch.shared(coordinates, Coordinate),
        bodies=batch.shared(bodies, Placement),
        principal_axes=batch.shared(principal, Placement),
        sites=batch.shared([site.packed() for site in sites], Placement),
        shapes=batch.shared(shapes, Shape),
        points=batch.shared([pack(Vec3f, x=x, y=y, z=z) for x, y, z in points], Vec3f),
    )
    return packed, 2 * len(coordinates) + sum(shape.contacts * max(2 * shape.frictions, 1) for shape in shapes)


def _limbs(tree: Tree) -> tuple[list[Any], list[int]]:
    """`Model.limbs` and `Model.carriers`."""
    parents = [-1, *(joint.parent for joint in tree.joints[1:])]
    limbs: list[Any] = []
    carriers: list[int] = []
    for link, parent in enumerate(parents):
        if 0 < parent == link - 1 and parents.count(parent) == 1:
            limbs[-1].last = link
        else:
            limbs.append(pack(Limb, first=link, last=link, bit=1 << len(limbs) % 31))
            for above in (limb for limb in limbs if limb.last == parent):
                limbs[-1].sibling, above.child = above.child, len(limbs) - 1
        carriers.append(limbs[-1].bit | (carriers[parent] if link else 0))
    return limbs, carriers


def _softness(solref: np.ndarray, solimp: np.ndarray, dt: float) -> Any:
    d_min, d_max, midpoint = np.clip(solimp[[0, 1, 3]], mujoco.mjMINIMP, mujoco.mjMAXIMP)
    if solref[0] > 0:
        time_constant = max(solref[0], 2 * dt)
        damping, stiffness = 2 / (d_max * time_constant), 1 / (d_max * time_constant * solref[1]) ** 2
    else:
        damping, stiffness = -solref[1] / d_max, -solref[0] / d_max**2
    if solimp[2] <= mujoco.mjMINVAL:
        d_min = d_max = (d_min + d_max) / 2
    return pack(
        Softness,
        damping=damping,
        stiffness=stiffness,
        d_min=d_min,
        d_max=d_max,
        inverse_width=1 / max(solimp[2], 1e-9),
        midpoint=midpoint,
        power=max(solimp[4], 1.0),
    )


def _coordinate(model: mujoco.MjModel, tree: Tree, j: int) -> Any:
    qpos, dof = model.jnt_qposadr[j], model.jnt_dofadr[j]
    return pack(
        Coordinate,
        joint=j,
        link=tree.link_of(dof),
        qpos=qpos,
        dof=dof,
        limited=int(model.jnt_limited[j]),
        stiffness=model.jnt_stiffness[j],
        rest=model.qpos_spring[qpos],
        limit=_softness(model.jnt_solref[j], model.jnt_solimp[j], model.opt.timestep),
        friction=_softness(model.dof_solref[dof], model.dof_solimp[dof], model.opt.timestep),
    )


def _shapes(model: mujoco.MjModel, tree: Tree, field: HeightField) -> tuple[list[Any], list[np.ndarray]]:
    shapes: list[Any] = []
    points: list[np.ndarray] = []
    for g in sorted(ground_geoms(model), key=lambda geom: tree.bodies[model.geom_bodyid[geom]].link):
        frame = tree.bodies[model.geom_bodyid[g]].moved(model.geom_pos[g], model.geom_quat[g])
        kind, floor = int(model.geom_type[g]), floors(model)[0]
        offsets, margin = _offsets(model, g), model.geom_margin[g] + model.geom_margin[floor]
        shapes.append(
            pack(
                Shape,
                link=frame.link,
                body=model.geom_bodyid[g],
                geom=g,
                form=kind,
                centre=frame.position,
                bound=model.geom_rbound[g] + margin + field.rise_within(model.geom_rbound[g] + margin),
                radius=model.geom_size[g, 0] if kind in (SPHERE, CAPSULE) else 0.0,
                margin=margin,
                first=len(points),
                last=len(points) + len(offsets),
                contacts={SPHERE: 1, ELLIPSOID: 1, CAPSULE: 2}.get(kind, 4),
                **_contact_parameters(model, g, floor),
            )
        )
        points.extend(offsets @ frame.rotation.T)
    return shapes, points


def _offsets(model: mujoco.MjModel, geom: int) -> np.ndarray:
    """A shape's points, in the geom's own axes."""
    kind, size = model.geom_type[geom], model.geom_size[geom]
    if kind == MESH:
        return simplified_hull(hull_vertices(model, model.geom_dataid[geom]))
    if kind in (CYLINDER, ELLIPSOID):
        return np.diag(size if kind == ELLIPSOID else size[[0, 0, 1]])
    if kind == BOX:
        return np.asarray(size * [(-1, -1, -1), (1, -1, -1), (-1, 1, -1), (1, 1, -1)])
    return np.array([(0, 0, size[1]), (0, 0, -size[1])] if kind == CAPSULE else [(0, 0, 0)])


def _contact_parameters(model: mujoco.MjModel, geom: int, floor: int) -> dict[str, Any]:
    """MuJoCo's rule for a pair: the higher priority decides; equals mix softness and take the larger friction."""
    pair = np.array([geom, floor])
    counts = model.geom_priority[pair] == model.geom_priority[pair].max()
    deciding = pair[counts]
    solrefs = model.geom_solref[deciding]
    solref = solrefs.mean(0) if (solrefs[:, 0] > 0).all() else solrefs.min(0)
    return {
        "frictions": int(model.geom_condim[deciding].max()) - 1,
        "spin": max(model.geom_friction[deciding, 1].max(), mujoco.mjMINMU),
        "roll": max(model.geom_friction[deciding, 2].max(), mujoco.mjMINMU),
        "own_friction": float(counts[0]),
        "floor_friction": float(counts[1]),
        "softness": _softness(solref, model.geom_solimp[deciding].mean(0), model.opt.timestep),
    }
