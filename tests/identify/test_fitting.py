import numpy as np
import pytest
from bench_logs import M1, M3, NAMES, assert_recovered, bam_model, make_log, make_logs, parsed, without

from sim2real.actuators import ServoFit
from sim2real.identify.fitting import Effort, Result, assign_folds, recommend
from sim2real.identify.pendulum import Pendulums, dry_friction
from sim2real.identify.servo import Servo
from sim2real.identify.study import Study

QUICK = Effort(starts=2, folds=0)
NOISE_FLOOR = 0.003 * np.sqrt(2 / np.pi)


def study(logs, models, effort=QUICK, resamples=0, **servo):
    logs = parsed(logs)
    return Study.by_fitting(logs, Servo.of(logs, **servo), models, effort, resamples, threads=1)


def test_planted_parameters_and_delay_are_recovered():
    result = study(make_logs(M3, lag=3), ["m3"], extra=["command_delay"]).chosen
    planted = M3 | {"command_delay": 0.015}
    assert_recovered(result.fit, planted, 0.03)
    assert result.errors.mean() < 1.02 * NOISE_FLOOR and not result.at_bound


def test_a_planted_m6_is_recovered_in_its_motor_and_its_friction():
    planted = without(ServoFit.load("xl330_metal/m6").model_dump(), "max_supply_current")
    result = study(make_logs(planted), ["m6"], Effort(starts=4, folds=0)).chosen
    motor = {key: planted[key] for key in ("kt", "R", "armature")}
    assert_recovered(result.fit, motor, 0.05)
    assert result.errors.mean() < 1.1 * NOISE_FLOOR
    states = np.array([0.1, 0.2, 0.3]), -np.array([0.1, 0.2, 0.3]), np.array([[0.0], [1.0]])
    np.testing.assert_allclose(dry_friction(result.fit.model_dump(), *states), dry_friction(planted, *states), rtol=0.1)


def test_a_new_servo_is_fitted_from_its_gain_and_replays_in_bam():
    planted = M1 | {"kt": 1.9, "R": 6.0, "armature": 0.02, "friction_base": 0.09, "friction_viscous": 0.05}
    model = bam_model(planted)
    model.actuator.error_gain = 0.07
    logs = make_logs(planted, setups=((20, 0.8), (60, 2.0)), model=model, motor="Acme-9", vin=12)
    fit = study(logs, ["m1"], error_gain=0.07).chosen.fit
    assert_recovered(fit, planted, 0.03)
    assert (fit.servo, fit.usual_voltage) == ("acme-9", 12) and fit.drive().gain == pytest.approx(20 * 0.07)
    in_bam = parsed([make_log(fit.plain(), "up_and_down", kp=20, mass=0.8, vin=12)])
    assert Pendulums(in_bam, 1).errors(fit.model_dump()).max() < 1e-4


def test_a_current_controlled_servo_is_recovered():
    planted = {"actuator": "erob80_50", "model": "m1", "kt": 6.0, "R": 2.0, "armature": 0.5}
    planted |= {"friction_base": 3.0, "friction_viscous": 2.0}
    logs = make_logs(planted, setups=((30, 3.0), (100, 6.0)), length=0.5, vin=48)
    assert_recovered(study(logs, ["m1"], fixed={"R": 2.0}).chosen.fit, planted, 0.03)


def test_the_planted_model_is_recommended_over_simpler_and_larger_ones():
    found = study(make_logs(M3), ["m1", "m3", "m4"], Effort(starts=1, folds=2))
    m1, m3, _ = found.results
    assert found.chosen is m3 and m1.left_out.mean() > m1.errors.mean() > 3 * m3.left_out.mean()


def test_a_left_out_log_does_not_reach_the_fit_that_judges_it():
    other = M1 | {"R": 4.0}
    logs = [make_log(M1, "sin_sin"), make_log(other, "sin_time_square")]
    held = {key: M1[key] for key in ("kt", "armature", "q_offset", "friction_base", "friction_viscous")}
    result = study(logs, ["m1"], Effort(starts=1), fixed=held).chosen
    crossed = Pendulums(parsed(logs), 1).errors(M1 | {"R": np.array([other["R"], M1["R"]])}).diagonal()
    np.testing.assert_allclose(result.left_out, crossed, rtol=0.01)
    assert_recovered(result.fit, held, 0)


def test_no_fold_takes_all_logs_of_a_trajectory():
    logs = parsed(make_logs(M1, setups=((100, 0.1), (200, 0.1), (400, 0.1)), seconds=0.6))
    folds = assign_folds(logs, 4).reshape(3, len(NAMES))
    assert all(len(set(column)) == 3 for column in folds.T) and set(np.bincount(folds.ravel())) == {3}


def test_a_gain_within_the_noise_between_logs_does_not_earn_a_larger_model():
    simple, lucky, steady = (Result(None, None, np.array(e)) for e in ([10, 10, 10], [5, 13, 10], [9, 9.1, 8.9]))
    assert recommend([simple, lucky]) is simple and recommend([simple, steady]) is steady


def test_refits_cover_the_truth_and_name_what_the_logs_leave_open():
    whole = study(make_logs(M1, NAMES[::3]), ["m1"], Effort(150, 1, 0), resamples=8).uncertainty
    assert not whole.undetermined
    for name, interval in whole.intervals.items():
        assert interval.low - 0.03 * M1[name] < M1[name] < interval.high + 0.03 * M1[name]

    # With the torque always on, only kt / R and kt^2 / R + friction_viscous act.
    powered = study(make_logs(M1, NAMES[:2]), ["m1"], Effort(150, 1, 0), resamples=8)
    assert "friction_viscous" in powered.uncertainty.undetermined
    assert not {"armature", "friction_base"} & set(powered.uncertainty.undetermined)
    scales = powered.uncertainty.scales
    assert np.ptp(scales["kt_scale"]) > 0.05
    np.testing.assert_allclose(scales["kt_scale"], scales["resistance_scale"], rtol=0.02)
    assert np.corrcoef(scales["kt_scale"], scales["damping_scale"])[0, 1] < -0.9
    assert any("Record lift_and_drop" in finding for finding in powered.findings())
