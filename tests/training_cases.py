"""Small training setups."""

from functools import cache

import numpy as np

from sim2real.cli import main
from sim2real.env import Environment
from sim2real.evaluate.scorecard import Check
from sim2real.experiments.compose import assign, compose_training
from sim2real.learn.config import TrainConfig
from sim2real.learn.export import export_policy
from sim2real.learn.trainer import Trainer
from sim2real.physics import Simulation
from sim2real.runtime import Policy

SMALL = ("num_envs=16", "physics.threads=1", "algorithm.num_mini_batches=2", "logger=none")


@cache
def _composed(overrides):
    values = compose_training([*SMALL, *overrides])
    return TrainConfig.parse({key: value for key, value in values.items() if key not in ("run_dir", "resume")})


def config(*overrides, changes=None):
    """`changes` sets dotted keys afterwards, which is quicker than composing again."""
    values = _composed(overrides).plain()
    for key, value in (changes or {}).items():
        assign(values, key, value)
    return TrainConfig.parse(values)


@cache
def robot(backlash=True):
    return config(*() if backlash else ["actuator=bam"]).checked_robot()


def robot_of(chosen):
    return (
        chosen.checked_robot()
        if chosen.task.name == "rollers"
        else robot(chosen.actuator.backlash).among(chosen.task.scenery())
    )


def simulation(chosen, difficulty=1.0):
    c = chosen
    return Simulation(
        robot_of(c), c.actuator, c.randomization, c.num_envs, c.physics, seed=c.seed, difficulty=difficulty
    )


def environment(*overrides, changes=None, difficulty=1.0):
    chosen = config(*overrides, changes=changes)
    return Environment(simulation(chosen, difficulty), chosen.task, chosen.seed)


def trainer(*overrides, changes=None):
    chosen = config(*overrides, changes=changes)
    return Trainer(chosen, robot_of(chosen))


def untrained(chosen):
    return Policy(export_policy(Trainer(chosen, chosen.checked_robot()).networks()), "untrained")


def refusal(capsys, *arguments):
    """The one line with which a command exits 2."""
    capsys.readouterr()
    assert main([str(argument) for argument in arguments]) == 2
    out, err = capsys.readouterr()
    assert not out and err.startswith("error: ") and err.count("\n") == 1, out + err
    return err


def standing_scorecard(bench, policy, brief):
    """A tick of standing, which any policy passes. It notes the robot that it was run on."""
    trace = bench.run(policy, lambda _: {}, np.array([False, True]), 0.02)
    figures = {
        "mass": bench.robot.mass,
        "volts": trace.voltage.mean(),
        "on_aba": bench.config.physics.engine != "mujoco",
    }
    cost = 1 / max(policy.training.get("steps", 0), 1)
    return {
        "checks": [Check("height", trace.height.min(), 0, at_least=True)],
        "verdict": "standing",
        "cost": cost,
        "summary": figures,
        "loads": {},
    }
