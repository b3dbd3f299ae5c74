"""Simulations of the Microduck with backlash, on any engine."""

from functools import cache

from sim2real.evaluate import EvalConfig
from sim2real.experiments.compose import compose_training
from sim2real.physics import PhysicsConfig, Simulation

ENGINES = ("aba", "mujoco", "mujoco_warp")
EVERYONE = slice(None)


@cache
def setup(*overrides):
    values = compose_training(overrides)
    config = EvalConfig.parse({key: values[key] for key in ("robot", "actuator", "randomization", "physics", "seed")})
    return config, config.checked_robot()


def simulation(engine, num_envs=8, overrides=("randomization=wide",), **physics):
    config, robot = setup(*overrides)
    return Simulation(robot, config.actuator, config.randomization, num_envs, PhysicsConfig(engine=engine, **physics))


def flail(sim, rng, size=0.15):
    """Command random positions about home."""
    home = sim.robot.home
    sim.actuators.signals.command.write(EVERYONE, rng.normal(home, size, (sim.num_envs, len(home))))
