"""A support harness: two-sided constraint rows that tie the trunk to an anchor, on any engine.

Each of the base's six dofs has a row with the force `hold (aref - qacc)`, where `aref` is a critically damped pull
towards the anchor. The engine solves the rows together with its contacts, so the harness is stable however stiff.
"""

from typing import Annotated, Any, Literal

import mujoco
import numpy as np
import pydantic
import warp as wp

from sim2real.compute.batch import Batch, Launch, kernel
from sim2real.errors import unknown
from sim2real.physics.engines.ground import Ground, HeightField, ground_under
from sim2real.physics.engines.protocol import Arrays
from sim2real.robot import Robot
from sim2real.robot.scene import FLOOR
from sim2real.settings import NonNegative, NonNegativeRange, Positive, Settings

LOAD_SMOOTHING = 0.1  # [s]; a stamp of the foot does not count as carrying the weight
NEVER = 1.0e30  # [s]
FADED = 1.0e-4  # What is left of a stand's hold at the end of its fade: less than it takes to keep the robot upright.

# The rows' weights as multiples of the robot's own mass and inertia, and their natural frequency [rad/s].
STAND_WEIGHTS, STAND_RATE = (20.0,) * 6, 50.0  # It sags by 0.2 mm.
ASSIST_WEIGHTS, ASSIST_RATE = (0.0, 0.0, 1.0, 1.0, 1.0, 0.0), 30.0  # At strength 1 it would sag by 11 mm.

Fraction = Annotated[float, pydantic.Field(gt=0, lt=1)]


class Stand(Settings):
    """Holds the trunk still in the air, lowers it, and lets go once the legs carry the weight."""

    kind: Literal["stand"] = "stand"
    lift: Annotated[NonNegative, pydantic.Field(le=2)] = 0.03  # above the starting pose [m]
    hang_s: Annotated[NonNegative, pydantic.Field(le=60)] | None = 1.0  # before it lowers; null never does
    lowering_speed: Annotated[Positive, pydantic.Field(le=1)] = 0.03  # [m/s]; slower as the legs take the load
    lowest_share: Fraction = 0.8  # of the trunk's home height: it stays there if the legs give way
    release_share: Fraction = 0.9  # of the weight, that the legs must carry
    fade_s: Annotated[NonNegative, pydantic.Field(le=10)] = 0.5  # over which it then eases off; 0 lets go at once


class Assist(Settings):
    """Steadies the trunk's height above the ground, its roll and its pitch, and leaves the robot free to walk and turn.

    Each episode draws a strength, which is multiplied by 1 - difficulty: it is gone once the curriculum ends.
    """

    kind: Literal["assist"] = "assist"
    strength_range: NonNegativeRange = (0.0, 1.0)

    @pydantic.field_validator("strength_range")
    @classmethod
    def _acts(cls, bounds: tuple[float, float]) -> tuple[float, float]:
        if not 0 < bounds[1] <= 100:
            raise ValueError("its high end must be above 0 and at most 100. For no assist, use harness=none")
        return bounds


def _by_kind(values: Any) -> Any:
    if not isinstance(values, dict):
        return values
    kinds: dict[str, type[Settings]] = {"stand": Stand, "assist": Assist}
    kind = str(values.get("kind"))
    if kind not in kinds:
        raise unknown("kind of harness", kind, kinds)
    return kinds[kind].parse(values)


AnyHarness = Annotated[Stand | Assist, pydantic.BeforeValidator(_by_kind)]


@wp.struct
class Law:
    stand: int
    dt: float  # [s]
    gravity: float  # [m/s^2]
    rate: float  # [rad/s]
    lift: float  # The rest is as in `Stand`.
    hang_s: float
    lowering_speed: float
    lowest: float  # above the ground [m]
    release_share: float
    fade_s: float


@wp.func
def _attitude(pose: wp.array2d[float], e: int) -> wp.quat:
    return wp.normalize(wp.quat(pose[4, e], pose[5, e], pose[6, e], pose[3, e]))


@wp.func
def _ground_level(ground: Ground, pose: wp.array2d[float], e: int) -> float:
    level, _normal = ground_under(ground, wp.vec3(pose[0, e], pose[1, e], pose[2, e]))
    return level


@kernel
def _attach(
    law: Law,
    fresh: wp.array[float],
    body_mass: wp.array2d[float],
    carried_bodies: wp.array[int],
    qpos: wp.array2d[float],
    anchor: wp.array2d[float],
    weight: wp.array[float],
) -> None:
    e = wp.tid()
    if fresh[e] == 0.0:
        return
    qpos[2, e] += law.lift
    for i in range(7):
        anchor[i, e] = qpos[i, e]
    mass = float(0.0)
    for k in range(carried_bodies.shape[0]):
        mass += body_mass[carried_bodies[k], e]
    weight[e] = mass * law.gravity


@kernel
def _pull(
    law: Law,
    ground: Ground,
    height: wp.array[float],
    anchor: wp.array2d[float],
    hold: wp.array2d[float],
    qpos: wp.array2d[float],
    qvel: wp.array2d[float],
    speed_before: wp.array2d[float],
    effort: wp.array2d[float],
) -> None:
    """effort = hold aref;  aref = -rate^2 error - 2 rate speed. The assist's anchor follows the ground."""
    e = wp.tid()
    if law.stand == 0:
        anchor[2, e] = _ground_level(ground, qpos, e) + height[e]
    attitude = _attitude(qpos, e)
    up = wp.vec3(0.0, 0.0, 1.0)
    turned_b = wp.cross(wp.quat_rotate_inv(attitude, up), up)
    if law.stand != 0:
        turn = wp.quat_inverse(_attitude(anchor, e)) * attitude
        turned_b = wp.vec3(turn.x, turn.y, turn.z) * 2.0 * wp.sign(turn.w)
    for i in range(6):
        error = qpos[i, e] - anchor[i, e]
        if i >= 3:
            error = turned_b[i - 3]
        effort[i, e] = -hold[i, e] * law.rate * (law.rate * error + 2.0 * qvel[i, e])
        speed_before[i, e] = qvel[i, e]


@kernel
def _weigh(
    law: Law,
    ground: Ground,
    weight: wp.array[float],
    effort: wp.array2d[float],
    speed_before: wp.array2d[float],
    qvel: wp.array2d[float],
    load: wp.array2d[float],
    legs_share: wp.array[float],
    held_s: wp.array[float],
    faded_s: wp.array[float],
    anchor: wp.array2d[float],
    hold: wp.array2d[float],
    holding: wp.array[float],
) -> None:
    """load = effort - hold qacc. A stand then lowers its anchor, or eases off and lets go."""
    e = wp.tid()
    for i in range(6):
        load[i, e] = effort[i, e] - hold[i, e] * (qvel[i, e] - speed_before[i, e]) / law.dt
    borne = load[2, e] / weight[e]
    legs_share[e] += (1.0 - borne - legs_share[e]) * law.dt / LOAD_SMOOTHING
    held_s[e] += holding[e] * law.dt
    if law.stand == 0 or holding[e] == 0.0 or held_s[e] <= law.hang_s:
        return
    if faded_s[e] == 0.0 and legs_share[e] < law.release_share:
        if anchor[2, e] > _ground_level(ground, anchor, e) + law.lowest:
            anchor[2, e] -= law.lowering_speed * wp.clamp(borne, 0.0, 1.0) * law.dt
        return
    faded_s[e] += law.dt
    kept = float(0.0)
    if faded_s[e] < law.fade_s:
        kept = wp.pow(FADED, law.dt / law.fade_s)
    else:
        holding[e] = 0.0
    for i in range(6):
        hold[i, e] = hold[i, e] * kept


class Harness:
    """The harness of every environment. It takes hold at each reset.

    Attributes:
        load: What it applied to the trunk in the last physics step, (6,): a force at the trunk's origin in the world's
            axes [N], then a moment in the trunk's axes [N m].
        weight: The robot's [N].
        legs_share: The share of the weight that it does not carry, smoothed.
        holding: 1 until it lets go, then 0.
        held_s: For how long it has held in this episode.
        height: The trunk's height above the ground under it that the assist pulls to [m]. A reset sets it to the home
            height, and a task may write it at any tick. A stand holds the starting pose, and does not read it.
    """

    def __init__(
        self, batch: Batch, config: Stand | Assist, model: mujoco.MjModel, robot: Robot, arrays: Arrays
    ) -> None:
        self.config = config
        self.load = batch.field("harness/load", np.zeros(6))
        self.weight, self.legs_share, self.holding, self.held_s = (
            batch.field(f"harness/{name}") for name in ("weight", "legs_share", "holding", "held_s")
        )
        self._home_height = robot.home_qpos[2]
        self.height = batch.field("harness/height", self._home_height)
        self._faded_s = batch.field("harness/faded_s")
        anchor = batch.field("harness/anchor", model.qpos0[:7])
        speed_before = batch.field("harness/speed_before", np.zeros(6))
        self._hold = hold = arrays.hold
        self._full_hold = _base_inertia(model, robot.home_qpos) * (
            STAND_WEIGHTS if isinstance(config, Stand) else ASSIST_WEIGHTS
        )

        law, a = _law(config, model, self._home_height), arrays
        ground = HeightField(model, model.geom(FLOOR).id).packed(batch)
        bodies = batch.shared(np.flatnonzero(model.body_rootid == robot.base_body), int)
        state = [self.load, self.legs_share, self.held_s, self._faded_s, anchor, hold, self.holding]
        self.attach = Launch(_attach, [law, a.fresh, a.body_mass, bodies, a.qpos, anchor, self.weight])
        self.before = Launch(_pull, [law, ground, self.height, anchor, hold, a.qpos, a.qvel, speed_before, a.effort])
        self.after = Launch(_weigh, [law, ground, self.weight, a.effort, speed_before, a.qvel, *state])

    def reset(self, ids: np.ndarray, rng: np.random.Generator, difficulty: float) -> None:
        """Take hold in the environments `ids`. The stage `attach` must follow."""
        strength = np.ones(len(ids))
        if isinstance(self.config, Assist):
            strength = rng.uniform(*self.config.strength_range, len(ids)) * (1 - difficulty)
        self._hold.write(ids, strength[:, None] * self._full_hold)
        self.holding.write(ids, strength > 0)
        self.height.write(ids, self._home_height)
        for field in (self.load, self.legs_share, self.held_s, self._faded_s):
            field.write(ids, 0.0)

    def release(self, ids: np.ndarray) -> None:
        """Let go at once, whatever the load."""
        self._hold.write(ids, 0.0)
        self.holding.write(ids, 0.0)


def _base_inertia(model: mujoco.MjModel, qpos: np.ndarray) -> np.ndarray:
    """The whole robot's mass and moments of inertia, as the base's six dofs meet them with the joints locked."""
    data = mujoco.MjData(model)
    data.qpos = qpos
    mujoco.mj_fwdPosition(model, data)
    columns = np.empty((6, model.nv))
    for column, unit in zip(columns, np.eye(6, model.nv), strict=True):
        mujoco.mj_mulM(model, data, column, unit)
    return columns.diagonal()


def _law(config: Stand | Assist, model: mujoco.MjModel, home_height: float) -> Any:
    law = Law()
    law.dt, law.gravity = model.opt.timestep, -model.opt.gravity[2]
    law.rate = ASSIST_RATE
    if isinstance(config, Stand):
        law.stand, law.rate, law.lift = 1, STAND_RATE, config.lift
        law.hang_s = NEVER if config.hang_s is None else config.hang_s
        law.lowering_speed, law.release_share = config.lowering_speed, config.release_share
        law.lowest, law.fade_s = config.lowest_share * home_height, config.fade_s
    return law
