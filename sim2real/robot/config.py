"""A robot's profile: all that is said about a robot. Only `path` is needed; the rest is inferred or has a default."""

import math
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import pydantic

from sim2real.errors import InputError, unknown
from sim2real.files import user_path
from sim2real.interface.daemon import shipped_daemons
from sim2real.robot.battery import Battery
from sim2real.robot.measured import Measured
from sim2real.robot.scale import Scale, Scaling
from sim2real.settings import NonNegativeRange, Settings
from sim2real.shipped import REFERENCE, asset

AUTO = "auto"
OWN_SERVOS = "model"  # in place of a servo fit: the position actuators in the robot's MJCF


def _distinct(names: tuple[str, ...]) -> tuple[str, ...]:
    for name in names:
        if names.count(name) > 1:
            raise ValueError(f"'{name}' is listed twice. List it once")
    return names


def _one_form(home: Any, parse: Any) -> Any:
    try:
        return parse(home)
    except pydantic.ValidationError:
        raise ValueError("give a keyframe's name, or angles in radians by joint, as {left_knee: 0.5}") from None


def _known_daemon(name: str) -> str:
    if name.lower() not in (choices := ["auto", *shipped_daemons()]):
        raise unknown("daemon", name, [*choices, "null"])
    return name.lower()


Names = Annotated[tuple[str, ...], pydantic.AfterValidator(_distinct)]
Forward = Literal["+x", "-x", "+y", "-y"]


class RobotConfig(Settings):
    """A robot's profile: its model and the names of its parts, its hardware, and what runs its policies.

    None means inferred from the model, unless a field says otherwise.
    """

    path: str  # An MJCF or a URDF, or a file under assets/robots/.
    joints: Names | None = None  # The joints that the policy drives, in its order.
    held: Names = ()  # Joints whose servos hold them at home. In these names and the next, * matches any text.
    passive: Names = ()  # Joints without a servo, besides those that the model marks.
    # The pose that actions are relative to: a keyframe, or positions [rad or m] by joint, in which * matches any text.
    home: Annotated[str | dict[str, float] | None, pydantic.WrapValidator(_one_form)] = None
    feet: Names | None = None  # A site, geom or body for each foot.
    head_joints: Names | None = None  # The joints that head commands address, in the commands' order.
    imu: str | None = None  # A site on the trunk. Its axes, renamed as forward, left and up, are the trunk's.
    up: Literal["+x", "-x", "+y", "-y", "+z", "-z"] | None = None  # The axis of the file's world that points up.
    forward: Forward | None = None  # The axis of the file's world that the robot faces, once it is upright.
    mirror: dict[str, str] | None = None  # Each joint's image, with a minus in front if its angle changes sign.
    scale: Scale | None = None  # What commands, rewards, terrain and scorecards are scaled by.

    # The settings that the configs of the `actuator` group begin from. `params` may also be `OWN_SERVOS` or `AUTO`.
    servos: dict[str, Any] = REFERENCE["servos"] | {"params": AUTO}
    measured: Measured | None = pydantic.Field(default=None, exclude_if=lambda measured: measured is None)
    battery: Battery = Battery()
    delay_range: NonNegativeRange = tuple(REFERENCE["delay_range"])  # From a reading to its target at the servo [s].
    control_hz: Annotated[float, pydantic.Field(ge=1, le=2000)] = REFERENCE["control_hz"]
    physics_hz: Annotated[float, pydantic.Field(ge=1, le=20_000)] | None = None  # A multiple of `control_hz`.

    # The onboard daemon whose action filters it trains on too: a shipped one, `auto` for one that fits, or None.
    daemon: Annotated[str, pydantic.AfterValidator(_known_daemon)] | None = "auto"
    bus: str | dict[str, Any] | None = None  # Its bus map, as a file or its contents. A shipped model has its own.

    # The rules by which the model is read. Runs of format version 1 keep theirs, so that their robot stays as it was.
    loader: Literal[1, 2] = pydantic.Field(default=2, exclude_if=lambda loader: loader == 2)
    digest: str | None = None  # Of the model that was trained on. Training fills it in.
    kept_at: str | None = pydantic.Field(
        default=None, exclude_if=lambda path: path is None
    )  # A copy to read for `path`.

    @pydantic.model_validator(mode="after")
    def _rates_fit(self) -> Self:
        if self.physics_hz and not math.isclose(self.physics_hz, self.decimation * self.control_hz):
            raise ValueError(
                f"physics_hz ({self.physics_hz:g}) is not a multiple of control_hz ({self.control_hz:g}). "
                f"Use {self.decimation * self.control_hz:g}, or null"
            )
        daemon = shipped_daemons().get(str(self.daemon))
        if daemon and daemon.control_hz != self.control_hz:
            raise ValueError(f"the {self.daemon} daemon runs at {daemon.control_hz:g} Hz only. Set daemon to null")
        return self

    @property
    def decimation(self) -> int:
        """The number of physics steps in a control tick."""
        return max(1, math.ceil((self.physics_hz or REFERENCE["physics_hz"]) / self.control_hz - 1e-9))

    @property
    def control_dt(self) -> float:
        """The length of a control tick [s]."""
        return 1 / self.control_hz

    @property
    def physics_dt(self) -> float:
        """The length of a physics step [s]."""
        return 1 / (self.control_hz * self.decimation)

    @property
    def scaled(self) -> Scaling:
        """As `Robot.scaled`. The profile must have its `scale`."""
        assert self.scale
        return Scaling(self.scale, self.battery.voltage, self.control_dt)

    def portable_path(self) -> str:
        """`path` for files that are shared: without the folders of this machine."""
        return Path(self.path).name if Path(self.path).is_absolute() else self.path

    def portable(self) -> Self:
        """The profile for files that are shared."""
        return self.model_copy(update={"path": self.portable_path(), "kept_at": None})

    def anchored(self) -> Self:
        """The same robot, found from any working directory."""
        path = user_path(self.path)
        return self.model_copy(update={"path": str(path.resolve())}) if path.is_file() else self

    def file(self) -> Path:
        """The model file to read."""
        for candidate in (user_path(self.kept_at or self.path), asset("robots", self.path)):
            if candidate.is_file():
                return candidate
        raise InputError(f"robot.path: there is no file '{self.path}'. Give the path of an MJCF or a URDF.")


class CompleteConfig(RobotConfig):
    """A `RobotConfig` with all that was inferred filled in."""

    joints: Names
    feet: Names
    head_joints: Names
    scale: Scale
