"""How near the robot's parts are to each other.

Real parts are never quite their models, so a reward keeps them some way apart. Every shape is taken as a box with
rounded edges, which is exact for spheres, capsules and boxes; any other shape is its bounding box.
"""

from functools import cache
from typing import Any

import mujoco
import numpy as np
import warp as wp

from sim2real.compute.batch import Batch, Field, Launch, kernel
from sim2real.dynamics.kinematics import joint_sum, place_base, place_link
from sim2real.dynamics.scratch import scratch_types
from sim2real.dynamics.tree import Joint, Placement, Tree, Vec3f, pack
from sim2real.robot.collisions import colliding_pairs
from sim2real.robot.geometry import Geom
from sim2real.spatial.algebra import dot, mat_times, nearest_in_box, product, transposed, transposed_times
from sim2real.spatial.scalar import add, any_lane, div, less, maximum, mul, natural, splat, sqrt, sub  # noqa: F401

PROJECTIONS = 5


@wp.struct
class Part:
    frame: Placement
    half_size: Vec3f  # of the core [m]
    radius: float  # around the core [m]
    bound: float  # of a sphere that holds the core [m]


@wp.struct
class Pair:
    a: int
    b: int
    room: float  # the gap below which they crowd each other [m]


@wp.func
def _place_part(links: Any, k: int, frame: Placement) -> None:
    """Store a part's frame as link k's."""
    rotation = links[frame.link].rotation
    links[k].position = links[frame.link].position + mat_times(rotation, frame.position)
    links[k].rotation = product(rotation, frame.rotation)


@wp.func
def _core_gap(half_a: Vec3f, half_b: Vec3f, centre: Any, axes: Any) -> Any:
    """By projecting onto each core in turn, which approaches the gap from above. `centre` and `axes` are b's in a."""
    on_a = centre
    on_b = centre
    for _ in range(PROJECTIONS):
        on_a = nearest_in_box(half_a, on_b)
        on_b = centre + mat_times(axes, nearest_in_box(half_b, transposed_times(axes, on_a - centre)))
    return sqrt(dot(on_a - on_b, on_a - on_b))


@wp.func
def _may_reach(half: Vec3f, point: Any, reach: float) -> bool:
    """Whether a box is within `reach` of a point in its frame, in any lane."""
    away = point - nearest_in_box(half, point)
    return any_lane(less(dot(away, away), reach * reach))


@wp.func
def _intrude(parts: wp.array[Part], pair: Pair, first: int, links: Any, row: int, e: int, depth: Any) -> None:
    """Add the pair's share to `depth`. The parts' frames are the links from `first` on."""
    a = natural(pair.a)
    b = natural(pair.b)
    room = pair.room + parts[a].radius + parts[b].radius
    apart = links[first + b].position - links[first + a].position
    centre = transposed_times(links[first + a].rotation, apart)
    if not _may_reach(parts[a].half_size, centre, room + parts[b].bound):
        return
    if not _may_reach(parts[b].half_size, transposed_times(links[first + b].rotation, apart), room + parts[a].bound):
        return
    axes = product(transposed(links[first + a].rotation), links[first + b].rotation)
    depth[row, e] = depth[row, e] + maximum(room - _core_gap(parts[a].half_size, parts[b].half_size, centre, axes), 0.0)


@cache
def clearance_kernel(Real: Any, num_links: int) -> wp.Kernel:
    """`num_links` counts the parts too."""
    scratch = scratch_types(Real)
    words, carve = scratch.words(num_links, 0), scratch.carve

    def intrusions(
        joints: wp.array[Joint], parts: wp.array[Part], pairs: wp.array[Pair], qpos: wp.array2d[Any],
        depth: wp.array2d[Any],
    ) -> None:  # fmt: skip
        """depth = max(room - gap, 0) for each pair, or their sum if `depth` has one row."""
        e = wp.tid()
        memory = wp.empty(words, dtype=float)
        links, _pivots, _dofs, _end = carve(memory.ptr, num_links, 0)
        zero = splat(qpos[0, e], 0.0)
        place_base(links, 0, zero)
        for i in range(1, joints.shape[0]):
            place_link(links, i, joints[i], joint_sum(qpos, joints[i].qpos, joints[i].play, e) - joints[i].reference)
        first = natural(joints.shape[0])
        for k in range(parts.shape[0]):
            _place_part(links, first + k, parts[k].frame)
        for row in range(depth.shape[0]):
            depth[row, e] = zero
        p = int(0)
        while p < pairs.shape[0]:
            _intrude(parts, pairs[p], first, links, wp.min(p, depth.shape[0] - 1), e, depth)
            p += 1

    return kernel(intrusions)


def is_measurable(model: mujoco.MjModel) -> bool:
    """Whether the model is one free tree of hinges and slides."""
    kinds = mujoco.mjtJoint.mjJNT_HINGE.value, mujoco.mjtJoint.mjJNT_SLIDE.value
    return bool(np.isin(model.jnt_type[1:], kinds).all())


def _part(model: mujoco.MjModel, tree: Tree, geom: int) -> Any:
    centre, half_size = model.geom_aabb[geom].reshape(2, 3)
    radius = model.geom_size[geom, 0] * (Geom(model.geom_type[geom]) in (Geom.mjGEOM_SPHERE, Geom.mjGEOM_CAPSULE))
    frame = tree.bodies[model.geom_bodyid[geom]].moved(model.geom_pos[geom], model.geom_quat[geom])
    frame = frame.moved(centre, np.array([1.0, 0.0, 0.0, 0.0]))
    core = half_size - radius
    return pack(Part, frame=frame.packed(), half_size=core, radius=radius, bound=np.linalg.norm(core))


class Clearance:
    """Sums how far pairs of parts come within `margin` [m]. A pair that is nearer at home may stay that near.

    Attributes:
        depth: The sum after `measure()`, (1,) [m]. A pair's share stops growing once its cores meet.
    """

    def __init__(self, batch: Batch, model: mujoco.MjModel, qpos: Field, home_qpos: np.ndarray, margin: float) -> None:
        tree = Tree(model)
        own = model.body_rootid[model.geom_bodyid] == model.jnt_bodyid[0]
        pairs = [(a, b) for a, b in colliding_pairs(model) if own[a] and own[b]]
        joints = batch.shared(tree.joints, Joint)
        geoms = sorted({geom for pair in pairs for geom in pair})
        parts = batch.shared([_part(model, tree, geom) for geom in geoms], Part)
        among = [(geoms.index(a), geoms.index(b)) for a, b in pairs]

        def program(on: Batch, rooms: np.ndarray, poses: Field, depth: Field) -> Any:
            packed = [pack(Pair, a=a, b=b, room=room) for (a, b), room in zip(among, rooms, strict=True)]
            arguments = [joints, parts, on.shared(packed, Pair), poses, depth]
            return on.program([Launch(clearance_kernel(on.scalar, len(tree.joints) + len(geoms)), arguments)])

        self.depth = Field(batch, np.zeros(1, np.float32))
        self.measure = lambda: None
        if pairs:
            single = Batch(1, str(batch.device), batch.width, threads=1)
            at_home = single.field("depth", np.zeros(len(pairs)))
            program(single, np.full(len(pairs), margin), single.field("qpos", home_qpos), at_home)()
            self.measure = program(batch, margin - at_home.numpy()[0], qpos, self.depth)
