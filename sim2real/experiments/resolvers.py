"""The interpolations with which a config follows its robot. They read the robot's profile once it is complete."""

from collections.abc import Callable
from pathlib import PurePosixPath
from typing import Any

from omegaconf import DictConfig, OmegaConf

from sim2real.shipped import REFERENCE


def _profile(root: DictConfig) -> Any:
    from sim2real.experiments.profile import completed
    from sim2real.robot import RobotConfig

    if root.robot.scale is None:  # A sweep's lists of values are read before any job's profile is complete.
        return completed(OmegaConf.to_container(root.robot, resolve=True))  # type: ignore[arg-type]
    keys = ("path", "scale", "battery", "control_hz")
    return RobotConfig.parse(OmegaConf.to_container(OmegaConf.masked_copy(root.robot, list(keys)), resolve=True))


def _build(root: DictConfig) -> Any:
    return OmegaConf.get_cache(root)["build"]["robot"]()


def settle_build(root: DictConfig, build: Callable[[], Any]) -> None:
    """Tell the config how to get its robot's `Build`, which takes the model and the servos to find."""
    OmegaConf.get_cache(root)["build"]["robot"] = build


def scaled(value: float, unit: str, *, _root_: DictConfig) -> float:
    """A figure for the reference robot, brought to this one's size."""
    return float(_profile(_root_).scaled(value, unit))


def ticks(count: int, *, _root_: DictConfig) -> int:
    """As many control ticks as last equally long, for the robot's size and rate."""
    return max(1, round(scaled(count, "ticks", _root_=_root_)))


def decay(factor: float, *, _root_: DictConfig) -> float:
    """A factor for each tick, such as a discount, that has the same horizon."""
    return round(factor ** (1 / scaled(1.0, "ticks", _root_=_root_)), 5)


def smoothing(share: float, *, _root_: DictConfig) -> float:
    """The share of the new value in a moving average with the same memory."""
    return round(1 - decay(1 - share, _root_=_root_), 5)


def battery(end: int, volts: float | None = None, *, _root_: DictConfig) -> float:
    """The voltage of the robot's battery when empty (0) or full (1); or the reference's `volts`, in that proportion."""
    from sim2real.robot.battery import Battery

    own = float(_profile(_root_).battery.at_rest[end])
    return own if volts is None else round(volts * own / Battery().at_rest[end], 2)


def delay(end: int, seconds: float, *, _root_: DictConfig) -> float:
    """A delay for the reference robot, in proportion to this one's shortest (0) or longest (1)."""
    return round(seconds * _root_.robot.delay_range[end] / REFERENCE["delay_range"][end], 5)


def if_daemon(value: object, otherwise: object = 0.0, *, _root_: DictConfig) -> object:
    """The value if the robot has an onboard daemon."""
    return value if _root_.robot.daemon else otherwise


def if_task(name: str, value: object, otherwise: object, *, _root_: DictConfig) -> object:
    """The value for the task of that name."""
    return value if OmegaConf.select(_root_, "task.name") == name else otherwise


def other_builds(*, _root_: DictConfig) -> Any:
    """The other builds of the daemon's robot, if the actuator is its usual one. Otherwise none."""
    from sim2real.interface.daemon import shipped_daemons

    servos = _root_.actuator
    usual = servos.get("params") == REFERENCE["servos"]["params"] and not (servos.joints or servos.impact_guard)
    return OmegaConf.create(shipped_daemons()[_root_.robot.daemon].builds if _root_.robot.daemon and usual else [])


def by_stiffness(soft: float, rigid: float, *, _root_: DictConfig) -> float:
    """`soft` for legs that give way as the reference robot's do, and towards `rigid` the less they do."""
    return _between(rigid, soft, _build(_root_).compliance)


def by_speed(quick: float, slow: float, *, _root_: DictConfig) -> float:
    """`quick` for legs whose servos are as quick as the reference robot's, and towards `slow` the less they are."""
    return _between(slow, quick, _build(_root_).quickness)


def _between(first: float, last: float, share: float) -> float:
    return last if share == 1 else float(f"{first + (last - first) * share:.2g}")


def by_feet(two: Any, more: Any, *, _root_: DictConfig) -> Any:
    """The first value for a biped, and the second for a robot with more feet."""
    return more if _build(_root_).feet > 2 else two


def bearable_pace(*, _root_: DictConfig) -> str:
    """A stroll for a biped whose servos would run too hot at the usual speeds."""
    return "stroll" if _build(_root_).tires else "usual"


def by_pace(usual: Any, stroll: Any, *, _root_: DictConfig) -> Any:
    """The value for `task.pace`, or the usual one for a task that has no pace."""
    return stroll if OmegaConf.select(_root_, "task.pace") == "stroll" else usual


def if_head(value: float, *, _root_: DictConfig) -> float:
    """The value if the robot has head joints, and otherwise 0."""
    return value if _build(_root_).has_head else 0.0


def if_ankle_roll(value: float, *, _root_: DictConfig) -> float | None:
    """The value for a biped whose ankles roll, and otherwise null."""
    return value if _build(_root_).ankle_roll else None


def fit(model: str, *, _root_: DictConfig) -> str:
    """The shipped fit of the robot's servo with another friction model."""
    from sim2real.actuators import ServoFit

    params = _root_.robot.servos.params
    return str(
        PurePosixPath(params.actuator if isinstance(params, DictConfig) else ServoFit.load(params).actuator, model)
    )


def reference(key: str) -> Any:
    """A figure of the reference robot."""
    return OmegaConf.select(OmegaConf.create(REFERENCE), key)


def register_resolvers() -> None:
    by_size, by_build = (scaled, ticks, decay, smoothing), (by_stiffness, by_speed, by_feet, if_head, if_ankle_roll)
    others = (battery, delay, if_daemon, if_task, bearable_pace, by_pace, other_builds, fit, reference)
    for resolver in (*by_size, *by_build, *others):
        OmegaConf.register_new_resolver(resolver.__name__, resolver, replace=True)
