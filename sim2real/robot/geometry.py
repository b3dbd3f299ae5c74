"""Where a model's parts are in a pose, and which of them can reach the floor."""

import mujoco
import numpy as np

Geom = mujoco.mjtGeom
FLIP_Y = np.array([1.0, -1.0, 1.0])
FLAT = 0.002  # A point this near the floor is on it [m].


def posed(model: mujoco.MjModel, qpos: np.ndarray) -> mujoco.MjData:
    data = mujoco.MjData(model)
    data.qpos[:] = qpos
    mujoco.mj_kinematics(model, data)
    return data


def place(body: mujoco.MjsBody, position: np.ndarray, quaternion: np.ndarray) -> None:
    """Give a body its pose in its parent's frame, however the file had placed it."""
    body.set_frame(body.parent.add_frame())
    body.alt.type, body.pos, body.quat = mujoco.mjtOrientation.mjORIENTATION_QUAT, position, quaternion


def ancestors(model: mujoco.MjModel, body: int) -> list[int]:
    """`body` and the bodies that it hangs from, without the world."""
    return [body, *ancestors(model, model.body_parentid[body])] if body else []


def meets(model: mujoco.MjModel, geom: int) -> np.ndarray:
    """Whether each geom's collision masks let it touch `geom`."""
    masks = (model.geom_contype & model.geom_conaffinity[geom]) | (model.geom_conaffinity & model.geom_contype[geom])
    return np.asarray(masks != 0)


def floor_geoms(model: mujoco.MjModel, floor: int, root: int) -> list[int]:
    """The geoms of the tree under `root` that can touch `floor`, by their masks or as an explicit pair."""
    touching = meets(model, floor)
    touching[model.pair_geom1[model.pair_geom2 == floor]] = True
    touching[model.pair_geom2[model.pair_geom1 == floor]] = True
    return np.flatnonzero(touching & (model.body_rootid[model.geom_bodyid] == root)).tolist()


def geom_label(model: mujoco.MjModel, geom: int) -> str:
    """A geom in a message. Most have no name."""
    if name := model.geom(geom).name:
        return f"geom '{name}'"
    kind = Geom(model.geom_type[geom]).name.removeprefix("mjGEOM_").lower()
    mesh = f" '{model.mesh(model.geom_dataid[geom]).name}'" if kind == "mesh" else ""
    return f"the {kind}{mesh} of body '{model.body(model.geom_bodyid[geom]).name}'"


def hull_vertices(model: mujoco.MjModel, mesh: int) -> np.ndarray:
    """The corners of the convex hull that MuJoCo collides a mesh by, in its geom's frame [m]."""
    vertices = model.mesh_vert[model.mesh_vertadr[mesh] :][: model.mesh_vertnum[mesh]].astype(float)
    if (start := model.mesh_graphadr[mesh]) < 0:
        return vertices
    count = model.mesh_graph[start]
    return vertices[model.mesh_graph[start + 2 + count :][:count]]


def low_points(model: mujoco.MjModel, data: mujoco.MjData, geom: int) -> np.ndarray:
    """Points of a geom's surface in the world, among which are its lowest [m]."""
    kind, size, rotation = Geom(model.geom_type[geom]), model.geom_size[geom], data.geom_xmat[geom].reshape(3, 3)
    down = -rotation[2]
    if kind in (Geom.mjGEOM_MESH, Geom.mjGEOM_SDF):
        points = hull_vertices(model, model.geom_dataid[geom])
    elif kind == Geom.mjGEOM_SPHERE:
        points = down[None] * size[0]
    elif kind == Geom.mjGEOM_CAPSULE:
        points = down * size[0] + np.outer((1, -1), (0, 0, size[1]))
    elif kind == Geom.mjGEOM_ELLIPSOID:
        points = size**2 * down[None] / np.linalg.norm(size * down)
    elif kind == Geom.mjGEOM_CYLINDER:
        angles = np.arctan2(down[1], down[0]) + np.arange(8) * np.pi / 4
        points = np.array([(np.cos(a), np.sin(a), end) for a in angles for end in (1, -1)]) * size[[0, 0, 1]]
    else:
        points = (np.indices((2, 2, 2)).reshape(3, 8).T * 2 - 1) * size
    return data.geom_xpos[geom] + points @ rotation.T


def all_directions(count: int) -> np.ndarray:
    """Unit vectors that are spread evenly, along a Fibonacci spiral."""
    k = np.arange(count) + 0.5
    z, turn = 1 - 2 * k / count, k * np.pi * (3 - np.sqrt(5))
    return np.column_stack([np.sqrt(1 - z * z) * np.cos(turn), np.sqrt(1 - z * z) * np.sin(turn), z])


def reach(model: mujoco.MjModel, geom: int, directions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How far a geom reaches along unit vectors in its own axes, and the points at which it does [m]."""
    kind, size = Geom(model.geom_type[geom]), model.geom_size[geom]
    if kind in (Geom.mjGEOM_MESH, Geom.mjGEOM_SDF):
        vertices = hull_vertices(model, model.geom_dataid[geom])
        points = vertices[[np.argmax(vertices @ direction) for direction in directions]]
    elif kind == Geom.mjGEOM_SPHERE:
        points = directions * size[0]
    elif kind == Geom.mjGEOM_CAPSULE:
        points = directions * size[0] + np.sign(directions) * (0, 0, size[1])
    elif kind == Geom.mjGEOM_ELLIPSOID:
        points = size**2 * directions / np.linalg.norm(size * directions, axis=1, keepdims=True)
    elif kind == Geom.mjGEOM_CYLINDER:
        angles = np.arctan2(directions[:, 1], directions[:, 0])
        points = np.column_stack([np.cos(angles), np.sin(angles), np.sign(directions[:, 2])]) * size[[0, 0, 1]]
    else:
        points = np.sign(directions) * size
    return (points * directions).sum(axis=1), points
