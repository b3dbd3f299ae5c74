"""Parts that overlap at rest. On the real robot they do not: their collision shapes are coarser than they are."""

from itertools import combinations, product

import mujoco
import numpy as np

from sim2real.robot.findings import Finding
from sim2real.robot.geometry import posed


def _neighbours(model: mujoco.MjModel, a: int, b: int) -> bool:
    """Whether one link hangs from the other by two joints, as on either side of a hip's bracket."""
    parent = model.body_weldid[model.body_parentid]
    return bool(parent[parent[a]] == b or parent[parent[b]] == a)


def ignore_overlaps(
    spec: mujoco.MjSpec, model: mujoco.MjModel, root: int, home_qpos: np.ndarray, urdf: bool
) -> list[Finding]:
    """Turn off the contacts between links that overlap at home.

    A URDF cannot say which contacts to leave out, so there neighbours go too, and links that overlap as built.
    """
    solid = ((model.geom_contype | model.geom_conaffinity) != 0) & (model.body_rootid[model.geom_bodyid] == root)
    bodies = np.unique(model.geom_bodyid[solid])
    links = np.unique(model.body_weldid[bodies]).tolist()
    depths: dict[tuple[int, ...], float] = {}
    for qpos in (home_qpos, model.qpos0)[: 1 + urdf]:
        mujoco.mj_collision(model, data := posed(model, qpos))
        for contact in data.contact:
            owners = model.geom_bodyid[contact.geom]
            if contact.dist < 0 and (model.body_rootid[owners] == root).all():
                pair = tuple(sorted(model.body_weldid[owners].tolist()))
                depths[pair] = max(depths.get(pair, 0.0), -contact.dist)
    near = [pair for pair in combinations(links, 2) if urdf and _neighbours(model, *pair)]
    excluded = {frozenset((exclude.bodyname1, exclude.bodyname2)) for exclude in spec.excludes}
    for pair in sorted({*depths, *near}):
        for a, b in product(*(bodies[model.body_weldid[bodies] == link] for link in pair)):
            if frozenset(names := (model.body(a).name, model.body(b).name)) not in excluded:
                spec.add_exclude(bodyname1=names[0], bodyname2=names[1])
    for explicit in spec.pairs:
        owners = [model.geom(name).bodyid[0] for name in (explicit.geomname1, explicit.geomname2)]
        if tuple(sorted(model.body_weldid[owners].tolist())) in depths:
            spec.delete(explicit)

    findings = []
    for (a, b), depth in depths.items():
        message = f"At rest '{model.body(a).name}' and '{model.body(b).name}' overlap by {1000 * depth:.1f} mm"
        message += ", so they pass through each other."
        remedy = f" If the real parts can meet, shrink their {'<collision> shapes' if urdf else 'collision geoms'}."
        findings.append(Finding("ok", message) if _neighbours(model, a, b) else Finding("warning", message + remedy))
    return findings
