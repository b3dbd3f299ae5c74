"""From an MJCF or a URDF to a model that is ready to simulate, with its joints found by name."""

from sim2real.robot.config import RobotConfig
from sim2real.robot.model import Robot

__all__ = ["Robot", "RobotConfig"]
