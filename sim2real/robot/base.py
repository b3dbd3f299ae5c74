"""Sets a legged robot free of the world, and upright. An exporter leaves it fixed, with its CAD assembly's axes."""

import re

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from sim2real.errors import InputError
from sim2real.robot.findings import Finding
from sim2real.robot.geometry import ancestors, place, posed
from sim2real.robot.mjcf import FREE, Written

AXES = {f"{sign}{name}": float(f"{sign}1") * np.eye(3)[k] for k, name in enumerate("xyz") for sign in "+-"}
LEG = re.compile("leg|hip|thigh|femur|knee|shin|calf|tibia|ank|foot", re.I)
LOW = 0.3  # A limb that ends in this lowest share of the robot's height may be a leg.


def set_free(written: Written, model: mujoco.MjModel, up: str | None, may_infer: bool) -> mujoco.MjModel:
    """Give a fixed robot that has legs a free joint, and turn the axis `up` of the file's world to point up.

    An MJCF with a keyframe or a free joint has been simulated before, so its z is up unless `up` is given.
    """
    if not model.njnt:
        return model
    tops = model.body_rootid[model.jnt_bodyid]
    root = int(np.bincount(tops).argmax())
    limbs, own = _limbs(model, root), model.jnt_type[model.jnt_bodyid == root].tolist()
    if len(set(tops)) > 1 and FREE not in model.jnt_type and own:
        raise InputError(
            f"{written.file}: its limbs hang from the world, so it has no trunk. Put them in one <body>; if the file "
            "was converted from a URDF, give that URDF."
        )
    if own not in ([], [FREE]):
        return model
    if up is None and may_infer and not model.nkey and (written.urdf or not own):
        up = _find_up(model, limbs)
    turned = up not in (None, "+z")
    if own and not turned:
        return model
    turn = Rotation.align_vectors([AXES["+z"]], [AXES[up or "+z"]])[0]
    if not (own or _has_legs(model, root, limbs, turn)):
        return model

    body, home = written.spec.body(model.body(root).name), np.append(model.body_pos[root], model.body_quat[root])
    start = int(model.jnt_qposadr[tops == root][0])

    def upright(pose: np.ndarray) -> np.ndarray:
        attitude = turn * Rotation.from_quat(pose[3:7], scalar_first=True)
        return np.append(turn.apply(pose[:3]), attitude.as_quat(scalar_first=True))

    for key, qpos in zip(written.spec.keys, model.key_qpos, strict=False):
        rest = qpos[start + 7 * len(own) :]
        key.qpos, key.qvel = [*qpos[:start], *upright(qpos[start:] if own else home), *rest], []
    place(body, *np.split(upright(home), [3]))
    if not own:
        body.add_freejoint(name=f"{body.name}/free")
        written.key_sizes = {name: size and size + 7 for name, size in written.key_sizes.items()}
        written.notes.append(Finding("ok", f"'{body.name}' was fixed to the world, and is set free."))
    if turned:
        written.notes.append(Finding("ok", f"The file's {up} is taken to be up. If it is not, set robot.up."))
    return written.compile()


def _limbs(model: mujoco.MjModel, root: int) -> list[list[int]]:
    """For each last link, the links that lead to it alone, from itself inwards."""
    links = {int(body) for body in model.jnt_bodyid if model.body_rootid[body] == root and body != root}
    chains = {link: [body for body in ancestors(model, link) if body in links] for link in sorted(links)}
    ends = [chain for link, chain in chains.items() if not any(link in other[1:] for other in chains.values())]
    return [[link for link in chain if sum(link in other for other in ends) == 1] for chain in ends]


def _named_legs(model: mujoco.MjModel, limbs: list[list[int]]) -> list[list[int]]:
    names = [(model.body(body).name, body) for body in range(model.nbody)]
    names += [(model.joint(joint).name, body) for joint, body in enumerate(model.jnt_bodyid)]
    legs = {model.body_weldid[body] for name, body in names if LEG.search(name)}
    return [limb for limb in limbs if legs.intersection(limb)]


def _find_up(model: mujoco.MjModel, limbs: list[list[int]]) -> str | None:
    """Against the way that two legs hang. More legs may be stretched out, so their hips' plane decides."""
    if len(legs := _named_legs(model, limbs)) < 2:
        return None
    data = posed(model, model.qpos0)
    hips = data.xanchor[[model.body_jntadr[leg[-1]] for leg in legs]]
    spans = hips - data.xipos[[leg[0] for leg in legs]]
    up = spans.mean(axis=0) / max(np.linalg.norm(spans, axis=1).mean(), 1e-9)
    if len(legs) > 2:
        normal = np.linalg.svd(hips - hips.mean(axis=0))[2][-1]
        up = normal * (normal @ up)
    best = max(AXES, key=lambda name: AXES[name] @ up)
    return best if AXES[best] @ up > 0.5 and up[2] < 0.3 else None


def _has_legs(model: mujoco.MjModel, root: int, limbs: list[list[int]], turn: Rotation) -> bool:
    """An arm on a table, or a pendulum on a rig, stays where it is."""
    heights = turn.apply(posed(model, model.qpos0).xipos)[:, 2]
    own = heights[(model.body_rootid == root) & (model.body_mass > 0)]
    low = [limb for limb in limbs if heights[limb[0]] < own.min() + LOW * np.ptp(own)]
    return max(len(low), len(_named_legs(model, limbs))) > 1


def loosen(written: Written, model: mujoco.MjModel) -> None:
    """A `<joint type="free">` inherits the defaults that are meant for servos, and would then fall as through syrup."""
    for j in np.flatnonzero(model.jnt_type == FREE):
        joint = written.spec.joint(model.joint(j).name)
        if joint.armature or joint.frictionloss or np.any(joint.damping) or np.any(joint.stiffness):
            joint.armature = joint.frictionloss = 0.0
            joint.damping = joint.stiffness = (0.0, 0.0, 0.0)
            message = f"The free joint of '{joint.parent.name}' had damping, friction or armature, which is left out."
            written.notes.append(Finding("ok", message))
