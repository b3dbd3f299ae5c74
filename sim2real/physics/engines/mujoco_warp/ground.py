"""A height-field floor for MuJoCo Warp.

MuJoCo Warp collides a shape with each prism of a height field, and keeps four of those contacts. Where a cell is
smaller than a sole, the four at its rim often push sideways, and the foot sinks. So it is given a plane above all the
terrain. That finds each shape's lowest points, and a contact filter measures them against the ground, as `aba` does.
"""

from typing import Any

import mujoco
import warp as wp

from sim2real.compute.batch import Batch, kernel
from sim2real.physics.engines.ground import Ground, HeightField, height_over
from sim2real.robot.scene import FLOOR

Geom = mujoco.mjtGeom
POINTS_PER_SHAPE = 8  # the most that a plane finds: a box's corners
HEADROOM = 0.01  # of the plane over the highest sample [m]


@kernel
def _onto_ground(
    ground: Ground,
    floor: int,
    radius: wp.array[float],
    count: wp.array[int],
    geoms: wp.array[wp.vec2i],
    dist: wp.array[float],
    pos: wp.array[wp.vec3],
    frame: wp.array[wp.mat33],
) -> None:
    c = wp.tid()
    if c >= count[0] or geoms[c][0] != floor:
        return
    r = radius[geoms[c][1]]
    point = pos[c] + wp.vec3(0.0, 0.0, 0.5 * dist[c] + r)  # a corner, or the centre of a round end
    height, up = height_over(ground, point)
    normal = wp.vec3(up.x, up.y, up.z)
    tangent = wp.normalize(frame[c][1] - normal * wp.dot(normal, frame[c][1]))
    dist[c] = height - r
    pos[c] = point - normal * (0.5 * (height + r))
    frame[c] = wp.matrix_from_rows(normal, tangent, wp.cross(normal, tangent))


def has_rough_floor(model: mujoco.MjModel) -> bool:
    floor = mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_GEOM, FLOOR)
    return bool(floor >= 0 and model.geom_type[floor] == Geom.mjGEOM_HFIELD.value)


def contact_room(model: mujoco.MjModel, max_contacts: int) -> int:
    """In each environment: `max_contacts`, and on a rough floor the points that turn out not to touch."""
    shapes = int((model.geom_contype | model.geom_conaffinity).astype(bool).sum())
    return max_contacts + POINTS_PER_SHAPE * shapes * has_rough_floor(model)


class RaisedFloor:
    """Turns the rough floor of `model` into that plane, in place. It is then the model's `contactfilter`."""

    def __init__(self, batch: Batch, model: mujoco.MjModel) -> None:
        floor = model.geom(FLOOR).id
        round_ended = (model.geom_type == Geom.mjGEOM_SPHERE.value) | (model.geom_type == Geom.mjGEOM_CAPSULE.value)
        radius = batch.shared(model.geom_size[:, 0] * round_ended, float)
        self._inputs = [HeightField(model, floor).packed(batch), floor, radius]
        model.geom_pos[floor, 2] += model.hfield_size[model.geom_dataid[floor], 2] + HEADROOM
        model.geom_type[floor], model.geom_dataid[floor], model.geom_rbound[floor] = Geom.mjGEOM_PLANE, -1, 0.0

    def __call__(self, _model: Any, data: Any) -> None:
        found = data.contact
        wp.launch(
            _onto_ground, data.naconmax, [*self._inputs, data.nacon, found.geom, found.dist, found.pos, found.frame]
        )
