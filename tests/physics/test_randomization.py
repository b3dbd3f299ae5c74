"""Every key of `randomization` acts, as much as it says, on the environments that it is drawn for."""

import copy
from functools import cache

import numpy as np
import pytest
import torch
from engine_cases import EVERYONE, flail
from robot_files import edited, load
from training_cases import config, environment, simulation

from sim2real.physics import Randomization, Simulation
from sim2real.physics.randomization import PARAMETERS

# For each key: what it needs in order to act, and a value that must change the rollout.
SAG, PUSH = {"vin_drop_gain_range": [2, 2]}, {"push_speed": 0.3, "push_interval_range": [0.02, 0.04]}
CHANGES = {
    **{f"{name}_range": ({}, [1.2, 1.3]) for name in PARAMETERS if name.endswith("_scale")},
    **{f"{name}_range": ({}, [0.03, 0.04]) for name in PARAMETERS if not name.endswith("_scale")},
    **{f"{name}_noise": ({}, 0.01) for name in ("gyro", "gravity", "joint_pos", "joint_vel")},
    "vin_range": ({}, [6.5, 7.0]),
    "vin_min": (SAG, 7.3),
    "delay_jitter": ({"delay_range": [0.005, 0.03]}, True),
    "imu_lag_share": ({}, 0.5),
    "daemon_share": ({}, 0.5),
    "push_speed": (PUSH, 0.1),
    "push_interval_range": (PUSH, [0.06, 0.08]),
    "scale_samples": ({}, {"kt_scale": [0.8, 0.9]}),
    "builds": ({}, [{"kp": 100}]),
    "easy": (PUSH, {"push_speed": 0.5}),
}


def conditions(values, *overrides):
    return config("randomization=none", *overrides, changes={f"randomization.{k}": v for k, v in values.items()})


@cache
def rollout(chosen, *overrides):
    changes = {"randomization": Randomization.model_validate_json(chosen).plain()}
    env = environment("randomization=none", *overrides, changes=changes, difficulty=0.0)
    actions = torch.randn(6, 16, 14, generator=torch.Generator().manual_seed(0)) * 0.3
    return torch.stack([env.step(action)[0]["actor"] for action in actions])


@pytest.mark.parametrize("key", Randomization.model_fields)
def test_every_key_changes_a_rollout(key):
    base, value = CHANGES[key]
    actuator = ["actuator=pd"] if key == "frictionloss_range" else []
    before, after = (rollout(Randomization(**v).model_dump_json(), *actuator) for v in (base, base | {key: value}))
    assert (before - after).abs().max() > 1e-3


def test_a_rollout_repeats_when_nothing_changes():
    nominal = Randomization().model_dump_json()
    assert (rollout(nominal) == rollout.__wrapped__(nominal)).all()


def test_the_presets_are_nested_and_the_default_covers_upstreams_ranges():
    upstream = {
        **dict.fromkeys(("friction_scale", "armature_scale"), (0.9, 1.1)),
        **dict.fromkeys(("encoder_bias", "trunk_com"), (-0.015, 0.015)),
        "vin": (6.5, 8.2),
        "vin_drop_gain": (0.0, 0.2),
        "delay": (0.015, 0.03),
        "foot_friction": (0.7, 1.3),
        "imu_tilt": (0.0, np.radians(6)),
        "trunk_mass_scale": (0.95, 1.05),
        "head_com": (-0.01, 0.01),
        "extra_mass": (0.0, 0.08),  # ours: real builds are heavier than their CAD
    }
    none, default, wide = (config(f"randomization={name}").randomization for name in ("none", "default", "wide"))
    assert none == Randomization()
    for name in PARAMETERS:
        (low, high), (lowest, highest) = default.bounds(name), wide.bounds(name)
        inner = upstream.get(name, (low, high))
        assert lowest <= low <= inner[0] <= inner[1] <= high <= highest, name
    least = {"gyro_noise": 0.03, "gravity_noise": 0.01, "joint_pos_noise": 0.001, "joint_vel_noise": 0.25}
    for name, size in (least | {"push_speed": 0.3}).items():
        assert size <= getattr(default, name) <= getattr(wide, name), name


def test_draws_fill_their_ranges_and_never_compound_over_1000_resets():
    sim = simulation(config("randomization=wide"))
    ids, c, nominal, drawn = np.arange(16), sim.conditions, sim.model.body_mass, {name: [] for name in PARAMETERS}
    for _ in range(1000):
        sim.reset(ids)
        for name, field in sim.parameters.items():
            drawn[name].append(field.read(ids))
    for name in (name for name in PARAMETERS if getattr(c, f"{name}_range")):
        low, high = getattr(c, f"{name}_range")
        figures = [summary(drawn[name]) for summary in (np.min, np.mean, np.max)]
        np.testing.assert_allclose(figures, [low, (low + high) / 2, high], atol=(high - low) / 50, err_msg=name)
    scale, extra = (drawn[name][-1][:, 0] for name in ("trunk_mass_scale", "extra_mass"))
    total = nominal.sum() + (scale - 1) * nominal[sim.robot.base_body] + extra
    np.testing.assert_allclose(sim.arrays.body_mass.numpy().sum(axis=1), total, rtol=1e-5)
    armature = sim.model.dof_armature[sim.robot.dof_index] * drawn["armature_scale"][-1]
    np.testing.assert_allclose(sim.arrays.dof_armature.numpy()[:, sim.robot.dof_index], armature, rtol=1e-5)


@pytest.mark.parametrize(("difficulty", "reach"), [(0.0, 0.004), (0.5, 0.012), (1.0, 0.02)])
def test_an_easy_range_widens_with_difficulty(difficulty, reach):
    ranges = Randomization(trunk_com_range=(-0.02, 0.02), easy={"trunk_com": 0.2})
    drawn = ranges.draw(load(), 500, np.random.default_rng(0), difficulty)["trunk_com"]
    np.testing.assert_allclose([drawn.min(), drawn.max()], [-reach, reach], rtol=0.02)


def test_an_impulse_arrives_after_exactly_each_environments_delay():
    sim = simulation(conditions({"delay_range": [0.0, 0.035]}))
    lags, signals = np.arange(16) % 8, sim.actuators.signals
    sim.reset(np.arange(16), fixed={"delay": lags[:, None] * 0.005})
    actuate, arrived = sim.batch.program(sim.actuators.stages), []
    for k in range(40):
        signals.command.write(EVERYONE, float(k == 21))
        actuate()
        arrived.append(signals.target.numpy()[:, 3].copy())
    np.testing.assert_array_equal(arrived, np.arange(40)[:, None] == 21 + lags)


def test_resetting_one_environment_leaves_the_rest_bit_identical():
    sim, others = simulation(config("randomization=wide")), np.arange(16) != 6

    def run(seed):
        rng = np.random.default_rng(seed)
        for _ in range(5):
            flail(sim, rng)
            sim.step()
        return {name: values[others] for name, values in sim.state_dict()["fields"].items() if name != "aba/sweeps"}

    run(0)
    start = copy.deepcopy(sim.state_dict())
    undisturbed = run(1)
    sim.load_state_dict(start)
    sim.reset(np.array([6]))
    np.testing.assert_equal(run(1), undisturbed)


def test_sensor_noise_has_its_size_and_the_imu_its_tilt_and_lag():
    sizes = {"gyro": 0.03, "gravity": 0.01, "joint_pos": 0.002, "joint_vel": 0.25}
    noisy = simulation(conditions({f"{name}_noise": size for name, size in sizes.items()}))
    askew = simulation(conditions({"imu_tilt_range": [0.1, 0.1]}))
    late, clean, errors = simulation(conditions({"imu_lag_share": 1.0})), simulation(conditions({})), []
    for k in range(20):
        before = clean.sensors.gyro_b.numpy().copy()
        for sim in (noisy, askew, late, clean):
            flail(sim, np.random.default_rng(k))
            sim.step()
        np.testing.assert_array_equal(late.sensors.gyro_b.numpy(), before)
        readings = ("gyro_b", "gravity_b", "joint_pos", "joint_vel")
        errors.append([getattr(noisy.sensors, n).numpy() - getattr(clean.sensors, n).numpy() for n in readings])
    for error, size in zip(zip(*errors, strict=True), sizes.values(), strict=True):
        np.testing.assert_allclose(
            [np.min(error), np.max(error), np.std(error) * 3**0.5], [-size, size, size], rtol=0.06
        )
        centred = np.subtract(error, np.mean(error, axis=0))
        assert centred.std() > 0.9 * size / 3**0.5, "It must change from tick to tick."
        assert abs(np.corrcoef(centred[..., 0].ravel(), centred[..., 1].ravel())[0, 1]) < 0.2
    cosine = (askew.sensors.gravity_b.numpy() * clean.sensors.gravity_b.numpy()).sum(axis=1)
    assert np.cos(0.1) - 1e-6 <= cosine.min() < np.cos(0.08)


def test_the_order_of_the_mjcfs_actuators_changes_nothing(tmp_path):
    chosen, joints, results = config(), load().joints, []
    for order in (joints, np.random.default_rng(0).permutation(joints)):
        motors = "".join(f'<position joint="{joint}"/>' for joint in order)
        robot = load(edited(tmp_path, ("<contact>", f"<actuator>{motors}</actuator><contact>")), backlash=True)
        sim = Simulation(robot, chosen.actuator, chosen.randomization, 16, chosen.physics)
        flail(sim, np.random.default_rng(0))
        for _ in range(5):
            sim.step()
        results.append(dict(zip(robot.joints, sim.sensors.joint_pos.numpy().T, strict=True)))
    np.testing.assert_equal(*results)
