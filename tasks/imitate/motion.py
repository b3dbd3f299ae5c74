"""A clip on a robot: its channels at every tick, and whole poses that have them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import mujoco
import numpy as np
from scipy.interpolate import PchipInterpolator
from scipy.ndimage import gaussian_filter1d, minimum_filter1d

from sim2real.errors import InputError, unknown
from sim2real.robot import Robot
from sim2real.robot.geometry import ancestors
from sim2real.robot.statics import leg_servos

from ..common.posing import TRUNK, Poser

SETTLING = 0.4  # the share of the lead that is spent in the stance
KEPT_WEIGHT = 0.3  # The balance stays in part over a lifted foot: a step is quick, and hips roll only so far.
# On the reference robot.
LIFTED = 0.004  # A foot that the clip puts this far above the lowest is meant to leave the floor [m].
SHIFTING = 0.12  # The weight leaves it about twice this long before [s].


@dataclass(frozen=True)
class Motion:
    """With a row for each tick, from the stance to the stance.

    Attributes:
        names: Of the channels: `TRUNK`, and then the robot's joints.
        given: The clip's offsets from home, (ticks, channels); NaN in a channel that it leaves free.
        clip_time: What each tick's time is in the clip's own file [s].
    """

    robot: Robot
    names: tuple[str, ...]
    given: np.ndarray
    clip_time: np.ndarray

    @classmethod
    def of(cls, settings: Any, robot: Robot) -> "Motion":
        """From the task's settings. Key poses are joined by curves that never overshoot them."""
        names, time = (*TRUNK, *robot.joints), settings.clip_time
        settle, length = settings.lead_s * SETTLING, time[-1]
        now = np.arange(robot.ticks(settings.seconds) + 1) * robot.control_dt - settings.lead_s
        given, end = np.full((len(now), len(names)), np.nan), length * settings.loops
        for channel, values in _channels(settings.clip, robot, names).items():
            own, known = time[np.isfinite(values)], values[np.isfinite(values)]
            if settings.loops > 1 and abs(known[-1] - known[0]) > (0.002 if names[channel] == "trunk_height" else 0.05):
                raise InputError(
                    f"The clip cannot loop: {names[channel]} ends elsewhere than it begins. Make them alike."
                )
            knots, first = np.unique((own + length * np.arange(settings.loops)[:, None]).round(6), return_index=True)
            knots = np.hstack([now[0], now[0] + settle, knots, end + settings.lead_s - settle, now[-1] + 1])
            given[:, channel] = PchipInterpolator(knots, np.pad(np.tile(known, settings.loops)[first], 2))(now)
        return cls(robot, names, given, np.where((now > 0) & (now < end), now % max(length, 1e-9), now.clip(0, length)))

    def as_clip(self, settings: Any) -> Any:
        """The settings' clip as offsets from home, by name and in seconds."""
        channels = _channels(settings.clip, self.robot, self.names)
        columns = {
            self.names[k]: [None if v != v else round(v, 4) for v in values.tolist()] for k, values in channels.items()
        }
        return settings.clip.model_copy(
            update={"kind": "offsets", "time": settings.clip_time.tolist(), "columns": columns}
        )

    @property
    def named(self) -> np.ndarray:
        """Which channels the clip gives."""
        return np.asarray(np.isfinite(self.given[0]))

    @cached_property
    def feet_w(self) -> np.ndarray:
        """Where the clip's joints alone would put the feet, with the lowest on the floor, (ticks, feet, 3) [m].

        The trunk's tilt counts only if the clip gives every joint of the legs. Otherwise they make that tilt.
        """
        robot, poser = self.robot, Poser(self.robot)
        legs = [self.names.index(name) for name in leg_servos(robot) if name in self.names]
        poses = np.insert(np.nan_to_num(self.given), [4, 4], 0.0, axis=1)
        poses[:, :3] *= self.named[legs].all()
        feet_w = np.zeros((len(poses), *poser.feet_w.shape))
        for pose, places in zip(poses, feet_w, strict=True):
            poser.qpos(pose)
            places[:] = poser.data.site_xpos[robot.foot_sites] - poser.feet_w
        feet_w[..., 2] -= feet_w[..., 2].min(axis=1, keepdims=True)
        # A leg of which the clip gives only a part can keep its foot where it stands.
        whole = [self.named[self._leg(foot)].all() for foot in robot.foot_bodies]
        feet_w[..., :2] = (feet_w - feet_w.mean(axis=1, keepdims=True))[..., :2] * all(whole)
        feet_w[..., 2] *= feet_w[..., 2].max(axis=0) > 2 * robot.scaled(LIFTED, "m")
        return np.asarray(feet_w + poser.feet_w)

    def _leg(self, foot: int) -> list[int]:
        bodies, model = ancestors(self.robot.model, foot), self.robot.model
        return [k for k, name in enumerate(self.names[4:], 4) if model.joint(name).bodyid[0] in bodies]

    @property
    def lifts(self) -> np.ndarray:
        """Of each foot from its height at home, (ticks, feet) [m]."""
        return np.asarray(self.feet_w[..., 2] - self.feet_w[0, :, 2])

    @property
    def planted(self) -> np.ndarray:
        """From 1 for a foot on the floor to 0 for one in the air, (ticks, feet)."""
        return np.asarray((1 - self.lifts / self.robot.scaled(LIFTED, "m")).clip(0, 1))

    @cached_property
    def poses(self) -> np.ndarray:
        """As `Poser` has them."""
        robot, poser = self.robot, Poser(self.robot)
        shifting = robot.scaled(SHIFTING, "s") / robot.control_dt
        weights = gaussian_filter1d(minimum_filter1d(self.planted, round(2 * shifting) + 1, axis=0), shifting, axis=0)
        poses, given = [np.zeros(2 + len(self.names))], np.insert(self.given, [4, 4], np.nan, axis=1)
        for row in zip(given, self.feet_w, self.planted, weights + KEPT_WEIGHT, strict=True):
            poses.append(poser.solve(poses[-1], *row))
        smooth = gaussian_filter1d(poses[1:], 1.0, axis=0, mode="nearest")
        return np.where(np.isfinite(given), poses[1:], smooth)

    @cached_property
    def qpos(self) -> np.ndarray:
        return np.array([*map(Poser(self.robot).qpos, self.poses)])

    @cached_property
    def qvel(self) -> np.ndarray:
        qvel, qpos = np.zeros((len(self.qpos), self.robot.model.nv)), self.qpos
        for k in range(1, len(qpos) - 1):
            mujoco.mj_differentiatePos(self.robot.model, qvel[k], 2 * self.robot.control_dt, qpos[k - 1], qpos[k + 1])
        return qvel

    def torques(self, armature: np.ndarray) -> np.ndarray:
        """What the joints must give, with the planted feet sharing the floor's push, (ticks, joints) [N m]."""
        robot, model, data = self.robot, self.robot.model, mujoco.MjData(self.robot.model)
        qacc = gaussian_filter1d(np.gradient(self.qvel, robot.control_dt, axis=0), 1.0, axis=0)
        needed, jacobians, torques = np.zeros(model.nv), np.zeros((len(robot.foot_sites), 6, model.nv)), []
        moments = np.repeat([1.0, robot.leg_length / 8 * (len(jacobians) <= 2)], 3)
        for data.qpos, data.qvel, data.qacc, down in zip(self.qpos, self.qvel, qacc, self.planted, strict=True):
            for stage in (mujoco.mj_kinematics, mujoco.mj_comPos, mujoco.mj_comVel):
                stage(model, data)
            mujoco.mj_rne(model, data, 1, needed)
            for site, jacobian in zip(robot.foot_sites, jacobians, strict=True):
                mujoco.mj_jacSite(model, data, jacobian[:3], jacobian[3:], site)
            pushes = (jacobians * (down[:, None] * moments)[..., None]).reshape(-1, model.nv).T
            torques.append((needed - pushes @ np.linalg.lstsq(pushes[:6], needed[:6], rcond=1e-4)[0])[robot.dof_index])
        return np.asarray(torques + armature * qacc[:, robot.dof_index])


def _channels(clip: Any, robot: Robot, names: tuple[str, ...]) -> dict[int, np.ndarray]:
    """The clip's columns as offsets, by channel."""
    lower = [name.lower().replace(" ", "_").replace("-", "_") for name in names]
    columns = {name: np.array(values, float) for name, values in clip.columns.items()}
    if clip.kind == "frames":
        if len(columns) != len(names):
            raise InputError(
                f"The clip's frames have {len(columns) - len(TRUNK)} joints, and the robot has {len(robot.joints)}. "
                f"Give them in this order: {', '.join(robot.joints)}."
            )
        columns = dict(
            zip(
                lower,
                (columns.get(key, np.zeros(len(clip.time))) for key in (*TRUNK, *map(str, range(len(robot.joints))))),
                strict=True,
            )
        )
    for name in columns.keys() - set(lower):
        raise unknown("column in the clip", name, names)
    home = np.array([0.0, 0.0, 0.0, robot.home_qpos[2], *robot.home]) * (clip.kind != "offsets")
    return {lower.index(name): values - home[lower.index(name)] for name, values in columns.items()}
