"""Force sensors on a batch. The `mujoco` engine replays in plain MuJoCo, which is the oracle for the others."""

import numpy as np
import pytest
from engine_cases import ENGINES, flail, setup, simulation

from sim2real.errors import InputError
from sim2real.physics import PhysicsConfig, Simulation
from sim2real.physics.harness import Assist

SHARED = ("qpos", "qvel", "effort", "friction", "damping", "hold")


@pytest.mark.parametrize("kind", ["contact", "limit", "friction"])
@pytest.mark.parametrize("engine", ["aba", "mujoco_warp"])
def test_equals_mujoco(engine, kind):
    config, robot = setup("randomization=wide")
    ours, theirs = (
        Simulation(robot, config.actuator, config.randomization, 6, PhysicsConfig(engine=name), "cpu", 0, 0.9, Assist())
        for name in (engine, "mujoco")
    )
    if engine == "aba":  # It has no contacts within the robot.
        theirs.model.geom_conaffinity[theirs.model.geom_bodyid > 0] = 0
        theirs.model.body_conaffinity[1:] = 0
    sensors = [sim.force_sensor(kind, ["*"]) for sim in (ours, theirs)]
    rng, largest = np.random.default_rng(0), 0.0
    for _ in range(5):
        for _ in range(6):
            flail(ours, rng, 0.4)
            ours.step()
        for name in SHARED:
            getattr(theirs.arrays, name).write(slice(None), getattr(ours.arrays, name).numpy())
        for sensor in sensors:
            sensor.measure()
        for name in ("wrench", "joint_force"):
            measured, expected = (getattr(sensor, name).numpy() for sensor in sensors)
            np.testing.assert_allclose(measured, expected, atol=1e-5 + 1e-3 * np.abs(expected).max())
        largest = max(largest, np.abs(expected).max())
    assert largest > 0.05


@pytest.mark.parametrize("engine", ENGINES)
def test_the_feet_carry_the_weight_and_measuring_disturbs_nothing(engine):
    sim = simulation(engine, 2, ("randomization=none",))
    sim.actuators.signals.command.write(slice(None), sim.robot.home)
    for _ in range(20):
        sim.step()
    before = {name: field.numpy().copy() for name, field in sim.batch.fields.items()}
    feet = sim.force_sensor("contact", ["*_foot"])
    feet.measure()
    assert [constraint.name for constraint in feet.constraints] == ["left_foot", "right_foot"]
    np.testing.assert_allclose(feet.wrench.numpy()[:, :, 2].sum(axis=1), 9.81 * sim.model.body_mass.sum(), rtol=0.01)
    for name, field in sim.batch.fields.items():
        np.testing.assert_array_equal(field.numpy(), before[name], err_msg=name)


@pytest.mark.parametrize("engine", ENGINES)
def test_a_failed_environment_spoils_neither_its_neighbours_nor_its_next_episode(engine):
    sim = simulation(engine, 3)
    sim.arrays.qvel.write(np.array([1]), np.nan)
    sim.step()
    sensor = sim.force_sensor("friction", sim.robot.joints)
    sensor.measure()
    assert np.isfinite(sensor.joint_force.numpy()[[0, 2]]).all()
    sim.reset(np.array([1]))
    sensor.measure()
    assert np.isfinite(sensor.joint_force.numpy()).all()
    sim.step()
    assert np.isfinite(sim.arrays.qvel.numpy()).all()


def test_names_that_match_nothing_are_errors():
    sim = simulation("aba", 1)
    with pytest.raises(InputError, match=r"Unknown limit 'left_kne'\. Closest: 'left_knee'"):
        sim.force_sensor("limit", ["left_kne"])
    with pytest.raises(InputError, match="Unknown equality"):
        sim.force_sensor("equality", ["*"])
    with pytest.raises(InputError, match="Give a list"):
        sim.force_sensor("contact", "left_foot")
