"""The servo laws against BAM's own package, which loads its own copy of each fit."""

import numpy as np
import pytest
from actuator_rig import ALL, COUNT, DT, Rig
from bam.model import load_model

MODELS = ("m1", "m2", "m3", "m4", "m5", "m6")
VOLTS = {"xl330": 7.4, "xl320": 7.5, "mx64": 15.0, "mx106": 15.0, "erob80_50": 48.0, "erob80_100": 48.0}


def oracle(fit, volts, kp, max_current=None):
    motor, model = fit.replace("sts3215", "feetech_sts3215_7_4V").split("/")
    result = load_model(motor_name=motor, model=model)
    result.actuator.vin = result.actuator.max_volts = volts
    result.actuator.kp, result.actuator.max_current = kp, max_current
    return result


def bam_torque(model, target, position, speed):
    return model.actuator.compute_torque(model.actuator.compute_control(target, position, speed, DT), True, 0, speed)


def spread(rng, largest, columns):
    """Both signs, over three decades."""
    return np.float32(rng.choice([-1, 1], (COUNT, columns)) * largest * 10 ** rng.uniform(-3, 0, (COUNT, columns)))


def assert_all_quadrants(a, b):
    assert min(((a * x > 0) & (b * y > 0)).sum() for x in (-1, 1) for y in (-1, 1)) >= 20


@pytest.mark.parametrize("servo", VOLTS)
def test_friction_equals_bams_whether_the_motor_drives_or_is_driven(servo):
    fits, rng = [f"{servo}/{model}" for model in MODELS], np.random.default_rng(0)
    rig, scale = Rig(fits), rng.uniform(0.5, 2.0, (COUNT, 1))
    rig.reset(friction_scale=scale)
    strength = 100.0 if "erob" in servo else 3.0
    motor, external, speed = spread(rng, strength, 6), spread(rng, strength, 6), spread(rng, 10.0, 6)
    speed[:32] = 0.0
    rig.signals.effort.write(ALL, motor)
    rig.servo("external")[:], rig.servo("qvel")[:], rig.play("qvel")[:] = external, speed, 5.0
    rig.servo("friction")[:] = rig.servo("damping")[:] = np.nan
    rig.step()
    for j, fit in enumerate(fits):
        assert_all_quadrants(motor[:, j], external[:, j])
        assert_all_quadrants(motor[:, j], speed[:, j])
        dry, viscous = oracle(fit, 1, 1).compute_frictions(*(np.float64(x[:, j]) for x in (motor, external, speed)))
        np.testing.assert_allclose(rig.servo("friction")[:, j], dry * scale[:, 0], rtol=1e-4, err_msg=fit)
        np.testing.assert_allclose(rig.servo("damping")[:, j], viscous, rtol=1e-6, err_msg=fit)


@pytest.mark.parametrize(("servo", "max_current"), [*((servo, None) for servo in VOLTS), ("xl330", 0.6)])
def test_torque_equals_bams_with_the_encoder_behind_the_play(servo, max_current):
    fits, rng = [f"{servo}/{model}" for model in MODELS], np.random.default_rng(1)
    rig, volts = Rig(fits, kp=90, max_current=max_current), VOLTS[servo] * rng.uniform(0.8, 1.1, COUNT)
    rig.reset(vin=volts[:, None])
    target, hinge, play, speed = (spread(rng, size, 6) for size in (6.0, 0.5, 0.03, 40.0))
    rig.signals.command.write(ALL, target)
    rig.servo("qpos")[:], rig.play("qpos")[:], rig.servo("qvel")[:], rig.play("qvel")[:] = hinge, play, speed, 5.0
    rig.step()
    for j, fit in enumerate(fits):
        state = (np.float64(x[:, j]) for x in (target, hinge + play, speed))
        torque = bam_torque(oracle(fit, volts, 90, max_current), *state)
        assert_all_quadrants(torque, speed[:, j])
        np.testing.assert_allclose(rig.servo("effort")[:, j], torque, atol=2e-6 * abs(torque).max(), err_msg=fit)
    assert not rig.play("effort").any()


def test_the_sts3215_slews_its_target_as_in_bam():
    rig, model, rng = Rig(["sts3215/m1"]), oracle("sts3215/m1", 7.4, 32), np.random.default_rng(2)
    rig.reset()
    position = model.actuator.q_target_smooth = rng.uniform(-1, 1, (COUNT, 1))
    target = position + rng.uniform(-1.5, 1.5, (COUNT, 1))
    rig.signals.command.write(ALL, target)
    for _ in range(30):
        rig.servo("qpos")[:], rig.servo("qvel")[:] = position, (speed := spread(rng, 5.0, 1))
        rig.step()
        np.testing.assert_allclose(rig.servo("effort"), bam_torque(model, target, position, speed), atol=1e-4)
    assert 0.1 < (model.actuator.q_target_smooth != target).mean() < 0.9


def test_scaled_motor_constants_are_those_of_another_fit():
    rig, model, rng = Rig(["xl330/m6"]), oracle("xl330/m6", 7.4, 200 * 0.9), np.random.default_rng(3)
    rig.reset(kt_scale=1.2, resistance_scale=0.7, kp_scale=0.9, damping_scale=1.3, encoder_bias=0.02)
    model.kt.value, model.R.value = model.kt.value * 1.2, model.R.value * 0.7
    rig.signals.command.write(ALL, target := spread(rng, 3.0, 1))
    rig.servo("qvel")[:] = speed = spread(rng, 20.0, 1)
    rig.step()
    np.testing.assert_allclose(rig.servo("effort"), bam_torque(model, target, 0.02, speed), atol=1e-5)
    np.testing.assert_allclose(rig.servo("damping"), model.friction_viscous.value * 1.3, rtol=1e-6)


def test_a_supply_limit_bounds_what_the_battery_gives_and_nothing_less():
    limited, free, rng = Rig(["xl330/m6"], max_supply_current=0.5), Rig(["xl330/m6"]), np.random.default_rng(4)
    target, speed = rng.uniform(-2, 2, (COUNT, 1)), rng.uniform(-15, 15, (COUNT, 1))
    for rig in (limited, free):
        rig.reset()
        rig.signals.command.write(ALL, target)
        rig.servo("qvel")[:] = speed
        rig.step()
    drawn, wanted = (rig.signals.duty.numpy() * rig.signals.current.numpy() for rig in (limited, free))
    assert 0.2 < (wanted > 0.5).mean() < 0.8
    np.testing.assert_allclose(drawn, np.minimum(wanted, 0.5), atol=1e-5)


def test_all_servos_sag_one_battery_down_to_its_floor():
    fits, rng = ["xl330/m6", "xl330_metal/m6", "xl330/m1"], np.random.default_rng(5)
    rig, vin, gain, wire = Rig(fits, vin_min=6.0), *(rng.uniform(*r, COUNT) for r in ((6.5, 8.2), (0, 0.6), (0, 0.2)))
    rig.reset(vin=vin[:, None], vin_drop_gain=gain[:, None], wire_resistance=wire[:, None])
    rig.signals.command.write(ALL, target := rng.uniform(-2, 2, (COUNT, 3)))
    rig.step()
    s = rig.signals
    np.testing.assert_allclose(s.voltage.numpy(), vin, rtol=1e-6)
    drop = gain * abs(s.effort.numpy()).sum(axis=1) + wire * (s.duty.numpy() * s.current.numpy()).sum(axis=1)
    expected = np.maximum(vin - drop, 6.0)
    rig.step()
    assert 0.05 < (expected == 6.0).mean() < 0.95
    np.testing.assert_allclose(s.voltage.numpy(), expected, rtol=1e-6)
    torque = bam_torque(oracle(fits[0], expected, 200), target[:, 0], 0.0, 0.0)
    np.testing.assert_allclose(rig.servo("effort")[:, 0], torque, atol=1e-5)
