"""The constants of a MuJoCo model that the kernels read, the same in every environment."""

from functools import reduce
from operator import or_
from typing import Any, NamedTuple

import mujoco
import numpy as np
import warp as wp

from sim2real.compute.batch import Batch
from sim2real.dynamics.tree import Joint, Placement, Tree, Vec3f, pack
from sim2real.physics.engines.aba.convex import simplified_hull
from sim2real.physics.engines.aba.pairs import Gear, Pair, Part, gear_table, pair_tables
from sim2real.physics.engines.aba.softness import Softness, contact_parameters, softness
from sim2real.physics.engines.aba.support import BOX, CAPSULE, CYLINDER, ELLIPSOID, MESH, SPHERE, floors, ground_geoms
from sim2real.physics.engines.ground import Ground, HeightField
from sim2real.robot.geometry import hull_vertices
from sim2real.robot.mjcf import FREE
from sim2real.robot.wheels import is_wheel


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
    wheel: int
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
    other_friction: float  # likewise for the floor's
    softness: Softness


@wp.struct
class Limb:
    """The links `first` to `last`, each but the last with the next as its only child. A base is a limb by itself."""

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
    floor: int  # geom
    ground: Ground
    joints: wp.array[Joint]
    bases: wp.array[int]  # links
    limbs: wp.array[Limb]
    carriers: wp.array[int]  # for each link, the set of limbs from its own to the base
    coordinates: wp.array[Coordinate]
    bodies: wp.array[Placement]  # of each body's frame; link -1 for one that never moves
    principal_axes: wp.array[Placement]  # the same, turned to the body's principal axes of inertia
    sites: wp.array[Placement]
    shapes: wp.array[Shape]  # in the order of their links
    points: wp.array[Vec3f]  # [m], from the shape's centre, in the link's axes
    parts: wp.array[Part]
    pairs: wp.array[Pair]
    room: int  # for contacts between them
    gears: wp.array[Gear]
    geared_limbs: int  # the set of those that feel any gear


class MostRows(NamedTuple):
    """That a step can have."""

    single: int  # on one joint or link
    coupled: int


def device_model(
    model: mujoco.MjModel, batch: Batch, room: int, self_collision: bool, home_qpos: np.ndarray
) -> tuple[Any, MostRows]:
    """The `Model`. The arguments are `AbaEngine`'s."""
    tree = Tree(model)
    field = HeightField(model, next(iter(floors(model)), None))
    shapes, points = _shapes(model, tree, field)
    limbs, carriers = _limbs(tree)
    coordinates = [_coordinate(model, tree, j) for j in np.flatnonzero(model.jnt_type != FREE).tolist()]
    parts, pairs = pair_tables(model, tree, carriers, self_collision, home_qpos)
    gears = gear_table(model, tree)
    geared = [shaft.link for gear in gears for shaft in (gear.follower, gear.leader) if shaft.link >= 0]
    sites = [tree.bodies[b].moved(model.site_pos[s], model.site_quat[s]) for s, b in enumerate(model.site_bodyid)]
    principal = [frame.moved(np.zeros(3), model.body_iquat[b]).packed() for b, frame in enumerate(tree.bodies)]
    packed = pack(
        Model,
        dt=model.opt.timestep,
        gravity=wp.vec3(*model.opt.gravity),
        impratio=model.opt.impratio,
        floor=next(iter(floors(model)), 0),
        ground=field.packed(batch),
        joints=batch.shared(tree.joints, Joint),
        bases=batch.shared(tree.bases, int),
        limbs=batch.shared(limbs, Limb),
        carriers=batch.shared(carriers, int),
        coordinates=batch.shared(coordinates, Coordinate),
        bodies=batch.shared([frame.packed() for frame in tree.bodies], Placement),
        principal_axes=batch.shared(principal, Placement),
        sites=batch.shared([site.packed() for site in sites], Placement),
        shapes=batch.shared(shapes, Shape),
        points=batch.shared([pack(Vec3f, x=x, y=y, z=z) for x, y, z in points], Vec3f),
        parts=batch.shared(parts, Part),
        pairs=batch.shared(pairs, Pair),
        room=room,
        gears=batch.shared(gears, Gear),
        geared_limbs=reduce(or_, (carriers[link] for link in geared), 0),
    )
    single = 2 * len(coordinates) + sum(shape.contacts * max(2 * shape.frictions, 1) for shape in shapes)
    return packed, MostRows(single, len(gears) + room * max((max(2 * pair.frictions, 1) for pair in pairs), default=0))


def _limbs(tree: Tree) -> tuple[list[Any], list[int]]:
    """`Model.limbs` and `Model.carriers`."""
    parents = [joint.parent for joint in tree.joints]
    limbs: list[Any] = []
    carriers: list[int] = []
    for link, parent in enumerate(parents):
        if 0 <= parent == link - 1 and parents[parent] >= 0 and parents.count(parent) == 1:
            limbs[-1].last = link
        else:
            limbs.append(pack(Limb, first=link, last=link, bit=1 << len(limbs) % 31))
            for above in (limb for limb in limbs if limb.last == parent):
                limbs[-1].sibling, above.child = above.child, len(limbs) - 1
        carriers.append(limbs[-1].bit | (carriers[parent] if parent >= 0 else 0))
    return limbs, carriers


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
        limit=softness(model.jnt_solref[j], model.jnt_solimp[j], model.opt.timestep),
        friction=softness(model.dof_solref[dof], model.dof_solimp[dof], model.opt.timestep),
    )


def _shapes(model: mujoco.MjModel, tree: Tree, field: HeightField) -> tuple[list[Any], list[np.ndarray]]:
    shapes: list[Any] = []
    points: list[np.ndarray] = []
    for g in sorted(ground_geoms(model), key=lambda geom: tree.bodies[model.geom_bodyid[geom]].link):
        frame = tree.bodies[model.geom_bodyid[g]].moved(model.geom_pos[g], model.geom_quat[g])
        kind, floor = int(model.geom_type[g]), floors(model)[0]
        offsets, contact = _offsets(model, g), contact_parameters(model, g, floor)
        bound = model.geom_rbound[g] + contact["margin"]
        shapes.append(
            pack(
                Shape,
                link=frame.link,
                body=model.geom_bodyid[g],
                geom=g,
                form=kind,
                wheel=int(is_wheel(model, g)),
                centre=frame.position,
                bound=bound + field.rise_within(bound),
                radius=model.geom_size[g, 0] if kind in (SPHERE, CAPSULE) else 0.0,
                first=len(points),
                last=len(points) + len(offsets),
                contacts={SPHERE: 1, ELLIPSOID: 1, CAPSULE: 2}.get(kind, 4),
                **contact,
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
