"""Checks of what an MJCF can switch off or add, so that the robot moves as no real one would."""

from collections.abc import Iterator

import mujoco
import numpy as np

from sim2real.robot.findings import Finding, listed
from sim2real.robot.geometry import floor_geoms, geom_label
from sim2real.robot.model import Robot
from sim2real.robot.scene import FLOOR

EARTH = 9.81  # [m/s^2]
AIR = {"density": 1.3, "viscosity": 2e-5}  # [kg/m^3, Pa s]
SLIPPERY = 0.1
SWITCHES = {
    "constraint": "nothing touches the floor",
    "contact": "nothing touches the floor",
    "limit": "the joints have no stops",
    "frictionloss": "the servos have no dry friction",
    "damper": "the servos have no viscous friction",
    "gravity": "there is no gravity",
    "equality": "its gears and loops come apart",
}


def check_options(robot: Robot) -> Iterator[Finding]:
    model, option = robot.model, robot.model.opt
    gravity = " ".join(f"{part:g}" for part in option.gravity)
    if np.hypot(*option.gravity[:2]) > 0.1 * EARTH or not 0.1 * EARTH < -option.gravity[2] < 3 * EARTH:
        yield Finding("problem", f'Gravity is {gravity} m/s^2. Write <option gravity="0 0 -9.81"/>, or leave it out.')
    elif np.linalg.norm(option.gravity - (0, 0, -EARTH)) > 0.03 * EARTH:
        yield Finding("warning", f"Gravity is {gravity} m/s^2, which is not the Earth's. Leave it out of <option>.")
    for name, effect in SWITCHES.items():
        is_off = option.disableflags & getattr(mujoco.mjtDisableBit, f"mjDSBL_{name.upper()}").value
        if is_off and (model.neq or name != "equality"):
            yield Finding("problem", f'With <flag {name}="disable"/> {effect}. Remove it.')
    if option.enableflags & mujoco.mjtEnableBit.mjENBL_OVERRIDE.value:
        yield Finding("problem", 'With <flag override="enable"/> the soles\' friction has no effect. Remove it.')
    for name, air in AIR.items():
        if (value := getattr(option, name)) > 20 * air:
            yield Finding("problem", f'With <option {name}="{value:g}"/> it is not in air, at {air:g}. Remove it.')

    ours = model.body_rootid == robot.base_body
    if lifted := [
        model.body(body).name for body in np.flatnonzero(ours & (model.body_gravcomp * model.body_mass != 0))
    ]:
        yield Finding("problem", f"gravcomp takes the weight off {listed(lifted)}, which no servo can. Remove it.")
    for k in np.flatnonzero(np.isin(model.eq_type, (mujoco.mjtEq.mjEQ_WELD.value, mujoco.mjtEq.mjEQ_CONNECT.value))):
        ends = [model.eq_obj1id[k], model.eq_obj2id[k]]
        bodies = model.site_bodyid[ends] if model.eq_objtype[k] == mujoco.mjtObj.mjOBJ_SITE.value else np.array(ends)
        if model.eq_active0[k] and ours[bodies].sum() == 1 and not model.body_dofnum[model.body_weldid[bodies]].all():
            name = model.body(bodies[ours[bodies]][0]).name
            yield Finding("problem", f"An <equality> ties '{name}' to the world. Remove it, or use harness=stand.")
    yield from _check_soles(robot)


def _check_soles(robot: Robot) -> Iterator[Finding]:
    model = robot.model
    geoms = floor_geoms(model, model.geom(FLOOR).id, robot.base_body)
    for foot in robot.foot_bodies:
        soles = [geom for geom in geoms if model.geom_bodyid[geom] == foot]
        if model.geom_condim[soles].max() == 1 or model.geom_friction[soles, 0].max() < SLIPPERY:
            figures = f"condim {model.geom_condim[soles[0]]} and friction {model.geom_friction[soles[0], 0]:g}"
            message = f"The sole, {geom_label(model, soles[0])}, has {figures}, so it cannot grip."
            yield Finding("problem", f'{message} Give it condim="3" and friction="1".')
        if (margin := model.geom_margin[soles].max() + model.geom(FLOOR).margin[0]) > 0.2 * robot.leg_length:
            message = f"The floor pushes on '{model.body(foot).name}' from {1000 * margin:.0f} mm away."
            yield Finding("problem", f"{message} Remove the margin of the sole and of the floor.")
