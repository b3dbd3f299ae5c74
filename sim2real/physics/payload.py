"""A point mass that a robot takes up and puts down within an episode."""

from collections.abc import Callable

import mujoco
import numpy as np
import numpy.typing as npt

from sim2real.compute.batch import Batch
from sim2real.errors import InputError, unknown
from sim2real.physics.engines.protocol import Arrays


class Payload:
    """It joins the body of `site`, at that body's speed. The body keeps its principal axes.

    Attributes:
        site: MuJoCo's id.
        mass: What each robot carries now [kg]. A reset drops it.
    """

    def __init__(
        self, batch: Batch, model: mujoco.MjModel, arrays: Arrays, site: str, refresh: Callable[[np.ndarray], None]
    ) -> None:
        self.site = find_site(model, site)
        self.mass = batch.field(f"payload/{site}")
        self._arrays, self._refresh = arrays, refresh
        self._body, self._point = model.site_bodyid[self.site], model.site_pos[self.site]
        self._axes = np.zeros((3, 3))
        mujoco.mju_quat2Mat(self._axes.reshape(9), model.body_iquat[self._body])

    def hold(self, ids: np.ndarray, mass: npt.ArrayLike) -> None:
        """From now on the robots `ids` carry `mass` [kg]. Zero puts it down."""
        mass = np.broadcast_to(mass, len(ids))
        if isinstance(mass, np.ndarray) and not (np.isfinite(mass) & (mass >= 0)).all():  # A trace cannot look.
            raise InputError("A payload must be a finite mass of zero or more, in kilograms.")
        if not len(ids):
            return
        a, body = self._arrays, self._body
        masses, coms, inertias = (field.read(ids) for field in (a.body_mass, a.body_ipos, a.body_inertia))
        rows = slice(3 * body, 3 * body + 3)
        # The parallel-axis theorem. With a negative mass it undoes itself.
        added, own = (mass - self.mass.read(ids))[:, None], masses[:, body, None]
        arm = self._point - coms[:, rows]
        squares = np.square(arm @ self._axes)
        inertias[:, rows] += added * own / (own + added) * (squares.sum(axis=1, keepdims=True) - squares)
        coms[:, rows] += arm * added / (own + added)
        own += added
        for field, values in (
            (a.body_mass, masses),
            (a.body_ipos, coms),
            (a.body_inertia, inertias),
            (self.mass, mass),
        ):
            field.write(ids, values)
        self._refresh(ids)


def find_site(model: mujoco.MjModel, name: str) -> int:
    names = [model.site(site).name for site in range(model.nsite)]
    if name not in names:
        raise unknown("site of the robot", name, names)
    return names.index(name)
