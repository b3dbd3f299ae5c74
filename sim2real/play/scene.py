"""The robot in the browser's 3D view. The floor slides under it, so it stays in sight and the camera is the user's."""

from collections.abc import Sequence

import mujoco
import numpy as np
import trimesh
import viser

from sim2real.play.ghost import APART, ASIDE, GHOST
from sim2real.play.ground import HIGH, LOW, Ground
from sim2real.play.looks import TILE, home_bounds, shown_geoms
from sim2real.robot import Robot

Geom = mujoco.mjtGeom
ROUND = (Geom.mjGEOM_SPHERE, Geom.mjGEOM_ELLIPSOID, Geom.mjGEOM_CAPSULE)
SECTION = 5 * TILE  # between the floor's darker lines [m]
NARROW = 0.7
FOLLOWING = 0.1  # per frame, of the ground's height under the robot


def is_narrow(client: viser.ClientHandle) -> bool:
    """Whether the 3D view is much taller than wide: on a phone, or between two panels in a small window."""
    return client.camera.aspect < NARROW


class _Figure:
    """A robot's shapes, in their own colours or all in one `tint`."""

    def __init__(self, scene: viser.SceneApi, model: mujoco.MjModel, name: str, tint: Sequence[float] = ()) -> None:
        self._model, self._data = model, mujoco.MjData(model)
        self._root = scene.add_frame(name, show_axes=False)
        self._bodies: dict[int, viser.FrameHandle] = {}
        for geom in shown_geoms(model):
            body, material = int(model.geom_bodyid[geom]), model.geom_matid[geom]
            own = model.mat_rgba[material] if material >= 0 else model.geom_rgba[geom]
            if own[3] == 0 or (mesh := geom_mesh(model, geom)) is None:
                continue
            if body not in self._bodies:
                self._bodies[body] = scene.add_frame(f"{name}/body{body}", show_axes=False)
            *colour, alpha = tint or own
            scene.add_mesh_simple(
                f"{name}/body{body}/geom{geom}",
                mesh.vertices,
                mesh.faces,
                color=np.array(colour),
                opacity=None if alpha == 1 else float(alpha),
                flat_shading=Geom(int(model.geom_type[geom])) not in ROUND,
                wxyz=model.geom_quat[geom],
                position=model.geom_pos[geom],
            )

    def show(self, qpos: np.ndarray | None, origin: np.ndarray) -> None:
        """None hides it."""
        self._root.visible = qpos is not None
        if qpos is not None:
            self._data.qpos = qpos
            mujoco.mj_kinematics(self._model, self._data)
            for body, frame in self._bodies.items():
                frame.position, frame.wxyz = self._data.xpos[body] - origin, self._data.xquat[body].copy()


class Scene:
    def __init__(self, server: viser.ViserServer, robot: Robot, ghost: bool = False) -> None:
        model, scene = robot.model, server.scene
        middle, radius = home_bounds(robot)
        aim = np.array([*(ASIDE * APART * radius / 2 * ghost), middle])
        away = np.multiply((1.5, -2.0, 0.8), radius * (1.3 if ghost else 1.0))
        server.initial_camera.look_at, server.initial_camera.position = tuple(aim), tuple(aim + away)

        @server.on_client_connect
        def _(client: viser.ClientHandle) -> None:
            if is_narrow(client):  # On a phone the controls cover the lower three fifths, so the robot goes above them.
                below = aim - (0.0, 0.0, 0.72 * np.linalg.norm(away))
                client.camera.position, client.camera.look_at = below + 1.9 * away + (0.0, 0.0, radius), below

        scene.configure_default_lights(cast_shadow=False)
        self._floor = scene.add_grid(
            "/floor", 40 * SECTION, 40 * SECTION, cell_size=TILE, section_size=SECTION, fade_distance=30 * radius
        )
        self._api, self._level = scene, 0.0
        self._ground: Ground | None = None
        self._rough = scene.add_frame("/rough", show_axes=False)
        self._radius = radius
        self._stand = scene.add_box("/stand", (90, 90, 90), (radius / 40, radius / 40, 2 * radius), visible=False)
        self._robot = _Figure(scene, model, "/robot")
        self._ghost = _Figure(scene, model, "/ghost", GHOST) if ghost else None

    def show(
        self, qpos: np.ndarray, ground: Ground | None = None, ghost: np.ndarray | None = None, held: bool = False
    ) -> None:
        if ground:
            if ground != self._ground:
                self._lay(ground)
            self._level += (ground.height(qpos[:2]) - self._level) * FOLLOWING
        travelled = np.array([*qpos[:2], self._level])
        if ground:
            self._rough.position = -travelled
        else:
            self._floor.position = -(travelled % SECTION)
        self._robot.show(qpos, travelled)
        self._stand.visible = held
        if held:
            self._stand.position = qpos[:3] - travelled + (0.0, 0.0, self._radius)
        if self._ghost:
            self._ghost.show(ghost, travelled)

    def _lay(self, ground: Ground) -> None:
        """In place of the floor or of the ground before, shaded by height."""
        corners, shares = ground.triangles()
        colours = np.add(LOW, shares.reshape(-1, 1) * np.subtract(HIGH, LOW)) ** 2.2  # glTF's are linear.
        faces = np.arange(shares.size).reshape(-1, 3)
        mesh = trimesh.Trimesh(corners.reshape(-1, 3), faces, vertex_colors=colours, process=False)
        self._api.add_mesh_trimesh("/rough/mesh", mesh)
        self._ground, self._floor.visible = ground, False


def geom_mesh(model: mujoco.MjModel, geom: int) -> trimesh.Trimesh | None:
    """In the geom's own frame. None for a height field."""
    size, make = model.geom_size[geom], trimesh.creation
    match Geom(int(model.geom_type[geom])):
        case Geom.mjGEOM_BOX:
            return make.box(2 * size)
        case Geom.mjGEOM_SPHERE:
            return make.icosphere(2, size[0])
        case Geom.mjGEOM_ELLIPSOID:
            return make.icosphere(3).apply_scale(size)
        case Geom.mjGEOM_CAPSULE:
            return make.capsule(2 * size[1], size[0], count=[16, 16])
        case Geom.mjGEOM_CYLINDER:
            return make.cylinder(size[0], 2 * size[1])
        case Geom.mjGEOM_MESH | Geom.mjGEOM_SDF:
            k = model.geom_dataid[geom]
            vertices = model.mesh_vert[model.mesh_vertadr[k] :][: model.mesh_vertnum[k]]
            faces = model.mesh_face[model.mesh_faceadr[k] :][: model.mesh_facenum[k]]
            return trimesh.Trimesh(vertices, faces, process=False)
    return None
