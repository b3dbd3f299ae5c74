"""The constants of what joins two links: pairs of shapes that can touch, and gears."""

from typing import Any

import mujoco
import numpy as np
import warp as wp

from sim2real.dynamics.tree import Mat3f, Tree, Vec3f, pack
from sim2real.physics.engines.aba.softness import Softness, contact_parameters, softness
from sim2real.robot.collisions import colliding_pairs
from sim2real.robot.simple_shapes import SIMPLE, SimpleShape, allowances, simple_shape

Terms: Any = wp.types.vector(5, wp.float32)


@wp.struct
class Part:
    """A `SimpleShape` on a link."""

    link: int  # -1 if it never moves
    base: int  # of its tree
    body: int
    geom: int
    box: int
    centre: Vec3f  # [m], in the link
    axes: Mat3f
    half: Vec3f  # [m]
    radius: float  # [m]
    bound: float  # [m], of a sphere that holds it


@wp.struct
class Pair:
    """Two parts. If only one is a box it is b, and if only one is a sphere it is a."""

    a: int
    b: int
    reach: float  # [m], the distance of their centres beyond which they cannot touch
    margin: float  # [m], the gap at which contact begins
    limbs: int  # the set of those that feel it
    within_robot: float  # 1 or 0
    frictions: int  # this and the next four as in `Shape`
    spin: float
    roll: float
    own_friction: float
    other_friction: float
    least_friction: float  # A <pair> has its own.
    across: float  # the sliding friction along the second tangent, as a share of that along the first
    roll_across: float  # [m]
    softness: Softness


@wp.struct
class Shaft:
    """One of a gear's two joints."""

    link: int  # -1 if the gear has no leader, and holds its follower still
    qpos: int
    dof: int
    reference: float  # [rad or m]
    first: int  # its link's first dof
    play: int  # as its link's


@wp.struct
class Gear:
    follower: Shaft
    leader: Shaft
    terms: Terms
    softness: Softness


def gear_table(model: mujoco.MjModel, tree: Tree) -> list[Any]:
    def shaft(joint: int) -> Any:
        if joint < 0:
            return pack(Shaft, link=-1)
        qpos, dof = model.jnt_qposadr[joint], model.jnt_dofadr[joint]
        link = tree.link_of(dof)
        own = tree.joints[link]
        return pack(Shaft, link=link, qpos=qpos, dof=dof, reference=model.qpos0[qpos], first=own.dof, play=own.play)

    return [
        pack(
            Gear,
            follower=shaft(model.eq_obj1id[k]),
            leader=shaft(model.eq_obj2id[k]),
            terms=Terms(*model.eq_data[k, :5]),
            softness=softness(model.eq_solref[k], model.eq_solimp[k], model.opt.timestep),
        )
        for k in np.flatnonzero(model.eq_active0)
    ]


def pair_tables(
    model: mujoco.MjModel, tree: Tree, carriers: list[int], self_collision: bool, home_qpos: np.ndarray
) -> tuple[list[Any], list[Any]]:
    """The `Part`s and the `Pair`s. The robot is the first tree, and `home_qpos` the pose for `allowances`."""
    in_robot = model.body_rootid[model.geom_bodyid] == model.body_rootid[model.jnt_bodyid[0]]
    candidates = {
        pair: k for pair, k in colliding_pairs(model).items() if self_collision or not in_robot[[*pair]].all()
    }
    shapes = {geom: simple_shape(model, geom) for geom in sorted({geom for pair in candidates for geom in pair})}
    allowed = allowances(model, shapes, candidates, home_qpos)
    parts = {geom: _part(model, tree, geom, shape) for geom, shape in shapes.items()}
    places = {geom: k for k, geom in enumerate(parts)}
    pairs = []
    for geoms, explicit in candidates.items():
        a, b = sorted(geoms, key=lambda geom: SIMPLE.index(shapes[geom].form))
        values = _mixed(model, a, b) if explicit is None else _explicit(model, explicit)
        values["margin"] -= allowed.get(geoms, 0.0)
        values["reach"] = parts[a].bound + parts[b].bound + max(values["margin"], 0.0)
        limbs = [carriers[link] if link >= 0 else 0 for link in (parts[a].link, parts[b].link)]
        within_robot = float(in_robot[a] and in_robot[b])
        pairs.append(
            pack(Pair, a=places[a], b=places[b], limbs=limbs[0] | limbs[1], within_robot=within_robot, **values)
        )
    return list(parts.values()), pairs


def _part(model: mujoco.MjModel, tree: Tree, geom: int, shape: SimpleShape) -> Any:
    body = model.geom_bodyid[geom]
    frame = tree.bodies[body].moved(*shape.placed(model, geom))
    return pack(
        Part,
        link=frame.link,
        base=tree.joints[frame.link].base,
        body=body,
        geom=geom,
        box=int(shape.form == mujoco.mjtGeom.mjGEOM_BOX),
        centre=frame.position,
        axes=frame.rotation,
        half=shape.half,
        radius=shape.radius,
        bound=np.linalg.norm(shape.half) + shape.radius,
    )


def _mixed(model: mujoco.MjModel, a: int, b: int) -> dict[str, Any]:
    values = contact_parameters(model, a, b)
    return values | {"least_friction": mujoco.mjMINMU, "across": 1.0, "roll_across": values["roll"]}


def _explicit(model: mujoco.MjModel, k: int) -> dict[str, Any]:
    slide, slide_across, spin, roll, roll_across = model.pair_friction[k].clip(min=mujoco.mjMINMU)
    return {
        "margin": model.pair_margin[k],
        "frictions": int(model.pair_dim[k]) - 1,
        "least_friction": slide,
        "across": slide_across / slide,
        "spin": spin,
        "roll": roll,
        "roll_across": roll_across,
        "softness": softness(model.pair_solref[k], model.pair_solimp[k], model.opt.timestep),
    }
