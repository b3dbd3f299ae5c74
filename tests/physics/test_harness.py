import numpy as np
import pytest
from engine_cases import ENGINES, EVERYONE, flail, setup

from sim2real.errors import InputError
from sim2real.learn.checkpoints import NEW_FIELDS
from sim2real.physics import PhysicsConfig, Simulation
from sim2real.physics.harness import AnyHarness, Assist, Stand
from sim2real.robot.terrain import Terrain
from sim2real.settings import Settings

NOMINAL = ("randomization=none",)
HEAVIER = (*NOMINAL, "randomization.extra_mass_range=[0,0.2]", "randomization.trunk_com_range=[-0.01,0.01]")
HILL = Terrain(kinds=("slopes",), slope=0.1)


def harnessed(engine, harness, num_envs=3, overrides=NOMINAL, difficulty=1.0, scenery=None):
    config, robot = setup(*overrides)
    robot = robot.among(scenery)
    physics = PhysicsConfig(engine=engine)
    sim = Simulation(robot, config.actuator, config.randomization, num_envs, physics, "cpu", 0, difficulty, harness)
    sim.actuators.signals.command.write(EVERYONE, robot.home)
    return sim


def run(sim, ticks):
    for _ in range(ticks):
        sim.step()


@pytest.mark.parametrize("engine", ENGINES)
def test_the_stand_weighs_each_robot_and_holds_it_still(engine):
    sim = harnessed(engine, Stand(hang_s=None), overrides=HEAVIER)
    start = sim.arrays.qpos.numpy()[:, :7].copy()
    run(sim, 25)
    weight = 9.81 * (sim.robot.model.body_mass.sum() + sim.parameters["extra_mass"].numpy()[:, 0])
    assert np.ptp(weight) > 0.2
    load = sim.harness.load.numpy()
    np.testing.assert_allclose(load[:, 2], weight, rtol=1e-3)
    np.testing.assert_allclose(sim.harness.weight.numpy(), weight, rtol=1e-5)
    np.testing.assert_allclose(load[:, :2], 0, atol=0.01)
    np.testing.assert_allclose(sim.arrays.qpos.numpy()[:, :7], start, atol=5e-4)
    assert not sim.arrays.touch.numpy().any()


@pytest.mark.parametrize("engine", ENGINES)
def test_the_stand_lets_go_once_the_legs_carry_the_weight(engine):
    sim = harnessed(engine, Stand(lift=0.005, hang_s=0.1))
    harness, on_feet = sim.harness, np.zeros(3)
    for _ in range(85):
        held = harness.holding.numpy() > 0
        if not held.any():
            break
        sim.step()
        on_feet[held] = sim.arrays.touch.numpy()[held][:, sim.robot.foot_bodies].sum(axis=1)
    assert not harness.holding.numpy().any()
    np.testing.assert_allclose(on_feet, harness.weight.numpy(), rtol=0.1)
    run(sim, 3)
    assert not harness.load.numpy().any()
    assert (sim.arrays.qpos.numpy()[:, 2] > 0.95 * sim.robot.home_qpos[2]).all()

    sim.reset(np.array([1]))
    np.testing.assert_array_equal(harness.holding.numpy(), (0, 1, 0))


def test_the_stand_eases_off_for_the_time_set_and_afresh_in_each_episode():
    sudden, gentle = (harnessed("aba", Stand(lift=0.005, hang_s=0.1, fade_s=fade_s), 1) for fade_s in (0.0, 0.4))
    for _ in range(2):
        holds = []
        for sim in (sudden, gentle):
            sim.reset(np.array([0]), sim.robot.home_qpos[None])
            sim.actuators.signals.command.write(EVERYONE, sim.robot.home)
        for _ in range(80):
            sudden.step()
            gentle.step()
            holds.append(gentle.arrays.hold.numpy()[0, 3])
        assert gentle.harness.held_s.numpy() - sudden.harness.held_s.numpy() == pytest.approx(0.4, abs=0.011)
        fading = np.array([hold for hold in holds if 0 < hold < holds[0]])
        assert len(fading) in (19, 20)
        np.testing.assert_allclose(fading[1:] / fading[:-1], 1e-4 ** (1 / 20), rtol=1e-4)


def test_the_stand_keeps_a_robot_whose_legs_give_way():
    sim = harnessed("aba", Stand(hang_s=0.0, lowering_speed=0.1))
    sim.actuators.signals.enabled.write(np.array([0]), 0.0)
    run(sim, 200)
    np.testing.assert_array_equal(sim.harness.holding.numpy(), (1, 0, 0))
    assert sim.arrays.qpos.numpy()[0, 2] == pytest.approx(0.8 * sim.robot.home_qpos[2], abs=1e-3)


@pytest.mark.parametrize("harness", [Stand(lift=0.0), Assist()], ids=["stand", "assist"])
def test_the_engines_agree_under_a_harness(harness):
    results = []
    for engine in ENGINES:
        sim, rng = harnessed(engine, harness, difficulty=0.0), np.random.default_rng(0)
        sim.harness.release(np.array([2]))
        for _ in range(6):
            flail(sim, rng, 0.1)
            sim.step()
        results.append(np.hstack([sim.harness.load.numpy(), sim.arrays.qvel.numpy()]))
    assert np.abs(results[0][:2, 2]).min() > 0.05
    assert not results[0][2, :6].any()
    for result in results[1:]:
        np.testing.assert_allclose(result, results[0], atol=5e-3)


def test_the_assist_keeps_a_flailing_robot_up_and_fades_with_difficulty():
    sim, rng = harnessed("aba", Assist(strength_range=(1, 1)), 3, difficulty=0.0), np.random.default_rng(0)
    for e, sim.difficulty in ((1, 0.5), (2, 1.0)):
        sim.reset(np.array([e]))
    hold = sim.arrays.hold.numpy()
    np.testing.assert_allclose(hold, np.outer((1, 0.5, 0), hold[0]))
    for _ in range(150):
        flail(sim, rng, 0.5)
        sim.step()
    upright = -sim.sensors.true_gravity_b.numpy()[:, 2]
    assert upright[:2].min() > 0.9
    assert upright[2] < 0.6
    assert not sim.harness.load.numpy()[:, [0, 1, 5]].any()


@pytest.mark.parametrize("engine", ENGINES)
def test_the_assist_pulls_to_each_environments_height_above_the_ground_under_it(engine):
    sim = harnessed(engine, Assist(strength_range=(10, 10)), difficulty=0.0, scenery=HILL)
    home, heights = sim.robot.home_qpos, np.array([0.2, 0.2, 0.25])
    sim.reset(np.arange(3), np.tile(home + 0.2 * np.eye(len(home))[2], (3, 1)))
    sim.arrays.qpos.numpy()[:, :2] = [(0.3, 1), (0.9, 1), (1.4, 1)]  # It has walked there.
    sim.harness.height.write(EVERYONE, heights)
    run(sim, 25)
    ground = HILL.height_under(sim.arrays.qpos.numpy())
    assert np.ptp(ground) > 0.05
    sag = 9.81 / 30**2 / 10
    np.testing.assert_allclose(sim.arrays.qpos.numpy()[:, 2] - ground, heights - sag, atol=6e-4)
    sim.reset(np.array([2]))
    np.testing.assert_allclose(sim.harness.height.numpy(), (0.2, 0.2, home[2]))


def test_the_stand_keeps_a_limp_robot_above_a_hill():
    sim = harnessed("aba", Stand(hang_s=0.0, lowering_speed=0.1), 1, scenery=HILL)
    qpos = sim.robot.home_qpos.copy()
    qpos[:3] = (0.9, 1, qpos[2] + 0.08)
    sim.reset(np.arange(1), qpos[None])
    sim.actuators.signals.enabled.write(EVERYONE, 0.0)
    run(sim, 200)
    assert sim.arrays.qpos.numpy()[0, 2] == pytest.approx(0.07 + 0.8 * sim.robot.home_qpos[2], abs=1e-3)


def test_a_checkpoint_without_the_assists_height_resumes_at_the_home_height():
    first, second = (harnessed("aba", Assist(), difficulty=0.0) for _ in range(2))
    run(first, 5)
    state = first.state_dict()
    assert "harness/height" in NEW_FIELDS
    state["fields"]["harness/height"] = None  # as a checkpoint of version 1 is read
    second.load_state_dict(state)
    for sim in (first, second):
        run(sim, 5)
    np.testing.assert_array_equal(second.arrays.qpos.numpy(), first.arrays.qpos.numpy())


def test_a_spent_assist_changes_nothing_beside_one_that_holds():
    free, assisted = harnessed("aba", None), harnessed("aba", Assist())
    assisted.difficulty = 0.0
    assisted.reset(np.array([1]))
    for sim in (free, assisted):
        sim.rng = np.random.default_rng(1)
        sim.difficulty = 1.0
        sim.reset(np.array([0]), sim.robot.home_qpos[None])
        run(sim, 20)
    assert assisted.harness.load.numpy()[1].any()
    np.testing.assert_array_equal(assisted.arrays.qpos.numpy()[0], free.arrays.qpos.numpy()[0])


def test_a_checkpoint_resumes_the_lowering_exactly():
    first, second = (harnessed("aba", Stand(lift=0.005, hang_s=0.1)) for _ in range(2))
    run(first, 15)
    second.load_state_dict(first.state_dict())
    for sim in (first, second):
        run(sim, 65)
    assert not first.harness.holding.numpy().any()
    np.testing.assert_array_equal(second.harness.held_s.numpy(), first.harness.held_s.numpy())
    np.testing.assert_array_equal(second.arrays.qpos.numpy(), first.arrays.qpos.numpy())


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"kind": "stnad"}, "Closest: 'stand'"),
        ({"kind": "stand", "strength_range": [0, 1]}, "Unknown key 'strength_range'"),
        ({"kind": "stand", "release_share": 1.5}, "release_share: must be less than 1"),
        ({"kind": "assist", "strength_range": [0, 0]}, "use harness=none"),
    ],
)
def test_bad_settings_are_named(values, message):
    class Config(Settings):
        harness: AnyHarness

    with pytest.raises(InputError, match=message):
        Config.parse({"harness": values})
