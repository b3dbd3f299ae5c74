"""The rollers task: the velocity task's commands, on a robot whose feet are passive wheels."""

from sim2real.errors import InputError
from sim2real.robot import Robot
from sim2real.robot.wheels import axle

from ..velocity.task import VelocityConfig, VelocityTask
from .scorecard import SKATING, rollers_scorecard


class RollersConfig(VelocityConfig):
    def check_model(self, robot: Robot) -> None:
        if any(axle(robot.model, link) is None for link in robot.model.body_weldid[robot.foot_bodies]):
            raise InputError("Skating needs wheels for feet. Use robot=microduck, or a model with wheels.")


class RollersTask(VelocityTask):
    """Nothing says how: the robot may push off, or spread and close its legs."""

    Config = RollersConfig
    scorecard = staticmethod(rollers_scorecard)
    diagnose = None  # type: ignore[assignment]
    probe = SKATING
