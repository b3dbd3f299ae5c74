"""A sphere, a capsule or a box in the place of any shape, for contacts between moving bodies in `aba`.

A convex shape is given by how far it reaches in each direction. That of a simple shape on given axes is linear in its
centre and its sizes, so each candidate is one least-squares fit.
"""

import copy
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

import mujoco
import numpy as np
from scipy.optimize import linprog
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation

from sim2real.robot.collisions import colliding_pairs
from sim2real.robot.geometry import Geom, all_directions, posed, reach
from sim2real.robot.wheels import is_wheel

SIMPLE = (Geom.mjGEOM_SPHERE, Geom.mjGEOM_CAPSULE, Geom.mjGEOM_BOX)
DIRECTIONS = 512
FACES = 4  # A box is tried against so many of a hull's largest faces.
THINNEST = 1e-4  # [m]


@dataclass(frozen=True)
class SimpleShape:
    """A box from -half to half, grown by `radius` [m]. A capsule lies along z. `centre` and `axes` are in the geom's.

    Attributes:
        error: The most by which its surface is off the geom's [m].
    """

    form: mujoco.mjtGeom
    centre: np.ndarray
    axes: np.ndarray
    half: np.ndarray
    radius: float
    error: float = 0.0

    @property
    def size(self) -> np.ndarray:
        """As MuJoCo's `geom_size`."""
        return self.half if self.form == Geom.mjGEOM_BOX else np.array([self.radius, self.half[2], 0.0])

    def placed(self, model: mujoco.MjModel, geom: int) -> tuple[np.ndarray, np.ndarray]:
        """Its position and quaternion in the geom's body."""
        turn = Rotation.from_quat(model.geom_quat[geom], scalar_first=True)
        quaternion = (turn * Rotation.from_matrix(self.axes)).as_quat(scalar_first=True)
        return model.geom_pos[geom] + turn.apply(self.centre), quaternion


def simple_shape(model: mujoco.MjModel, geom: int) -> SimpleShape:
    """The geom itself if it is simple, and otherwise the fit with the least error."""
    form, size = Geom(model.geom_type[geom]), model.geom_size[geom]
    if form == Geom.mjGEOM_BOX:
        return SimpleShape(form, np.zeros(3), np.eye(3), size.copy(), 0.0)
    if form in SIMPLE:
        half = np.array([0.0, 0.0, size[1] * (form == Geom.mjGEOM_CAPSULE)])
        return SimpleShape(form, np.zeros(3), np.eye(3), half, float(size[0]))
    directions = all_directions(DIRECTIONS)
    wanted, points = reach(model, geom, directions)
    candidates = [(Geom.mjGEOM_SPHERE, np.eye(3))]
    for axes in _likely_axes(model, geom, points):
        candidates += [(Geom.mjGEOM_BOX, axes), *((Geom.mjGEOM_CAPSULE, np.roll(axes, k, axis=1)) for k in range(3))]
    inside = is_wheel(model, geom)  # Corners beyond its rim would catch on the next wheel as it turns.
    return min(
        (_fit(*candidate, directions, wanted, inside) for candidate in candidates), key=lambda shape: shape.error
    )


def fitted_shapes(model: mujoco.MjModel) -> dict[int, SimpleShape]:
    """By geom, for those that can touch a moving body and are not simple."""
    geoms = sorted({geom for pair in colliding_pairs(model) for geom in pair})
    return {geom: simple_shape(model, geom) for geom in geoms if Geom(model.geom_type[geom]) not in SIMPLE}


def _likely_axes(model: mujoco.MjModel, geom: int, points: np.ndarray) -> Iterator[np.ndarray]:
    """The geom's own, which are a mesh's principal ones; its body's; and those along the sides of its largest faces."""
    yield np.eye(3)
    if model.geom_type[geom] != Geom.mjGEOM_MESH.value:
        return
    yield Rotation.from_quat(model.geom_quat[geom], scalar_first=True).as_matrix().T
    triangles = points[ConvexHull(points, qhull_options="QJ").simplices]
    sides = triangles - np.roll(triangles, 1, axis=1)
    normals = np.cross(sides[:, 0], sides[:, 1])
    areas = np.linalg.norm(normals, axis=1)
    for face in np.argsort(-areas)[: min(FACES, np.count_nonzero(areas))]:
        for side in sides[face]:
            x, z = side / np.linalg.norm(side), normals[face] / areas[face]
            yield np.column_stack([x, np.cross(z, x), z])


def _fit(
    form: mujoco.mjtGeom, axes: np.ndarray, directions: np.ndarray, wanted: np.ndarray, inside: bool
) -> SimpleShape:
    """reach = direction . centre + |direction in axes| . half + radius. With `inside`, the most that stays within."""
    terms = np.column_stack([directions, abs(directions @ axes), np.ones(len(wanted))])
    sizes = {Geom.mjGEOM_SPHERE: [6], Geom.mjGEOM_CAPSULE: [5, 6], Geom.mjGEOM_BOX: [3, 4, 5]}[form]
    values = np.zeros(7)
    used = terms[:, [0, 1, 2, *sizes]]
    if inside:
        bounds = [(None, None)] * 3 + [(0, None)] * len(sizes)
        values[[0, 1, 2, *sizes]] = linprog(-used.sum(axis=0), used, wanted, bounds=bounds).x
    else:
        values[[0, 1, 2, *sizes]] = np.linalg.lstsq(used, wanted)[0]
    values[sizes] = values[sizes].clip(min=THINNEST)
    return SimpleShape(form, values[:3], axes, values[3:6], float(values[6]), float(abs(terms @ values - wanted).max()))


def allowances(
    model: mujoco.MjModel, shapes: Mapping[int, SimpleShape], pairs: Iterable[tuple[int, int]], qpos: np.ndarray
) -> dict[tuple[int, int], float]:
    """How far pairs of fitted shapes may overlap [m], so that a fit's error does not jam parts that are near at rest.

    In the pose `qpos`, each pair then has its true gap, or at least the sum of its errors.
    """
    fitted = copy.copy(model)
    for geom, shape in shapes.items():
        fitted.geom_pos[geom], fitted.geom_quat[geom] = shape.placed(model, geom)
        fitted.geom_type[geom], fitted.geom_size[geom], fitted.geom_sameframe[geom] = shape.form.value, shape.size, 0
    worlds = [(each, posed(each, qpos)) for each in (model, fitted)]
    found = {}
    for a, b in pairs:
        if error := shapes[a].error + shapes[b].error:
            true, simple = (mujoco.mj_geomDistance(*world, a, b, error, None) for world in worlds)
            found[a, b] = max(true - simple, 0.0)
    return found
