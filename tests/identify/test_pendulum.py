import numpy as np
import pytest
from bench_logs import M1, M3, bam_model, make_log, parsed, without

from sim2real.actuators.fits import ServoFit, shipped_fits
from sim2real.identify.pendulum import Pendulums, dry_friction

BENCHES = {
    "xl330": {"kp": 300, "mass": 0.3},
    "xl320": {"kp": 32, "mass": 0.1},
    "sts3215": {"kp": 32, "mass": 1.0},
    "sts3215_12v": {"kp": 32, "mass": 1.0, "vin": 12},
    "waveshare_st3025": {"kp": 32, "mass": 1.0, "vin": 12},
    "feetech_hls2915": {"kp": 8, "mass": 0.5, "vin": 12},
    "mx64": {"kp": 16, "mass": 1.5, "length": 0.15, "vin": 15},
    "mx106": {"kp": 16, "mass": 1.5, "length": 0.15, "vin": 15},
    "erob80_50": {"kp": 50, "mass": 5.0, "length": 0.5, "vin": 48},
    "erob80_100": {"kp": 50, "mass": 8.0, "length": 0.5, "vin": 48},
}


@pytest.mark.parametrize("name", shipped_fits())
def test_every_shipped_fit_swings_as_in_bam(name):
    fit = without(ServoFit.load(name).model_dump(), "command_delay", "max_supply_current")  # newer than this BAM
    bench = BENCHES[fit["actuator"]]
    logs = parsed([make_log(fit, "sin_sin", seconds=2, **bench), make_log(fit, "lift_and_drop", seconds=3, **bench)])
    assert min(np.ptp(log.position) for log in logs) > 0.3
    assert Pendulums(logs, 1).errors(fit).max() < 1e-4


@pytest.mark.parametrize(
    "change", [{"max_current": 0.6}, {"actuator": "sts3215", "max_velocity": 1.5, "error_gain_ratio": 0.02}]
)
def test_firmware_limits_act_as_in_bam(change):
    pendulums = Pendulums(parsed([make_log(M3 | change)]), 1)
    assert pendulums.errors(M3 | change).max() < 1e-4
    limit = next(key for key in change if key.startswith("max"))
    assert pendulums.errors(M3 | change | {limit: 100.0}).min() > 0.01


def test_each_lane_has_its_own_delay_and_it_is_smooth():
    delays = np.arange(21) * 0.0025
    errors = Pendulums(parsed([make_log(M1, lag=4)]), 1).errors(M1 | {"command_delay": delays})[:, 0]
    assert delays[8] == 0.02 and errors[8] < 1e-5
    assert (np.diff(errors[:9]) < -1e-4).all() and (np.diff(errors[8:]) > 1e-4).all()


def test_a_candidate_is_judged_alike_in_any_company():
    logs = parsed([make_log(M3, seconds=1), make_log(M3, "up_and_down", kp=400, seconds=3)])
    kts = np.linspace(0.2, 0.5, 37)
    together = Pendulums(logs, 2).errors(M3 | {"kt": kts})
    for k, log in enumerate(logs):
        alone = Pendulums([log], 1)
        assert alone.errors(M3 | {"kt": kts[30]})[0, 0] == together[30, k]
        (positions,) = alone.positions(M3 | {"kt": kts[30]})
        assert np.abs(positions - log.position).mean() == pytest.approx(together[30, k], rel=1e-4)


def test_the_plotted_friction_is_bams():
    fit = ServoFit.load("xl330/m6").model_dump()
    states = np.random.default_rng(0).normal(0, (0.4, 0.4, 2.0), (200, 3)).T
    np.testing.assert_allclose(dry_friction(fit, *states), bam_model(fit).compute_frictions(*states)[0], rtol=1e-4)
