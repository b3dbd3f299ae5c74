"""Which of a model's parts can touch each other, by MuJoCo's rules."""

from itertools import combinations

import mujoco
import numpy as np

from sim2real.robot.geometry import meets


def jointed_geoms(model: mujoco.MjModel) -> np.ndarray:
    """Whether each geom is in a tree that has joints. The others are scenery, and so is any plane."""
    roots = model.body_rootid[model.jnt_bodyid]
    return np.isin(model.body_rootid[model.geom_bodyid], roots) & (model.geom_type != mujoco.mjtGeom.mjGEOM_PLANE.value)


def colliding_pairs(model: mujoco.MjModel) -> dict[tuple[int, int], int | None]:
    """The pairs of `jointed_geoms` that MuJoCo tests for contact, the lower id first, each with its <pair> if any.

    A <pair> always counts. Others need matching masks, no <exclude>, and links that are not parent and child.
    """
    weld = model.body_weldid[model.geom_bodyid]
    parent = model.body_weldid[model.body_parentid[weld]]
    spares_parents = not model.opt.disableflags & mujoco.mjtDisableBit.mjDSBL_FILTERPARENT.value
    jointed, excluded = jointed_geoms(model), set(model.exclude_signature.tolist())
    solid = np.flatnonzero(jointed & ((model.geom_contype | model.geom_conaffinity) != 0)).tolist()
    masks = {geom: meets(model, geom) for geom in solid}

    def may_touch(a: int, b: int) -> bool:
        low, high = sorted(model.geom_bodyid[[a, b]].tolist())
        neighbours = spares_parents and weld[a] and weld[b] and (weld[a] == parent[b] or weld[b] == parent[a])
        return masks[a][b] and not neighbours and (low << 16) + high not in excluded

    pairs: dict[tuple[int, int], int | None] = {pair: None for pair in combinations(solid, 2) if may_touch(*pair)}
    for k, (a, b) in enumerate(zip(model.pair_geom1.tolist(), model.pair_geom2.tolist(), strict=True)):
        if jointed[a] and jointed[b]:
            pairs[min(a, b), max(a, b)] = k
    return {(a, b): explicit for (a, b), explicit in pairs.items() if weld[a] != weld[b]}
