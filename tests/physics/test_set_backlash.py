import numpy as np
import pytest

from sim2real.errors import InputError
from sim2real.experiments.compose import compose_training
from sim2real.learn.config import TrainConfig
from sim2real.physics import Simulation
from sim2real.robot import Robot


def simulation(*overrides):
    values = compose_training(["randomization=none", *overrides])
    c = TrainConfig.parse({key: value for key, value in values.items() if key in TrainConfig.model_fields})
    return Simulation(Robot(c.robot, c.actuator.backlash), c.actuator, c.randomization, 2, c.physics)


@pytest.mark.parametrize("engine", ["aba", "mujoco"])
def test_play_widens_within_an_episode_and_in_one_environment(engine):
    sim = simulation(f"physics={engine}")
    sim.actuators.signals.command.write(slice(None), sim.robot.home)
    sim.step()
    qpos = sim.arrays.qpos.numpy().copy()
    sim.set_backlash(np.array([1]), 0.06)
    np.testing.assert_array_equal(sim.arrays.qpos.numpy(), qpos)
    for _ in range(25):
        sim.step()
    usual, wide = np.abs(sim.arrays.qpos.numpy()[:, sim.robot.play_qpos_index]).max(axis=1)
    assert usual < 0.03
    assert 0.055 < wide < 0.07


def test_play_that_cannot_be_set_is_refused():
    with pytest.raises(InputError, match="zero or more"):
        simulation().set_backlash(np.array([0]), -0.1)
    with pytest.raises(InputError, match="no backlash"):
        simulation("actuator=bam").set_backlash(np.array([0]), 0.1)
