"""A robot's profile decides its servos, battery, rates and daemon, and the size of all that is asked of it."""

import math
import shutil

import numpy as np
import pytest
from scaled_duck import write_profile
from training_cases import SMALL, untrained

import sim2real
from sim2real.deploy.hardware.busmap import BusMap
from sim2real.errors import InputError
from sim2real.evaluate import Bench, evaluate
from sim2real.evaluate.scorecard import as_trained
from sim2real.experiments.conditions import conditions_for
from sim2real.experiments.sweep_runs import with_digest
from sim2real.robot.battery import Battery
from sim2real.robot.scale import Scale, Scaling
from sim2real.shipped import asset

ROOT_2 = math.sqrt(2)


@pytest.fixture(scope="module")
def big(tmp_path_factory):
    write_profile(folder := tmp_path_factory.mktemp("configs"))
    return lambda *overrides: sim2real.compose([*SMALL, "robot=big_duck", *overrides], config_dir=folder)


@pytest.mark.parametrize(
    ("unit", "factor"),
    [
        ("m", 4),
        ("s", 2),
        ("m/s", 2),
        ("rad/s", 0.5),
        ("1/m", 0.25),
        ("N", 50),
        ("kg m2", 800),
        ("V/Nm", 0.015),
        ("ticks", 4),
    ],
)
def test_figures_scale_by_dynamic_similarity(unit, factor):
    assert Scaling(Scale(length=4, mass=50), 3 * 7.4, 0.01)(3.0, unit) == pytest.approx(3 * factor)


def test_a_duck_of_twice_the_size_is_asked_for_as_much_as_the_microduck_for_its_size(big):
    small, large = sim2real.compose(), big()
    robot = large.checked_robot()
    assert robot.leg_length == pytest.approx(2 * small.checked_robot().leg_length)
    assert (large.robot.scale.length, large.robot.scale.mass, robot.daemon) == (2, 8, None)
    assert large.task.commands.vx_range == pytest.approx(np.multiply(small.task.commands.vx_range, ROOT_2), rel=1e-3)
    assert large.task.rewards["swing_height"].enough == 2 * small.task.rewards["swing_height"].enough
    assert large.algorithm.gamma**ROOT_2 == pytest.approx(small.algorithm.gamma, rel=1e-4)
    ranges = large.randomization
    assert (ranges.vin_range, ranges.extra_mass_range, ranges.daemon_share) == ((13, 16.4), (0, 0.64), 0)
    assert large.actuator.params.armature == pytest.approx(32 * small.actuator.params.armature)


def test_a_users_own_figure_is_not_scaled(big):
    assert big("task.commands.vx_range=[0,0.5]", "task.commands.vy_range.1=0.2").task.commands.twist_limits()[1][
        :2
    ].tolist() == [0.5, 0.2]


def test_its_scorecard_has_its_size_its_battery_and_no_daemon(big, monkeypatch):
    policy = untrained(config := with_digest(big()))
    with pytest.raises(InputError, match="does not hold its model"):
        evaluate(policy)
    monkeypatch.chdir(config.robot.file().parent)
    card = evaluate(policy, brief=True)
    limits = {check["name"]: check.get("at_most", check.get("at_least")) for check in card["checks"]}
    assert limits["planar error"] == pytest.approx(0.03 * ROOT_2, rel=1e-3) and limits["lowest swing"] == 0.016
    assert max(row["command"][0] for row in card["commands"]) == pytest.approx(0.4 * ROOT_2, rel=1e-3)
    assert {row["chain"] for row in card["commands"]} == {"raw"} and card["checks"][0]["unit"] == "in 110 trials"
    assert card["conditions"]["randomization"]["vin_range"] == [13.6, 16.0] and not card["warnings"]


def test_its_terrain_is_the_microducks_at_twice_the_size(big):
    small, large = sim2real.compose(["task=velocity_rough"]).task, big("task=velocity_rough", "init_from=null").task
    points = np.random.default_rng(0).uniform(0, 2, (200, 2))
    for which in ("scenery", "trial_scenery"):
        ours, theirs = getattr(large, which)(), getattr(small, which)()
        np.testing.assert_allclose(ours.height_under(2 * points), 2 * theirs.height_under(points), rtol=1e-6)
    assert (theirs.step_height, theirs.slope, theirs.kinds) == (0.01, 0.1, ("blocks", "steps", "slopes"))


def test_two_ticks_at_100_hz_are_one_at_50_hz():
    poses = []
    for rate in (50, 100):
        config = sim2real.compose([*SMALL, "randomization=none", f"robot.control_hz={rate}"])
        sim = config.simulation(robot := config.checked_robot())
        sim.actuators.signals.command.write(slice(None), robot.home + 0.2)
        for _ in range(rate // 5):
            sim.step()
        poses.append(sim.arrays.qpos.numpy())
    np.testing.assert_array_equal(*poses)
    assert robot.daemon is None and untrained(config).interface.control_dt == 0.01


@pytest.mark.parametrize(("rates", "step"), [(["robot.control_hz=60"], 1 / 240), (["robot.physics_hz=500"], 0.002)])
def test_the_physics_step_follows_the_rates_and_a_body_falls_as_far_in_a_tick(rates, step):
    config = sim2real.compose([*SMALL, "randomization=none", *rates])
    sim = config.simulation(robot := config.checked_robot())
    sim.reset(np.arange(16), np.tile(robot.home_qpos + np.eye(robot.model.nq)[2], (16, 1)))
    sim.actuators.signals.command.write(slice(None), robot.home)
    sim.step()
    assert sim.model.opt.timestep == pytest.approx(step)
    np.testing.assert_allclose(sim.arrays.qvel.numpy()[:, 2], -9.81 / config.robot.control_hz, rtol=1e-3)


@pytest.mark.parametrize(
    ("overrides", "trained", "judged"),
    [
        ([], (6.5, 8.2), (6.8, 8.0)),
        (["randomization.vin_range=[7.4,7.4]"], (7.4, 7.4), (6.8, 8.0)),
        (["randomization.vin_range=[4,8.2]"], (4, 8.2), (6.8, 8.0)),
        (["randomization=wide", "robot.battery={voltage:6,range:[4,8.2]}"], (3.82, 8.4), (4, 8.2)),
        (["randomization.vin_range=[11,12.6]"], (11, 12.6), (11, 12.6)),
        (["robot.battery.voltage=11.1"], (9.75, 12.3), (10.2, 12.0)),
        (["robot.battery={voltage:5,range:[4.9,5.1]}"], (4.9, 5.1), (4.9, 5.1)),
    ],
)
def test_a_policy_is_judged_on_its_robots_own_battery(overrides, trained, judged):
    config = sim2real.compose([*SMALL, *overrides])
    conditions = as_trained(policy := untrained(config))
    assert (config.randomization.vin_range, conditions.randomization.vin_range) == (trained, judged)
    volts = Bench(conditions).run(policy, lambda _: {}, np.zeros(32, bool), 0.02).voltage
    assert judged[0] - 0.2 < volts.min() and volts.max() <= judged[1]
    assert bool(policy.interface.daemon) == (judged[0] <= 7.4 <= judged[1])


def test_another_profile_brings_its_battery_only_if_it_gives_one(tmp_path):
    (tmp_path / "robot").mkdir()
    (tmp_path / "robot" / "bare.yaml").write_text("path: microduck/microduck.xml")
    policy = untrained(sim2real.compose([*SMALL, "robot.battery.voltage=11.1"]))
    volts = [
        conditions_for(policy, [f"robot={name}"], tmp_path).robot.battery.voltage for name in ("bare", "microduck")
    ]
    assert volts == [11.1, 7.4]


def test_the_wide_ranges_hold_the_robots_own_delays():
    low, high = sim2real.compose(["randomization=wide", "robot.delay_range=[0.003,0.06]"]).randomization.delay_range
    assert (low, high) == (0.001, 0.08)


def test_a_battery_sags_no_lower_than_its_cells_do():
    assert (Battery().floor, Battery(voltage=11.1).floor) == (6.0, 9.0)


def test_every_actuator_config_begins_from_the_profiles_servos():
    own = ["robot.servos.params=sts3215/m4", "robot.servos.kp=20", "+robot.servos.joints={left_knee:{kp:30}}"]
    usual, simple, pd = (sim2real.compose([*own, f"actuator={name}"]) for name in ("bam_backlash", "bam_m1", "pd"))
    assert (usual.actuator.params.model, usual.actuator.kp, usual.actuator.joints["left_knee"].kp) == ("m4", 20, 30)
    assert (simple.actuator.params.actuator, simple.actuator.params.model) == ("sts3215", "m1")
    assert simple.real_actuator == pd.real_actuator == usual.actuator
    assert (
        conditions_for(untrained(sim2real.compose([*SMALL, *own])), ["actuator=bam"]).actuator.params
        == usual.actuator.params
    )


def test_a_policy_carries_its_profiles_bus_map(tmp_path):
    text = asset("robots", "microduck", "bus.json").read_text()
    (tmp_path / "bus.json").write_text(text.replace('"id": 20, "zero": 2048', '"id": 20, "zero": 1000'))
    policy = untrained(sim2real.compose([*SMALL, f"robot.bus={tmp_path / 'bus.json'}"]))
    shutil.rmtree(tmp_path)
    assert BusMap.for_policy(policy).zeros[:2].tolist() == [1000, 2048]


def test_a_users_config_wins_over_a_shipped_one_of_its_name(tmp_path):
    (tmp_path / "randomization").mkdir()
    (tmp_path / "randomization" / "default.yaml").write_text("defaults: [none]\npush_speed: 0.7")
    assert sim2real.compose(config_dir=tmp_path).randomization.push_speed == 0.7
    assert sim2real.compose().randomization.push_speed == 0.3
