"""Pictures of a robot from MuJoCo's renderer, with no display."""

import importlib
import os
import sys
from typing import Any

import mujoco
import numpy as np

from sim2real.errors import InputError
from sim2real.play.ghost import GHOST
from sim2real.play.ground import HIGH, LOW, Ground
from sim2real.play.looks import SHOWN_GROUPS, TILE, home_bounds, shown_geoms
from sim2real.robot import Robot
from sim2real.robot.model import FLOOR

AZIMUTH, ELEVATION = 130.0, -14.0  # from the front right, a little above [deg]
DISTANCE = 2.7  # in radii of the robot
FOG = (0.7, 4.0)  # The floor fades out between these radii behind the robot, which also keeps a GIF small.
FOLLOWING = 0.25  # per frame: the camera does not sway with each step
SKY = (0.93, 0.95, 0.98)


class Camera:
    """Follows the robot from a fixed direction. `close` it on the thread that made it."""

    def __init__(self, robot: Robot, width: int, height: int, ground: Ground | None = None) -> None:
        self._context = _gl_context(width, height)
        self._model = model = _staged(robot, width, height, ground)
        self._data, self._scene = mujoco.MjData(model), mujoco.MjvScene(model, 2 * model.ngeom + 100)
        self._renderer = mujoco.MjrContext(model, mujoco.mjtFontScale.mjFONTSCALE_100)
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, self._renderer)
        self._viewport = mujoco.MjrRect(0, 0, width, height)
        self._options, self._eye = mujoco.MjvOption(), mujoco.MjvCamera()
        self._options.sitegroup[:] = 0
        self._scene.flags[mujoco.mjtRndFlag.mjRND_FOG] = 1
        self._ground, self._aimed = ground, False
        self._middle, radius = home_bounds(robot)
        self._eye.azimuth, self._eye.elevation = AZIMUTH, ELEVATION
        self._eye.distance = _distance(width, height) * radius

    def picture(self, qpos: np.ndarray, caption: str, ghost: np.ndarray | None = None) -> np.ndarray:
        """RGB bytes, (height, width, 3). A `ghost` is a second `qpos`, which is drawn see-through."""
        model, data, view = self._model, self._data, self._viewport
        data.qpos = qpos
        mujoco.mj_kinematics(model, data)
        mujoco.mj_comPos(model, data)
        self._follow(qpos if ghost is None else (qpos + ghost) / 2)
        model.light_pos[0, :2] = qpos[:2] - model.light_dir[0, :2] * model.light_pos[0, 2] / -model.light_dir[0, 2]
        mujoco.mj_camlight(model, data)
        mujoco.mjv_updateScene(model, data, self._options, None, self._eye, mujoco.mjtCatBit.mjCAT_ALL, self._scene)
        if ghost is not None:
            self._add_ghost(ghost)
        mujoco.mjr_render(view, self._scene, self._renderer)
        corner = mujoco.mjtGridPos.mjGRID_TOPLEFT
        mujoco.mjr_overlay(mujoco.mjtFont.mjFONT_NORMAL, corner, view, caption, "", self._renderer)
        pixels = np.empty((view.height, view.width, 3), np.uint8)
        mujoco.mjr_readPixels(pixels, None, view, self._renderer)
        return pixels[::-1].copy()

    def _add_ghost(self, qpos: np.ndarray) -> None:
        model, data, scene, first = self._model, self._data, self._scene, self._scene.ngeom
        data.qpos = qpos
        mujoco.mj_kinematics(model, data)
        mujoco.mjv_addGeoms(model, data, self._options, mujoco.MjvPerturb(), mujoco.mjtCatBit.mjCAT_DYNAMIC, scene)
        for geom in scene.geoms[first : scene.ngeom]:
            geom.rgba, geom.matid = GHOST, -1
            geom.category = mujoco.mjtCatBit.mjCAT_DECOR  # It casts no shadow.

    def _follow(self, qpos: np.ndarray) -> None:
        aim, lookat = np.array([*qpos[:2], self._middle]), self._eye.lookat
        if self._ground:
            aim[2] += self._ground.height(qpos[:2])
            period = self._ground.terrain.period
            lookat[:2] += np.round((aim - lookat)[:2] / period) * period
        lookat += (aim - lookat) * (FOLLOWING if self._aimed else 1.0)
        self._aimed = True

    def close(self) -> None:
        self._renderer.free()
        self._context.free()


def _distance(width: int, height: int) -> float:
    return DISTANCE * max(1.0, height / width)


def _gl_context(width: int, height: int) -> Any:
    """A current OpenGL context. On Linux MuJoCo's default needs a display, so EGL takes its place."""
    try:
        headless = sys.platform == "linux" and not os.environ.get("MUJOCO_GL")
        context = importlib.import_module("mujoco.egl" if headless else "mujoco").GLContext(width, height)
        context.make_current()
    except Exception:  # Each way of lacking OpenGL raises something else.
        raise InputError(
            "There is no OpenGL to render with. On Debian or Ubuntu, install libegl1, libegl-mesa0 and "
            "libgl1-mesa-dri, and leave MUJOCO_GL unset."
        ) from None
    return context


def _add_ground(spec: mujoco.MjSpec, ground: Ground) -> None:
    """Shaded by height, in place of the height field."""
    corners, shares = ground.triangles()
    shades = np.linspace(LOW, HIGH, 32)
    texture = spec.add_texture(name="play/ground", type=mujoco.mjtTexture.mjTEXTURE_2D, width=len(shades), height=1)
    texture.nchannel, texture.data = 3, (255 * shades).astype(np.uint8).tobytes()
    spec.add_material(name="play/ground", specular=0.0).textures[mujoco.mjtTextureRole.mjTEXROLE_RGB] = "play/ground"
    spec.add_mesh(
        name="play/ground",
        uservert=corners.ravel(),
        userface=np.arange(shares.size),
        usertexcoord=np.repeat(0.05 + 0.9 * shares.ravel(), 2),
        inertia=mujoco.mjtMeshInertia.mjMESH_INERTIA_SHELL,
    )
    looks = {"meshname": "play/ground", "material": "play/ground", "contype": 0, "conaffinity": 0, "group": 0}
    spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_MESH, **looks)
    spec.geom(FLOOR).group = SHOWN_GROUPS


def _staged(robot: Robot, width: int, height: int, ground: Ground | None) -> mujoco.MjModel:
    """The robot's model on a tiled floor or on `ground`, under a plain sky and one light."""
    spec = robot.spec.copy()
    skies = [texture for texture in spec.textures if texture.type == mujoco.mjtTexture.mjTEXTURE_SKYBOX]
    for element in [*spec.lights, *skies]:
        spec.delete(element)
    kind, pattern = mujoco.mjtTexture, mujoco.mjtBuiltin
    spec.add_texture(
        name="play/sky",
        type=kind.mjTEXTURE_SKYBOX,
        builtin=pattern.mjBUILTIN_FLAT,
        rgb1=SKY,
        rgb2=SKY,
        width=8,
        height=8,
    )
    shades = {"rgb1": (0.80, 0.83, 0.87), "rgb2": (0.72, 0.76, 0.81), "width": 256, "height": 256}
    spec.add_texture(name="play/tiles", type=kind.mjTEXTURE_2D, builtin=pattern.mjBUILTIN_CHECKER, **shades)
    tiles = spec.add_material(name="play/tiles", texuniform=True, texrepeat=(1 / TILE,) * 2, specular=0.0)
    tiles.textures[mujoco.mjtTextureRole.mjTEXROLE_RGB] = "play/tiles"
    if ground:
        _add_ground(spec, ground)
    else:
        floor = spec.geom(FLOOR)
        floor.material, floor.rgba, floor.size, floor.group = "play/tiles", (1, 1, 1, 1), (0, 0, 20 * TILE), 0

    _, radius = home_bounds(robot)
    spec.worldbody.add_light(
        pos=(0, 0, 4 * radius),
        dir=(-0.35, 0.2, -1.0),
        type=mujoco.mjtLightType.mjLIGHT_DIRECTIONAL,
        diffuse=(0.5,) * 3,
        specular=(0.1,) * 3,
    )
    visual = spec.visual
    visual.global_.offwidth, visual.global_.offheight, visual.global_.fovy = width, height, 45.0
    visual.headlight.ambient, visual.headlight.diffuse, visual.headlight.specular = (0.45,) * 3, (0.25,) * 3, (0.0,) * 3
    visual.quality.shadowsize, visual.map.shadowclip, visual.map.znear, visual.map.zfar = 1024, 2.0, 0.05, 40.0
    visual.rgba.haze = visual.rgba.fog = (*SKY, 1.0)
    visual.map.fogstart, visual.map.fogend = (_distance(width, height) + margin for margin in FOG)
    spec.stat.extent = radius
    model = spec.compile()
    model.geom_group[shown_geoms(model)] = 0
    return model
