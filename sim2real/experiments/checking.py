"""Checks the robot of a training config, as `train` would find it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from sim2real.actuators.kinds import AnyActuator
from sim2real.env.config import AnyTask
from sim2real.errors import InputError
from sim2real.evaluate.checks import check_task, vet
from sim2real.experiments.compose import compose_training
from sim2real.experiments.servos import NoServos
from sim2real.physics import Randomization
from sim2real.robot import Robot, RobotConfig
from sim2real.settings import Settings
from sim2real.shipped import REFERENCE


class _Setup(Settings):
    robot: RobotConfig
    actuator: AnyActuator
    randomization: Randomization
    task: AnyTask


def planned_motion(overrides: Sequence[str]) -> tuple[Robot, str, np.ndarray, list[str]]:
    """Of a task with a `reference`: its robot, its title, that motion, and what in it the robot cannot do."""
    values = compose_training(overrides)
    setup = _Setup.parse({key: values[key] for key in _Setup.model_fields})
    robot = Robot(setup.robot)
    if (reference := setup.task.reference(robot)) is None:
        raise InputError(f"The {setup.task.name} task has no clip to show. Leave task= out.")
    return (
        robot,
        setup.task.title(),
        reference,
        [found.message for found in check_task(robot, setup.actuator, setup.task)],
    )


def check(overrides: Sequence[str]) -> dict[str, Any]:
    """The report of `vet`. If the servos are not known, that is one problem, and the rest is still checked."""
    try:
        values, no_servos = compose_training(overrides), None
    except NoServos as error:
        values = compose_training([*overrides, f"robot.servos.params={REFERENCE['servos']['params']}"])
        no_servos = str(error)
    setup = _Setup.parse({key: values[key] for key in _Setup.model_fields})
    robot, symmetric = Robot(setup.robot, setup.actuator.backlash), bool(values["algorithm"].get("symmetric"))
    return vet(robot, setup.actuator, setup.randomization, symmetric, setup.task, no_servos)
