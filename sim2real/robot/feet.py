"""Finds the feet, and a site on each sole: rewards and scorecards measure a foot's height and slip there."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import mujoco
import numpy as np

from sim2real.errors import InputError, unknown
from sim2real.robot.geometry import FLAT, ancestors, low_points
from sim2real.robot.scene import FLOOR
from sim2real.robot.wheels import is_wheel

REACH = 0.1  # At home a foot is nearer to the ground than this share of the height of the centre of mass.
GIVE = 0.02  # A sole that is tilted by less than this share of that height settles flat.
TILT = 0.08  # [rad]
FOOT = re.compile("foot|sole|paw", re.I)


class Foot(NamedTuple):
    site: str  # on its sole
    body: str  # that touches the ground


class Soles:
    """The shapes that can touch the floor, in one pose, by link. A link is a body and all that is welded to it.

    With `settle`, a long sole bears weight all along even if the pose tilts it by a few degrees.
    """

    def __init__(self, model: mujoco.MjModel, data: mujoco.MjData, geoms: Sequence[int], settle: bool = True) -> None:
        self.model, self.data, self._tilt = model, data, TILT * settle
        self.points = {geom: low_points(model, data, geom) for geom in geoms}
        self.links: dict[int, list[int]] = {}
        for geom in sorted(geoms, key=lambda geom: self.points[geom][:, 2].min()):
            self.links.setdefault(int(model.body_weldid[model.geom_bodyid[geom]]), []).append(geom)
        self.ground = min(points[:, 2].min() for points in self.points.values())  # [m]
        tree = model.body_rootid == model.body_rootid[model.geom_bodyid[geoms[0]]]
        self.height = np.average(data.xipos[tree, 2], weights=model.body_mass[tree]) - self.ground  # of the mass [m]

    def patch(self, link: int) -> np.ndarray:
        """The points of the link that would bear weight."""
        points = np.concatenate([self.points[geom] for geom in self.links[link]])
        length = np.ptp(self.points[self.links[link][0]][:, :2], axis=0).max()
        return points[points[:, 2] < points[:, 2].min() + max(FLAT, GIVE * self.height, self._tilt * length)]

    def centre(self, link: int) -> np.ndarray:
        """The middle of the link's underside."""
        low, high = self.patch(link).min(axis=0), self.patch(link).max(axis=0)
        return np.append((low + high)[:2] / 2, low[2])

    def body(self, link: int) -> int:
        """The body of the link's lowest shape: the one that feels the ground."""
        return int(self.model.geom_bodyid[self.links[link][0]])


def find_feet(soles: Soles, given: Sequence[str] | None) -> dict[str, int]:
    """Each foot's name and link. By default, the last link of every limb that reaches the ground or has a foot site."""
    model = soles.model
    if given is not None:
        feet = {name: _named_link(soles, name) for name in given}
        if len(set(feet.values())) < len(feet):
            raise InputError("robot.feet names one link twice. Name one site, geom or body for each foot.")
        return feet
    root = model.body_rootid[next(iter(soles.links))]
    marked = {
        model.body_weldid[body] for site, body in enumerate(model.site_bodyid) if FOOT.search(model.site(site).name)
    }
    low = {
        link for link in soles.links if link in marked or soles.centre(link)[2] - soles.ground < REACH * soles.height
    }
    inner = {body for link in low for body in ancestors(model, link)[1:]}
    return {_foot_name(soles, link): link for link in sorted(low - inner - {root})}


def _foot_name(soles: Soles, link: int) -> str:
    model = soles.model
    return _site_on_sole(soles, link) or model.geom(soles.links[link][0]).name or model.body(soles.body(link)).name


def _named_link(soles: Soles, name: str) -> int:
    model = soles.model
    bodies = {model.body(body).name: body for body in range(1, model.nbody)}
    bodies |= {model.geom(geom).name: body for geom, body in enumerate(model.geom_bodyid)}
    bodies |= {model.site(site).name: body for site, body in enumerate(model.site_bodyid)}
    if not name or name not in bodies:
        raise unknown("site, geom or body in robot.feet", name, filter(None, bodies))
    if (link := int(model.body_weldid[bodies[name]])) not in soles.links:
        raise InputError(f"The foot '{name}' has no shape that can touch the floor. Give it a collision shape.")
    return link


def _site_on_sole(soles: Soles, link: int, wanted: str = "") -> str:
    """The name of the file's own site on the link's underside, if it has just one, or one that is called a foot."""
    model, height = soles.model, soles.centre(link)[2]
    sites = np.flatnonzero((model.site_bodyid == soles.body(link)) & (abs(soles.data.site_xpos[:, 2] - height) < FLAT))
    names = [name for site in sites if (name := model.site(site).name)]
    choices = [name for name in names if name == wanted] or [name for name in names if FOOT.search(name)] or names
    return choices[0] if len(choices) == 1 else ""


def mark_sole(spec: mujoco.MjSpec, soles: Soles, name: str, link: int, infer: bool) -> Foot:
    """Make the link a foot. The site on its sole is added if the file has none.

    With `infer`, a frictionless sole keeps the friction that MuJoCo would have given it from the floor, and a wheel's
    site goes on the link that carries it, where it does not spin.
    """
    model, data, body = soles.model, soles.data, soles.body(link)
    for part in np.flatnonzero(model.body_weldid == link):
        for geom in spec.body(model.body(part).name).geoms:
            if infer and geom.condim == 1 and geom.priority <= spec.geom(FLOOR).priority:
                geom.condim = spec.geom(FLOOR).condim
            # Between equals MuJoCo takes the larger friction, and the floor's would hide a slippery sole.
            geom.priority = max(geom.priority, spec.geom(FLOOR).priority + 1)
    carrier = model.body_parentid[link] if infer and is_wheel(model, soles.links[link][0]) else body
    if carrier != body or not (site := _site_on_sole(soles, link, name)):
        site = f"{model.body(body).name}/sole"
        position = (soles.centre(link) - data.xpos[carrier]) @ data.xmat[carrier].reshape(3, 3)
        spec.body(model.body(carrier).name).add_site(name=site, pos=position, size=(0.003, 0.003, 0.003), group=4)
    return Foot(site, model.body(body).name)
