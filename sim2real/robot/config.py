"""What a user says about a robot. Only `path` is needed: the rest is inferred from the file."""

from pathlib import Path
from typing import Annotated, Any, Literal

import pydantic

from sim2real.errors import InputError
from sim2real.files import user_path
from sim2real.settings import Settings, asset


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


Names = Annotated[tuple[str, ...], pydantic.AfterValidator(_distinct)]
Forward = Literal["+x", "-x", "+y", "-y"]


class RobotConfig(Settings):
    """A robot: its MJCF, and the names of the parts that training needs. None means inferred."""

    path: str  # An MJCF file, or a file under assets/robots/.
    joints: Names | None = None  # The joints that have servos, in the policy's order.
    # The pose that actions are relative to: a keyframe, or positions [rad or m] by joint, in which * matches any text.
    home: Annotated[str | dict[str, float] | None, pydantic.WrapValidator(_one_form)] = None
    feet: Names | None = None  # A site, geom or body for each foot.
    head_joints: Names | None = None  # The joints that head commands address, in the commands' order.
    imu: str | None = None  # A site on the trunk. Its axes, renamed as forward, left and up, are the trunk's.
    forward: Forward | None = None  # The axis of the file's world that the robot faces at home.
    mirror: dict[str, str] | None = None  # Each joint's image, with a minus in front if its angle changes sign.

    def portable_path(self) -> str:
        """`path` for files that are shared: without the folders of this machine."""
        return Path(self.path).name if Path(self.path).is_absolute() else self.path

    def anchored(self) -> "RobotConfig":
        """The same robot, found from any working directory."""
        path = user_path(self.path)
        return self.model_copy(update={"path": str(path.resolve())}) if path.is_file() else self

    def file(self) -> Path:
        for candidate in (user_path(self.path), asset("robots", self.path)):
            if candidate.is_file():
                return candidate
        raise InputError(f"robot.path: there is no file '{self.path}'. Give the path of an MJCF file.")


class CompleteConfig(RobotConfig):
    """A `RobotConfig` whose lists of parts are filled in."""

    joints: Names
    feet: Names
    head_joints: Names
